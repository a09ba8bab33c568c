"""Failure cases of the `helm test` smoke test. deploy/cluster_test covers the success case."""

import runpy

import pytest

import tinct
from tests.chart.rendering import CHART, ROOT
from tests.support.server_processes import ServerGroup

pytestmark = pytest.mark.system


def test_check_release_reports_degraded_looks_and_unavailable_service():
    check_release = runpy.run_path(CHART / "files/smoke_test.py")["check_release"]
    check_release.__globals__["PHOTO_PATH"] = ROOT / "examples/coffee.jpg"
    with ServerGroup() as servers:
        backends = {name: servers.start_service(name) for name in ("selector", "transfer", "portrait")}
        with tinct.Client(servers.start_gateway(backends).address) as client:
            assert "degraded" in check_release(client)
            backends["portrait"].kill()
            assert check_release(client).startswith("UNAVAILABLE")
