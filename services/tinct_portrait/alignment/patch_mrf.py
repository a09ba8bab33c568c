"""Exemplar selection for each patch: a Markov random field, solved by belief propagation (Eq. 1-7)."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_kernel
from tinct_portrait.imaging.filters import resize_image, to_float32
from tinct_portrait.imaging.geometry import get_frame_size

GreyImage = NDArray[np.uint8]
Labels = NDArray[np.int32]

THUMBNAIL_STEP = 4  # frame pixels per pixel of the thumbnails that are compared
CELL_EDGE = 5  # thumbnail pixels in the stride of 20 frame pixels; a patch is 2×2 cells, and neighbours share two
CANDIDATE_COUNT = 8  # exemplars kept for each patch; the pairwise cost is quadratic in it
STRUCTURE_WEIGHT = 0.8  # α in Eq. 3
SIGMA_D = 0.5  # Eq. 2
ITERATION_COUNT = 3  # each iteration sweeps in all four directions
VARIANCE_FLOOR = 4.0  # in squared grey levels; suppresses the correlation of patches without structure
MIN_FOREGROUND_COVERAGE = 0.02  # a patch with less is background, and must not influence its neighbours


@dataclass(frozen=True)
class PatchBeliefs:
    """The candidate exemplars of each patch and their probabilities, both (rows, columns, candidates)."""

    exemplar_indices: Labels
    probabilities: Floats

    def get_best_exemplars(self) -> Labels:
        """Return the index of the most probable exemplar of each patch, as (rows, columns)."""
        return np.take_along_axis(self.exemplar_indices, self.probabilities.argmax(axis=2)[..., None], axis=2)[..., 0]

    def compute_weights(self, exemplar_count: int, *, use_hard_labels: bool) -> Floats:
        """Return (exemplar_count, rows, columns) of probabilities, or of one-hot weights if `use_hard_labels`."""
        if use_hard_labels:
            return to_float32(self.get_best_exemplars() == np.arange(exemplar_count)[:, None, None])
        weights = np.zeros((exemplar_count, *self.exemplar_indices.shape[:2]), f32)
        np.put_along_axis(
            weights, self.exemplar_indices.transpose(2, 0, 1), self.probabilities.transpose(2, 0, 1), axis=0
        )
        return weights


def create_thumbnail(lightness: Floats, person_mask: Floats) -> GreyImage:
    """Return `lightness` (h, w; 0 to 1) as uint8 at `THUMBNAIL_STEP`, with mid-grey outside `person_mask`."""
    masked = (lightness - f32(0.5)) * person_mask + f32(0.5)
    return np.asarray(cv2.convertScaleAbs(resize_image(masked, get_frame_size(THUMBNAIL_STEP)), alpha=255), np.uint8)


@functools.cache
def _get_pixel_positions() -> Floats:
    column_count, row_count = get_frame_size(THUMBNAIL_STEP)
    return to_float32(np.mgrid[:column_count, :row_count].T)


def warp_thumbnail(thumbnail: GreyImage, flow_field: Floats) -> GreyImage:
    """Return an exemplar's `thumbnail` warped onto the input by `flow_field` (rows, columns, 2), in frame pixels."""
    positions = (
        resize_image(flow_field * f32(1 / THUMBNAIL_STEP), get_frame_size(THUMBNAIL_STEP)) + _get_pixel_positions()
    )
    return np.asarray(
        cv2.remap(thumbnail, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )


@compile_kernel
def _split_into_cells(thumbnail: GreyImage, cells: GreyImage) -> None:
    """Copy each cell of `thumbnail` into `cells` (rows, columns, 32). The zero padding fills whole SIMD vectors."""
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            for y in range(CELL_EDGE):
                for x in range(CELL_EDGE):
                    cells[row, column, y * CELL_EDGE + x] = thumbnail[row * CELL_EDGE + y, column * CELL_EDGE + x]


@compile_kernel
def compute_patch_distances(input_cells: GreyImage, exemplar_cells: GreyImage) -> Floats:
    """Return Eq. 3 for each patch, as (rows - 1, columns - 1). As in the paper, t is the input and e the exemplar."""
    row_count, column_count, cell_length = input_cells.shape
    sums = np.empty((row_count, column_count, 6), f32)
    for row in range(row_count):
        for column in range(column_count):
            sum_t = sum_e = sum_tt = sum_ee = sum_te = sum_abs = f32(0)
            for i in range(cell_length):
                t, e = f32(input_cells[row, column, i]), f32(exemplar_cells[row, column, i])
                sum_t, sum_e, sum_tt, sum_ee, sum_te, sum_abs = (
                    sum_t + t,
                    sum_e + e,
                    sum_tt + t * t,
                    sum_ee + e * e,
                    sum_te + t * e,
                    sum_abs + abs(t - e),
                )
            for i, total in enumerate((sum_t, sum_e, sum_tt, sum_ee, sum_te, sum_abs)):
                sums[row, column, i] = total
    distances, mean = np.empty((row_count - 1, column_count - 1), f32), np.empty(6, f32)
    for y in range(row_count - 1):
        for x in range(column_count - 1):
            for i in range(6):
                mean[i] = (sums[y, x, i] + sums[y, x + 1, i] + sums[y + 1, x, i] + sums[y + 1, x + 1, i]) / (
                    4 * CELL_EDGE**2
                )
            variance_product = (mean[2] - mean[0] * mean[0] + f32(VARIANCE_FLOOR)) * (
                mean[3] - mean[1] * mean[1] + f32(VARIANCE_FLOOR)
            )
            correlation = (mean[4] - mean[0] * mean[1]) / np.sqrt(variance_product)
            distances[y, x] = STRUCTURE_WEIGHT * (1 - correlation) + (1 - STRUCTURE_WEIGHT) * mean[5] / 255
    return distances


@compile_kernel
def _compute_compatibilities(
    cells: GreyImage, exemplar_indices: Labels, is_foreground: NDArray[np.bool_], is_vertical: int, sigma: float
) -> Floats:
    """Return Eq. 4 as (rows, columns, candidates, candidates), between each patch and one neighbour.

    The neighbour is to the right if `is_vertical` is 0, and below if it is 1.
    """
    row_count, column_count, candidate_count = exemplar_indices.shape
    compatibilities = np.ones((row_count, column_count, candidate_count, candidate_count), f32)
    scale = f32(-1 / (2 * CELL_EDGE**2 * 255**2 * 2 * sigma**2))
    overlaps = np.empty((2, candidate_count, 2 * cells.shape[3]), f32)
    for y in range(row_count - is_vertical):
        for x in range(column_count - 1 + is_vertical):
            if not (is_foreground[y, x] and is_foreground[y + is_vertical, x + 1 - is_vertical]):
                continue
            for side in range(2):
                for k in range(candidate_count):
                    exemplar = exemplar_indices[y + side * is_vertical, x + side * (1 - is_vertical), k]
                    first, second = cells[exemplar, y + is_vertical, x + 1 - is_vertical], cells[exemplar, y + 1, x + 1]
                    for i in range(len(first)):
                        overlaps[side, k, i], overlaps[side, k, len(first) + i] = first[i], second[i]
            for k in range(candidate_count):
                for j in range(candidate_count):
                    squared_distance = f32(0)
                    for i in range(overlaps.shape[2]):
                        squared_distance += (overlaps[0, k, i] - overlaps[1, j, i]) ** 2
                    compatibilities[y, x, k, j] = np.exp(squared_distance * scale)
    return compatibilities


@compile_kernel
def compute_marginals(likelihood: Floats, right_compatibilities: Floats, lower_compatibilities: Floats) -> Floats:
    """Return the marginals (rows, columns, candidates) of `likelihood` after sum-product sweeps (Eq. 7).

    `right_compatibilities[y, x, k, j]` relates candidate k to candidate j of the patch to the right, and
    `lower_compatibilities` likewise of the patch below. The result is exact for a single row or column.
    """
    row_count, column_count, candidate_count = likelihood.shape
    # incoming, by direction: rightward, leftward, downward, upward
    messages = np.ones((row_count, column_count, 4, candidate_count), f32)
    incoming_messages = np.empty(candidate_count, f32)
    for sweep in range(4 * ITERATION_COUNT):
        direction = sweep % 4
        is_backward = direction % 2
        dy, dx = (0, 1 - 2 * is_backward) if direction < 2 else (1 - 2 * is_backward, 0)
        compatibilities = right_compatibilities if direction < 2 else lower_compatibilities
        for row in range(row_count - abs(dy)):
            for column in range(column_count - abs(dx)):
                y, x = (row_count - 1 - row, column_count - 1 - column) if is_backward else (row, column)
                for k in range(candidate_count):
                    message_product = (
                        messages[y, x, direction, k]
                        * messages[y, x, direction ^ 2, k]
                        * messages[y, x, direction ^ 3, k]
                    )
                    incoming_messages[k] = likelihood[y, x, k] * message_product
                total = f32(0)
                for j in range(candidate_count):
                    outgoing_message = f32(1e-20)
                    for k in range(candidate_count):
                        outgoing_message += incoming_messages[k] * (
                            compatibilities[y + dy, x + dx, j, k] if is_backward else compatibilities[y, x, k, j]
                        )
                    messages[y + dy, x + dx, direction, j] = outgoing_message
                    total += outgoing_message
                for j in range(candidate_count):
                    messages[y + dy, x + dx, direction, j] /= total
    belief = likelihood.copy()
    for y in range(row_count):
        for x in range(column_count):
            total = f32(0)
            for k in range(candidate_count):
                for direction in range(4):
                    belief[y, x, k] *= messages[y, x, direction, k]
                total += belief[y, x, k]
            for k in range(candidate_count):
                belief[y, x, k] /= total
    return belief


def select_patches(
    thumbnail: GreyImage, person_mask: Floats, exemplar_thumbnails: GreyImage, flow_fields: Floats, *, sigma_c: float
) -> PatchBeliefs:
    """Return the beliefs of each patch of the input's `thumbnail`. Background patches have no pairwise term.

    `exemplar_thumbnails` is (n, h, w) and `flow_fields` is (n, rows, columns, 2). `sigma_c` is σc in Eq. 4, and
    infinity disables the pairwise term.
    """
    column_count, row_count = get_frame_size(THUMBNAIL_STEP * CELL_EDGE)
    input_cells, cells = (
        np.zeros((row_count, column_count, 32), np.uint8),
        np.zeros((len(exemplar_thumbnails), row_count, column_count, 32), np.uint8),
    )
    _split_into_cells(thumbnail, input_cells)

    def compare_exemplar(index: int) -> Floats:
        _split_into_cells(warp_thumbnail(exemplar_thumbnails[index], flow_fields[index]), cells[index])
        return compute_patch_distances(input_cells, cells[index])

    distances = np.dstack(thread_pool.map_parallel(compare_exemplar, range(len(exemplar_thumbnails))))
    exemplar_indices = np.ascontiguousarray(np.argsort(distances, axis=2)[..., :CANDIDATE_COUNT], np.int32)
    likelihood = to_float32(np.exp(np.take_along_axis(distances, exemplar_indices, axis=2) ** 2 / (-2 * SIGMA_D**2)))
    is_foreground = resize_image(person_mask, (column_count - 1, row_count - 1)) > MIN_FOREGROUND_COVERAGE
    right_compatibilities, lower_compatibilities = thread_pool.map_parallel(
        lambda is_vertical: _compute_compatibilities(cells, exemplar_indices, is_foreground, is_vertical, sigma_c),
        (0, 1),
    )
    return PatchBeliefs(exemplar_indices, compute_marginals(likelihood, right_compatibilities, lower_compatibilities))
