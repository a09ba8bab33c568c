import gc
import tracemalloc
import zlib

import numpy as np
import pytest

from tests.support import costly_image_files as costly
from tests.support.costly_image_files import PIXELS, make_segment
from tests.support.image_file_builders import DISPLAY_P3, build_png_chunk, build_rgb_profile, encode_file
from tinct import TinctError
from tinct.photo import read_header, read_photo

XMP_TYPE = b"application/rdf+xml\0"
DUBLIN_CORE = b"http://purl.org/dc/elements/1.1/"

# For each case: the unit in the error message, the limit if it is a constant, and a function that builds the file.
OVER_LIMIT = {
    "progressive scans": ("JPEG scans", 100, lambda: costly.make_jpeg_with_scans(101)),
    "sequential scans": ("JPEG scans", 100, lambda: costly.make_sequential_jpeg([1, 2, 3] * 40)),
    "scans between comments with end markers": (
        "JPEG scans",
        100,
        lambda: costly.make_jpeg_with_scans(200, make_segment(0xFE, costly.END_OF_IMAGE)),
    ),
    "JPEG comments": ("JPEG segments", 4096, lambda: costly.make_jpeg_with_header(make_segment(0xFE, b"") * 5000)),
    "JPEG padding": ("tables and padding", 262_144, lambda: costly.make_jpeg_with_header(b"\xff" * 300_000)),
    "JPEG tables": (
        "tables and padding",
        262_144,
        lambda: costly.make_jpeg_with_header(make_segment(0xDB, (b"\0" + b"\1" * 64) * 1000) * 5),
    ),
    "Photoshop resources": (
        "Photoshop resources",
        16_384,
        lambda: costly.make_jpeg_with_header(make_segment(0xED, b"Photoshop 3.0\0" + (b"8BIM" + bytes(8)) * 5000) * 4),
    ),
    "JPEG EXIF": ("rationals", 16_384, lambda: costly.make_jpeg_with_exif(costly.make_rational_exif(20_000))),
    "PNG EXIF": (
        "rationals",
        16_384,
        lambda: costly.make_png_with_chunks(build_png_chunk(b"eXIf", costly.make_rational_exif(20_000)[6:])),
    ),
    "WebP EXIF": ("rationals", 16_384, lambda: encode_file(PIXELS, "WEBP", exif=costly.make_rational_exif(20_000))),
    "AVIF EXIF": (
        "rationals",
        16_384,
        lambda: costly.make_heif(
            "AVIF", metadata=[(b"Exif", b"")], payload=b"\0\0\0\6" + costly.make_rational_exif(20_000)
        ),
    ),
    "empty IDATs": (
        "PNG chunks",
        131_072,
        lambda: costly.make_png_with_chunks(build_png_chunk(b"IDAT", b"") * 140_000),
    ),
    "private chunks": (
        "metadata chunks",
        4096,
        lambda: costly.make_png_with_chunks(build_png_chunk(b"prVt", b"") * 5000),
    ),
    "trailing chunks with digits": (
        "metadata chunks",
        4096,
        lambda: costly.make_png_with_chunks(build_png_chunk(b"ab_1", b"") * 5000, after_pixels=True),
    ),
    "PNG palette": ("palette", 768, lambda: costly.make_png_with_chunks(build_png_chunk(b"PLTE", bytes(3000)))),
    "PNG profile": (
        "ICC profile",
        1 << 20,
        lambda: costly.make_png_with_chunks(costly.make_compressed_chunk(b"iCCP", b"name", bytes(2 << 20))),
    ),
    "WebP profile": ("ICC profile", 16 << 20, lambda: encode_file(PIXELS, "WEBP", icc_profile=bytes(17 << 20))),
    "WebP chunks": ("WebP chunks", 131_072, lambda: costly.make_webp_with_chunks(b"junk\0\0\0\0" * 140_000)),
    "GIF comments": ("GIF frame", 65_536, lambda: costly.make_gif_with_blocks(b"!\xfe" + b"\1x" * 40_000 + b"\0")),
    "GIF padding": ("GIF frame", 65_536, lambda: costly.make_gif_with_blocks(bytes(70_000))),
    "TIFF strips": (
        "strips or tiles",
        131_072,
        lambda: costly.make_tiff((8, 2), [0] * 140_000, body=bytes(8), strip_rows=1),
    ),
    "repeated TIFF strips": (
        "pixels in TIFF",
        None,
        lambda: costly.make_tiff((200, 200), [0, 1] * 500, body=bytes(20_002), strip_rows=100),
    ),
    "oversized TIFF tiles": (
        "pixels in TIFF",
        None,
        lambda: costly.make_tiff(
            (16, 16), [0, 0], body=zlib.compress(bytes(1 << 25)), tile_size=(8192, 4096), compression=8
        ),
    ),
    "overlapping TIFF strips": (
        "overlapping TIFF strips",
        None,
        lambda: costly.make_tiff(
            (8, 1000), [0] * 1000, body=zlib.compress(bytes(8)).ljust(100_000), strip_rows=1, compression=8
        ),
    ),
    "TIFF entries": (
        "entries",
        4096,
        lambda: costly.make_tiff_with_entries([(51_000 + index, 3, 1, 0) for index in range(5000)]),
    ),
    "TIFF numbers": ("numbers", 524_288, lambda: costly.make_tiff_with_entries([(60_000, 6, 1 << 20, 8)])),
    "overlapping TIFF tags": (
        "overlapping TIFF or EXIF tags",
        None,
        lambda: costly.make_tiff_with_entries([(60_000 + index, 7, 1 << 20, 8) for index in range(30)]),
    ),
    "AVIF items": ("HEIF items", 4096, lambda: costly.make_heif("AVIF", metadata=[(b"junk", b"")] * 5000)),
    "AVIF frames": ("HEIF frames", 16_384, lambda: costly.make_avif_with_frames(20_000)),
    "understated AVIF frames": ("HEIF frames", 16_384, lambda: costly.make_avif_with_frames(20_000, 3)),
    "AVIF boxes": ("HEIF boxes", 16_384, lambda: encode_file(PIXELS, "AVIF") + costly.make_box(b"free") * 20_000),
    "oversized HEIC tiles": (
        "pixels in HEIF",
        None,
        lambda: costly.make_heif("HEIC", tile_edge=512, grid_edge=10, image_edge=512),
    ),
    "overlapping HEIC metadata": (
        "overlapping HEIF items",
        None,
        lambda: costly.make_heif("HEIC", metadata=[(b"mime", XMP_TYPE)] * 30, payload=bytes(1 << 20)),
    ),
    "compressed HEIC metadata": (
        "compressed HEIF metadata",
        32_768,
        lambda: costly.make_heif(
            "HEIC", metadata=[(b"mime", XMP_TYPE + b"deflate\0")] * 40, payload=zlib.compress(bytes(1 << 20))
        ),
    ),
}


