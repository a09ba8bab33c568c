"""Evaluation of format 2 recipes. Every function takes a batch of k recipes and n Lab colours, with L in 0..1.

A colour's (a, b) is a non-negative combination of the unit vectors of its two nearest hue bands, and each band maps
its own vector. The map is therefore continuous, and linear along each hue, so it cannot amplify the hue noise of greys.
"""

import math

import numpy as np

from tinct.imaging.colour_conversion import (
    convert_lab_to_linear,
    convert_planes_to_lab,
    decode_srgb,
    encode_srgb_in_place,
)
from tinct.imaging.grade import CURVE_KNOTS, compute_band_vectors
from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value, compute_smoothstep
from tinct_transfer.colour_map.correction import Correction, apply_correction
from tinct_transfer.colour_map.evaluation_v1 import map_into_gamut
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.colour_map.skin_protection import compute_skin_correction, find_nearest_skin_colour

SEGMENT_COUNT = len(CURVE_KNOTS) - 1
SHADOW_CENTRE, MIDTONE_CENTRE, HIGHLIGHT_CENTRE = 0.2, 0.5, 0.8  # the output L at which each tint applies alone
SHADOW_FADE, HIGHLIGHT_FADE = 0.18, 0.15  # tints fade to zero over these ranges of L, so black and white stay neutral
VIBRANCE_CHROMA = 80.0  # vibrance falls linearly to zero at this chroma
SKIN_BAND_SHARE = 0.85  # of the vibrance is withheld at the hue of skin
SKIN_CHROMA_FADE = 42.0, 90.0  # skin protection fades out over this range, which holds flowers and paint
DIAGONAL = f32(math.sqrt(2))

type Bands = tuple[np.float32, ...]


def correct_lab(correction: Correction, lab: Floats) -> Floats:
    """Return the (3, n) colours `lab` after `correction`."""
    if correction.is_identity:
        return lab
    colours = apply_correction(correction, _convert_planes_to_linear(lab))
    convert_planes_to_lab(colours)
    return colours


def compute_lightness(recipes: RecipeV2, corrected_lab: Floats) -> Floats:
    """Return the output L, (k, n): each band's lightness shift, then the tone curve."""
    grades = recipes.grade
    return _map_lightness(corrected_lab, (grades.lightness_shifts / 100).astype(f32), grades.tone_curve.astype(f32))


def apply_grades(recipes: RecipeV2, corrected_lab: Floats, output_lightness: Floats | None = None) -> Floats:
    """Return each grade's output as linear sRGB, (k, 3, n), for colours that have been through the correction.

    `output_lightness`, (k, n), overrides the result of `compute_lightness`.
    """
    grades = recipes.grade
    if output_lightness is None:
        output_lightness = compute_lightness(recipes, corrected_lab)
    protection = np.where(grades.is_monochrome, 0, recipes.skin_protection)  # it would restore colour
    scalars = np.column_stack([grades.tints.reshape(-1, 6), grades.vibrance, protection]).astype(f32)
    rgb = np.empty((len(scalars), *corrected_lab.shape), f32)
    _map_colours(corrected_lab, output_lightness, compute_band_vectors(grades).astype(f32), scalars, rgb)
    return rgb


def apply_tables(recipes: RecipeV2, linear_rgb: Floats) -> None:
    """Pass the output of each grade, (k, 3, n), through its recipe's table, if it has one, in place."""
    for index, table in enumerate(() if recipes.tables is None else recipes.tables):
        if table:
            encode_srgb_in_place(linear_rgb[index].reshape(-1))
            linear_rgb[index] = decode_srgb(table.map_colours(linear_rgb[index]))


@compile_kernel
def _convert_planes_to_linear(lab: Floats) -> Floats:
    rgb = np.empty(lab.shape, f32)
    for i in range(lab.shape[1]):
        rgb[0, i], rgb[1, i], rgb[2, i] = convert_lab_to_linear(lab[0, i], lab[1, i], lab[2, i])
    return rgb


@compile_inline
def _load_bands(values: Floats) -> Bands:
    """Return eight values as a tuple, which stays in registers and lets the loop over colours vectorise."""
    return values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7]


@compile_inline
def _mix_bands(bands: Bands, a: np.float32, b: np.float32) -> np.float32:
    """Return the sum of `bands` weighted by the coefficients of (a, b) on the bands' unit vectors."""
    horizontal = bands[0] if a > 0 else bands[4]
    vertical = bands[2] if b > 0 else bands[6]
    diagonal = (bands[1] if a > 0 else bands[3]) if b > 0 else (bands[7] if a > 0 else bands[5])
    common = min(abs(a), abs(b))
    return f32((abs(a) - common) * horizontal + (abs(b) - common) * vertical + DIAGONAL * common * diagonal)


