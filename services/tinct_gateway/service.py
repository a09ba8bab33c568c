"""The gateway service."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import takewhile

from tinct.errors import Reason, TinctError, create_field_error
from tinct.rpc import photo_fields, request_validation
from tinct.rpc.call_context import CallContext
from tinct.rpc.portrait_request import validate_portrait_request
from tinct.v1 import gateway_pb2 as v1
from tinct.v1.feature_pb2 import Embedding, EmbedRequest
from tinct.v1.portrait_pb2 import FindCollectionsRequest, RestyleRequest
from tinct.v1.selector_pb2 import (
    FindStylesRequest,
    GetStyleRequest,
    GetStyleResponse,
    ShortlistRequest,
    ShortlistResponse,
)
from tinct.v1.transfer_pb2 import BakeLutRequest, ChooseLooksResponse, ImportLookRequest, RenderLookRequest
from tinct_gateway.backend_protocols import FeatureBackend, PortraitBackend, SelectorBackend, TransferBackend
from tinct_gateway.look_exchange import LookExchange, SuggestRequest
from tinct_gateway.routing import Route, StreamProgress

# Far above normal use; they bound the selector's work for one request.
MAX_TAG_COUNT = 100
MAX_EXCLUDED_STYLE_COUNT = 10_000
FEATURE_OUTAGE_REASONS = (Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED)

type PhotoRequest = v1.SuggestLooksRequest | v1.ApplyLookRequest | v1.StylizePortraitRequest


@dataclass(frozen=True)
class GatewayService:
    """Validates the fields of a request, and passes it through the backends. It never decodes a photo."""

    feature: Route[FeatureBackend]
    selector: Route[SelectorBackend]
    transfer: Route[TransferBackend]
    portrait: Route[PortraitBackend]
    track: str = "stable"

    def suggest_looks(self, request: v1.SuggestLooksRequest, call: CallContext) -> Iterator[v1.SuggestLooksResponse]:
        """Decode the photo, embed its thumbnail, shortlist styles for it, and stream the rendered looks."""
        _validate_suggest_request(request)
        exchange = self._create_exchange(request, call)
        progress = StreamProgress[ChooseLooksResponse](
            lambda response: response.look.style_id, request_validation.get_look_count(request)
        )
        for response in self.transfer.call_streaming(call, exchange.stream_results, progress):
            provenance = self._build_provenance(call, exchange.catalog_version)
            yield v1.SuggestLooksResponse(
                look=response.look, degraded="degraded" in call.log_fields, provenance=provenance
            )
        exchange.raise_selector_error()

    def suggest_album_looks(
        self, request: v1.SuggestAlbumLooksRequest, call: CallContext
    ) -> Iterator[v1.SuggestAlbumLooksResponse]:
        """Shortlist styles for a sample of the photos, or look up those of a plan, and stream the album's looks."""
        _validate_album_request(request)
        exchange = self._create_exchange(request, call)
        responses = self.transfer.call_streaming(call, exchange.stream_results, StreamProgress(_get_album_key))
        for index, response in enumerate(responses):
            if index and response.album.HasField("plan"):
                raise TinctError(Reason.UNAVAILABLE, "transfer failed, and its replacement chose another album plan")
            response.album.degraded = "degraded" in call.log_fields
            response.album.provenance.CopyFrom(self._build_provenance(call, exchange.catalog_version))
            yield response.album
        exchange.raise_selector_error()

    def create_recipe(self, request: v1.CreateRecipeRequest, call: CallContext) -> v1.CreateRecipeResponse:
        """Convert a LUT or a pair of photos to a recipe."""
        photo_fields.list_recipe_sources(request)
        response = self.transfer.call_unary(
            call, lambda transfer: transfer.import_look(ImportLookRequest(request=request), call)
        )
        return v1.CreateRecipeResponse(recipe=response.recipe, provenance=self._build_provenance(call))

    def apply_look(self, request: v1.ApplyLookRequest, call: CallContext) -> v1.ApplyLookResponse:
        """Render one look. Only a catalog style needs the selector."""
        _validate_render_fields(request)
        request_validation.get_recipe_version(request)
        source = request.WhichOneof("source")
        if source is None:
            raise create_field_error("source", "must be one of style_id, reference, references and recipe")
        photo_fields.list_references(request)
        render_request, catalog_version = RenderLookRequest(request=request), ""
        if source == "style_id" and request.style_id != request_validation.AUTO_STYLE_ID:
            response = self._get_style(request.style_id, call)
            render_request.style.CopyFrom(response.style)
            catalog_version = response.catalog_version
        render_response = self.transfer.call_unary(call, lambda transfer: transfer.render_look(render_request, call))
        return v1.ApplyLookResponse(look=render_response.look, provenance=self._build_provenance(call, catalog_version))

    def export_lut(self, request: v1.ExportLutRequest, call: CallContext) -> v1.ExportLutResponse:
        """Write a recipe as a 3D LUT."""
        request_validation.get_lut_size(request)
        request_validation.get_strength(request)
        if not request.HasField("recipe"):
            raise create_field_error("recipe", "is missing")
        response = self.transfer.call_unary(
            call, lambda transfer: transfer.bake_lut(BakeLutRequest(request=request), call)
        )
        return v1.ExportLutResponse(cube=response.cube, provenance=self._build_provenance(call))

    def stylize_portrait(self, request: v1.StylizePortraitRequest, call: CallContext) -> v1.StylizePortraitResponse:
        """Restyle a portrait."""
        _validate_render_fields(request)
        validate_portrait_request(request)
        response = self.portrait.call_unary(
            call, lambda portrait: portrait.restyle(RestyleRequest(request=request), call)
        )
        response.response.provenance.CopyFrom(self._build_provenance(call))
        return response.response

    def list_styles(self, request: v1.ListStylesRequest, call: CallContext) -> v1.ListStylesResponse:
        """List the styles that can be suggested."""
        _validate_length("tags", request.tags, MAX_TAG_COUNT)
        find_request = FindStylesRequest(tags=request.tags, include_presets=_accepts_presets(request))
        response = self.selector.call_unary(call, lambda selector: selector.find_styles(find_request, call))
        return v1.ListStylesResponse(
            styles=response.styles, provenance=self._build_provenance(call, response.catalog_version)
        )

    def list_collections(self, request: v1.ListCollectionsRequest, call: CallContext) -> v1.ListCollectionsResponse:
        """List the portrait collections."""
        response = self.portrait.call_unary(
            call, lambda portrait: portrait.find_collections(FindCollectionsRequest(), call)
        )
        return v1.ListCollectionsResponse(collections=response.collections, provenance=self._build_provenance(call))

    def _create_exchange(self, request: SuggestRequest, call: CallContext) -> LookExchange:
        return LookExchange(
            request,
            lambda photos: self._shortlist_styles(request, photos, call),
            lambda style_id: self._get_style(style_id, call),
            call,
        )

    def _shortlist_styles(
        self, request: SuggestRequest, photos: Sequence[bytes], call: CallContext
    ) -> ShortlistResponse:
        # The first outage of the feature service ends the embedding.
        embeddings = list(takewhile(bool, (self._embed_photo(photo, call) for photo in photos)))
        if not embeddings:
            call.log_fields["degraded"] = True
        shortlist_request = ShortlistRequest(
            embedding=embeddings[0] if embeddings else None,
            additional_embeddings=filter(None, embeddings[1:]),
            tags=request.tags,
            exclude_style_ids=request.exclude_style_ids,
            include_presets=isinstance(request, v1.SuggestAlbumLooksRequest)
            or (_accepts_presets(request) and not request_validation.is_paper_method(request)),
        )
        try:
            return self.selector.call_unary(call, lambda selector: selector.shortlist(shortlist_request, call))
        except TinctError as error:
            # No catalog matches the encoder of a feature canary, so the stable track embeds the photo.
            if error.reason == Reason.MODEL_MISMATCH and self.feature.reject_canary_response(call, error):
                return self._shortlist_styles(request, photos, call)
            raise

    def _get_style(self, style_id: str, call: CallContext) -> GetStyleResponse:
        request = GetStyleRequest(style_id=style_id)
        return self.selector.call_unary(call, lambda selector: selector.get_style(request, call))

    def _embed_photo(self, photo: bytes, call: CallContext) -> Embedding | None:
        """Return the photo's embedding, or None while the feature service is unavailable."""
        try:
            return self.feature.call_unary(
                call, lambda feature: feature.embed(EmbedRequest(photo=photo), call)
            ).embedding
        except TinctError as error:
            if error.reason not in FEATURE_OUTAGE_REASONS:
                raise
            call.check_active()
            return None

    def _build_provenance(self, call: CallContext, catalog_version: str = "") -> v1.Provenance:
        tracks = {"gateway": self.track} | {
            attempt.backend: attempt.track for attempt in call.backend_attempts if attempt.code == "OK"
        }
        return v1.Provenance(catalog_version=catalog_version, tracks=tracks)


