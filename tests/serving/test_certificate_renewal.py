"""Renewed certificates are used without a restart."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
import trustme

import tinct
from tests.support.load_generator import run_continuous_calls, wait_until
from tests.support.rpc_calls import capture_error
from tinct.rpc import tls as tls_module
from tinct.rpc.tls import PemReloader, RenewingChannel
from tinct.server.server_certificate import parse_expiry_time

SERVER_NAME = "tinct.test"
EXPIRY_METRIC = "tinct_certificate_expiry_timestamp_seconds"


def issue_certificate(tls, authority, lifetime_seconds=3600):
    """Write a new certificate and key to the files of `tls`, and return the expiry timestamp."""
    expiry_time = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=lifetime_seconds)
    certificate = authority.issue_cert(SERVER_NAME, not_after=expiry_time)
    certificate.cert_chain_pems[0].write_to_path(tls.cert)
    certificate.private_key_pem.write_to_path(tls.key)
    return expiry_time.timestamp()


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def tls(tmp_path, authority, monkeypatch):
    monkeypatch.setattr(tls_module, "RELOAD_INTERVAL_SECONDS", 0)
    tls = tinct.Tls(tmp_path / "ca.crt", tmp_path / "tls.crt", tmp_path / "tls.key", SERVER_NAME)
    authority.cert_pem.write_to_path(tls.ca)
    issue_certificate(tls, authority)
    return tls


@pytest.mark.parametrize("year", [2031, 2060])  # UTCTime, GeneralizedTime
def test_parse_expiry_time_returns_not_after_of_leaf(authority, year):
    expected = datetime(year, 2, 3, 4, 5, 6, tzinfo=UTC)
    certificate = authority.create_child_ca().issue_cert(SERVER_NAME, not_after=expected)
    assert parse_expiry_time(certificate.private_key_and_cert_chain_pem.bytes()) == expected


@pytest.mark.parametrize("fault", ["other key", "empty certificate", "empty authority", "missing key"])
def test_incomplete_renewal_keeps_previous_contents(tls, authority, fault, caplog):
    reloader = PemReloader(tls)
    initial_contents = reloader.get_contents()
    {
        "other key": lambda: authority.issue_cert(SERVER_NAME).private_key_pem.write_to_path(tls.key),
        "empty certificate": lambda: tls.cert.write_bytes(b""),
        "empty authority": lambda: tls.ca.write_bytes(b""),
        "missing key": tls.key.unlink,
    }[fault]()
    assert reloader.get_contents() == reloader.get_contents() == initial_contents
    assert len(caplog.records) == 1
    authority.cert_pem.write_to_path(tls.ca)
    issue_certificate(tls, authority)
    assert reloader.get_contents().cert == tls.cert.read_bytes() != initial_contents.cert


def test_replaced_channel_closes_after_its_last_lease(tls, authority):
    closed_channels = []
    renewing_channel = RenewingChannel(tls, lambda _: object(), closed_channels.append)
    with renewing_channel.lease_channel() as first:
        issue_certificate(tls, authority)
        with renewing_channel.lease_channel() as second:
            assert second is not first
        assert closed_channels == []
    assert closed_channels == [first]
    renewing_channel.close()
    assert closed_channels == [first, second]
    assert capture_error(renewing_channel.lease_channel().__enter__).reason == "CANCELLED"


@pytest.mark.system
def test_no_call_fails_when_certificate_is_renewed_and_old_one_expires(server_group, tls, authority):
    settings = {"tls_cert": tls.cert, "tls_key": tls.key, "tls_client_ca": tls.ca, "max_connection_age_seconds": 0.5}
    selector = server_group.start_service("selector", **settings)
    gateway = server_group.start_gateway({"selector": selector}, **settings, tls_ca=tls.ca, tls_server_name=SERVER_NAME)
    client = server_group.enter_context(tinct.Client(gateway.address, tls=tls))
    runner = server_group.enter_context(asyncio.Runner())
    async_client = tinct.AsyncClient(gateway.address, tls=tls)
    server_group.callback(lambda: runner.run(async_client.close()))

    def renew_certificate(lifetime_seconds):
        expiry = issue_certificate(tls, authority, lifetime_seconds)
        wait_until(lambda: gateway.get_metric(EXPIRY_METRIC) == selector.get_metric(EXPIRY_METRIC) == expiry)
        return expiry

    def list_styles(_):
        time.sleep(0.02)
        return client.styles()

    with run_continuous_calls(list_styles, thread_count=2) as outcomes:
        short_expiry = renew_certificate(lifetime_seconds=10)
        stale_tls = tinct.Tls(
            tls.ca, *(file.copy(file.with_suffix(f"{file.suffix}.old")) for file in (tls.cert, tls.key)), SERVER_NAME
        )
        assert runner.run(async_client.styles())
        renew_certificate(lifetime_seconds=3600)
        while time.time() < short_expiry + 3:  # every connection is replaced after the expiry
            assert runner.run(async_client.styles())
            time.sleep(0.1)
    assert {outcome.reason for outcome in outcomes} == {None}
    assert capture_error(tinct.Client(gateway.address, tls=stale_tls).styles).reason == "UNAVAILABLE"
