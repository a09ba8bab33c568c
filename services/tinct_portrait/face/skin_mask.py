"""Skin segmentation from the proximity to the face and the colour difference from a reference patch."""

from dataclasses import dataclass

import cv2
import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct_portrait.face.aligned_face import (
    ALIGNED_STEP,
    AlignedFace,
    compute_lightness,
    compute_log_luminance,
    compute_relative_chroma,
)
from tinct_portrait.face.landmarks import BROWS, EYES, INNER_MOUTH, JAW, MOUTH
from tinct_portrait.imaging.filters import apply_smoothstep, blur_image, compute_local_mean, halve_image, to_float32

SKIN_STEP = 2 * ALIGNED_STEP  # frame pixels per pixel of the skin masks
FOREHEAD_HEIGHT, NECK_HEIGHT = 130, 330  # the search range above the brows and below the jaw, in frame pixels
TYPICAL_SKIN_CHROMA = 24  # the chroma tolerance grows above this, because saturated skin varies more
CORE_DARKNESS_RAMP = (1.7, 0.8)  # log luminance below the reference; excludes hair and beards
CORE_CHROMA_RAMP = (18, 8)  # (a, b) distance from the reference; excludes clothing
EXTENDED_DARKNESS_RAMP = (2.2, 0.9)  # wider, to include shaded skin
EXTENDED_CHROMA_RAMP = (24, 8)  # wider, to include the ears and chest
FACE_DARKNESS_RAMP, FACE_CHROMA_RAMP = (3, 1.5), (34, 22)  # widest, inside the face's own outline
SKIN_HUE_DEGREES, SKIN_HUE_RAMP = 42, (62, 48)  # skin under any ordinary light, and the distance from that hue
SKIN_CHROMA_RAMP = (4, 8)  # below this, a colour is grey and not skin
MIN_COVERING_DISTANCE = 11  # in (a, b), between a face mask and the forehead
COVERING_CHROMA_RAMP = (7, 12)  # on a covered face, colours this far from the forehead's are not skin
# Coloured light is recognised by skin of an impossible hue, or of a chroma that varies this much across the face.
HUE_ERROR_RAMP, CHROMA_VARIATION_RAMP = (10, 20), (7, 11)


@dataclass(frozen=True)
class SkinModel:
    """The skin of an aligned face. Maps are (rows, columns) at `SKIN_STEP`, and masks range from 0 to 1."""

    core_mask: Floats  # the face and neck only, for measuring the illumination
    extended_mask: Floats  # includes the ears, scalp and chest and has soft edges, for colour changes
    reference_mask: Floats  # the cheeks, or the lower forehead if they are covered
    lightness: float  # the median L of the reference, from 0 to 1
    chroma: Floats  # (2,): its median relative a and b
    log_luminance_map: Floats
    chroma_map: Floats  # (rows, columns, 2) of relative a and b
    coloured_light: float  # 0 under ordinary light, and 1 under stage light


