"""The transfer service: converts between protobuf messages and the look pipeline."""

import functools
from collections.abc import Callable, Iterator

from tinct.errors import create_field_error
from tinct.imaging import face_detection
from tinct.imaging.style_statistics import StyleStatistics
from tinct.photo import Limits, read_photo
from tinct.rpc import photo_fields, request_validation
from tinct.rpc.call_context import CallContext
from tinct.runtime.environment import get_thread_count
from tinct.runtime.thread_pool import start_task
from tinct.v1 import transfer_pb2 as v1
from tinct.v1.look_pb2 import Style
from tinct_transfer import pipeline
from tinct_transfer.album_exchange import choose_album_looks
from tinct_transfer.colour_map.recipe import Recipe, get_table, parse_recipe_message
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.decoding import encode_embedding_thumbnail, map_photo_files
from tinct_transfer.fitting import recipe_fit
from tinct_transfer.fitting.face_regions import find_face_regions
from tinct_transfer.fitting.pair_fit import fit_edit
from tinct_transfer.fitting.photo_analysis import (
    PhotoAnalysis,
    create_thumbnail,
)
from tinct_transfer.fitting.reference_fit import Reference, measure_reference
from tinct_transfer.fitting.shared_content import MatchImage
from tinct_transfer.importing.lut_file import read_lut
from tinct_transfer.rendering import lut
from tinct_transfer.rendering.renderer import render_photo
from tinct_transfer.request_steps import (
    analyse_decoded_photo,
    decode_request_photo,
    encode_look,
    get_fitted_version,
    render_previews,
    request_styles,
    retain_photo,
)
from tinct_transfer.warmup import compile_kernels

MAX_REFERENCE_EDGE_PX = 1024  # statistics need only a sample, so a reference is not decoded at full size
AUTO_STYLE = Style(id=request_validation.AUTO_STYLE_ID, name="Auto")


