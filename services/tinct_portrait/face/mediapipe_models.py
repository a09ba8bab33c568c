"""MediaPipe's selfie segmenter, face mesh and face detector, run by OpenCV's DNN module."""

import threading
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from tinct.runtime.array_types import Floats, Pixels
from tinct.runtime.model_handle import ModelHandle
from tinct.storage import model_store
from tinct_portrait.imaging.filters import to_float32

_IMPORTER_LOCK = threading.Lock()  # OpenCV's importer initialises a global table on first use, without synchronisation


def _load_network(model: model_store.Model) -> cv2.dnn.Net:
    content = model_store.load_model(model, Path.read_bytes)
    with _IMPORTER_LOCK:
        return cv2.dnn.readNetFromTFLite(np.frombuffer(content, np.uint8))


class MediaPipeModel:
    """A TFLite model that is loaded on first use. `output_names` defaults to all unconnected outputs.

    The input is scaled so that black is `min_input` and white is 1.
    """

    def __init__(self, model: model_store.Model, output_names: Sequence[str] = (), *, min_input: float = 0) -> None:
        self._handle = ModelHandle(lambda: _load_network(model), is_thread_safe=False)
        self._output_names = output_names
        self._min_input = min_input

    def run_inference(self, image: Pixels) -> list[Floats]:
        """Return the flattened outputs for an RGBA `image` (h, w, 4) of the model's input size."""
        with self._handle.borrow_instance() as network:
            planes = to_float32(image.transpose(2, 0, 1)[None, :3]) / 255
            network.setInput(planes * (1 - self._min_input) + self._min_input)
            outputs = network.forward(self._output_names or network.getUnconnectedOutLayersNames())
            return [to_float32(output).flatten() for output in outputs]


SEGMENTATION_MODEL = MediaPipeModel(model_store.PERSON_MASK)
FACE_MESH_MODEL = MediaPipeModel(model_store.FACE_MESH, ("conv2d_21", "conv2d_31"))
FACE_DETECTOR_MODEL = MediaPipeModel(model_store.FACE_DETECTOR, ("regressors", "classificators"), min_input=-1)
