"""Evaluation of format 1 recipes on Lab colours.

Every function takes a batch of k recipes and n colours, with L in 0..1.
"""

import numpy as np

from tinct.imaging.colour_conversion import convert_lab_to_linear, convert_planes_to_lab
from tinct.runtime.array_types import Floats, Triple, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value, compute_smoothstep
from tinct_transfer.colour_map.recipe_v1 import RecipeV1
from tinct_transfer.colour_map.skin_protection import compute_skin_correction, find_nearest_skin_colour
from tinct_transfer.colour_map.tone_curve import evaluate_tone_curve

CURVE_SEGMENT_COUNT = 256  # the tone curve is tabulated and interpolated linearly, which avoids an arctan per colour
MAX_CURVE_POSITION = CURVE_SEGMENT_COUNT - 0.001  # keeps the upper interpolation index inside the table
# The natural method fades the colour cast to zero over these ranges of L, so that black and white stay neutral.
SHADOW_CAST_FADE, HIGHLIGHT_CAST_FADE = 0.25, 0.18
GAMUT_EPSILON = 1e-6  # prevents division by zero for a neutral colour


def apply_tone_curves(recipes: RecipeV1, lightness: Floats) -> Floats:
    """Return the output L, (k, n), of each recipe's levels and tone curve for `lightness` of shape (n,)."""
    black, white = recipes.output_levels[:, :1], recipes.output_levels[:, 1:]
    knots = np.linspace(0, 1, CURVE_SEGMENT_COUNT + 1, dtype=f32)
    tables = black + (white - black) * evaluate_tone_curve(knots, recipes.curve_parameters.astype(f32))
    return _interpolate_tone_tables(tables.astype(f32), recipes.input_levels.astype(f32), lightness)


def apply_recipes(recipes: RecipeV1, lab: Floats, output_lightness: Floats | None = None) -> Floats:
    """Return each recipe's output, (k, 3, n), for the colours `lab` of shape (3, n).

    The output is linear sRGB, which can be outside 0..1.
    `output_lightness`, (k, n), overrides the result of `apply_tone_curves`.
    """
    chroma_parameters = np.column_stack(
        [recipes.chroma_matrix.reshape(-1, 4), recipes.chroma_offset, recipes.skin_protection]
    ).astype(f32)
    rgb = np.empty((len(chroma_parameters), *lab.shape), f32)
    if output_lightness is None:
        output_lightness = apply_tone_curves(recipes, lab[0])
    _map_colours(lab, output_lightness, chroma_parameters, recipes.is_natural, rgb)
    return rgb


@compile_kernel
def convert_batch_to_lab(colours: Floats) -> None:
    """Convert (k, 3, n) linear sRGB to Lab, in place."""
    for k in range(len(colours)):
        convert_planes_to_lab(colours[k])


@compile_kernel
def _interpolate_tone_tables(tables: Floats, input_levels: Floats, lightness: Floats) -> Floats:
    """Stretch `lightness` by each row of `input_levels`, (k, 2), and look it up in that row of `tables`."""
    output_lightness = np.empty((len(tables), len(lightness)), f32)
    for k in range(len(tables)):
        table, black = tables[k], input_levels[k, 0]
        scale = f32(CURVE_SEGMENT_COUNT) / (input_levels[k, 1] - input_levels[k, 0])
        for i in range(len(lightness)):
            position = clamp_value((lightness[i] - black) * scale, 0, MAX_CURVE_POSITION)
            knot = np.uint32(position)
            output_lightness[k, i] = table[knot] + (position - f32(knot)) * (table[knot + np.uint32(1)] - table[knot])
    return output_lightness


@compile_inline
def _transform_chroma(affine: tuple[np.float32, ...], a: np.float32, b: np.float32) -> tuple[np.float32, np.float32]:
    """Apply Eq. 1. `affine` is the row-major 2×2 matrix followed by the offset."""
    return affine[0] * a + affine[1] * b + affine[4], affine[2] * a + affine[3] * b + affine[5]


@compile_inline
def map_into_gamut(red: np.float32, green: np.float32, blue: np.float32, grey: np.float32) -> Triple:
    """Desaturate a linear colour towards `grey`, the neutral of equal lightness, until each channel is in 0..1."""
    excess, deficit = max(red, max(green, blue)) - grey, grey - min(red, min(green, blue))
    scale = clamp_value(
        min((f32(1) - grey) / max(excess, f32(GAMUT_EPSILON)), grey / max(deficit, f32(GAMUT_EPSILON))), 0, 1
    )
    return grey + scale * (red - grey), grey + scale * (green - grey), grey + scale * (blue - grey)


@compile_kernel
def _map_colours(
    lab: Floats, output_lightness: Floats, chroma_parameters: Floats, is_natural: bool, rgb: Floats
) -> None:
    """Write linear sRGB to `rgb`. `chroma_parameters` is (k, 7): the matrix, the offset and the skin protection."""
    lightness_in, a_in, b_in = lab[0], lab[1], lab[2]
    for k in range(len(chroma_parameters)):
        aa, ab, ba, bb, cast_a, cast_b, protection = chroma_parameters[k]
        # A monochrome recipe has a zero matrix, and skin protection would restore colour to it.
        protection = protection if abs(aa) + abs(ab) + abs(ba) + abs(bb) > 0 else f32(0)
        lightness_out, reds, greens, blues = output_lightness[k], rgb[k, 0], rgb[k, 1], rgb[k, 2]
        for i in range(len(lightness_in)):
            lightness = lightness_out[i]
            cast_weight = (
                compute_smoothstep(lightness, 0, SHADOW_CAST_FADE)
                * compute_smoothstep(f32(1) - lightness, 0, HIGHLIGHT_CAST_FADE)
                if is_natural
                else f32(1)
            )
            affine = aa, ab, ba, bb, cast_weight * cast_a, cast_weight * cast_b
            a, b = _transform_chroma(affine, a_in[i], b_in[i])
            if is_natural:
                skin_a, skin_b, skin_weight = find_nearest_skin_colour(a_in[i], b_in[i])
                mapped_a, mapped_b = _transform_chroma(affine, skin_a, skin_b)
                delta_a, delta_b = compute_skin_correction(skin_a, skin_b, mapped_a, mapped_b)
                a, b = a + protection * skin_weight * delta_a, b + protection * skin_weight * delta_b
            red, green, blue = convert_lab_to_linear(lightness, a, b)
            if is_natural:
                grey = convert_lab_to_linear(lightness, f32(0), f32(0))[1]
                red, green, blue = map_into_gamut(red, green, blue, grey)
            reds[i], greens[i], blues[i] = red, green, blue
