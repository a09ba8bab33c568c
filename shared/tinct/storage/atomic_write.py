"""Atomic file replacement: a reader sees the old content or the new, never a partial write."""

import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path, which is renamed to `path` if the block succeeds and deleted otherwise.

    A replaced file keeps its mode.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        mode = None
        with suppress(FileNotFoundError):
            if stat.S_ISREG((status := path.lstat()).st_mode):
                mode = stat.S_IMODE(status.st_mode)
        if mode is not None:
            temporary_path.touch(0o600)  # the content of a private file is never readable by others
        yield temporary_path
        if mode is not None:
            with suppress(PermissionError):  # FAT and some network file systems have no modes
                temporary_path.chmod(mode)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_file_atomically(path: Path, content: bytes) -> None:
    """Create or replace the file at `path` with `content`."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
