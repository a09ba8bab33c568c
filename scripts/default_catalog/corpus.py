"""Extracts the corpus of the default catalog."""

import tarfile
from pathlib import Path

EXTRACTION_DIRECTORY = Path(__file__).parents[2] / "build" / "corpus"


def unpack_corpus(photo_directory: Path) -> Path:
    """Return the corpus directory. Archives are extracted to a fixed path, so that its cached scan is reused."""
    archives = sorted((photo_directory / "corpus").glob("*.tar.gz"))
    if not archives:
        return photo_directory / "corpus"
    for archive in archives:
        marker_path = EXTRACTION_DIRECTORY / f".{archive.name}"
        if not marker_path.exists():
            with tarfile.open(archive) as tar:
                tar.extractall(EXTRACTION_DIRECTORY, filter="data")
            marker_path.touch()
    return EXTRACTION_DIRECTORY
