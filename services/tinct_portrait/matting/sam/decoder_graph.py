"""SAM 2.1's prompt encoder and mask decoder, as one ONNX graph. Activations are (1, tokens, channels)."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto, helper

from tinct.runtime.array_types import Floats
from tinct_portrait.matting.sam.graph_builder import GraphBuilder

DECODER, TRANSFORMER = "mask_decoder", "mask_decoder.transformer"
EMBEDDING_STRIDE = 16
LAYER_COUNT, HEAD_COUNT, MASK_COUNT = 2, 8, 4
IOU_TOKEN_INDEX, FIRST_MASK_TOKEN_INDEX = 1, 2
TRANSFORMER_EPSILON, CONVOLUTION_EPSILON = 1e-5, 1e-6  # of the layer normalisations


def _add_dense(graph: GraphBuilder, tensor: str, layer: str) -> str:
    return graph.add_linear(tensor, *graph.get_parameters(layer))


def _add_perceptron(graph: GraphBuilder, tensor: str, name: str, hidden_layers: tuple[str, ...]) -> str:
    for layer in hidden_layers:
        tensor = graph.add_node("Relu", _add_dense(graph, tensor, f"{name}.{layer}"))
    return _add_dense(graph, tensor, f"{name}.proj_out")


def _add_attention(graph: GraphBuilder, name: str, query: str, key: str, value: str) -> str:
    attended = graph.add_attention(
        _add_dense(graph, query, f"{name}.q_proj"),
        _add_dense(graph, key, f"{name}.k_proj"),
        _add_dense(graph, value, f"{name}.v_proj"),
        HEAD_COUNT,
    )
    return _add_dense(graph, attended, f"{name}.o_proj")


def _add_norm(graph: GraphBuilder, norm: str, *terms: str) -> str:
    """Add the layer normalisation `norm` of the sum of `terms`."""
    total = graph.add_node("Sum", *terms)
    return graph.add_layer_norm(total, *graph.get_parameters(norm), epsilon=TRANSFORMER_EPSILON)


def _add_position_encoding(graph: GraphBuilder, points: str) -> str:
    """Add the Fourier features of `points`, (n, 2) of x and y from 0 to 1."""
    frequencies = 2 * np.pi * graph.weights["shared_image_embedding.positional_embedding"]
    phases = graph.add_linear(points, 2 * frequencies.T, -frequencies.sum(axis=0))
    return graph.add_node("Concat", graph.add_node("Sin", phases), graph.add_node("Cos", phases), axis=-1)


def _add_prompt_tokens(graph: GraphBuilder) -> str:
    output_tokens = [
        graph.weights[f"{DECODER}.{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")
    ]
    label_embeddings = graph.add_node("Gather", graph.weights["prompt_encoder.point_embed.weight"], "labels")
    points = graph.add_node("Add", _add_position_encoding(graph, "points"), label_embeddings)
    padding = graph.weights["prompt_encoder.not_a_point_embed.weight"]
    return graph.add_node("Unsqueeze", graph.add_node("Concat", np.vstack(output_tokens), points, padding, axis=0), [0])


def _add_transformer(graph: GraphBuilder, grid_size: int) -> tuple[str, str]:
    """Add the two-way transformer. Return the names of the updated prompt tokens and image tokens."""
    centres = (np.indices((grid_size, grid_size))[::-1].reshape(2, -1).T + 0.5) / grid_size
    image_position = _add_position_encoding(graph, graph.add_constant(centres))
    tokens = token_position = _add_prompt_tokens(graph)
    image = graph.add_node("Unsqueeze", "embedding", [0])
    for index in range(LAYER_COUNT):
        layer = f"{TRANSFORMER}.layers.{index}"
        if index == 0:  # the first self-attention has no position encoding and no residual connection
            terms = [_add_attention(graph, f"{layer}.self_attn", tokens, tokens, tokens)]
        else:
            query = graph.add_node("Add", tokens, token_position)
            terms = [tokens, _add_attention(graph, f"{layer}.self_attn", query, query, tokens)]
        tokens = _add_norm(graph, f"{layer}.layer_norm1", *terms)
        query, image_key = graph.add_node("Add", tokens, token_position), graph.add_node("Add", image, image_position)
        update = _add_attention(graph, f"{layer}.cross_attn_token_to_image", query, image_key, image)
        tokens = _add_norm(graph, f"{layer}.layer_norm2", tokens, update)
        update = _add_perceptron(graph, tokens, f"{layer}.mlp", ("proj_in",))
        tokens = _add_norm(graph, f"{layer}.layer_norm3", tokens, update)
        token_key = graph.add_node("Add", tokens, token_position)
        update = _add_attention(graph, f"{layer}.cross_attn_image_to_token", image_key, token_key, tokens)
        image = _add_norm(graph, f"{layer}.layer_norm4", image, update)
    query, image_key = graph.add_node("Add", tokens, token_position), graph.add_node("Add", image, image_position)
    update = _add_attention(graph, f"{TRANSFORMER}.final_attn_token_to_image", query, image_key, image)
    return _add_norm(graph, f"{TRANSFORMER}.layer_norm_final_attn", tokens, update), image


def _add_upscaling(graph: GraphBuilder, image: str, layer: str, skip: str, grid_size: int) -> str:
    """Add a 2×2 transposed convolution with stride 2, as a matrix product and a pixel shuffle, and then `skip`."""
    weight, bias = graph.get_parameters(layer)
    expanded = graph.add_linear(image, weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)), np.tile(bias, 4))
    blocks = graph.add_node("Reshape", expanded, [grid_size, grid_size, 2, -1])
    shuffled = graph.add_node("Transpose", blocks, perm=[0, 2, 1, 3])
    return graph.add_node("Add", graph.add_node("Reshape", shuffled, [-1, len(bias)]), skip)


def _add_head(graph: GraphBuilder, tokens: str, token_index: int, name: str) -> str:
    token = graph.add_node("Gather", tokens, token_index, axis=1)
    return _add_perceptron(graph, token, f"{DECODER}.{name}", ("proj_in", "layers.0"))


def build_decoder(weights: Mapping[str, Floats], input_size: int) -> bytes:
    """Return the ONNX decoder for the outputs of the encoder with the same `input_size`.

    The prompt is "points", (n, 2) of x and y from 0 to 1, and "labels", (n,): 0 for background, 1 for foreground, and
    2 and 3 for a box's top left and bottom right corners. The outputs are "logits", (4, input_size / 4,
    input_size / 4), and "predicted_iou", (1, 4), for four candidate masks, and "pixel_features", (pixels, 32), of
    which each mask is a linear function.
    """
    graph, grid_size = GraphBuilder(weights), input_size // EMBEDDING_STRIDE
    tokens, image = _add_transformer(graph, grid_size)
    image = _add_upscaling(graph, image, f"{DECODER}.upscale_conv1", "stride8_features", grid_size)
    image = graph.add_layer_norm(
        image, *graph.get_parameters(f"{DECODER}.upscale_layer_norm"), epsilon=CONVOLUTION_EPSILON
    )
    image = graph.add_node("Gelu", image)
    image = _add_upscaling(graph, image, f"{DECODER}.upscale_conv2", "stride4_features", 2 * grid_size)
    classifiers = [
        _add_head(graph, tokens, FIRST_MASK_TOKEN_INDEX + index, f"output_hypernetworks_mlps.{index}")
        for index in range(MASK_COUNT)
    ]
    features = graph.add_node("Gelu", image, name="pixel_features")
    logits = graph.add_node("Gemm", graph.add_node("Concat", *classifiers, axis=0), features, transB=1)
    graph.add_node("Reshape", logits, [MASK_COUNT, 4 * grid_size, 4 * grid_size], name="logits")
    graph.add_node("Sigmoid", _add_head(graph, tokens, IOU_TOKEN_INDEX, "iou_prediction_head"), name="predicted_iou")
    inputs = [
        helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [grid_size**2, 256]),
        helper.make_tensor_value_info("stride8_features", TensorProto.FLOAT, [(2 * grid_size) ** 2, 64]),
        helper.make_tensor_value_info("stride4_features", TensorProto.FLOAT, [(4 * grid_size) ** 2, 32]),
        helper.make_tensor_value_info("points", TensorProto.FLOAT, ["point_count", 2]),
        helper.make_tensor_value_info("labels", TensorProto.INT64, ["point_count"]),
    ]
    return graph.serialize_model("sam_decoder", inputs, ["logits", "predicted_iou", features])
