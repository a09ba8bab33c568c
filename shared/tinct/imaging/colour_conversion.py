"""Conversions between sRGB (IEC 61966-2-1) and CIELab (D65). L is in 0..1; a and b are in standard CIELab units.

The scalar functions are called from kernels. They use no `pow` or `cbrt`, so that a loop over them vectorises.
"""

import numpy as np
from numpy.typing import NDArray

from tinct.runtime.array_types import Floats, Pixels, Triple, f32
from tinct.runtime.jit import cast_bits_to_float, cast_float_to_bits, compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value

# Linear sRGB to XYZ, with each row divided by its sum so that white is exactly (1, 1, 1).
_TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
_TO_XYZ /= _TO_XYZ.sum(axis=1, keepdims=True)
LINEAR_RGB_TO_XYZ = tuple(_TO_XYZ.astype(f32).ravel())  # row-major 3×3
XYZ_TO_LINEAR_RGB = tuple(np.linalg.inv(_TO_XYZ).astype(f32).ravel())  # row-major 3×3
LAB_DELTA = 6 / 29  # CIELab's f(t) is linear for t up to LAB_DELTA³, and the cube root above that
SRGB_LINEAR_THRESHOLD = 0.0031308  # the sRGB transfer function is linear up to this input
CUBE_ROOT_BIAS = 709_921_077  # about 2/3 of the bits of float32 1.0: restores the exponent bias after division by 3


def decode_srgb(encoded: NDArray[np.floating]) -> Floats:
    """Return the linear values, in 0..1, of encoded sRGB values in 0..1. The shape is preserved."""
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4).astype(f32)


LINEAR_FROM_BYTE = decode_srgb(np.arange(256) / 255)  # (256,) lookup table for 8-bit sRGB


@compile_inline
def _compute_cube_root(x: np.float32) -> np.float32:
    """Return x^(1/3) for x > 0: divide the exponent by 3 for an estimate, then run two Halley iterations."""
    root = cast_bits_to_float(np.int32(f32(cast_float_to_bits(x)) * f32(1 / 3) + f32(CUBE_ROOT_BIAS)))
    cube = root * root * root
    root *= (cube + x + x) / (cube + cube + x)
    cube = root * root * root
    return root * (cube + x + x) / (cube + cube + x)


@compile_inline
def _apply_lab_nonlinearity(t: np.float32) -> np.float32:
    """Return CIELab's f(t) for a tristimulus value `t` relative to white."""
    root = _compute_cube_root(max(t, f32(LAB_DELTA**3)))
    return root if t > f32(LAB_DELTA**3) else t * f32(1 / (3 * LAB_DELTA**2)) + f32(4 / 29)


@compile_inline
def _invert_lab_nonlinearity(t: np.float32) -> np.float32:
    return t * t * t if t > f32(LAB_DELTA) else (t - f32(4 / 29)) * f32(3 * LAB_DELTA**2)


@compile_inline
def _apply_matrix(matrix: tuple[np.float32, ...], x: np.float32, y: np.float32, z: np.float32) -> Triple:
    """Return the product of a row-major 3×3 `matrix` and the column vector (x, y, z)."""
    return (
        matrix[0] * x + matrix[1] * y + matrix[2] * z,
        matrix[3] * x + matrix[4] * y + matrix[5] * z,
        matrix[6] * x + matrix[7] * y + matrix[8] * z,
    )


@compile_inline
def convert_linear_to_lab(red: np.float32, green: np.float32, blue: np.float32) -> Triple:
    """Return the (L, a, b) of a linear sRGB colour with channels in 0..1."""
    x, y, z = _apply_matrix(LINEAR_RGB_TO_XYZ, red, green, blue)
    fx, fy, fz = _apply_lab_nonlinearity(x), _apply_lab_nonlinearity(y), _apply_lab_nonlinearity(z)
    return f32(1.16) * fy - f32(0.16), f32(500) * (fx - fy), f32(200) * (fy - fz)


@compile_inline
def convert_lab_to_linear(lightness: np.float32, a: np.float32, b: np.float32) -> Triple:
    """Return the linear sRGB of a Lab colour. An out-of-gamut colour has channels outside 0..1."""
    fy = (lightness + f32(0.16)) * f32(1 / 1.16)
    return _apply_matrix(
        XYZ_TO_LINEAR_RGB,
        _invert_lab_nonlinearity(fy + a * f32(1 / 500)),
        _invert_lab_nonlinearity(fy),
        _invert_lab_nonlinearity(fy - b * f32(1 / 200)),
    )


@compile_inline
def encode_srgb(linear: np.float32) -> np.float32:
    """Return the encoded sRGB value, in 0..1, of `linear`, which is clamped to 0..1."""
    root = _compute_cube_root(clamp_value(linear, SRGB_LINEAR_THRESHOLD, 1.0))
    power_segment = f32(1.055) * root * np.sqrt(np.sqrt(root)) - f32(0.055)  # 1 / 2.4 = 1/3 + 1/12
    return power_segment if linear > f32(SRGB_LINEAR_THRESHOLD) else max(linear, f32(0)) * f32(12.92)


@compile_kernel
def encode_srgb_in_place(values: Floats) -> None:
    """Apply `encode_srgb` to each element of the (n,) array `values`."""
    for i in range(len(values)):
        values[i] = encode_srgb(values[i])


@compile_kernel
def convert_planes_to_lab(planes: Floats) -> None:
    """Convert a (3, n) array of linear sRGB to Lab, in place."""
    plane_0, plane_1, plane_2 = planes[0], planes[1], planes[2]
    for i in range(len(plane_0)):
        plane_0[i], plane_1[i], plane_2[i] = convert_linear_to_lab(plane_0[i], plane_1[i], plane_2[i])


@compile_kernel
def _decode_to_linear_planes(pixels: Pixels, decode_table: Floats) -> Floats:
    """Return the linear sRGB, (3, n), of (n, 3 or 4) `pixels`."""
    planes = np.empty((3, len(pixels)), f32)
    for i in range(len(pixels)):
        for channel in range(3):
            planes[channel, i] = decode_table[pixels[i, channel]]
    return planes


def convert_pixels_to_lab(pixels: Pixels) -> Floats:
    """Return the Lab, (3, ...), of 8-bit sRGB `pixels` of shape (..., 3 or 4). Alpha is ignored.

    >>> (convert_pixels_to_lab(np.array([[255, 0, 0]], np.uint8))[:, 0] * (100, 1, 1)).round(1).tolist()
    [53.2, 80.1, 67.2]
    """
    planes = _decode_to_linear_planes(np.ascontiguousarray(pixels).reshape(-1, pixels.shape[-1]), LINEAR_FROM_BYTE)
    convert_planes_to_lab(planes)
    return planes.reshape(3, *pixels.shape[:-1])
