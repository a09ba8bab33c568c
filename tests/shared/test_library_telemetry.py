import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tinct.runtime.environment import get_models_directory
from tinct.storage import model_store

EXAMPLES = Path(__file__).parents[2] / "examples"
OPT_OUTS = "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"
SUGGEST = f"""
import pathlib, tinct_embedded
with tinct_embedded.connect() as client:
    client.suggest(pathlib.Path({str(EXAMPLES / "coffee.jpg")!r}), count=1)
"""


@pytest.fixture
def environment(tmp_path):
    """The environment of a new user who has the models and has opted out of nothing."""
    model_store.fetch_model(model_store.RESNET_18)
    (tmp_path / "home").mkdir()
    # ONNX Runtime disables its own telemetry under CI variables, so only the variables listed here are inherited.
    inherited = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "PYTHON", "NUMBA_"))}
    return inherited | {"HOME": str(tmp_path / "home"), "TINCT_MODELS_DIR": str(get_models_directory())}


def create_isolated_command(*command):
    prefix = ["unshare", "--net", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("cannot create a network namespace")
    return [*prefix, *command]


@pytest.mark.parametrize("value", [None, "0"])
def test_import_disables_telemetry_before_libraries_load(environment, value):
    script = "import os, sys, tinct; print('onnxruntime' in sys.modules, *map(os.getenv, sys.argv[1:]))"
    environment |= dict.fromkeys(OPT_OUTS, value) if value else {}
    output = subprocess.check_output([sys.executable, "-c", script, *OPT_OUTS], env=environment, text=True)
    assert output.split() == ["False", "1", "1"]


@pytest.mark.parametrize("prologue", ["", "import tinct, onnxruntime"])
def test_suggest_writes_no_device_id(environment, prologue):
    subprocess.run(create_isolated_command(sys.executable, "-c", prologue + SUGGEST), env=environment, check=True)
    assert [path for path in Path(environment["HOME"]).rglob("*") if path.is_file()] == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_suggest_makes_no_connection_attempt(environment, tmp_path):
    strace = "strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", tmp_path / "trace"
    script = SUGGEST + "import time; time.sleep(12)"  # ONNX Runtime's first upload is delayed
    subprocess.run(create_isolated_command(*strace, sys.executable, "-c", script), env=environment, check=True)
    assert "AF_INET" not in (tmp_path / "trace").read_text()
