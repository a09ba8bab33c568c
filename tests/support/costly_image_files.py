"""Builders of small files whose structure is expensive to parse or decode. They share no code with the product."""

import io
import re
import struct
import zlib

import numpy as np
from PIL import Image

from tests.support.image_file_builders import build_png_chunk, encode_file

PIXELS = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
START_OF_SCAN, END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"


def find_scan_offsets(jpeg):
    return [match.start() for match in re.finditer(START_OF_SCAN, jpeg)]


def make_segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def make_jpeg_with_scans(scan_count, separator=b""):
    """Return a progressive JPEG whose last scan is repeated."""
    data = encode_file(np.full((64, 64, 3), 90, np.uint8), "JPEG", progressive=True)
    offsets = find_scan_offsets(data)
    return data[:-2] + (separator + data[offsets[-1] : -2]) * (scan_count - len(offsets)) + END_OF_IMAGE


def make_sequential_jpeg(component_ids):
    """Return a sequential three-component JPEG with one scan for each of `component_ids`."""
    grey = encode_file(PIXELS[..., 0].copy(), "JPEG")
    frame, scan = grey.index(b"\xff\xc0"), grey.index(START_OF_SCAN)
    header = make_segment(0xC0, grey[frame + 4 : frame + 9] + b"\3\1\x11\0\2\x11\0\3\x11\0")
    scans = (
        make_segment(0xDA, bytes([1, component_id, 0, 0, 63, 0])) + grey[scan + 10 : -2]
        for component_id in component_ids
    )
    return grey[:frame] + header + grey[frame + 13 : scan] + b"".join(scans) + END_OF_IMAGE


def make_jpeg_with_header(inserted):
    data = encode_file(PIXELS, "JPEG")
    return data[:20] + inserted + data[20:]


def make_png_with_chunks(inserted, *, after_pixels=False):
    data = encode_file(PIXELS, "PNG")
    offset = len(data) - 12 if after_pixels else 33
    return data[:offset] + inserted + data[offset:]


def make_compressed_chunk(chunk_type, keyword, text):
    return build_png_chunk(
        chunk_type, keyword + (b"\0\1\0\0\0" if chunk_type == b"iTXt" else b"\0\0") + zlib.compress(text)
    )


def make_gif_with_blocks(inserted):
    data = encode_file(PIXELS, "GIF")
    offset = 13 + (3 << (data[10] & 7) + 1)
    return data[:offset] + inserted + data[offset:]


def make_webp_with_chunks(inserted):
    body = encode_file(PIXELS, "WEBP", exif=b"xx")[8:] + inserted
    return b"RIFF" + struct.pack("<I", len(body)) + body


def make_ifd(entries, payload):
    """Return a TIFF structure with `payload` at offset 8. An entry is a tag, a type, a count and a value or offset."""
    table = b"".join(struct.pack("<HHII", *entry) for entry in sorted(entries))
    return b"II*\0" + struct.pack("<I", 8 + len(payload)) + payload + struct.pack("<H", len(entries)) + table + bytes(4)


def make_tiff(size, offsets, *, body, tile_size=None, strip_rows=None, compression=1, extra_entries=()):
    """Return a grey TIFF whose strips or tiles, two or more, start at `offsets` in `body` and have its length."""
    count = len(offsets)
    tables = np.array([[8 + offset for offset in offsets], [len(body)] * count], "<u4").tobytes()
    values = {256: size[0], 257: size[1], 258: 8, 259: compression, 262: 1}
    values |= {322: tile_size[0], 323: tile_size[1]} if tile_size else {278: strip_rows}
    offsets_tag, lengths_tag = (324, 325) if tile_size else (273, 279)
    entries = [(offsets_tag, 4, count, 8 + len(body)), (lengths_tag, 4, count, 8 + len(body) + 4 * count)]
    return make_ifd([*entries, *extra_entries, *((tag, 4, 1, value) for tag, value in values.items())], body + tables)


def make_tiff_with_entries(entries, payload_bytes=1 << 20):
    return make_tiff((8, 2), [0, 8], body=bytes(payload_bytes), strip_rows=1, extra_entries=entries)


