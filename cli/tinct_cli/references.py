"""The reference photos of `tinct apply`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from typer import BadParameter

from tinct.rpc.photo_fields import MAX_PHOTO_COUNT
from tinct.storage.photo_discovery import find_photos

MAX_UNREDUCED_BYTES = 4 << 20  # of several references in all; they are sent again with every photo


def find_references(paths: Iterable[Path]) -> list[Path]:
    """Return the files in `paths`, and the photos below its directories."""
    references = []
    for path in paths:
        if not (photos := find_photos([path])):
            raise BadParameter(f"no photos in {path}", param_hint="--reference")
        references += photos
    if len(references) > MAX_PHOTO_COUNT:
        raise BadParameter(f"{len(references)} photos exceed the limit of {MAX_PHOTO_COUNT}", param_hint="--reference")
    return references


def prepare_references(paths: Sequence[Path]) -> Sequence[Path | bytes]:
    """Return `paths`, or reduced copies if they are large. Of several files, an unreadable one is reported by name."""
    if len(paths) < 2:
        return paths
    from tinct.runtime.thread_pool import map_parallel
    from tinct_cli.reduced_photos import read_reduced_photo

    copies = map_parallel(read_reduced_photo, paths)
    return copies if sum(path.stat().st_size for path in paths) > MAX_UNREDUCED_BYTES else paths
