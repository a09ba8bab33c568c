"""Laplacian stacks and their local energy (section 3.2), with the scales of Shih et al. 2014."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.face.aligned_face import ALIGNED_STEP, MAP_STEP
from tinct_portrait.imaging.filters import blur_image, blur_weighted, resize_image, to_float32
from tinct_portrait.imaging.geometry import get_frame_size

BAND_SIGMAS = [2, 4, 8, 16, 32]  # band l is the difference of the blurs at σ[l - 1] and σ[l], in frame pixels


@dataclass(frozen=True)
class LaplacianStack:
    """One channel of an aligned face as `bands` and a `residual`, each (h, w), whose sum is that channel."""

    bands: list[Floats]
    residual: Floats
    amplitudes: Floats  # (bands, rows, columns) at `MAP_STEP`: the square root of each band's energy

    @classmethod
    def from_plane(cls, plane: Floats, person_mask: Floats) -> Self:
        """Decompose `plane` (h, w). Blurs are weighted by `person_mask`, so that the background has no effect."""
        weight = person_mask + np.float32(1e-4)
        weighted = plane * weight
        blurs = [
            plane,
            *(
                blur_image(weighted, sigma / ALIGNED_STEP) / blur_image(weight, sigma / ALIGNED_STEP)
                for sigma in BAND_SIGMAS
            ),
        ]
        bands = [finer - coarser for finer, coarser in pairwise(blurs)]
        map_weight = resize_image(weight, get_frame_size(MAP_STEP))
        squares = [resize_image(band * band * weight, get_frame_size(MAP_STEP)) / map_weight for band in bands]
        energies = [
            blur_weighted(square, map_weight, 2 * sigma / MAP_STEP)
            for square, sigma in zip(squares, BAND_SIGMAS, strict=True)
        ]
        return cls(bands, blurs[-1], to_float32(np.sqrt(energies)))

    def compute_band_deltas(self, gains: Floats) -> list[Floats]:
        """Return the change (h, w) of each band under Eq. 8, for `gains` (bands, rows, columns) at `MAP_STEP`."""
        return [
            band * resize_image(gain - 1, get_frame_size(ALIGNED_STEP))
            for band, gain in zip(self.bands, gains, strict=True)
        ]
