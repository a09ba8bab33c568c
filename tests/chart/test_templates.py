import re
import subprocess
from importlib.metadata import version

import pytest
import yaml

from tests.chart.rendering import (
    ALL_FEATURE_OPTIONS,
    CHART,
    ROOT,
    RenderError,
    filter_by_kind,
    get_container,
    get_environment,
    get_pod_template,
    render_chart,
    select_workloads,
)
from tests.support.server_processes import install_program
from tinct.server.settings import Settings

pytestmark = pytest.mark.system

BACKENDS = ("feature", "selector", "transfer", "portrait")
SERVICES = ("gateway", *BACKENDS)


@pytest.fixture(scope="module")
def all_resources():
    return render_chart(*ALL_FEATURE_OPTIONS)


def find_changed_resources(before, after):
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


@pytest.mark.parametrize("options", [(), ALL_FEATURE_OPTIONS])
def test_chart_passes_helm_lint(options):
    subprocess.run([install_program("helm"), "lint", "--strict", CHART, *options], check=True)


def test_default_values_require_no_gpu_operator_or_volume():
    resources = render_chart()
    assert {resource["kind"] for resource in resources.values()} == {
        *("Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy", "Pod")
    }
    assert filter_by_kind(resources, "Deployment").keys() == {f"tinct-{service}" for service in SERVICES}
    assert not re.search("nvidia|persistentVolumeClaim|secretName", str(resources))


def test_service_overrides_affect_only_that_service():
    overrides = {
        "image": {"tag": "2.0"},
        "resources": {"limits": {"cpu": "8"}},
        "nodeSelector": {"pool": "big"},
        "probes": {"periodSeconds": 3},
        "shutdownDelaySeconds": 0,
        "drainSeconds": 200,
        "disruptionBudget": {"enabled": False},
    }
    after = render_chart(portrait=overrides)
    assert find_changed_resources(render_chart(), after) == {
        "Deployment/tinct-portrait",
        "PodDisruptionBudget/tinct-portrait",
    }
    assert "PodDisruptionBudget/tinct-portrait" not in after
    portrait = after["Deployment/tinct-portrait"]
    assert get_container(portrait)["image"] == "tinct:2.0"
    assert get_container(portrait)["resources"]["limits"] == {"cpu": "8", "memory": "5Gi"}
    assert get_container(portrait)["livenessProbe"]["periodSeconds"] == 3
    assert get_pod_template(portrait)["spec"]["nodeSelector"] == {"pool": "big"}
    assert get_environment(portrait)["TINCT_SHUTDOWN_DELAY_SECONDS"] == "0"
    assert 200 < get_pod_template(portrait)["spec"]["terminationGracePeriodSeconds"] < 210


@pytest.mark.parametrize("backend", BACKENDS)
def test_backend_canary_does_not_change_stable_deployment(backend):
    after = render_chart(**{backend: {"canary": {"enabled": True, "weight": 20, "image": {"tag": "2.0"}}}})
    name = f"tinct-{backend}"
    assert find_changed_resources(render_chart(), after) == {
        f"Deployment/{name}-canary",
        f"Service/{name}-canary",
        "Deployment/tinct-gateway",
    }
    assert get_container(after[f"Deployment/{name}-canary"])["image"] == "tinct:2.0"
    assert get_environment(after[f"Deployment/{name}-canary"])["TINCT_TRACK"] == "canary"
    gateway_environment = get_environment(after["Deployment/tinct-gateway"])
    assert gateway_environment[f"TINCT_{backend.upper()}_CANARY_WEIGHT"] == "20"
    assert (
        gateway_environment[f"TINCT_{backend.upper()}_CANARY_TARGET"]
        == f"dns:///{name}-canary.photos.svc.cluster.local.:50051"
    )


def test_only_gateway_services_select_both_tracks(all_resources):
    for name, service in filter_by_kind(all_resources, "Service").items():
        expected = {"tinct-gateway", "tinct-gateway-canary"} if "gateway" in name else {name.removesuffix("-headless")}
        assert select_workloads(all_resources, service["spec"]["selector"]) == expected
    for name, owner in [
        *filter_by_kind(all_resources, "Deployment").items(),
        *filter_by_kind(all_resources, "PodDisruptionBudget").items(),
    ]:
        assert select_workloads(all_resources, owner["spec"]["selector"]["matchLabels"]) == {name}


def test_autoscaler_controls_stable_replica_count(all_resources):
    autoscalers = filter_by_kind(all_resources, "HorizontalPodAutoscaler")
    assert autoscalers.keys() == {f"tinct-{service}" for service in SERVICES}
    for name, deployment in filter_by_kind(all_resources, "Deployment").items():
        assert ("replicas" in deployment["spec"]) != (name in autoscalers)
    assert autoscalers["tinct-feature"]["spec"]["metrics"][0]["resource"]["target"]["averageUtilization"] == 70
    assert autoscalers["tinct-transfer"]["spec"]["metrics"][0]["pods"] == {
        "metric": {"name": "tinct_utilisation"},
        "target": {"type": "AverageValue", "averageValue": "700m"},
    }


