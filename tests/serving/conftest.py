import subprocess

import pytest

import tinct
from tests.support.server_processes import ROOT, TINCT, ServerGroup


@pytest.fixture
def server_group():
    with ServerGroup() as servers:
        yield servers


@pytest.fixture(scope="package")
def collections(tmp_path_factory):
    directory = tmp_path_factory.mktemp("collections")
    subprocess.run(
        [TINCT, "collection", "build", ROOT / "examples/studio", "-o", directory / "studio.collection"], check=True
    )
    return directory


@pytest.fixture(scope="package")
def distributed_servers(collections):
    """Five processes with the default settings. A test that suspends one must resume it."""
    with ServerGroup() as servers:
        yield servers.start_all_services(collections=collections)


@pytest.fixture(scope="package")
def remote_client(distributed_servers):
    with tinct.Client(distributed_servers["gateway"].address) as client:
        yield client
