"""Scans a directory: computes the embedding and statistics of each photo, and stores them incrementally."""

import hashlib
import os
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tinct.errors import Reason, TinctError, create_field_error
from tinct.imaging.style_statistics import compute_statistics, sample_lab_colours
from tinct.photo import Limits, read_photo
from tinct.storage.photo_discovery import find_photos
from tinct_catalog.scan.embedders import Embedder
from tinct_catalog.scan.file_format import PART_FILE_PATTERN, ScanPart, ShardManifest
from tinct_catalog.scan.manifest_repair import (
    check_shard_identity,
    find_complete_parts,
    parse_shard_name,
    read_manifests,
)

MAX_PHOTOS_PER_PART = 512  # bounds the work that is lost if the process is killed


@dataclass(frozen=True)
class ScanListener:
    """Callbacks for the progress of a scan and for skipped files."""

    on_progress: Callable[[int, int], object] = lambda done_count, total_count: None
    on_skip: Callable[[Path, str], object] = lambda file, cause: None


NULL_LISTENER = ScanListener()


@dataclass(frozen=True)
class ScanCounts:
    """The number of a shard's files with each outcome."""

    embedded_count: int
    cached_count: int  # from an earlier run
    skipped_count: int


def scan_directory(
    photo_directory: Path,
    scan_root: Path,
    embedder: Embedder,
    *,
    shard: tuple[int, int] = (0, 1),
    limits: Limits = Limits(),
    listener: ScanListener = NULL_LISTENER,
    is_cache: bool = False,
) -> ScanCounts:
    """Update `shard`, (index, count), in `scan_root`, embedding only the new and changed photos.

    `is_cache` is true if `scan_root` is derived from `photo_directory` and the model, so can hold no other scan.
    """
    photo_directory = photo_directory.resolve()
    manifest = ShardManifest(str(photo_directory), embedder.fingerprint, *shard)
    files = _list_shard_files(photo_directory, *shard)
    directory = _claim_shard(
        scan_root, manifest, partial(_scan_files, photo_directory, embedder, limits), is_cache=is_cache
    )
    part_names, cached_files = _prune_stale_parts(directory, photo_directory, files)
    pending_files = [file for file in files if file not in cached_files]
    embedded_count, done_count = 0, len(cached_files)
    listener.on_progress(done_count, len(files))
    scan_batch = partial(_scan_batch, photo_directory, embedder, limits, listener)
    with ThreadPoolExecutor(embedder.thread_count) as pool:
        for part_files in _split_files(pending_files, MAX_PHOTOS_PER_PART):
            batches, rows = _split_files(part_files, embedder.batch_size), []
            for batch, scanned in zip(batches, pool.map(scan_batch, batches), strict=True):
                rows += scanned
                done_count += len(batch)
                listener.on_progress(done_count, len(files))
            if rows:
                part_names.append(ScanPart(*map(np.array, zip(*rows, strict=True))).write_file(directory))
                embedded_count += len(rows)
    replace(manifest, part_names=sorted(part_names)).write_file(directory)
    return ScanCounts(embedded_count, len(cached_files), len(pending_files) - embedded_count)


def _split_files(files: Sequence[bytes], size: int) -> list[Sequence[bytes]]:
    return [files[start : start + size] for start in range(0, len(files), size)]


def _list_shard_files(photo_directory: Path, shard_index: int, shard_count: int) -> list[bytes]:
    """Return a shard's relative paths. Only its path determines a file's shard, so files may be added during a scan."""
    if not 0 <= shard_index < shard_count:
        raise create_field_error("shard", f"must be I/N with I from 0 to N − 1, not {shard_index}/{shard_count}")
    if not photo_directory.is_dir():
        raise TinctError(Reason.FILE_UNUSABLE, f"{photo_directory} is not a directory")
    prefix_length = len(os.path.join(os.fsencode(photo_directory), b""))  # noqa: PTH118 (relative_to is ten times slower)
    names = [os.fsencode(file)[prefix_length:] for file in find_photos([photo_directory])]
    if not names:
        raise TinctError(Reason.FILE_UNUSABLE, f"there are no photos in {photo_directory}")
    return [name for name in names if zlib.crc32(name) % shard_count == shard_index]


