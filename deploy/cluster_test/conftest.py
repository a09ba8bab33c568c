"""Run by deploy/test-cluster, which describes the variables read here."""

import os
import secrets
from pathlib import Path

import pytest

from deploy.cluster_test.client_pod import ClientPod
from deploy.cluster_test.release import Release


@pytest.fixture(scope="session")
def release(request):
    """A namespace that admits only pods of the restricted security standard."""
    release = Release(Path(os.environ["CLUSTER_KUBECONFIG"]), f"tinct-test-{secrets.token_hex(3)}")
    release.run_kubectl("create", "namespace", release.namespace)
    try:
        levels = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        release.run_kubectl("label", "namespace", release.namespace, *levels)
        yield release
        if request.session.testsfailed:
            print(release.collect_diagnostics())
    finally:
        release.run_kubectl("delete", "namespace", release.namespace, "--wait=false")


@pytest.fixture(scope="session")
def client_pod(release):
    return ClientPod(release, os.environ["IMAGE"], os.environ.get("STORAGE_CLASS"))
