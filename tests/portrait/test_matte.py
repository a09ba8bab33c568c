"""The matte, on a public-domain portrait and on scenes that are composited from it with a known alpha."""

import cv2
import numpy as np
import pytest

from benchmarks.portrait_matte import cut_out
from tests.support.images import convert_to_lab
from tests.support.portrait_images import CHEEKS, HAIR, PORTRAIT_PIXELS, SUIT, WALL, resize_pixels
from tinct.photo import Photo
from tinct_portrait.face.subject_detection import find_faces
from tinct_portrait.imaging.geometry import ImagePyramid
from tinct_portrait.matting.confidence import Evidence, score_confidence
from tinct_portrait.matting.estimation import estimate_matte
from tinct_portrait.matting.mask_adaptation import adapt_logits
from tinct_portrait.matting.sam import predictor

SCALE = 2  # of generated scenes, relative to SITTER


def create_pyramid(pixels):
    return ImagePyramid(
        Photo(cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2RGBA), False, pixels.shape[1::-1])
    )


def extract_person(pixels):
    """Return the RGBA cut-out, from 0 to 1, and the confidence."""
    pyramid = create_pyramid(pixels)
    people = find_faces(pyramid)
    matte = estimate_matte(pyramid, max(people, key=lambda person: person.width_px), people)
    return cut_out(pixels, matte), matte.confidence


def draw_shape(points):
    """Return a mask of the polygon with `points` in SITTER's coordinates, at SCALE."""
    mask = np.zeros(np.multiply(PORTRAIT_PIXELS.shape[:2], SCALE), np.uint8)
    return cv2.fillPoly(mask, [np.int32(np.multiply(points, SCALE))], 1) > 0


def draw_ellipse(centre, radii):
    angles = np.linspace(0, 2 * np.pi, 90)
    return draw_shape(centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radii)


def create_scene(background, hair=(60, 40, 30)):
    """Return SITTER's face with drawn hair and shoulders on a plain `background`, and the person's mask."""
    head, face = draw_ellipse((140, 105), (68, 80)), draw_ellipse((140, 120), (45, 58))
    neck = draw_shape([(115, 150), (165, 150), (168, 215), (112, 215)])
    torso = draw_ellipse((140, 330), (125, 135))
    scene = np.full((*head.shape, 3), background, np.float64)
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, head.shape), (0, 0), 1, sigmaY=8)[..., None]
    scene[head], scene[neck], scene[torso] = (hair * (1 + texture))[head], (200, 160, 135), (150, 50, 40)
    scene[face] = resize_pixels(PORTRAIT_PIXELS, SCALE)[face]
    return scene.clip(0, 255).astype(np.uint8), head | neck | torso


def test_predict_masks_box_around_disc_returns_disc():
    y, x = np.indices((predictor.INPUT_SIZE,) * 2) / predictor.INPUT_SIZE
    disc = np.hypot(x - 0.35, y - 0.6) < 0.2
    image = np.where(disc[..., None], (200, 60, 40, 255), (90, 140, 200, 255)).astype(np.uint8)
    box = np.array([[0.15, 0.4], [0.55, 0.8]])
    candidates = predictor.predict_masks(predictor.embed_image(image), np.array([0.35, 0.6]), box, np.empty((0, 2)))
    best = candidates.predicted_iou.argmax()
    assert np.mean((candidates.logits[best] > 0) != disc[2::4, 2::4]) < 0.005
    assert candidates.predicted_iou[best] > 0.9


def test_adapt_logits_undecided_region_follows_its_features():
    expected = np.zeros((60, 60), bool)
    expected[20:, 10:50] = True
    features = np.random.default_rng(0).normal(0, 0.1, (60, 60, 4)).astype(np.float32)
    features[..., 0] += expected
    logits, reference_mask = np.where(expected, 1.5, -1.5).astype(np.float32), expected.copy()
    logits[20:30, 10:20], logits[30:40, 50:55] = -0.2, 0.2
    reference_mask[30:40, 50:55] = True
    np.testing.assert_array_equal(adapt_logits(logits, features, reference_mask) > 0, expected)


@pytest.mark.parametrize("is_person", [True, False])
def test_adapt_logits_single_class_returns_input(is_person):
    logits = np.full((20, 20), 2, np.float32)
    actual = adapt_logits(logits, np.ones((20, 20, 4), np.float32), np.full((20, 20), is_person))
    np.testing.assert_array_equal(actual, logits)


