import io

import numpy as np
import pytest
from PIL import Image

from tests.support.costly_image_files import END_OF_IMAGE, find_scan_offsets, make_sequential_jpeg
from tests.support.image_file_builders import encode_file
from tests.support.image_file_variants import MOTION_CLIP, RGB_PIXELS
from tinct import TinctError
from tinct.photo import read_photo

ENCODINGS = pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {}),
        ("RGB", {"subsampling": 0, "quality": 40}),
        ("RGB", {"restart_marker_rows": 1}),
        ("RGB", {"restart_marker_blocks": 7}),
        ("L", {}),
        ("CMYK", {}),
    ],
    ids=str,
)


def encode_progressive(mode, options):
    return encode_file(Image.fromarray(RGB_PIXELS[:75, :101]).convert(mode), "JPEG", progressive=True, **options)


def get_error_reason(data, **options):
    try:
        read_photo(data, **options)
    except TinctError as error:
        return error.reason
    return None


@ENCODINGS
@pytest.mark.parametrize("trailer", [b"", MOTION_CLIP], ids=["end", "clip"])
def test_read_truncated_progressive_jpeg_with_end_marker_raises(mode, options, trailer):
    data = encode_progressive(mode, options)
    scan_offsets = find_scan_offsets(data)
    # The last bytes hold the lowest bit of a few blocks, and the decoder's lookahead hides their loss.
    lengths = {*range(len(data) // 20, scan_offsets[-1], 37), *scan_offsets, *range(scan_offsets[-1], len(data) - 24)}
    reasons = {length: get_error_reason(data[:length] + END_OF_IMAGE + trailer) for length in lengths}
    assert {length: reason for length, reason in reasons.items() if reason != "PHOTO_UNREADABLE"} == {}


@pytest.mark.parametrize("options", [{"max_edge": 12}, {"min_edge": 9}])
def test_read_reduced_progressive_jpeg_truncated_in_last_scan_raises(options):
    data = encode_progressive("RGB", {})
    assert get_error_reason(data, **options) is None
    assert get_error_reason(data[:-100] + END_OF_IMAGE, **options) == "PHOTO_UNREADABLE"


@ENCODINGS
@pytest.mark.parametrize(
    "ending",
    [END_OF_IMAGE, END_OF_IMAGE + MOTION_CLIP, END_OF_IMAGE + bytes(99), b"\0\0\xff\xff" + END_OF_IMAGE],
    ids=["end", "clip", "zeros", "fill"],
)
def test_read_complete_progressive_jpeg_matches_pillow(mode, options, ending):
    data = encode_progressive(mode, options)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    assert np.array_equal(read_photo(data[:-2] + ending).pixels[..., :3], expected)


def test_read_sequential_multi_scan_jpeg_requires_every_complete_scan():
    data = make_sequential_jpeg([1, 2, 3])
    assert np.array_equal(read_photo(data).pixels[..., :3], np.asarray(Image.open(io.BytesIO(data))))
    assert get_error_reason(make_sequential_jpeg([1, 2])) == "PHOTO_UNREADABLE"
    assert get_error_reason(data[:-500] + END_OF_IMAGE) == "PHOTO_UNREADABLE"