@pytest.mark.parametrize("name", OVER_LIMIT)
def test_read_header_over_limit_raises_with_unit_and_limit(name):
    unit, limit, make_file = OVER_LIMIT[name]
    with pytest.raises(TinctError) as caught:
        read_header(make_file())
    error = caught.value
    assert error.reason == "PHOTO_TOO_LARGE"
    assert unit in error.message
    assert f"the limit is {limit or int(error.metadata['limit']):,}" in error.message
    assert int(error.metadata["size"]) > int(error.metadata["limit"])


def test_read_jpeg_at_scan_limit_succeeds():
    assert read_photo(costly.make_jpeg_with_scans(100)).size == (64, 64)


def test_read_jpeg_ignores_scans_in_trailer():
    assert read_photo(costly.make_jpeg_with_scans(10) + costly.make_jpeg_with_scans(500)).size == (64, 64)


@pytest.mark.parametrize("format", ["AVIF", "HEIC"])
def test_read_heif_grid_succeeds(format):
    assert read_photo(costly.make_heif(format)).size == (128, 128)


@pytest.mark.parametrize("format", ["AVIF", "HEIC"])
def test_read_heif_tiles_larger_than_stated_raises(format):
    with pytest.raises(TinctError) as caught:
        read_photo(costly.make_heif(format, tile_edge=1024, stated_edge=64))
    assert caught.value.reason == "PHOTO_UNREADABLE"


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_read_long_animation_returns_first_frame(format):
    assert read_photo(costly.make_animation(format, 200)).pixels[..., :3].max() < 10


def test_read_tiff_with_overlapping_strips_returns_each_strip():
    data = costly.make_tiff((8, 3), [0, 1, 1], body=bytes(range(9)), strip_rows=1)
    assert read_photo(data).pixels[:, 0, 0].tolist() == [0, 1, 1]


@pytest.mark.parametrize("after_pixels", [False, True])
@pytest.mark.parametrize("chunk_type", [b"zTXt", b"iTXt"])
def test_read_png_with_compressed_text_uses_bounded_memory(chunk_type, after_pixels):
    chunks = b"".join(costly.make_compressed_chunk(chunk_type, b"key%d" % index, bytes(1 << 20)) for index in range(60))
    data = costly.make_png_with_chunks(chunks + build_png_chunk(b"tEXt", b"Author\0Ann"), after_pixels=after_pixels)
    tracemalloc.start()
    try:
        photo = read_photo(data)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 30 << 20
    assert np.array_equal(photo.pixels[..., :3], PIXELS)
    assert photo.credits.artist == b"Ann"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_read_xmp_with_entities_ignores_packet(encoding):
    packet = f'<!DOCTYPE x [<!ENTITY a "Ann">]><x xmlns:dc="{DUBLIN_CORE.decode()}"><dc:creator>&a;</dc:creator></x>'
    assert read_photo(encode_file(PIXELS, "WEBP", xmp=packet.encode(encoding))).credits.artist == b""


def test_read_xmp_parses_only_first_mebibyte():
    packet = b'<x xmlns:d="%b"><d:creator>Ann</d:creator>%b<d:rights>Late</d:rights></x>'
    credits = read_photo(encode_file(PIXELS, "WEBP", xmp=packet % (DUBLIN_CORE, b" " * (1 << 20)))).credits
    assert (credits.artist, credits.copyright) == (b"Ann", b"")


def test_read_large_profile_is_applied_and_not_cached():
    profile = build_rgb_profile(DISPLAY_P3)
    expected = read_photo(encode_file(PIXELS, "TIFF", icc_profile=profile)).pixels
    data = encode_file(PIXELS, "TIFF", icc_profile=profile + bytes(5 << 20))
    tracemalloc.start()
    try:
        pixels = read_photo(data).pixels
        gc.collect()
        retained_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert retained_bytes < 1 << 20
    assert np.array_equal(pixels, expected)
