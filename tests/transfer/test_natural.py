import itertools
import json

import cv2
import numpy as np
import pytest

from tests.support.artifact_detection import ArtifactDetector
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


def scale_brightness(pixels, gain):
    return (pixels * gain).astype(np.uint8)


def convert_to_grey(pixels):
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def apply_tint(pixels, gains):
    return (convert_to_grey(pixels) * gains).astype(np.uint8)


def create_group_photo():
    """Return a blue scene with six 45 px faces, from light to dark."""
    scene = cv2.resize(rocket(), (1024, 683))
    head = cv2.resize(astronaut()[20:220, 130:330], (100, 100), interpolation=cv2.INTER_AREA)
    for face_index, gain in enumerate((1, 0.85, 0.7, 0.6, 0.5, 0.42)):
        scene[400:500, 60 + 150 * face_index : 160 + 150 * face_index] = scale_brightness(head, gain)
    return scene


def create_selfie():
    """Return a close-up with a small dark face in the background."""
    scene = cv2.resize(astronaut()[:300, 80:380], (900, 900))
    scene[20:150, 740:870] = scale_brightness(cv2.resize(astronaut()[20:220, 130:330], (130, 130)), 0.42)
    return scene


def apply_reference(client, pixels, style, **options):
    return client.apply(encode_image(pixels, "PNG"), reference=encode_image(style, "PNG"), format="png", **options)


PHOTOS = {
    "coffee": coffee,
    "rocket": rocket,
    "cat": chelsea,
    "astronaut": lambda: astronaut()[:340],
    "grace hopper": load_grace_hopper,
    "underexposed": lambda: scale_brightness(load_grace_hopper(), 0.4),
    "black and white": lambda: convert_to_grey(astronaut()[:340]),
    "group": create_group_photo,
}
EXTREME_STYLES = {
    "blue": lambda: apply_tint(coffee(), (0.2, 0.5, 1)),
    "green": lambda: apply_tint(chelsea(), (0.3, 1, 0.3)),
    "night": lambda: ((rocket() / 255) ** 3 * 255).astype(np.uint8),
    "overexposed": lambda: ((coffee() / 255) ** 0.15 * 255).astype(np.uint8),
    "saturated": lambda: np.random.default_rng(0).choice([0, 255], (64, 64, 3)).astype(np.uint8),
}


@pytest.mark.parametrize("name", PHOTOS)
def test_suggest_returns_five_distinct_looks_without_artifacts(client, name):
    photo = encode_image(PHOTOS[name]())
    renders = [decode_image(look.image) for look in client.suggest(photo)]
    detector = ArtifactDetector(decode_image(photo))

    assert [detector.detect_artifacts(render) for render in renders] == [set()] * 5
    subsampled = [image[::4, ::4] for image in (decode_image(photo), *renders)]
    assert min(compute_delta_e(subsampled[0], render) for render in subsampled[1:]) >= 4
    assert min(compute_delta_e(*pair) for pair in itertools.combinations(subsampled[1:], 2)) >= 6


@pytest.mark.parametrize(
    ("load_source", "face_count"), [(load_grace_hopper, 1), (create_group_photo, 6), (create_selfie, 2)]
)
def test_extreme_reference_causes_artifacts_only_with_paper_method(client, load_source, face_count):
    detector = ArtifactDetector(load_source())
    assert len(detector.cheek_regions) == face_count
    for name, create_style in EXTREME_STYLES.items():
        assert not detector.detect_artifacts(
            decode_image(apply_reference(client, load_source(), create_style()).image)
        ), name
    assert "skin" in detector.detect_artifacts(
        decode_image(apply_reference(client, load_source(), EXTREME_STYLES["blue"](), method="paper").image)
    )


def test_suggest_for_portrait_includes_one_black_and_white_look(client, portrait):
    looks = client.suggest(portrait)
    assert sum(np.abs(convert_to_lab(look.image)[..., 1:]).mean() < 1 for look in looks) == 1


