"""SIFT flow (Liu et al. 2011): descriptor matching with a smoothness term, by coarse-to-fine belief propagation.

Arrays over labels are (rows, labels, columns), so that the innermost loops run along a row of nodes and vectorise.
"""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct_portrait.alignment.dense_sift import DESCRIPTOR_LENGTH, NODE_SPACING, SCALE_STEPS, Descriptors
from tinct_portrait.imaging.filters import get_image_size, resize_image, to_float32

SEARCH_WIDTHS = (5, 3, 3)  # labels along each axis, at each scale
ITERATION_COUNT = 2  # each iteration passes messages vertically, then horizontally
MAX_DATA_COST = 260.0  # t in Liu's data term
SMOOTHNESS_WEIGHT, MAX_SMOOTHNESS_COST = 70.0, 280.0  # α and d in the pairwise term
DISPLACEMENT_WEIGHT = 4.0  # η: the cost per pixel of displacement
SMOOTHING_SIGMAS = (0.8, 1.2, 2.0)  # σ in nodes, at each scale
MAX_SUBPIXEL_OFFSET = 0.7  # in pixels; above 0.5, because the best label need not minimise the data cost
MIN_NODE_WEIGHT = 0.05  # keeps the smoothed flow defined in textureless regions
COST_FLOOR = 40  # bounds the weight of a node that matches exactly


