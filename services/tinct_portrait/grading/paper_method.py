"""The published method: transfers the exemplars' energy in every band, and their residual (sections 3.2 and 3.3)."""

from collections.abc import Sequence

import cv2
import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.face.aligned_face import ALIGNED_STEP, MAP_STEP, AlignedFace
from tinct_portrait.grading.colour_grade import ColourGrade
from tinct_portrait.grading.exemplar_maps import CHROMA_BANDS, CHROMA_UNIT, ExemplarMaps, build_channel_stacks
from tinct_portrait.grading.laplacian_stack import BAND_SIGMAS
from tinct_portrait.imaging.filters import blur_image, fit_guided_filter, resize_image, to_float32
from tinct_portrait.imaging.geometry import get_frame_size

SIGMA_C = 1.0  # Eq. 4
EPSILON = 1e-4  # Eq. 8
GAIN_RANGE = (0.9, 2.8)  # from Shih et al. 2014
GUIDED_FILTER_RADIUS, GUIDED_FILTER_EPSILON = 60, 1e-3  # in frame pixels, and in squared units of L


def _compute_band_gains(input_amplitudes: Floats, target_amplitudes: Floats, sigmas: Sequence[int]) -> Floats:
    gains = np.clip(target_amplitudes / np.sqrt(input_amplitudes * input_amplitudes + np.float32(EPSILON)), *GAIN_RANGE)
    return to_float32([blur_image(gain, 3 * sigma / MAP_STEP) for gain, sigma in zip(gains, sigmas, strict=True)])


def remap_bands(aligned_face: AlignedFace, person_mask: Floats, target: ExemplarMaps) -> Floats:
    """Return R − T of Algorithm 1: the change of L, a and b, (3, h, w), with chroma in CHROMA_UNIT."""
    stacks = build_channel_stacks(aligned_face, person_mask)
    gains = np.ones((3, *target.amplitudes.shape), np.float32)
    gains[0] = _compute_band_gains(stacks[0].amplitudes, target.amplitudes, BAND_SIGMAS)
    for gain, stack, target_amplitudes in zip(gains[1:], stacks[1:], target.chroma_amplitudes, strict=True):
        gain[CHROMA_BANDS] = _compute_band_gains(
            stack.amplitudes[CHROMA_BANDS], target_amplitudes, BAND_SIGMAS[CHROMA_BANDS]
        )
    return to_float32(
        [
            sum(stack.compute_band_deltas(gain)) + resize_image(residual, get_frame_size(ALIGNED_STEP)) - stack.residual
            for stack, gain, residual in zip(stacks, gains, target.residual, strict=True)
        ]
    )


def compute_grade(
    aligned_face: AlignedFace, person_mask: Floats, target: ExemplarMaps, tint: Floats | None
) -> ColourGrade:
    """Return the remap after the guided filter.

    The filter is linear, so R_T + T − T_T is T plus the filtered change.
    """
    coefficients = []
    for plane, delta, unit in zip(
        aligned_face.lab, remap_bands(aligned_face, person_mask, target), (1, CHROMA_UNIT, CHROMA_UNIT), strict=True
    ):
        slope, offset = fit_guided_filter(
            plane / unit, delta, person_mask, radius=GUIDED_FILTER_RADIUS // ALIGNED_STEP, epsilon=GUIDED_FILTER_EPSILON
        )
        coefficients += [slope + 1, offset * unit]
    unit_gain = np.ones_like(person_mask)
    return ColourGrade(
        to_float32(cv2.merge([unit_gain, *coefficients[:2], np.zeros_like(unit_gain)])),
        to_float32(cv2.merge(coefficients[2:])),
        tint,
    )
