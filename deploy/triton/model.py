"""Runs model.onnx on Triton's Python backend, for builds that lack the ONNX Runtime backend."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments):
        config = json.loads(arguments["model_config"])
        self.input, self.output = config["input"][0]["name"], config["output"][0]["name"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"), options)

    def execute(self, requests):
        inputs = [triton.get_input_tensor_by_name(request, self.input).as_numpy() for request in requests]
        [batch] = self.session.run([self.output], {self.input: np.concatenate(inputs)})
        outputs = np.split(batch, np.cumsum([len(array) for array in inputs])[:-1])
        return [triton.InferenceResponse([triton.Tensor(self.output, array)]) for array in outputs]
