"""The inference runtime that calls a Triton inference server."""

import logging
import queue
import time
from functools import cached_property
from typing import Any

import tenacity
import tritonclient.grpc as triton

from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import REQUEST_ID_KEY, CallContext
from tinct.rpc.retry import create_retry_policy
from tinct.rpc.service_proxy import build_channel_options
from tinct.rpc.tls import RenewingChannel, Tls
from tinct.runtime.array_types import Floats
from tinct_feature.encoder_model import EncoderModel
from tinct_feature.triton_repository import get_model_name

RPC_TIMEOUT_SECONDS = 30.0  # allows for the first inference on a GPU, which is slow
INITIAL_RETRY_DELAY_SECONDS = 0.25
MAX_RETRY_DELAY_SECONDS = 1.0  # bounds the delay between Triton's readiness and this service's
# A stopping replica fails calls with several statuses, mostly NOT_FOUND, and inference is idempotent, so every error is
# retried. gRPC's five attempts are too few: concurrent calls share the round robin, and reach that replica again.
REPLICA_RETRY_SECONDS = 0.5  # also the delay of a degraded call while every replica is down
MAX_REPLICA_RETRY_DELAY_SECONDS = 0.01

_retry_replica_error = tenacity.retry(
    retry=tenacity.retry_if_exception_type(triton.InferenceServerException),
    wait=tenacity.wait_random(0, MAX_REPLICA_RETRY_DELAY_SECONDS),
    stop=tenacity.stop_after_delay(REPLICA_RETRY_SECONDS),
    reraise=True,
)


class TritonRuntime:
    """Runs `model` on the replicas at `target`. A Triton error raises UNAVAILABLE, and does not affect later calls."""

    def __init__(self, model: EncoderModel, target: str, tls: Tls | None = None) -> None:
        self._model = model
        options = build_channel_options(tls)
        self._channel = RenewingChannel(
            tls,
            lambda credentials: triton.InferenceServerClient(target, creds=credentials, channel_args=options),
            lambda client: client.close(),
        )

    def warm_up(self, batch: Floats) -> None:
        """Run `batch`, retrying UNAVAILABLE with no timeout, because Triton may start after this service."""
        retry_policy = create_retry_policy(
            Reason.UNAVAILABLE,
            initial_delay_seconds=INITIAL_RETRY_DELAY_SECONDS,
            max_delay_seconds=MAX_RETRY_DELAY_SECONDS,
            before_sleep=_log_retry,
        )
        retry_policy(self.run_inference, batch, CallContext())

    def run_inference(self, batch: Floats, call: CallContext) -> Floats:
        """Return the model's first output. The deadline and cancellation of `call` propagate to Triton."""
        try:
            input_name, output_name = self._tensor_names
            model_input = triton.InferInput(input_name, batch.shape, "FP32").set_data_from_numpy(batch)
            with self._channel.lease_channel() as client:
                features: Floats = self._send_request(client, model_input, call).as_numpy(output_name)
        except triton.InferenceServerException as error:
            call.check_active()
            message = f"Triton did not run {get_model_name(self._model)}: {' '.join(error.message().split())}"
            raise TinctError(Reason.UNAVAILABLE, message, {"service": "triton"}) from None
        return features

    @cached_property
    @_retry_replica_error
    def _tensor_names(self) -> tuple[str, str]:
        with self._channel.lease_channel() as client:
            metadata = client.get_model_metadata(get_model_name(self._model), client_timeout=RPC_TIMEOUT_SECONDS)
        return metadata.inputs[0].name, metadata.outputs[0].name

    @_retry_replica_error
    def _send_request(self, client: Any, model_input: Any, call: CallContext) -> Any:
        call.check_active()
        responses: queue.SimpleQueue[tuple[Any, Exception | None]] = queue.SimpleQueue()
        inference = client.async_infer(
            get_model_name(self._model),
            [model_input],
            lambda result, error: responses.put((result, error)),
            request_id=call.metadata.get(REQUEST_ID_KEY, ""),
            client_timeout=min(RPC_TIMEOUT_SECONDS, call.deadline - time.monotonic()),
        )
        with call.cancelled.register_interrupt(inference.cancel):
            result, error = responses.get()
        if error:
            raise error
        return result


def _log_retry(state: tenacity.RetryCallState) -> None:
    logging.getLogger(__name__).warning("waiting: %s", state.outcome and state.outcome.exception())
