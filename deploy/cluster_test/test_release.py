"""The lifecycle of one release. The tests run in order, and each depends on the state left by the previous one."""

import base64
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from deploy.cluster_test.client_pod import CLAIM_NAME, OBJECT_STORE_PORT, POD_SECURITY, SECRET_NAME
from deploy.cluster_test.release import CHART, RELEASE_NAME, ROOT, wait_until
from tests.support import images

REPOSITORY, _, TAG = os.environ["IMAGE"].rpartition(":")
CANARY_TAG = os.environ.get("CANARY_TAG", TAG)
SERVICES = ("gateway", "feature", "selector", "transfer", "portrait")
STYLES = ["peru", "teal", "plum", "olive", "salmon", "steelblue"]
VOLUME = {"persistentVolumeClaim": {"claimName": CLAIM_NAME}}
MIN_RESOURCES = {"requests": {"cpu": "10m", "memory": "128Mi"}}  # so that old and new pods fit on two cores
RENEWED_EXPIRY_TIME = datetime.now(UTC).replace(microsecond=0) + timedelta(days=30)
# Fits one 12 MP photo, so that the budget and not the node's core count limits transfer.
TRANSFER_PIXEL_BUDGET = 20_000_000


def compute_colour_change(original, encoded):
    return images.compute_delta_e(original, base64.b64decode(encoded))


def get_startup_seconds(pod):
    started = pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
    [ready] = (
        condition["lastTransitionTime"] for condition in pod["status"]["conditions"] if condition["type"] == "Ready"
    )
    return (datetime.fromisoformat(ready) - datetime.fromisoformat(started)).seconds


def count_successful_calls(client_pod, pods):
    return client_pod.read_metric(pods, "tinct_calls_total", code="OK")


def wait_for_canary_removal(release):
    wait_until(lambda: not release.find_resources("deployments,services,pods", track="canary"), "the canary is deleted")


def test_default_install_passes_helm_test(release):
    release.upgrade_chart({"defaults": {"image": {"repository": REPOSITORY, "tag": TAG}}})
    ready = {pod["spec"]["containers"][0]["name"]: get_startup_seconds(pod) for pod in release.find_server_pods()}
    print("\nStartup seconds, concurrent:", ready)
    assert ready.keys() == set(SERVICES)
    assert "Portrait collections: studio" in release.run_helm("test", RELEASE_NAME, "--logs")


def test_gateway_service_returns_looks_and_portrait(client_pod):
    looks = client_pod.call_function("suggest_looks")
    assert len({look["image"] for look in looks}) == 5
    for look in looks:
        assert not look["degraded"]
        assert 1 < compute_colour_change(images.chelsea(), look["image"]) < 50
    portrait = client_pod.call_function("stylize_portrait", collection="studio")
    assert 1 < compute_colour_change(images.astronaut(), portrait) < 60


def test_pods_use_precompiled_kernels(release):
    """JIT compilation at startup would delay readiness."""
    for pod in release.find_server_pods():
        release.run_kubectl(
            "exec", pod["metadata"]["name"], "--", "diff", "-r", "/opt/tinct/kernels", "/tmp/tinct-kernels"
        )


def test_sharded_scan_job_and_build_job_complete(release, client_pod):
    client_pod.call_function("populate_volume", styles=STYLES)
    job = {"enabled": True, "volume": VOLUME, "shards": 3, "parallelism": 2}
    values = {"catalogJob": job | {"scanResources": MIN_RESOURCES, "buildResources": MIN_RESOURCES}}
    release.upgrade_chart(values, wait=False)

    def get_terminal_conditions():
        conditions = release.find_resources("jobs", "catalog-build")[0]["status"].get("conditions", [])
        return {condition["type"] for condition in conditions} & {"Complete", "Failed"}

    assert wait_until(get_terminal_conditions, "the build ends") == {"Complete"}
    [scan] = release.find_resources("jobs", "catalog-scan")
    assert scan["status"]["completedIndexes"] == "0-2"
    assert [pod["status"]["phase"] for pod in release.find_resources("pods", "catalog-build")] == ["Succeeded"]


def test_catalog_collections_and_certificates_load_from_volumes(release, client_pod):
    values = {service: {"resources": MIN_RESOURCES} for service in SERVICES}
    download_script = "import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])"
    catalog_url = f"http://client:{OBJECT_STORE_PORT}/catalogs/tinct.catalog"
    download = {"name": "download", "command": ["python3", "-c", download_script, catalog_url, "/data/tinct.catalog"]}
    values["selector"] |= {"volume": {"emptyDir": {}}, "initContainers": [download], "catalogs": ["tinct.catalog"]}
    release.create_resource("ConfigMap", "transfer", data={"TINCT_PIXEL_BUDGET": str(TRANSFER_PIXEL_BUDGET)})
    values["transfer"] |= {"envFrom": [{"configMapRef": {"name": "transfer"}}]}
    values["serviceAccount"] = {"create": True}
    values["portrait"] |= {"volume": VOLUME, "collections": "collections"}
    if delay := os.environ.get("SHUTDOWN_DELAY_SECONDS"):
        values["defaults"] = {"shutdownDelaySeconds": int(delay)}
    scraper = {"podSelector": {"matchLabels": {"test": "client"}}}
    values |= {"catalogJob": {"enabled": False}, "podSecurityContext": POD_SECURITY, "tls": {"secretName": SECRET_NAME}}
    release.upgrade_chart(values | {"networkPolicy": {"metricsFrom": [scraper]}})
    version = client_pod.call_function("compute_unsharded_catalog_version")
    release.wait_for_pod_termination()

    assert "Portrait collections: custom" in release.run_helm("test", RELEASE_NAME, "--logs")
    looks = client_pod.call_function("suggest_looks", tls="mutual", count=3)
    assert {look["catalog"] for look in looks} == {version}
    assert {look["style"] for look in looks} <= set(STYLES)
    for tls in None, "without a certificate":
        assert client_pod.call_function("get_error_reason", tls=tls) == "UNAVAILABLE"


