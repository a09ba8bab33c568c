"""The chart's Triton resources, and their commands run locally with a real Triton on the CPU."""

import subprocess
import sys
from contextlib import ExitStack

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.chart.rendering import CHART, ROOT, get_container, get_pod_template, render_chart, select_workloads
from tests.support.server_processes import find_free_address

pytestmark = pytest.mark.system


def check_health(channel, **options):
    with channel:
        return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 120, **options).status


@pytest.mark.parametrize("secret", ["", "certificates"])
def test_triton_with_chart_arguments_passes_health_check(tmp_path, secret):
    def localise_paths(arguments):
        return [
            argument.replace("/models", str(tmp_path / "models")).replace("/tls/", f"{tmp_path}/")
            for argument in arguments
        ]

    certificate_authority = trustme.CA()
    certificate = certificate_authority.issue_cert("127.0.0.1")
    pems = {
        "ca.crt": certificate_authority.cert_pem,
        "tls.key": certificate.private_key_pem,
        "tls.crt": certificate.cert_chain_pems[0],
    }
    for name, pem in pems.items():
        pem.write_to_path(tmp_path / name)
    triton = render_chart(
        "--values", CHART / "values-gpu.yaml", tls={"secretName": secret}, triton={"maxBatchSize": 2}
    )["Deployment/tinct-triton"]
    [init_container] = get_pod_template(triton)["spec"]["initContainers"]
    subprocess.run(
        [sys.executable, *init_container["command"][2:], *localise_paths(init_container["args"])], check=True
    )
    repository, *arguments = localise_paths(get_container(triton)["args"])
    address = find_free_address()

    with ExitStack() as stack:
        command = [ROOT / "deploy/triton/serve", repository.split("=")[1], address, *arguments]
        stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
        credentials = grpc.ssl_channel_credentials(*(pem.bytes() for pem in pems.values()))
        channel = grpc.secure_channel(address, credentials) if secret else grpc.insecure_channel(address)
        assert check_health(channel, wait_for_ready=True) == health_pb2.HealthCheckResponse.SERVING
        if secret:
            with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
                check_health(
                    grpc.secure_channel(address, grpc.ssl_channel_credentials(certificate_authority.cert_pem.bytes()))
                )


def test_triton_is_headless_and_outlives_cached_dns_records():
    resources = render_chart("--values", CHART / "values-gpu.yaml")
    service = resources["Service/tinct-triton-headless"]["spec"]
    assert (service["clusterIP"], service["ports"][0]["appProtocol"]) == ("None", "grpc")
    assert select_workloads(resources, service["selector"]) == {"tinct-triton"}
    assert "clusterIP" not in resources["Service/tinct-triton"]["spec"]  # changing it would fail an upgrade from 1.0
    budget = resources["PodDisruptionBudget/tinct-triton"]["spec"]
    assert select_workloads(resources, budget["selector"]["matchLabels"]) == {"tinct-triton"}

    triton = resources["Deployment/tinct-triton"]
    assert triton["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert "--grpc-max-connection-age=5000" in get_container(triton)["args"]
    delay_seconds = int(get_container(triton)["lifecycle"]["preStop"]["exec"]["command"][1])
    assert delay_seconds > 30 + 5  # a DNS cache, and one connection age
    assert get_pod_template(triton)["spec"]["terminationGracePeriodSeconds"] > delay_seconds + 30


def test_triton_pod_fetches_each_encoder_before_exporting_it():
    def create_fetcher(url):
        return {"name": "fetch", "args": [url], "volumeMounts": [{"name": "keys", "mountPath": "/keys"}]}

    feature = {
        "encoder": "encoder.onnx",
        "volume": {"emptyDir": {"sizeLimit": "1Gi"}},
        "extraVolumes": [{"name": "keys", "secret": {"secretName": "keys"}}],
        "initContainers": [create_fetcher("first")],
        "canary": {"enabled": True, "initContainers": [create_fetcher("second")]},
    }
    spec = get_pod_template(render_chart(feature=feature, triton={"enabled": True})["Deployment/tinct-triton"])["spec"]
    assert [(container["name"], container["args"][-1]) for container in spec["initContainers"]] == [
        ("stable-fetch", "first"),
        ("write-stable-model", "--encoder=/data/encoder.onnx"),
        ("canary-fetch", "second"),
        ("write-canary-model", "--encoder=/data/encoder.onnx"),
    ]
    mounted_names = {mount["name"] for container in spec["initContainers"] for mount in container["volumeMounts"]}
    assert sorted(mounted_names) == sorted(volume["name"] for volume in spec["volumes"])
