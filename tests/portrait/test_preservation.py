"""Wide gamut, 16 bits, gain maps and metadata through portraits."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from tests.support import images
from tests.support.hdr_file_builders import HEADROOM, build_xmp, decode_gains, encode_ultra_hdr
from tests.support.image_file_builders import DISPLAY_P3, build_rgb_profile, convert_from_srgb, encode_file
from tests.support.portrait_images import CHEEKS, PORTRAIT_PIXELS, SUIT, WALL

P3_PROFILE = build_rgb_profile(DISPLAY_P3)
P3_PIXELS = convert_from_srgb(PORTRAIT_PIXELS, DISPLAY_P3)
P3_PIXELS[WALL] = 0, 200, 0
P3_PIXELS[SUIT] = 230, 20, 0
P3_FILE = encode_file(P3_PIXELS, "PNG", icc_profile=P3_PROFILE)
HDR_FILE = encode_ultra_hdr(PORTRAIT_PIXELS, np.full((165, 140), 255, np.uint8))


def convert_from_p3(data, target="srgb", dtype=np.uint8):
    samples = imagecodecs.png_decode(data)
    samples = np.float32(samples / 255) if dtype == np.float32 else samples
    return imagecodecs.cms_transform(samples, P3_PROFILE, imagecodecs.cms_profile(target), outdtype=dtype)


def test_source_portrait_matches_srgb_portrait_and_keeps_clothes_beyond_srgb(client):
    source, srgb = (client.portrait(P3_FILE, format="png", colour_space=space).image for space in (None, "srgb"))
    assert Image.open(io.BytesIO(source)).info["icc_profile"] == P3_PROFILE
    assert images.compute_delta_e(convert_from_p3(source), srgb) < 1
    assert images.compute_delta_e(convert_from_p3(source)[WALL], images.decode_image(srgb)[WALL]) < 1
    assert np.median(convert_from_p3(source, "linearrgb", np.float32)[SUIT][..., 1]) < -0.005


@pytest.mark.system
def test_background_colour_is_srgb_in_wide_gamut_result(client):
    result = client.portrait(P3_FILE, background="#3366cc", format="png").image
    assert np.abs(convert_from_p3(result)[WALL].mean(axis=(0, 1)) - (0x33, 0x66, 0xCC)).max() < 2


@pytest.mark.system
def test_monochrome_portrait_leaves_no_colour_beyond_srgb(client):
    result = client.portrait(P3_FILE, "studio-mono", background="keep", format="png").image
    assert np.ptp(images.decode_image(result).astype(int), axis=2).max() <= 6


@pytest.mark.system
def test_zero_strength_keeps_16_bit_p3_samples(client):
    samples = P3_PIXELS * np.uint16(256) + np.random.default_rng(0).integers(0, 256, P3_PIXELS.shape, np.uint16)
    data = imagecodecs.png_encode(samples, iccprofile=P3_PROFILE)
    assert np.array_equal(imagecodecs.png_decode(client.portrait(data, strength=0, format="png").image), samples)


@pytest.mark.system
def test_grade_of_16_bit_photo_resolves_less_than_one_8_bit_level(client):
    levels = np.minimum(PORTRAIT_PIXELS, 190) * np.uint16(257)  # adding 64 changes no high byte, nor any rounded one
    darker, lighter = (
        imagecodecs.png_decode(client.portrait(imagecodecs.png_encode(levels + offset), format="png").image)[CHEEKS]
        for offset in (0, 64)
    )
    assert lighter.mean() - darker.mean() == pytest.approx(64, rel=0.75)


@pytest.mark.system
def test_transparent_headshot_of_16_bit_photo_has_16_bits(client):
    data = imagecodecs.png_encode(PORTRAIT_PIXELS * np.uint16(257))
    result, expected = (
        imagecodecs.png_decode(
            client.portrait(data, background="transparent", crop="headshot", colour_space=space).image
        )
        for space in (None, "srgb")
    )
    assert result.dtype == np.uint16
    assert np.abs(result / 257 - expected).mean() < 0.5


def test_gain_map_does_not_brighten_replaced_background(client):
    gains = decode_gains(client.portrait(HDR_FILE).image)
    assert gains[CHEEKS].mean() == pytest.approx(HEADROOM, rel=0.03)
    assert gains[WALL].max() == pytest.approx(1, rel=0.03)
    assert decode_gains(client.portrait(HDR_FILE, background="keep").image)[WALL].min() > 0.95 * HEADROOM


@pytest.mark.system
def test_gain_map_follows_headshot_crop(client):
    alpha = images.decode_image(client.portrait(HDR_FILE, background="transparent", crop="headshot").image, "RGBA")[
        ..., 3
    ]
    gains = decode_gains(client.portrait(HDR_FILE, crop="headshot").image)
    assert gains[alpha == 0].max() < 1.15
    assert np.median(gains[alpha == 255]) == pytest.approx(HEADROOM, rel=0.03)


@pytest.mark.system
def test_crop_drops_panorama_tags_and_keeps_title(client):
    packet = build_xmp(
        'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"'
        ' dc:title="Collins" GPano:ProjectionType="equirectangular">'
    )
    result = client.portrait(encode_file(PORTRAIT_PIXELS, "JPEG", xmp=packet), crop="headshot").image
    assert b"Collins" in result
    assert b"equirectangular" not in result
