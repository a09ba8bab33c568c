"""ResNet-18 (He et al. 2016) up to its pooled features, as an ONNX graph made from timm's weights."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load

BATCH_NORM_EPSILON = 1e-5  # PyTorch's default, with which the weights were trained
OPSET, IR_VERSION = 17, 8  # old enough for the ONNX Runtime inside any recent Triton


class _GraphBuilder:
    """Accumulates ONNX nodes. Each method returns the name of its output tensor."""

    def __init__(self, weights: bytes) -> None:
        self.weights = load(weights)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def add_convolution(self, tensor: str, layer: str, norm_layer: str, stride: int) -> str:
        """Add a convolution, with the batch normalisation `norm_layer` folded into its weight and bias."""
        gain = self.weights[f"{norm_layer}.weight"] / np.sqrt(
            self.weights[f"{norm_layer}.running_var"] + BATCH_NORM_EPSILON
        )
        weight = self.weights[f"{layer}.weight"] * gain[:, None, None, None]
        bias = self.weights[f"{norm_layer}.bias"] - self.weights[f"{norm_layer}.running_mean"] * gain
        names = f"{layer}.weight", f"{layer}.bias"
        self.constants += map(numpy_helper.from_array, (weight, bias), names, strict=True)
        return self.add_node("Conv", tensor, *names, strides=[stride] * 2, pads=[weight.shape[-1] // 2] * 4)

    def add_residual_block(self, tensor: str, block: str, stride: int) -> str:
        residual = self.add_node("Relu", self.add_convolution(tensor, f"{block}.conv1", f"{block}.bn1", stride))
        residual = self.add_convolution(residual, f"{block}.conv2", f"{block}.bn2", 1)
        if stride > 1:
            tensor = self.add_convolution(tensor, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        return self.add_node("Relu", self.add_node("Add", residual, tensor))


def build_onnx_model(weights: bytes, edge: int) -> bytes:
    """Return a model from "pixels", (batch, 3, edge, edge), to "embedding", (batch, 512), given a safetensors file."""
    graph = _GraphBuilder(weights)
    tensor = graph.add_node("Relu", graph.add_convolution("pixels", "conv1", "bn1", 2))
    tensor = graph.add_node("MaxPool", tensor, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer in range(1, 5):
        tensor = graph.add_residual_block(tensor, f"layer{layer}.0", stride=1 if layer == 1 else 2)
        tensor = graph.add_residual_block(tensor, f"layer{layer}.1", stride=1)
    graph.add_node("Flatten", graph.add_node("GlobalAveragePool", tensor), name="embedding")
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["batch", 3, edge, edge])
    embedding = helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["batch", 512])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "resnet18", [pixels], [embedding], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    return bytes(model.SerializeToString())
