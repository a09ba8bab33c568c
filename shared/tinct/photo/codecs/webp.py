"""The size and the chunk limit of a WebP file (RFC 9649)."""

import struct
from collections.abc import Iterator

from tinct.photo.limits import check_count
from tinct.photo.types import Size

MAX_CHUNKS = 1 << 17  # libwebp indexes all of them when it opens a file; a frame is two or three

_FRAME_HEADER_BYTES = 16
_BITSTREAMS = {b"VP8 ", b"VP8L"}


def parse_size(data: bytes) -> Size:
    """Return the size of the canvas."""
    if data[12:16] == b"VP8X":
        width, height = (int.from_bytes(data[start : start + 3], "little") + 1 for start in (24, 27))
    elif data[12:16] == b"VP8L":
        width, height = ((int.from_bytes(data[21:25], "little") >> shift & 0x3FFF) + 1 for shift in (0, 14))
    else:
        width, height = (edge & 0x3FFF for edge in struct.unpack_from("<HH", data, 26))
    return width, height


def is_lossy(data: bytes) -> bool:
    """Return whether the first frame of a file has a VP8 bitstream, and not a lossless VP8L one."""
    return next((chunk_type for chunk_type in _iterate_chunk_types(data) if chunk_type in _BITSTREAMS), b"") == b"VP8 "


def check_chunks(data: bytes) -> None:
    """Raise PHOTO_TOO_LARGE if a file has over MAX_CHUNKS chunks, including those inside its frames."""
    for chunk_count, _ in enumerate(_iterate_chunk_types(data), 1):
        check_count(chunk_count, MAX_CHUNKS, "WebP chunks")


def _iterate_chunk_types(data: bytes) -> Iterator[bytes]:
    offset, end = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while offset + 8 <= end:
        chunk_type, length = struct.unpack_from("<4sI", data, offset)
        yield chunk_type
        offset += 8 + (_FRAME_HEADER_BYTES if chunk_type == b"ANMF" else length + length % 2)
