"""An input's RGB space, in which its result is encoded, and conversions between it and sRGB that lose no colour."""

import functools
from dataclasses import dataclass

import numpy as np

from tinct.photo.colour_management.rgb_spaces import SRGB_CURVE, RgbSpace, linearise_srgb
from tinct.runtime.array_types import Floats

CURVE_STEPS = 1 << 14  # linear interpolation between them is accurate to a 16-bit level
CURVE_INPUTS = np.linspace(0, 1, CURVE_STEPS + 1)


@dataclass(frozen=True, eq=False)
class SourceSpace:
    """An RGB space with one increasing tone curve and a matrix."""

    curve: Floats  # the linear value, 0 to 1, at each of CURVE_INPUTS
    srgb_conversion: RgbSpace  # converts 8-bit pixels for analysis, exactly as for an sRGB result

    @functools.cached_property
    def inverse_curve(self) -> Floats:
        """The encoded value at the fourth power of each of CURVE_INPUTS, where a power law has no infinite slope."""
        return np.interp(CURVE_INPUTS**4, self.curve, CURVE_INPUTS).astype(np.float32)

    @functools.cached_property
    def _matrices(self) -> Floats:
        """The (3, 3) matrices to and from linear sRGB."""
        return np.array([self.srgb_conversion.matrix, np.linalg.inv(self.srgb_conversion.matrix)], np.float32)

    def split_colours(self, colours: Floats) -> tuple[Floats, Floats]:
        """Return the encoded sRGB and the excess, each (3, n), of `colours`, (3, n) in 0..1, encoded in this space.

        The sRGB colour is clipped to its gamut. The excess is what clipping removed, in linear sRGB.
        """
        from tinct.photo.colour_management.source_kernels import split_colours  # deferred: it imports numba

        return split_colours(colours, self.curve, self._matrices[0], get_srgb_space().inverse_curve)

    def merge_colours(self, srgb: Floats, excess: Floats) -> Floats:
        """Return the inverse of `split_colours`, clipped to the gamut of this space."""
        from tinct.photo.colour_management.source_kernels import merge_colours

        return merge_colours(srgb, excess, get_srgb_space().curve, self._matrices[1], self.inverse_curve)


@functools.cache
def get_srgb_space() -> SourceSpace:
    """Return sRGB itself."""
    return SourceSpace(linearise_srgb(CURVE_INPUTS).astype(np.float32), RgbSpace(SRGB_CURVE, np.eye(3)))
