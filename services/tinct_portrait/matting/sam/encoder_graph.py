"""SAM 2.1 tiny's image encoder, a Hiera backbone (Ryali et al. 2023) with a feature pyramid, as an ONNX graph.

Activations are (tokens, channels), in row-major order of a square grid. Window partitioning and pooling are gathers
with precomputed indices, which ONNX Runtime runs faster than transposes.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from tinct.runtime.array_types import Floats
from tinct_portrait.matting.sam.graph_builder import GraphBuilder

BACKBONE, NECK = "vision_encoder.backbone", "vision_encoder.neck"
PATCH_STRIDE = 4
LAYER_NORM_EPSILON = 1e-6
GLOBAL = 0  # the window size of a block that attends to the whole grid
# For each stage, the head count and the window size of each block, from the model's config.json.
STAGES = ((1, (8,)), (2, (8, 4)), (4, (4, 14, GLOBAL, 14, GLOBAL, 14, GLOBAL)), (8, (14, 7)))

type Indices = NDArray[np.int64]


class _Block(NamedTuple):
    name: str
    grid_size: int  # of the input, in tokens
    window_size: int
    head_count: int
    downsamples: bool
    quantize: bool


def _compute_window_indices(grid_size: int, window_size: int) -> Indices:
    """Return the token index at each (window, position in the window). Padding has the index `grid_size` ** 2."""
    window_count = -(-grid_size // window_size)
    grid = np.arange(grid_size**2).reshape(grid_size, grid_size)
    padded = np.pad(grid, (0, window_count * window_size - grid_size), constant_values=grid_size**2)
    return (
        padded.reshape(window_count, window_size, window_count, window_size).swapaxes(1, 2).reshape(-1, window_size**2)
    )


def _add_max_pool(graph: GraphBuilder, tokens: str, grid_size: int) -> str:
    corners = _compute_window_indices(grid_size, 2).T
    return graph.add_node("Max", *(graph.add_node("Gather", tokens, indices) for indices in corners))


def _add_normalization(graph: GraphBuilder, tokens: str, norm: str) -> str:
    """Add the layer normalisation `norm` without its affine part, which `_fold_norm` moves to the next layer."""
    scale, bias = graph.get_parameters(norm)
    return graph.add_layer_norm(tokens, np.ones_like(scale), np.zeros_like(bias), epsilon=LAYER_NORM_EPSILON)


def _fold_norm(graph: GraphBuilder, norm: str, layer: str) -> tuple[Floats, Floats]:
    """Return `layer`'s parameters with `norm`'s scale and bias in them, so that quantized channels have one range."""
    (scale, offset), (weight, bias) = graph.get_parameters(norm), graph.get_parameters(layer)
    return weight * scale, bias + weight @ offset


def _add_windows(graph: GraphBuilder, tokens: str, indices: Indices, token_count: int, padding: Floats) -> str:
    if indices.max() == token_count:
        tokens = graph.add_node("Concat", tokens, padding[None], axis=0)
    return graph.add_node("Gather", tokens, indices)


def _add_window_attention(graph: GraphBuilder, normalized: str, block: _Block) -> str:
    """Add attention within windows. Tokens are padded after their projection, where a zero token equals the bias."""
    weights, biases = (
        np.split(part, 3) for part in _fold_norm(graph, f"{block.name}.layer_norm1", f"{block.name}.attn.qkv")
    )
    paddings = np.split(graph.weights[f"{block.name}.attn.qkv.bias"], 3)
    query, key, value = (
        graph.add_linear(normalized, weight, bias, quantize=block.quantize)
        for weight, bias in zip(weights, biases, strict=True)
    )
    stride = 2 if block.downsamples else 1
    if block.downsamples:
        query = _add_max_pool(graph, query, block.grid_size)
    key_count, query_count = block.grid_size**2, (block.grid_size // stride) ** 2
    key_indices = _compute_window_indices(block.grid_size, block.window_size)
    query_indices = _compute_window_indices(block.grid_size // stride, block.window_size // stride)
    attended = graph.add_attention(
        _add_windows(graph, query, query_indices, query_count, paddings[0]),
        _add_windows(graph, key, key_indices, key_count, paddings[1]),
        _add_windows(graph, value, key_indices, key_count, paddings[2]),
        block.head_count,
    )
    flattened = graph.add_node("Flatten", attended, axis=2)
    tokens = graph.add_node("Gather", flattened, np.argsort(query_indices, axis=None)[:query_count])
    return graph.add_linear(tokens, *graph.get_parameters(f"{block.name}.attn.proj"), quantize=block.quantize)


def _add_block(graph: GraphBuilder, tokens: str, block: _Block) -> str:
    first_norm, second_norm = f"{block.name}.layer_norm1", f"{block.name}.layer_norm2"
    normalized = _add_normalization(graph, tokens, first_norm)
    if block.downsamples:
        projected = graph.add_linear(normalized, *_fold_norm(graph, first_norm, f"{block.name}.proj"))
        tokens = _add_max_pool(graph, projected, block.grid_size)
    tokens = graph.add_node("Add", tokens, _add_window_attention(graph, normalized, block))
    expansion = _fold_norm(graph, second_norm, f"{block.name}.mlp.proj_in")
    hidden = graph.add_linear(_add_normalization(graph, tokens, second_norm), *expansion, quantize=block.quantize)
    contraction = graph.get_parameters(f"{block.name}.mlp.proj_out")
    update = graph.add_linear(graph.add_node("Gelu", hidden), *contraction, quantize=block.quantize)
    return graph.add_node("Add", tokens, update)


def _add_patch_embedding(graph: GraphBuilder, grid_size: int) -> str:
    weight, bias = graph.get_parameters(f"{BACKBONE}.patch_embed.projection")
    patches = graph.add_node("Conv", "pixels", weight, bias, strides=[PATCH_STRIDE] * 2, pads=[3] * 4)
    tokens = graph.add_node("Transpose", graph.add_node("Flatten", patches, axis=2))
    coarse, window = graph.weights[f"{BACKBONE}.pos_embed"][0], graph.weights[f"{BACKBONE}.pos_embed_window"][0]
    position = np.array([cv2.resize(plane, (grid_size, grid_size), interpolation=cv2.INTER_CUBIC) for plane in coarse])
    position += np.tile(window, (grid_size // window.shape[-1],) * 2)
    return graph.add_node("Add", tokens, position.reshape(len(position), -1).T)


def _add_neck(graph: GraphBuilder, stage_outputs: list[str], embedding_grid_size: int) -> None:
    """Add the graph's outputs. The decoder's projections of the fine levels are multiplied into the neck's."""
    for level, name in enumerate(("stride4_features", "stride8_features")):
        weight, bias = graph.get_parameters(f"{NECK}.convs.{3 - level}")
        projection, offset = graph.get_parameters(f"mask_decoder.conv_s{level}")
        features = graph.add_linear(stage_outputs[level], projection @ weight, projection @ bias + offset)
        graph.add_node("Identity", features, name=name)
    lateral = graph.add_linear(stage_outputs[2], *graph.get_parameters(f"{NECK}.convs.1"))
    top = graph.add_linear(stage_outputs[3], *graph.get_parameters(f"{NECK}.convs.0"))
    rows, columns = np.indices((embedding_grid_size,) * 2) // 2
    upsampled = graph.add_node("Gather", top, (rows * (embedding_grid_size // 2) + columns).ravel())
    # The second constant selects SAM's single-image mode, and the third a prompt without a mask.
    offset = graph.weights["no_memory_embedding"].ravel() + graph.weights["prompt_encoder.no_mask_embed.weight"].ravel()
    graph.add_node("Add", graph.add_node("Add", lateral, upsampled), offset, name="embedding")


def build_encoder(weights: Mapping[str, Floats], input_size: int, *, quantize: bool) -> bytes:
    """Return the ONNX encoder for "pixels" of shape (1, 3, input_size, input_size), with ImageNet normalisation.

    `input_size` is a multiple of 32. The outputs are "embedding" (256 channels at stride 16), "stride8_features" (64)
    and "stride4_features" (32), each of shape (tokens, channels). `quantize` selects 8-bit matrix products.
    """
    graph, grid_size = GraphBuilder(weights), input_size // PATCH_STRIDE
    tokens = _add_patch_embedding(graph, grid_size)
    stage_outputs: list[str] = []
    block_index = 0
    for stage_index, (head_count, window_sizes) in enumerate(STAGES):
        for index_in_stage, window_size in enumerate(window_sizes):
            downsamples = stage_index > 0 and index_in_stage == 0
            name = f"{BACKBONE}.blocks.{block_index}"
            block = _Block(name, grid_size, window_size or grid_size, head_count, downsamples, quantize)
            tokens = _add_block(graph, tokens, block)
            grid_size //= 2 if downsamples else 1
            block_index += 1
        stage_outputs.append(tokens)
    _add_neck(graph, stage_outputs, 2 * grid_size)
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, input_size, input_size])
    return graph.serialize_model("sam_encoder", [pixels], ["embedding", "stride8_features", "stride4_features"])