def test_pods_get_service_account_environment_sources_and_common_labels(all_resources):
    assert all_resources["ServiceAccount/tinct"]["metadata"]["annotations"] == {"example.com/role": "reader"}
    for workload in filter_by_kind(all_resources, "Deployment", "Job", "Pod").values():
        assert get_pod_template(workload)["spec"]["serviceAccountName"] == "tinct"
    for name, workload in filter_by_kind(all_resources, "Deployment", "Job").items():
        if name != "tinct-triton":
            assert get_container(workload)["envFrom"] == [{"configMapRef": {"name": "settings"}}]
    assert {resource["metadata"]["labels"]["cost-centre"] for resource in all_resources.values()} == {"photos"}
    behavior = all_resources["HorizontalPodAutoscaler/tinct-transfer"]["spec"]["behavior"]
    assert behavior == {"scaleDown": {"stabilizationWindowSeconds": 600}}


def test_existing_service_account_and_secret_reference_are_used():
    reference = {"secretKeyRef": {"name": "otel", "key": "headers"}}
    resources = render_chart(serviceAccount={"name": "photos"}, gateway={"env": {"OTEL_HEADERS": reference}})
    assert not filter_by_kind(resources, "ServiceAccount")
    assert get_pod_template(resources["Deployment/tinct-gateway"])["spec"]["serviceAccountName"] == "photos"
    assert {"name": "OTEL_HEADERS", "valueFrom": reference} in get_container(resources["Deployment/tinct-gateway"])[
        "env"
    ]


def test_digest_is_not_inherited_by_another_tag():
    digest = "sha256:" + "a" * 64
    canary = {"enabled": True, "image": {"tag": "2"}}
    resources = render_chart(defaults={"image": {"tag": "1", "digest": digest}}, transfer={"canary": canary})
    assert get_container(resources["Deployment/tinct-transfer"])["image"] == f"tinct:1@{digest}"
    assert get_container(resources["Deployment/tinct-transfer-canary"])["image"] == "tinct:2"


def test_init_container_populates_volume_of_every_pod_that_loads_the_encoder():
    feature = {"volume": {"emptyDir": {}}, "encoder": "a.onnx", "initContainers": [{"name": "fetch", "image": "s3"}]}
    job = {"enabled": True, "volume": {"persistentVolumeClaim": {"claimName": "work"}}}
    resources = render_chart(feature=feature, triton={"enabled": True}, catalogJob=job)
    [scan] = (resource for name, resource in resources.items() if "-scan-" in name)
    for workload in resources["Deployment/tinct-feature"], resources["Deployment/tinct-triton"], scan:
        spec = get_pod_template(workload)["spec"]
        container = spec["initContainers"][0]
        assert (container["image"], container["securityContext"]["readOnlyRootFilesystem"]) == ("s3", True)
        [mount] = (mount for mount in container["volumeMounts"] if mount["mountPath"] == "/data")
        assert "readOnly" not in mount
        assert {"name": mount["name"], "emptyDir": {}} in spec["volumes"]


def test_grpc_ports_declare_their_protocol(all_resources):
    for resources, expected in (render_chart(triton={"enabled": True}), "grpc"), (all_resources, "tls"):
        ports = [port for service in filter_by_kind(resources, "Service").values() for port in service["spec"]["ports"]]
        assert {port.get("appProtocol") for port in ports if port["name"] == "grpc"} == {expected}


def test_network_policies_allow_only_expected_clients(all_resources):
    clients_by_workload = {}
    for policy in filter_by_kind(all_resources, "NetworkPolicy").values():
        grpc_rule, metrics_rule = policy["spec"]["ingress"]
        assert (grpc_rule["ports"], metrics_rule["ports"]) == ([{"port": "grpc"}], [{"port": "metrics"}])
        peers = [peer["podSelector"]["matchLabels"] for peer in grpc_rule["from"] if "podSelector" in peer]
        for name in select_workloads(all_resources, policy["spec"]["podSelector"]["matchLabels"]):
            clients_by_workload[name] = {
                client for labels in peers for client in select_workloads(all_resources, labels)
            }

    assert clients_by_workload.pop("tinct-triton") == {"tinct-feature", "tinct-feature-canary"}
    assert clients_by_workload.pop("tinct-gateway") == clients_by_workload.pop("tinct-gateway-canary") == {"tinct-test"}
    assert clients_by_workload == {
        f"tinct-{backend}{track}": {"tinct-gateway", "tinct-gateway-canary"}
        for backend in BACKENDS
        for track in ("", "-canary")
    }


