"""Finds the photos in files and directories."""

import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tinct.storage.format_detection import SIGNATURE_BYTES, detect_format
from tinct.storage.result_ledger import LEDGER_NAME, Ledger

PHOTO_SUFFIXES = {".avif", ".gif", ".heic", ".heif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
# Camera raw files and their thumbnails, which have a TIFF or JPEG signature.
_CAMERA_SUFFIXES = {".3fr", ".arw", ".cr2", ".dng", ".iiq", ".nef", ".nrw", ".pef", ".sr2", ".srw", ".thm"}


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """Return the files named, and in sorted order the photos at any depth below the directories named.

    Hidden entries, links to directories and unchanged results of Tinct are skipped. The exception is a named output
    directory that holds no other photos, whose results are returned.

    A photo is a file with a supported signature or extension. So a damaged file, a broken or looping link
    and an unreadable directory are returned, and reported when read.
    """
    return [photo for path in paths for photo in (sorted(_search_directory(path)) if path.is_dir() else [path])]


def _search_directory(directory: Path) -> list[Path]:
    photos = list(_walk_photos(directory, is_marked=False))
    if (directory / LEDGER_NAME).exists() and all(
        is_marked or (ledger and ledger.get_latest_entry(path.name)) for path, ledger, is_marked in photos
    ):
        return [path for path, _, _ in photos]
    return [
        path
        for path, ledger, is_marked in photos
        if not (is_marked or (ledger and ledger.is_unchanged_result(path.name)))
    ]


def _walk_photos(directory: Path, *, is_marked: bool) -> Iterator[tuple[Path, Ledger | None, bool]]:
    """Yield each photo, the ledger of its directory, and whether it is below a directory marker."""
    with os.scandir(directory) as iterator:
        entries = list(iterator)
    ledger = Ledger(directory) if any(entry.name == LEDGER_NAME for entry in entries) else None
    is_marked = is_marked or (ledger is not None and ledger.is_directory_marker())
    for entry in entries:
        if entry.name.startswith("."):
            continue
        path = directory / entry.name
        if not entry.is_dir(follow_symlinks=False):
            if _is_photo_entry(entry, path):
                yield path, ledger, is_marked
        elif os.access(path, os.R_OK | os.X_OK):
            yield from _walk_photos(path, is_marked=is_marked)
        else:
            yield path, ledger, is_marked


def _is_photo_entry(entry: os.DirEntry[str], path: Path) -> bool:
    try:
        is_file = entry.is_file()
    except OSError as error:
        return error.errno == errno.ELOOP or _is_photo(path)
    return (is_file or not path.exists()) and _is_photo(path)


def _is_photo(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in PHOTO_SUFFIXES:
        return True
    if suffix in _CAMERA_SUFFIXES or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return detect_format(file.read(SIGNATURE_BYTES)) is not None
