"""Settings and TLS."""

import re
import subprocess

import pytest
import trustme

import tinct
from tests.support.rpc_calls import capture_error
from tests.support.server_processes import ROOT, TINCT, build_environment
from tinct.server.settings import Settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TINCT_LISTEN", "50051"),
        ("TINCT_METRICS_LISTEN", "localhost:70000"),
        ("TINCT_WORKERS", "0"),
        ("TINCT_THREADS", "many"),
        ("TINCT_DRAIN_SECONDS", "nan"),
        ("TINCT_TRACK", "beta"),
        ("TINCT_TRANSFER_TARGET", "http://transfer:50051"),
        ("TINCT_TRANSFER_CANARY_WEIGHT", "101"),
        ("TINCT_TRANSFER_CANARY_WEIGHT", "10"),  # without a target
        ("TINCT_CATALOG", "missing.catalog"),
        ("TINCT_COLLECTIONS", __file__),
        ("TINCT_TLS_CA", __file__),
        ("TINCT_TLS_CERT", __file__),
        ("TINCT_TLS_CLIENTCA", "ca.pem"),  # misspelt; ignoring it would disable client authentication
    ],
)
def test_invalid_setting_error_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert str(capture_error(Settings.from_environment)).startswith(f"{name} ")


def test_option_overrides_its_variable(monkeypatch):
    monkeypatch.setenv("TINCT_LISTEN", "127.0.0.1:1")
    assert Settings.from_environment(listen=None).listen == "127.0.0.1:1"
    assert Settings.from_environment(listen="127.0.0.1:2").listen == "127.0.0.1:2"


def test_port_in_use_stops_start_up(distributed_servers):
    environment = build_environment(listen=distributed_servers["selector"].address, log_level="error")
    result = subprocess.run([TINCT, "serve", "gateway"], env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert re.fullmatch(r"tinct: TINCT_LISTEN .*in use.*\n", result.stderr)


def test_docs_list_every_setting():
    documentation = (ROOT / "docs/serving.md").read_text()
    names = {
        re.sub(r"^\w+?_((canary_)?target|canary_weight)$", r"<backend>_\1", name) for name in Settings.model_fields
    }
    assert [name for name in names if f"`TINCT_{name.upper()}`" not in documentation] == []


def test_mutual_tls_covers_both_hops_and_rejects_untrusted_peers(server_group, tmp_path):
    def write_pem_files(name, authority):
        identity = authority.issue_cert("tinct.test")
        paths = [tmp_path / f"{name}-{part}.pem" for part in ("ca", "cert", "key")]
        for pem, path in zip(
            [authority.cert_pem, identity.cert_chain_pems[0], identity.private_key_pem], paths, strict=True
        ):
            pem.write_to_path(path)
        return paths

    ca, cert, key = write_pem_files("trusted", trustme.CA())
    other_ca, other_cert, other_key = write_pem_files("other", trustme.CA())
    mutual_tls_settings = {"tls_cert": cert, "tls_key": key, "tls_client_ca": ca, "health_listen": "127.0.0.1:0"}
    selector = server_group.start_service("selector", **mutual_tls_settings)
    gateway = server_group.start_gateway(
        {"selector": selector}, **mutual_tls_settings, tls_ca=ca, tls_server_name="tinct.test"
    )

    assert tinct.Client(gateway.address, tls=tinct.Tls(ca, cert, key, "tinct.test")).styles()
    assert selector.check_health() == "SERVING"
    for tls in [
        None,
        tinct.Tls(ca, server_name="tinct.test"),
        tinct.Tls(ca, other_cert, other_key, "tinct.test"),
        tinct.Tls(other_ca, cert, key, "tinct.test"),
        tinct.Tls(ca, cert, key, "other.test"),
    ]:
        assert capture_error(tinct.Client(gateway.address, tls=tls).styles).reason == "UNAVAILABLE"
    assert gateway.get_metric("tinct_calls_total") == 1
    assert "TINCT_TLS_KEY" in str(capture_error(Settings.from_environment, tls_cert=cert, tls_key=other_key))
