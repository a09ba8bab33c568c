"""Sends each request to a backend's stable or canary track, and to another server if that one fails."""

import hashlib
import itertools
import math
import random
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import cast

from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import CALLER_KEY, BackendAttempt, CallContext
from tinct_gateway.circuit_breaker import CircuitBreaker

# Multiples of this, modulo 1, are evenly spread, so any sequence of calls matches the canary's weight closely.
GOLDEN_RATIO_CONJUGATE = (5**0.5 - 1) / 2
MAX_OVERLOADED_ATTEMPTS = 3  # one replica may be overloaded while the next is idle
# A replica that is unreachable leaves the rotation at once. One that returns errors stays until outlier detection
# ejects it, and concurrent calls can make a retry reach it again, so those retries last for two detection intervals.
_CONNECTION_RETRY_DELAYS = (0, 0.05, 0.1, 0.2)
_ERROR_RETRY_DELAYS = (0, 0, 0.05, 0.2, 0.75, 1)
RETRY_DELAYS_SECONDS: dict[Reason, tuple[float, ...]] = {
    Reason.UNAVAILABLE: _CONNECTION_RETRY_DELAYS,
    Reason.CANCELLED: _CONNECTION_RETRY_DELAYS,  # a stopping server cancels the calls that it has not started
    Reason.INTERNAL: _ERROR_RETRY_DELAYS,
    Reason.MODEL_MISSING: _ERROR_RETRY_DELAYS,
    Reason.FILE_UNUSABLE: _ERROR_RETRY_DELAYS,
}
# Outlier detection counts client errors too, so it may have ejected the only replica that works.
RETRIES_TO_ALL_REPLICAS = (2, 3, 4)
SERVER_FAILURE_REASONS = (*RETRY_DELAYS_SECONDS, Reason.DEADLINE_EXCEEDED)
BUCKET_LOG_FIELD = "canary_lot"

_call_counter = itertools.count(random.randrange(1 << 20))


def get_canary_bucket(call: CallContext) -> float:
    """Return the call's bucket in [0, 100). It is the same for all backends, and for all calls with one caller key."""
    if caller_key := call.metadata.get(CALLER_KEY):
        return int.from_bytes(hashlib.sha256(caller_key.encode()).digest()[:6]) / 2**48 * 100
    if BUCKET_LOG_FIELD not in call.log_fields:
        call.log_fields[BUCKET_LOG_FIELD] = round(next(_call_counter) * GOLDEN_RATIO_CONJUGATE % 1 * 100, 3) % 100
    return cast(float, call.log_fields[BUCKET_LOG_FIELD])


@dataclass
class StreamProgress[Response]:
    """The responses of a stream so far, so that another server can continue it.

    That server starts from the beginning. `get_key` identifies the responses to skip, and `max_count` bounds the total
    if it chooses other responses. Without `get_key`, a stream that has begun cannot be continued.
    """

    get_key: Callable[[Response], Hashable] | None = None
    max_count: float = math.inf
    _keys: list[Hashable] = field(default_factory=list, init=False)

    def can_restart(self) -> bool:
        """Return whether another attempt is possible without repeating a response."""
        return self.get_key is not None or not self._keys

    def skip_repeated_responses(self, responses: Iterable[Response]) -> Iterator[Response]:
        """Yield those of one attempt's `responses` that no earlier attempt has yielded."""
        earlier_keys = set(self._keys)
        for response in responses:
            key = self.get_key(response) if self.get_key else None
            if key not in earlier_keys and len(self._keys) < self.max_count:
                self._keys.append(key)
                yield response


