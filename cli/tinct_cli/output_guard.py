"""The output policy of every command: which existing files may be replaced, and how a result is written."""

import fcntl
import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tinct.storage.atomic_write import replace_atomically
from tinct.storage.result_ledger import Entry, Ledger, compute_sha256


class OutputConflictError(FileExistsError):
    """An output path is occupied by something that may not be replaced."""


class OutputGuard:
    """Replaces only an empty file or an unchanged result, or with `overwrite` any file or link, but never an input.

    `is_own_format` recognises, by its content, a result for whose name the ledger has no entry.
    """

    def __init__(
        self,
        inputs: Iterable[Path | None],
        *,
        overwrite: bool,
        is_own_format: Callable[[Path], bool] = lambda path: False,
    ) -> None:
        self._input_ids = {file_id for path in inputs if path for file_id in _get_file_ids(path)}
        self._overwrite = overwrite
        self._is_own_format = is_own_format
        self._written_ids: set[tuple[int, int]] = set()
        self._ledgers: dict[Path, Ledger] = {}

    def load_ledger(self, directory: Path) -> Ledger:
        """Return the current ledger of `directory`."""
        if ledger := self._ledgers.get(directory):
            ledger.read_new_entries()
            return ledger
        return self._ledgers.setdefault(directory, Ledger(directory))

    def check_path(self, path: Path, *, is_page: bool = False) -> None:
        """Raise `OutputConflictError` unless a result may be written to `path`. A page includes its recipes."""
        try:
            file_status = path.lstat()
        except OSError:
            ancestor = next(parent for parent in path.absolute().parents if parent.exists(follow_symlinks=False))
            if not ancestor.is_dir():
                raise OutputConflictError(f"{ancestor} is not a directory; choose another --output") from None
            if not os.access(ancestor, os.W_OK | os.X_OK):
                raise OutputConflictError(f"{ancestor} is not writable; choose another --output") from None
            return
        if self._input_ids & _get_file_ids(path):
            reason = "is an input"
        elif (file_status.st_dev, file_status.st_ino) in self._written_ids:
            reason = "is another result of this run"
        elif path.is_dir():
            reason = "is a directory"
        elif not (stat.S_ISREG(file_status.st_mode) or stat.S_ISLNK(file_status.st_mode)):
            reason = "is not a regular file"
        elif not self._overwrite and (reason := self._get_conflict_reason(path, file_status, is_page)):
            raise OutputConflictError(
                f"{path} {reason} and is not overwritten; choose another --output, or pass --overwrite"
            )
        else:
            return
        raise OutputConflictError(f"{path} {reason} and is not overwritten; choose another --output")

    def _get_conflict_reason(self, path: Path, file_status: os.stat_result, is_page: bool) -> str:
        if stat.S_ISLNK(file_status.st_mode):
            return "is a symbolic link"
        if file_status.st_size == 0:
            return ""
        ledger = self.load_ledger(path.parent)
        if not (entry := ledger.get_latest_entry(path.name)):
            return "" if self._is_own_format(path) else "already exists"
        if not ledger.is_unchanged_result(path.name):
            return "has changed since Tinct wrote it"
        if entry.page_id and not is_page and path.with_suffix(".json").exists():
            return f"belongs to the recipe {path.with_suffix('.json').name}"
        return ""

    def write_files(
        self, files: Mapping[Path, bytes], page_id: str = "", precondition: Callable[[], bool] = lambda: True
    ) -> bool:
        """Write all of `files`, or none on an error. Return False, and write none, if `precondition` is false.

        `precondition` is evaluated while other Tinct processes are locked out of the directories.
        """
        directories = {path.parent for path in files}
        with _lock_directories(directories), ExitStack() as temporary_files:
            if not precondition():
                return False
            for path, content in files.items():
                with _attribute_errors_to(path):
                    temporary_files.enter_context(replace_atomically(path)).write_bytes(content)
            entries = {
                path: Entry(path.name, len(content), hashlib.sha256(content).hexdigest(), page_id)
                for path, content in files.items()
            }
            self._record_entries(entries)
        self._written_ids.update(*map(_get_file_ids, files))
        return True

    @contextmanager
    def write_via_temporary_file(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path for a writer that requires a path. It is renamed to `path` if the block succeeds."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as lock, replace_atomically(path) as temporary_path:
            yield temporary_path
            entry = Entry(path.name, temporary_path.stat().st_size, compute_sha256(temporary_path))
            lock.enter_context(_lock_directories([path.parent]))
            self._record_entries({path: entry})

    def _record_entries(self, entries: Mapping[Path, Entry]) -> None:
        """Check each path for conflicts again, then append the entries to their directories' ledgers."""
        for path, entry in entries.items():
            self.check_path(path, is_page=bool(entry.page_id))
        for directory in {path.parent for path in entries}:
            ledger = self.load_ledger(directory)
            with _attribute_errors_to(ledger.path):
                ledger.append_entries(entry for path, entry in entries.items() if path.parent == directory)


def _get_file_ids(path: Path) -> set[tuple[int, int]]:
    """Return the device and inode of `path`, and of its target if it is a symbolic link."""
    file_ids = set()
    for follow_symlinks in False, True:
        with suppress(OSError):
            file_status = path.stat(follow_symlinks=follow_symlinks)
            file_ids.add((file_status.st_dev, file_status.st_ino))
    return file_ids


@contextmanager
def _lock_directories(directories: Iterable[Path]) -> Iterator[None]:
    """Create `directories` and lock each once, in inode order so that two processes cannot deadlock."""
    with ExitStack() as stack:
        descriptors = {}
        for directory in directories:
            directory.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            file_status = os.fstat(descriptor)
            descriptors[file_status.st_dev, file_status.st_ino] = descriptor
        for _, descriptor in sorted(descriptors.items()):
            with suppress(OSError):  # network file systems may not lock directories
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _attribute_errors_to(path: Path) -> Iterator[None]:
    """Make an `OSError` name `path`, instead of a temporary file or no file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