def make_rational_exif(count):
    """Return an EXIF block whose orientation is `count` rationals."""
    return b"Exif\0\0" + make_ifd([(274, 5, count, 8)], struct.pack("<II", 1, 1) * count)


def make_jpeg_with_exif(exif):
    parts = (exif[start : start + 60_000] for start in range(6, len(exif), 60_000))
    return make_jpeg_with_header(b"".join(make_segment(0xE1, b"Exif\0\0" + part) for part in parts))


def make_box(box_type, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), box_type) + body


def _find_box(data, box_type):
    start = data.index(box_type) - 4
    return data[start : start + int.from_bytes(data[start : start + 4])]


def make_heif(format, *, tile_edge=64, stated_edge=None, grid_edge=2, image_edge=128, metadata=(), payload=b"x"):
    """Return a grid of `grid_edge`² tiles that share their bytes.

    `metadata` holds the type, and the strings after the name, of further items that share `payload`.
    """
    source = encode_file(Image.new("RGB", (tile_edge, tile_edge), "teal"), format)
    codec, configuration = (b"av01", b"av1C") if format == "AVIF" else (b"hvc1", b"hvcC")
    tile = _find_box(source, b"mdat")[8:]
    grid = struct.pack(">BBBBHH", 0, 0, grid_edge - 1, grid_edge - 1, image_edge, image_edge)
    tile_ids = range(2, 2 + grid_edge**2)
    items = [(b"grid", b"", 0, len(grid))] + [(codec, b"", len(grid), len(tile))] * len(tile_ids)
    items += [(item_type, strings, len(grid) + len(tile), len(payload)) for item_type, strings in metadata]
    header = _find_box(source, b"ftyp")
    infos = (
        make_box(b"infe", struct.pack(">B2xBHH4sx", 2, item_id > 1, item_id, 0, item_type), strings)
        for item_id, (item_type, strings, _, _) in enumerate(items, 1)
    )
    locations = (
        struct.pack(">HHHII", item_id, 0, 1, len(header) + 8 + start, length)
        for item_id, (_, _, start, length) in enumerate(items, 1)
    )
    sizes = (make_box(b"ispe", struct.pack(">4xII", edge, edge)) for edge in (image_edge, stated_edge or tile_edge))
    meta = make_box(
        b"meta",
        bytes(4),
        _find_box(source, b"hdlr"),
        make_box(b"pitm", struct.pack(">4xH", 1)),
        make_box(b"iloc", struct.pack(">4xBxH", 0x44, len(items)), *locations),
        make_box(b"iinf", struct.pack(">4xH", len(items)), *infos),
        make_box(
            b"iref",
            bytes(4),
            make_box(b"dimg", struct.pack(f">{2 + len(tile_ids)}H", 1, len(tile_ids), *tile_ids)),
            *(make_box(b"cdsc", struct.pack(">3H", item_id, 1, 1)) for item_id in range(tile_ids.stop, len(items) + 1)),
        ),
        make_box(
            b"iprp",
            make_box(b"ipco", *sizes, _find_box(source, configuration), make_box(b"pixi", bytes(4), b"\3\x08\x08\x08")),
            make_box(
                b"ipma",
                struct.pack(">4xIH3B", 1 + len(tile_ids), 1, 2, 1, 4),
                *(struct.pack(">H4B", item_id, 3, 2, 0x83, 4) for item_id in tile_ids),
            ),
        ),
    )
    return header + make_box(b"mdat", grid, tile, payload) + meta


def make_animation(format, frame_count):
    frames = [Image.new("RGB", (16, 16), (255 * (index % 2), 0, 0)) for index in range(frame_count)]
    file = io.BytesIO()
    frames[0].save(file, format, save_all=True, append_images=frames[1:], **{"speed": 10} if format == "AVIF" else {})
    return file.getvalue()


def make_avif_with_frames(frame_count, stated_count=None):
    """Return an animation whose sample table lists `frame_count` one-byte frames in one chunk."""
    data = bytearray(make_animation("AVIF", 3))
    struct.pack_into(">II", data, data.index(b"stsz") + 8, 1, stated_count or frame_count)
    struct.pack_into(">I", data, data.index(b"stsc") + 16, frame_count)
    return bytes(data) + make_box(b"free", bytes(frame_count))
