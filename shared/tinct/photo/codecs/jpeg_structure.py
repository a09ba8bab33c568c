"""The segments and scans of a JPEG file (ITU-T T.81, Annex B), and the limits on them."""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tinct.photo.limits import Limits, check_count
from tinct.photo.types import Size

MAX_SCANS = 100  # each is a pass over all blocks, however few bytes it has; libjpeg writes 10, or 18 for CMYK
MAX_SEGMENTS = 4096  # 64 MiB of metadata fills 1,024
# Pillow parses these in Python, a few bytes at a time.
MAX_TABLE_AND_PADDING_BYTES = 256 << 10
MAX_PHOTOSHOP_RESOURCES = 16_384

BASELINE_FRAME, END_OF_IMAGE, START_OF_SCAN = 0xC0, 0xD9, 0xDA

_RESTART_INTERVAL, _PHOTOSHOP = 0xDD, 0xED
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE_FRAMES, _HUFFMAN_DCT_FRAMES = {0xC2, 0xCA}, {0xC0, 0xC1, 0xC2}
METADATA_MARKERS = {*range(0xE0, 0xF0), 0xFE}
_RESERVED = {0xC8, *range(0xF0, 0xFE)}
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # one that begins a segment or ends the image
_SCAN_PREAMBLE_MARKERS = {bytes([0xFF, marker]) for marker in (0xC4, START_OF_SCAN, 0xDB, _RESTART_INTERVAL, 0xFE)}
_MAX_FINAL_ZERO_BYTES = 4  # a complete scan can end in zeros
_SEARCH_BLOCK_BYTES = 1 << 17
_COEFFICIENTS = range(64)


@dataclass(frozen=True)
class Frame:
    """A frame header."""

    marker: int
    size: Size
    component_ids: bytes
    sampling_factors: tuple[tuple[int, int], ...]  # horizontal and vertical, for each component


@dataclass(frozen=True)
class Structure:
    """The scan layout of a file, which selects the truncation check."""

    is_multi_scan: bool
    is_huffman_coded: bool
    last_scan_end: int | None = None  # an offset in the file, if it is multi-scan and Huffman-coded


def find_marker(data: bytes, offset: int) -> int | None:
    """Return the offset of the first marker from `position` on that begins a segment or ends the image.

    Scan data is searched with numpy, because a regular expression holds the GIL for seconds on a long run of 0xFF.
    """
    if _MARKER.match(data, offset):
        return offset
    for start, is_prefixed, codes in _iterate_byte_pairs(data, offset, len(data)):
        is_marker = is_prefixed & ((codes >> 4 == 0xC) | ((codes >= END_OF_IMAGE) & (codes != 0xFF)))
        if is_marker.any():
            return start + int(is_marker.argmax())
    return None


def find_scan_end(data: bytes, offset: int) -> int:
    """Return the offset at which the scan data from `offset` on ends, in a file that may have no end marker.

    That is the first marker of any value but a restart, or else the end of the file without its zero padding.
    """
    for start, is_prefixed, codes in _iterate_byte_pairs(data, offset, len(data)):
        is_marker = is_prefixed & (codes != 0) & (codes != 0xFF) & (codes & 0xF8 != 0xD0)
        if is_marker.any():
            return start + int(is_marker.argmax())
    return min(len(data), len(data.rstrip(b"\0")) + _MAX_FINAL_ZERO_BYTES)


def _count_restart_markers(data: bytes, start: int, end: int) -> int:
    blocks = _iterate_byte_pairs(data, start, end)
    return sum(int(np.count_nonzero(is_prefixed & (codes & 0xF8 == 0xD0))) for _, is_prefixed, codes in blocks)


def _iterate_byte_pairs(data: bytes, start: int, end: int) -> Iterator[tuple[int, NDArray[np.bool], NDArray[np.uint8]]]:
    """Yield each block's offset, whether each of its bytes is 0xFF, and the byte that follows each."""
    for offset in range(start, end - 1, _SEARCH_BLOCK_BYTES):
        block = np.frombuffer(data, np.uint8, min(_SEARCH_BLOCK_BYTES + 1, end - offset), offset)
        yield offset, block[:-1] == 0xFF, block[1:]


def iterate_segments(data: bytes, last_marker: int = START_OF_SCAN) -> Iterator[tuple[int, slice]]:
    """Yield the marker and the extent of each segment, up to and including the first with `last_marker`."""
    offset, marker, segment_count = 2, 0, 0
    while marker != last_marker and (start := find_marker(data, offset)) is not None:
        segment_count += 1
        check_count(segment_count, MAX_SEGMENTS, "JPEG segments")
        offset, marker = start + 2, data[start + 1]
        if marker != END_OF_IMAGE:
            offset += struct.unpack_from(">H", data, offset)[0]
        yield marker, slice(start, offset)


