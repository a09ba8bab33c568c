"""The items of a HEIC or AVIF file (ISO/IEC 23008-12), and the limits on them."""

import io
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tinct.photo.codecs import ifd
from tinct.photo.limits import check_count, check_referenced_bytes
from tinct.photo.types import Size

MAX_BOXES = 16_384
MAX_ITEMS = 4096  # libavif's time is quadratic in them; 200 megapixels are 768 tiles of 512 px
MAX_FRAMES = 16_384  # over all tracks; the decoders index every one when they open a file
MAX_TABLE_FIELDS = 1 << 17  # in the tables of item locations, references and properties
MAX_COMPRESSED_METADATA_BYTES = 32 << 10  # deflate expands them to at most 33 MiB
MAX_GROUP_BYTES = 1 << 20  # of entity groups, times the item count: pillow-heif copies them for each image
MAX_DERIVATION_DEPTH = 4  # a tone map of a crop of a grid of tiles

# Container boxes, and the offset of the first child in the body of each.
_CONTAINERS = {b"meta": 4, b"iinf": 6, b"iref": 4} | dict.fromkeys(b"iprp ipco moov trak mdia minf stbl".split(), 0)
_APERTURE = struct.Struct(">IIIIiIiI")  # width, height and the offsets of the centre, as fractions
_HIDDEN_FLAG = 1


@dataclass(frozen=True)
class CodedPixels:
    """The pixel counts that the decoder processes. With crops, tiles or overlays they can far exceed the output's."""

    per_image: int  # the maximum over the primary image, its thumbnails and its auxiliary images
    per_tile: int  # the maximum over their coded items
    tile_count: int  # of coded items


@dataclass(frozen=True)
class _Box:
    parent: bytes
    box_type: bytes
    body: memoryview
    parent_version: int


def check_items(data: bytes) -> CodedPixels:
    """Raise PHOTO_TOO_LARGE if a file's boxes or items are over the limits, and return its coded pixel counts."""
    items = _parse_tables(data)
    items.check_chunk_frames()
    items.check_sizes()
    return items.count_coded_pixels()


def read_crop_box(data: bytes, size: Size) -> tuple[int, int, int, int] | None:
    """Return the left, top, right and bottom of the primary item's clean aperture, if it is within the coded `size`.

    Neither Pillow nor imagecodecs reports it, and pillow-heif reports only its size.
    """
    aperture = _parse_tables(data).get_primary_property(b"clap")
    if aperture is None or len(aperture) < _APERTURE.size or 0 in (fields := _APERTURE.unpack_from(aperture))[1::2]:
        return None
    width, height, offset_x, offset_y = (round(fields[i] / fields[i + 1], 6) for i in range(0, 8, 2))
    left, top = int(offset_x + (size[0] - width) / 2), int(offset_y + (size[1] - height) / 2)
    right, bottom = left + round(width), top + round(height)
    return (left, top, right, bottom) if 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1] else None


def find_gain_map_item(data: bytes) -> tuple[int, bytes] | None:
    """Return the item id of the primary image's gain map and the payload of its `tmap` item (ISO 21496-1), if any."""
    return _parse_tables(data).find_gain_map_item()


def select_primary_item(data: bytes, item_id: int) -> bytes:
    """Return a copy of the file in which `item_id` is the primary item and not hidden, so that decoders return it."""
    copy = bytearray(data)
    for box in _iterate_boxes(copy):
        if (box.parent, box.box_type) == (b"meta", b"pitm"):
            length = 4 if box.body[0] else 2
            box.body[4 : 4 + length] = item_id.to_bytes(length)
        elif box.box_type == b"infe" and int.from_bytes(box.body[4 : 8 if box.body[0] > 2 else 6]) == item_id:
            box.body[3] &= ~_HIDDEN_FLAG
    return bytes(copy)


def _iterate_boxes(data: bytes | bytearray) -> Iterator[_Box]:
    """Yield the boxes of a file, breadth first."""
    containers, box_count = [(b"", 0, memoryview(data))], 0
    for parent, parent_version, remaining in containers:
        while len(remaining) >= 8:
            length, box_type, start = int.from_bytes(remaining[:4]) or len(remaining), bytes(remaining[4:8]), 8
            if length == 1:
                length, start = int.from_bytes(remaining[8:16]), 16
            if length < start:
                break
            box_count += 1
            check_count(box_count, MAX_BOXES, "HEIF boxes")
            body, remaining = remaining[start:length], remaining[length:]
            yield _Box(parent, box_type, body, parent_version)
            if box_type in _CONTAINERS and body:
                start = 8 if box_type == b"iinf" and body[0] else _CONTAINERS[box_type]
                containers.append((box_type, body[0], body[start:]))


def _parse_tables(data: bytes) -> _ItemTables:
    items = _ItemTables(data)
    for box in _iterate_boxes(data):
        items.add_box(box)
    return items


