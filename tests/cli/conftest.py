import contextlib
from types import SimpleNamespace

import pytest

import tinct_embedded
from tinct_cli.main import run_command


@pytest.fixture
def run_tinct(client, photo, tmp_path, monkeypatch, capsys):
    """A function that runs a command in a directory containing a.jpg, with the suite's shared embedded client."""
    connect = tinct_embedded.connect
    monkeypatch.setattr(
        tinct_embedded,
        "connect",
        lambda **options: (
            connect(**options) if options["catalog"] or "limits" in options else contextlib.nullcontext(client)
        ),
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jpg").write_bytes(photo)

    def run_arguments(*arguments):
        exit_code = run_command([str(argument) for argument in arguments])
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(exit_code=exit_code, stdout=stdout.splitlines(), stderr=stderr.splitlines())

    return run_arguments


@pytest.fixture(scope="session")
def recipe(client, photo, tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "look.json"
    path.write_text(client.suggest(photo, 1)[0].recipe)
    return path
