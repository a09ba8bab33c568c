"""Wait for a Kubernetes Job to end, from inside its cluster. Arguments: its namespace and name."""

import json
import ssl
import sys
import time
import urllib.request
from pathlib import Path

SERVICE_ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")
JOB_FAILED_EXIT_CODE = 3  # catalog-build.yaml does not retry this code
API_SERVER = "https://kubernetes.default.svc"
API_TIMEOUT_SECONDS = 300  # since the last successful request
POLL_INTERVAL_SECONDS = 3


def create_tls_context() -> ssl.SSLContext:
    """Verify the API server's certificate chain and hostname against the cluster's CA."""
    context = ssl.create_default_context(cafile=SERVICE_ACCOUNT_DIRECTORY / "ca.crt")
    # Strict mode requires key identifier extensions, which the certificates of older clusters (EKS among them) lack.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def get_conditions(namespace: str, name: str) -> set[str]:
    """Return the types of the Job's true conditions. The token is read for each request, because it is rotated."""
    request = urllib.request.Request(
        f"{API_SERVER}/apis/batch/v1/namespaces/{namespace}/jobs/{name}",
        headers={"Authorization": f"Bearer {(SERVICE_ACCOUNT_DIRECTORY / 'token').read_text()}"},
    )
    with urllib.request.urlopen(request, timeout=30, context=create_tls_context()) as response:
        status = json.load(response)["status"]
    return {condition["type"] for condition in status.get("conditions", []) if condition["status"] == "True"}


def main(namespace: str, name: str) -> None:
    last_response_time = time.monotonic()
    while time.monotonic() - last_response_time < API_TIMEOUT_SECONDS:
        try:
            conditions = get_conditions(namespace, name)
        except OSError as error:
            print(f"Cannot read Job {name}: {error}")
        else:
            if "Complete" in conditions:
                return
            if "Failed" in conditions:
                print(f"Job {name} failed; see `kubectl logs job/{name}`")
                sys.exit(JOB_FAILED_EXIT_CODE)
            last_response_time = time.monotonic()
        time.sleep(POLL_INTERVAL_SECONDS)
    sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
