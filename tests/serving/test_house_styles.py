"""Recipe import, several references and albums over gRPC, with five processes."""

import asyncio

import pytest

import tinct
from tests.support import images
from tests.support.known_grades import apply_grade, cross_curves, format_cube

PIXELS = images.coffee()[::3, ::3]
PHOTOS = [images.encode_image(pixels) for pixels in (PIXELS, apply_grade(cross_curves, PIXELS), images.rocket())]


def test_remote_results_equal_embedded_results(client, remote_client):
    def call_methods(client):
        return [
            client.create_recipe(lut=format_cube(cross_curves, 5)),
            client.create_recipe(before=PHOTOS[0], after=PHOTOS[1]),
            client.apply(PHOTOS[0], reference=PHOTOS[1:]).image,
            [[preview.image for preview in look.previews] for look in client.suggest_album(PHOTOS, 2)],
        ]

    assert call_methods(remote_client) == call_methods(client)


def test_async_album_equals_blocking_album(distributed_servers, remote_client):
    async def extend_album():
        async with tinct.AsyncClient(distributed_servers["gateway"].address) as client:
            return await client.suggest_album(PHOTOS[:2], plan=await client.plan_album(PHOTOS[:2], 2))

    looks, expected_looks = asyncio.run(extend_album()), remote_client.suggest_album(PHOTOS[:2], 2)
    assert [look.previews[1].image for look in looks] == [look.previews[1].image for look in expected_looks]


def test_remote_album_error_names_photo(remote_client):
    with pytest.raises(tinct.TinctError) as raised:
        remote_client.suggest_album([PHOTOS[0], PHOTOS[1][:900]])
    assert (raised.value.reason, raised.value.metadata["field"]) == (tinct.Reason.PHOTO_UNREADABLE, "photos[1]")
