"""Reading a file that another process may overwrite in place, as `cp` does."""

import time
from collections.abc import Callable
from pathlib import Path

from tinct.errors import Reason, TinctError

RETRY_INTERVAL_SECONDS = 0.25  # an invalid file that is unchanged for this long is damaged, not partly written
TIMEOUT_SECONDS = 30


def read_consistently[Result](path: Path, read: Callable[[], Result]) -> Result:
    """Return the result of a call of `read` during which `path` did not change.

    `read` must copy what it needs into memory, and raise on a truncated file. Its exception propagates unless the file
    is still being written.
    """
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        version = _get_file_version(path)
        try:
            result = read()
        except Exception:
            if version is not None:
                time.sleep(RETRY_INTERVAL_SECONDS)
            if _get_file_version(path) == version:
                raise
        else:
            if _get_file_version(path) == version:
                return result
            del result  # or two copies would be in memory during the retry
    raise TinctError(Reason.FILE_UNUSABLE, f"{path} was still being written after {TIMEOUT_SECONDS} s")


def _get_file_version(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
