"""Populates the models directory from package mirrors, for machines that cannot reach the publishers."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tinct.storage import model_store

MEDIAPIPE_MODULES = {
    model_store.PERSON_MASK: "selfie_segmentation",
    model_store.FACE_MESH: "face_landmark",
    model_store.FACE_DETECTOR: "face_detection",
}


def extract_mediapipe_models(temporary_directory: Path) -> None:
    """Extract MediaPipe's models from Google's wheel, which is downloaded and not installed."""
    # These tags only select the archive: the release has no wheel for 3.14, and none of its code is run.
    platform = ["--platform=manylinux2014_x86_64", "--python-version=3.11", "--only-binary=:all:"]
    download_command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", *platform, "mediapipe==0.10.14"]
    subprocess.run(download_command, cwd=temporary_directory, check=True)
    with zipfile.ZipFile(next(temporary_directory.glob("*.whl"))) as wheel:
        for model, module in MEDIAPIPE_MODULES.items():
            model_store.store_model(model, wheel.read(f"mediapipe/modules/{module}/{model.file_name}"))


def extract_dlib_model(temporary_directory: Path) -> None:
    """Extract dlib's model from libdlib-data. The package lists are private, so this needs no root."""
    (temporary_directory / "lists/partial").mkdir(parents=True)
    apt_command = [
        "apt-get",
        "-qq",
        f"-oDir::State::Lists={temporary_directory}/lists",
        f"-oDir::Cache={temporary_directory}",
        "-oAPT::Sandbox::User=",
    ]
    subprocess.run([*apt_command, "update"], check=True)
    subprocess.run([*apt_command, "download", "libdlib-data"], cwd=temporary_directory, check=True)
    subprocess.run(["dpkg", "-x", next(temporary_directory.glob("*.deb")), temporary_directory], check=True)
    model_store.store_model(
        model_store.DLIB_LANDMARKS,
        (temporary_directory / "usr/share/dlib" / model_store.DLIB_LANDMARKS.file_name).read_bytes(),
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        if not all(map(model_store.is_model_present, MEDIAPIPE_MODULES)):
            extract_mediapipe_models(Path(temporary_directory))
        if not model_store.is_model_present(model_store.DLIB_LANDMARKS) and shutil.which("apt-get"):
            extract_dlib_model(Path(temporary_directory))
    for model in model_store.MODELS.values():
        model_store.fetch_model(model)


if __name__ == "__main__":
    main()
