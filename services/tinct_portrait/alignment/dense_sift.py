"""Dense SIFT descriptors of the head at three scales, reduced by PCA to 16 bytes each."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tinct.runtime.array_types import Floats
from tinct.runtime.jit import compile_kernel
from tinct_portrait.face.aligned_face import ALIGNED_STEP
from tinct_portrait.imaging.filters import halve_image, to_float32

Descriptors = NDArray[np.uint8]  # (h, w, DESCRIPTOR_LENGTH)

HEAD_LEFT, HEAD_TOP, HEAD_WIDTH, HEAD_HEIGHT = 192, 352, 576, 640  # the described region, in frame pixels
SCALE_STEPS = (8, 4, 2)  # frame pixels per pixel of each scale
NODE_SPACING = 4  # pixels of each scale between the input's flow nodes
DESCRIPTOR_LENGTH = 16
CELL_EDGE = 3  # in pixels; a descriptor has 4×4 cells of 8 orientations
GRADIENT_NOISE_FLOOR = 0.02  # regularises the normalisation, so that noise in flat regions is not amplified
QUANTISATION_SCALE = 128
MAX_COMPONENT = 0.2  # Lowe's clipping threshold, which reduces the influence of strong edges


def build_head_scales(lightness: Floats) -> list[Floats]:
    """Return the head region of an aligned face's `lightness` (h, w) at each of `SCALE_STEPS`."""
    left, top = HEAD_LEFT // ALIGNED_STEP, HEAD_TOP // ALIGNED_STEP
    fine = to_float32(lightness[top : top + HEAD_HEIGHT // ALIGNED_STEP, left : left + HEAD_WIDTH // ALIGNED_STEP])
    medium = halve_image(fine)
    return [halve_image(medium), medium, fine]


@compile_kernel
def _bin_orientations(dx: Floats, dy: Floats) -> Floats:
    """Return (h, w, 8): each gradient decomposed along the two nearest of eight orientations."""
    bins = np.empty((*dx.shape, 8), np.float32)
    zero, sqrt_two = np.float32(0), np.float32(2**0.5)
    for y in range(dx.shape[0]):
        for x in range(dx.shape[1]):
            u, v = dx[y, x], dy[y, x]
            for quadrant in range(4):
                bins[y, x, 2 * quadrant] = max(u - abs(v), zero)
                bins[y, x, 2 * quadrant + 1] = sqrt_two * max(min(u, v), zero)
                u, v = v, -u
    return bins


@compile_kernel
def _normalise_descriptors(descriptors: Floats) -> None:
    """Normalise each row of `descriptors` (n, 128), clip it to `MAX_COMPONENT` and normalise it again, in place."""
    for i in range(len(descriptors)):
        descriptor = descriptors[i]
        squared_norm = np.float32(GRADIENT_NOISE_FLOOR**2)
        for j in range(len(descriptor)):
            squared_norm += descriptor[j] * descriptor[j]
        scale, clipped_squared_norm = (
            np.float32(1) / np.sqrt(squared_norm),
            np.float32(GRADIENT_NOISE_FLOOR**2) / squared_norm,
        )
        for j in range(len(descriptor)):
            descriptor[j] = min(descriptor[j] * scale, np.float32(MAX_COMPONENT))
            clipped_squared_norm += descriptor[j] * descriptor[j]
        scale = np.float32(1) / np.sqrt(clipped_squared_norm)
        for j in range(len(descriptor)):
            descriptor[j] *= scale


def _compute_full_descriptors(image: Floats, spacing: int) -> Floats:
    """Return SIFT descriptors (rows, columns, 128) at the centre of each square of `spacing` pixels."""
    dx, dy = (to_float32(cv2.Sobel(image, cv2.CV_32F, x, 1 - x, scale=1 / 8)) for x in (1, 0))
    triangle_kernel = to_float32([1, 2, 3, 2, 1]) / 9
    cells = cv2.sepFilter2D(_bin_orientations(dx, dy), -1, triangle_kernel, triangle_kernel)
    window_edge = 3 * CELL_EDGE + 1
    padded = cv2.copyMakeBorder(cells, *(window_edge // 2 - 1, window_edge // 2) * 2, cv2.BORDER_REPLICATE)
    windows = sliding_window_view(padded, (window_edge, window_edge), axis=(0, 1))
    sampled_windows = windows[spacing // 2 :: spacing, spacing // 2 :: spacing, :, ::CELL_EDGE, ::CELL_EDGE]
    full_descriptors = to_float32(sampled_windows.transpose(0, 1, 3, 4, 2)).reshape(*sampled_windows.shape[:2], 128)
    _normalise_descriptors(full_descriptors.reshape(-1, 128))
    return full_descriptors


def fit_basis(heads: Iterable[Sequence[Floats]]) -> Floats:
    """Return (1 + DESCRIPTOR_LENGTH, 128): the mean descriptor of `heads`, then the principal components."""
    samples = np.vstack([_compute_full_descriptors(image, 12).reshape(-1, 128) for head in heads for image in head])
    _, components = np.linalg.eigh(np.cov(samples, rowvar=False))
    return to_float32(np.vstack([samples.mean(axis=0), components.T[: -DESCRIPTOR_LENGTH - 1 : -1]]))


def compute_descriptors(image: Floats, basis: Floats, *, spacing: int = 1) -> Descriptors:
    """Return the descriptors of `image` (h, w) every `spacing` pixels, projected onto `basis` and quantised."""
    full_descriptors = _compute_full_descriptors(image, spacing)
    reduced = np.einsum("yxi,ki->yxk", full_descriptors - basis[0], basis[1:] * QUANTISATION_SCALE)
    return np.ascontiguousarray(np.clip(reduced + 128.5, 0, 255), np.uint8)
