"""The stored format of a scan: a directory for each shard, which holds a manifest and immutable parts."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tinct.errors import Reason, TinctError
from tinct.storage.npz_archive import open_archive, write_archive
from tinct_selector.catalog import STATISTICS_WIDTH

MANIFEST_FILE_NAME = "manifest.npz"
PART_FILE_PATTERN = "part-*.npz"

# Field name -> stored key. The keys and their order are fixed by format version 1.
_PART_KEYS = {
    "files": "files",
    "file_versions": "stamps",
    "digests": "digests",
    "embeddings": "embeddings",
    "statistics": "statistics",
}
_MANIFEST_KEYS = {
    "photo_directory": "folder",
    "model_fingerprint": "model_fingerprint",
    "shard_index": "index",
    "shard_count": "count",
    "part_names": "parts",
}


@dataclass(frozen=True)
class ScanPart:
    """The scan results of up to a few hundred photos, one row for each."""

    files: NDArray[np.bytes_]  # (n,) paths relative to the photo directory
    file_versions: NDArray[np.int64]  # (n, 2) size in bytes and modification time in ns, for change detection
    digests: NDArray[np.uint64]  # (n,) the first 64 bits of the file's SHA-256
    embeddings: NDArray[np.float16]  # (n, d), unit length
    statistics: NDArray[np.float32]  # (n, 40)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: table[rows] for name, table in vars(self).items()})

    def write_file(self, directory: Path) -> str:
        """Write the part into the shard `directory`, and return its file name."""
        digest = hashlib.sha256(self.files.tobytes() + self.file_versions.tobytes() + self.digests.tobytes())
        name = PART_FILE_PATTERN.replace("*", digest.hexdigest()[:16])
        write_archive(
            directory / name, "scan part", {}, {key: getattr(self, field) for field, key in _PART_KEYS.items()}
        )
        return name

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read the part at `path`."""
        with open_archive(path, "scan part") as (_, arrays):
            return cls(**{field: arrays[key] for field, key in _PART_KEYS.items()})


@dataclass(frozen=True)
class ShardManifest:
    """The identity of one shard: its photo directory, model and position among the shards."""

    photo_directory: str
    model_fingerprint: str
    shard_index: int
    shard_count: int
    part_names: list[str] | None = None  # None until the shard is finished

    def __str__(self) -> str:
        return f"shard {self.shard_index}/{self.shard_count} of {self.photo_directory}"

    def get_directory(self, scan_root: Path) -> Path:
        """Return the directory of this shard in `scan_root`."""
        return scan_root / f"shard-{self.shard_index}-of-{self.shard_count}"

    def write_file(self, directory: Path) -> None:
        """Write the manifest into the shard `directory`."""
        header = {key: getattr(self, field) for field, key in _MANIFEST_KEYS.items()}
        write_archive(directory / MANIFEST_FILE_NAME, "scan manifest", header, {})

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Read the manifest of the shard `directory`."""
        with open_archive(directory / MANIFEST_FILE_NAME, "scan manifest") as (header, _):
            return cls(**{field: header[key] for field, key in _MANIFEST_KEYS.items()})


@dataclass(frozen=True)
class Scan:
    """The unique photos of some shards, ordered by digest, so independent of file names and sharding."""

    model_fingerprint: str
    embeddings: NDArray[np.float16]  # (n, d), unit length
    statistics: NDArray[np.float16]  # (n, 40)
    parts: Sequence[tuple[Path, Path]]  # the path of each part, and its photo directory
    origins: NDArray[np.int32]  # (n, 2) the part index and the row index of each photo

    def get_photo_path(self, photo_index: int) -> Path:
        """Return the path that row `photo_index` had when it was scanned."""
        part_index, row = self.origins[photo_index].tolist()
        path, photo_directory = self.parts[part_index]
        with open_archive(path, "scan part") as (_, arrays):
            return Path(photo_directory, os.fsdecode(arrays["files"][row]))


def find_shards(path: Path) -> list[Path]:
    """Return the shard directories in `path`, `[path]` if it is itself a shard, or else an empty list."""
    return [
        manifest.parent
        for pattern in (MANIFEST_FILE_NAME, f"shard-*/{MANIFEST_FILE_NAME}")
        for manifest in sorted(path.glob(pattern))
    ]


def read_scan(shards: Sequence[Path]) -> Scan:
    """Return the photos of `shards`, which must be finished, share one model, and cover each directory once."""
    manifests = [ShardManifest.from_directory(directory) for directory in shards]
    _validate_shards(manifests)
    parts = [
        (shard / name, Path(manifest.photo_directory))
        for shard, manifest in zip(shards, manifests, strict=True)
        for name in manifest.part_names or ()
    ]
    if not parts:
        raise _create_file_error(f"the scan of {manifests[0].photo_directory} holds no readable photo")
    digests = []
    for path, _ in parts:
        with open_archive(path, "scan part") as (_header, arrays):
            digests.append(arrays["digests"])
    unique_digests, row_indices = np.unique(np.concatenate(digests), return_inverse=True)
    embeddings = np.empty((len(unique_digests), ScanPart.from_file(parts[0][0]).embeddings.shape[1]), np.float16)
    statistics = np.empty((len(unique_digests), STATISTICS_WIDTH), np.float16)
    origins = np.empty((len(unique_digests), 2), np.int32)
    for part_index, rows in enumerate(np.split(row_indices, np.cumsum(list(map(len, digests)))[:-1])):
        with open_archive(parts[part_index][0], "scan part") as (_header, arrays):
            embeddings[rows], statistics[rows] = arrays["embeddings"], arrays["statistics"]
        origins[rows, 0], origins[rows, 1] = part_index, np.arange(len(rows))
    return Scan(manifests[0].model_fingerprint, embeddings, statistics, parts, origins)


def _validate_shards(manifests: Sequence[ShardManifest]) -> None:
    first = manifests[0]
    shards_by_directory: defaultdict[str, dict[int, ShardManifest]] = defaultdict(dict)
    for manifest in manifests:
        if manifest.model_fingerprint != first.model_fingerprint:
            raise TinctError(
                Reason.MODEL_MISMATCH,
                f"{manifest} was scanned with model {manifest.model_fingerprint}, "
                f"and {first} with another model, {first.model_fingerprint}",
            )
        siblings = shards_by_directory[manifest.photo_directory]
        if (sibling := next(iter(siblings.values()), manifest)).shard_count != manifest.shard_count:
            raise _create_file_error(
                f"{manifest} repeats photos of shard {sibling.shard_index}/{sibling.shard_count}; keep only one split"
            )
        if siblings.setdefault(manifest.shard_index, manifest) is not manifest:
            raise _create_file_error(f"{manifest} is repeated; give each shard once")
        if manifest.part_names is None:
            raise _create_file_error(f"{manifest} is unfinished; run its scan again to resume it")
    for photo_directory, siblings in shards_by_directory.items():
        shard_count = next(iter(siblings.values())).shard_count
        if len(siblings) < shard_count:
            shard_index = next(shard_index for shard_index in range(shard_count) if shard_index not in siblings)
            raise _create_file_error(
                f"shard {shard_index}/{shard_count} of {photo_directory} is missing; "
                f"{len(siblings)} of {shard_count} shards exist"
            )


def _create_file_error(message: str) -> TinctError:
    return TinctError(Reason.FILE_UNUSABLE, message)
