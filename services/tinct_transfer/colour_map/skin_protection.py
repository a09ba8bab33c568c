"""The natural method's limits on the hue and chroma of skin colours. Distances are in CIELab units.

The correction depends only on colour, so it covers faces too small to detect and can be baked into a LUT. Each colour
receives the correction of the nearest skin colour, weighted by its distance in the (a, b) plane. The weight decays
slowly, because a sharp boundary, such as a hue window, amplifies the chroma noise of warm greys into blotches.
"""

import math

import numpy as np

from tinct.runtime.array_types import Floats, Triple, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value, compute_smoothstep

# Possible skin colours form a wedge in the (a, b) plane: hues within 47° of 39°.
WEDGE_AXIS = math.cos(math.radians(39)), math.sin(math.radians(39))
WEDGE_START = 8.0  # along the axis. There is no upper bound, so that output chroma is monotonic in saturated reds.
WEDGE_HALF_ANGLE_TANGENT = math.tan(math.radians(47))
FALLOFF_DISTANCE = 15.0  # from the wedge; the weight of the correction reaches 0 here

# Limits on the output for a skin colour.
TYPICAL_SKIN_AXIS = math.cos(math.radians(52)), math.sin(math.radians(52))
MAX_HUE_DEVIATION_SINE = 0.36  # skin is not rotated to more than 21° from that axis
MAX_HUE_ROTATION_TANGENT = 0.17  # nor by more than 10° from its input hue
HUE_LIMIT_MARGIN = 0.08  # a clamped hue moves inside its limit by up to this tangent, so that rounding cannot cross it
MIN_CHROMA_GAIN, MAX_CHROMA_GAIN = 0.72, 1.22  # beyond these, skin appears grey or oversaturated
PALE_SKIN_CHROMA_INCREASE = 5.5  # allowed even above MAX_CHROMA_GAIN, which leaves low-chroma skin no range
MAX_SKIN_CHROMA = 38.0  # caps both of those increases
SATURATED_SKIN_CHROMA_INCREASE = 3  # allowed even above MAX_SKIN_CHROMA, so that saturated colours are not reduced

HISTOGRAM_MIN_SKIN_WEIGHT = 0.8  # only colours within 3 units of the wedge count towards the skin histogram


@compile_inline
def find_nearest_skin_colour(a: np.float32, b: np.float32) -> Triple:
    """Return (a, b) clamped to the wedge, and a weight that is 1 inside the wedge and 0 at `FALLOFF_DISTANCE`."""
    x, y = f32(WEDGE_AXIS[0]), f32(WEDGE_AXIS[1])
    axial = max(a * x + b * y, f32(WEDGE_START))
    lateral = min(max(b * x - a * y, -axial * f32(WEDGE_HALF_ANGLE_TANGENT)), axial * f32(WEDGE_HALF_ANGLE_TANGENT))
    skin_a, skin_b = axial * x - lateral * y, axial * y + lateral * x
    distance = np.sqrt((a - skin_a) * (a - skin_a) + (b - skin_b) * (b - skin_b))
    return skin_a, skin_b, max(f32(1) - distance * f32(1 / FALLOFF_DISTANCE), f32(0))


@compile_inline
def compute_skin_correction(
    a: np.float32, b: np.float32, mapped_a: np.float32, mapped_b: np.float32
) -> tuple[np.float32, ...]:
    """Return the (Δa, Δb) that brings (mapped_a, mapped_b) within the limits for the input skin colour (a, b)."""
    chroma = np.sqrt(a * a + b * b)
    x, y = a / chroma, b / chroma
    max_chroma = max(chroma * f32(MAX_CHROMA_GAIN), chroma + f32(PALE_SKIN_CHROMA_INCREASE))
    max_chroma = min(max_chroma, max(f32(MAX_SKIN_CHROMA), chroma + f32(SATURATED_SKIN_CHROMA_INCREASE)))
    radial = min(max(mapped_a * x + mapped_b * y, chroma * f32(MIN_CHROMA_GAIN)), max_chroma)

    hue_deviation = y * f32(TYPICAL_SKIN_AXIS[0]) - x * f32(TYPICAL_SKIN_AXIS[1])
    max_rotation_to_red, max_rotation_to_yellow = (
        clamp_value(f32(MAX_HUE_DEVIATION_SINE) + hue_deviation, 0, MAX_HUE_ROTATION_TANGENT),
        clamp_value(f32(MAX_HUE_DEVIATION_SINE) - hue_deviation, 0, MAX_HUE_ROTATION_TANGENT),
    )
    rotation = (mapped_b * x - mapped_a * y) / radial
    clamped_rotation = min(max(rotation, -max_rotation_to_red), max_rotation_to_yellow)
    tangential = radial * (
        clamped_rotation - clamp_value(rotation - clamped_rotation, -HUE_LIMIT_MARGIN, HUE_LIMIT_MARGIN)
    )
    return radial * x - tangential * y - mapped_a, radial * y + tangential * x - mapped_b


@compile_kernel
def compute_skin_histogram(lab: Floats, bin_count: int) -> Floats:
    """Return the fraction of the (3, n) colours `lab` that are skin colours, in `bin_count` equal bins of L in 0..1."""
    histogram = np.zeros(bin_count, f32)
    for i in range(lab.shape[1]):
        skin_weight = find_nearest_skin_colour(lab[1, i], lab[2, i])[2]
        bin_index = int(clamp_value(lab[0, i], 0, 0.999) * bin_count)
        histogram[bin_index] += compute_smoothstep(skin_weight, HISTOGRAM_MIN_SKIN_WEIGHT, 1) / lab.shape[1]
    return histogram
