import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from tests.support.image_file_builders import (
    build_exif,
    build_png_chunk,
    encode_file,
    encode_tiff,
)
from tests.support.image_file_variants import COLOUR_VARIANTS, GREY_PIXELS, MOTION_CLIP, RGB_PIXELS
from tinct import TinctError
from tinct.photo import Limits, read_header, read_photo

# pytest replaces the filter that the reader sets.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIC", "TIFF", "GIF"]


def capture_read_error(data, reader=read_photo, **options):
    with pytest.raises(TinctError) as caught:
        reader(data, **options)
    return caught.value


def make_file_with_declared_size(format, width, height):
    """Return a small file whose header declares `width` and `height`."""
    data = bytearray(encode_file(RGB_PIXELS, format, **({"exif": b"x"} if format == "WEBP" else {})))
    match format:
        case "JPEG":
            struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
        case "PNG":
            data[8:33] = build_png_chunk(b"IHDR", struct.pack(">II", width, height) + data[24:29])
        case "WEBP":
            data[24:30] = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
        case "AVIF" | "HEIC":
            struct.pack_into(">II", data, data.index(b"ispe") + 8, width, height)
        case "TIFF":
            struct.pack_into("<I", data, 18, width)
            struct.pack_into("<I", data, 30, height)
        case "GIF":
            struct.pack_into("<HH", data, 6, width, height)
    return bytes(data)


@pytest.mark.parametrize("edge", [14_500, 20_000, 60_000])
@pytest.mark.parametrize("format", FORMATS)
def test_read_header_over_max_pixels_raises_with_size_and_limit(format, edge):
    error = capture_read_error(make_file_with_declared_size(format, edge, edge), read_header)
    assert error.reason == "PHOTO_TOO_LARGE"
    assert error.metadata == {"size": str(edge * edge), "limit": "210000000"}
    assert f"{edge}×{edge}" in error.message


def test_read_photo_over_max_edge_raises():
    assert capture_read_error(make_file_with_declared_size("PNG", 1, 100_000_000)).reason == "PHOTO_TOO_LARGE"


def test_read_photo_custom_limits_are_inclusive():
    data = encode_file(RGB_PIXELS, "PNG")
    assert read_photo(data, Limits(max_bytes=len(data), max_pixels=60_000)).size == (300, 200)
    assert capture_read_error(data, limits=Limits(max_pixels=59_999)).reason == "PHOTO_TOO_LARGE"
    assert capture_read_error(data, limits=Limits(max_bytes=len(data) - 1)).metadata["size"] == str(len(data))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "variant", ["progressive JPEG", "16-bit PNG", "WebP", "AVIF", "HEIC", "16-bit CIELab TIFF", "animated GIF"]
)
def test_read_photo_within_limits_increases_pillow_limit(variant, monkeypatch):
    data = COLOUR_VARIANTS[variant]()
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert read_photo(data).size == (300, 200)
    assert Image.MAX_IMAGE_PIXELS <= 180_000


