"""Running SAM: one image embedding, then a set of candidate masks for each prompt."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tinct.runtime.array_types import Floats, Pixels
from tinct.runtime.environment import get_thread_count
from tinct.runtime.model_handle import ModelHandle
from tinct.runtime.onnx_session import create_onnx_session
from tinct.storage import model_store
from tinct.storage.derived_files import read_derived_file
from tinct_portrait.imaging.filters import to_float32
from tinct_portrait.imaging.geometry import Points

# The model was trained at 1024. At 448 the third stage is exactly 2×2 attention windows, so no time goes to padding.
INPUT_SIZE = 448
MASK_SIZE = INPUT_SIZE // 4
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
BACKGROUND_LABEL, FOREGROUND_LABEL, BOX_LABELS = 0, 1, (2, 3)

type GraphName = Literal["encoder", "decoder"]
type ImageEmbedding = Mapping[str, Floats]


@dataclass(frozen=True)
class MaskCandidates:
    """SAM's four interpretations of one prompt, such as a face, a head and a whole person."""

    logits: Floats  # (4, MASK_SIZE, MASK_SIZE), positive inside
    predicted_iou: Floats  # (4,) from 0 to 1
    pixel_features: Floats  # (MASK_SIZE, MASK_SIZE, 32), of which each mask is a linear function


def _build_graph(name: GraphName) -> bytes:
    from safetensors.numpy import load_file

    from tinct_portrait.matting.sam.decoder_graph import build_decoder
    from tinct_portrait.matting.sam.encoder_graph import build_encoder

    weights = model_store.load_model(model_store.PERSON_MATTE, load_file)
    return (
        build_encoder(weights, INPUT_SIZE, quantize=True) if name == "encoder" else build_decoder(weights, INPUT_SIZE)
    )


def read_graph(name: GraphName) -> bytes:
    """Return the ONNX model `name`. Its file is rebuilt from the weights if it is missing, damaged or out of date."""
    sources = (Path(__file__).with_name(file).read_bytes() for file in ("graph_builder.py", f"{name}_graph.py"))
    fingerprint = hashlib.sha256(b"".join([model_store.PERSON_MATTE.sha256.encode(), *sources])).hexdigest()[:16]
    return read_derived_file(f"sam2.1-hiera-tiny-{name}-{INPUT_SIZE}-{fingerprint}.onnx", lambda: _build_graph(name))


def _load_session(name: GraphName) -> Any:
    return create_onnx_session(read_graph(name), get_thread_count())


_ENCODER = ModelHandle(lambda: _load_session("encoder"), is_thread_safe=True)
_DECODER = ModelHandle(lambda: _load_session("decoder"), is_thread_safe=True)


def embed_image(image: Pixels) -> ImageEmbedding:
    """Return the encoder's outputs for an RGBA `image` of shape (INPUT_SIZE, INPUT_SIZE, 4)."""
    normalized = (to_float32(image[..., :3]) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    with _ENCODER.borrow_instance() as encoder:
        outputs = encoder.run(None, {"pixels": to_float32(normalized.transpose(2, 0, 1)[None])})
        return {output.name: value for output, value in zip(encoder.get_outputs(), outputs, strict=True)}


def predict_masks(embedding: ImageEmbedding, point: Points, box: Points, background_points: Points) -> MaskCandidates:
    """Return masks of the object at `point`, (2,), that exclude `background_points`, (n, 2).

    `box` is (2, 2) of the object's top left and bottom right corners. Coordinates are x and y, from 0 to 1 across the
    embedded image.
    """
    points = to_float32(np.vstack([point, background_points, box]))
    labels = np.array([FOREGROUND_LABEL, *[BACKGROUND_LABEL] * len(background_points), *BOX_LABELS], np.int64)
    with _DECODER.borrow_instance() as decoder:
        logits, predicted_iou, features = decoder.run(None, {**embedding, "points": points, "labels": labels})
    return MaskCandidates(logits, predicted_iou[0], features.reshape(MASK_SIZE, MASK_SIZE, -1))