def _generate_l1_distance(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the L1 distance of two descriptors as vector code, which is one instruction on x86 and three on ARM."""
    byte_vector, int_vector = (
        ir.VectorType(ir.IntType(8), DESCRIPTOR_LENGTH),
        ir.VectorType(ir.IntType(32), DESCRIPTOR_LENGTH),
    )

    def load_descriptor(position: int) -> Any:
        array = context.make_array(signature.args[position])(context, builder, arguments[position])
        address = builder.gep(array.data, [arguments[position + 1]])
        return builder.zext(builder.load(builder.bitcast(address, byte_vector.as_pointer()), align=1), int_vector)

    difference = builder.sub(load_descriptor(0), load_descriptor(2))
    negated = builder.neg(difference)
    magnitude = builder.select(builder.icmp_signed(">", difference, negated), difference, negated)
    reduce_add = numba.core.cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.IntType(32), [int_vector]), f"llvm.vector.reduce.add.v{DESCRIPTOR_LENGTH}i32"
    )
    return builder.call(reduce_add, [magnitude])


_compute_l1_distance: Callable[[Descriptors, int, Descriptors, int], int] = intrinsic(
    lambda _context, first, i, second, j: (numba.int32(first, numba.intp, second, numba.intp), _generate_l1_distance)
)


@compile_inline
def _compute_match_cost(
    node_descriptors: Descriptors, row: int, column: int, dense_descriptors: Descriptors, y: int, x: int
) -> np.float32:
    y, x = min(max(y, 0), dense_descriptors.shape[0] - 1), min(max(x, 0), dense_descriptors.shape[1] - 1)
    return f32(
        _compute_l1_distance(
            node_descriptors,
            (row * node_descriptors.shape[1] + column) * DESCRIPTOR_LENGTH,
            dense_descriptors,
            (y * dense_descriptors.shape[1] + x) * DESCRIPTOR_LENGTH,
        )
    )


@compile_kernel
def _minimise_along_axis(
    incoming_messages: Floats,
    centre_offset: Floats,
    axis: int,
    search_width: int,
    step_cost: Floats,
    outgoing_messages: Floats,
) -> None:
    """Minimise `incoming_messages` (labels, columns) plus the smoothness cost over one `axis` of the labels.

    `centre_offset` (columns,) is the sender's search centre minus the receiver's, in pixels. `step_cost` is a scratch
    buffer, and the result is written to `outgoing_messages`.
    """
    for step in range(2 * search_width - 1):
        for x in range(len(centre_offset)):
            step_cost[step, x] = min(
                f32(SMOOTHNESS_WEIGHT) * abs(centre_offset[x] + f32(step + 1 - search_width)), f32(MAX_SMOOTHNESS_COST)
            )
    label_stride, other_stride = (1, search_width) if axis == 0 else (search_width, 1)
    for other_label in range(search_width):
        for target_label in range(search_width):
            minimum, source, cost = (
                outgoing_messages[other_label * other_stride + target_label * label_stride],
                incoming_messages[other_label * other_stride],
                step_cost[search_width - 1 - target_label],
            )
            for x in range(len(centre_offset)):
                minimum[x] = source[x] + cost[x]
            for source_label in range(1, search_width):
                source, cost = (
                    incoming_messages[other_label * other_stride + source_label * label_stride],
                    step_cost[search_width - 1 + source_label - target_label],
                )
                for x in range(len(centre_offset)):
                    minimum[x] = min(minimum[x], source[x] + cost[x])


@compile_kernel
def _pass_vertical_messages(cost: Floats, centre: Floats, search_width: int) -> Floats:
    """Return the sum of the min-sum messages that each node receives from above and below, in the shape of `cost`."""
    row_count, label_count, column_count = cost.shape
    total = np.zeros(cost.shape, f32)
    incoming_messages, partial_messages = (
        np.empty((label_count, column_count), f32),
        np.empty((label_count, column_count), f32),
    )
    message, step_cost = np.empty((label_count, column_count), f32), np.empty((2 * search_width - 1, column_count), f32)
    centre_offset = np.empty(column_count, f32)
    for direction in (1, -1):
        message.fill(0)
        for step in range(row_count - 1):
            y = step if direction == 1 else row_count - 1 - step
            for label in range(label_count):
                for x in range(column_count):
                    incoming_messages[label, x] = cost[y, label, x] + message[label, x] - message[0, x]
            for axis in range(2):
                for x in range(column_count):
                    centre_offset[x] = centre[y, axis, x] - centre[y + direction, axis, x]
                _minimise_along_axis(
                    partial_messages if axis else incoming_messages,
                    centre_offset,
                    axis,
                    search_width,
                    step_cost,
                    message if axis else partial_messages,
                )
            for label in range(label_count):
                for x in range(column_count):
                    total[y + direction, label, x] += message[label, x]
    return total


@compile_kernel
def _add_and_transpose(first: Floats, second: Floats) -> Floats:
    total = np.empty((first.shape[2], first.shape[1], first.shape[0]), f32)
    for label in range(first.shape[1]):
        for x in range(first.shape[2]):
            for y in range(first.shape[0]):
                total[x, label, y] = first[y, label, x] + second[y, label, x]
    return total


def compute_min_marginals(cost: Floats, centre: Floats, search_width: int) -> Floats:
    """Return the min-marginals of `cost` (rows, labels, columns), up to a constant for each node.

    Label j × search_width + i is the displacement centre + (i, j), where `centre` is (rows, 2, columns) in pixels. The
    result is exact for a single row or column.
    """
    transposed_centre = to_float32(centre.T)
    incoming_messages = cost
    for _ in range(ITERATION_COUNT):
        transposed_cost = _add_and_transpose(cost, _pass_vertical_messages(incoming_messages, centre, search_width))
        horizontal_messages = _pass_vertical_messages(transposed_cost, transposed_centre, search_width)
        incoming_messages = to_float32(horizontal_messages.T) + cost
    return to_float32((transposed_cost + horizontal_messages).T)


@compile_kernel
def _compute_data_costs(
    node_descriptors: Descriptors, dense_descriptors: Descriptors, initial_flow: Floats, flow: Floats, search_width: int
) -> tuple[Floats, Floats]:
    """Return the cost of each label, and the flow of the central label, which is rounded to an exemplar pixel."""
    row_count, column_count = node_descriptors.shape[:2]
    cost, centre = (
        np.empty((row_count, search_width * search_width, column_count), f32),
        np.empty((row_count, 2, column_count), f32),
    )
    for row in range(row_count):
        for column in range(column_count):
            dx = np.rint(initial_flow[row, column, 0] + flow[row, column, 0])
            dy = np.rint(initial_flow[row, column, 1] + flow[row, column, 1])
            centre[row, 0, column], centre[row, 1, column] = (
                dx - initial_flow[row, column, 0],
                dy - initial_flow[row, column, 1],
            )
            left = column * NODE_SPACING + NODE_SPACING // 2 + int(dx) - search_width // 2
            top = row * NODE_SPACING + NODE_SPACING // 2 + int(dy) - search_width // 2
            for j in range(search_width):
                for i in range(search_width):
                    match_cost = min(
                        _compute_match_cost(node_descriptors, row, column, dense_descriptors, top + j, left + i),
                        f32(MAX_DATA_COST),
                    )
                    offset_length = f32(abs(i - search_width // 2) + abs(j - search_width // 2))
                    cost[row, j * search_width + i, column] = match_cost + f32(DISPLACEMENT_WEIGHT) * offset_length
    return cost, centre


@compile_kernel
def _extract_subpixel_flow(
    node_descriptors: Descriptors,
    dense_descriptors: Descriptors,
    initial_flow: Floats,
    centre: Floats,
    min_marginals: Floats,
    search_width: int,
) -> Floats:
    """Return (rows, columns, 4) of flow_x × weight_x, flow_y × weight_y, weight_x and weight_y, for smoothing."""
    row_count, column_count = node_descriptors.shape[:2]
    weighted_flow = np.empty((row_count, column_count, 4), f32)
    for row in range(row_count):
        for column in range(column_count):
            best_label = 0
            for label in range(1, search_width * search_width):
                best_label = (
                    label if min_marginals[row, label, column] < min_marginals[row, best_label, column] else best_label
                )
            flow_x = centre[row, 0, column] + f32(best_label % search_width - search_width // 2)
            flow_y = centre[row, 1, column] + f32(best_label // search_width - search_width // 2)
            x = column * NODE_SPACING + NODE_SPACING // 2 + int(np.rint(initial_flow[row, column, 0] + flow_x))
            y = row * NODE_SPACING + NODE_SPACING // 2 + int(np.rint(initial_flow[row, column, 1] + flow_y))
            best_cost = _compute_match_cost(node_descriptors, row, column, dense_descriptors, y, x)
            for axis in range(2):
                previous_cost = _compute_match_cost(
                    node_descriptors, row, column, dense_descriptors, y - axis, x - 1 + axis
                )
                next_cost = _compute_match_cost(
                    node_descriptors, row, column, dense_descriptors, y + axis, x + 1 - axis
                )
                # of the V-shaped L1 cost around its minimum
                slope = max(max(previous_cost, next_cost) - best_cost, f32(1))
                subpixel_offset = min(
                    max((previous_cost - next_cost) / (slope + slope), f32(-MAX_SUBPIXEL_OFFSET)),
                    f32(MAX_SUBPIXEL_OFFSET),
                )
                weight = f32(MIN_NODE_WEIGHT) + slope / (best_cost + f32(COST_FLOOR))
                weighted_flow[row, column, axis] = ((flow_y if axis else flow_x) + subpixel_offset) * weight
                weighted_flow[row, column, 2 + axis] = weight
    return weighted_flow


def compute_sift_flow(
    node_descriptors: Sequence[Descriptors], dense_descriptors: Sequence[Descriptors], initial_flow: Floats
) -> Floats:
    """Return the correction to `initial_flow` that maps the input's nodes to their matches in an exemplar.

    Both flows are (rows, columns, 2) over the finest nodes, in frame pixels. The descriptor sequences have one array
    for each of `SCALE_STEPS`. The exemplar's descriptors are not warped: each search is centred on `initial_flow` plus
    the flow from the coarser scale.
    """
    flow = np.zeros((*node_descriptors[0].shape[:2], 2), f32)
    for step, search_width, sigma, scale_nodes, scale_descriptors in zip(
        SCALE_STEPS, SEARCH_WIDTHS, SMOOTHING_SIGMAS, node_descriptors, dense_descriptors, strict=True
    ):
        scaled_initial_flow, coarse_flow = (
            resize_image(field, get_image_size(scale_nodes)) * f32(1 / step) for field in (initial_flow, flow)
        )
        cost, centre = _compute_data_costs(
            scale_nodes, scale_descriptors, scaled_initial_flow, coarse_flow, search_width
        )
        weighted_flow = _extract_subpixel_flow(
            scale_nodes,
            scale_descriptors,
            scaled_initial_flow,
            centre,
            compute_min_marginals(cost, centre, search_width),
            search_width,
        )
        x, y, weight_x, weight_y = map(to_float32, cv2.split(cv2.GaussianBlur(weighted_flow, (0, 0), sigma)))
        flow = to_float32(cv2.merge([x / weight_x, y / weight_y])) * f32(step)
    return flow
