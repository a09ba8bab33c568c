"""The colours on both sides of a matte's edge, and the removal of the background's colour from the person.

Lengths are in face sizes, and colours are sRGB from 0 to 1. A `_RANGE` maps a value to a weight from 0 to 1.
"""

import cv2
import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_kernel
from tinct.runtime.kernel_maths import clamp_value
from tinct_portrait.imaging.filters import (
    apply_smoothstep,
    compute_local_mean,
    fill_holes,
    get_image_size,
    resize_image,
    to_float32,
)
from tinct_portrait.matting.colour_vectors import compute_colour_dot
from tinct_portrait.matting.head_regions import HeadRegions
from tinct_portrait.matting.masks import compute_signed_distance

SOLID_ALPHA, OPAQUE_RANGE, TRANSPARENT_RANGE = 0.6, (0.9, 1), (0.05, 0)
SOLID_RIM_WIDTH, HAIR_RIM_WIDTH = 0.005, 0.018  # the depth to which the background is mixed into an opaque edge
RIM_RANGE = (1.7, 0.4)  # depth in rim widths
RIM_SAMPLE_WEIGHT = 0.03  # rim pixels define the person's colour only where there is no interior nearby
RIM_DESPILL = 0.85  # below 1, to retain some texture
SPILL_DEPTH_RANGE = (0.2, 0.08)  # the depth to which the background's hue shows through hair
INTERIOR_DEPTH_RANGE, INTERIOR_SIGMA = (0.04, 0.18), 0.1  # where the person's own hue is measured
# Unopened gaps in dark hair show a brighter background, which relighting amplifies. They take the hair's colour.
GAP_DEPTH_RANGE = (0.24, 0.09)
HAIR_SIGMA = 0.05  # of the mean that gives the hair's colour
HAIR_DARKNESS_RANGE = (0.55, 0.4)  # the hair's brightness over the background's; in lighter hair, a gap is a highlight
GAP_RESIDUAL_RANGE = (0.2, 0.1)  # a pixel's distance from the line from hair to background, over that line's length
GAP_MIX_RANGE = (0.05, 0.28)  # its position on that line; below this range, it is the hair's own texture
MIN_SQUARED_CHROMA = 0.004  # regularises the hue of a nearly grey background
MIN_SQUARED_CONTRAST = 0.01  # regularises the direction from the person's colour to a similar background

ONE = f32(1)


def _find_unopened_gaps(image: Floats, background: Floats, opaque: Floats, face_size: float) -> tuple[Floats, Floats]:
    """Return the local colour of dark hair, and the (h, w) weight of pixels that mix it with a brighter background."""
    difference = image - background
    squared_distance = compute_colour_dot(difference, difference)
    hair = compute_local_mean(image, opaque * np.square(squared_distance), HAIR_SIGMA * face_size)
    axis, offset = background - hair, image - hair
    squared_contrast = compute_colour_dot(axis, axis) + f32(MIN_SQUARED_CONTRAST)
    mix = compute_colour_dot(offset, axis) / squared_contrast
    residual = np.sqrt(np.maximum(compute_colour_dot(offset, offset) / squared_contrast - mix * mix, 0))
    darkness = np.sqrt(
        compute_colour_dot(hair, hair) / (compute_colour_dot(background, background) + f32(MIN_SQUARED_CONTRAST))
    )
    weight = apply_smoothstep(darkness, *HAIR_DARKNESS_RANGE) * apply_smoothstep(residual, *GAP_RESIDUAL_RANGE)
    return hair, weight * apply_smoothstep(mix, *GAP_MIX_RANGE)


