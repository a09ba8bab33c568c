"""Recipes from an edited photo, and from one or several references."""

import json

import cv2
import numpy as np
import pytest

from tests.support import images, known_grades
from tests.support.images import compute_delta_e, convert_to_lab, encode_image
from tests.support.known_grades import apply_grade, cross_curves, shift_hues, split_tone
from tinct import TinctError

PIXELS = cv2.resize(images.coffee(), (360, 240), interpolation=cv2.INTER_AREA)
PHOTO = encode_image(PIXELS, "PNG")
WARM = encode_image(known_grades.simulate_capture(images.chelsea()[::2, ::2], 0, 1.2, 0.4))
COOL = encode_image(images.astronaut()[::3, ::3])


@pytest.mark.parametrize(
    ("grade", "reframe"),
    [
        (cross_curves, lambda pixels: pixels),
        (shift_hues, lambda pixels: cv2.resize(pixels, (251, 167), interpolation=cv2.INTER_AREA)),
        (split_tone, lambda pixels: pixels[10:220, 30:340]),
        (lambda rgb: rgb @ np.full((3, 3), 1 / 3), lambda pixels: pixels),
        (lambda rgb: 1 - rgb, lambda pixels: pixels),
    ],
    ids=["compressed", "resized", "cropped", "monochrome", "negative"],
)
def test_recipe_from_pair_reproduces_edit(client, grade, reframe):
    expected = apply_grade(grade, PIXELS)
    recipe = client.create_recipe(before=PHOTO, after=encode_image(reframe(expected), quality=80))
    assert compute_delta_e(client.apply(PHOTO, recipe=recipe, format="png").image, expected) < 1.5


@pytest.mark.parametrize(
    "other", [cv2.resize(images.chelsea(), (360, 240)), images.astronaut(), np.full_like(PIXELS, 90), PIXELS[:1, :1]]
)
def test_pair_of_different_photos_is_rejected(client, other):
    with pytest.raises(TinctError, match="after is not the same photo as before"):
        client.create_recipe(before=PHOTO, after=encode_image(other))


@pytest.mark.parametrize("grade", known_grades.GRADES)
def test_reference_with_shared_content_gives_true_grade(client, grade):
    source, other_crop = known_grades.split_overlapping(PIXELS)
    photo, reference = encode_image(source, "PNG"), encode_image(apply_grade(grade, other_crop))
    look = client.apply(photo, reference=reference, format="png")
    assert compute_delta_e(look.image, apply_grade(grade, source)) < 1.5
    assert client.apply(photo, recipe=look.recipe, format="png").image == look.image


def test_reference_ignores_object_that_only_it_has(client):
    expected = apply_grade(split_tone, PIXELS)
    reference = expected.copy()
    reference[60:160, 120:220] = images.astronaut()[300:400, 100:200]
    assert compute_delta_e(client.apply(PHOTO, reference=encode_image(reference), format="png").image, expected) < 1.5


def test_unrelated_reference_and_version_1_give_no_table(client):
    assert "table" not in json.loads(client.apply(PHOTO, reference=COOL).recipe)
    reference = encode_image(apply_grade(split_tone, PIXELS))
    assert json.loads(client.apply(PHOTO, reference=reference, max_recipe_version=1).recipe)["version"] == 1


@pytest.mark.parametrize("method", ["natural", "paper"])
def test_two_references_give_look_between_them_in_any_order(client, method):
    warm, both, cool, reordered = (
        client.apply(PHOTO, reference=reference, method=method).image
        for reference in (WARM, [WARM, COOL], COOL, [COOL, WARM])
    )
    warm_b, both_b, cool_b = (convert_to_lab(image)[..., 2].mean() for image in (warm, both, cool))
    assert cool_b + 0.5 < both_b < warm_b - 0.5
    assert both == reordered


def test_varied_references_give_their_common_grade(client):
    def fade_to_blue(rgb):
        return np.array([0.1, 0.14, 0.24]) + rgb * [0.8, 0.8, 0.76]

    others = images.astronaut(), images.coffee(), images.chelsea(), images.load_grace_hopper()
    references = [encode_image(apply_grade(fade_to_blue, pixels[::3, ::3])) for pixels in others]
    dusk = images.rocket()[::3, ::3]
    house_error, *single_errors = (
        compute_delta_e(client.apply(encode_image(dusk), reference=entry).image, apply_grade(fade_to_blue, dusk))
        for entry in (references, *references)
    )
    assert house_error < 0.8 * np.mean(single_errors)


def test_unrelated_reference_counts_beside_one_with_shared_content(client):
    shared = encode_image(apply_grade(split_tone, PIXELS))
    alone, both, unrelated = (client.apply(PHOTO, reference=entry).image for entry in (shared, [shared, COOL], COOL))
    assert 0.5 < compute_delta_e(both, alone) < compute_delta_e(both, unrelated)


def test_reference_directory_equals_list_of_its_photos(client, tmp_path):
    (tmp_path / "a.jpg").write_bytes(WARM)
    (tmp_path / "b.jpg").write_bytes(COOL)
    assert client.apply(PHOTO, reference=tmp_path).image == client.apply(PHOTO, reference=[WARM, COOL]).image


@pytest.mark.parametrize(
    ("reference", "expected_message"),
    [([], "from 1 to 100 photos, not 0"), ([COOL] * 101, "not 101"), ([COOL, b"text"], r"^reference\[1\]: ")],
)
def test_invalid_references_are_rejected(client, reference, expected_message):
    with pytest.raises(TinctError, match=expected_message):
        client.apply(PHOTO, reference=reference)
