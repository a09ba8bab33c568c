"""The AVIF crop box, JPEG files without an end marker, and the default output format."""

import numpy as np
import pytest

from tests.support import images
from tests.support.hdr_file_builders import encode_cropped_avif
from tests.support.image_file_builders import encode_file
from tinct.errors import TinctError
from tinct.photo import Limits, get_output_format, read_header, read_photo
from tinct.server.request_cost import estimate_request_cost
from tinct.v1.gateway_pb2 import ApplyLookRequest
from tinct.v1.photo_pb2 import Output

PIXELS = np.ascontiguousarray(images.coffee()[::4, ::4])  # (100, 150, 3)
TRAILERS = {
    "nothing": b"",
    "zeros": bytes(5000),
    "a motion clip": b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(50_000) + b"SEFT",
    "another JPEG": encode_file(PIXELS[:16, :16], "JPEG"),
}
JPEG_OPTIONS = [{}, {"progressive": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_read_avif_applies_crop_box_before_rotation(quarter_turns):
    data = encode_cropped_avif(PIXELS, 30, 10, 61, 40, quarter_turns)
    expected = np.rot90(PIXELS[10:50, 30:91], quarter_turns)
    header = read_header(data)
    assert (header.height, header.width) == expected.shape[:2]
    assert np.abs(read_photo(data).pixels[..., :3] - expected.astype(int)).mean() < 2
    assert max(read_photo(data, max_edge=20).size) == 20


def test_read_avif_ignores_crop_box_outside_image():
    assert read_photo(encode_cropped_avif(PIXELS, 120, 10, 61, 40)).size == (150, 100)


def test_cropped_avif_costs_and_is_limited_by_its_coded_size():
    data = encode_cropped_avif(PIXELS, 0, 0, 8, 8)
    assert estimate_request_cost(ApplyLookRequest(photo=data), Limits()) == len(data) + 150 * 100
    with pytest.raises(TinctError) as error:
        read_header(data, Limits(max_pixels=1000))
    assert error.value.reason == "PHOTO_TOO_LARGE"


@pytest.mark.parametrize("options", JPEG_OPTIONS)
@pytest.mark.parametrize("trailer", TRAILERS)
def test_read_jpeg_without_end_marker_requires_all_rows(trailer, options):
    data = encode_file(PIXELS, "JPEG", **options)
    for max_edge in 0, 30:
        actual, expected = (read_photo(one, max_edge=max_edge) for one in (data[:-2] + TRAILERS[trailer], data))
        assert np.array_equal(actual.pixels, expected.pixels)
    with pytest.raises(TinctError) as error:
        read_photo(data[: len(data) * 2 // 3] + TRAILERS[trailer])
    assert error.value.reason == "PHOTO_UNREADABLE"


def test_read_jpeg_with_grey_corner_and_no_end_marker_succeeds():
    assert read_photo(encode_file(np.full((32, 32, 3), 128, np.uint8), "JPEG")[:-2]).size == (32, 32)


@pytest.mark.parametrize(
    ("format", "options", "expected_format"),
    [
        ("WEBP", {}, "WEBP"),
        ("AVIF", {"quality": 100}, "WEBP"),
        ("HEIC", {"quality": -1}, "WEBP"),
        ("WEBP", {"lossless": True}, "PNG"),
        ("PNG", {}, "PNG"),
        ("TIFF", {}, "PNG"),
    ],
)
def test_default_format_depends_on_transparency_and_compression(format, options, expected_format):
    pixels = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    assert get_output_format(read_photo(encode_file(pixels, format, **options)), Output()) == "JPEG"
    pixels[0, 0, 3] = 0
    assert get_output_format(read_photo(encode_file(pixels, format, **options)), Output()) == expected_format


def test_read_header_accepts_200_megapixel_phone_photo():
    data = bytearray(encode_file(PIXELS, "JPEG"))
    offset = data.index(b"\xff\xc0") + 5
    data[offset : offset + 4] = (12_288).to_bytes(2) + (16_384).to_bytes(2)
    assert read_header(bytes(data)).width == 16_384
