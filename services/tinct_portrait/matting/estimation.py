"""The steps from a photo and its faces to a matte."""

from collections.abc import Sequence

import numpy as np

from tinct.runtime import thread_pool
from tinct_portrait.face.subject_detection import DetectedFace
from tinct_portrait.imaging.filters import halve_image, resize_image, to_float32
from tinct_portrait.imaging.geometry import (
    ImagePyramid,
    Points,
    fit_grid,
    get_scale_factor,
    invert_transform,
    make_scaling,
    make_translation,
    transform_points,
)
from tinct_portrait.matting.background_model import fit_background_model
from tinct_portrait.matting.body_prior import add_missing_torso
from tinct_portrait.matting.closed_form import fit_alpha_coefficients
from tinct_portrait.matting.coarse_matte import estimate_coarse_matte
from tinct_portrait.matting.confidence import measure_evidence, score_confidence
from tinct_portrait.matting.edge_refinement import refine_edge
from tinct_portrait.matting.hair_strands import MAX_STRAND_DISTANCE, add_hair_detail
from tinct_portrait.matting.head_regions import locate_head_regions
from tinct_portrait.matting.masks import LogitMap, compute_bounding_box, compute_signed_distance, draw_faces
from tinct_portrait.matting.matte import Matte
from tinct_portrait.matting.segmentation import refine_segmentation
from tinct_portrait.matting.selfie_segmentation import segment_people
from tinct_portrait.matting.spill_suppression import estimate_edge_colours

# The limits of the two grids, which bound the time: their pixel count, and the subject's face size in their pixels.
MAX_FINE_PIXELS, MAX_FINE_FACE_SIZE = 700_000, 420
MAX_COARSE_PIXELS, MAX_COARSE_FACE_SIZE = 230_000, 120
BOUNDS_MARGIN = MAX_STRAND_DISTANCE + 0.15  # in face sizes: the strands, and background to estimate the plate from
FACE_SAMPLE_SPAN, FACE_SAMPLE_SIZE = 0.7, 32  # in face sizes and in pixels
# Colour thresholds assume a face of this sRGB brightness, so a darker photo is amplified, up to the maximum gain.
REFERENCE_BRIGHTNESS, MAX_GAIN = 0.45, 2.5


def _measure_face_brightness(pyramid: ImagePyramid, subject: DetectedFace) -> float:
    """Return the mean sRGB value of the centre of the face, above 0 and up to 1."""
    span = FACE_SAMPLE_SPAN * subject.width_px
    transform = make_scaling(FACE_SAMPLE_SIZE / span) @ make_translation(
        *(span / 2 - subject.mesh_landmarks.mean(axis=0))
    )
    return max(float(pyramid.sample_view(transform, (FACE_SAMPLE_SIZE,) * 2)[..., :3].mean()), 1) / 255


def _compute_bounds(pyramid: ImagePyramid, logit_map: LogitMap, subject: DetectedFace) -> tuple[Points, Points]:
    start, end = transform_points(compute_bounding_box(logit_map.logits > 0), invert_transform(logit_map.transform))
    margin = BOUNDS_MARGIN * subject.width_px
    return np.floor(np.maximum(start - margin, 0)), np.ceil(np.minimum(end + margin, pyramid.size))


def estimate_matte(pyramid: ImagePyramid, subject: DetectedFace, faces: Sequence[DetectedFace]) -> Matte:
    """Return the matte of everyone in a photo. `subject` is one of `faces`, and gets the most detail."""
    brightness = _measure_face_brightness(pyramid, subject)
    selfie = segment_people(pyramid, subject, faces, brightness)
    segmentation = refine_segmentation(pyramid, subject, faces, selfie, brightness)
    logit_map = add_missing_torso(segmentation.logit_map, subject)

    start, end = _compute_bounds(pyramid, logit_map, subject)
    area = (end - start).prod()
    fine_pixels = min(MAX_FINE_PIXELS, area * min(1, MAX_FINE_FACE_SIZE / subject.width_px) ** 2)
    coarse_pixels = min(MAX_COARSE_PIXELS, fine_pixels, area * (MAX_COARSE_FACE_SIZE / subject.width_px) ** 2)
    to_fine, fine_size = fit_grid(start, end, fine_pixels)
    to_coarse, coarse_size = fit_grid(start, end, coarse_pixels)
    face_size, coarse_face_size = (subject.width_px * get_scale_factor(transform) for transform in (to_fine, to_coarse))
    gain = np.float32(np.clip(REFERENCE_BRIGHTNESS / brightness, 1, MAX_GAIN))
    image = to_float32(pyramid.sample_view(to_fine, fine_size)) * (gain / 255)
    wait_for_regions = thread_pool.start_task(lambda: locate_head_regions(subject, to_coarse, coarse_size))
    coarse_image = resize_image(image, coarse_size)

    logits, face_mask = logit_map.resample(to_coarse, coarse_size), draw_faces(faces, to_coarse, coarse_size)
    min_face_size = min(face.width_px for face in faces) * get_scale_factor(to_coarse)
    coarse = estimate_coarse_matte(coarse_image, logits, face_mask, coarse_face_size, min_face_size)
    wait_for_evidence = thread_pool.start_task(lambda: measure_evidence(segmentation, coarse_image, coarse))
    depth = compute_signed_distance(coarse > 0.5) / np.float32(coarse_face_size)
    model = fit_background_model(coarse_image, image, depth, coarse_face_size)
    regions = wait_for_regions()

    alpha = refine_edge(image, coarse, model.separability, regions.hair, face_size)
    alpha = add_hair_detail(alpha, image, model, depth, logits, regions, face_size)

    wait_for_coefficients = thread_pool.start_task(
        lambda: fit_alpha_coefficients(image, alpha) * to_float32([gain, gain, gain, 1])
    )
    foreground, background = estimate_edge_colours(
        halve_image(image) / gain, halve_image(alpha), regions, face_size / 2
    )
    return Matte(to_fine, alpha, wait_for_coefficients(), foreground, background, score_confidence(wait_for_evidence()))