def _validate_suggest_request(request: v1.SuggestLooksRequest) -> None:
    """Raise INVALID_FIELD if a field of `request` is out of range."""
    request_validation.get_look_count(request)
    request_validation.get_recipe_version(request)
    _validate_render_fields(request)
    _validate_length("tags", request.tags, MAX_TAG_COUNT)
    _validate_length("exclude_style_ids", request.exclude_style_ids, MAX_EXCLUDED_STYLE_COUNT)


def _validate_album_request(request: v1.SuggestAlbumLooksRequest) -> None:
    photo_fields.check_photo_count("photos", len(request.photos))
    request_validation.get_look_count(request)
    _validate_output_fields(request)
    _validate_length("tags", request.tags, MAX_TAG_COUNT)
    _validate_length("exclude_style_ids", request.exclude_style_ids, MAX_EXCLUDED_STYLE_COUNT)
    if request.HasField("plan"):
        if not request.plan.style_ids or not request.plan.anchors:
            raise create_field_error("plan", "must have at least one style and one anchor")
        _validate_length("plan.style_ids", request.plan.style_ids, request_validation.MAX_LOOK_COUNT)
        _validate_length("plan.anchors", request.plan.anchors, photo_fields.MAX_PHOTO_COUNT)


def _validate_render_fields(request: PhotoRequest) -> None:
    request_validation.get_enum_field(request, "method")
    _validate_output_fields(request)


def _validate_output_fields(request: PhotoRequest | v1.SuggestAlbumLooksRequest) -> None:
    request_validation.get_strength(request)
    for field in "format", "colour_space", "metadata":
        request_validation.get_enum_field(request.output, field)
    request_validation.get_quality(request.output)
    request_validation.get_max_edge(request.output)


def _get_album_key(response: ChooseLooksResponse) -> tuple[bytes, str, int]:
    album = response.album
    return album.plan.SerializeToString(deterministic=True), album.look.style_id, album.photo_index


def _accepts_presets(request: v1.SuggestLooksRequest | v1.ListStylesRequest) -> bool:
    return request_validation.get_recipe_version(request) > 1


def _validate_length(field: str, values: Sized, max_length: int) -> None:
    if len(values) > max_length:
        raise create_field_error(field, f"must have at most {max_length} entries, not {len(values)}")
