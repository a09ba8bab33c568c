"""The methods of both clients. Each function builds a request and names the conversion of its response.

A client exposes a function as a method with the same parameters and docstring, and supplies `reader` itself.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Concatenate, Unpack

from google.protobuf.message import DecodeError

from tinct.client import responses
from tinct.client.gateway_protocol import Gateway
from tinct.client.request_fields import (
    CallOptions,
    RenderOptions,
    create_call_context,
    set_fields,
    set_recipe_fields,
    set_render_fields,
)
from tinct.client.sources import PhotoReader, PhotoSource, PhotoSources, RecipeSource, load_recipe
from tinct.errors import attribute_errors_to_field, create_field_error
from tinct.results import AlbumLook, AlbumPlan, Collection, Look, Portrait, Style
from tinct.rpc.call_context import CallContext
from tinct.rpc.recipe_json import RECIPE_VERSION, serialise_recipe
from tinct.v1 import gateway_pb2 as v1


@dataclass(frozen=True)
class Operation[Result, Request = Any, Response = Any]:
    """One RPC that is ready to send.

    `convert_response` is applied to each message that `rpc` returns or, for an album, to the list of all messages.
    """

    rpc: Callable[[Gateway, Request, CallContext], Response | Iterator[Response]]
    request: Request
    call: CallContext
    convert_response: Callable[[Response], Result]


type OperationBuilder[**Parameters, Result] = Callable[Concatenate[PhotoReader, Parameters], Operation[Result]]


def suggest(
    reader: PhotoReader,
    photo: PhotoSource,
    count: int | None = None,
    *,
    tags: Iterable[str] | None = None,
    exclude: Iterable[str] | None = None,
    correct: bool | None = None,
    max_recipe_version: int | None = None,
    **options: Unpack[RenderOptions],
) -> Operation[Look]:
    """Return `count` (five) different looks that suit a photo, best first, as 1024 px previews by default.

    `suggest` returns a list, and `stream_suggestions` yields each look when it arrives. `correct=False` leaves out the
    correction of white balance, exposure and haze. `max_recipe_version=1` gives recipes that release 1.0 can read.
    """
    call = create_call_context(options, RenderOptions)
    request = set_render_fields(v1.SuggestLooksRequest(), options)
    set_fields(request, photo=reader.read_photo(photo), count=count, tags=tags, exclude_style_ids=exclude)
    set_recipe_fields(request, correct, max_recipe_version)
    return Operation(Gateway.suggest_looks, request, call, responses.convert_suggested_look)


def apply(
    reader: PhotoReader,
    photo: PhotoSource,
    *,
    style: str | None = None,
    reference: PhotoSources | None = None,
    recipe: RecipeSource | None = None,
    correct: bool | None = None,
    max_recipe_version: int | None = None,
    **options: Unpack[RenderOptions],
) -> Operation[Look]:
    """Return a photo in the look of a catalog style, a reference or a recipe.

    `style="auto"` is the correction alone. `reference` is a photo, a list of photos or a directory. `correct` and
    `max_recipe_version` are as in `suggest`, and do not affect a recipe.
    """
    if sum(source is not None for source in (style, reference, recipe)) != 1:
        raise create_field_error("source", "must be exactly one of style, reference and recipe")
    call = create_call_context(options, RenderOptions)
    request = set_render_fields(v1.ApplyLookRequest(recipe=load_recipe(recipe)), options)
    set_fields(request, photo=reader.read_photo(photo))
    set_fields(request, style_id=style)
    references = [] if reference is None else reader.read_photos("reference", reference)
    if len(references) == 1:  # the field that every release of the server reads
        request.reference = references[0]
    elif references:
        request.references.photos.extend(references)
    set_recipe_fields(request, correct, max_recipe_version)
    return Operation(Gateway.apply_look, request, call, responses.convert_applied_look)


def suggest_album(
    reader: PhotoReader,
    photos: PhotoSources,
    count: int | None = None,
    *,
    tags: Iterable[str] | None = None,
    exclude: Iterable[str] | None = None,
    correct: bool | None = None,
    plan: AlbumPlan | None = None,
    **options: Unpack[RenderOptions],
) -> Operation[list[AlbumLook]]:
    """Return `count` (five) looks for up to 100 photos, best first. Each has a preview and a recipe for every photo.

    With the `plan` of an earlier call, the photos get that album's styles and are corrected towards its photos.
    """
    call = create_call_context(options, RenderOptions)
    if options.pop("method", None) not in (None, "natural"):
        raise create_field_error("method", "must be natural for an album")
    request = set_render_fields(v1.SuggestAlbumLooksRequest(photos=reader.read_photos("photos", photos)), options)
    set_fields(request, count=count, tags=tags, exclude_style_ids=exclude, correct=correct)
    if plan is not None:
        try:
            request.plan.MergeFromString(plan.data)
        except (AttributeError, TypeError, DecodeError) as error:
            raise create_field_error("plan", f"must be the plan of an earlier call, not {plan!r:.60}") from error
        request.plan.SetInParent()
    return Operation(Gateway.suggest_album_looks, request, call, responses.convert_album_looks)


def plan_album(
    reader: PhotoReader,
    photos: PhotoSources,
    count: int | None = None,
    *,
    tags: Iterable[str] | None = None,
    exclude: Iterable[str] | None = None,
    correct: bool | None = None,
    **options: Unpack[CallOptions],
) -> Operation[AlbumPlan]:
    """Return the plan that `suggest_album` would make for `photos`, without rendering. They may be reduced copies."""
    call = create_call_context(options)
    request = v1.SuggestAlbumLooksRequest(photos=reader.read_photos("photos", photos), plan_only=True)
    set_fields(request, count=count, tags=tags, exclude_style_ids=exclude, correct=correct)
    return Operation(Gateway.suggest_album_looks, request, call, responses.convert_album_plan)


def create_recipe(
    reader: PhotoReader,
    *,
    lut: PhotoSource | None = None,
    before: PhotoSource | None = None,
    after: PhotoSource | None = None,
    **options: Unpack[CallOptions],
) -> Operation[str]:
    """Return the JSON text of a recipe, from a .cube file or a Hald image, or from one photo before and after an edit.

    A string is a path, unless it has several lines and is thus the text of a .cube file.
    """
    call, request = create_call_context(options), v1.CreateRecipeRequest()
    is_cube_text = isinstance(lut, str) and len(lut.splitlines()) > 1
    sources = {"lut": str(lut).encode(errors="replace") if is_cube_text else lut, "before": before, "after": after}
    for field, source in sources.items():
        with attribute_errors_to_field(field):
            set_fields(request, **{field: None if source is None else reader.read_photo(source)})
    return Operation(Gateway.create_recipe, request, call, lambda response: serialise_recipe(response.recipe))


def lut(
    reader: PhotoReader,
    recipe: RecipeSource,
    size: int | None = None,
    *,
    strength: float | None = None,
    **options: Unpack[CallOptions],
) -> Operation[str]:
    """Return the text of a .cube file with `size` (33) nodes along each axis."""
    if recipe is None:
        raise create_field_error("recipe", "is required")
    request = set_fields(v1.ExportLutRequest(recipe=load_recipe(recipe)), size=size, strength=strength)
    return Operation(Gateway.export_lut, request, create_call_context(options), lambda response: response.cube)


def portrait(
    reader: PhotoReader,
    photo: PhotoSource,
    collection: str | None = None,
    *,
    background: str | None = None,
    crop: str | None = None,
    aspect_ratio: str | None = None,
    face: int | None = None,
    explain: bool = False,
    **options: Unpack[RenderOptions],
) -> Operation[Portrait]:
    """Return a portrait in the style of `collection`, by default "studio-light".

    `background` is "collection", "keep", "transparent" or "#rrggbb". `crop` is "none" or "headshot", and
    `aspect_ratio`, such as "4:5", applies to the latter.
    """
    call = create_call_context(options, RenderOptions)
    request = set_render_fields(v1.StylizePortraitRequest(), options)
    set_fields(request, photo=reader.read_photo(photo))
    if background not in (None, "collection", "keep", "transparent"):
        if not str(background).startswith("#"):
            expected = "collection, keep, transparent or #rrggbb"
            raise create_field_error("background", f"must be {expected}, not {background!r:.60}")
        background, request.background_colour = "colour", ascii(background)[1:-1]
    set_fields(request, collection=collection, background=background, face=face, explain=explain)
    set_fields(request, crop=crop, aspect_ratio=aspect_ratio)
    return Operation(Gateway.stylize_portrait, request, call, responses.convert_portrait)


def styles(
    reader: PhotoReader, tags: Iterable[str] | None = None, **options: Unpack[CallOptions]
) -> Operation[list[Style]]:
    """Return the catalog's styles that have all of `tags`, most popular first."""
    request = set_fields(v1.ListStylesRequest(max_recipe_version=RECIPE_VERSION), tags=tags)
    return Operation(Gateway.list_styles, request, create_call_context(options), responses.convert_styles)


def collections(reader: PhotoReader, **options: Unpack[CallOptions]) -> Operation[list[Collection]]:
    """Return the portrait collections, by name."""
    request = v1.ListCollectionsRequest()
    return Operation(Gateway.list_collections, request, create_call_context(options), responses.convert_collections)
