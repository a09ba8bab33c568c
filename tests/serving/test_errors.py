"""The errors of the API, which are the same in embedded and distributed mode."""

import json
import math
import subprocess
import sys

import grpc
import numpy as np
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

import tinct
import tinct_embedded
from tests.support import images
from tests.support.rpc_calls import capture_error
from tinct.v1 import gateway_pb2 as v1
from tinct.v1.gateway_pb2_grpc import GatewayServiceStub
from tinct.v1.photo_pb2 import Output


@pytest.fixture(scope="module", params=["embedded", "distributed"])
def any_client(request, collections):
    return (
        tinct_embedded.connect(collections=collections)
        if request.param == "embedded"
        else request.getfixturevalue("remote_client")
    )


@pytest.fixture(scope="module")
def stub(distributed_servers):
    with grpc.insecure_channel(distributed_servers["gateway"].address) as channel:
        yield GatewayServiceStub(channel)


@pytest.mark.parametrize(
    ("keyword", "values", "field"),
    [
        ("count", [0, 21, -1, 2**40, 1.5, "5"], "count"),
        ("strength", [-0.1, 1.1, math.nan, math.inf, 1e300, "full"], "strength"),
        ("quality", [0, 101], "quality"),
        ("max_edge", [-1, 2**40], "max_edge_px"),
        ("method", ["best", "", 1], "method"),
        ("format", ["bmp", "unspecified"], "format"),
        ("tags", [["warm"] * 101, [1], ["\ud800"]], "tags"),
        ("exclude", [["x"] * 10_001], "exclude_style_ids"),
        ("timeout", [math.nan], "timeout"),
    ],
)
def test_invalid_value_error_names_its_field(any_client, photo, keyword, values, field):
    for value in values:
        error = capture_error(any_client.suggest, photo, **{keyword: value})
        assert (error.code, error.metadata["field"]) == (grpc.StatusCode.INVALID_ARGUMENT, field)
        assert str(error).startswith(field)


def test_malformed_recipe_error_names_its_field(any_client, photo, tmp_path):
    recipe = any_client.apply(photo, reference=photo, max_edge=32).recipe
    assert capture_error(any_client.lut, recipe, size=66).metadata["field"] == "size"
    assert capture_error(any_client.lut, tmp_path / "missing.json").metadata["field"] == "recipe"
    assert capture_error(any_client.apply, photo, recipe=recipe[:-9]).metadata["field"] == "recipe"
    for invalid_input in '{"version": 1}', recipe.replace('"tints": [', '"tints": ["NaN",'):
        for error in (
            capture_error(any_client.apply, photo, recipe=invalid_input),
            capture_error(any_client.lut, invalid_input),
        ):
            assert error.reason == "INVALID_FIELD"
            assert error.metadata["field"].startswith("recipe")


def test_apply_requires_exactly_one_source(any_client, photo):
    assert capture_error(any_client.apply, photo).metadata["field"] == "source"
    assert capture_error(any_client.apply, photo, style="a", reference=photo).metadata["field"] == "source"


@pytest.mark.parametrize("name", ["nothing", "../../etc", "é\n" * 50_000])
def test_unknown_style_or_collection_is_not_found(any_client, portrait, name):
    errors = capture_error(any_client.apply, portrait, style=name), capture_error(any_client.portrait, portrait, name)
    assert [error.reason for error in errors] == ["STYLE_NOT_FOUND", "COLLECTION_NOT_FOUND"]
    assert {error.code for error in errors} == {grpc.StatusCode.NOT_FOUND}


def test_portrait_rejects_no_face_and_ambiguous_faces(any_client, photo):
    two_face_photo = images.encode_image(images.astronaut()[:300, [*range(100, 350)] * 2])
    errors = (
        capture_error(any_client.portrait, photo, "studio"),
        capture_error(any_client.portrait, two_face_photo, "studio"),
    )
    assert [error.reason for error in errors] == ["NO_FACE", "SEVERAL_FACES"]
    assert {error.code for error in errors} == {grpc.StatusCode.INVALID_ARGUMENT}


def test_several_faces_error_contains_every_box(any_client):
    group_photo = images.encode_image(np.tile(images.astronaut()[30:210, 140:310], (4, 5, 1)))
    assert len(json.loads(capture_error(any_client.portrait, group_photo, "studio").metadata["boxes"])) == 20


def test_unreadable_photo_error_distinguishes_photo_from_reference(any_client, photo, tmp_path):
    for invalid_input in b"", b"plain text", photo[: len(photo) // 2], tmp_path / "missing.jpg":
        error = capture_error(any_client.suggest, invalid_input)
        assert (error.reason, error.metadata.get("field")) == ("PHOTO_UNREADABLE", None)
        error = capture_error(any_client.apply, photo, reference=invalid_input)
        assert (error.reason, error.metadata.get("field")) == ("PHOTO_UNREADABLE", "reference")


def test_oversized_file_is_rejected_without_reading(any_client, tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(50 << 30)
    error = capture_error(any_client.suggest, tmp_path / "huge.jpg")
    assert (error.reason, error.metadata["size"]) == ("PHOTO_TOO_LARGE", str(50 << 30))


def test_expired_deadline_raises_deadline_exceeded(any_client, photo):
    assert capture_error(any_client.suggest, photo, 20, format="avif", timeout=0.02).reason == "DEADLINE_EXCEEDED"
    assert capture_error(any_client.styles, timeout=0).reason == "DEADLINE_EXCEEDED"
    assert any_client.styles(timeout=1e30) == any_client.styles(timeout=math.inf)


def test_unknown_keyword_raises_type_error(any_client, photo):
    with pytest.raises(TypeError, match="strenght"):
        any_client.suggest(photo, strenght=0.5)


def test_string_tag_is_treated_as_one_tag(any_client):
    assert any_client.styles("warm") == any_client.styles(["warm"]) != []


def test_generated_stub_receives_error_info(stub, photo):
    for request, field in [
        (v1.ApplyLookRequest(photo=photo), "source"),
        (v1.ApplyLookRequest(photo=photo, reference=photo, method=9), "method"),
        (v1.ApplyLookRequest(photo=photo, reference=photo, output=Output(format=99)), "format"),
    ]:
        with pytest.raises(grpc.RpcError) as raised:
            stub.ApplyLook(request)
        error_info = ErrorInfo()
        assert rpc_status.from_call(raised.value).details[0].Unpack(error_info)
        assert (error_info.reason, error_info.domain, dict(error_info.metadata)) == (
            "INVALID_FIELD",
            "tinct",
            {"field": field},
        )


def test_unparsable_request_is_invalid_argument(distributed_servers):
    with (
        grpc.insecure_channel(distributed_servers["gateway"].address) as channel,
        pytest.raises(grpc.RpcError) as raised,
    ):
        channel.unary_unary("/tinct.v1.GatewayService/ApplyLook")(b"\xff" * 9)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_transport_error_is_converted_to_reason(server_group):
    with tinct.Client(server_group.reserve_closed_address()) as client:
        assert capture_error(client.styles).reason == "UNAVAILABLE"
    assert capture_error(client.styles).reason == "CANCELLED"


def test_importing_tinct_loads_no_server_or_image_library():
    module_names = subprocess.check_output([sys.executable, "-c", "import sys, tinct; print(*sys.modules)"], text=True)
    assert not {"numpy", "PIL", "pydantic", "prometheus_client", "structlog"} & set(module_names.split())
