"""The correction's colour map, its estimator and its training, on generated and public-domain images."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from scripts.train_correction.dataset import build_dataset
from scripts.train_correction.training import train_ensemble
from tests.support.images import (
    astronaut,
    chelsea,
    coffee,
    compute_delta_e,
    convert_to_lab,
    decode_image,
    encode_image,
    load_grace_hopper,
    rocket,
)
from tinct_transfer.colour_map.correction import PARAMETER_RANGES, Correction, apply_correction
from tinct_transfer.fitting.correction_faces import adjust_for_faces
from tinct_transfer.fitting.correction_fit import fit_correction
from tinct_transfer.fitting.correction_network import WEIGHTS_PATH, load_networks, run_networks

CORRECTIONS = st.builds(Correction, **{name: st.floats(*limits) for name, limits in PARAMETER_RANGES.items()})
PHOTOS = [astronaut, chelsea, coffee, load_grace_hopper, rocket]
DAMAGES = {
    "underexposure": {"gains": (0.3, 0.3, 0.3)},
    "warm cast": {"gains": (1.3, 1.0, 0.55)},
    "cool cast": {"gains": (0.6, 1.0, 1.5)},
    "veil": {"veil_level": 0.1},
}


@dataclass(frozen=True)
class DetectedFace:
    lightness: float
    centre: tuple[float, float] = (0.5, 0.5)
    radius: tuple[float, float] = (0.2, 0.2)


def decode_srgb(values):
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4).astype(np.float32)


def encode_srgb(linear):
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear.clip(0, 1) ** (1 / 2.4) - 0.055)


def correct_greys(correction, levels):
    return apply_correction(correction, np.tile(np.float32(levels), (3, 1)))


def correct_pixels(correction, pixels):
    corrected = apply_correction(correction, decode_srgb(pixels / 255).reshape(-1, 3).T)
    return (encode_srgb(corrected.T.reshape(pixels.shape)) * 255).round().astype(np.uint8)


def damage_pixels(pixels, gains=(1, 1, 1), veil_level=0.0):
    linear = decode_srgb(pixels / 255) * gains
    return (encode_srgb(linear + veil_level * (1 - linear)) * 255).round().astype(np.uint8)


def shrink_pixels(pixels, edge=320):
    return np.asarray(ImageOps.contain(Image.fromarray(pixels), (edge, edge), Image.Resampling.BOX))


def add_alpha(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])


def fit_pixels(pixels):
    return fit_correction(add_alpha(pixels), [])


def create_portrait(skin, eyes, background):
    """Return a thumbnail with one schematic face, and that face."""
    image = Image.new("RGB", (320, 320), (background,) * 3)
    draw = ImageDraw.Draw(image)
    draw.ellipse((96, 76, 224, 234), skin)
    for left in 128, 174:
        draw.ellipse((left, 130, left + 18, 138), (eyes,) * 3)
    return add_alpha(np.asarray(image)), [DetectedFace(convert_to_lab(np.uint8([[skin]]))[0, 0, 0] / 100)]


def test_apply_neutral_correction_returns_identical_copy():
    colours = np.random.default_rng(0).random((3, 1000), np.float32)
    corrected = apply_correction(Correction(), colours)
    assert corrected is not colours
    np.testing.assert_array_equal(corrected, colours)


@pytest.mark.parametrize("name", PARAMETER_RANGES)
def test_apply_nearly_neutral_correction_is_nearly_identity(name):
    levels = np.linspace(0, 1, 100)
    corrected = correct_greys(Correction(**{name: getattr(Correction(), name) + 1e-6}), levels)
    np.testing.assert_allclose(corrected, [levels] * 3, atol=1e-5)


@settings(deadline=None)
@given(CORRECTIONS)
def test_apply_any_correction_is_monotone_and_preserves_black_and_white(correction):
    corrected = correct_greys(correction, decode_srgb(np.linspace(0, 1, 256)))
    assert np.diff(corrected).min() >= -1e-6
    assert corrected[:, [0, -1]].tolist() == [[0, 1]] * 3


@pytest.mark.parametrize(
    ("correction", "level", "expected"),
    [
        (Correction(exposure_stops=1), 0.2, [0.4] * 3),
        (Correction(exposure_stops=1), 0.5, [0.6 + 0.4 / (1 + 0.4 * (1 / 0.4 - 1 / 1.4))] * 3),
        (Correction(exposure_stops=-1), 0.5, [1 / 3] * 3),
        (Correction(shadow_lift_stops=1), 0.5, [2 / 3] * 3),
        (Correction(red_gain=2, blue_gain=0.5), 0.11765, [0.2, 0.1, 0.05]),
        (Correction(black_offset=0.1), 0.55, [0.5] * 3),
    ],
)
def test_apply_stored_parameters_gives_documented_values(correction, level, expected):
    np.testing.assert_allclose(correct_greys(correction, [level])[:, 0], expected, atol=5e-4)


def test_apply_brightening_keeps_highlights_distinct():
    greys = np.repeat(np.arange(180, 256, 15, dtype=np.uint8), 3).reshape(1, -1, 3)
    corrected = correct_pixels(Correction(exposure_stops=1.5), greys)[0, :, 0]
    assert (np.diff(corrected.astype(int)) > 0).all()


@pytest.mark.parametrize(
    "correction", [Correction(0.1), Correction(0, 0.6, 1.8), Correction(exposure_stops=2), Correction(0, 1, 1, -1.5)]
)
def test_apply_correction_matches_33_node_table(correction):
    nodes, levels = np.linspace(0, 1, 33), np.linspace(0, 1, 256)
    tables, exact = (encode_srgb(correct_greys(correction, decode_srgb(values))) for values in (nodes, levels))
    assert np.abs([np.interp(levels, nodes, table) for table in tables] - exact).max() < 3 / 255


@pytest.mark.parametrize(("name", "value"), list(itertools.product(PARAMETER_RANGES, [-3, 5, math.nan])))
def test_correction_invalid_parameter_raises_with_its_name(name, value):
    with pytest.raises(ValueError, match=f"{name} is {value}"):
        Correction(**{name: value})


def test_apply_channels_last_array_raises():
    with pytest.raises(ValueError, match=r"linear_rgb has shape \(5, 3\)"):
        apply_correction(Correction(), np.zeros((5, 3), np.float32))


@pytest.mark.parametrize("damage", DAMAGES)
def test_fit_damaged_photos_reduces_error(damage):
    errors = []
    for read_photo in PHOTOS:
        expected = shrink_pixels(read_photo())
        damaged = damage_pixels(expected, **DAMAGES[damage])
        errors.append(
            (
                compute_delta_e(damaged, expected),
                compute_delta_e(correct_pixels(fit_pixels(damaged), damaged), expected),
            )
        )
    error_before, error_after = np.mean(errors, axis=0)
    assert error_after < 0.75 * error_before


def test_fit_undamaged_photos_changes_them_little():
    photos = [shrink_pixels(read_photo()) for read_photo in PHOTOS]
    assert np.mean([compute_delta_e(correct_pixels(fit_pixels(pixels), pixels), pixels) for pixels in photos]) < 3.5


@pytest.mark.parametrize("damage", DAMAGES)
def test_fit_smaller_coarser_jpeg_matches_original(damage):
    pixels = damage_pixels(shrink_pixels(astronaut()), **DAMAGES[damage])
    copy = decode_image(encode_image(shrink_pixels(pixels, 240), quality=60))
    assert compute_delta_e(correct_pixels(fit_pixels(pixels), pixels), correct_pixels(fit_pixels(copy), pixels)) < 3.5


@pytest.mark.parametrize("midtone", ["#808080", "#a07850", "#4070a0"])
def test_fit_monochrome_or_toned_jpeg_returns_identity(midtone):
    toned = ImageOps.colorize(Image.fromarray(shrink_pixels(astronaut())).convert("L"), "black", "white", midtone)
    assert fit_pixels(decode_image(encode_image(np.asarray(toned), quality=75))).is_identity


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (200, 300)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (200, 120, 40)])
def test_fit_flat_colour_returns_identity(shape, colour):
    assert fit_pixels(np.full((*shape, 3), colour, np.uint8)).is_identity


def test_fit_chart_returns_identity():
    chart = Image.new("RGB", (960, 720), "#fff3d6")
    draw = ImageDraw.Draw(chart)
    for index, colour in enumerate(["#d9822b", "#a3472a", "#6b8e23", "#e0b040"]):
        draw.rectangle((100 + 200 * index, 100 + 90 * index, 250 + 200 * index, 620), colour)
        draw.text((100 + 200 * index, 640), "Quarter", "#554433", font_size=36)
    assert fit_pixels(shrink_pixels(decode_image(encode_image(np.asarray(chart))))).is_identity


def test_fit_gradient_returns_identity():
    y, x = np.mgrid[:240, :320]
    assert fit_pixels(np.dstack([80 + x // 2, 40 + y // 2, 30 + x // 8]).astype(np.uint8)).is_identity


def test_fit_transparent_pixels_ignores_their_colour():
    thumbnail = add_alpha(damage_pixels(shrink_pixels(astronaut()), **DAMAGES["cool cast"]))
    thumbnail[:50, :50] = 0
    expected = fit_correction(thumbnail, [], has_alpha=True)
    thumbnail[:50, :50, 0] = 255
    assert not expected.is_identity
    assert fit_correction(thumbnail, [], has_alpha=True) == expected


def test_fit_fully_transparent_image_returns_identity():
    thumbnail = np.random.default_rng(0).integers(0, 256, (64, 64, 4), np.uint8)
    thumbnail[..., 3] = 0
    assert fit_correction(thumbnail, [], has_alpha=True).is_identity


def test_fit_rgb_thumbnail_raises():
    with pytest.raises(ValueError, match=r"thumbnail has shape \(8, 8, 3\)"):
        fit_correction(np.zeros((8, 8, 3), np.uint8), [])


def test_adjust_backlit_face_lifts_shadows():
    thumbnail, faces = create_portrait(skin=(88, 62, 52), eyes=85, background=240)
    assert adjust_for_faces(Correction(), thumbnail, faces).shadow_lift_stops > 1


@pytest.mark.parametrize("background", [15, 240])
def test_adjust_well_exposed_dark_skin_cancels_brightening(background):
    thumbnail, faces = create_portrait(skin=(88, 62, 52), eyes=150, background=background)
    assert adjust_for_faces(Correction(exposure_stops=1), thumbnail, faces).is_identity


def test_adjust_low_key_portrait_adds_no_lift():
    thumbnail, faces = create_portrait(skin=(88, 62, 52), eyes=85, background=15)
    assert adjust_for_faces(Correction(), thumbnail, faces).is_identity


def test_adjust_well_exposed_face_on_white_cancels_darkening():
    thumbnail, faces = create_portrait(skin=(185, 140, 120), eyes=190, background=255)
    assert adjust_for_faces(Correction(exposure_stops=-1), thumbnail, faces).is_identity


def test_adjust_eyes_outside_frame_adds_no_lift():
    thumbnail, _ = create_portrait(skin=(88, 62, 52), eyes=85, background=240)
    assert adjust_for_faces(Correction(), thumbnail, [DetectedFace(0.3, centre=(0.5, 0.0))]).is_identity


def test_run_networks_matches_mean_of_matrix_products():
    features = np.random.default_rng(0).random(load_networks()[0][0][0].shape[1], np.float32) / 10
    expected = []
    for *hidden_layers, (last_weights, last_biases) in load_networks():
        activations = features.astype(float)
        for weights, biases in hidden_layers:
            activations = np.maximum(weights @ activations + biases, 0)
        expected.append(last_weights @ activations + last_biases)
    np.testing.assert_allclose(run_networks(features), np.mean(expected, axis=0), atol=1e-3)


def test_weights_file_is_under_one_megabyte():
    assert WEIGHTS_PATH.stat().st_size < 1_000_000


def test_train_ensemble_twice_gives_identical_arrays_with_shipped_shapes(tmp_path):
    (tmp_path / "styles").mkdir()
    (tmp_path / "styles" / "coffee.jpg").write_bytes(encode_image(shrink_pixels(coffee(), 128)))
    first, second = (
        train_ensemble(*build_dataset(tmp_path, np.random.default_rng(0)), np.random.default_rng(1)) for _ in range(2)
    )
    np.testing.assert_equal(first, second)
    with np.load(WEIGHTS_PATH) as shipped:
        assert {name: first[name].shape for name in first} == {name: shipped[name].shape for name in shipped}


def test_build_dataset_empty_directory_raises(tmp_path):
    with pytest.raises(ValueError, match="photos_directory is"):
        build_dataset(tmp_path, np.random.default_rng(0))
