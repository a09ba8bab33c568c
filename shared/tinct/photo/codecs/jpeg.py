"""JPEG features that Pillow lacks: detection of truncated scans, and parallel encoding."""

import io
import struct
from collections.abc import Callable

from PIL import ImageFile, JpegImagePlugin

from tinct.photo.codecs.jpeg_structure import (
    BASELINE_FRAME,
    METADATA_MARKERS,
    START_OF_SCAN,
    find_scan_end,
    iterate_segments,
)
from tinct.photo.codecs.pillow_internals import load_retaining_tiles, open_incremental_decoder
from tinct.runtime.array_types import Pixels
from tinct.runtime.thread_pool import map_parallel

BAND_PIXELS = 1 << 20  # large enough that the setup of one encoder per band is negligible
BAND_ROWS_STEP = 128  # restart markers count modulo 8, and a row of blocks is 8 or 16 px high

_LAST_RESTART, _END_OF_IMAGE = b"\xff\xd7", b"\xff\xd9"
_ADOBE, _ADOBE_SEGMENT_BYTES = 0xEE, 16  # it states the colour transform
_MID_GREY = 128
_MIN_ZERO_PADDING_BYTES = 64  # a file that ends in this many zeros may be a preallocated, incomplete copy
_ONE_BITS = b"\xff\0"  # a stuffed byte of ones; no Huffman code is all ones
_LOOKAHEAD_BYTES = 8  # libjpeg fills a 64-bit buffer


def load_single_scan(image: ImageFile.ImageFile, data: bytes) -> None:
    """Decode a single-scan Huffman-coded file into `image`, even if a trailer or nothing replaces its end marker."""
    try:
        load_retaining_tiles(image)
    except OSError:
        load_complete_scans(image, data, find_scan_end(data, _find_scan_start(data)))


def _find_scan_start(data: bytes) -> int:
    return int(dict(iterate_segments(data))[START_OF_SCAN].stop)


def load_complete_scans(image: ImageFile.ImageFile, data: bytes, last_scan_end: int) -> None:
    """Decode a Huffman-coded file into `image`, and raise EOFError if its last scan is truncated.

    `last_scan_end` is the offset in `data` of the marker after the last scan. libjpeg fills a truncated scan with zeros
    when it reads a marker, so padding is passed before the end marker. After a complete scan, libjpeg consumes each
    padding byte while it searches for a marker. Inside a scan, it suspends until it can refill its bit buffer, and
    consumes none. The check therefore needs no second decoding.
    """
    with open_incremental_decoder(image) as decode_block:
        scans = data[:last_scan_end].rstrip(b"\xff")  # without the fill bytes of the next marker
        for block in scans + _ONE_BITS * _LOOKAHEAD_BYTES, _ONE_BITS:
            consumed_bytes, error_code = decode_block(block)
            if error_code < 0:
                raise ValueError(f"libjpeg failed with Pillow's error code {error_code}")
            if consumed_bytes < 0:  # a single-scan file ends with its last row
                return
            if consumed_bytes != len(block):
                raise EOFError("the last scan is truncated")
        consumed_bytes, error_code = decode_block(_END_OF_IMAGE)
        if consumed_bytes >= 0 or error_code < 0:
            raise EOFError("the decoder expects more data after the last scan")


def is_scan_truncated(data: bytes, pixels: Pixels) -> bool:
    """Return whether the single-scan file in `data` was truncated and then padded or given an end marker.

    libjpeg fills the missing blocks with grey and reports no error. A grey last pixel in `pixels`, (H, W, 4), may also
    be image content, so the file is decoded again with bytes appended to the scan: they change no pixel of a complete
    scan.
    """
    has_grey_corner = all(abs(int(level) - _MID_GREY) <= 1 for level in pixels[-1, -1, :3])
    if not (has_grey_corner or data.endswith(bytes(_MIN_ZERO_PADDING_BYTES))):
        return False
    scan = data[: find_scan_end(data, _find_scan_start(data))]
    return _decode_thumbnail(scan + _END_OF_IMAGE) != _decode_thumbnail(scan + bytes(range(1, 255)) + _END_OF_IMAGE)


def _decode_thumbnail(data: bytes) -> bytes:
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    image.draft(None, (1, 1))
    return image.tobytes()


def strip_metadata(data: bytes) -> bytes:
    """Return the single-scan file in `data` with only the segments that decoding needs, and nothing after its scan."""
    segments = [
        data[extent]
        for marker, extent in iterate_segments(data)
        if marker not in METADATA_MARKERS or (marker == _ADOBE and len(data[extent]) == _ADOBE_SEGMENT_BYTES)
    ]
    start = _find_scan_start(data)
    return b"".join([data[:2], *segments, memoryview(data)[start : find_scan_end(data, start)], _END_OF_IMAGE])


def find_metadata_end(data: bytes) -> int:
    """Return the offset of the first segment that is not an application segment or a comment."""
    return next(int(extent.start) for marker, extent in iterate_segments(data) if marker not in METADATA_MARKERS)


def build_segment(marker: int, body: bytes) -> bytes:
    """Return the segment of `marker` with `body`."""
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def encode_in_bands(pixels: Pixels, encode_band: Callable[[Pixels], bytes]) -> bytes:
    """Return the file that `encode_band(pixels)` would give, by encoding row bands in parallel and joining the scans.

    `pixels` is (H, W, 4) uint8. `encode_band` must use fixed Huffman tables and a restart marker after each row of
    blocks, which makes those rows independent.
    """
    height, width = pixels.shape[:2]
    band_height = BAND_ROWS_STEP * max(1, round(BAND_PIXELS / width / BAND_ROWS_STEP))
    bands = map_parallel(lambda top: encode_band(pixels[top : top + band_height]), range(0, height, band_height))
    segments = dict(iterate_segments(bands[0]))
    scan_start = segments[START_OF_SCAN].stop
    header = bytearray(bands[0][:scan_start])
    struct.pack_into(">H", header, segments[BASELINE_FRAME].start + 5, height)
    parts = [part for band in bands for part in (memoryview(band)[scan_start : -len(_END_OF_IMAGE)], _LAST_RESTART)]
    return b"".join([header, *parts[:-1], _END_OF_IMAGE])
