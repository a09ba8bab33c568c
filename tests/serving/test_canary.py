"""Canary routing."""

from collections import Counter
from dataclasses import replace
from uuid import UUID

import pytest

import tinct
from tests.support import images, replica_scenarios
from tests.support.load_generator import run_counted_calls, wait_until
from tests.support.rpc_calls import capture_error, freeze_server
from tinct_feature.encoder import Encoder
from tinct_selector.catalog import DEFAULT_CATALOG, read_catalog, read_corpus, write_catalog


@pytest.mark.system
def test_canary_receives_its_weight_and_reports_its_track(server_group, distributed_servers):
    tiny_photo = images.encode_image(images.coffee()[:8, :8])
    tracks, canary_count, gateway_count = replica_scenarios.measure_canary_traffic(
        server_group, distributed_servers, tiny_photo, call_count=200
    )
    assert 16 <= tracks["canary"] <= 24
    assert tracks["stable"] == 200 - tracks["canary"]
    assert canary_count == gateway_count == tracks["canary"]


def test_caller_key_pins_track_and_unreachable_canary_falls_back(server_group, distributed_servers, photo):
    canary = server_group.start_service("selector", track="canary")
    settings = {
        "selector_canary_target": canary.address,
        "transfer_canary_target": distributed_servers["transfer"].address,
    }
    gateway = server_group.start_gateway(
        distributed_servers, **settings, selector_canary_weight=50, transfer_canary_weight=50
    )
    client, tiny_photo = tinct.Client(gateway.address), images.encode_image(images.coffee()[:8, :8])
    style = client.styles()[0].id

    def get_tracks(user):
        look = client.apply(tiny_photo, style=style, caller_key=user)
        return look.tracks["selector"], look.tracks["transfer"]

    tracks_by_user = {f"usér {index}": get_tracks(f"usér {index}") for index in range(30)}
    assert {user: get_tracks(user) for user in tracks_by_user} == tracks_by_user
    assert set(tracks_by_user.values()) == {("stable", "stable"), ("canary", "canary")}
    user_ids = [*range(10), *(UUID(int=index) for index in range(10))]
    assert [get_tracks(user) for user in user_ids] == [get_tracks(str(user)) for user in user_ids]

    canary.kill()
    user = next(user for user in tracks_by_user if "canary" in tracks_by_user[user])
    assert Counter(get_tracks(user) for _ in range(2)) == {("stable", "canary"): 2}
    assert gateway.get_metric("tinct_canary_fallbacks_total", backend="selector") == 2


@pytest.mark.system
def test_canary_encoder_is_served_only_if_selector_has_its_catalog(server_group, distributed_servers, photo, tmp_path):
    model, catalog = tmp_path / "new.onnx", tmp_path / "new.catalog"
    model.write_bytes(Encoder().serialise_model())
    old_catalog = read_catalog(DEFAULT_CATALOG)
    write_catalog(
        catalog, replace(old_catalog, model_fingerprint=Encoder(model).fingerprint), read_corpus(DEFAULT_CATALOG)
    )
    feature = server_group.start_service("feature", encoder=model)
    selector = server_group.start_service("selector", catalog=f"{DEFAULT_CATALOG},{catalog}")
    canary = {"feature_canary_target": feature.address, "feature_canary_weight": 50}
    matching_gateway = server_group.start_gateway(distributed_servers | {"selector": selector}, **canary)
    mismatched_gateway = server_group.start_gateway(distributed_servers | {"feature": feature})

    client = tinct.Client(matching_gateway.address)
    looks = [client.suggest(photo, 1, max_edge=32)[0] for _ in range(6)]
    served_versions = {(look.tracks["feature"], look.catalog_version) for look in looks}
    assert served_versions == {("stable", old_catalog.version), ("canary", read_catalog(catalog).version)}
    assert client.apply(photo, style=looks[0].style_id).catalog_version == old_catalog.version

    error = capture_error(tinct.Client(mismatched_gateway.address).suggest, photo)
    assert (error.reason, error.code.name) == ("MODEL_MISMATCH", "FAILED_PRECONDITION")


def test_timeouts_on_a_slow_backend_are_counted_as_deadline_exceeded(server_group, distributed_servers):
    gateway = server_group.start_gateway(distributed_servers, backend_ping_timeout_seconds=60)
    client = tinct.Client(gateway.address)
    client.styles()
    with freeze_server(distributed_servers["selector"]):
        outcomes = run_counted_calls(lambda index: client.styles(timeout=1.0001 + index / 1000), count=12, threads=4)
        wait_until(lambda: gateway.get_metric("tinct_calls_total") == 13)
    assert {outcome.reason for outcome in outcomes} == {"DEADLINE_EXCEEDED"}
    assert gateway.get_metric("tinct_calls_total", code="DEADLINE_EXCEEDED") == 12
    assert gateway.get_metric("tinct_backend_calls_total", backend="selector", code="DEADLINE_EXCEEDED") == 12
