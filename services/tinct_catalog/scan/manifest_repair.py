"""Rebuilding a damaged scan manifest, once the shard's other data shows that it belongs to the requested scan."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from tinct.errors import Reason, TinctError
from tinct.storage.npz_archive import DamagedArchiveError
from tinct_catalog.scan.file_format import MANIFEST_FILE_NAME, PART_FILE_PATTERN, ScanPart, ShardManifest

SAMPLE_SIZE = 16  # photos that are scanned again to identify a shard's directory and model
EMBEDDING_TOLERANCE = 2e-3  # per element of a unit vector; covers float16 storage and a GPU's rounding


def read_manifests(scan_root: Path) -> dict[Path, ShardManifest | None]:
    """Return the manifest of each shard directory in `scan_root`, or None where it is damaged or lost."""
    manifests: dict[Path, ShardManifest | None] = (
        {scan_root: ShardManifest.from_directory(scan_root)} if (scan_root / MANIFEST_FILE_NAME).exists() else {}
    )
    for directory in sorted(scan_root.glob("shard-*")):
        is_shard = parse_shard_name(directory) is not None
        if (directory / MANIFEST_FILE_NAME).exists():
            try:
                manifests[directory] = ShardManifest.from_directory(directory)
            except DamagedArchiveError:
                if not is_shard:
                    raise
                manifests[directory] = None
        elif is_shard and any(directory.glob(PART_FILE_PATTERN)):
            manifests[directory] = None
    return manifests


def parse_shard_name(directory: Path) -> tuple[int, int] | None:
    """Return the shard index and the shard count in the name of `directory`."""
    match = re.fullmatch(r"shard-(\d+)-of-(\d+)", directory.name)
    return (int(match[1]), int(match[2])) if match else None


def check_shard_identity(
    directory: Path,
    expected: ShardManifest,
    scan_files: Callable[[Sequence[bytes]], ScanPart | None],
    *,
    has_sibling: bool,
) -> None:
    """Raise unless the shard in `directory`, which has no valid manifest, can belong to the scan `expected`.

    `scan_files` scans files of `expected.photo_directory`. `has_sibling` is true if another shard's manifest
    matches `expected`.
    """
    remedy = f"scan into a new directory, or delete {directory}"
    prefix = f"{directory} has a damaged manifest, and already holds a scan"
    if (shard := parse_shard_name(directory)) and shard[1] != expected.shard_count:
        raise TinctError(Reason.FILE_UNUSABLE, f"{prefix} in {shard[1]} shards, not {expected.shard_count}; {remedy}")
    recovered_directory = _recover_photo_directory(directory)
    if (
        not has_sibling
        and recovered_directory
        and recovered_directory != expected.photo_directory
        and Path(recovered_directory).is_dir()
    ):
        raise TinctError(Reason.FILE_UNUSABLE, f"{prefix} of {recovered_directory}; {remedy}")
    stored_rows = _sample_rows(directory)
    rescanned_part = scan_files([row.files.item() for row in stored_rows])
    embeddings = (
        dict(zip(rescanned_part.digests.tolist(), rescanned_part.embeddings, strict=True)) if rescanned_part else {}
    )
    pairs = [
        (row.embeddings, embeddings[row.digests.item()]) for row in stored_rows if row.digests.item() in embeddings
    ]
    if 2 * len(pairs) < len(stored_rows) and not has_sibling and recovered_directory != expected.photo_directory:
        raise TinctError(
            Reason.FILE_UNUSABLE, f"{prefix} of photos that are not in {expected.photo_directory}; {remedy}"
        )
    if any(old.shape != new.shape or not np.allclose(old, new, 0, EMBEDDING_TOLERANCE) for old, new in pairs):
        raise TinctError(Reason.MODEL_MISMATCH, f"{prefix} from another model; {remedy}")


def find_complete_parts(directory: Path, file_versions: Mapping[bytes, list[int]]) -> list[str] | None:
    """Return the names of a shard's parts if they hold exactly the files in `file_versions`, and otherwise None."""
    names, rows = [], list[tuple[bytes, list[int]]]()
    for path, part in _read_parts(sorted(directory.glob(PART_FILE_PATTERN))):
        names.append(path.name)
        rows += zip(part.files.tolist(), part.file_versions.tolist(), strict=True)
    return names if sorted(rows) == sorted(file_versions.items()) else None


def _recover_photo_directory(directory: Path) -> str | None:
    """Return the `folder` in a damaged manifest's uncompressed header. The value itself may be damaged."""
    with suppress(OSError, ValueError):
        if match := re.search(rb'"folder":("(?:[^"\\]|\\.)*")', (directory / MANIFEST_FILE_NAME).read_bytes()):
            return str(json.loads(match[1]))
    return None


def _sample_rows(directory: Path) -> list[ScanPart]:
    """Return up to SAMPLE_SIZE rows, evenly spaced over a shard's readable parts."""
    parts = [part for _, part in _read_parts(sorted(directory.glob(PART_FILE_PATTERN))[:SAMPLE_SIZE])]
    rows = [(part, index) for part in parts for index in range(len(part.files))]
    return [part[index] for part, index in rows[:: 1 + len(rows) // SAMPLE_SIZE]]


def _read_parts(paths: Sequence[Path]) -> Iterator[tuple[Path, ScanPart]]:
    for path in paths:
        with suppress(TinctError):
            yield path, ScanPart.from_file(path)