@compile_inline
def _map_chroma(
    to_a: Bands, to_b: Bands, vibrance: np.float32, a: np.float32, b: np.float32
) -> tuple[np.float32, np.float32]:
    """Apply the hue bands and the vibrance."""
    chroma = np.sqrt(a * a + b * b)
    skin_share = f32(SKIN_BAND_SHARE) * DIAGONAL * max(min(a, b), f32(0)) / max(chroma, f32(1e-3))
    gain = f32(1) + vibrance * (f32(1) - skin_share) * max(f32(1) - chroma * f32(1 / VIBRANCE_CHROMA), f32(0))
    return gain * _mix_bands(to_a, a, b), gain * _mix_bands(to_b, a, b)


@compile_kernel
def _map_lightness(lab: Floats, shifts: Floats, curves: Floats) -> Floats:
    output_lightness = np.empty((len(curves), lab.shape[1]), f32)
    lightness_in, a_in, b_in = lab[0], lab[1], lab[2]
    for k in range(len(curves)):
        bands, curve, row = _load_bands(shifts[k]), curves[k], output_lightness[k]
        for i in range(len(row)):
            lightness = clamp_value(lightness_in[i], 0, 1)
            # The parabola keeps shifted colours from clipping at black or white.
            shift = f32(4) * lightness * (f32(1) - lightness) * _mix_bands(bands, a_in[i], b_in[i])
            row[i] = clamp_value((lightness + shift) * f32(SEGMENT_COUNT), 0, SEGMENT_COUNT - 1e-4)
        for i in range(len(row)):
            knot = np.uint32(row[i])
            row[i] = curve[knot] + (row[i] - f32(knot)) * (curve[knot + np.uint32(1)] - curve[knot])
    return output_lightness


@compile_kernel
def _map_colours(lab: Floats, output_lightness: Floats, band_vectors: Floats, scalars: Floats, rgb: Floats) -> None:
    """Write linear sRGB to `rgb`. `scalars` is (k, 8): the three tints, the vibrance and the skin protection."""
    a_in, b_in = lab[1], lab[2]
    for k in range(len(scalars)):
        to_a, to_b = _load_bands(band_vectors[k, 0]), _load_bands(band_vectors[k, 1])
        shadow_a, shadow_b, midtone_a, midtone_b, highlight_a, highlight_b, vibrance, protection = scalars[k]
        lightness_out, reds, greens, blues = output_lightness[k], rgb[k, 0], rgb[k, 1], rgb[k, 2]
        for i in range(len(a_in)):
            lightness = lightness_out[i]
            shadow = f32(1) - compute_smoothstep(lightness, SHADOW_CENTRE, MIDTONE_CENTRE)
            highlight = compute_smoothstep(lightness, MIDTONE_CENTRE, HIGHLIGHT_CENTRE)
            midtone = f32(1) - shadow - highlight
            fade = compute_smoothstep(lightness, 0, SHADOW_FADE) * compute_smoothstep(
                f32(1) - lightness, 0, HIGHLIGHT_FADE
            )
            tint_a = fade * (shadow * shadow_a + midtone * midtone_a + highlight * highlight_a)
            tint_b = fade * (shadow * shadow_b + midtone * midtone_b + highlight * highlight_b)
            a, b = _map_chroma(to_a, to_b, vibrance, a_in[i], b_in[i])

            skin_a, skin_b, skin_weight = find_nearest_skin_colour(a_in[i], b_in[i])
            mapped_a, mapped_b = _map_chroma(to_a, to_b, vibrance, skin_a, skin_b)
            delta_a, delta_b = compute_skin_correction(skin_a, skin_b, mapped_a + tint_a, mapped_b + tint_b)
            skin_chroma = np.sqrt(skin_a * skin_a + skin_b * skin_b)
            skin_weight *= protection * (
                f32(1) - compute_smoothstep(skin_chroma, SKIN_CHROMA_FADE[0], SKIN_CHROMA_FADE[1])
            )

            red, green, blue = convert_lab_to_linear(
                lightness, a + tint_a + skin_weight * delta_a, b + tint_b + skin_weight * delta_b
            )
            grey = convert_lab_to_linear(lightness, f32(0), f32(0))[1]
            reds[i], greens[i], blues[i] = map_into_gamut(red, green, blue, grey)