def estimate_skin(aligned_face: AlignedFace, person_mask: Floats) -> SkinModel:
    """Return the skin of `aligned_face`, given its `person_mask` (h, w) from 0 to 1."""
    points = aligned_face.landmarks
    lab = to_float32([halve_image(plane) for plane in aligned_face.lab])
    colour = to_float32(cv2.merge([compute_log_luminance(lab[0]), *compute_relative_chroma(lab)]))
    reference_mask, reference_colour, is_covered = _select_reference(aligned_face, colour)
    expected_colour = compute_local_mean(colour, reference_mask, 8)
    darkness, delta_a, delta_b = cv2.split(expected_colour - blur_image(colour, 0.8))
    tolerance = max(float(np.hypot(*reference_colour[1:])) / TYPICAL_SKIN_CHROMA, 1)
    chroma_distance = np.hypot(delta_a, delta_b) / f32(tolerance)

    def match_colour(darkness_ramp: tuple[float, float], chroma_ramp: tuple[float, float]) -> Floats:
        return apply_smoothstep(darkness, *darkness_ramp) * apply_smoothstep(chroma_distance, *chroma_ramp)

    forehead = points[BROWS] * (1, 0) + (0, points[BROWS, 1].min() - FOREHEAD_HEIGHT)
    neck = (points[[4, 12]] + [[[0, 0]], [[0, NECK_HEIGHT]]]).reshape(-1, 2)
    search_region = aligned_face.draw_hull_mask(np.vstack([points[JAW], forehead]), neck, step=SKIN_STEP)
    eyes = points[EYES[0]], points[EYES[1]]
    features = aligned_face.draw_hull_mask(
        *eyes, points[MOUTH], points[17:22], points[22:27], dilation_px=10, step=SKIN_STEP
    )
    core_mask = match_colour(CORE_DARKNESS_RAMP, CORE_CHROMA_RAMP) * halve_image(person_mask)
    core_mask *= blur_image(search_region * (1 - features), 1.5)

    face_mask = aligned_face.draw_hull_mask(points, step=SKIN_STEP)
    similarity = match_colour(EXTENDED_DARKNESS_RAMP, EXTENDED_CHROMA_RAMP)
    coloured_light = 0.0
    if is_covered:
        is_skin = 1 - blur_image(face_mask, 1) * apply_smoothstep(chroma_distance, *COVERING_CHROMA_RAMP)
        core_mask, similarity = core_mask * is_skin, similarity * is_skin
    else:
        is_lit_skin = face_mask * (1 - features) * apply_smoothstep(darkness, *CORE_DARKNESS_RAMP) > 0.5
        coloured_light = _detect_coloured_light(reference_colour[1:], colour[is_lit_skin][:, 1:])
        inside_face = blur_image(face_mask, 1.5) * match_colour(FACE_DARKNESS_RAMP, FACE_CHROMA_RAMP)
        # Under coloured light, chroma does not tell skin from anything else.
        any_colour = apply_smoothstep(blur_image(search_region, 7), 0.02, 0.4) * apply_smoothstep(darkness, 3, 1.5)
        similarity = np.maximum(np.maximum(similarity, inside_face), f32(coloured_light) * any_colour)
    proximity = apply_smoothstep(blur_image(search_region, 18), 0, 0.45)
    eyes_and_teeth = aligned_face.draw_hull_mask(*eyes, points[INNER_MOUTH], step=SKIN_STEP)
    return SkinModel(
        core_mask,
        blur_image(to_float32(similarity * proximity * (1 - eyes_and_teeth)), 0.8),
        reference_mask,
        float(compute_lightness(reference_colour[0])),
        reference_colour[1:],
        to_float32(colour[..., 0]),
        to_float32(colour[..., 1:]),
        coloured_light,
    )


def _select_reference(aligned_face: AlignedFace, colour: Floats) -> tuple[Floats, Floats, bool]:
    """Return the reference patch's mask, its median of `colour`, and whether a face mask covers the cheeks."""
    points, visibility = aligned_face.landmarks, halve_image(aligned_face.visibility) + f32(1e-3)
    brow_patch = np.vstack([points[[21, 22, 27]], points[[20, 23]] - (0, 25), points[[20, 23]] - (0, 60)])
    masks = aligned_face.draw_cheek_mask(SKIN_STEP), aligned_face.draw_hull_mask(brow_patch, step=SKIN_STEP)
    cheek_mask, forehead_mask = (mask * visibility + f32(1e-9) for mask in masks)
    cheeks, forehead = (np.median(colour[mask >= mask.max() / 2], axis=0) for mask in (cheek_mask, forehead_mask))
    is_different = np.hypot(*(cheeks - forehead)[1:]) > MIN_COVERING_DISTANCE
    if is_different and _has_skin_hue(forehead[1:]) and not _has_skin_hue(cheeks[1:]):
        return forehead_mask, forehead, True
    return cheek_mask, cheeks, False


def _has_skin_hue(chroma: Floats) -> bool:
    hue_distance = abs(np.degrees(np.arctan2(chroma[1], chroma[0])) - SKIN_HUE_DEGREES)
    saturation = apply_smoothstep(np.hypot(*chroma), *SKIN_CHROMA_RAMP)
    return bool(saturation * apply_smoothstep(hue_distance, *SKIN_HUE_RAMP) > 0.5)


def _detect_coloured_light(chroma: Floats, samples: Floats) -> float:
    """Return the probability of stage light, from the skin's median `chroma` and `samples` (n, 2) of it."""
    if not len(samples):
        return 0.0
    hue = np.radians(SKIN_HUE_DEGREES)
    along, across = chroma @ [np.cos(hue), np.sin(hue)], chroma @ [-np.sin(hue), np.cos(hue)]
    hue_error = np.hypot(across, np.minimum(along, 0))
    # Saturated skin varies along its own hue under any light, so only the variation across that hue counts.
    variation = np.std(samples @ [-np.sin(hue), np.cos(hue)]) / max(float(along) / TYPICAL_SKIN_CHROMA, 1)
    return float(max(apply_smoothstep(hue_error, *HUE_ERROR_RAMP), apply_smoothstep(variation, *CHROMA_VARIATION_RAMP)))