def estimate_edge_colours(
    image: Floats, alpha: Floats, regions: HeadRegions, face_size: float
) -> tuple[Floats, Floats]:
    """Return `Matte.foreground` and `Matte.background`, each of the shape of `image`, (h, w, 4).

    `alpha` is (h, w), and `face_size` is in its pixels. `regions` may be on another grid over the same area.
    """
    size = get_image_size(alpha)
    depth, hair = compute_signed_distance(alpha > SOLID_ALPHA), resize_image(regions.hair, size)
    rim = apply_smoothstep(
        depth / (1 + face_size * (SOLID_RIM_WIDTH + (HAIR_RIM_WIDTH - SOLID_RIM_WIDTH) * hair)), *RIM_RANGE
    )
    opaque = apply_smoothstep(alpha, *OPAQUE_RANGE) * (1 - (1 - RIM_SAMPLE_WEIGHT) * rim)
    background = fill_holes(image, apply_smoothstep(alpha, *TRANSPARENT_RANGE))

    shallow = apply_smoothstep(depth / face_size, *SPILL_DEPTH_RANGE)
    region = resize_image(regions.above_jaw * (1 - regions.skin), size)
    interior_weight = opaque * apply_smoothstep(depth / face_size, *INTERIOR_DEPTH_RANGE) * region
    interior = compute_local_mean(image, interior_weight, INTERIOR_SIGMA * face_size)
    hair_colour, gaps = _find_unopened_gaps(image, background, opaque, face_size)
    gaps *= resize_image(regions.hair * (1 - regions.skin), size) * apply_smoothstep(
        depth / face_size, *GAP_DEPTH_RANGE
    )
    foreground = fill_holes(image, opaque)
    foreground += to_float32(cv2.merge([gaps] * 4)) * (hair_colour - foreground)
    foreground[..., 3] = RIM_DESPILL * np.maximum(rim, gaps)
    _measure_spill(foreground, interior, to_float32(shallow * region), background)
    return foreground, background


@compile_kernel
def _measure_spill(foreground: Floats, interior: Floats, weight: Floats, background: Floats) -> None:
    """Write to `background`'s last channel the fraction of its chroma by which `foreground` exceeds `interior`."""
    for y in range(weight.shape[0]):
        for x in range(weight.shape[1]):
            grey = (background[y, x, 0] + background[y, x, 1] + background[y, x, 2]) / f32(3)
            observed, expected, squared_chroma = f32(0), f32(0), f32(MIN_SQUARED_CHROMA)
            brightness = interior_brightness = f32(1e-2)
            for channel in range(3):
                chroma = background[y, x, channel] - grey
                observed += chroma * foreground[y, x, channel]
                expected += chroma * interior[y, x, channel]
                squared_chroma += chroma * chroma
                brightness += foreground[y, x, channel]
                interior_brightness += interior[y, x, channel]
            ratio = brightness / interior_brightness
            expected *= max(ratio, ONE) if expected > 0 else min(ratio, ONE)  # whichever removes less
            background[y, x, 3] = weight[y, x] * clamp_value((observed - expected) / squared_chroma, 0, 1)


@compile_kernel
def unmix_foreground(colours: Floats, alpha: Floats, foreground: Floats, background: Floats) -> None:
    """Replace `colours`, (3, n), with the person's colours alone, not premultiplied by `alpha`, (n,).

    `foreground` and `background` are a matte's maps at the same pixels, flattened to (4n,).
    """
    red, green, blue = colours[0], colours[1], colours[2]
    for i in range(len(alpha)):
        opacity = alpha[i]
        local = foreground[4 * i], foreground[4 * i + 1], foreground[4 * i + 2]
        axis = background[4 * i] - local[0], background[4 * i + 1] - local[1], background[4 * i + 2] - local[2]
        # The residual of the compositing equation is the person's detail. Scaling it by alpha suppresses noise.
        r = opacity * (red[i] - local[0] - (ONE - opacity) * axis[0])
        g = opacity * (green[i] - local[1] - (ONE - opacity) * axis[1])
        b = opacity * (blue[i] - local[2] - (ONE - opacity) * axis[2])
        # On the rim, detail in the direction of the background's colour is spill.
        squared_contrast = axis[0] ** 2 + axis[1] ** 2 + axis[2] ** 2 + f32(MIN_SQUARED_CONTRAST)
        spill = foreground[4 * i + 3] * clamp_value((r * axis[0] + g * axis[1] + b * axis[2]) / squared_contrast, 0, 1)
        hue = background[4 * i + 3]
        grey = (background[4 * i] + background[4 * i + 1] + background[4 * i + 2]) / f32(3)
        red[i] = clamp_value(local[0] + r - spill * axis[0] - hue * (background[4 * i] - grey), 0, 1)
        green[i] = clamp_value(local[1] + g - spill * axis[1] - hue * (background[4 * i + 1] - grey), 0, 1)
        blue[i] = clamp_value(local[2] + b - spill * axis[2] - hue * (background[4 * i + 2] - grey), 0, 1)
