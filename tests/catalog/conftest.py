"""A small photo library and a style directory, derived from the test photos."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support import images
from tinct_cli.main import run_command


@pytest.fixture(scope="session")
def photo_library(tmp_path_factory):
    """120 crops, in one directory for each of four source photos."""
    root, rng = tmp_path_factory.mktemp("library"), np.random.default_rng(0)
    for source in images.astronaut, images.chelsea, images.coffee, images.rocket:
        (root / source.__name__).mkdir()
        photo = Image.fromarray(source())
        for index in range(30):
            left, top, right, bottom = rng.integers(0, 50, 4).tolist()
            crop = photo.crop((left, top, photo.width - right, photo.height - bottom))
            crop.resize((160, 128)).save(root / source.__name__ / f"{index}.jpg")
    return root


@pytest.fixture(scope="session")
def _shared_style_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("styles")
    for source in images.astronaut, images.chelsea, images.coffee, images.rocket:
        photo = Image.fromarray(source()).reduce(3)
        photo.save(root / f"{source.__name__}.jpg")
        photo.convert("L").save(root / f"{source.__name__}-grey.jpg")
    return root


@pytest.fixture
def style_directory(_shared_style_directory, tmp_path):
    """A directory of eight exemplars that a test may modify."""
    return shutil.copytree(_shared_style_directory, tmp_path / "styles")


@pytest.fixture(scope="session")
def scan_root(photo_library, tmp_path_factory):
    directory = tmp_path_factory.mktemp("scans")
    assert run_command(["catalog", "scan", str(photo_library), "-o", str(directory)]) == 0
    return directory


@pytest.fixture
def run_catalog_command(capsys, monkeypatch, tmp_path):
    """Runs `tinct catalog ...` and returns its output, or with `expect_failure` its error message."""
    monkeypatch.setenv("TINCT_CACHE_DIR", str(tmp_path / "cached"))

    def run_subcommand(*arguments, expect_failure=False):
        capsys.readouterr()
        exit_code = run_command(["catalog", *map(str, arguments)])
        stdout, stderr = capsys.readouterr()
        assert bool(exit_code) == expect_failure, stderr
        if expect_failure:
            return stderr.splitlines()[-1]
        return stdout + stderr

    return run_subcommand


@pytest.fixture
def build_catalog(run_catalog_command, style_directory, tmp_path):
    """Builds a catalog from `style_directory`, and returns its path, or with `expect_failure` the error message."""

    def run_build(*options, name="custom", expect_failure=False):
        output = tmp_path / f"{name}.catalog"
        message = run_catalog_command(
            "build", "--styles", style_directory, "-o", output, *options, expect_failure=expect_failure
        )
        assert output.exists() != expect_failure
        return message if expect_failure else output

    return run_build
