"""A Helm release in a dedicated namespace, controlled through kubectl and helm."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/tinct"
RELEASE_NAME = "tinct"
TIMEOUT_SECONDS = 300


def wait_until(condition, description):
    """Poll `condition` for up to `TIMEOUT_SECONDS`, and return its first true result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{description!r} was still false after {TIMEOUT_SECONDS} s"
        time.sleep(1)
    return result


@dataclass(frozen=True)
class Release:
    kubeconfig: Path
    namespace: str

    def build_command(self, program, *arguments):
        global_options = ["--kubeconfig", self.kubeconfig, "--namespace", self.namespace]
        return [str(argument) for argument in (ROOT / ".tools/bin" / program, *global_options, *arguments)]

    def run_program(self, program, *arguments, input=None):
        result = subprocess.run(self.build_command(program, *arguments), input=input, capture_output=True, text=True)
        assert result.returncode == 0, f"{program} {arguments} failed:\n{result.stdout}{result.stderr}"
        return result.stdout

    def run_kubectl(self, *arguments, input=None):
        return self.run_program("kubectl", *arguments, input=input)

    def run_helm(self, *arguments, input=None):
        return self.run_program("helm", *arguments, input=input)

    def create_resource(self, kind, name, api_version="v1", **fields):
        metadata = {"name": name, "labels": {"test": name}}
        resource = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
        self.run_kubectl("create", "--filename", "-", input=json.dumps(resource))

    def upgrade_chart(self, values, *, wait=True):
        """Install the chart, or upgrade it with `values` merged into the release's values."""
        options = ["--install", "--reset-then-reuse-values", "--values", "-", *(["--wait"] if wait else [])]
        self.run_helm(
            "upgrade", RELEASE_NAME, CHART, *options, f"--timeout={TIMEOUT_SECONDS}s", input=json.dumps(values)
        )

    def find_resources(self, kind, component=None, track=None):
        labels = {"app.kubernetes.io/instance": RELEASE_NAME, "app.kubernetes.io/component": component, "track": track}
        selector = ",".join(f"{label}={value}" for label, value in labels.items() if value)
        return json.loads(self.run_kubectl("get", kind, "--selector", selector, "--output", "json"))["items"]

    def find_server_pods(self, component=None, track=None):
        """Return the pods of the five services."""
        return [pod for pod in self.find_resources("pods", component, track) if "track" in pod["metadata"]["labels"]]

    def get_replica_count(self, component):
        """Return the desired replica count of the stable Deployment."""
        [deployment] = self.find_resources("deployments", component, "stable")
        return deployment["spec"]["replicas"]

    def wait_for_pod_termination(self):
        """Wait until no pod is terminating, because a call can fail at any time during termination."""
        wait_until(
            lambda: all("deletionTimestamp" not in pod["metadata"] for pod in self.find_server_pods()),
            "no pod is terminating",
        )

    def collect_diagnostics(self):
        """Return the pods, Jobs, warning events and recent logs of the namespace."""
        commands = [["get", "pods,jobs,horizontalpodautoscalers", "--output", "wide"], ["events", "--types", "Warning"]]
        commands += [
            ["logs", pod, "--all-containers", "--tail=15"] for pod in self.run_kubectl("get", "pods", "-oname").split()
        ]
        results = [
            subprocess.run(self.build_command("kubectl", *command), capture_output=True, text=True)
            for command in commands
        ]
        return "\n".join(f"$ {' '.join(result.args[5:])}\n{result.stdout}{result.stderr}" for result in results)
