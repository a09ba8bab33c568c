"""Albums with real backends that fail during the call."""

from dataclasses import replace
from itertools import count, islice
from types import SimpleNamespace

import pytest

from tests.support import images
from tinct import Client, Reason, TinctError
from tinct.photo import Limits
from tinct_embedded import backend_factory
from tinct_gateway.routing import Route
from tinct_gateway.service import GatewayService

PHOTOS = [images.encode_image(pixels[::4, ::4]) for pixels in (images.coffee(), images.rocket())]


@pytest.fixture(scope="module")
def gateway():
    return GatewayService(
        Route("feature", backend_factory.create_feature_backend(None, Limits())),
        Route("selector", backend_factory.create_selector_backend([])),
        Route("transfer", backend_factory.create_transfer_backend(Limits())),
        Route("portrait", None),
    )


def interrupt_first_stream(gateway, response_count, alter_response=lambda response: None):
    """Return a client whose first transfer replica fails after `response_count` responses, and the attempt counter."""
    attempt_indices = count()

    def choose_looks(requests, call):
        responses = gateway.transfer.stable.choose_looks(requests, call)
        if next(attempt_indices):
            yield from responses
            return
        for response in islice(responses, response_count):
            alter_response(response)
            yield response
        raise TinctError(Reason.UNAVAILABLE, "the replica stopped")

    replicas = SimpleNamespace(choose_looks=choose_looks)
    return Client(replace(gateway, transfer=Route("transfer", replicas, all_replicas=replicas))), attempt_indices


@pytest.mark.parametrize("response_count", [1, 2, 5], ids=["after-thumbnails", "after-plan", "within-second-photo"])
def test_interrupted_album_continues_on_another_replica(gateway, response_count):
    client, attempt_indices = interrupt_first_stream(gateway, response_count)
    assert client.suggest_album(PHOTOS, 2) == Client(gateway).suggest_album(PHOTOS, 2)
    assert next(attempt_indices) == 2


def test_interrupted_album_fails_if_next_replica_has_another_plan(gateway):
    client, _ = interrupt_first_stream(
        gateway, 2, lambda response: response.album.plan.style_ids.reverse() if response.HasField("album") else None
    )
    with pytest.raises(TinctError, match="another album plan") as raised:
        client.suggest_album(PHOTOS, 2)
    assert raised.value.reason == Reason.UNAVAILABLE


def test_album_with_one_embedding_is_not_degraded(gateway):
    call_indices = count()

    def embed_first_photo(request, call):
        if next(call_indices):
            raise TinctError(Reason.UNAVAILABLE, "the replica stopped")
        return gateway.feature.stable.embed(request, call)

    client = Client(replace(gateway, feature=Route("feature", SimpleNamespace(embed=embed_first_photo))))
    assert not client.plan_album(3 * PHOTOS, 1).degraded
    assert client.plan_album(3 * PHOTOS, 1).degraded
