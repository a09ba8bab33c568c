"""The record of the results in one directory: the hidden file `.tinct-results`, with one JSON object a line.

The file is only appended to, and an entry is appended before its result is renamed into position. So an interrupted
run leaves no unrecorded result, and a reader parses each line once.
"""

import hashlib
import json
import os
import stat
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

LEDGER_NAME = ".tinct-results"
_HEADER = b'{"tinct_results_version": 1}\n'


@dataclass(frozen=True)
class Entry:
    """One version of one result. The field names are the stored JSON keys."""

    name: str
    size: int
    sha256: str
    page_id: str = ""  # shared by the files that one `suggest` request wrote for one photo


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fold_name(name: str) -> str:
    """Return a key that is equal for names that macOS treats as equal, and is independent of the locale."""
    return unicodedata.normalize(
        "NFC", name.encode(errors="surrogateescape").decode(errors="surrogateescape")
    ).casefold()


class Ledger:
    """The entries of one directory as of the last `read_new_entries`. Thread-safe."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / LEDGER_NAME
        self._lock = threading.Lock()
        self._offset = 0
        self._has_header = False
        self._versions: defaultdict[str, list[Entry]] = defaultdict(list)
        self._page_names: defaultdict[str, set[str]] = defaultdict(set)
        self.read_new_entries()

    def read_new_entries(self) -> None:
        """Parse the lines appended since the last call. A damaged line is skipped; a missing file has no entries."""
        with self._lock, suppress(OSError), self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._has_header |= line == _HEADER
                with suppress(ValueError, TypeError):
                    entry = Entry(**json.loads(line))
                    self._versions[fold_name(entry.name)].append(entry)
                    self._page_names[entry.page_id].add(entry.name)

    def is_directory_marker(self) -> bool:
        """Return whether the file was created empty, which declares every photo below its directory a result."""
        return not self._has_header and self.path.is_file()

    def get_latest_entry(self, name: str) -> Entry | None:
        """Return the last entry recorded for `name`."""
        versions = self._versions.get(fold_name(name))
        return versions[-1] if versions else None

    def get_page_id(self, name: str) -> str:
        """Return the page that `name` belongs to, or "" if it has none or every file of that page was deleted."""
        if not (entry := self.get_latest_entry(name)) or not entry.page_id:
            return ""
        for member in tuple(self._page_names[entry.page_id]):
            latest = self.get_latest_entry(member)
            if latest and latest.page_id == entry.page_id and (self.path.parent / member).exists():
                return entry.page_id
        return ""

    def is_unchanged_result(self, name: str) -> bool:
        """Return whether `name` is a regular file with the size and digest of one of its entries."""
        if not (versions := self._versions.get(fold_name(name))):
            return False
        path = self.path.parent / name
        try:
            status = path.lstat()
            digests = {entry.sha256 for entry in versions if entry.size == status.st_size}
            return stat.S_ISREG(status.st_mode) and bool(digests) and compute_sha256(path) in digests
        except OSError:
            return False

    def append_entries(self, entries: Iterable[Entry]) -> None:
        """Record `entries` in one write, and create the file if it is missing."""
        self._create_file()
        lines = [json.dumps(asdict(entry)) for entry in entries if entry != self.get_latest_entry(entry.name)]
        if lines:
            with os.fdopen(os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW), "ab") as file:
                separator = "\n" if file.tell() != self._offset else ""  # ends a line that a failed write truncated
                file.write((separator + "\n".join(lines) + "\n").encode())
        self.read_new_entries()

    def _create_file(self) -> None:
        try:
            file = self.path.open("xb")
        except FileExistsError:
            return
        try:
            with file:
                file.write(_HEADER)
        except BaseException:
            self.path.unlink()  # without a header it would be a directory marker
            raise
        self.read_new_entries()
