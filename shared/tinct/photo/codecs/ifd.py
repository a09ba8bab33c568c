"""The limits on the image file directories (IFDs) of a TIFF file or an EXIF block."""

import struct
from collections.abc import Iterator

from PIL.ExifTags import IFD

from tinct.photo.limits import check_count, check_referenced_bytes

MAX_ENTRIES = 4096  # in one directory; libtiff has the same limit
# Pillow creates an object for each number, and a rational costs about 30 times as much as an integer.
MAX_NUMBERS = 1 << 19
MAX_RATIONALS = 16_384
UNCHECKED_EXIF_BYTES = 64 << 10  # one JPEG segment, which is too small to be expensive

_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
_STRING_TYPES, _RATIONAL_TYPES = {1, 2, 7}, {5, 10}
_POINTER_TAGS = {IFD.Exif, IFD.GPSInfo, IFD.Interop}
_MAX_DIRECTORIES = 16  # a valid file reaches four


def check_exif(exif: bytes) -> None:
    """Raise PHOTO_TOO_LARGE if the directories of an EXIF block are over the limits."""
    if len(exif) > UNCHECKED_EXIF_BYTES:
        check_directories(exif.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0"))


def check_directories(data: bytes) -> None:
    """Raise PHOTO_TOO_LARGE if the first directory and its EXIF, GPS and Interop directories are over the limits."""
    number_count = rational_count = byte_count = 0
    for field_type, value_count in _iterate_entries(data):
        byte_count += value_count * _TYPE_BYTES[field_type]
        number_count += 0 if field_type in _STRING_TYPES else value_count
        rational_count += value_count if field_type in _RATIONAL_TYPES else 0
    check_count(number_count, MAX_NUMBERS, "numbers in TIFF or EXIF tags")
    check_count(rational_count, MAX_RATIONALS, "rationals in TIFF or EXIF tags")
    check_referenced_bytes(byte_count, len(data), "TIFF or EXIF tags")


def _iterate_entries(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the field type and the value count of each entry whose values are within `data`."""
    if not data.startswith((b"II", b"MM")):
        return
    is_little_endian, is_big_tiff = data.startswith(b"II"), b"+" in data[2:4]
    entry = struct.Struct(("<" if is_little_endian else ">") + ("HHQQ" if is_big_tiff else "HHII"))
    count_bytes, offset_bytes = (8, 8) if is_big_tiff else (2, 4)

    def read_integer(byte_offset: int, length: int) -> int:
        return int.from_bytes(data[byte_offset : byte_offset + length], "little" if is_little_endian else "big")

    offsets = [read_integer(offset_bytes, offset_bytes)]
    for offset in offsets:
        start = offset + count_bytes
        entry_count = min(read_integer(offset, count_bytes), (len(data) - start) // entry.size)
        check_count(entry_count, MAX_ENTRIES, "entries in a TIFF or EXIF directory")
        for byte_offset in range(start, start + entry_count * entry.size, entry.size):
            tag, field_type, value_count, value_offset = entry.unpack_from(data, byte_offset)
            length = value_count * _TYPE_BYTES.get(field_type, 0)
            if length <= offset_bytes:
                value_offset = byte_offset + entry.size - offset_bytes
            if not length or value_offset + length > len(data):
                continue
            yield field_type, value_count
            if tag in _POINTER_TAGS and (target := read_integer(value_offset, _TYPE_BYTES[field_type])) not in offsets:
                offsets.append(target)
                check_count(len(offsets), _MAX_DIRECTORIES, "EXIF directories")