@dataclass(frozen=True)
class Route[Backend]:
    """One backend, and an optional canary that receives `weight` percent of its calls.

    A remote backend has `all_replicas`, a client of the stable track that includes the replicas that outlier detection
    has ejected. Without it there is no other server, so the stable track's failures are not retried.
    """

    name: str
    stable: Backend
    canary: Backend | None = None
    weight: float = 0
    all_replicas: Backend | None = None
    canary_breaker: CircuitBreaker = field(default_factory=CircuitBreaker)  # open while the canary is ejected
    retry_breaker: CircuitBreaker = field(default_factory=CircuitBreaker)  # open while every stable replica fails

    def call_unary[Response](self, call: CallContext, send: Callable[[Backend], Response]) -> Response:
        """Return the response of `send(backend)`, with the retries of `call_streaming`."""
        [response] = self.call_streaming(call, lambda backend: [send(backend)])
        return response

    def call_streaming[Response](
        self,
        call: CallContext,
        send: Callable[[Backend], Iterable[Response]],
        progress: StreamProgress[Response] | None = None,
    ) -> Iterator[Response]:
        """Yield the responses of `send(backend)`, from another server if one fails.

        Any error of the canary is retried on the stable track. One that blames the request counts against the canary
        only if the stable track accepts that request.
        """
        progress = progress or StreamProgress()
        suspect_attempt_index = None
        if self.canary is not None and self._select_canary(call):
            attempt_index = len(call.backend_attempts)
            try:
                yield from self._run_attempt(call, "canary", self.canary, send, progress)
            except TinctError as error:
                if not (progress.can_restart() and call.is_active()):
                    raise
                has_nested_failure = any(attempt.code != "OK" for attempt in call.backend_attempts[attempt_index + 1 :])
                if error.reason == Reason.DEADLINE_EXCEEDED and has_nested_failure:
                    pass  # `send` waited for another backend, so the timeout does not count against this canary
                elif error.reason == Reason.OVERLOADED:
                    _mark_fallback(call, attempt_index)
                elif error.reason in SERVER_FAILURE_REASONS:
                    self._record_canary_failure(call, attempt_index)
                else:
                    suspect_attempt_index = attempt_index
            else:
                self.canary_breaker.record_success()
                return
        yield from self._call_stable(call, send, progress)
        if suspect_attempt_index is not None:
            self._record_canary_failure(call, suspect_attempt_index)

    def reject_canary_response(self, call: CallContext, error: TinctError) -> bool:
        """Return whether the canary answered `call`. If so, record `error` for it, and use the stable track next."""
        attempt = BackendAttempt(self.name, "canary", "OK")
        if attempt not in call.backend_attempts:
            return False
        call.backend_attempts[call.backend_attempts.index(attempt)] = BackendAttempt(
            self.name, "canary", error.code.name, fell_back=True
        )
        return True

    def _select_canary(self, call: CallContext) -> bool:
        if get_canary_bucket(call) >= self.weight or any(
            attempt.backend == self.name and attempt.fell_back for attempt in call.backend_attempts
        ):
            return False
        if not (is_allowed := self.canary_breaker.allow_attempt()):
            call.backend_attempts.append(BackendAttempt(self.name, "canary", "UNAVAILABLE", fell_back=True))
        return is_allowed

    def _record_canary_failure(self, call: CallContext, attempt_index: int) -> None:
        _mark_fallback(call, attempt_index)
        self.canary_breaker.record_failure()

    def _call_stable[Response](
        self, call: CallContext, send: Callable[[Backend], Iterable[Response]], progress: StreamProgress[Response]
    ) -> Iterator[Response]:
        rejection_count = failure_count = 0
        while True:
            attempt_index = len(call.backend_attempts)
            backend = (failure_count in RETRIES_TO_ALL_REPLICAS and self.all_replicas) or self.stable
            try:
                yield from self._run_attempt(call, "stable", backend, send, progress)
            except TinctError as error:
                if not (progress.can_restart() and call.is_active()):
                    raise
                if error.reason not in SERVER_FAILURE_REASONS:
                    self.retry_breaker.record_success()
                if error.reason == Reason.OVERLOADED and rejection_count + 1 < MAX_OVERLOADED_ATTEMPTS:
                    rejection_count += 1
                elif self._wait_for_retry(call, error.reason, failure_count):
                    failure_count += 1
                    _mark_fallback(call, attempt_index)
                else:
                    raise
            else:
                self.retry_breaker.record_success()
                return

    def _wait_for_retry(self, call: CallContext, reason: Reason, retry_count: int) -> bool:
        """Return whether a stable replica's error is retried, after the delay of retry number `retry_count`."""
        delays = RETRY_DELAYS_SECONDS.get(reason)
        if not (self.all_replicas and delays) or (retry_count == 0 and not self.retry_breaker.allow_attempt()):
            return False
        if retry_count >= len(delays) or delays[retry_count] > (call.deadline - time.monotonic()) / 2:
            self.retry_breaker.record_failure()
            return False
        call.cancelled.wait(delays[retry_count])
        return True

    def _run_attempt[Response](
        self,
        call: CallContext,
        track: str,
        backend: Backend,
        send: Callable[[Backend], Iterable[Response]],
        progress: StreamProgress[Response],
    ) -> Iterator[Response]:
        attempt_index, code = len(call.backend_attempts), "INTERNAL"  # unless the backend returns or raises TinctError
        call.backend_attempts.append(BackendAttempt(self.name, track, "OK"))
        try:
            yield from progress.skip_repeated_responses(send(backend))
            code = "OK"
        except TinctError as error:
            code = error.code.name
            raise
        except GeneratorExit:  # the caller closed the stream between two responses
            code = call.create_cancellation_error().code.name
            raise
        finally:
            call.backend_attempts[attempt_index] = BackendAttempt(self.name, track, code)


def _mark_fallback(call: CallContext, attempt_index: int) -> None:
    call.backend_attempts[attempt_index] = call.backend_attempts[attempt_index]._replace(fell_back=True)
