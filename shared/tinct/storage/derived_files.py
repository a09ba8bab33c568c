"""Files in the models directory that are derived from the models, and only shorten start-up."""

import zlib
from collections.abc import Callable
from contextlib import suppress

from tinct.runtime.environment import get_models_directory
from tinct.storage.atomic_write import write_file_atomically


def read_derived_file(file_name: str, build: Callable[[], bytes]) -> bytes:
    """Return the content of `file_name` if it matches its stored CRC-32. Otherwise store and return `build()`."""
    path = get_models_directory() / file_name
    checksum_path = path.with_name(f"{file_name}.crc32")
    with suppress(OSError):
        content = path.read_bytes()
        if content and checksum_path.read_bytes() == _compute_checksum(content):
            return content
    content = build()
    with suppress(OSError):  # the directory may be read-only
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file_atomically(path, content)
        write_file_atomically(checksum_path, _compute_checksum(content))
    return content


def _compute_checksum(content: bytes) -> bytes:
    return b"%08x\n" % zlib.crc32(content)
