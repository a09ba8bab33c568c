"""grpcurl and Prometheus, as operators use them."""

import base64
import json
import os
import re
import subprocess
import urllib.parse
import urllib.request

import pytest

from tests.support.load_generator import wait_until
from tests.support.server_processes import ROOT, find_free_address, install_program

pytestmark = pytest.mark.system


def test_documented_grpcurl_command_returns_looks(distributed_servers, remote_client):
    [command] = re.findall(r"```sh\n([^`]*SuggestLooks[^`]*)```", (ROOT / "docs/api.md").read_text())
    assert "localhost:50051" in command
    output = subprocess.check_output(
        ["bash", "-o", "pipefail", "-c", command.replace("localhost:50051", distributed_servers["gateway"].address)],
        cwd=ROOT,
        env=os.environ | {"PATH": f"{install_program('grpcurl').parent}:{os.environ['PATH']}"},
    )
    responses = json.loads(b"[" + output.replace(b"}\n{", b"},{") + b"]")
    images = [base64.b64decode(response["look"]["image"]["data"]) for response in responses]
    assert images == [look.image for look in remote_client.suggest(ROOT / "examples/coffee.jpg", 3)]


def test_prometheus_scrapes_every_service(server_group, distributed_servers, remote_client, photo, portrait):
    remote_client.suggest(photo)
    remote_client.portrait(portrait, "studio")
    targets = [server.metrics_address for server in distributed_servers.values()]
    job = {"job_name": "tinct", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    config, address = server_group.directory / "prometheus.yml", find_free_address()
    config.write_text(json.dumps({"scrape_configs": [job]}))
    options = [
        f"--config.file={config}",
        f"--web.listen-address={address}",
        f"--storage.tsdb.path={server_group.directory}/data",
    ]
    prometheus = server_group.enter_context(subprocess.Popen([install_program("prometheus"), *options]))
    server_group.callback(prometheus.kill)

    def query_services(query):
        try:
            with urllib.request.urlopen(f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}") as response:
                return {series["metric"]["service"] for series in json.load(response)["data"]["result"]}
        except OSError:
            return set()

    wait_until(lambda: query_services("tinct_build_info") == distributed_servers.keys(), 60)
    assert query_services('tinct_calls_total{code="OK", track="stable"} > 0') == distributed_servers.keys()
    assert query_services("tinct_utilisation <= 1") == distributed_servers.keys()
    for target in targets:
        with urllib.request.urlopen(f"http://{target}/metrics") as response:
            subprocess.run([install_program("promtool"), "check", "metrics"], input=response.read(), check=True)
