"""The layers that SAM's encoder and decoder share, as ONNX nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from tinct.runtime.array_types import Floats

OPSET, IR_VERSION = 20, 9  # the first opset with Gelu
RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's fused operators
# Without VNNI, x86 adds two uint8 × int8 products in a saturating int16. Weights of 7 bits cannot saturate it.
MAX_QUANTIZED_WEIGHT = 63


class GraphBuilder:
    """Collects the nodes and initializers of one graph. Each `add_` method returns the name of its output tensor."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = weights
        self._nodes: list[NodeProto] = []
        self._initializers: list[TensorProto] = []

    def get_parameters(self, layer: str) -> tuple[Floats, Floats]:
        """Return the weight and bias of `layer`. A 1×1 convolution's weight becomes (outputs, inputs)."""
        return self.weights[f"{layer}.weight"].squeeze(), self.weights[f"{layer}.bias"]

    def add_constant(self, value: ArrayLike) -> str:
        """Add an initializer. Floating-point values are stored as float32."""
        array, name = np.asarray(value), f"constant{len(self._initializers)}"
        stored = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._initializers.append(numpy_helper.from_array(stored, name))
        return name

    def add_node(self, operator: str, *inputs: str | ArrayLike, name: str = "", **attributes: Any) -> str:
        """Add an operator with one output. An input is a tensor name, "" if omitted, or a constant value."""
        input_names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        name = name or f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, input_names, [name], **attributes))
        return name

    def add_linear(self, tensor: str, weight: Floats, bias: Floats, *, quantize: bool = False) -> str:
        """Add `tensor` × `weight`ᵀ + `bias`. With `quantize`, the product is computed in 8-bit integers."""
        if not quantize:
            return self.add_node("Add", self.add_node("MatMul", tensor, weight.T), bias)
        scale = np.maximum(abs(weight).max(axis=1), np.finfo(np.float32).eps) / MAX_QUANTIZED_WEIGHT
        integers = np.round(weight.T / scale).astype(np.int8)
        return self.add_node("DynamicQuantizeMatMul", tensor, integers, scale, "", bias, domain=RUNTIME_DOMAIN)

    def add_layer_norm(self, tensor: str, scale: Floats, bias: Floats, *, epsilon: float) -> str:
        """Add a layer normalisation over the last axis."""
        return self.add_node("LayerNormalization", tensor, scale, bias, epsilon=epsilon)

    def add_attention(self, query: str, key: str, value: str, head_count: int) -> str:
        """Add scaled dot-product attention over tensors of shape (batch, tokens, channels)."""
        return self.add_node("MultiHeadAttention", query, key, value, num_heads=head_count, domain=RUNTIME_DOMAIN)

    def serialize_model(self, name: str, inputs: Sequence[ValueInfoProto], outputs: Sequence[str]) -> bytes:
        """Return the ONNX model that computes the float32 tensors named in `outputs`."""
        output_types = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None) for output in outputs]
        model = helper.make_model(
            helper.make_graph(self._nodes, name, inputs, output_types, self._initializers),
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)],
            ir_version=IR_VERSION,
        )
        return bytes(model.SerializeToString())
