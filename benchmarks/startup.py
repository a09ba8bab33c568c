"""CLI startup time, relative to importing the libraries that it requires."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.sample_images import sample
from benchmarks.timing import time_interleaved
from tests.support.server_processes import TINCT

BASELINE_IMPORT = "import numba, cv2, onnxruntime, faiss, dlib, grpc"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    photos_directory = parser.parse_args().photos
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the baseline imports onnxruntime without Tinct's opt-out
    with tempfile.TemporaryDirectory() as temporary_directory:
        suggest_commands = {
            f"tinct suggest, {subject} of {size[0]}×{size[1]}": [
                *(TINCT, "suggest", "-o", Path(temporary_directory, "out")),
                sample(photos_directory, subject, size, "jpeg", Path(temporary_directory)),
            ]
            for subject, size in [("scene", (1024, 1024)), ("person", (1024, 1024)), ("scene", (4000, 3000))]
        }
        commands = {
            BASELINE_IMPORT: [sys.executable, "-c", BASELINE_IMPORT],
            "tinct --help": [TINCT, "--help"],
            **suggest_commands,
        }
        runs = [partial(subprocess.run, command, check=True, capture_output=True) for command in commands.values()]
        durations = time_interleaved(*runs, rounds=7)
    for name, duration in zip(commands, durations, strict=True):
        print(f"{name}: {duration * 1000:.0f} ms, {duration / durations[0]:.2f}× the import")


if __name__ == "__main__":
    main()
