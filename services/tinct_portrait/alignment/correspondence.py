"""Dense correspondence from the input to each exemplar: a landmark warp refined by SIFT flow (section 3.1)."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats
from tinct_portrait.alignment import dense_sift
from tinct_portrait.alignment.sift_flow import compute_sift_flow
from tinct_portrait.face.aligned_face import MAP_STEP, AlignedFace
from tinct_portrait.imaging.filters import apply_smoothstep, resize_image, to_float32
from tinct_portrait.imaging.geometry import FRAME_SIZE, Points, get_corners, get_frame_size

WARP_STEP = 16  # frame pixels between samples of the landmark warp
EYE_DISTANCE = 200  # in frame pixels; normalises the spline's coordinates
SPLINE_REGULARISATION = 0.01  # keeps the system invertible when landmarks coincide, as on closed lips
HEAD_REGION = (
    slice(dense_sift.HEAD_TOP // MAP_STEP, (dense_sift.HEAD_TOP + dense_sift.HEAD_HEIGHT) // MAP_STEP),
    slice(dense_sift.HEAD_LEFT // MAP_STEP, (dense_sift.HEAD_LEFT + dense_sift.HEAD_WIDTH) // MAP_STEP),
)


def _compute_spline_terms(points: NDArray[np.floating], knots: NDArray[np.floating]) -> NDArray[np.floating]:
    squared_distances = (points[:, :1] - knots[:, 0]) ** 2 + (points[:, 1:] - knots[:, 1]) ** 2
    return np.hstack([squared_distances * np.log(squared_distances + 1e-9) / 2, points, np.ones_like(points[:, :1])])


def compute_landmark_warps(landmarks: Points, targets: Floats) -> Floats:
    """Return the thin-plate splines from `landmarks` (68, 2) to each of `targets` (n, 68, 2), with a fixed border.

    The result is (n, rows, columns, 2) at `WARP_STEP`, and holds displacements in frame pixels. The spline is linear in
    `targets`, so one solve serves all of them.
    """
    border_points = np.vstack(
        [get_corners(FRAME_SIZE), (get_corners(FRAME_SIZE) + np.roll(get_corners(FRAME_SIZE), 1, axis=0)) / 2]
    )
    knots = np.vstack([landmarks, border_points]) / EYE_DISTANCE
    terms = _compute_spline_terms(knots, knots)
    system = np.vstack([terms, np.hstack([terms[:, -3:].T, np.zeros((3, 3))])])
    system[: len(knots), : len(knots)] += SPLINE_REGULARISATION * np.eye(len(knots))
    knot_displacements = np.zeros((len(system), 2 * len(targets)))
    knot_displacements[: len(landmarks)] = np.hstack(list(targets - landmarks))
    column_count, row_count = get_frame_size(WARP_STEP)
    grid = (np.mgrid[:column_count, :row_count].T.reshape(-1, 2) + 0.5) * WARP_STEP / EYE_DISTANCE
    # A matrix product of this size would start BLAS's threads, which then busy-wait; einsum does not.
    weights = to_float32(np.einsum("ij,jt->ti", np.linalg.inv(system), knot_displacements))
    warps = np.einsum("ti,ip->tp", weights, to_float32(_compute_spline_terms(to_float32(grid), to_float32(knots)).T))
    return to_float32(warps.reshape(-1, 2, row_count, column_count).transpose(0, 2, 3, 1))


@functools.cache
def _get_head_window() -> Floats:
    """Return weights (rows, columns, 2) that taper the flow to 0 at the border of `HEAD_REGION`."""
    row_distance, column_distance = (
        np.minimum(np.arange(n), np.arange(n)[::-1])
        for n in (axis_slice.stop - axis_slice.start for axis_slice in HEAD_REGION)
    )
    return to_float32(
        np.dstack([np.outer(apply_smoothstep(row_distance, -1, 5), apply_smoothstep(column_distance, -1, 5))] * 2)
    )


def align_exemplars(
    aligned_face: AlignedFace,
    exemplar_landmarks: Floats,
    exemplar_descriptors: Sequence[dense_sift.Descriptors],
    sift_basis: Floats,
    *,
    use_flow: bool = True,
) -> Floats:
    """Return the flow from `aligned_face` to each of n exemplars: (n, rows, columns, 2) at `MAP_STEP`.

    `exemplar_landmarks` is (n, 68, 2). It and the result are in frame pixels. `exemplar_descriptors` holds one (n, h,
    w, DESCRIPTOR_LENGTH) array for each SIFT scale, projected onto `sift_basis`. If `use_flow` is false, the result is
    the landmark warp alone.
    """
    warps = compute_landmark_warps(aligned_face.landmarks, exemplar_landmarks)
    scales = dense_sift.build_head_scales(aligned_face.lab[0])
    node_descriptors = [
        dense_sift.compute_descriptors(image, sift_basis, spacing=dense_sift.NODE_SPACING) for image in scales
    ]
    flow_fields = np.empty((len(exemplar_landmarks), *get_frame_size(MAP_STEP)[::-1], 2), np.float32)

    def align_exemplar(index: int) -> None:
        flow_field = flow_fields[index]
        flow_field[:] = resize_image(warps[index], get_frame_size(MAP_STEP))
        if use_flow:
            dense_descriptors = [scale[index] for scale in exemplar_descriptors]
            flow_field[HEAD_REGION] += (
                compute_sift_flow(node_descriptors, dense_descriptors, to_float32(flow_field[HEAD_REGION]))
                * _get_head_window()
            )

    thread_pool.map_parallel(align_exemplar, range(len(exemplar_landmarks)))
    return flow_fields
