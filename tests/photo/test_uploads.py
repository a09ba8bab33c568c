"""End-to-end tests of unusual input files, from the client's call to the encoded result."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.support import images
from tests.support.image_file_builders import build_exif, encode_file, invert_orientation
from tests.support.image_file_variants import COLOUR_VARIANTS, RGB_PIXELS
from tinct import TinctError

pytestmark = pytest.mark.filterwarnings("error")

UNIFORM_IMAGES = {
    "white": np.full((64, 64, 3), 255, "u1"),
    "black": np.zeros((64, 64, 3), "u1"),
    "one colour": np.full((64, 64, 3), (200, 40, 90), "u1"),
    "1x1": np.full((1, 1, 3), (90, 140, 200), "u1"),
    "12000x40": np.full((40, 12000, 3), (90, 140, 60), "u1"),
    "40x12000": np.full((12000, 40, 3), (90, 140, 60), "u1"),
    "transparent": np.zeros((64, 64, 4), "u1"),
}
METHODS = ["natural", "paper"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", UNIFORM_IMAGES)
def test_uniform_photo_gives_uniform_looks(client, photo, name, method):
    data, options = encode_file(UNIFORM_IMAGES[name], "PNG"), {"method": method, "format": "png", "max_edge": 0}
    looks = [*client.suggest(data, 2, **options), client.apply(data, reference=photo, **options)]
    assert len(looks) > 1
    for look in looks:
        pixels = images.decode_image(look.image)
        assert pixels.shape[:2] == UNIFORM_IMAGES[name].shape[:2]
        assert np.ptp(pixels, axis=(0, 1)).max() <= 1
        json.loads(look.recipe, parse_constant=pytest.fail)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", [name for name in UNIFORM_IMAGES if name != "transparent"])
def test_apply_uniform_reference_preserves_contrast(client, name, method):
    look = client.apply(
        encode_file(RGB_PIXELS, "PNG"), reference=encode_file(UNIFORM_IMAGES[name], "PNG"), method=method, format="png"
    )
    before, after = images.convert_to_lab(RGB_PIXELS)[..., 0], images.convert_to_lab(look.image)[..., 0]
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.85
    assert after.std() > 0.3 * before.std()


@pytest.mark.parametrize("variant", ["CMYK JPEG with a profile", "Adobe RGB JPEG", "Display P3 HEIC", "16-bit PNG"])
def test_apply_file_variant_matches_srgb_jpeg_result(client, variant):
    # The correction responds to the baseline's JPEG noise, which is independent of the colour encoding.
    options = {"max_edge": 100, "format": "png", "colour_space": "srgb", "correct": False}
    baseline = client.suggest(encode_file(RGB_PIXELS, "JPEG"), **options)[0]
    look = client.apply(COLOUR_VARIANTS[variant](), style=baseline.style_id, **options)
    assert images.compute_delta_e(look.image, baseline.image) < 2


@pytest.fixture(scope="module")
def underexposed_portrait(client):
    """A portrait, and a recipe that darkens it enough to trigger face exposure correction."""
    pixels = np.ascontiguousarray(images.astronaut()[:400])
    recipe = json.loads(client.suggest(encode_file(pixels, "PNG"), method="paper")[0].recipe)
    recipe |= {"input_black": 0, "input_white": 1, "output_black": 0, "output_white": 0.4}
    return pixels, json.dumps(recipe)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_apply_detects_face_in_every_orientation(client, underexposed_portrait, orientation):
    pixels, recipe = underexposed_portrait
    upright = client.apply(encode_file(pixels, "PNG"), recipe=recipe, format="png")
    stored_pixels = invert_orientation(pixels, orientation)
    tagged = client.apply(
        encode_file(stored_pixels, "PNG", exif=build_exif(Orientation=orientation)), recipe=recipe, format="png"
    )
    assert tagged.image == upright.image
    if orientation > 2:  # control: without the tag, no face is detected and the result differs
        untagged = images.decode_image(
            client.apply(encode_file(stored_pixels, "PNG"), recipe=recipe, format="png").image
        )
        assert (
            np.abs(invert_orientation(images.decode_image(upright.image), orientation) - untagged.astype(int)).max() > 8
        )


def test_apply_to_own_output_does_not_rotate_again(client, underexposed_portrait):
    pixels, recipe = underexposed_portrait
    data = encode_file(invert_orientation(pixels, 6), "JPEG", exif=build_exif(Orientation=6, Artist="A"))
    for _ in range(2):
        data = client.apply(data, recipe=recipe, strength=0).image
    assert images.compute_delta_e(data, pixels) < 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(300, 200), (900, 600)])
def test_looks_preserve_alpha_and_ignore_transparent_colours(client, photo, size, method):
    visible = np.asarray(Image.fromarray(RGB_PIXELS).resize(size))
    alpha = np.tile(np.linspace(-255, 510, size[0]).clip(0, 255).astype("u1"), (size[1], 1))
    face = np.asarray(Image.fromarray(images.astronaut()[30:200, 170:280] // 3).resize((size[0] // 3, size[1])))
    with_transparent_face = visible.copy()
    with_transparent_face[:, : size[0] // 3] = face
    results = []
    for rgb in visible, np.where(alpha[..., None] == 0, with_transparent_face, visible):
        data = encode_file(np.dstack([rgb, alpha]), "PNG", compress_level=1)
        looks = client.suggest(data, 2, method=method)
        pixels = np.stack([images.decode_image(look.image, "RGBA") for look in looks])
        assert {look.format for look in looks} == {"png"}
        assert (pixels[..., 3] == alpha).all()
        results.append((pixels[:, alpha > 0], client.apply(photo, reference=data, method=method).recipe))
    assert results[0][1] == results[1][1]
    assert np.array_equal(results[0][0], results[1][0])


def test_look_has_credits_of_photo_and_not_of_reference(client):
    photo, reference = (
        encode_file(RGB_PIXELS, "JPEG", exif=build_exif(Artist=name)) for name in ("Owner", "Reference")
    )
    for look in client.apply(photo, reference=reference), client.suggest(photo, 1, max_edge=64)[0]:
        assert b"Owner" in look.image
        assert b"Reference" not in look.image


@pytest.mark.parametrize(
    ("options", "reason", "message_pattern"),
    [
        ({"count": 0}, "INVALID_FIELD", "count"),
        ({"count": 21}, "INVALID_FIELD", "count"),
        ({"strength": 1.01}, "INVALID_FIELD", "strength"),
        ({"strength": float("nan")}, "INVALID_FIELD", "strength"),
        ({"quality": 0}, "INVALID_FIELD", "quality"),
        ({"max_edge": -1}, "INVALID_FIELD", "max_edge"),
        ({"photo": b""}, "PHOTO_UNREADABLE", "empty"),
        ({"photo": b"hello"}, "PHOTO_UNREADABLE", "not a photo"),
        ({"photo": encode_file(RGB_PIXELS, "JPEG")[:9000]}, "PHOTO_UNREADABLE", "truncated"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_suggest_invalid_request_names_cause(client, photo, options, reason, message_pattern):
    with pytest.raises(TinctError, match=message_pattern) as caught:
        client.suggest(**{"photo": photo} | options)
    assert (caught.value.reason, caught.value.code.name) == (reason, "INVALID_ARGUMENT")


@pytest.mark.parametrize(("size", "count", "format"), [((12_000, 10_000), 3, "jpeg"), ((6000, 4000), 2, "webp")])
def test_suggest_large_photo_uses_under_12_bytes_per_pixel(tmp_path, size, count, format):
    path = tmp_path / "large.jpg"
    Image.fromarray(RGB_PIXELS).resize(size, Image.Resampling.NEAREST).save(path, exif=build_exif(Orientation=6))
    command = [sys.executable, "-m", "benchmarks.memory", "--measure", path, "suggest", str(count), format]
    measured = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (measured["height"], measured["width"]) == size
    assert 4 < measured["bytes_per_pixel"] < 12


def test_suggest_large_lossless_looks_match_separate_renders(client):
    large = encode_file(np.asarray(Image.fromarray(RGB_PIXELS).resize((3600, 2400))), "JPEG")
    for look in client.suggest(large, 2, format="png", max_edge=0):
        assert look.image == client.apply(large, recipe=look.recipe, format="png").image
