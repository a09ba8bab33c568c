"""The memory cost of a request."""

import numpy as np
import pytest

from tests.support import images
from tinct.photo import Limits
from tinct.server.request_cost import estimate_request_cost
from tinct.v1.gateway_pb2 import ApplyLookRequest, SuggestAlbumLooksRequest, SuggestLooksRequest
from tinct.v1.transfer_pb2 import ChooseLooksRequest, RenderLookRequest

PIXEL_COUNT = 600 * 400


@pytest.mark.parametrize(
    ("output", "overhead"),
    [
        ({"format": "IMAGE_FORMAT_HEIC"}, 0),
        ({"format": "IMAGE_FORMAT_AVIF"}, 2 * PIXEL_COUNT),
        ({"format": "IMAGE_FORMAT_AVIF", "max_edge_px": 100}, 2 * 100 * 100),
        ({"format": "IMAGE_FORMAT_AVIF", "max_edge_px": 5000}, 2 * PIXEL_COUNT),
    ],
)
def test_cost_includes_photos_and_encoder_overhead(photo, output, overhead):
    request = ApplyLookRequest(photo=photo, reference=photo, output=output)
    expected = 2 * (PIXEL_COUNT + len(photo)) + overhead
    assert (
        estimate_request_cost(request, Limits())
        == estimate_request_cost(RenderLookRequest(request=request), Limits())
        == expected
    )


def test_avif_previews_are_charged_at_the_default_preview_size():
    photo = images.encode_image(np.zeros((2000, 3000, 3), np.uint8))
    request = SuggestLooksRequest(photo=photo, output={"format": "IMAGE_FORMAT_AVIF"})
    assert estimate_request_cost(request, Limits()) == 6_000_000 + len(photo) + 2 * 1024 * 1024


def test_album_and_references_cost_their_pixels_and_bytes(photo):
    expected = 3 * (PIXEL_COUNT + len(photo))
    album = SuggestAlbumLooksRequest(photos=[photo] * 3)
    assert estimate_request_cost(album, Limits()) == expected
    assert estimate_request_cost(ChooseLooksRequest(album=album), Limits()) == expected
    assert (
        estimate_request_cost(ApplyLookRequest(photo=photo, references={"photos": [photo] * 2}), Limits()) == expected
    )


def test_cost_of_large_album_is_bounded():
    photo = images.encode_image(np.zeros((1500, 2000, 3), np.uint8))
    cost = estimate_request_cost(SuggestAlbumLooksRequest(photos=[photo] * 100), Limits())
    assert cost == 85_000_000 + 100 * len(photo)
