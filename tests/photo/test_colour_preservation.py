"""Wide gamut, high bit depth, PQ and HLG through looks."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

from tests.support import images
from tests.support.hdr_file_builders import decode_high_bit_depth, encode_high_bit_depth
from tests.support.image_file_builders import (
    ADOBE_RGB,
    DISPLAY_P3,
    SRGB,
    build_grey_profile,
    build_rgb_profile,
    convert_from_srgb,
    decode_srgb,
    encode_file,
    encode_tiff,
    insert_png_chunk,
    invert_orientation,
    replace_nclx,
)
from tinct.errors import TinctError
from tinct.photo import Limits, Preservation, header, read_photo
from tinct.server.request_cost import estimate_request_cost
from tinct.v1 import photo_pb2
from tinct.v1.gateway_pb2 import ApplyLookRequest

PIXELS = np.ascontiguousarray(images.astronaut()[:256:2, 100:356:2])
GREEN = np.full((64, 64, 3), (0, 255, 0), np.uint8)
P3_PROFILE = build_rgb_profile(DISPLAY_P3)
PROPHOTO = np.array([[0.7977, 0.1352, 0.0313], [0.2880, 0.7119, 0.0001], [0, 0, 0.8249]])
RAMP = np.arange(65536, dtype=np.uint16).reshape(256, 256, 1).repeat(3, axis=2)
KEEP_ALL_BITS = Preservation(keeps_colour=True, output_format=photo_pb2.IMAGE_FORMAT_PNG)


@pytest.fixture(scope="module")
def recipe(client):
    return client.apply(encode_file(PIXELS, "PNG"), reference=encode_file(images.coffee(), "JPEG")).recipe


def get_profile(data):
    import pillow_heif

    image = pillow_heif.open_heif(data) if data[8:12] in {b"heic", b"heix"} else Image.open(io.BytesIO(data))
    return image.info.get("icc_profile")


def convert_colours(samples, profile, target="srgb"):
    """Return `samples` in the named `target` space, from 0 to 255 and not clipped, according to Little CMS."""
    colours = np.float32(samples[..., :3] / np.iinfo(samples.dtype).max)
    return 255 * imagecodecs.cms_transform(colours, profile, imagecodecs.cms_profile(target))


@pytest.mark.parametrize("format", ["jpeg", "png", "webp", "avif", "heic", "tiff"])
def test_apply_at_zero_strength_keeps_p3_green_and_profile(client, recipe, format):
    data = encode_file(GREEN, "PNG", icc_profile=P3_PROFILE)
    result = client.apply(data, recipe=recipe, strength=0, format=format).image
    pixels = decode_high_bit_depth(result, "HEIC")[0] if format == "heic" else images.decode_image(result)
    assert np.abs(pixels.astype(int) - GREEN).max() <= 3
    assert get_profile(result) == P3_PROFILE


def test_srgb_results_clip_p3_green_and_have_no_profile(client, recipe):
    data = encode_file(GREEN, "PNG", icc_profile=P3_PROFILE)
    assert get_profile(client.suggest(data, count=1)[0].image) is None
    assert get_profile(client.apply(data, recipe=recipe, colour_space="srgb").image) is None


@pytest.mark.parametrize(("matrix", "gamma"), [(DISPLAY_P3, None), (ADOBE_RGB, 2.2), (PROPHOTO, 1.8), (PROPHOTO, 1.0)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_look_in_source_space_matches_srgb_look(client, recipe, matrix, gamma, dtype):
    profile = build_rgb_profile(matrix, (gamma,) * 3)
    samples = imagecodecs.cms_transform(PIXELS, imagecodecs.cms_profile("srgb"), profile, outdtype=dtype)
    data = imagecodecs.png_encode(samples, iccprofile=profile)
    result = imagecodecs.png_decode(client.apply(data, recipe=recipe, format="png").image)
    srgb_input = convert_colours(samples, profile).round().clip(0, 255).astype(np.uint8)
    expected = client.apply(encode_file(srgb_input, "PNG"), recipe=recipe, format="png").image
    assert result.dtype == dtype
    tolerance = 2.5 if (gamma, dtype) == (1.0, np.uint8) else 1  # 8 linear bits quantise the shadows
    assert (
        images.compute_delta_e(convert_colours(result, profile).round().clip(0, 255).astype("u1"), expected) < tolerance
    )


def test_fitted_recipe_is_same_in_both_colour_spaces(client):
    data = encode_file(convert_from_srgb(PIXELS, DISPLAY_P3), "JPEG", icc_profile=P3_PROFILE)
    first, second = (client.suggest(data, count=2, colour_space=space) for space in ("srgb", "source"))
    assert [look.recipe for look in first] == [look.recipe for look in second]


def test_look_is_smooth_and_not_clipped_beyond_srgb(client, recipe):
    ramp = np.linspace((160, 200, 160), (0, 200, 0), 161).round().astype(np.uint8)[None].repeat(16, axis=0)
    data = encode_file(ramp, "PNG", icc_profile=P3_PROFILE)
    result = images.decode_image(client.apply(data, recipe=recipe, strength=0.3, format="png").image)
    assert np.abs(np.diff(result[0].astype(int), axis=0)).max() <= 4
    assert convert_colours(result, P3_PROFILE, "linearrgb")[0, -1, 0] < -5


def test_monochrome_look_leaves_no_colour_beyond_srgb(client):
    pixels = np.concatenate([PIXELS[:64], np.tile(GREEN, (1, 2, 1))])
    reference = encode_file(np.dstack([images.coffee()[..., 1]] * 3), "JPEG")
    result = client.apply(encode_file(pixels, "PNG", icc_profile=P3_PROFILE), reference=reference, format="png")
    assert np.ptp(images.decode_image(result.image)[-1, -1]) <= 3


DECLARED_SPACES = {
    "AVIF code points": (lambda: replace_nclx(encode_file(GREEN, "AVIF", quality=100), 12, 13), "displayp3"),
    "cICP over iCCP": (
        lambda: insert_png_chunk(
            encode_file(GREEN, "PNG", icc_profile=build_rgb_profile(ADOBE_RGB)), b"cICP", bytes([12, 13, 0, 1])
        ),
        "displayp3",
    ),
    "iCCP over unspecified cICP": (
        lambda: insert_png_chunk(encode_file(GREEN, "PNG", icc_profile=P3_PROFILE), b"cICP", bytes([2, 2, 0, 1])),
        "displayp3",
    ),
    "Rec. 2020": (lambda: insert_png_chunk(encode_file(GREEN, "PNG"), b"cICP", bytes([9, 1, 0, 1])), "rec2020"),
    "display profile with a serial number": (
        lambda: encode_file(GREEN, "PNG", icc_profile=build_rgb_profile(DISPLAY_P3, extra={b"mmod": b"mmodSECRET"})),
        "displayp3",
    ),
}


@pytest.mark.parametrize("name", DECLARED_SPACES)
def test_read_builds_profile_for_declared_space(name):
    make_file, expected_space = DECLARED_SPACES[name]
    photo = read_photo(make_file(), preservation=KEEP_ALL_BITS)
    assert b"SECRET" not in photo.profile
    expected = convert_colours(GREEN, imagecodecs.cms_profile(expected_space), "linearrgb")
    assert np.abs(convert_colours(photo.pixels, photo.profile, "linearrgb") - expected).max() < 3


@pytest.mark.parametrize("input_format", ["PNG", "TIFF"])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_apply_at_zero_strength_keeps_16_bit_ramp(client, recipe, input_format, format):
    data = encode_high_bit_depth(RAMP, input_format, icc_profile=P3_PROFILE)
    result = client.apply(data, recipe=recipe, strength=0, format=format.lower()).image
    assert np.array_equal(decode_high_bit_depth(result, format)[0], RAMP)


def test_look_of_16_bit_ramp_has_16_bit_precision(client, recipe):
    result = client.apply(encode_high_bit_depth(RAMP, "PNG"), recipe=recipe, format="png").image
    levels = imagecodecs.png_decode(result)[..., 1].ravel().astype(int)
    assert len(np.unique(levels)) > 30_000
    assert np.abs(np.diff(levels)).max() <= 8


@pytest.mark.parametrize("format", ["AVIF", "HEIC"])
@pytest.mark.parametrize("has_alpha", [False, True])
def test_apply_keeps_10_bits(client, recipe, format, has_alpha):
    ramp = (np.arange(1024, dtype=np.uint16) << 6)[None, :, None].repeat(64, axis=0).repeat(3 + has_alpha, axis=2)
    result = client.apply(encode_high_bit_depth(ramp, format), recipe=recipe, strength=0, format=format.lower())
    samples, bit_depth = decode_high_bit_depth(result.image, format)
    assert bit_depth == 10
    assert np.abs(samples.astype(int) - (ramp >> 6)).mean() < 1
    assert np.array_equal(samples[..., 3:], ramp[..., 3:] >> 6)


@pytest.mark.parametrize("options", [{"colour_space": "srgb", "format": "png"}, {"format": "webp"}, {}])
def test_16_bit_input_gives_8_bits_where_result_has_no_more(client, recipe, options):
    result = client.apply(encode_high_bit_depth(RAMP, "PNG"), recipe=recipe, strength=0, **options).image
    assert imagecodecs.imread(result).dtype == np.uint8
    assert np.abs(images.decode_image(result) - RAMP / 257).mean() < 1


RGBA_16 = np.random.default_rng(0).integers(20_000, 65_536, (24, 32, 4)).astype(np.uint16)
OPAQUE_16 = np.dstack([RGBA_16[..., :3], np.full((24, 32), 65535, np.uint16)])
PREMULTIPLIED_16 = np.dstack([np.rint(RGBA_16[..., :3] * (RGBA_16[..., 3:] / 65535)), RGBA_16[..., 3]]).astype("u2")
LAYOUTS_16 = {
    "RGBA PNG": (lambda: imagecodecs.png_encode(RGBA_16), RGBA_16),
    "grey and alpha PNG": (lambda: imagecodecs.png_encode(RGBA_16[..., 2:].copy()), RGBA_16[..., [2, 2, 2, 3]]),
    "grey TIFF": (lambda: encode_tiff(RGBA_16[..., 0]), OPAQUE_16[..., [0, 0, 0, 3]]),
    "grey and alpha TIFF": (
        lambda: encode_tiff(RGBA_16[..., 2:], photometric="minisblack", extrasamples=["unassalpha"]),
        RGBA_16[..., [2, 2, 2, 3]],
    ),
    "planar TIFF": (
        lambda: encode_tiff(RGBA_16[..., :3].transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
        OPAQUE_16,
    ),
    "tiled big-endian LZW TIFF": (
        lambda: encode_tiff(RGBA_16, photometric="rgb", tile=(16, 16), byteorder=">", compression="lzw"),
        RGBA_16,
    ),
    "premultiplied TIFF": (lambda: encode_tiff(PREMULTIPLIED_16, photometric="rgb", extrasamples=[1]), RGBA_16),
    "TIFF with a spare channel": (lambda: encode_tiff(RGBA_16, photometric="rgb", extrasamples=[0]), OPAQUE_16),
    "rotated TIFF": (
        lambda: encode_tiff(
            invert_orientation(RGBA_16, 6), photometric="rgb", extratags=[(Base.Orientation, "H", 1, 6)]
        ),
        RGBA_16,
    ),
}


@pytest.mark.parametrize("name", LAYOUTS_16)
def test_read_16_bit_layout_keeps_samples(name):
    make_file, expected = LAYOUTS_16[name]
    assert np.abs(read_photo(make_file(), preservation=KEEP_ALL_BITS).pixels.astype(int) - expected).max() <= 2


def test_read_reduced_16_bit_alpha_excludes_transparent_colours():
    samples = np.zeros((32, 32, 4), np.uint16)
    samples[:, ::2], samples[:, 1::2] = (1001, 2002, 3003, 65535), (65535, 65535, 65535, 0)
    pixels = read_photo(imagecodecs.png_encode(samples), max_edge=8, preservation=KEEP_ALL_BITS).pixels
    assert np.abs(pixels - np.array([1001, 2002, 3003, 32768])).max() <= 2


def test_read_16_bit_grey_profile_converts_with_16_bit_precision():
    data = encode_tiff(RAMP[..., 0], iccprofile=build_grey_profile(1.8))
    levels = read_photo(data, preservation=KEEP_ALL_BITS).pixels[..., 1]
    assert np.abs(decode_srgb(levels / 65535) - (RAMP[..., 0] / 65535) ** 1.8).max() < 0.002
    assert len(np.unique(levels)) > 10_000


@pytest.mark.parametrize("format", ["PNG", "TIFF", "AVIF", "HEIC"])
def test_read_truncated_high_bit_depth_file_raises(format):
    data = encode_high_bit_depth(np.tile(RGBA_16[..., :3], (4, 4, 1)), format)
    with pytest.raises(TinctError) as error:
        read_photo(data[: len(data) * 3 // 4], preservation=KEEP_ALL_BITS)
    assert error.value.reason == "PHOTO_UNREADABLE"


def test_read_10_bit_avif_with_frame_larger_than_its_item_raises():
    data = bytearray(encode_high_bit_depth(np.zeros((1024, 1024, 3)), "AVIF"))
    offset = data.index(b"ispe") + 8
    data[offset : offset + 8] = (64).to_bytes(4) * 2
    with pytest.raises(TinctError) as error:
        read_photo(bytes(data), preservation=KEEP_ALL_BITS)
    assert error.value.reason == "PHOTO_UNREADABLE"


def test_read_over_16_bit_pixel_limit_gives_8_bits(monkeypatch):
    monkeypatch.setattr(header, "MAX_16_BIT_PIXELS", RAMP[..., 0].size - 1)
    assert read_photo(encode_high_bit_depth(RAMP, "PNG"), preservation=KEEP_ALL_BITS).pixels.dtype == np.uint8


@pytest.mark.parametrize(("transfer", "format", "factor"), [(13, "JPEG", 1), (13, "PNG", 3), (16, "JPEG", 3)])
def test_request_cost_counts_16_bit_pixels_three_times(transfer, format, factor):
    data = encode_high_bit_depth(RAMP, "PNG", transfer=transfer)
    request = ApplyLookRequest(photo=data, output={"format": f"IMAGE_FORMAT_{format}"})
    assert estimate_request_cost(request, Limits()) == len(data) + factor * 256 * 256


# Black, middle grey, reference white (ITU-R BT.2408), 1,000 nits for HLG or 4,000 for PQ.
HDR_SIGNALS = {16: (0, 0.38, 0.58, 0.9), 18: (0, 0.38, 0.75, 1)}
# 26 of 203 nits is not compressed, and reference white is 0.75 in linear light.
EXPECTED_SDR_LEVELS = (0, 100, 225, 251)


@pytest.mark.parametrize("transfer", HDR_SIGNALS)
@pytest.mark.parametrize("format", ["PNG", "AVIF", "HEIC"])
def test_read_hdr_is_tone_mapped(format, transfer):
    samples = np.repeat(np.multiply(HDR_SIGNALS[transfer], 65535), 16)[None, :, None] * np.ones((64, 1, 3))
    photo = read_photo(encode_high_bit_depth(samples, format, primaries=9, transfer=transfer))
    assert np.abs(photo.pixels[32, 8::16, :3].T - np.array(EXPECTED_SDR_LEVELS)).max() <= 3


@pytest.mark.parametrize(
    ("transfer", "profile"),
    [
        (16, build_rgb_profile(SRGB, name="ITUR_2100_PQ_FULL")),
        (18, build_rgb_profile(SRGB, extra={b"cicp": b"cicp\0\0\0\0" + bytes([9, 18, 0, 1])})),
    ],
    ids=["description", "cicp tag"],
)
def test_apply_hdr_profile_is_tone_mapped_and_replaced(client, recipe, transfer, profile):
    pixels = np.rint(np.multiply(HDR_SIGNALS[transfer], 255)).astype(np.uint8)[None, :, None].repeat(3, axis=2)
    result = client.apply(
        encode_file(pixels, "PNG", icc_profile=profile), recipe=recipe, strength=0, format="png"
    ).image
    levels = convert_colours(images.decode_image(result), get_profile(result)).round()
    assert np.abs(levels[0].T - np.array(EXPECTED_SDR_LEVELS)).max() <= 3
