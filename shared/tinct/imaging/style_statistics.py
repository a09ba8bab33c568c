"""The colour and tone statistics that represent a photo's style (Lee et al., section 4). L is in 0..1."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.runtime.array_types import Doubles, Floats
from tinct.v1 import look_pb2

SAMPLE_COUNT = 128 * 128  # fixed, so that the cost does not depend on the photo's size
CLIPPED_FRACTION = 0.005  # of the pixels at each end of the range of L, so that outliers do not set the levels
PERCENTILES = (np.arange(32) + 0.5) / 32  # as fractions: the centres of 32 equal bins
MIN_STRETCH_RANGE = 0.01  # a narrower range of L is not stretched, because that would only amplify noise


@dataclass(frozen=True)
class StyleStatistics:
    """The statistics of one photo or, with leading axes on every array, of a batch."""

    mean: Doubles  # (2,) of a and b, in CIELab units
    covariance: Doubles  # (2, 2) of a and b
    luminance: Doubles  # (32,) stretched L at PERCENTILES
    levels: Doubles  # (2,) the black and white points that were stretched to 0 and 1

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.mean[index], self.covariance[index], self.luminance[index], self.levels[index])

    def to_rows(self) -> Floats:
        """Return (..., 40) float32 rows: `mean`, `covariance`, `luminance` and `levels`. This order is stored."""
        covariance = self.covariance.reshape(*self.mean.shape[:-1], 4)
        return np.concatenate([self.mean, covariance, self.luminance, self.levels], axis=-1, dtype=np.float32)

    @classmethod
    def from_rows(cls, rows: NDArray[np.floating]) -> Self:
        """Return the statistics in (..., 40) `rows`; the inverse of `to_rows`."""
        mean, covariance, luminance, levels = np.split(rows.astype(np.float64), [2, 6, 38], axis=-1)
        return cls(mean, covariance.reshape(*rows.shape[:-1], 2, 2), luminance, levels)

    def to_message(self) -> look_pb2.Statistics:
        """Return the statistics of one photo as a protobuf message."""
        black, white = self.levels.tolist()
        return look_pb2.Statistics(
            chroma_mean=self.mean.tolist(),
            chroma_covariance=self.covariance.ravel().tolist(),
            luminance=self.luminance.tolist(),
            black=black,
            white=white,
        )

    @classmethod
    def from_messages(cls, messages: Sequence[look_pb2.Statistics]) -> Self:
        """Return a batch with one entry for each of `messages`."""
        rows = [
            [*message.chroma_mean, *message.chroma_covariance, *message.luminance, message.black, message.white]
            for message in messages
        ]
        return cls.from_rows(np.array(rows).reshape(-1, 40))


@functools.cache
def _generate_sample_points() -> Doubles:
    """Return (y, x) points, (2, SAMPLE_COUNT) in 0..1, from the R2 low-discrepancy sequence.

    Any prefix covers the image uniformly, and the points do not alias with periodic patterns.
    """
    plastic_number = 1.324717957244746
    steps = np.outer([1 / plastic_number, 1 / plastic_number**2], np.arange(SAMPLE_COUNT))
    return np.asarray((0.5 + steps) % 1, np.float64)


def sample_lab_colours(pixels: NDArray[np.uint8], *, has_alpha: bool = False) -> Floats:
    """Return a Lab sample, (3, SAMPLE_COUNT), of the non-transparent pixels of an (h, w, 4) sRGB image.

    A fully transparent image gives mid-grey.
    """
    height, width = pixels.shape[:2]
    y, x = _generate_sample_points()
    sample_indices = (y * height).astype(np.intp) * width + (x * width).astype(np.intp)
    flat_pixels = pixels.reshape(-1, 4)
    if has_alpha and not flat_pixels[sample_indices, 3].all():
        visible_indices = np.flatnonzero(flat_pixels[:, 3])
        if not len(visible_indices):
            return convert_pixels_to_lab(np.full((SAMPLE_COUNT, 3), 128, np.uint8))
        sample_indices = visible_indices[(y * len(visible_indices)).astype(np.intp)]
    return convert_pixels_to_lab(flat_pixels.take(sample_indices, axis=0))


def compute_statistics(lab: Floats) -> StyleStatistics:
    """Return the statistics of a (3, n) sample of Lab colours."""
    sorted_lightness = np.sort(lab[0])
    fractions = np.concatenate([[CLIPPED_FRACTION, 1 - CLIPPED_FRACTION], PERCENTILES])
    quantiles = np.interp(
        fractions * (len(sorted_lightness) - 1), np.arange(len(sorted_lightness)), sorted_lightness
    ).clip(0, 1)
    levels, luminance = quantiles[:2], quantiles[2:]
    if levels[1] - levels[0] < MIN_STRETCH_RANGE:
        levels = np.array([0.0, 1.0])
    chroma = lab[1:].astype(np.float64)
    mean = chroma.mean(axis=1)
    chroma -= mean[:, None]
    covariance = np.einsum("in,jn->ij", chroma, chroma) / chroma.shape[1]
    return StyleStatistics(mean, covariance, (luminance - levels[0]) / (levels[1] - levels[0]), levels)


def compute_frechet_distance(first: StyleStatistics, second: StyleStatistics) -> Doubles:
    """Return the Fréchet distance between chroma Gaussians (Eq. 10), in CIELab units. Leading axes broadcast."""
    p, q = first.covariance, second.covariance
    # For 2×2 matrices, tr √(PQ) = √(tr PQ + 2 √det PQ).
    determinant = np.maximum(np.linalg.det(p) * np.linalg.det(q), 0)
    root_trace = np.sqrt(np.maximum(np.einsum("...ij,...ji->...", p, q) + 2 * np.sqrt(determinant), 0))
    covariance_term = np.einsum("...ii->...", p) + np.einsum("...ii->...", q) - 2 * root_trace
    distance: Doubles = np.sqrt(np.maximum(((first.mean - second.mean) ** 2).sum(axis=-1) + covariance_term, 0))
    return distance
