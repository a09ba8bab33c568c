"""The Makefile's interpreter selection and .venv, in a temporary checkout with mock installers and no network."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()
INTERPRETER = Path(sys._base_executable).resolve()
SYSTEM_PROGRAMS = ["bash", "cat", "cksum", "cp", "dirname", "ln", "make", "mkdir", "rm", "touch"]


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class Checkout:
    """A copy of the build files, with a PATH whose only Python is an unusable python3."""

    def __init__(self, directory):
        self.root, self.bin, self.install_log = directory / "checkout", directory / "bin", directory / "install.log"
        for name in ("scripts", "requirements"):
            shutil.copytree(ROOT / name, self.root / name)
        for name in ("Makefile", ".python-version", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)
        write_script(self.bin / "python3", "exit 1")
        for name in SYSTEM_PROGRAMS:
            (self.bin / name).symlink_to(shutil.which(name))
        self.install_log.touch()

        # The real interpreter, except that a new .venv has mocks of uv and tinct, and `pip install` is never reached.
        self.mock_prefix = directory / "python"
        self.mock_python = self.mock_prefix / f"bin/python{VERSION}"
        write_script(directory / "mocks/uv", f'echo "$*" >>"{self.install_log}"; test ! -e fail-install')
        write_script(directory / "mocks/tinct", "exit 0")
        write_script(
            self.mock_python,
            f"""
            if [ "$2" = venv ]; then
              mkdir -p .venv/bin && cp "{directory}"/mocks/* .venv/bin && ln -s "{self.mock_python}" .venv/bin/python
            elif [ "$1" = -I ]; then
              "{INTERPRETER}" "$@" >/dev/null && echo "{self.mock_python}"
            else
              exit 1
            fi""",
        )

    def add_python_to_path(self):
        (self.bin / f"python{VERSION}").symlink_to(self.mock_python)

    def run_make(self, *arguments, extra_path=()):
        environment = {"PATH": os.pathsep.join(map(str, [self.bin, *extra_path]))}
        return subprocess.run(
            [self.bin / "make", *arguments], cwd=self.root, env=environment, capture_output=True, text=True, timeout=60
        )

    def assert_demo_succeeds(self, *arguments, extra_path=()):
        result = self.run_make("demo", *arguments, extra_path=extra_path)
        assert result.returncode == 0, result.stderr
        assert (self.root / ".venv/bin/python").resolve() == self.mock_python

    def count_installations(self):
        return self.install_log.read_text().count("--editable")


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "path with spaces")


def test_uses_the_versioned_interpreter_on_path(checkout):
    checkout.add_python_to_path()
    checkout.assert_demo_succeeds()


def test_skips_a_shim_that_fails(checkout):
    write_script(checkout.bin / f"python{VERSION}", "echo 'pyenv: command not found' >&2; exit 127")
    checkout.assert_demo_succeeds(extra_path=[checkout.mock_python.parent])


def test_installs_with_uv(checkout):
    prefix = f".tools/python-uv/cpython-{VERSION}"
    body = f'[ "$2" = install ] && mkdir -p {prefix} && ln -s "{checkout.mock_prefix}/bin" {prefix}'
    write_script(checkout.bin / "uv", body)
    checkout.assert_demo_succeeds()


def test_installs_with_micromamba_when_uv_fails(checkout):
    write_script(checkout.bin / "uv", "echo 'download failed' >&2; exit 1")
    write_script(checkout.bin / "micromamba", f'ln -s "{checkout.mock_prefix}" .tools/python-conda')
    checkout.assert_demo_succeeds()


@pytest.mark.parametrize("target", ["demo", "test", "lint"])
def test_prints_one_line_when_no_interpreter_is_available(checkout, target):
    result = checkout.run_make(target)
    assert result.returncode != 0
    [line] = (result.stdout + result.stderr).splitlines()
    assert f"uv python install {VERSION}" in line
    assert not (checkout.root / ".venv").exists()


def test_python_variable_selects_the_interpreter_for_later_runs_too(checkout):
    checkout.assert_demo_succeeds(f"PYTHON={checkout.mock_python}")
    checkout.assert_demo_succeeds()
    assert checkout.count_installations() == 1


def test_python_variable_of_another_version_is_an_error_and_keeps_the_venv(checkout):
    checkout.add_python_to_path()
    checkout.assert_demo_succeeds()
    (checkout.root / ".python-version").write_text("3.99\n")
    result = checkout.run_make("demo", f"PYTHON={checkout.mock_python}")
    assert result.returncode != 0
    [line] = result.stderr.splitlines()
    assert "is not a working Python 3.99" in line
    assert (checkout.root / ".venv/installed").exists()


def test_rebuilds_a_venv_of_another_interpreter(checkout):
    checkout.add_python_to_path()
    write_script(checkout.root / ".venv/bin/python", "exit 1")
    (checkout.root / ".venv/installed").touch()
    (checkout.root / ".venv/lib/python3.11").mkdir(parents=True)
    checkout.assert_demo_succeeds()
    assert not (checkout.root / ".venv/lib/python3.11").exists()


@pytest.mark.parametrize("file_name", [".python-version", "pyproject.toml", "requirements/dev.txt"])
def test_reinstalls_only_when_an_input_changes(checkout, file_name):
    checkout.add_python_to_path()
    checkout.assert_demo_succeeds()
    checkout.assert_demo_succeeds()
    assert checkout.count_installations() == 1
    with (checkout.root / file_name).open("a") as file:
        file.write("\n")
    checkout.assert_demo_succeeds()
    assert checkout.count_installations() == 2


def test_retries_a_failed_installation(checkout):
    checkout.add_python_to_path()
    (checkout.root / "fail-install").touch()
    assert checkout.run_make("demo").returncode != 0
    (checkout.root / "fail-install").unlink()
    checkout.assert_demo_succeeds()
    assert checkout.count_installations() == 1


def test_package_and_image_require_the_same_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"].startswith(f">={VERSION}")
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    assert f"ARG BASE=python:{VERSION}-" in dockerfile
    assert f"'Python {VERSION}.'" in dockerfile
