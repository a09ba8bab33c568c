"""Recognising a full disk or exhausted memory, either of which ends a run."""

import errno
import re

# OpenCV, ONNX Runtime, the dynamic loader and the threading module report a failed allocation without MemoryError.
_ALLOCATION_FAILURE = re.compile(
    r"bad_alloc|Insufficient memory|Failed to allocate|failed to map segment|can't start new thread"
)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error`, or one of its causes, is a failed allocation."""
    if isinstance(error, OSError) and error.errno:
        is_failed_allocation = error.errno == errno.ENOMEM
    else:
        is_failed_allocation = isinstance(error, MemoryError) or (
            not type(error).__module__.startswith("tinct") and bool(_ALLOCATION_FAILURE.search(str(error)))
        )
    cause = error.__cause__ or error.__context__
    return is_failed_allocation or (cause is not None and is_out_of_memory(cause))


def is_disk_full(error: BaseException) -> bool:
    """Return whether `error`, or one of its causes, is a full disk or an exceeded quota."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return error.__cause__ is not None and is_disk_full(error.__cause__)