def test_every_variable_is_a_setting_and_large_numbers_stay_integers(all_resources):
    known_variables = {f"TINCT_{name.upper()}" for name in Settings.model_fields}
    for name, deployment in filter_by_kind(all_resources, "Deployment").items():
        if name != "tinct-triton":
            assert get_environment(deployment).keys() <= known_variables
            assert get_environment(deployment)["TINCT_PIXEL_BUDGET"] == "150000000"
    assert (
        get_environment(all_resources["Deployment/tinct-selector"])["TINCT_CATALOG"]
        == "/data/first.catalog,/data/second.catalog"
    )


def test_backends_require_client_certificate_when_gateway_does_not(all_resources):
    mutual_tls_deployments = {
        name
        for name, resource in filter_by_kind(all_resources, "Deployment").items()
        if "TINCT_TLS_CLIENT_CA" in get_environment(resource)
    }
    assert mutual_tls_deployments == {f"tinct-{backend}{track}" for backend in BACKENDS for track in ("", "-canary")}


def test_canary_volume_replaces_stable_volume(all_resources):
    volumes = get_pod_template(all_resources["Deployment/tinct-selector-canary"])["spec"]["volumes"]
    assert [volume.keys() - {"name"} for volume in volumes] == [{"emptyDir"}, {"secret"}, {"configMap"}]


def test_triton_gets_a_gpu_and_the_encoders_of_both_tracks(all_resources):
    triton = all_resources["Deployment/tinct-triton"]
    assert get_container(triton)["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert get_pod_template(triton)["spec"]["tolerations"][0]["key"] == "nvidia.com/gpu"
    encoders = [container["args"][-1] for container in get_pod_template(triton)["spec"]["initContainers"]]
    assert encoders == ["--encoder=/data/first.onnx", "--encoder=/data/second.onnx"]
    target = get_environment(all_resources["Deployment/tinct-feature"])["TINCT_TRITON_TARGET"]
    assert target == "dns:///tinct-triton-headless.photos.svc.cluster.local.:8001"


def test_no_pod_mounts_one_claim_twice():
    claim = {"persistentVolumeClaim": {"claimName": "all"}}
    feature = {"encoder": "first.onnx", "canary": {"enabled": True, "encoder": "second.onnx"}}
    job = {"enabled": True, "volume": claim, "photosVolume": claim}
    resources = render_chart(defaults={"volume": claim}, feature=feature, triton={"enabled": True}, catalogJob=job)
    for workload in filter_by_kind(resources, "Deployment", "Job").values():
        spec = get_pod_template(workload)["spec"]
        assert sum("persistentVolumeClaim" in volume for volume in spec["volumes"]) == 1
        mounts = [
            mount
            for container in spec["containers"] + spec.get("initContainers", [])
            for mount in container.get("volumeMounts", [])
        ]
        assert {mount["name"] for mount in mounts} == {volume["name"] for volume in spec["volumes"]}


def test_job_names_change_only_with_job_spec(all_resources):
    def render_jobs(**values):
        return filter_by_kind(render_chart(*ALL_FEATURE_OPTIONS, **values), "Job")

    before = filter_by_kind(all_resources, "Job")
    assert render_jobs(transfer={"image": {"tag": "3"}}, feature={"replicas": 4}) == before
    for change in ({"catalogJob": {"shards": 5}}, {"feature": {"image": {"tag": "3"}}}, {"imagePullSecrets": []}):
        assert not render_jobs(**change).keys() & before.keys()


def test_max_length_release_name_gives_valid_resource_names():
    names = {resource["metadata"]["name"] for resource in render_chart(*ALL_FEATURE_OPTIONS, release="r" * 53).values()}
    assert max(map(len, names)) <= 63
    assert max(len(name) for name in names if "-scan-" in name) <= 63 - len("-9999")


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"transfer": {"replica": 3}}, "replica"),
        ({"transfer": {"canary": {"weight": 120}}}, "weight"),
        ({"transfer": {"canary": {"tag": "2"}}}, "tag"),
        ({"transfer": {"image": {"tag": 1.10}}}, "tag"),
        ({"transfer": {"image": {"digest": "1.1.0"}}}, "digest"),
        ({"transfer": {"catalogs": ["a"]}}, "catalogs"),
        ({"transfer": {"autoscaling": {"metric": "memory"}}}, "metric"),
        ({"gateway": {"canary": {"weight": 10}}}, "weight"),
        ({"selector": {"catalogs": ["a.catalog"]}}, "selector.volume"),
        ({"portrait": {"collections": "/data"}}, "collections"),
        ({"catalogJob": {"enabled": True}}, "catalogJob.volume"),
    ],
)
def test_invalid_value_is_rejected_with_its_key(values, expected_message):
    with pytest.raises(RenderError, match=expected_message):
        render_chart(**values)


def test_documented_values_render():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert find_changed_resources(render_chart(), render_chart(**yaml.safe_load(example)))


def test_default_image_tag_matches_package_version():
    assert get_container(render_chart()["Deployment/tinct-gateway"])["image"] == f"tinct:{version('tinct')}"
