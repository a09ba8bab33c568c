"""The embedded client inside a host program."""

import os
import subprocess
import sys
import threading
import time

import pytest

import tinct_embedded
from tests.support.rpc_calls import capture_error
from tinct_transfer import request_steps

FORK_SCRIPT = """
import os, sys, threading
import tinct_embedded

client = tinct_embedded.connect(collections={"studio": "examples/studio"})
def run_calls():
    looks = client.suggest("examples/coffee.jpg")
    return [look.image for look in looks], client.portrait("examples/portrait.jpg", "studio").image
expected = run_calls()
if os.fork() == 0:
    is_same = run_calls() == expected
    has_pool_thread = any(thread.name.startswith("tinct") for thread in threading.enumerate())
    print(is_same, has_pool_thread, flush=True)
    sys.exit()
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_child_of_fork_returns_the_same_results_on_its_own_thread_pool(tmp_path):
    environment = os.environ | {"TINCT_THREADS": "8", "OMP_NUM_THREADS": "4", "TINCT_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", FORK_SCRIPT], env=environment, stdout=subprocess.PIPE, timeout=240)
    assert (result.returncode, result.stdout) == (0, b"True True\n")


@pytest.mark.parametrize("arguments", [{"count": 0}, {"tags": ["unknown"]}])
def test_call_that_fails_validation_leaves_no_work_running(photo, monkeypatch, arguments):
    active_threads = set()
    analyse_photo = request_steps.analyse_photo

    def analyse_with_delay(*analysis_arguments, **options):
        active_threads.add(threading.get_ident())
        try:
            time.sleep(0.5)
            return analyse_photo(*analysis_arguments, **options)
        finally:
            active_threads.clear()

    monkeypatch.setattr(request_steps, "analyse_photo", analyse_with_delay)
    client = tinct_embedded.connect()
    client.suggest(photo, 1)
    assert capture_error(client.suggest, photo, **arguments).reason == "INVALID_FIELD"
    time.sleep(0.1)
    assert not active_threads
