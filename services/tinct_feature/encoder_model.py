"""The encoder's model, ResNet-18 or a custom ONNX file: its loading, input size and fingerprint."""

import hashlib
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tinct.errors import Reason, TinctError
from tinct.runtime.environment import get_thread_count
from tinct.runtime.model_handle import ModelHandle
from tinct.runtime.onnx_session import create_onnx_session
from tinct.storage import model_store
from tinct.storage.consistent_read import read_consistently
from tinct.storage.derived_files import read_derived_file
from tinct_feature.onnx_model import OnnxModel

RESNET_EDGE = 128  # pixels; a third of the cost of 224, and sufficient to separate scene categories
DYNAMIC_SHAPE_EDGE = 224  # pixels, for a model with a dynamic input size; the ImageNet convention
# Hashed into the fingerprint: any change to this text invalidates every catalog and scan.
PREPROCESSING = "whole frame, area resize, over grey, ImageNet normalisation, unit length"


@dataclass(frozen=True)
class LoadedModel:
    """An ONNX Runtime session, and the digest of the bytes that it was created from."""

    session: Any
    digest: str


class EncoderModel:
    """ResNet-18, or the model at `onnx_path`. `handle` loads it on first use, with `thread_count` intra-op threads."""

    def __init__(self, onnx_path: Path | None = None, thread_count: int | None = None) -> None:
        if onnx_path and not onnx_path.is_file():
            raise TinctError(Reason.MODEL_MISSING, f"the encoder {onnx_path} is not a file", {"file": onnx_path.name})
        self._onnx_path = onnx_path
        self._thread_count = thread_count
        self.handle = ModelHandle(self._load_model, is_thread_safe=True)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the weights, the input size and the preprocessing."""
        weights_digest = self._get_loaded_digest() if self._onnx_path else model_store.RESNET_18.sha256
        return hashlib.sha256(f"{weights_digest} {self.edge} {PREPROCESSING}".encode()).hexdigest()[:16]

    @cached_property
    def edge(self) -> int:
        """The side length of the model's square input, in pixels."""
        if not self._onnx_path:
            return RESNET_EDGE
        with self.handle.borrow_instance() as loaded_model:
            edge = loaded_model.session.get_inputs()[0].shape[-1]
        return edge if isinstance(edge, int) else DYNAMIC_SHAPE_EDGE

    def read_onnx_model(self) -> OnnxModel:
        """Return the model that `fingerprint` identifies. ResNet-18's ONNX file is rebuilt if missing or damaged."""
        if not self._onnx_path:
            return OnnxModel(read_derived_file(f"resnet18-{self.fingerprint}.onnx", _build_resnet))
        model = OnnxModel.from_file(self._onnx_path)
        if model.compute_digest() != self._get_loaded_digest():
            raise TinctError(Reason.MODEL_MISMATCH, f"{self._onnx_path} has changed since it was loaded")
        return model

    def _get_loaded_digest(self) -> str:
        with self.handle.borrow_instance() as loaded_model:
            return loaded_model.digest

    def _load_model(self) -> LoadedModel:
        if path := self._onnx_path:
            return read_consistently(path, lambda: self._load_custom_model(path))
        session = _create_session(self.read_onnx_model(), "ResNet-18", self._thread_count)
        return LoadedModel(session, model_store.RESNET_18.sha256)

    def _load_custom_model(self, path: Path) -> LoadedModel:
        model = OnnxModel.from_file(path)
        return LoadedModel(_create_session(model, str(path), self._thread_count), model.compute_digest())


def _build_resnet() -> bytes:
    from tinct_feature import resnet

    return resnet.build_onnx_model(model_store.load_model(model_store.RESNET_18, Path.read_bytes), RESNET_EDGE)


def _create_session(model: OnnxModel, name: str, thread_count: int | None) -> Any:
    """Return an ONNX Runtime session that is independent of the files that `model` was read from."""
    with ExitStack() as stack:
        source: bytes | Path = model.content
        if model.external_files:  # ONNX Runtime memory-maps them, so it gets a private copy
            source = model.write_files(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        try:
            session = create_onnx_session(source, thread_count or get_thread_count())
        except MemoryError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise TinctError(Reason.FILE_UNUSABLE, f"{name} is not a usable ONNX model; replace it") from error
    if [(len(tensor.shape), tensor.type) for tensor in session.get_inputs()] != [(4, "tensor(float)")]:
        raise TinctError(Reason.FILE_UNUSABLE, f"{name} must take one float32 tensor: (batch, 3, edge, edge)")
    return session