def parse_structure(data: bytes, limits: Limits) -> Structure:
    """Check a file against the limits, and raise EOFError if it lacks scans.

    If the first scan is sequential and has every component, libjpeg decodes no other, so only the header is read.
    """
    frame, first_scan = _parse_header(data)
    limits.check_size(*frame.size)
    is_huffman_coded = frame.marker in _HUFFMAN_DCT_FRAMES
    if frame.marker not in _PROGRESSIVE_FRAMES and first_scan[0] >= len(frame.component_ids):
        return Structure(False, is_huffman_coded)
    last_scan_end = _check_scans(data, frame)
    return Structure(True, is_huffman_coded, last_scan_end if is_huffman_coded else None)


def _parse_header(data: bytes) -> tuple[Frame, bytes]:
    """Return the frame header, and the body of the first scan header."""
    frame, metadata_bytes, resource_count = None, 0, 0
    for marker, extent in iterate_segments(data):
        if marker in METADATA_MARKERS:
            metadata_bytes += extent.stop - extent.start
        check_count(extent.stop - metadata_bytes, MAX_TABLE_AND_PADDING_BYTES, "bytes of JPEG tables and padding")
        if marker in _RESERVED:  # libjpeg fails on them, and Pillow would parse their bodies as padding
            raise ValueError(f"marker 0x{marker:X} is not valid in a header")
        if marker == _PHOTOSHOP:
            resource_count += data.count(b"8BIM", extent.start, extent.stop)
            check_count(resource_count, MAX_PHOTOSHOP_RESOURCES, "Photoshop resources")
        elif marker in _FRAMES and frame is None:
            height, width, component_count = struct.unpack_from(">HHB", data, extent.start + 5)
            components = data[extent][10 : 10 + 3 * component_count]
            factors = tuple(divmod(packed, 16) for packed in components[1::3])
            frame = Frame(marker, (width, height), components[::3], factors)
        elif marker == START_OF_SCAN and frame:
            return frame, data[extent][4:]
    raise EOFError("there is no frame header followed by a scan")


def _check_scans(data: bytes, frame: Frame) -> int:
    """Check that the scans give every coefficient its last bit, and return the offset at which the last one ends."""
    missing = {(component, index) for component in range(len(frame.component_ids)) for index in _COEFFICIENTS}
    scan_count = scan_start = scan_end = restart_interval = restart_count = previous_marker = 0
    is_last_scan = False
    for marker, extent in iterate_segments(data, END_OF_IMAGE):
        if previous_marker == START_OF_SCAN:
            scan_end = extent.start
        if marker == _RESTART_INTERVAL:
            restart_interval = int.from_bytes(data[extent][4:6])
        elif marker == START_OF_SCAN:
            scan_count += 1
            check_count(scan_count, MAX_SCANS, "JPEG scans")
            components, coefficients = _parse_scan_header(data[extent][4:], frame)
            missing -= {(component, index) for component in components for index in coefficients}
            scan_start = extent.stop
            restart_count = (_count_mcus(frame, components) - 1) // restart_interval if restart_interval else 0
            if not missing and frame.marker in _HUFFMAN_DCT_FRAMES:
                scan_end = find_scan_end(data, scan_start)
                is_last_scan = data[scan_end : scan_end + 2] not in _SCAN_PREAMBLE_MARKERS
                if is_last_scan:  # what follows is the end marker, a trailer or nothing
                    break
        previous_marker = marker
    if missing or not (is_last_scan or previous_marker == END_OF_IMAGE):
        raise EOFError(f"the data is truncated in or after scan {scan_count}")
    if restart_count and _count_restart_markers(data, scan_start, scan_end) < restart_count:
        raise EOFError(f"scan {scan_count} has fewer than the expected {restart_count} restart markers")
    return scan_end


def _parse_scan_header(body: bytes, frame: Frame) -> tuple[list[int], range]:
    """Return the indices of a scan's components, and of the coefficients whose last bit it holds."""
    component_ids, first, last, approximation = struct.unpack(f"x{2 * body[0]}s3B", body)
    components: list[int] = []
    for component_id in component_ids[::2]:  # like libjpeg, accept a frame that repeats an id
        matches = (index for index, known_id in enumerate(frame.component_ids) if known_id == component_id)
        components += [index for index in matches if index not in components][:1]
    if frame.marker not in _PROGRESSIVE_FRAMES:
        return components, _COEFFICIENTS
    return components, range(0) if approximation & 15 else range(first, last + 1)


def _count_mcus(frame: Frame, components: list[int]) -> int:
    """Return the number of minimum coded units in a scan of `components` (T.81, A.2)."""
    max_factors = map(max, zip(*frame.sampling_factors, strict=True))
    factors = frame.sampling_factors[components[0]] if len(components) == 1 else (1, 1)
    axes = zip(frame.size, factors, max_factors, strict=True)
    return math.prod(math.ceil(edge * factor / (8 * max_factor)) for edge, factor, max_factor in axes)
