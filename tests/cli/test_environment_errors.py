"""Looping links, exhausted resources, and file names and locales that are not UTF-8."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.server_processes import TINCT
from tinct import Client

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize("name", ["0.jpg", "0"])
def test_looping_symlink_is_reported_and_skipped(run_tinct, recipe, name):
    Path(name).symlink_to(name)
    result = run_tinct("apply", ".", "--recipe", recipe, "-o", "out")
    assert (result.stdout, result.stderr[0]) == (["out/a.jpg"], f"tinct: {name}: {os.strerror(errno.ELOOP)}")
    result = run_tinct("catalog", "scan", ".", "-o", "scans")
    assert (result.exit_code, result.stdout) == (0, ["scans: 1 photos embedded, 0 kept from before, 1 skipped"])


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_full_disk_is_one_line_and_ends_the_run(run_tinct, recipe, monkeypatch, code):
    def fail_write(path, content):
        raise OSError(code, os.strerror(code))

    shutil.copy("a.jpg", "b.jpg")
    monkeypatch.setattr(Path, "write_bytes", fail_write)
    result = run_tinct("apply", ".", "--recipe", recipe, "-o", "out")
    assert (result.exit_code, result.stderr) == (1, [f"tinct: out/a.jpg: {os.strerror(code)}"])
    assert list(Path("out").iterdir()) == []


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError(errno.ENOMEM, "Cannot allocate memory"), RuntimeError("std::bad_alloc")]
)
def test_exhausted_memory_is_one_line_and_ends_the_run(run_tinct, recipe, monkeypatch, error):
    def fail_apply(*arguments, **options):
        raise error

    shutil.copy("a.jpg", "b.jpg")
    monkeypatch.setattr(Client, "apply", fail_apply)
    result = run_tinct("apply", ".", "--recipe", recipe, "-o", "out")
    assert (result.exit_code, len(result.stderr)) == (1, 1)
    assert "out of memory" in result.stderr[0]


@pytest.mark.parametrize("locale", [{}, ASCII_LOCALE])
def test_json_is_valid_utf8_for_any_file_name(run_tinct, recipe, locale):
    Path("a.jpg").rename(os.fsdecode(b"a\xe9.jpg"))
    Path("bé.jpg").write_text("not a photo")
    command = [TINCT, "apply", ".", "--recipe", recipe, "-o", "out", "--json"]
    output = subprocess.run(command, capture_output=True, env=os.environ | locale).stdout
    success, failure = map(json.loads, output.decode("utf-8").splitlines())
    assert (Path(success["image"]).exists(), failure["photo"]) == (True, "bé.jpg")


def test_styles_prints_non_ascii_names_in_an_ascii_locale(run_tinct):
    Path("a.jpg").rename("café.jpg")
    run_tinct("catalog", "build", "--styles", ".", "-o", "own.catalog")
    command, environment = [TINCT, "styles", "--catalog", "own.catalog"], os.environ | ASCII_LOCALE
    assert subprocess.check_output(command, env=environment).startswith(rb"caf\xe9 ")
    assert json.loads(subprocess.check_output([*command, "--json"], env=environment))[0]["id"] == "café"
