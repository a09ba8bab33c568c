"""A client pod in the release's namespace, which runs the functions of in_cluster.py."""

import base64
import json
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import trustme

from deploy.cluster_test.release import TIMEOUT_SECONDS, Release
from tests.support import images

SECRET_NAME = "client"  # also the release's TLS Secret
CLAIM_NAME = "shared"
OBJECT_STORE_PORT = 8000  # serves the claim's files over HTTP
METRICS_RELAY_PORT = 8443
METRICS_API_SERVICE = "v1beta2.custom.metrics.k8s.io"
POD_SECURITY = {
    "runAsNonRoot": True,
    "runAsUser": 10001,
    "fsGroup": 10001,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def _create_secret_data(certificate_authority, expiry_time):
    certificate = certificate_authority.issue_cert("tinct-gateway", not_after=expiry_time)
    files = {
        "ca.crt": certificate_authority.cert_pem.bytes(),
        "tls.crt": certificate.cert_chain_pems[0].bytes(),
        "tls.key": certificate.private_key_pem.bytes(),
        **{name: Path(__file__).with_name(name).read_bytes() for name in ("in_cluster.py", "metrics_relay.py")},
        **{f"{name}.jpg": images.encode_image(getattr(images, name)()) for name in ("astronaut", "chelsea", "rocket")},
    }
    return {name: base64.b64encode(data).decode() for name, data in files.items()}


class ClientPod:
    def __init__(self, release: Release, image: str, storage_class: str | None):
        self._release = release
        self._certificate_authority = trustme.CA()
        secret_data = _create_secret_data(self._certificate_authority, datetime.now(UTC) + timedelta(days=1))
        release.create_resource("Secret", SECRET_NAME, data=secret_data)
        claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
        release.create_resource(
            "PersistentVolumeClaim", CLAIM_NAME, spec=claim | {"storageClassName": storage_class or None}
        )
        container = {
            "name": "client",
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["python3", "-m", "http.server", "--directory=/data", str(OBJECT_STORE_PORT)],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "files", "mountPath": "/test"}, {"name": "data", "mountPath": "/data"}],
        }
        relay = container | {"name": "relay", "command": ["python3", "/test/metrics_relay.py", str(METRICS_RELAY_PORT)]}
        volumes = [
            {"name": "files", "secret": {"secretName": SECRET_NAME}},
            {"name": "data", "persistentVolumeClaim": {"claimName": CLAIM_NAME}},
        ]
        pod_options = {"securityContext": POD_SECURITY, "enableServiceLinks": False, "terminationGracePeriodSeconds": 0}
        release.run_kubectl("wait", "serviceaccount/default", "--for=create", f"--timeout={TIMEOUT_SECONDS}s")
        release.create_resource(
            "Pod", "client", spec={"containers": [container, relay], "volumes": volumes, **pod_options}
        )
        ports = [{"name": "objects", "port": OBJECT_STORE_PORT}, {"name": "relay", "port": METRICS_RELAY_PORT}]
        release.create_resource("Service", "client", spec={"selector": {"test": "client"}, "ports": ports})
        release.run_kubectl("wait", "pod/client", "--for=condition=Ready", f"--timeout={TIMEOUT_SECONDS}s")

    def call_function(self, function, **arguments):
        """Return the result of a function of in_cluster.py."""
        return json.loads(self._release.run_kubectl("exec", *self._build_exec_arguments(function, arguments)))

    def read_metric(self, pods, name, **labels):
        return self.call_function(
            "read_metric", addresses=[pod["status"]["podIP"] for pod in pods], name=name, labels=labels
        )

    def renew_certificate(self, expiry_time):
        """Replace the certificate and key in the Secret, as cert-manager does."""
        patch = json.dumps({"data": _create_secret_data(self._certificate_authority, expiry_time)})
        self._release.run_kubectl(
            "patch", "secret", SECRET_NAME, "--type=merge", "--patch-file=/dev/stdin", input=patch
        )

    @contextmanager
    def register_metrics_api(self):
        """Register metrics_relay.py as the cluster's custom metrics API during the block."""
        release = self._release
        release.run_kubectl("create", "role", "relay", "--verb=list", "--resource=pods")
        release.run_kubectl(
            "create", "rolebinding", "relay", "--role=relay", f"--serviceaccount={release.namespace}:default"
        )
        version, _, group = METRICS_API_SERVICE.partition(".")
        spec = {"group": group, "version": version, "groupPriorityMinimum": 100, "versionPriority": 100}
        spec["service"] = {"namespace": release.namespace, "name": "client", "port": METRICS_RELAY_PORT}
        release.create_resource(
            "APIService", METRICS_API_SERVICE, "apiregistration.k8s.io/v1", spec=spec | {"insecureSkipTLSVerify": True}
        )
        try:
            release.run_kubectl(
                "wait",
                f"apiservice/{METRICS_API_SERVICE}",
                "--for=condition=Available",
                f"--timeout={TIMEOUT_SECONDS}s",
            )
            yield
        finally:
            release.run_kubectl("delete", "apiservice", METRICS_API_SERVICE)

    @contextmanager
    def assert_no_failed_calls(self, load_function="generate_load"):
        """Run a load function until the block exits and its terminating pods are deleted. No call may fail."""
        command = self._release.build_command(
            "kubectl", "exec", "--stdin", *self._build_exec_arguments(load_function, {})
        )
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout.readline() == "started\n"
            yield
            self._release.wait_for_pod_termination()
            report = json.loads(process.communicate()[0])
        print(
            f"\n{report['call_count']} calls, {len(report['failures'])} failed, max {report['max_latency_seconds']} s"
        )
        assert report["failures"] == []

    @staticmethod
    def _build_exec_arguments(function, arguments):
        return "client", "--container=client", "--", "python3", "/test/in_cluster.py", function, json.dumps(arguments)
