"""Recognizes images that the correction must not change: monochrome and toned photos, graphics and cut-outs.

The network has seen only ordinary photos, so its outputs for these mean nothing. Each pair of constants is the range
over which the correction fades, so that a small change in an image causes only a small change in the result.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_conversion import convert_pixels_to_lab

# RMS of the (a, b) that lightness does not predict. An underexposed portrait on grey has about 1.2.
CHROMA_RESIDUAL_RANGE = (0.7, 1.2)
CHROMA_NOISE_FRACTION = 0.035  # of the RMS chroma, which JPEG adds to the residual of a toned photo
TONING_KNOT_COUNT = 11  # along L; enough for split toning that fades out at black and white
EDGE_LEVEL = 25  # Pixels in a 3×3 range above this, of 255, count little: resizing and JPEG mix colours at edges.
TEXTURE_LEVELS = (3, 30)  # The 8-bit Laplacian of photographic texture. Below is a fill or gradient; above, an edge.
TEXTURE_FRACTION_RANGE = (0.08, 0.16)  # A portrait on a black background has over 0.2.
FLAT_FRACTION_RANGE = (0.6, 0.75)  # of pixels with a Laplacian of 0; a photo with a clipped sky reaches 0.55
TRANSPARENCY_RANGE = (0.05, 0.2)  # Rounded corners are below it, and cut-outs above.


def compute_eligibility(thumbnail: NDArray[np.uint8], image: NDArray[np.uint8], transparency: float) -> float:
    """Return the fraction of the correction to apply, 0 to 1.

    Args:
        thumbnail: (h, w, 4) sRGB.
        image: The same photo from `resize_for_features`, with three channels.
        transparency: 1 minus the mean alpha, 0 to 1.
    """
    laplacian = np.abs(cv2.Laplacian(cv2.cvtColor(thumbnail, cv2.COLOR_RGBA2GRAY), cv2.CV_16S))
    texture_count = np.count_nonzero((laplacian >= TEXTURE_LEVELS[0]) & (laplacian < TEXTURE_LEVELS[1]))
    return float(
        np.interp(_compute_chroma_residual(image), CHROMA_RESIDUAL_RANGE, (0, 1))
        * np.interp(texture_count / laplacian.size, TEXTURE_FRACTION_RANGE, (0, 1))
        * np.interp(np.count_nonzero(laplacian == 0) / laplacian.size, FLAT_FRACTION_RANGE, (1, 0))
        * np.interp(transparency, TRANSPARENCY_RANGE, (1, 0))
    )


def _compute_chroma_residual(image: NDArray[np.uint8]) -> float:
    """Return the weighted RMS distance of (a, b) from a piecewise linear function of L, less JPEG's noise."""
    lab = convert_pixels_to_lab(image[::2, ::2]).reshape(3, -1).astype(np.float64)
    local_range = cv2.morphologyEx(image[..., 1], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[::2, ::2]
    weights = 1 / (1 + (local_range.ravel() / EDGE_LEVEL) ** 4)
    basis = np.maximum(1 - np.abs(lab[0] * (TONING_KNOT_COUNT - 1) - np.arange(TONING_KNOT_COUNT)[:, None]), 0)
    weighted_basis = basis * weights
    # einsum uses no BLAS threads. The ridge keeps the system regular where L has few distinct values.
    gram = np.einsum("in,jn->ij", weighted_basis, basis) + 1e-8 * np.eye(len(basis))
    coefficients = np.linalg.solve(gram, np.einsum("in,cn->ic", weighted_basis, lab[1:]))
    residual = lab[1:] - np.einsum("ic,in->cn", coefficients, basis)
    noise = CHROMA_NOISE_FRACTION * np.sqrt((lab[1:] ** 2).sum(axis=0).mean())
    return float(np.sqrt(np.average((residual**2).sum(axis=0), weights=weights)) - noise)
