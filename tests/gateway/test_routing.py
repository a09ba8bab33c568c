"""Canary routing, retries and degraded mode, with fake backends."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.rpc_calls import capture_error
from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import CALLER_KEY, BackendAttempt, CallContext
from tinct.v1.feature_pb2 import EmbedResponse
from tinct.v1.gateway_pb2 import SuggestLooksRequest
from tinct.v1.selector_pb2 import ShortlistResponse
from tinct.v1.transfer_pb2 import ChooseLooksResponse
from tinct_gateway import circuit_breaker
from tinct_gateway.routing import RETRY_DELAYS_SECONDS, Route, StreamProgress, get_canary_bucket
from tinct_gateway.service import GatewayService


class FakeBackend:
    """Raises an error for each of `error_reasons` in turn, and then returns `response`."""

    def __init__(self, response, *error_reasons):
        self.response = response
        self.error_reasons = list(error_reasons)
        self.requests = []

    def handle_request(self, request=None, call=None):
        self.requests.append(request)
        if self.error_reasons:
            raise TinctError(self.error_reasons.pop(0), "fake error")
        return self.response

    embed = shortlist = choose_looks = handle_request


def create_route(weight, stable_errors=(), canary_errors=()):
    return Route("selector", FakeBackend("stable", *stable_errors), FakeBackend("canary", *canary_errors), weight)


def create_remote_route(*errors):
    backend = FakeBackend("stable", *errors)
    return Route("selector", backend, all_replicas=backend)


def call_route(route, call=None):
    return route.call_unary(call or CallContext(), FakeBackend.handle_request)


def create_keyed_call(caller_key):
    return CallContext(metadata={CALLER_KEY: str(caller_key)})


def create_gateway(*feature_errors):
    return GatewayService(
        Route("feature", FakeBackend(EmbedResponse(embedding={"values": [1]}), *feature_errors)),
        Route("selector", FakeBackend(ShortlistResponse(catalog_version="v1"))),
        Route("transfer", FakeBackend([ChooseLooksResponse(thumbnail=b"photo"), ChooseLooksResponse(look={})])),
        Route("portrait", FakeBackend(None)),
    )


@pytest.mark.parametrize(("weight", "tolerance"), [(0, 0), (10, 4), (50, 4), (100, 0)])
def test_canary_receives_its_weight_of_consecutive_calls(weight, tolerance):
    route = create_route(weight)
    track_counts = Counter(call_route(route) for _ in range(1000))
    assert track_counts["canary"] == pytest.approx(10 * weight, abs=tolerance)


def test_route_without_canary_ignores_weight():
    assert call_route(Route("selector", FakeBackend("stable"), weight=100)) == "stable"


def test_bucket_is_constant_within_a_call():
    call = CallContext()
    assert get_canary_bucket(call) == get_canary_bucket(call)


def test_caller_key_bucket_is_derived_from_sha256():
    assert get_canary_bucket(create_keyed_call("abc")) == 0xBA7816BF8F01 / 2**48 * 100  # the FIPS 180 test vector


def test_higher_weight_moves_callers_only_to_canary():
    def find_canary_keys(weight):
        return {key for key in range(100) if call_route(create_route(weight), create_keyed_call(key)) == "canary"}

    assert set() < find_canary_keys(20) < find_canary_keys(60)


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        (Reason.UNAVAILABLE, "UNAVAILABLE"),
        (Reason.OVERLOADED, "RESOURCE_EXHAUSTED"),
        (Reason.DEADLINE_EXCEEDED, "DEADLINE_EXCEEDED"),
    ],
)
def test_canary_outage_falls_back_to_stable(reason, code):
    call = CallContext()
    assert call_route(create_route(100, canary_errors=[reason]), call) == "stable"
    assert call.backend_attempts == [
        BackendAttempt("selector", "canary", code, fell_back=True),
        BackendAttempt("selector", "stable", "OK"),
    ]


@pytest.mark.parametrize("reason", [Reason.INTERNAL, Reason.DEADLINE_EXCEEDED, Reason.PHOTO_UNREADABLE])
def test_failing_canary_is_ejected_probed_and_restored(reason, monkeypatch):
    now = 0
    monkeypatch.setattr(circuit_breaker, "time", SimpleNamespace(monotonic=lambda: now))
    route = create_route(100, canary_errors=[reason] * 6)
    for now, expected_request_count in [(0, 5), (4, 5), (5, 6), (9, 6)]:  # noqa: B007
        assert {call_route(route) for _ in range(10)} == {"stable"}
        assert (len(route.canary.requests), route.canary_breaker.is_open()) == (expected_request_count, True)
    now = 10
    assert {call_route(route) for _ in range(10)} == {"canary"}
    assert not route.canary_breaker.is_open()


def test_request_that_both_tracks_reject_does_not_count_against_canary():
    route, call = create_route(100, [Reason.NO_FACE] * 10, [Reason.NO_FACE] * 10), CallContext()
    assert {capture_error(call_route, route, call).reason for _ in range(10)} == {"NO_FACE"}
    assert not any(attempt.fell_back for attempt in call.backend_attempts)
    assert call_route(route) == "canary"


def test_timeout_while_waiting_for_another_backend_does_not_count_against_canary():
    route, call = create_route(100, canary_errors=[Reason.DEADLINE_EXCEEDED]), CallContext()

    def send_after_feature_timeout(backend):
        call.backend_attempts.append(BackendAttempt("feature", "stable", "DEADLINE_EXCEEDED"))
        return backend.handle_request()

    assert route.call_unary(call, send_after_feature_timeout) == "stable"
    assert not any(attempt.fell_back for attempt in call.backend_attempts)


def test_overloaded_canary_is_not_ejected():
    route = create_route(100, canary_errors=[Reason.OVERLOADED] * 10)
    assert [call_route(route) for _ in range(11)] == ["stable"] * 10 + ["canary"]


@pytest.mark.parametrize("reason", [Reason.UNAVAILABLE, Reason.CANCELLED, Reason.INTERNAL])
def test_replica_failure_is_retried(reason):
    call = CallContext()
    assert call_route(create_remote_route(reason), call) == "stable"
    assert [attempt.fell_back for attempt in call.backend_attempts] == [True, False]


def test_retry_reaches_ejected_replica_when_the_others_fail():
    route = Route("selector", FakeBackend("stable", *[Reason.UNAVAILABLE] * 10), all_replicas=FakeBackend("ejected"))
    assert call_route(route) == "ejected"


def test_client_error_is_not_retried():
    route = create_remote_route(Reason.NO_FACE)
    assert capture_error(call_route, route).reason == "NO_FACE"


def test_retries_stop_while_every_replica_fails(monkeypatch):
    monkeypatch.setattr(circuit_breaker, "time", SimpleNamespace(monotonic=lambda: 0))
    monkeypatch.setitem(RETRY_DELAYS_SECONDS, Reason.INTERNAL, (0, 0))
    route = create_remote_route(*[Reason.INTERNAL] * 100)
    assert {capture_error(call_route, route).reason for _ in range(10)} == {"INTERNAL"}
    assert len(route.stable.requests) == 5 * 3 + 5


@pytest.mark.parametrize(("stable_responses", "expected"), [("abc", "abc"), ("xbyz", "abx")])
def test_interrupted_stream_continues_without_repeats(stable_responses, expected):
    def stream_responses(backend):
        if backend.response == "stable":
            yield from stable_responses
        else:
            yield from "ab"
            raise TinctError(Reason.UNAVAILABLE, "fake error")

    progress = StreamProgress(get_key=str, max_count=3)
    assert "".join(create_route(100).call_streaming(CallContext(), stream_responses, progress)) == expected


def test_canary_embedding_without_catalog_is_replaced_by_stable_embedding():
    stable, canary = (FakeBackend(EmbedResponse(embedding={"values": [value]})) for value in (1, 2))
    selector = FakeBackend(ShortlistResponse(), Reason.MODEL_MISMATCH)
    gateway = replace(
        create_gateway(), feature=Route("feature", stable, canary, 100), selector=Route("selector", selector)
    )
    [response] = gateway.suggest_looks(SuggestLooksRequest(), CallContext())
    assert [request.embedding.values for request in selector.requests] == [[2], [1]]
    assert response.provenance.tracks["feature"] == "stable"


def test_overloaded_stable_backend_is_attempted_three_times():
    assert call_route(create_route(0, [Reason.OVERLOADED] * 2)) == "stable"
    assert capture_error(call_route, create_route(0, [Reason.OVERLOADED] * 3)).reason == "OVERLOADED"


def test_in_process_backend_failure_is_not_retried():
    assert capture_error(call_route, create_route(0, [Reason.UNAVAILABLE])).reason == "UNAVAILABLE"


def test_cancelled_call_is_not_retried():
    route, call = create_route(100, canary_errors=[Reason.UNAVAILABLE]), CallContext()
    call.cancelled.set()
    assert capture_error(call_route, route, call).reason == "UNAVAILABLE"


def test_stream_without_keys_is_not_retried_after_first_response():
    def stream_then_fail(backend):
        yield backend.handle_request()
        raise TinctError(Reason.UNAVAILABLE, "fake error")

    responses = create_route(100).call_streaming(CallContext(), stream_then_fail)
    assert next(responses) == "canary"
    assert capture_error(next, responses).reason == "UNAVAILABLE"


def test_closed_stream_is_recorded_as_cancelled():
    call = CallContext()
    responses = create_route(0).call_streaming(call, lambda _: range(2))
    next(responses)
    responses.close()
    assert call.backend_attempts == [BackendAttempt("selector", "stable", "CANCELLED")]


def test_unexpected_exception_is_recorded_as_internal():
    call = CallContext()
    with pytest.raises(ZeroDivisionError):
        create_route(0).call_unary(call, lambda _: 1 / 0)
    assert call.backend_attempts == [BackendAttempt("selector", "stable", "INTERNAL")]


def test_suggest_passes_embedding_to_selector_and_reports_provenance():
    gateway = create_gateway()
    [response] = gateway.suggest_looks(SuggestLooksRequest(), CallContext())
    assert gateway.selector.stable.requests[0].embedding.values == [1]
    assert (response.degraded, response.provenance.catalog_version) == (False, "v1")
    assert set(response.provenance.tracks) == {"gateway", "feature", "selector", "transfer"}


@pytest.mark.parametrize("reason", [Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED])
def test_suggest_is_degraded_during_feature_outage(reason):
    gateway = create_gateway(reason)
    [response] = gateway.suggest_looks(SuggestLooksRequest(), CallContext())
    assert response.degraded
    assert "feature" not in response.provenance.tracks
    assert not gateway.selector.stable.requests[0].HasField("embedding")


def test_suggest_propagates_other_feature_errors():
    responses = create_gateway(Reason.PHOTO_UNREADABLE).suggest_looks(SuggestLooksRequest(), CallContext())
    assert capture_error(list, responses).reason == "PHOTO_UNREADABLE"


def test_suggest_validates_request_before_calling_backends():
    gateway = create_gateway()
    responses = gateway.suggest_looks(SuggestLooksRequest(count=0), CallContext())
    assert capture_error(list, responses).metadata == {"field": "count"}
    assert gateway.feature.stable.requests == []


def test_selector_error_is_not_attributed_to_transfer():
    gateway, call = create_gateway(), CallContext()
    gateway.selector.stable.error_reasons = [Reason.FILE_UNUSABLE]
    assert capture_error(list, gateway.suggest_looks(SuggestLooksRequest(), call)).reason == "FILE_UNUSABLE"
    assert [attempt.code for attempt in call.backend_attempts if attempt.backend == "transfer"] == ["OK"]
