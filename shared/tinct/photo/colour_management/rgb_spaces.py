"""RGB colour spaces that convert to sRGB with one tone curve and a 3×3 matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tinct.runtime.array_types import Doubles, Pixels

Chromaticities = Sequence[float]  # x and y of white, red, green and blue, in the order of PNG's cHRM

D65 = (0.3127, 0.3290)
SRGB = (*D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
ADOBE_RGB = (*D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
P3_PRIMARIES = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
ADOBE_GAMMA = 563 / 256
LEVELS = np.arange(256) / 255


def linearise_srgb(encoded: Doubles) -> Doubles:
    """Return the linear values of `encoded`, which are sRGB values in 0..1."""
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


SRGB_CURVE = linearise_srgb(LEVELS)

# Published sRGB profiles differ from each other by less than these.
SRGB_CURVE_TOLERANCE = 1.5 / 255  # in encoded values
SRGB_MATRIX_TOLERANCE = 0.002

_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


@dataclass(frozen=True)
class RgbSpace:
    """The mapping from a file's 8-bit RGB values to linear sRGB."""

    curve: Doubles  # (256,): the linear value, 0 to 1, of each level
    matrix: Doubles  # (3, 3): from the space's linear RGB to linear sRGB
    gamma: float | None = None  # the exponent, if the file declares `curve` as a power law

    @classmethod
    def from_chromaticities(cls, gamma: float | None, chromaticities: Chromaticities) -> Self:
        """Return the space with the power law `gamma`, or sRGB's curve for None, and `chromaticities`.

        Its white point is adapted to D65 by the Bradford transform.
        """
        matrix = np.linalg.solve(_compute_cone_matrix(SRGB), _compute_cone_matrix(chromaticities)).astype(np.float64)
        return cls(LEVELS**gamma if gamma else SRGB_CURVE, matrix, gamma)

    @property
    def is_srgb(self) -> bool:
        """Whether the curve and the matrix equal sRGB's within the tolerances."""
        has_srgb_curve = np.abs(np.interp(self.curve, SRGB_CURVE, LEVELS) - LEVELS).max() < SRGB_CURVE_TOLERANCE
        return bool(has_srgb_curve and np.abs(self.matrix - np.eye(3)).max() < SRGB_MATRIX_TOLERANCE)

    def convert_pixels(self, pixels: Pixels) -> None:
        """Convert (H, W, 4) uint8 `pixels` to sRGB in place. Out-of-gamut colours are clipped; alpha is preserved."""
        from tinct.photo.colour_management.srgb_kernels import convert_rgb  # deferred: it imports numba

        convert_rgb(pixels, self.curve, self.matrix)


def _compute_cone_matrix(chromaticities: Chromaticities) -> Doubles:
    """Return the (3, 3) matrix from linear RGB to Bradford cone responses, scaled so that white gives (1, 1, 1)."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    cones = _BRADFORD @ np.array([x, y, 1 - x - y])
    primaries = cones[:, 1:] / cones[:, :1]
    return np.asarray(primaries * np.linalg.solve(primaries, np.ones(3)), np.float64)