def _claim_shard(
    scan_root: Path,
    manifest: ShardManifest,
    scan_files: Callable[[Sequence[bytes]], ScanPart | None],
    *,
    is_cache: bool,
) -> Path:
    """Mark a shard as unfinished, repair damaged manifests and return its directory. Raise on a conflicting scan."""
    manifests = read_manifests(scan_root)
    for existing_manifest in filter(None, manifests.values()):
        if existing_manifest.model_fingerprint != manifest.model_fingerprint:
            raise TinctError(
                Reason.MODEL_MISMATCH,
                f"{scan_root} holds a scan from another model, {existing_manifest.model_fingerprint}; "
                "scan into a new directory",
            )
        if (existing_manifest.photo_directory, existing_manifest.shard_count) != (
            manifest.photo_directory,
            manifest.shard_count,
        ):
            raise TinctError(
                Reason.FILE_UNUSABLE,
                f"{scan_root} already holds {existing_manifest}; scan {manifest} into a new directory",
            )
    directory = manifest.get_directory(scan_root)
    damaged_shards = [
        shard for shard, existing_manifest in manifests.items() if existing_manifest is None and not is_cache
    ]
    for shard in damaged_shards:
        check_shard_identity(shard, manifest, scan_files, has_sibling=any(manifests.values()))
    for shard in damaged_shards:
        if shard != directory:
            _repair_sibling(shard, manifest)
    directory.mkdir(parents=True, exist_ok=True)
    manifest.write_file(directory)
    return directory


def _repair_sibling(directory: Path, manifest: ShardManifest) -> None:
    """Rewrite another shard's manifest: as finished if its parts are up to date, and otherwise as unfinished."""
    if shard := parse_shard_name(directory):
        photo_directory = Path(manifest.photo_directory)
        file_versions = {
            file: _get_file_version(photo_directory / os.fsdecode(file))
            for file in _list_shard_files(photo_directory, *shard)
        }
        repaired = replace(manifest, shard_index=shard[0], part_names=find_complete_parts(directory, file_versions))
        if read_manifests(directory.parent).get(directory) is None:  # its own scan may have repaired it meanwhile
            repaired.write_file(directory)


def _scan_files(photo_directory: Path, embedder: Embedder, limits: Limits, files: Sequence[bytes]) -> ScanPart | None:
    batches = _split_files(files, embedder.batch_size)
    rows = [row for batch in batches for row in _scan_batch(photo_directory, embedder, limits, NULL_LISTENER, batch)]
    return ScanPart(*map(np.array, zip(*rows, strict=True))) if rows else None


def _prune_stale_parts(directory: Path, photo_directory: Path, files: Sequence[bytes]) -> tuple[list[str], set[bytes]]:
    """Delete the rows of changed or removed files. Return the remaining part names, and the files that they cover."""
    unmatched_files, names = set(files), []
    for path in sorted(directory.glob(PART_FILE_PATTERN)):
        try:
            part = ScanPart.from_file(path)
        except TinctError:
            path.unlink()  # its photos are scanned again
            continue
        rows = zip(part.files.tolist(), part.file_versions.tolist(), strict=True)
        is_current = np.array(
            [
                file in unmatched_files and _get_file_version(photo_directory / os.fsdecode(file)) == file_version
                for file, file_version in rows
            ]
        )
        unmatched_files.difference_update(part.files[is_current].tolist())
        if is_current.all():
            names.append(path.name)
            continue
        if is_current.any():
            names.append(part[is_current].write_file(directory))
        path.unlink()
    return names, set(files) - unmatched_files


def _get_file_version(file: Path) -> list[int]:
    try:
        status = file.stat()
    except OSError:
        return [-1, -1]  # matches no stored version; reading the file reports the cause
    return [status.st_size, status.st_mtime_ns]


def _scan_batch(
    photo_directory: Path, embedder: Embedder, limits: Limits, listener: ScanListener, files: Sequence[bytes]
) -> list[tuple[object, ...]]:
    """Return one row of ScanPart fields for each of `files` that is a readable photo."""
    identities, model_inputs, statistics = [], [], []
    for file in files:
        path = photo_directory / os.fsdecode(file)
        file_version = _get_file_version(path)
        try:
            data = read_photo_file(path, limits)
            photo = read_photo(data, limits, min_edge=embedder.edge)
            model_inputs.append(embedder.preprocess_photo(data, photo))
        except TinctError as error:
            if error.reason not in (Reason.PHOTO_UNREADABLE, Reason.PHOTO_TOO_LARGE):
                raise
            listener.on_skip(path, error.message)
            continue
        identities.append((file, file_version, np.uint64(int.from_bytes(hashlib.sha256(data).digest()[:8]))))
        statistics.append(compute_statistics(sample_lab_colours(photo.pixels, has_alpha=photo.has_alpha)).to_rows())
    if not model_inputs:
        return []
    embeddings = embedder.embed_batch(model_inputs).astype(np.float16)
    return [(*identity, *row) for identity, *row in zip(identities, embeddings, statistics, strict=True)]


def read_photo_file(path: Path, limits: Limits) -> bytes:
    """Return the content of `path`. Raise PHOTO_TOO_LARGE or PHOTO_UNREADABLE, as a request would."""
    try:
        limits.check_byte_count(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise TinctError(Reason.PHOTO_UNREADABLE, f"the file cannot be read: {error.strerror}") from error
