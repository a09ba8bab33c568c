"""The chunks of a PNG file, and the limits on them."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

from tinct.photo.limits import check_count

SIGNATURE = b"\x89PNG\r\n\x1a\n"
BIT_DEPTH_OFFSET = 24  # in the file, whose first chunk is IHDR
MAX_CHUNKS = 1 << 17  # more than one IDAT for each row of the tallest image
MAX_METADATA_CHUNKS = 4096
MAX_TEXT_BYTES = 8 << 20  # of all text chunks, decompressed
MAX_INFLATED_BYTES = 1 << 20  # Pillow's limit for one compressed chunk
MAX_PALETTE_BYTES = 3 * 256
TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}

_FRAME_CHUNKS = {b"IDAT", b"fcTL", b"fdAT"}
_CHUNK_TYPE = re.compile(rb"\w{4}")  # what Pillow accepts
_USED_KEYWORD = re.compile(rb"(?:Author|Copyright|Title|Description|XML:com\.adobe\.xmp|(?:Raw profile type )?exif)\0")
_MAX_DEFLATE_RATIO = 1032  # the maximum expansion of a deflate stream
_CHUNK_OVERHEAD_BYTES = 12  # length, type and CRC


def iterate_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the type and the bytes (length, type, body and CRC) of each chunk, up to IEND or an invalid type."""
    offset, chunk_type = len(SIGNATURE), b""
    while chunk_type != b"IEND" and offset + _CHUNK_OVERHEAD_BYTES <= len(data):
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        if chunk_type != b"IDAT" and not _CHUNK_TYPE.match(chunk_type):
            return
        yield chunk_type, memoryview(data)[offset : offset + length + _CHUNK_OVERHEAD_BYTES]
        offset += length + _CHUNK_OVERHEAD_BYTES


def find_metadata_chunks(data: bytes) -> list[tuple[bytes, memoryview]]:
    """Return the chunks that are not part of a frame, or raise PHOTO_TOO_LARGE if the file is over the limits."""
    metadata_chunks = []
    for chunk_count, (chunk_type, chunk) in enumerate(iterate_chunks(data), 1):
        check_count(chunk_count, MAX_CHUNKS, "PNG chunks")
        if chunk_type not in _FRAME_CHUNKS:
            metadata_chunks.append((chunk_type, chunk))
            check_count(len(metadata_chunks), MAX_METADATA_CHUNKS, "PNG metadata chunks")
        if chunk_type == b"PLTE":
            check_count(len(chunk) - _CHUNK_OVERHEAD_BYTES, MAX_PALETTE_BYTES, "bytes in a PNG palette")
    if profile := next((chunk for chunk_type, chunk in metadata_chunks if chunk_type == b"iCCP"), None):
        with suppress(zlib.error):  # an invalid profile is ignored
            stream = bytes(profile[8:-4]).partition(b"\0")[2][1:]
            inflated = zlib.decompressobj().decompress(stream, MAX_INFLATED_BYTES + 1)
            check_count(len(inflated), MAX_INFLATED_BYTES, "bytes in a PNG's ICC profile")
    return metadata_chunks


def estimate_text_bytes(chunk_type: bytes, chunk: memoryview) -> int:
    """Return an upper bound on the text that Pillow extracts from `chunk`, without decompressing it."""
    is_compressed = chunk_type == b"zTXt" or (chunk_type == b"iTXt" and not re.match(rb"[^\0]*\0\0", chunk[8:]))
    if is_compressed:
        return max(len(chunk), min(_MAX_DEFLATE_RATIO * (len(chunk) - _CHUNK_OVERHEAD_BYTES), MAX_INFLATED_BYTES))
    return len(chunk) if chunk_type in TEXT_CHUNKS else 0


def drop_excess_text(data: bytes) -> bytes:
    """Return `data` with only the text chunks that Tinct reads, up to a total of MAX_TEXT_BYTES."""
    retained_chunks, remaining_bytes = [], MAX_TEXT_BYTES
    for chunk_type, chunk in iterate_chunks(data):
        if chunk_type in TEXT_CHUNKS and not _USED_KEYWORD.match(chunk[8:]):
            continue
        if (text_bytes := estimate_text_bytes(chunk_type, chunk)) <= remaining_bytes:
            retained_chunks.append(chunk)
            remaining_bytes -= text_bytes
    return b"".join([SIGNATURE, *retained_chunks])


def move_text_before_pixels(data: bytes) -> bytes:
    """Return `data` with the text that Tinct reads before the first IDAT, where Pillow finds it without decoding."""
    chunks = list(iterate_chunks(data))
    start = next((index for index, (chunk_type, _) in enumerate(chunks) if chunk_type == b"IDAT"), len(chunks))
    is_text = [chunk_type in TEXT_CHUNKS and bool(_USED_KEYWORD.match(chunk[8:])) for chunk_type, chunk in chunks]
    if not any(is_text[start:]):
        return data
    indices = sorted(range(len(chunks)), key=lambda index: index >= start and not is_text[index])
    return b"".join([SIGNATURE, *(chunks[index][1] for index in indices)])


def drop_metadata(data: bytes) -> bytes:
    """Return `data` with only the chunks that define the pixels of its default image."""
    chunks = (chunk for chunk_type, chunk in iterate_chunks(data) if chunk_type in {b"IHDR", b"tRNS", b"IDAT"})
    return b"".join([SIGNATURE, *chunks, build_chunk(b"IEND", b"")])


def build_chunk(chunk_type: bytes, body: bytes) -> bytes:
    """Return the chunk of `chunk_type` with `body`, including its length and CRC."""
    return b"".join(
        [struct.pack(">I4s", len(body), chunk_type), body, struct.pack(">I", zlib.crc32(body, zlib.crc32(chunk_type)))]
    )
