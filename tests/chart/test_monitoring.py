"""The alerts and the dashboard, against a real Prometheus that scrapes real servers."""

import json
import math
import re
import subprocess
import time
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import trustme
import yaml

import tinct
from tests.chart.rendering import ALL_FEATURE_OPTIONS, CHART, ROOT, render_chart
from tests.support.server_processes import ServerGroup, find_free_address, install_program

pytestmark = pytest.mark.system

ALERTS = yaml.safe_load((CHART / "files/alerts.yaml").read_text())
RULES = {rule.get("alert") or rule["record"]: rule["expr"] for rule in ALERTS["groups"][0]["rules"]}
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    .replace("$namespace", "photos")
    .replace("$__rate_interval", "5m")
    for panel in DASHBOARD["panels"]
    for target in panel["targets"]
}
UNIT_TESTS = Path(__file__).with_name("alerts.test.yaml")


@pytest.fixture(scope="module")
def query_prometheus(photo):
    """A function from a query to its series, after some calls to a release with a transfer canary."""
    address = find_free_address()

    def run_query(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return json.load(response)["data"]["result"]

    with ServerGroup() as servers:
        canary = servers.start_service("transfer", track="canary")
        identity_path = servers.directory / "identity.pem"
        trustme.CA().issue_cert("tinct.test").private_key_and_cert_chain_pem.write_to_path(identity_path)
        # It gets no calls, and only reports a certificate.
        servers.start_service("selector", tls_cert=identity_path, tls_key=identity_path)
        backends = {name: servers.start_service(name) for name in ("feature", "selector", "transfer")}
        gateway = servers.start_gateway(backends, transfer_canary_target=canary.address, transfer_canary_weight=50)
        targets = {"targets": [server.metrics_address for server in servers.servers], "labels": {"namespace": "photos"}}
        configuration = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(CHART / "files/alerts.yaml")],
            "scrape_configs": [{"job_name": "tinct", "static_configs": [targets]}],
        }
        (servers.directory / "prometheus.yml").write_text(json.dumps(configuration))
        prometheus = subprocess.Popen(
            [
                install_program("prometheus"),
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                f"--web.listen-address={address}",
            ],
            cwd=servers.directory,
        )
        servers.enter_context(prometheus)
        servers.callback(prometheus.kill)

        readiness_query = "count(count by (service, track) (track_method:tinct_call_seconds:mean5m > 0)) == 5"
        with tinct.Client(gateway.address) as client:
            for _ in range(300):
                client.suggest(photo, count=1, max_edge=64)
                with suppress(OSError):  # Prometheus is still starting
                    if run_query(readiness_query):
                        break
                time.sleep(0.2)
        yield run_query


def test_alert_rules_pass_promtool_tests():
    subprocess.run([install_program("promtool"), "test", "rules", UNIT_TESTS], check=True)


def test_every_alert_is_tested_and_documented():
    cases = [case for test in yaml.safe_load(UNIT_TESTS.read_text())["tests"] for case in test["alert_rule_test"]]
    alerts = {name for name in RULES if name.startswith("Tinct")}
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == alerts
    assert set(re.findall(r"^\| `(Tinct\w+)`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)) == alerts


def test_rendered_rules_and_dashboard_match_source_files():
    resources = render_chart(*ALL_FEATURE_OPTIONS)
    assert resources["PrometheusRule/tinct"]["spec"] == ALERTS
    assert json.loads(resources["ConfigMap/tinct-dashboard"]["data"]["tinct.json"]) == DASHBOARD


@pytest.mark.parametrize("title", QUERIES)
def test_dashboard_query_returns_finite_value(query_prometheus, title):
    assert any(math.isfinite(float(series["value"][1])) for series in query_prometheus(QUERIES[title]))


@pytest.mark.parametrize("name", [*RULES, *QUERIES])
def test_query_references_existing_series_and_labels(query_prometheus, name):
    query = (RULES | QUERIES)[name].replace(', method="StylizePortrait"', "")  # no portrait calls
    for selector in re.findall(r"[\w:]*tinct_[\w:]+(?:\{.*?\})?", query):
        assert query_prometheus(selector), selector
    for grouping, metric in re.findall(r"by \(([^)]+)\) \([\s\w(]*?(tinct_\w+)", query):
        assert set(grouping.split(", ")) <= query_prometheus(metric)[0]["metric"].keys()
    for codes in re.findall(r'code=~"(.+?)"', query):
        assert set(codes.split("|")) <= {series["metric"]["code"] for series in query_prometheus("tinct_calls_total")}


def test_healthy_release_fires_no_alert(query_prometheus):
    assert query_prometheus('ALERTS{alertname!="TinctCanarySlow", alertname!="TinctSlow"}') == []  # timing varies
