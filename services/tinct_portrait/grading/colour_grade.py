"""A resolution-independent representation of a colour grade, and the kernels that apply it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tinct.imaging.colour_conversion import (
    LINEAR_FROM_BYTE,
    convert_lab_to_linear,
    convert_linear_to_lab,
    decode_srgb,
    encode_srgb,
)
from tinct.runtime.array_types import MAX_16_BIT_LEVEL, Floats, Triple, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value
from tinct_portrait.face.face_statistics import TINT_KNOTS
from tinct_portrait.grading.catchlights import CatchlightOverlay

KNEE = 0.62  # in linear light; the gain is compressed above it to preserve highlight detail
TOE = 0.03  # in linear light; a gain above 4 is reduced below it to avoid amplifying shadow noise
TINT_SEGMENT_COUNT = len(TINT_KNOTS) - 1
TONE_CURVE_SEGMENT_COUNT = 64
TONE_CURVE_KNOTS = np.linspace(0, 1, TONE_CURVE_SEGMENT_COUNT + 1)

LINEAR_FROM_16_BITS = decode_srgb(np.linspace(0, 1, MAX_16_BIT_LEVEL + 1))
ONE, ZERO = f32(1), f32(0)


@dataclass(frozen=True)
class ColourGrade:
    """A gain in linear light, then an affine map of each Lab channel, then a tone curve. Maps cover the aligned face.

    Edge values are replicated outside the aligned face, so a map that is constant along its border leaves no seam.
    """

    tone: Floats  # (h, w, 4): linear gain, slope of L, offset of L, and the weight of `removed_cast`
    chroma: Floats  # (h, w, 4): the slope and offset of a, and of b
    tint: Floats | None  # (2, len(TINT_KNOTS)): replaces a and b by functions of L
    # The output L at each of `TONE_CURVE_KNOTS`. With a curve, `chroma` acts on relative a and b, which then follow L.
    tone_curve: Floats | None = None
    # Relative a and b. Each pixel loses as much of it as it contains, so neutral colours stay neutral.
    removed_cast: Floats = field(default_factory=lambda: np.zeros(2, f32))
    catchlights: Sequence[CatchlightOverlay] = ()

    def apply_to_planes(self, colours: Floats, tone: Floats, chroma: Floats, *, is_16_bit: bool) -> None:
        """Grade `colours` (3, n; sRGB from 0 to 1) in place. `tone` and `chroma` are the maps there, as (4 × n,)."""
        is_relative = self.tone_curve is not None
        linear_table = LINEAR_FROM_16_BITS if is_16_bit else LINEAR_FROM_BYTE
        _apply_maps(colours, tone, chroma, self.removed_cast, is_relative, linear_table)
        if self.tone_curve is not None:
            _apply_tone_curve(colours, self.tone_curve)
        if self.tint is not None:
            _apply_tint(colours, self.tint)
        _encode_lab(colours)

    def apply_tint(self, colours: Floats, *, is_16_bit: bool) -> None:
        """Apply only `tint` to `colours` (3, n; sRGB from 0 to 1), in place."""
        tone, chroma = (np.tile(np.array(identity, f32), colours.shape[1]) for identity in ([1, 1, 0, 0], [1, 0, 1, 0]))
        ColourGrade(self.tone, self.chroma, self.tint).apply_to_planes(colours, tone, chroma, is_16_bit=is_16_bit)


def compute_relit_lightness(lab: Floats, gain: Floats) -> Floats:
    """Return L (h, w) of `lab` (3, h, w) after `gain` (h, w) in linear light."""
    return _relight_lightness(lab.reshape(3, -1), gain.ravel()).reshape(gain.shape)


def apply_lightness_change(lightness: Floats, change: Floats) -> Floats:
    """Return `lightness` plus `change`, both contiguous, limited as in rendering."""
    return _change_lightnesses(lightness.ravel(), change.ravel()).reshape(lightness.shape)


@compile_inline
def _apply_gain(red: np.float32, green: np.float32, blue: np.float32, gain: np.float32) -> Triple:
    """Return the Lab of a linear colour times `gain`, with a shoulder that maps white to at most 1."""
    max_channel = max(red, green, blue, f32(1e-6)) * gain
    excess = max(max_channel - f32(KNEE), ZERO) / f32(1 - KNEE)
    max_excess = max((gain - f32(KNEE)) / f32(1 - KNEE), ONE)
    compressed = min(max_channel, f32(KNEE)) + f32(1 - KNEE) * excess / (ONE + excess * (ONE - ONE / max_excess))
    gain *= compressed / (max_channel + f32(TOE) * clamp_value((gain - f32(4)) / f32(12), 0, 1))
    return convert_linear_to_lab(red * gain, green * gain, blue * gain)


@compile_inline
def _change_lightness(lightness: np.float32, change: np.float32) -> np.float32:
    """Return `lightness` plus `change`, which is reduced so that the sum approaches 0 and 1 asymptotically."""
    headroom = max(ONE - lightness if change > 0 else lightness, f32(1e-4))
    result: np.float32 = lightness + change * headroom / np.sqrt(headroom * headroom + change * change)
    return result


@compile_kernel
def _change_lightnesses(lightness: Floats, change: Floats) -> Floats:
    result = np.empty_like(lightness)
    for i in range(len(result)):
        result[i] = _change_lightness(lightness[i], change[i])
    return result


@compile_kernel
def _relight_lightness(lab: Floats, gain: Floats) -> Floats:
    lightness = np.empty(len(gain), f32)
    for i in range(len(gain)):
        red, green, blue = convert_lab_to_linear(lab[0, i], lab[1, i], lab[2, i])
        lightness[i] = _apply_gain(red, green, blue, gain[i])[0]
    return lightness


@compile_kernel
def _apply_maps(
    colours: Floats, tone: Floats, chroma: Floats, cast: Floats, is_relative: bool, linear_table: Floats
) -> None:
    """Convert `colours` (3, n) from sRGB to graded Lab in place. With `is_relative`, a and b are left relative."""
    max_level = f32(len(linear_table) - 1)
    for channel in range(3):
        plane = colours[channel]
        for i in range(len(plane)):
            plane[i] = linear_table[np.uint32(clamp_value(plane[i], 0, 1) * max_level + f32(0.5))]
    plane_0, plane_1, plane_2 = colours[0], colours[1], colours[2]
    cast_a, cast_b = cast[0], cast[1]
    inverse_cast_norm = ONE / (cast_a * cast_a + cast_b * cast_b + f32(1e-3))
    for i in range(len(plane_0)):
        lightness, a, b = _apply_gain(plane_0[i], plane_1[i], plane_2[i], tone[4 * i])
        scale = f32(0.8) / (lightness + f32(0.16)) if is_relative else ONE
        a, b = a * scale, b * scale
        cast_fraction = tone[4 * i + 3] * clamp_value((a * cast_a + b * cast_b) * inverse_cast_norm, 0, 1)
        plane_0[i] = _change_lightness(lightness, (tone[4 * i + 1] - ONE) * lightness + tone[4 * i + 2])
        plane_1[i] = chroma[4 * i] * a + chroma[4 * i + 1] - cast_fraction * cast_a
        plane_2[i] = chroma[4 * i + 2] * b + chroma[4 * i + 3] - cast_fraction * cast_b


@compile_kernel
def _apply_tone_curve(lab: Floats, curve: Floats) -> None:
    """Map L of `lab` (3, n) through `curve`, and convert its relative a and b to absolute ones, in place."""
    lightness_plane, a_plane, b_plane = lab[0], lab[1], lab[2]
    for i in range(len(lightness_plane)):
        position = clamp_value(lightness_plane[i], 0, 0.99999) * f32(TONE_CURVE_SEGMENT_COUNT)
        knot = np.uint32(position)
        lightness_plane[i] = curve[knot] + (position - f32(knot)) * (curve[knot + np.uint32(1)] - curve[knot])
    for i in range(len(lightness_plane)):
        scale = (lightness_plane[i] + f32(0.16)) * f32(1 / 0.8)
        a_plane[i] *= scale
        b_plane[i] *= scale


@compile_kernel
def _apply_tint(lab: Floats, tint: Floats) -> None:
    lightness_plane, a_plane, b_plane = lab[0], lab[1], lab[2]
    for i in range(len(lightness_plane)):
        a_plane[i], b_plane[i] = tint[0, 0], tint[1, 0]
    for segment in range(TINT_SEGMENT_COUNT):
        delta_a, delta_b = tint[0, segment + 1] - tint[0, segment], tint[1, segment + 1] - tint[1, segment]
        for i in range(len(lightness_plane)):
            fraction = clamp_value(lightness_plane[i] * f32(TINT_SEGMENT_COUNT) - f32(segment), 0, 1)
            a_plane[i] += fraction * delta_a
            b_plane[i] += fraction * delta_b


@compile_kernel
def _encode_lab(lab: Floats) -> None:
    """Convert `lab` (3, n) to sRGB from 0 to 1, in place."""
    plane_0, plane_1, plane_2 = lab[0], lab[1], lab[2]
    for i in range(len(plane_0)):
        red, green, blue = convert_lab_to_linear(plane_0[i], plane_1[i], plane_2[i])
        plane_0[i], plane_1[i], plane_2[i] = encode_srgb(red), encode_srgb(green), encode_srgb(blue)
