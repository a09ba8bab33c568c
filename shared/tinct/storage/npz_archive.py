"""The container of Tinct's stored formats: a NumPy .npz file of plain arrays, with a JSON header."""

import errno
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinct.errors import Reason, TinctError
from tinct.storage.atomic_write import replace_atomically

Arrays = Mapping[str, NDArray[Any]]


class DamagedArchiveError(TinctError):
    """The bytes of an archive are invalid, as opposed to inaccessible, or of another kind or format version."""


def write_archive(path: Path, kind: str, header: Mapping[str, object], arrays: Arrays, *, version: int = 1) -> None:
    """Write an archive of type `kind`, such as "catalog". The output is deterministic."""
    header_json = json.dumps({"kind": kind, "format_version": version, **header}, separators=(",", ":"))
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(header_json.encode(), np.uint8), **arrays)


@contextmanager
def open_archive(path: Path, kind: str, *, max_version: int = 1) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays, each of which is read, and checked against its CRC, when it is looked up.

    Any exception in the block, other than a TinctError or an I/O error, is raised as DamagedArchiveError.
    """
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["kind"] != kind:
                raise TinctError(Reason.FILE_UNUSABLE, f"{path} is a {header['kind']}, not a {kind}")
            if (version := header["format_version"]) not in range(1, max_version + 1):
                message = f"{path} has format version {version}, and this release reads up to version {max_version}"
                raise TinctError(Reason.FILE_UNUSABLE, message)
            yield header, arrays
    except TinctError:
        raise
    except Exception as error:  # zipfile, NumPy and json raise many exception types for invalid data
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # EINVAL: a seek to a bad offset
            raise TinctError(Reason.FILE_UNUSABLE, f"cannot read the {kind} {path}: {error.strerror}") from error
        raise DamagedArchiveError(Reason.FILE_UNUSABLE, f"{path} is damaged or is not a {kind}: {error}") from error
