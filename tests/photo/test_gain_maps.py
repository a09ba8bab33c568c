"""Gain maps through looks, checked with libultrahdr."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from tests.support import hdr_file_builders as builders
from tests.support import images
from tests.support.hdr_file_builders import HEADROOM, decode_gains, has_gain_map
from tests.support.image_file_builders import DISPLAY_P3, build_exif, build_rgb_profile, encode_file, invert_orientation
from tinct.photo import Preservation, encode_photo, read_photo
from tinct.v1.photo_pb2 import Output

PIXELS = np.ascontiguousarray(images.coffee()[:384:3, :576:3] // 2 + 64)  # (128, 192, 3)
GAINS = np.zeros((64, 96), np.uint8)
GAINS[:32, :48] = 255
BRIGHT_REGION, NEUTRAL_REGION = np.s_[8:56, 8:88], np.s_[72:, :]


def _make_rotated_jpeg(orientation):
    pixels, gains = (invert_orientation(image, orientation) for image in (PIXELS, GAINS))
    return builders.encode_ultra_hdr(pixels, gains, exif=build_exif(Orientation=orientation))


def _make_rotated_heif(format, **options):
    pixels, gains = (invert_orientation(image, 8) for image in (PIXELS, GAINS))
    return builders.encode_heif_with_gain_map(pixels, gains, format, quarter_turns=1, **options)


GAIN_MAP_FILES = {
    "ISO JPEG": lambda: builders.encode_ultra_hdr(PIXELS, GAINS),
    "Display P3 JPEG": lambda: builders.encode_ultra_hdr(PIXELS, GAINS, icc_profile=build_rgb_profile(DISPLAY_P3)),
    "rotated JPEG": lambda: _make_rotated_jpeg(6),
    "mirrored JPEG": lambda: _make_rotated_jpeg(2),
    "Adobe JPEG": lambda: builders.encode_adobe_gain_map_jpeg(PIXELS, np.dstack([GAINS] * 3)),
    "progressive gain map": lambda: builders.encode_adobe_gain_map_jpeg(PIXELS, GAINS, progressive=True),
    "Apple JPEG": lambda: builders.encode_apple_gain_map_jpeg(PIXELS, GAINS),
    "ISO AVIF": lambda: _make_rotated_heif("AVIF"),
    "ISO HEIC": lambda: _make_rotated_heif("HEIC"),
    "Apple HEIC": lambda: _make_rotated_heif("HEIC", is_iso=False, is_apple=True),
    "Apple and ISO HEIC": lambda: _make_rotated_heif("HEIC", is_apple=True),
}


def transcode_photo(data, **options):
    return encode_photo(read_photo(data, preservation=Preservation(keeps_colour=True), **options), Output()).data


@pytest.mark.parametrize("name", GAIN_MAP_FILES)
def test_apply_keeps_headroom_and_position_of_gain_map(client, name):
    result = client.apply(GAIN_MAP_FILES[name](), style="auto").image
    gains = decode_gains(result)
    assert imagecodecs.ultrahdr_info(result)["hdr_capacity_max"] == pytest.approx(HEADROOM, rel=0.01)
    assert gains[BRIGHT_REGION].mean() == pytest.approx(HEADROOM, rel=0.03)
    assert gains[NEUTRAL_REGION].mean() == pytest.approx(1, rel=0.03)


def test_result_signals_gain_map_in_xmp_for_readers_without_iso_support():
    result = transcode_photo(GAIN_MAP_FILES["ISO JPEG"]()).replace(b"urn:iso:std", b"urn:xxx:std")
    assert decode_gains(result)[BRIGHT_REGION].mean() == pytest.approx(HEADROOM, rel=0.03)


def test_reduced_result_has_reduced_gain_map():
    result = transcode_photo(GAIN_MAP_FILES["ISO JPEG"](), max_edge=48)
    assert imagecodecs.ultrahdr_info(result)["gainmap_shape"] == (32, 48)
    assert decode_gains(result)[2:14, 2:22].mean() == pytest.approx(HEADROOM, rel=0.03)


def test_result_over_libultrahdr_edge_limit_keeps_gain_map():
    pixels, gains = np.full((32, 16_320, 3), 128, np.uint8), np.full((8, 4080), 255, np.uint8)
    result = Image.open(io.BytesIO(transcode_photo(builders.encode_adobe_gain_map_jpeg(pixels, gains))))
    [_, entry] = result._getmp()[0xB002]
    result.fp.seek(result.info["mpoffset"] + entry["DataOffset"])
    assert np.array_equal(images.decode_image(result.fp.read(), "L"), gains)


def test_suggest_and_srgb_results_have_no_gain_map(client):
    data = GAIN_MAP_FILES["ISO JPEG"]()
    assert not has_gain_map(client.suggest(data, count=1)[0].image)
    assert not has_gain_map(client.apply(data, style="auto", colour_space="srgb", metadata="all").image)
    assert all(has_gain_map(look.image) for look in client.suggest(data, count=2, colour_space="source"))


def test_monochrome_look_has_no_colour_in_hdr(client):
    data = builders.encode_adobe_gain_map_jpeg(PIXELS, np.dstack([GAINS, GAINS // 2, 0 * GAINS]))
    grey_reference = encode_file(np.dstack([PIXELS[..., 1]] * 3)[::-1], "PNG")
    gains = decode_gains(client.apply(data, reference=grey_reference).image)[BRIGHT_REGION].mean(axis=(0, 1))
    assert gains == pytest.approx([4 ** (0.2126 + 0.7152 / 2)] * 3, rel=0.03)
    assert decode_gains(client.apply(data, style="auto").image)[BRIGHT_REGION].mean(axis=(0, 1)) == pytest.approx(
        [4, 2, 1], rel=0.05
    )


def test_gain_map_metadata_and_trailer_are_not_copied():
    data = builders.encode_adobe_gain_map_jpeg(PIXELS, GAINS, exif=build_exif(Model="SECRET"), comment="SECRET")
    result = transcode_photo(data + b"SECRET")
    assert has_gain_map(result)
    assert b"SECRET" not in result


UNUSABLE_GAIN_MAPS = {
    "truncated": lambda: builders.encode_adobe_gain_map_jpeg(PIXELS, PIXELS)[:-2000],
    "another aspect ratio": lambda: builders.encode_adobe_gain_map_jpeg(PIXELS, GAINS.T.copy()),
    "far larger than the photo": lambda: builders.encode_adobe_gain_map_jpeg(PIXELS, np.zeros((1000, 1500), np.uint8)),
    "no headroom": lambda: GAIN_MAP_FILES["Adobe JPEG"]().replace(b'CapacityMax="2"', b'CapacityMax="0"'),
    "HDR base": lambda: GAIN_MAP_FILES["Adobe JPEG"]().replace(
        b'hdrgm:OffsetSDR="0" hdrgm:OffsetHDR="0"', b'hdrgm:BaseRenditionIsHDR="True"'.ljust(39)
    ),
}


@pytest.mark.parametrize("name", UNUSABLE_GAIN_MAPS)
def test_unusable_gain_map_is_ignored(name):
    result = transcode_photo(UNUSABLE_GAIN_MAPS[name]())
    assert not has_gain_map(result)
    assert result == transcode_photo(encode_file(PIXELS, "JPEG"))
