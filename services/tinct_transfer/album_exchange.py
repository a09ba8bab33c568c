"""The transfer service's side of `ChooseLooks` for an album."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tinct.errors import attribute_errors_to_field
from tinct.photo import Limits, Photo
from tinct.photo.batch_memory import MAX_RETAINED_PIXELS
from tinct.rpc import photo_fields, request_validation
from tinct.rpc.call_context import CallContext
from tinct.runtime.sampling import sample_evenly
from tinct.v1 import transfer_pb2 as v1
from tinct.v1.gateway_pb2 import (
    AlbumPlan,
    PhotoList,
    SuggestAlbumLooksRequest,
    SuggestAlbumLooksResponse,
    SuggestLooksRequest,
)
from tinct_transfer import pipeline
from tinct_transfer.decoding import encode_embedding_thumbnail, map_photo_files
from tinct_transfer.fitting.album_matching import Anchors, Signature, create_anchor, match_to_album, measure_signature
from tinct_transfer.fitting.face_regions import FaceRegion
from tinct_transfer.fitting.photo_analysis import (
    PhotoAnalysis,
)
from tinct_transfer.request_steps import (
    analyse_decoded_photo,
    decode_request_photo,
    render_previews,
    request_styles,
    retain_photo,
)

ALBUM_RECIPE_VERSION = 2
PHOTOS_PER_EMBEDDING, MAX_EMBEDDING_COUNT = 4, 8  # a sample of an album's photos ranks its styles


@dataclass(frozen=True)
class _AlbumPhoto:
    """What is kept of one photo of an album between its analysis and its rendering."""

    analysis: PhotoAnalysis
    faces: list[FaceRegion]  # for face exposure correction
    signature: Signature
    thumbnail: bytes  # for the feature service; empty unless the photo is in the sample that ranks the styles
    retained_output: Photo | None  # None if `needs_decoding`, or if the memory policy decodes it for each look
    needs_decoding: bool  # its pixels exceed its share of `MAX_RETAINED_PIXELS`


def choose_album_looks(
    album: SuggestAlbumLooksRequest, requests: Iterator[v1.ChooseLooksRequest], limits: Limits, call: CallContext
) -> Iterator[v1.ChooseLooksResponse]:
    """Stream thumbnails, unless `album` has a plan. Then stream the plan, and each photo's looks."""
    photos = _analyse_album(album, limits, call)
    plan = AlbumPlan(
        anchors=album.plan.anchors or [create_anchor(photo.signature, photo.analysis.correction) for photo in photos]
    )
    with call.time_stage("fit"):
        anchors = Anchors.from_messages(plan.anchors)
        matched_photos = sample_evenly(photos, pipeline.MAX_SCREENED_PHOTO_COUNT) if album.plan_only else photos
        analyses = [match_to_album(photo.analysis, photo.signature, anchors) for photo in matched_photos]
        del matched_photos
    if album.HasField("plan"):
        styles = yield from request_styles(album.plan.style_ids, requests)
    else:
        thumbnails = filter(None, (photo.thumbnail for photo in photos))
        yield v1.ChooseLooksResponse(album_thumbnails=PhotoList(photos=thumbnails))
        candidates, look_count = next(requests), request_validation.get_look_count(album)
        with call.time_stage("fit"):
            styles = pipeline.choose_album_styles(
                analyses, candidates.shortlist, candidates.excluded_styles, look_count=look_count
            )
        if not album.plan_only and any(style.has_coarse_table for style in styles):
            styles = yield from request_styles([style.id for style in styles], requests)
    plan.style_ids.extend(style.id for style in styles)
    yield v1.ChooseLooksResponse(album=SuggestAlbumLooksResponse(plan=plan))
    for index, analysis in enumerate(analyses if styles and not album.plan_only else ()):
        request, photo = _build_photo_request(album, album.photos[index]), photos.pop(0)
        with call.time_stage("fit"):
            looks = pipeline.fit_looks(analysis, styles, recipe_version=ALBUM_RECIPE_VERSION)
        with attribute_errors_to_field(f"photos[{index}]"):
            output = photo.retained_output
            if photo.needs_decoding:
                output = decode_request_photo(request, limits, call, ALBUM_RECIPE_VERSION).output
            for look in render_previews(looks, photo.faces, output, request, limits, call):
                yield v1.ChooseLooksResponse(album=SuggestAlbumLooksResponse(look=look, photo_index=index))
            del output


def _analyse_album(album: SuggestAlbumLooksRequest, limits: Limits, call: CallContext) -> list[_AlbumPhoto]:
    files = photo_fields.list_album_photos(album)
    # In 8-bit pixels; a 16-bit pixel counts twice.
    pixel_share = 0 if album.plan_only else MAX_RETAINED_PIXELS // len(files) if len(files) > 1 else math.inf
    thumbnail_count = min(math.ceil(len(files) / PHOTOS_PER_EMBEDDING), MAX_EMBEDDING_COUNT)
    embedded_files = [data for _, data in sample_evenly(files, 0 if album.HasField("plan") else thumbnail_count)]

    def analyse_file(data: bytes) -> _AlbumPhoto:
        request = _build_photo_request(album, data)
        decoded = decode_request_photo(request, limits, call, ALBUM_RECIPE_VERSION, needs_analysis_size=True)
        analysis, faces = analyse_decoded_photo(decoded, request, call)
        is_embedded = any(data is embedded_file for embedded_file in embedded_files)
        thumbnail = encode_embedding_thumbnail(decoded.analysed) if is_embedded else b""
        output = retain_photo(decoded.output, request)
        needs_decoding = output is not None and math.prod(output.size) * output.pixels.itemsize > pixel_share
        signature = measure_signature(analysis.thumbnail)
        return _AlbumPhoto(analysis, faces, signature, thumbnail, None if needs_decoding else output, needs_decoding)

    return map_photo_files(analyse_file, files, limits)


def _build_photo_request(album: SuggestAlbumLooksRequest, photo: bytes) -> SuggestLooksRequest:
    """Return the request that has the options of `album`, for one of its photos."""
    return SuggestLooksRequest(
        photo=photo,
        strength=request_validation.get_strength(album),
        output=album.output,
        max_recipe_version=ALBUM_RECIPE_VERSION,
        correct=album.correct if album.HasField("correct") else None,
    )