class _ItemTables:
    """The tables of the `meta` box, by item id, and the frame counts of the tracks."""

    def __init__(self, data: bytes) -> None:
        self._data = memoryview(data)
        self._box_body = io.BytesIO()
        self._field_count = self._primary_id = self._group_bytes = self._frame_count = self._chunk_count = 0
        self._chunk_runs: list[list[tuple[int, int]]] = []  # for each track: first chunk, frames in a chunk
        self._item_data = memoryview(b"")
        self._item_ids: set[int] = set()
        self._exif_ids: set[int] = set()
        self._tone_map_ids: set[int] = set()
        self._compressed_ids: set[int] = set()
        self._extents: dict[int, list[tuple[bool, slice]]] = defaultdict(list)  # and whether they are in `idat`
        self._properties: list[_Box] = []
        self._property_indices: dict[int, list[int]] = defaultdict(list)
        self._references: dict[bytes, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))

    def add_box(self, box: _Box) -> None:
        """Parse a box if it is part of a table."""
        match box.parent, box.box_type:
            case b"ipco", _:
                self._properties.append(box)
            case b"iref", _:
                self._parse_references(box)
            case b"iinf", b"infe":
                self._parse_item_info(box)
            case b"iprp", b"ipma":
                self._parse_associations(box)
            case b"meta", b"iloc":
                self._parse_locations(box)
            case b"meta", b"pitm":
                self._primary_id = self._primary_id or int.from_bytes(box.body[4 : 8 if box.body[0] else 6])
            case b"meta", b"idat":
                self._item_data = box.body
            case b"meta", b"grpl":
                self._group_bytes += len(box.body)
            case b"stbl", b"stsz":
                self._frame_count += int.from_bytes(box.body[8:12])
                check_count(self._frame_count, MAX_FRAMES, "HEIF frames")
            case b"stbl", b"stco" | b"co64":
                self._chunk_count = max(self._chunk_count, int.from_bytes(box.body[4:8]))
            case b"stbl", b"stsc":
                self._parse_chunk_runs(box)

    def check_chunk_frames(self) -> None:
        """Check the frame count that follows from the tracks' chunks, which libavif uses instead of the stated one."""
        frame_count = 0
        for runs in self._chunk_runs:
            for (first, chunk_frames), (end, _) in pairwise([*runs, (self._chunk_count + 1, 0)]):
                frame_count += chunk_frames * max(1, end - first)
        check_count(frame_count, MAX_FRAMES, "HEIF frames")

    def check_sizes(self) -> None:
        """Check the bytes that the decoders copy or decompress, counting each once for each use."""
        use_counts = Counter(target for targets in self._references[b"dimg"].values() for target in targets)
        use_counts.update({item_id: len(targets) for item_id, targets in self._references[b"cdsc"].items()})
        byte_count = sum(self._count_bytes(item_id) * max(1, use_counts[item_id]) for item_id in self._item_ids)
        byte_count += sum(len(box.body) for item_id in self._item_ids for box in self._get_properties(item_id))
        check_referenced_bytes(byte_count, len(self._data), "HEIF items")
        compressed_bytes = sum(
            self._count_bytes(item_id) * max(1, use_counts[item_id]) for item_id in self._compressed_ids
        )
        check_count(compressed_bytes, MAX_COMPRESSED_METADATA_BYTES, "bytes of compressed HEIF metadata")
        check_count(self._group_bytes * len(self._item_ids), MAX_GROUP_BYTES, "bytes of HEIF groups over all items")
        for item_id in self._exif_ids:
            payload = b"".join(self._get_extents(item_id))
            ifd.check_exif(payload[4 + int.from_bytes(payload[:4]) :])

    def count_coded_pixels(self) -> CodedPixels:
        """Follow the primary image, its thumbnails and its auxiliary images down to their coded items."""
        areas = {item_id: self._get_area(item_id) for item_id in self._item_ids}
        inputs = self._references[b"dimg"]
        attachments = defaultdict(list)
        for box_type in b"auxl", b"thmb":
            for item_id, targets in self._references[box_type].items():
                for target in targets:
                    attachments[target].append(item_id)
        visit_count = per_tile = tile_count = 0

        def count_pixels(item_id: int, depth: int) -> int:
            nonlocal visit_count, per_tile, tile_count
            visit_count += 1
            check_count(visit_count, MAX_BOXES, "uses of HEIF items")
            check_count(depth, MAX_DERIVATION_DEPTH, "levels of derived HEIF images")
            if item_id not in inputs:
                per_tile, tile_count = max(per_tile, areas[item_id]), tile_count + 1
            pixel_count = max(
                areas[item_id], sum(count_pixels(source, depth + 1) for source in inputs.get(item_id, ()))
            )
            return max([pixel_count, *(count_pixels(attached, depth + 1) for attached in attachments.get(item_id, ()))])

        per_image = count_pixels(self._primary_id, 0) if self._primary_id in areas else 0
        return CodedPixels(per_image, per_tile, tile_count)

    def get_primary_property(self, box_type: bytes) -> memoryview | None:
        """Return the body of the primary item's property of `box_type`, if it has one."""
        return next((box.body for box in self._get_properties(self._primary_id) if box.box_type == box_type), None)

    def find_gain_map_item(self) -> tuple[int, bytes] | None:
        """Return the second input and the payload of the `tmap` item whose first input is the primary item."""
        for item_id in self._tone_map_ids:
            if len(inputs := self._references[b"dimg"][item_id]) == 2 and inputs[0] == self._primary_id:
                return inputs[1], b"".join(self._get_extents(item_id))
        return None

    def _get_area(self, item_id: int) -> int:
        sizes = (box.body for box in self._get_properties(item_id) if box.box_type == b"ispe")
        return max((int.from_bytes(size[4:8]) * int.from_bytes(size[8:12]) for size in sizes), default=0)

    def _get_properties(self, item_id: int) -> list[_Box]:
        indices = self._property_indices[item_id]
        return [self._properties[index - 1] for index in indices if 0 < index <= len(self._properties)]

    def _get_extents(self, item_id: int) -> list[memoryview]:
        return [(self._item_data if in_idat else self._data)[extent] for in_idat, extent in self._extents[item_id]]

    def _count_bytes(self, item_id: int) -> int:
        return sum(map(len, self._get_extents(item_id)))

    def _start_box(self, box: _Box) -> tuple[int, int]:
        """Start reading the fields of a full box, and return its version and flags."""
        self._box_body = io.BytesIO(box.body)
        return self._read_field(1), self._read_field(3)

    def _read_field(self, length: int) -> int:
        self._field_count += 1
        check_count(self._field_count, MAX_TABLE_FIELDS, "fields in HEIF item tables")
        field = self._box_body.read(length)
        if len(field) < length:
            raise EOFError(f"an item table is truncated: read {len(field)} bytes of a field; expected {length}")
        return int.from_bytes(field)

    def _read_item_id(self, *, is_wide: bool) -> int:
        item_id = self._read_field(4 if is_wide else 2)
        self._item_ids.add(item_id)
        check_count(len(self._item_ids), MAX_ITEMS, "HEIF items")
        return item_id

    def _parse_item_info(self, box: _Box) -> None:
        version, _ = self._start_box(box)
        item_id = self._read_item_id(is_wide=version > 2)
        self._read_field(2)  # item_protection_index
        item_type = self._box_body.read(4) if version >= 2 else b"mime"
        strings = self._box_body.read().split(b"\0", 3)  # name, content_type, content_encoding
        if item_type == b"Exif":
            self._exif_ids.add(item_id)
        elif item_type == b"tmap":
            self._tone_map_ids.add(item_id)
        elif item_type == b"mime" and any(strings[2:3]):
            self._compressed_ids.add(item_id)

    def _parse_chunk_runs(self, box: _Box) -> None:
        self._start_box(box)
        runs = []
        for _ in range(self._read_field(4)):
            runs.append((self._read_field(4), self._read_field(4)))
            self._read_field(4)  # sample_description_index
        self._chunk_runs.append(runs)

    def _parse_references(self, box: _Box) -> None:
        self._box_body, is_wide = io.BytesIO(box.body), box.parent_version > 0
        targets = self._references[box.box_type][self._read_item_id(is_wide=is_wide)]
        targets += [self._read_item_id(is_wide=is_wide) for _ in range(self._read_field(2))]

    def _parse_associations(self, box: _Box) -> None:
        version, flags = self._start_box(box)
        length, mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
        for _ in range(self._read_field(4)):
            indices = self._property_indices[self._read_item_id(is_wide=version > 0)]
            indices += [self._read_field(length) & mask for _ in range(self._read_field(1))]

    def _parse_locations(self, box: _Box) -> None:
        version, _ = self._start_box(box)
        offset_bytes, length_bytes = divmod(self._read_field(1), 16)
        base_bytes, index_bytes = divmod(self._read_field(1), 16)
        for _ in range(self._read_field(4 if version > 1 else 2)):
            extents = self._extents[self._read_item_id(is_wide=version > 1)]
            in_idat = version > 0 and self._read_field(2) & 15 == 1
            self._read_field(2)  # data_reference_index
            base = self._read_field(base_bytes)
            for _ in range(self._read_field(2)):
                self._read_field(index_bytes if version else 0)
                start, length = base + self._read_field(offset_bytes), self._read_field(length_bytes)
                extents.append((in_idat, slice(start, start + length if length else None)))
