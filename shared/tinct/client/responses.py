"""Converts response messages to the types of `tinct.results`."""

from typing import Any

from tinct.client.request_fields import get_enum_suffix
from tinct.results import AlbumLook, AlbumPlan, Collection, Look, Portrait, Style
from tinct.rpc import recipe_json
from tinct.v1 import gateway_pb2 as v1
from tinct.v1 import look_pb2, photo_pb2


def convert_look(look: look_pb2.Look, provenance: v1.Provenance, degraded: bool = False) -> Look:
    """Return a look, with its recipe as JSON text."""
    return Look(
        **get_image_fields(look.image, provenance),
        recipe=recipe_json.serialise_recipe(look.recipe),
        style_id=look.style_id,
        name=look.name,
        tags=tuple(look.tags),
        catalog_version=provenance.catalog_version,
        degraded=degraded,
    )


def convert_suggested_look(response: v1.SuggestLooksResponse) -> Look:
    """Return the look of one message of the stream."""
    return convert_look(response.look, response.provenance, response.degraded)


def convert_applied_look(response: v1.ApplyLookResponse) -> Look:
    """Return the look of `response`."""
    return convert_look(response.look, response.provenance)


def convert_album_plan(responses: list[v1.SuggestAlbumLooksResponse]) -> AlbumPlan:
    """Return the plan in the first message of an album's stream."""
    plan = responses[0].plan
    return AlbumPlan(tuple(plan.style_ids), responses[0].degraded, plan.SerializeToString())


def convert_album_looks(responses: list[v1.SuggestAlbumLooksResponse]) -> list[AlbumLook]:
    """Return the looks of an album's stream, in which each photo has one message for each style of the plan."""
    plan = convert_album_plan(responses)
    previews = [convert_look(response.look, response.provenance, response.degraded) for response in responses[1:]]
    look_count = len(plan.style_ids)
    return [
        AlbumLook(first.style_id, first.name, first.tags, previews[index::look_count], plan)
        for index, first in enumerate(previews[:look_count])
    ]


def convert_portrait(response: v1.StylizePortraitResponse) -> Portrait:
    """Return the portrait of `response`."""
    box = response.subject
    return Portrait(
        **get_image_fields(response.image, response.provenance),
        subject=(box.left_px, box.top_px, box.width_px, box.height_px),
        matte_confidence=response.matte_confidence,
        explanation=response.explanation.data or None,
    )


def convert_styles(response: v1.ListStylesResponse) -> list[Style]:
    """Return the styles of `response`, in its order."""
    return [Style(style.id, style.name, tuple(style.tags)) for style in response.styles]


def convert_collections(response: v1.ListCollectionsResponse) -> list[Collection]:
    """Return the collections of `response`, in its order."""
    return [Collection(entry.name, entry.exemplar_count, entry.monochrome) for entry in response.collections]


def get_image_fields(image: photo_pb2.Image, provenance: v1.Provenance) -> dict[str, Any]:
    """Return the fields of `EncodedImage`, as keyword arguments."""
    return {
        "image": image.data,
        "format": get_enum_suffix(photo_pb2.ImageFormat.Name(image.format)),
        "width": image.width_px,
        "height": image.height_px,
        "tracks": dict(provenance.tracks),
    }
