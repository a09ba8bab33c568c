"""The sources of a scan's embeddings: an in-process encoder, or a feature service."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from tinct.errors import Reason, TinctError
from tinct.photo import Photo, encode_photo
from tinct.rpc.backend_clients import FeatureClient
from tinct.rpc.call_context import CallContext
from tinct.rpc.retry import create_retry_policy
from tinct.runtime.array_types import Floats
from tinct.runtime.environment import get_thread_count
from tinct.v1.feature_pb2 import Embedding, EmbedRequest
from tinct.v1.photo_pb2 import Output
from tinct_feature.encoder import Encoder
from tinct_feature.encoder_model import RESNET_EDGE

MIN_CONCURRENT_CALLS = 8  # hides network latency, and lets the service form batches
EMBED_TIMEOUT_SECONDS = 120  # a scan is a batch job, so it outlasts a burst of interactive traffic
INITIAL_RETRY_DELAY_SECONDS = 0.02
MAX_RETRY_DELAY_SECONDS = 2


class Embedder(Protocol):
    """Embeds photos in two steps, so that a batch holds no decoded photo."""

    fingerprint: str
    edge: int  # the minimum side length, in pixels, at which to decode a photo
    thread_count: int
    batch_size: int

    def preprocess_photo(self, data: bytes, photo: Photo) -> Floats:
        """Return one element of the batch for `embed_batch`. `photo` is the decoded form of the file `data`."""

    def embed_batch(self, batch: Sequence[Floats]) -> Floats:
        """Return the unit-length embeddings of `batch`, (n, d)."""


class LocalEmbedder:
    """Runs the encoder in this process. One single-threaded batch per core is faster than one multi-threaded batch."""

    batch_size = 8

    def __init__(self, onnx_path: Path | None = None) -> None:
        self._encoder = Encoder(onnx_path, thread_count=1)
        self.fingerprint = self._encoder.fingerprint
        self.edge = self._encoder.edge
        self.thread_count = get_thread_count()

    def preprocess_photo(self, data: bytes, photo: Photo) -> Floats:
        return self._encoder.preprocess_photo(photo)

    def embed_batch(self, batch: Sequence[Floats]) -> Floats:
        return self._encoder.embed_batch(np.stack(batch))


class RemoteEmbedder:
    """Sends each file to a running feature service, which does its own batching."""

    batch_size = 1
    edge = RESNET_EDGE  # the decoded pixels are used only for statistics

    def __init__(self, client: FeatureClient) -> None:
        self._client = client
        self.thread_count = max(MIN_CONCURRENT_CALLS, get_thread_count())
        probe_photo = Photo(np.full((8, 8, 4), 255, np.uint8), has_alpha=False, full_size=(8, 8))
        self.fingerprint = self._request_embedding(encode_photo(probe_photo, Output()).data).model_fingerprint

    def preprocess_photo(self, data: bytes, photo: Photo) -> Floats:
        embedding = self._request_embedding(data)
        if embedding.model_fingerprint != self.fingerprint:
            raise TinctError(
                Reason.MODEL_MISMATCH,
                f"the feature service changed its model from {self.fingerprint} to {embedding.model_fingerprint}",
            )
        return np.array(embedding.values, np.float32)

    def embed_batch(self, batch: Sequence[Floats]) -> Floats:
        return np.stack(batch)

    def _request_embedding(self, data: bytes) -> Embedding:
        """Return the embedding of `data`. Retry OVERLOADED with backoff for up to `EMBED_TIMEOUT_SECONDS`."""
        retry_policy = create_retry_policy(
            Reason.OVERLOADED,
            initial_delay_seconds=INITIAL_RETRY_DELAY_SECONDS,
            max_delay_seconds=MAX_RETRY_DELAY_SECONDS,
            timeout_seconds=EMBED_TIMEOUT_SECONDS,
        )
        call = CallContext(deadline=time.monotonic() + EMBED_TIMEOUT_SECONDS)
        return retry_policy(self._client.embed, EmbedRequest(photo=data), call).embedding