def test_estimate_matte_photo_separates_person_from_background():
    rgba, _ = extract_person(PORTRAIT_PIXELS)
    assert all(rgba[region][..., 3].min() > 0.99 for region in (CHEEKS, HAIR, SUIT))
    assert rgba[WALL][..., 3].max() == 0


def test_estimate_matte_plain_background_matches_known_mask():
    scene, expected = create_scene((215, 215, 220))
    rgba, confidence = extract_person(scene)
    assert np.mean((rgba[..., 3] > 0.5) != expected) < 0.005
    assert confidence > 0.85


def test_estimate_matte_wide_hat_keeps_brim():
    scene, _ = create_scene((150, 190, 140))
    hat = draw_ellipse((140, 58), (122, 17)) | draw_ellipse((140, 42), (60, 34))
    scene[hat] = (45, 45, 70)
    rgba, _ = extract_person(scene)
    assert rgba[hat][:, 3].mean() > 0.95


def test_estimate_matte_gap_in_hair_is_transparent():
    scene, _ = create_scene((215, 215, 220))
    scene[draw_ellipse((197, 90), (3, 7))] = (215, 215, 220)
    rgba, _ = extract_person(scene)
    assert rgba[draw_ellipse((197, 90), (1, 4))][:, 3].max() < 0.1


def test_estimate_matte_shadow_in_hair_on_black_background_is_opaque():
    scene, _ = create_scene((10, 10, 10), hair=(170, 170, 170))
    shadow = draw_ellipse((178, 66), (2, 6))
    scene[shadow] = (10, 10, 10)
    rgba, _ = extract_person(scene)
    assert rgba[shadow][:, 3].min() > 0.9


def test_unmix_foreground_blonde_hair_on_violet_stays_yellow():
    violet = np.array([105, 110, 215])
    scene, person = create_scene(violet, hair=(205, 170, 115))
    opacity = np.clip(cv2.distanceTransform(person.view(np.uint8), cv2.DIST_L2, 3) / 14, 0, 1)[..., None]
    scene = (violet + opacity * (scene - violet)).astype(np.uint8)
    rgba, _ = extract_person(scene)
    rim = (opacity[..., 0] < 0.8) & (rgba[..., 3] > 0.3) & draw_shape([(0, 0), (280, 0), (280, 120), (0, 120)])
    assert np.median(convert_to_lab(scene)[rim][:, 2]) < 0
    assert np.percentile(convert_to_lab(rgba[..., :3])[rim][:, 2], 10) > 10


def test_unmix_foreground_partial_gap_in_dark_hair_takes_hair_colour():
    scene, _ = create_scene((150, 130, 90), hair=(30, 20, 25))
    gap = draw_ellipse((198, 85), (1.5, 7))
    scene[gap] = (75, 61, 49)  # three eighths of the background
    rgba, _ = extract_person(scene)
    assert np.median(255 * rgba[gap][:, 0] * rgba[gap][:, 3]) < 50


def test_estimate_matte_person_of_background_colour_lowers_confidence():
    scene, person = create_scene((60, 40, 30))
    scene[person & ~draw_ellipse((140, 120), (45, 58))] = (60, 40, 30)
    scene = np.clip(scene + np.random.default_rng(0).normal(0, 2, scene.shape), 0, 255).astype(np.uint8)
    assert extract_person(scene)[1] < extract_person(create_scene((215, 215, 220))[0])[1]


@pytest.mark.parametrize("field", Evidence._fields)
def test_score_confidence_decreases_with_each_sign(field):
    ideal = Evidence(0, 0, 0, 0)
    small, large = (score_confidence(ideal._replace(**{field: value})) for value in (0.02, 0.5))
    assert 0 <= large < small < score_confidence(ideal) == 1


def test_find_people_face_mask_without_hog_detection_returns_face(monkeypatch):
    monkeypatch.setattr("tinct.imaging.face_detection.detect_faces", lambda *_, **__: [])
    scene = resize_pixels(PORTRAIT_PIXELS, SCALE).copy()
    scene[draw_shape([(99, 118), (140, 112), (183, 120), (175, 160), (140, 180), (106, 158)])] = (25, 25, 28)
    (person,) = find_faces(create_pyramid(scene))
    eye_centres = [person.mesh_landmarks[eye].mean(axis=0) / SCALE for eye in (slice(36, 42), slice(42, 48))]
    np.testing.assert_allclose(eye_centres, [(119, 101), (163, 103)], atol=6)
