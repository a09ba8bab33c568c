"""Lookup of collections by name, with lazy loading and a cache of built collections."""

import hashlib
import logging
import threading
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from tinct.errors import Reason, TinctError
from tinct.photo import Limits
from tinct.runtime.environment import get_cache_directory
from tinct.storage.photo_discovery import find_photos

if TYPE_CHECKING:
    from tinct_portrait.collection.types import Collection
    from tinct_portrait.face.landmarks import LandmarkSource

_log = logging.getLogger(__name__)


def is_collection_file(path: Path) -> bool:
    """Return whether `path` denotes a collection file, by its extension or by the .npy magic number."""
    if not path.is_file():
        return path.suffix == ".collection" and not path.is_dir()
    with path.open("rb") as file:
        return path.suffix == ".collection" or file.read(6) == b"\x93NUMPY"


def _discover_collections(directory: Path) -> dict[str, Path]:
    """Return the collection files and photo subdirectories in `directory` by name, ignoring hidden entries."""
    try:
        entries = sorted(entry for entry in directory.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise TinctError(
            Reason.FILE_UNUSABLE, f"cannot read the collections in {directory}: {error.strerror}"
        ) from error
    photo_directories = {entry.name: entry for entry in entries if entry.is_dir() and find_photos([entry])}
    collection_files: dict[str, Path] = {}
    for entry in filter(is_collection_file, entries):
        if collection_files.setdefault(entry.stem, entry) != entry:
            raise TinctError(
                Reason.FILE_UNUSABLE, f"{collection_files[entry.stem]} and {entry} would have the same name"
            )
    return photo_directories | collection_files


def _warn_if_skipped(photo: Path, reason: str | None) -> None:
    if reason:
        _log.warning("skipped %s: %s", photo, reason)


class CollectionRegistry:
    """Loads each collection on first use. A directory of photos is built at that point, into the cache directory."""

    def __init__(self, collections: Path | Mapping[str, Path] | None, source: LandmarkSource, limits: Limits) -> None:
        self._collections, self._landmark_source, self._limits = collections or {}, source, limits
        self._loaded_collections: dict[str, Collection] = {}
        self._locks: dict[str, threading.Lock] = {}  # by name, so that a build blocks only its own collection

    def _get_paths(self) -> Mapping[str, Path]:
        if not isinstance(self._collections, Mapping):
            self._collections = _discover_collections(Path(self._collections))
        return self._collections

    def list_names(self) -> list[str]:
        """Return the names of the installed and the built-in collections, in sorted order."""
        from tinct_portrait.collection.built_in import BUILT_IN_COLLECTIONS

        return sorted({*self._get_paths(), *BUILT_IN_COLLECTIONS})

    def get_collection(self, name: str) -> Collection:
        """Return the collection `name`, or raise COLLECTION_NOT_FOUND. An installed one overrides a built-in one."""
        from tinct_portrait.collection.built_in import BUILT_IN_COLLECTIONS

        if name not in self._get_paths():
            if name in BUILT_IN_COLLECTIONS:
                return BUILT_IN_COLLECTIONS[name]
            message = f"no collection is named {name[:80]!r}; there are: {', '.join(self.list_names())}"
            raise TinctError(Reason.COLLECTION_NOT_FOUND, message)
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._loaded_collections:
                self._loaded_collections[name] = self._load_collection(Path(self._get_paths()[name]))
            return self._loaded_collections[name]

    def _load_collection(self, path: Path) -> Collection:
        from tinct_portrait.collection.builder import build_collection
        from tinct_portrait.collection.file_format import FORMAT_VERSION, read_collection

        if is_collection_file(path):
            return read_collection(path)
        photos = find_photos([path])
        file_states = [
            (photo.name, photo.stat().st_size, photo.stat().st_mtime_ns) for photo in photos if photo.exists()
        ]
        path_digest, content_digest = (
            _compute_digest(key)
            for key in ((path.resolve(), self._landmark_source), (version("tinct"), FORMAT_VERSION, file_states))
        )
        cache_directory = get_cache_directory() / "collections"
        cached_path = cache_directory / f"{path_digest}-{content_digest}.collection"
        try:
            return read_collection(cached_path)
        except TinctError:
            for stale_path in cache_directory.glob(f"{path_digest}-*"):
                if stale_path != cached_path:
                    stale_path.unlink(missing_ok=True)
            return build_collection(
                photos, cached_path, _warn_if_skipped, source=self._landmark_source, limits=self._limits
            )


def _compute_digest(key: object) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