def test_suggest_oversized_file_is_rejected_in_bounded_memory_and_time(tmp_path):
    for format in FORMATS:
        (tmp_path / format).write_bytes(make_file_with_declared_size(format, 15_000, 15_000))
    with (tmp_path / "long").open("wb") as file:
        file.truncate(10 << 30)
    script = """
import pathlib, resource, sys, psutil, tinct, tinct_embedded
client = tinct_embedded.connect()
max_address_bytes = psutil.Process().memory_info().vms + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (max_address_bytes, resource.RLIM_INFINITY))
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        client.suggest(path)
    except tinct.TinctError as error:
        print(error.reason)
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert (result.stdout.split(), result.stderr) == (["PHOTO_TOO_LARGE"] * 8, "")


@pytest.mark.parametrize("options", [{}, {"max_edge": 30}, {"min_edge": 20}])
@pytest.mark.parametrize("fraction", [0.001, 0.3, 0.9])
@pytest.mark.parametrize("format", FORMATS)
def test_read_truncated_file_raises(format, fraction, options):
    data = encode_file(RGB_PIXELS, format)
    assert capture_read_error(data[: int(len(data) * fraction)], **options).reason == "PHOTO_UNREADABLE"


@pytest.mark.parametrize("options", [{}, {"max_edge": 30}])
@pytest.mark.parametrize(
    "ending", [b"\xff\xd9", b"\xff\xd9" + MOTION_CLIP, bytes(50_000)], ids=["end", "clip", "zeros"]
)
@pytest.mark.parametrize(
    "image", [RGB_PIXELS, GREY_PIXELS, Image.fromarray(RGB_PIXELS).convert("CMYK")], ids=["RGB", "L", "CMYK"]
)
@pytest.mark.parametrize("restart_rows", [0, 1])
def test_read_truncated_jpeg_with_end_marker_or_padding_raises(image, restart_rows, ending, options):
    data = encode_file(image, "JPEG", restart_marker_rows=restart_rows)
    assert capture_read_error(data[: len(data) // 2] + ending, **options).reason == "PHOTO_UNREADABLE"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_read_truncated_file_with_load_truncated_images_raises(format, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = encode_file(RGB_PIXELS, format)
    assert capture_read_error(data[: len(data) // 2]).reason == "PHOTO_UNREADABLE"


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_read_complete_jpeg_with_grey_rows_succeeds(options):
    pixels = RGB_PIXELS.copy()
    pixels[96:] = 128
    assert (read_photo(encode_file(pixels, "JPEG", **options)).pixels[-1, :, :3] == 128).all()


@pytest.mark.parametrize(("colour_type", "channel_count"), [(0, 1), (2, 3), (6, 4)])
def test_read_png_with_missing_rows_raises(colour_type, channel_count):
    header = build_png_chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 8, colour_type, 0, 0, 0))
    rows = build_png_chunk(b"IDAT", zlib.compress((b"\0" + b"\xc0" * 8 * channel_count) * 4))
    assert (
        capture_read_error(b"\x89PNG\r\n\x1a\n" + header + rows + build_png_chunk(b"IEND", b"")).reason
        == "PHOTO_UNREADABLE"
    )


def test_read_png_with_corrupt_palette_raises():
    data = bytearray(COLOUR_VARIANTS["palette PNG"]())
    data[data.index(b"PLTE") + 10] ^= 0x80
    assert capture_read_error(bytes(data)).reason == "PHOTO_UNREADABLE"


@pytest.mark.parametrize(("photometric", "sample_count"), [("cielab", 4), ("separated", 5), ("minisblack", 2)])
def test_read_modeless_tiff_with_truncated_strip_raises(photometric, sample_count):
    samples = np.random.default_rng(0).integers(0, 1 << 16, (60, 50, sample_count), "u2")
    data = encode_tiff(samples, photometric=photometric, extrasamples=["unassalpha"], compression="zlib")
    assert read_photo(data).size == (50, 60)
    assert capture_read_error(data[:-900]).reason == "PHOTO_UNREADABLE"


UNSUPPORTED_FILES = [
    ("empty", lambda: b""),
    ("not a photo", lambda: b"%PDF-1.7"),
    ("not a photo", lambda: MOTION_CLIP),
    ("floating-point", lambda: encode_tiff(RGB_PIXELS.astype("f4"), photometric="rgb")),
    ("floating-point", lambda: encode_tiff(GREY_PIXELS.astype("f4"))),
    ("32-bit", lambda: encode_tiff(GREY_PIXELS.astype("u4"))),
    ("camera raw", lambda: encode_tiff(RGB_PIXELS, extratags=[(50706, "B", 4, (1, 4, 0, 0))])),
]


@pytest.mark.parametrize(("cause", "make_file"), UNSUPPORTED_FILES)
def test_read_header_unsupported_file_names_cause(cause, make_file):
    error = capture_read_error(make_file(), read_header)
    assert error.reason == "PHOTO_UNREADABLE"
    assert cause in error.message


@pytest.mark.parametrize("format", FORMATS)
def test_read_corrupt_header_returns_photo_or_raises_tinct_error(format):
    extras = {"exif": build_exif(Orientation=6, Artist="A").tobytes()} if format != "GIF" else {}
    data, random, outcomes = encode_file(RGB_PIXELS[:24, :40], format, **extras), np.random.default_rng(0), set()
    for _ in range(60):
        corrupt = np.frombuffer(data, "u1").copy()
        corrupt[random.integers(0, min(len(data), 600), 2)] = random.integers(0, 256, 2)
        try:
            outcomes.add(read_photo(corrupt.tobytes(), Limits(max_pixels=100_000), max_edge=16).pixels.shape[2])
        except TinctError as error:
            outcomes.add(error.reason)
    assert outcomes <= {4, "PHOTO_UNREADABLE", "PHOTO_TOO_LARGE"}
