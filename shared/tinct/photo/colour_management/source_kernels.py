"""Kernels for `SourceSpace` and for tone mapping. Curves are tables over 0..1 that are interpolated linearly."""

import numpy as np

from tinct.runtime.array_types import Floats, Samples, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value

KNEE = 0.5  # of reference white; darker colours, which include skin and middle grey, are not compressed


@compile_inline
def _interpolate_curve(curve: Floats, value: np.float32) -> np.float32:
    position = clamp_value(value, 0, 1) * f32(len(curve) - 1)
    index = min(np.uint32(position), np.uint32(len(curve) - 2))
    return f32(curve[index] + (position - f32(index)) * (curve[index + np.uint32(1)] - curve[index]))


@compile_inline
def _encode_linear(inverse_curve: Floats, linear: np.float32) -> np.float32:
    return _interpolate_curve(inverse_curve, np.sqrt(np.sqrt(max(linear, f32(0)))))


@compile_kernel
def split_colours(colours: Floats, curve: Floats, matrix: Floats, inverse_srgb_curve: Floats) -> tuple[Floats, Floats]:
    """Return the clipped, encoded sRGB of `colours`, (3, n), and the linear sRGB that clipping removed."""
    srgb, excess = np.empty(colours.shape, f32), np.empty(colours.shape, f32)
    for i in range(colours.shape[1]):
        red = _interpolate_curve(curve, colours[0, i])
        green = _interpolate_curve(curve, colours[1, i])
        blue = _interpolate_curve(curve, colours[2, i])
        for channel in range(3):
            linear = matrix[channel, 0] * red + matrix[channel, 1] * green + matrix[channel, 2] * blue
            srgb[channel, i] = _encode_linear(inverse_srgb_curve, linear)
            excess[channel, i] = linear - clamp_value(linear, 0, 1)
    return srgb, excess


@compile_kernel
def merge_colours(srgb: Floats, excess: Floats, srgb_curve: Floats, matrix: Floats, inverse_curve: Floats) -> Floats:
    """Return the encoded colours, (3, n) in 0..1, of the encoded `srgb` plus the linear `excess`."""
    colours = np.empty(srgb.shape, f32)
    for i in range(srgb.shape[1]):
        red = _interpolate_curve(srgb_curve, srgb[0, i]) + excess[0, i]
        green = _interpolate_curve(srgb_curve, srgb[1, i]) + excess[1, i]
        blue = _interpolate_curve(srgb_curve, srgb[2, i]) + excess[2, i]
        for channel in range(3):
            linear = matrix[channel, 0] * red + matrix[channel, 1] * green + matrix[channel, 2] * blue
            colours[channel, i] = _encode_linear(inverse_curve, linear)
    return colours


@compile_kernel
def compress_highlights(
    samples: Samples, light: Floats, system_gains: Floats, inverse_srgb_curve: Floats, white: int
) -> None:
    """Tone-map the RGBA `samples`, (4 * n,) from 0 to `white`, in place, and encode them with the sRGB curve.

    `light`, (white + 1,), is the linear value of each level. A pixel's light is multiplied by the curve
    `system_gains` at its luminance, which gives 1 at reference white. Above KNEE, its largest channel then approaches
    1 along a hyperbola. All channels have the same gain, which preserves the chromaticity.
    """
    for start in range(0, len(samples), 4):
        red, green, blue = light[samples[start]], light[samples[start + 1]], light[samples[start + 2]]
        luminance = f32(0.2627) * red + f32(0.678) * green + f32(0.0593) * blue
        gain = _interpolate_curve(system_gains, luminance)
        peak = gain * max(red, max(green, blue))
        if peak > f32(KNEE):
            gain *= (f32(1) - f32((1 - KNEE) ** 2) / (peak + f32(1 - 2 * KNEE))) / peak
        for channel, value in enumerate((red, green, blue)):
            encoded = _encode_linear(inverse_srgb_curve, gain * value)
            samples[start + channel] = np.int32(encoded * f32(white) + f32(0.5))