def test_scale_up_and_pod_deletion_fail_no_calls(release, client_pod):
    [first] = release.find_server_pods("transfer")
    with client_pod.assert_no_failed_calls():
        client_pod.renew_certificate(RENEWED_EXPIRY_TIME)  # reaches the pods during this test and the next
        release.upgrade_chart({"transfer": {"replicas": 3}})
        pods = release.find_server_pods("transfer")
        print("\nStartup seconds:", [get_startup_seconds(pod) for pod in pods])
        assert len(pods) == 3
        initial_counts = count_successful_calls(client_pod, pods)

        def are_all_pods_serving():
            call_counts = count_successful_calls(client_pod, pods)
            return all(new >= old + 10 for new, old in zip(call_counts, initial_counts, strict=True))

        wait_until(are_all_pods_serving, "all three pods serve")
        release.run_kubectl("delete", "pod", first["metadata"]["name"], "--wait=false")
        release.wait_for_pod_termination()
        release.run_kubectl("rollout", "status", "deployment/tinct-transfer", "--timeout=5m")
        wait_until(
            lambda: all(count_successful_calls(client_pod, release.find_server_pods("transfer"))),
            "its replacement serves",
        )


def test_canary_serves_weighted_fraction_and_is_promoted(release, client_pod):
    candidate = {"image": {"tag": CANARY_TAG}, "env": {"TINCT_QUEUE": 40}}
    with client_pod.assert_no_failed_calls():
        release.upgrade_chart({"transfer": {"canary": {"enabled": True, "weight": 20, **candidate}}})
        release.wait_for_pod_termination()
        pods = release.find_server_pods("transfer", "canary") + release.find_server_pods("transfer", "stable")
        wait_until(lambda: count_successful_calls(client_pod, pods[:1])[0], "the canary serves")
        initial_counts = count_successful_calls(client_pod, pods)

        def get_sufficient_call_counts():
            call_counts = [
                new - old for new, old in zip(count_successful_calls(client_pod, pods), initial_counts, strict=True)
            ]
            return sum(call_counts) >= 250 and call_counts

        call_counts = wait_until(get_sufficient_call_counts, "250 calls are made")
        print(f"\nThe canary served {call_counts[0]:.0f} of {sum(call_counts):.0f} calls")
        assert call_counts[0] / sum(call_counts) == pytest.approx(0.2, abs=0.04)
        assert client_pod.read_metric(pods[:1], "tinct_calls_total", code="OK", track="canary")[0] >= call_counts[0]

        release.upgrade_chart({"transfer": {**candidate, "canary": {"enabled": False}}})
        wait_for_canary_removal(release)

    containers = [pod["spec"]["containers"][0] for pod in release.find_server_pods("transfer")]
    assert [container["image"] for container in containers] == [f"{REPOSITORY}:{CANARY_TAG}"] * 3
    assert all({"name": "TINCT_QUEUE", "value": "40"} in container["env"] for container in containers)


def test_unready_canary_falls_back_and_is_aborted(release, client_pod):
    stable = {pod["metadata"]["name"] for pod in release.find_server_pods("transfer")}
    with client_pod.assert_no_failed_calls():
        unavailable_canary = {"enabled": True, "image": {"tag": "never-built", "pullPolicy": "Never"}}
        release.upgrade_chart({"transfer": {"canary": unavailable_canary}}, wait=False)
        release.run_kubectl("rollout", "status", "deployment/tinct-gateway", "--timeout=5m")
        release.wait_for_pod_termination()
        gateways = release.find_server_pods("gateway")
        wait_until(
            lambda: sum(client_pod.read_metric(gateways, "tinct_canary_fallbacks_total", backend="transfer")) >= 10,
            "the canary's calls fall back",
        )
        assert [pod["status"]["phase"] for pod in release.find_server_pods("transfer", "canary")] == ["Pending"]

        release.upgrade_chart({"transfer": {"canary": {"enabled": False}}})
        wait_for_canary_removal(release)

    assert {pod["metadata"]["name"] for pod in release.find_server_pods("transfer")} == stable