class TransferService:
    """Fits styles to a photo and renders them."""

    def __init__(self, limits: Limits = Limits()) -> None:
        self._limits = limits

    def warm_up(self) -> None:
        """Compile every kernel, and load a face detector for each thread."""
        face_detection.preload_detectors(get_thread_count())
        compile_kernels()

    def choose_looks(
        self, requests: Iterator[v1.ChooseLooksRequest], call: CallContext
    ) -> Iterator[v1.ChooseLooksResponse]:
        """Stream a thumbnail, and then the selected looks, best first.

        The first of `requests` holds the photo, and the second the shortlist. The photo is analysed between the two.
        """
        first_request = next(requests)
        if first_request.HasField("album"):
            yield from choose_album_looks(first_request.album, requests, self._limits, call)
            return
        request = first_request.request
        look_count = request_validation.get_look_count(request)
        recipe_version = get_fitted_version(request)
        decoded = decode_request_photo(request, self._limits, call, recipe_version, needs_analysis_size=True)
        get_analysis = start_task(functools.partial(analyse_decoded_photo, decoded, request, call))
        try:
            with call.time_stage("thumbnail"):
                thumbnail = encode_embedding_thumbnail(decoded.analysed)
            yield v1.ChooseLooksResponse(thumbnail=thumbnail)
            styles = next(requests)
            analysis, faces = get_analysis()
        finally:  # the call's pixel budget may be released next, so no task may still use its photo
            get_analysis.cancel()
        retained_photo = retain_photo(decoded.output, request)
        del decoded
        if not styles.shortlist:
            return
        with call.time_stage("fit"):
            looks = pipeline.choose_looks(
                analysis, styles.shortlist, styles.excluded_styles, look_count=look_count, recipe_version=recipe_version
            )
        if any(style.has_coarse_table for _, style in looks):
            if not (complete_styles := (yield from request_styles([style.id for _, style in looks], requests))):
                return
            looks = pipeline.fit_looks(analysis, complete_styles, recipe_version=recipe_version)
        for look in render_previews(looks, faces, retained_photo, request, self._limits, call):
            yield v1.ChooseLooksResponse(look=look)

    def render_looks(self, request: v1.RenderLooksRequest, call: CallContext) -> Iterator[v1.RenderLooksResponse]:
        """Stream the looks of `choose_looks` for a shortlist that is already known."""
        requests = (
            v1.ChooseLooksRequest(request=request.request),
            v1.ChooseLooksRequest(shortlist=request.shortlist, excluded_styles=request.excluded_styles),
        )
        for response in self.choose_looks(iter(requests), call):
            if response.HasField("look"):
                yield v1.RenderLooksResponse(look=response.look)

    def render_look(self, request: v1.RenderLookRequest, call: CallContext) -> v1.RenderLookResponse:
        """Return one look, from a recipe, a reference photo, a catalog style or the correction alone."""
        client_request = request.request
        if client_request.HasField("recipe"):
            recipe = parse_recipe_message(client_request.recipe)
            decoded = decode_request_photo(client_request, self._limits, call, client_request.recipe.version)
            with call.time_stage("analyse"):
                faces = []
                if not get_table(recipe):
                    faces = find_face_regions(create_thumbnail(decoded.source), is_natural=recipe.is_natural)
        else:
            fit_recipe = self._prepare_fit(request, call)
            is_natural = not request_validation.is_paper_method(client_request)
            recipe_version = get_fitted_version(client_request)
            decoded = decode_request_photo(
                client_request, self._limits, call, recipe_version, needs_analysis_size=is_natural
            )
            analysis, faces = analyse_decoded_photo(decoded, client_request, call)
            with call.time_stage("fit"):
                recipe = fit_recipe(analysis)
        photo = decoded.output
        del decoded  # releases the source pixels before encoding
        with call.time_stage("render"):
            photo = render_photo(photo, photo, recipe, faces, request_validation.get_strength(client_request))
        style = AUTO_STYLE if client_request.style_id == AUTO_STYLE.id else request.style
        return v1.RenderLookResponse(look=encode_look(photo, recipe, style, client_request, call))

    def import_look(self, request: v1.ImportLookRequest, call: CallContext) -> v1.ImportLookResponse:
        """Return the recipe of a LUT, or of the edit between two photos."""
        files = photo_fields.list_recipe_sources(request.request)
        if request.request.HasField("lut"):
            with call.time_stage("decode"):
                table = read_lut(files[0][1], self._limits)
        else:
            with call.time_stage("decode"):
                before, after = map_photo_files(self._read_match_image, files, self._limits)
            with call.time_stage("fit"):
                table = fit_edit(before, after)
        return v1.ImportLookResponse(recipe=RecipeV2.from_table(table).to_message())

    def _read_match_image(self, data: bytes) -> MatchImage:
        return MatchImage.from_photo(read_photo(data, self._limits, max_edge=MAX_REFERENCE_EDGE_PX))

    def bake_lut(self, request: v1.BakeLutRequest, call: CallContext) -> v1.BakeLutResponse:
        """Return a recipe as the text of a .cube file."""
        client_request = request.request
        with call.time_stage("bake"):
            cube_text = lut.format_cube_file(
                parse_recipe_message(client_request.recipe),
                request_validation.get_lut_size(client_request),
                request_validation.get_strength(client_request),
            )
        return v1.BakeLutResponse(cube=cube_text)

    def _prepare_fit(self, request: v1.RenderLookRequest, call: CallContext) -> Callable[[PhotoAnalysis], Recipe]:
        """Validate and read the source of the look. Return the function that fits it to the photo."""
        client_request = request.request
        is_natural = not request_validation.is_paper_method(client_request)
        version = get_fitted_version(client_request)
        if client_request.style_id == AUTO_STYLE.id:
            if version == 1:
                requirement = "the natural method, and a max_recipe_version of 2 or more"
                raise create_field_error("style_id", f"is {AUTO_STYLE.id!r}, which requires {requirement}")
            return recipe_fit.create_correction_recipe
        if request.HasField("style"):
            if is_natural:
                return lambda analysis: pipeline.fit_looks(analysis, [request.style], recipe_version=version)[0][0]
            statistics = StyleStatistics.from_messages([request.style.statistics])
            return lambda analysis: recipe_fit.fit_paper_recipes(analysis, statistics)[0]
        if not (files := photo_fields.list_references(client_request)):
            raise create_field_error("source", "must be a style, a reference or a recipe")

        def match_references(analysis: PhotoAnalysis) -> Recipe:
            # A table requires version 2.
            source = MatchImage(analysis.thumbnail) if version > 1 else None

            def measure_file(data: bytes) -> Reference:
                call.check_active()
                reference = read_photo(data, self._limits, max_edge=MAX_REFERENCE_EDGE_PX)
                return measure_reference(reference, source, is_natural=is_natural)

            references = map_photo_files(measure_file, files, self._limits)
            return pipeline.match_references(analysis, references, recipe_version=version)

        return match_references
