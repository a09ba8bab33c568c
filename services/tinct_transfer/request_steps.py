"""The steps of a call for looks, with the options of its request."""

import functools
from collections.abc import Generator, Iterable, Iterator

from tinct.photo import Limits, Photo, Preservation, convert_to_srgb, encode_photo, get_output_format
from tinct.rpc import request_validation
from tinct.rpc.call_context import CallContext
from tinct.v1 import transfer_pb2 as v1
from tinct.v1.gateway_pb2 import (
    ApplyLookRequest,
    SuggestLooksRequest,
)
from tinct.v1.look_pb2 import Look, Style
from tinct_transfer import pipeline
from tinct_transfer.colour_map.recipe import Recipe
from tinct_transfer.decoding import DecodedPhoto, decode_photo
from tinct_transfer.fitting.face_regions import FaceRegion, find_face_regions
from tinct_transfer.fitting.photo_analysis import (
    PhotoAnalysis,
    analyse_photo,
    create_thumbnail,
)
from tinct_transfer.rendering import memory_policy

type ClientRequest = SuggestLooksRequest | ApplyLookRequest


def decode_request_photo(
    request: ClientRequest, limits: Limits, call: CallContext, recipe_version: int, *, needs_analysis_size: bool = False
) -> DecodedPhoto:
    """Return the photo of `request` at the sizes that its output options need."""
    is_preview = isinstance(request, SuggestLooksRequest)
    default_edge_px = request_validation.PREVIEW_EDGE_PX if is_preview else 0
    with call.time_stage("decode"):
        return decode_photo(
            request.photo,
            request.output,
            limits,
            output_edge_px=request_validation.get_max_edge(request.output, default=default_edge_px),
            preservation=Preservation.from_output(request.output, is_preview=is_preview),
            recipe_version=recipe_version,
            needs_analysis_size=needs_analysis_size,
        )


def render_previews(
    looks: list[pipeline.SelectedLook],
    faces: list[FaceRegion],
    retained_photo: Photo | None,
    request: SuggestLooksRequest,
    limits: Limits,
    call: CallContext,
) -> Iterator[Look]:
    """Yield `looks`, encoded. Without a `retained_photo`, each look decodes the photo again."""
    recipe_version = get_fitted_version(request)
    return pipeline.render_looks(
        looks,
        faces,
        memory_policy.RenderBuffers(
            retained_photo, lambda: decode_request_photo(request, limits, call, recipe_version).output
        ),
        strength=request_validation.get_strength(request),
        encode_look=functools.partial(encode_look, request=request, call=call),
        time_stage=call.time_stage,
    )


def get_fitted_version(request: ClientRequest) -> int:
    """Return the version of the recipes that are fitted for `request`."""
    return 1 if request_validation.is_paper_method(request) else request_validation.get_recipe_version(request)


def request_styles(
    style_ids: Iterable[str], requests: Iterator[v1.ChooseLooksRequest]
) -> Generator[v1.ChooseLooksResponse, None, list[Style]]:
    """Ask the caller for complete styles. Return them, or none if the caller could not look them up."""
    yield v1.ChooseLooksResponse(required_styles=v1.StyleIds(ids=style_ids))
    return list(next(requests, v1.ChooseLooksRequest()).shortlist)


def retain_photo(photo: Photo, request: SuggestLooksRequest) -> Photo | None:
    """Return `photo`, or None if the memory policy decodes it again for each look."""
    return photo if memory_policy.should_retain_photo(photo, get_output_format(photo, request.output)) else None


def analyse_decoded_photo(
    decoded: DecodedPhoto, request: ClientRequest, call: CallContext
) -> tuple[PhotoAnalysis, list[FaceRegion]]:
    """Return the photo's analysis, and the faces that a stored recipe would find in it."""
    is_natural = not request_validation.is_paper_method(request)
    should_correct = get_fitted_version(request) > 1 and (request.correct or not request.HasField("correct"))
    photo = decoded.analysed if is_natural else decoded.source
    with call.time_stage("analyse"):
        analysis = analyse_photo(convert_to_srgb(photo), is_natural=is_natural, should_correct=should_correct)
        if photo is decoded.source:
            return analysis, analysis.prominent_faces
        return analysis, find_face_regions(create_thumbnail(decoded.source), is_natural=is_natural)


def encode_look(photo: Photo, recipe: Recipe, style: Style, request: ClientRequest, call: CallContext) -> Look:
    """Return the message of a rendered `photo`."""
    with call.time_stage("encode"):
        image = encode_photo(photo, request.output)
    return Look(image=image, recipe=recipe.to_message(), style_id=style.id, name=style.name, tags=style.tags)
