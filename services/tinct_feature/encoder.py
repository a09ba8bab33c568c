"""The image encoder: preprocessing, inference and normalisation of the embedding."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from tinct.photo import Photo
from tinct.rpc.call_context import CallContext
from tinct.runtime.array_types import Floats
from tinct_feature.encoder_model import EncoderModel
from tinct_feature.inference_runtime import InferenceRuntime, OnnxRuntime

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
IMAGENET_STANDARD_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


class Encoder:
    """ResNet-18, or the model at `onnx_path`, on the runtime that `create_runtime` returns."""

    def __init__(
        self,
        onnx_path: Path | None = None,
        *,
        thread_count: int | None = None,
        create_runtime: Callable[[EncoderModel], InferenceRuntime] = OnnxRuntime,
    ) -> None:
        self.model = EncoderModel(onnx_path, thread_count)
        self._runtime = create_runtime(self.model)

    @property
    def fingerprint(self) -> str:
        """A digest of the weights, the input size and the preprocessing."""
        return self.model.fingerprint

    @property
    def edge(self) -> int:
        """The side length of the model's square input, in pixels."""
        return self.model.edge

    def serialise_model(self) -> bytes:
        """Return the serialised ONNX model, without its external data files."""
        return self.model.read_onnx_model().content

    def warm_up(self) -> None:
        """Load the model and run it once."""
        self._runtime.warm_up(np.zeros((1, 3, self.edge, self.edge), np.float32))

    def preprocess_photo(self, photo: Photo) -> Floats:
        """Return the model's input, (3, edge, edge) float32: RGB composited over 50% grey, ImageNet-normalised."""
        pixels = cv2.cvtColor(photo.pixels, cv2.COLOR_RGBA2mRGBA) if photo.has_alpha else photo.pixels
        resized = cv2.resize(pixels, (self.edge, self.edge), interpolation=cv2.INTER_AREA)
        planes = np.ascontiguousarray(resized.transpose(2, 0, 1), np.float32) / 255
        composited = planes[:3] + (1 - planes[3]) / 2
        return np.asarray((composited - IMAGENET_MEAN) / IMAGENET_STANDARD_DEVIATION)

    def embed_batch(self, batch: Floats, call: CallContext | None = None) -> Floats:
        """Return unit-length embeddings, (n, d) float32, of preprocessed photos, (n, 3, edge, edge)."""
        features = self._runtime.run_inference(batch, call or CallContext()).reshape(len(batch), -1)
        norms = np.linalg.norm(features, axis=1, keepdims=True)
        return np.asarray(features / np.maximum(norms, np.finfo(np.float32).tiny), np.float32)
