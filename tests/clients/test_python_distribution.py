"""The client-only distribution in clients/python."""

import subprocess
import sys
import tomllib
from pathlib import Path

import grimp
import pytest

from tests.support.server_processes import ROOT, ServerGroup

CLIENT_DIRECTORY = ROOT / "clients/python"
CLIENT_CONFIG = tomllib.loads((CLIENT_DIRECTORY / "pyproject.toml").read_text())
FULL_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
UV = Path(sys.executable).with_name("uv")
MAX_INSTALLED_BYTES = 40_000_000

CALLER_PROGRAM = """
import asyncio, pathlib, sys, tinct

address, photo = sys.argv[1], pathlib.Path(sys.argv[2])
with tinct.Client(address) as client:
    looks = client.suggest(photo, 2)
    try:
        client.apply(photo, style="unknown")
    except tinct.TinctError as error:
        print(*sys.version_info[:2], error.reason)


async def apply_first_look():
    async with tinct.AsyncClient(address) as client:
        assert [look async for look in client.stream_suggestions(photo, 2)] == looks
        return await client.apply(photo, recipe=looks[0].recipe)


pathlib.Path("result.jpg").write_bytes(asyncio.run(apply_first_look()).image)
"""


def test_client_imports_only_packaged_modules_grpc_and_protobuf():
    graph = grimp.build_graph(
        "tinct", include_external_packages=True, cache_dir=None
    )  # also finds imports in functions
    modules = graph.find_upstream_modules("tinct")
    packaged_names = {
        path.removesuffix(".py").replace("/", ".")
        for path in CLIENT_CONFIG["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].values()
    }
    unpackaged_modules = {
        module for module in modules if not any(f"{module}.".startswith(f"{name}.") for name in packaged_names)
    }
    assert unpackaged_modules - sys.stdlib_module_names == {"google", "grpc", "grpc_status"}


def test_client_has_version_and_requirements_of_full_distribution():
    assert CLIENT_CONFIG["project"]["version"] == FULL_PROJECT["version"]
    assert set(CLIENT_CONFIG["project"]["dependencies"]) < set(FULL_PROJECT["dependencies"])
    # Neither name is registered on a public index, where anyone could claim it.
    assert not [requirement for requirement in FULL_PROJECT["dependencies"] if requirement.startswith("tinct")]


@pytest.mark.system
def test_client_installs_on_python_315_under_size_limit_and_matches_embedded_result(client, tmp_path):
    environment_directory, photo = tmp_path / "venv", ROOT / "examples/coffee.jpg"
    python = environment_directory / "bin/python"
    with ServerGroup() as servers:
        server = servers.start_service()
        subprocess.run([UV, "venv", "--quiet", "--python=3.15", environment_directory], cwd=tmp_path, check=True)
        options = ["--quiet", "--compile-bytecode", "--reinstall-package=tinct-client", f"--python={python}"]
        subprocess.run([UV, "pip", "install", *options, CLIENT_DIRECTORY], cwd=tmp_path, check=True)
        command = [python, "-I", "-W", "error", "-c", CALLER_PROGRAM, server.address, photo]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == "3 15 STYLE_NOT_FOUND\n"
    installed_bytes = sum(path.lstat().st_size for path in environment_directory.rglob("*"))
    assert installed_bytes < MAX_INSTALLED_BYTES
    expected = client.apply(photo, recipe=client.suggest(photo, 2)[0].recipe)
    assert (tmp_path / "result.jpg").read_bytes() == expected.image