def test_natural_method_with_self_reference_preserves_dark_skin_lightness(client):
    pixels = scale_brightness(load_grace_hopper(), 0.42)
    pixels[-40:] = 255
    cheeks = np.s_[190:230, 220:300, 0]
    input_lightness = np.median(convert_to_lab(pixels)[cheeks])
    natural, paper = (
        convert_to_lab(apply_reference(client, pixels, pixels, method=method).image)[cheeks]
        for method in ("natural", "paper")
    )

    assert input_lightness < 35
    assert np.median(natural) == pytest.approx(input_lightness, abs=1)
    assert np.median(paper) > input_lightness + 10


@pytest.mark.parametrize("version", [1, 2])
def test_face_exposure_restores_face_darkened_by_stored_recipe(client, version):
    recipe = json.loads(apply_reference(client, coffee(), coffee()[:, ::-1], max_recipe_version=version).recipe)
    if version == 1:
        recipe["output_white"] = 0.45
    else:
        recipe["grade"]["tone_curve"] = np.linspace(0, 0.45, 17).tolist()
    look = client.apply(encode_image(convert_to_grey(load_grace_hopper())), recipe=json.dumps(recipe))
    lightness = convert_to_lab(look.image)[..., 0]
    assert 36 < np.median(lightness[190:230, 220:300]) < 42
    assert np.percentile(lightness[450:], 99.5) < 47


def test_matte_reference_transfers_raised_black_point(client):
    matte = (36 + astronaut() * 0.8).astype(np.uint8)
    assert np.percentile(convert_to_lab(coffee())[..., 0], 0.5) < 3
    lightness = convert_to_lab(apply_reference(client, coffee(), matte).image)[..., 0]
    assert np.percentile(lightness, 0.5) == pytest.approx(14, abs=3)


def test_small_highlight_has_negligible_effect_on_fit(client):
    dusk = scale_brightness(rocket(), 0.5)
    dusk_with_light = cv2.circle(dusk.copy(), (100, 80), 30, (255, 250, 235), -1)  # 1% of the pixels
    for style in coffee(), astronaut(), EXTREME_STYLES["night"]():
        without_light, with_light = (
            decode_image(apply_reference(client, pixels, style, correct=False).image)[150:]
            for pixels in (dusk, dusk_with_light)
        )
        assert compute_delta_e(without_light, with_light) < 1.5


def test_suggest_on_smooth_gradient_adds_no_banding(client):
    sky = np.linspace((120, 160, 215), (150, 185, 230), 600).round().astype(np.uint8)[None].repeat(200, axis=0)
    scene = np.vstack([sky, coffee()[:200]])
    for look in client.suggest(encode_image(scene, "PNG"), format="png"):
        lightness = convert_to_lab(look.image)[100, :, 0]
        assert np.abs(np.diff(lightness)).max() < 0.85  # an input step of 0.37, at most doubled, plus quantisation
        assert len(np.unique(decode_image(look.image)[100], axis=0)) >= 10


def test_recipe_of_downscaled_copy_matches_noisy_original(client):
    original = cv2.resize(coffee(), (4200, 2800), interpolation=cv2.INTER_CUBIC)
    original = cv2.add(original, np.random.default_rng(0).integers(-12, 13, original.shape, np.int8), dtype=cv2.CV_8U)
    files = encode_image(original), encode_image(cv2.resize(original, (1024, 683), interpolation=cv2.INTER_AREA))
    for style in client.styles()[:300:100]:
        recipes = [client.apply(file, style=style.id).recipe for file in files]
        assert compute_delta_e(*(client.apply(files[1], recipe=recipe, max_edge=300).image for recipe in recipes)) < 1.5


def test_skin_protection_limits_noise_amplification_on_warm_greys(client):
    wall_colours = np.array([(135, 130, 124), (140, 130, 124), (134, 132, 120), (138, 128, 130), (190, 186, 180)])
    noise = cv2.resize(np.random.default_rng(0).normal(0, 3, (20, 100, 3)), (500, 100))
    scene = np.vstack([(wall_colours.repeat(100, axis=0) + noise).astype(np.uint8), coffee()[:200, :500]])

    def measure_noise(pixels):
        return np.linalg.norm(convert_to_lab(pixels[:100]).reshape(100, 5, 100, 3).std(axis=(0, 2)), axis=1)

    for name, create_style in EXTREME_STYLES.items():
        assert (
            measure_noise(decode_image(apply_reference(client, scene, create_style()).image))
            < 2.2 * measure_noise(scene)
        ).all(), name