def test_gateway_canary_splits_by_replicas_and_rolls_back(release, client_pod):
    with client_pod.assert_no_failed_calls():
        release.upgrade_chart({"gateway": {"canary": {"enabled": True, "image": {"tag": CANARY_TAG}}}})
        wait_until(
            lambda: client_pod.call_function("count_gateway_tracks", call_count=20).get("canary") in range(8, 13),
            "the canary serves half of the calls",
        )
        canary = release.find_server_pods("gateway", "canary")
        wait_until(
            lambda: client_pod.read_metric(canary, "tinct_calls_total", method="ApplyLook")[0], "the load reaches it"
        )
        release.run_helm("rollback", RELEASE_NAME, "--wait")
        wait_for_canary_removal(release)


def test_renewed_certificate_is_loaded_without_restart(release, client_pod):
    pods = [pod for service in ("feature", "selector", "portrait") for pod in release.find_server_pods(service)]
    wait_until(
        lambda: (
            set(client_pod.read_metric(pods, "tinct_certificate_expiry_timestamp_seconds"))
            == {RENEWED_EXPIRY_TIME.timestamp()}
        ),
        "every pod has the renewed certificate",
    )
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods] == [0, 0, 0]


def test_enabling_autoscaler_keeps_replicas(release):
    behavior = {"scaleDown": {"stabilizationWindowSeconds": 10}}
    autoscaling = {"enabled": True, "metric": "utilisation", "minReplicas": 1, "maxReplicas": 3, "behavior": behavior}
    for _ in range(2):  # the second upgrade precedes the autoscaler's first change
        release.upgrade_chart({"transfer": {"replicas": 1, "autoscaling": autoscaling}})
        assert release.get_replica_count("transfer") == 3


def test_enabling_autoscaler_keeps_replicas_with_client_side_apply(release):
    """Helm 3 applies on the client, as does Helm 4 for a release that Helm 3 installed. These pods never start."""
    upgrade = ["upgrade", "legacy", CHART, "--install", "--server-side=false", "--reset-then-reuse-values", "--set"]
    release.run_helm(*upgrade, "defaults.nodeSelector.pool=none,transfer.replicas=3")
    for target_percent in 70, 75:
        release.run_helm(
            *upgrade, f"transfer.autoscaling.enabled=true,transfer.autoscaling.targetPercent={target_percent}"
        )
        assert release.run_kubectl("get", "deployment/legacy-tinct-transfer", "-ojsonpath={.spec.replicas}") == "3"
    release.run_helm("uninstall", "legacy")


@pytest.mark.skipif(not os.environ.get("IS_EPHEMERAL_CLUSTER"), reason="it would register a cluster-wide metrics API")
def test_autoscaler_adds_and_removes_pods_without_failed_calls(release, client_pod):
    def wait_for_replica_count(expected_count):
        start = time.monotonic()
        wait_until(lambda: release.get_replica_count("transfer") == expected_count, f"replicas is {expected_count}")
        print(f"\nThe autoscaler set {expected_count} replicas after {time.monotonic() - start:.0f} s")

    with client_pod.register_metrics_api():
        wait_for_replica_count(1)
        release.wait_for_pod_termination()
        with client_pod.assert_no_failed_calls():
            with client_pod.assert_no_failed_calls("generate_large_photo_load"):
                wait_for_replica_count(3)
                release.run_kubectl("rollout", "status", "deployment/tinct-transfer", "--timeout=5m")
                pods = release.find_server_pods("transfer")
                wait_until(lambda: all(count_successful_calls(client_pod, pods)), "the new pods serve")
                release.upgrade_chart({"transfer": {"autoscaling": {"targetPercent": 75}}})
                assert release.get_replica_count("transfer") == 3
                assert "tinct/retains-replicas" not in release.run_helm("get", "manifest", RELEASE_NAME)
            wait_for_replica_count(1)


def test_api_server_accepts_gpu_values_and_all_options(release):
    options = ["--values", CHART / "values-gpu.yaml", "--values", ROOT / "tests/chart/every-option.yaml"]
    no_operator = "monitoring.serviceMonitor.enabled=false,monitoring.rules.enabled=false"
    manifests = release.run_helm("template", "other", CHART, *options, "--set", no_operator)
    # A template that breaks the restricted security standard only produces a warning.
    apply = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", "-"]
    release.run_kubectl("create", "serviceaccount", "other-tinct", "--save-config")  # a pod's admission looks it up

    accepted = release.run_kubectl(*apply, input=manifests)
    assert "deployment.apps/other-tinct-triton" in accepted
    assert {line.split("/")[0].split(".")[0] for line in accepted.splitlines()} == {
        *("deployment", "service", "horizontalpodautoscaler", "poddisruptionbudget", "networkpolicy", "configmap"),
        *("job", "serviceaccount", "role", "rolebinding", "pod"),
    }
    for valid, invalid in [("maxReplicas: 10", "maxReplicas: 1"), ("{drop: [ALL]}", "{}")]:
        with pytest.raises(AssertionError, match=r"maxReplicas|capabilities"):
            release.run_kubectl(*apply, input=manifests.replace(valid, invalid))
