"""Recognising Tinct's binary formats by content, for files that have no ledger entry."""

import zipfile
from pathlib import Path

from tinct.storage.format_detection import detect_format

_HEADER_BYTES = 512  # each format stores its header first, uncompressed


def is_catalog(path: Path) -> bool:
    """Return whether `path` has a catalog header."""
    header = _read_header(path)
    return header.startswith(b"PK") and b'{"kind":"catalog"' in header


def is_collection(path: Path) -> bool:
    """Return whether `path` has a collection header."""
    header = _read_header(path)
    return header.startswith(b"\x93NUMPY") and b"'tinct_collection_version'" in header


def is_scan_file(path: Path) -> bool:
    """Return whether a file in a shard's directory is a manifest or a part, including a damaged one.

    A scan repairs arbitrary damage, so only a photo or an intact archive of another kind is excluded.
    """
    header = _read_header(path)
    if b'{"kind":"scan ' in header:
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is not None
    except Exception:  # zipfile raises many exception types for damaged input
        return detect_format(header) is None


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)
