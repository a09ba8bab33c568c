"""The feature service."""

import importlib.util
from functools import partial
from pathlib import Path

from tinct.errors import create_field_error
from tinct.photo import Limits, read_photo
from tinct.rpc.call_context import CallContext
from tinct.rpc.tls import Tls
from tinct.v1.feature_pb2 import Embedding, EmbedRequest, EmbedResponse
from tinct_feature.encoder import Encoder


class FeatureService:
    """Computes the embedding of a photo."""

    def __init__(self, encoder: Encoder, limits: Limits = Limits()) -> None:
        self._encoder = encoder
        self._limits = limits

    def warm_up(self) -> None:
        """Load the model and run it once."""
        self._encoder.warm_up()

    def embed(self, request: EmbedRequest, call: CallContext) -> EmbedResponse:
        """Return the embedding of `request.photo`, with the model's fingerprint."""
        with call.time_stage("decode"):
            photo = read_photo(request.photo, self._limits, min_edge=self._encoder.edge)
            model_input = self._encoder.preprocess_photo(photo)
        with call.time_stage("embed"):
            values = self._encoder.embed_batch(model_input[None], call)[0]
        return EmbedResponse(embedding=Embedding(values=values.tolist(), model_fingerprint=self._encoder.fingerprint))


def create_feature_service(
    encoder_path: Path | None,
    limits: Limits,
    *,
    thread_count: int,
    triton_target: str | None = None,
    tls: Tls | None = None,
) -> FeatureService:
    """Return a service that runs its model on Triton at `triton_target`, or else on `thread_count` local threads."""
    if not triton_target:
        return FeatureService(Encoder(encoder_path, thread_count=thread_count), limits)
    if not importlib.util.find_spec("tritonclient"):
        raise create_field_error("TINCT_TRITON_TARGET", "needs tritonclient: install tinct[triton]")
    from tinct_feature.triton import TritonRuntime

    create_runtime = partial(TritonRuntime, target=triton_target, tls=tls)
    return FeatureService(Encoder(encoder_path, thread_count=thread_count, create_runtime=create_runtime), limits)
