"""The portrait service. The algorithms and models are imported on first use, which keeps start-up fast."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tinct import photo
from tinct.errors import create_field_error
from tinct.rpc import portrait_request, request_validation
from tinct.rpc.call_context import CallContext
from tinct.v1 import gateway_pb2
from tinct.v1.gateway_pb2 import BACKGROUND_KEEP, BACKGROUND_TRANSPARENT, StylizePortraitResponse
from tinct.v1.photo_pb2 import IMAGE_FORMAT_PNG, Box, Output
from tinct.v1.portrait_pb2 import FindCollectionsRequest, FindCollectionsResponse, RestyleRequest, RestyleResponse
from tinct_portrait.collection.registry import CollectionRegistry

if TYPE_CHECKING:
    from tinct_portrait.collection.types import Collection


class PortraitService:
    """Restyles portraits. `collections` is a directory of collections, or a mapping from name to path."""

    def __init__(
        self,
        collections: Path | Mapping[str, Path] | None = None,
        landmarks: Literal["dlib", "mediapipe"] = "dlib",
        limits: photo.Limits = photo.Limits(),
        *,
        allow_explain: bool = True,
    ) -> None:
        self._allow_explain = allow_explain
        self._registry = CollectionRegistry(collections, landmarks, limits)
        self._landmark_source = landmarks
        self._limits = limits

    def warm_up(self) -> None:
        """Load the collections and models and compile the kernels."""
        from tinct_portrait.warmup import warm_up_pipeline

        collections = [self._registry.get_collection(name) for name in self._registry.list_names()]
        # The smallest collection that has exemplars runs every kernel in the least time.
        warm_up_pipeline(min(collections, key=lambda one: one.exemplar_count or math.inf), self._landmark_source)

    def find_collections(self, request: FindCollectionsRequest, call: CallContext) -> FindCollectionsResponse:
        """Return the collections, sorted by name."""
        collections_by_name = {name: self._registry.get_collection(name) for name in self._registry.list_names()}
        return FindCollectionsResponse(
            collections=[
                gateway_pb2.Collection(
                    name=name, exemplar_count=collection.exemplar_count, monochrome=collection.style.tint is not None
                )
                for name, collection in collections_by_name.items()
            ]
        )

    def restyle(self, request: RestyleRequest, call: CallContext) -> RestyleResponse:
        """Decode the request's photo, restyle its subject with the named collection, and encode the result."""
        from tinct_portrait import pipeline
        from tinct_portrait.explanation_image import draw_explanation
        from tinct_portrait.face import subject_detection
        from tinct_portrait.imaging.geometry import ImagePyramid
        from tinct_portrait.rendering.tile_renderer import BackgroundMode

        background_modes = {BACKGROUND_KEEP: BackgroundMode.KEEP, BACKGROUND_TRANSPARENT: BackgroundMode.REMOVE}
        client_request = request.request
        portrait_request.validate_portrait_request(client_request)
        collection = self._get_collection(client_request)
        options = pipeline.PortraitOptions(
            use_paper_method=request_validation.is_paper_method(client_request),
            background_mode=background_modes.get(client_request.background, BackgroundMode.REPLACE),
            background_colour=portrait_request.get_background_colour(client_request),
            aspect_ratio=portrait_request.get_aspect_ratio(client_request),
            landmark_source=self._landmark_source,
        )
        max_edge = request_validation.get_max_edge(client_request.output)
        preservation = photo.Preservation.from_output(client_request.output)
        if options.background_mode == BackgroundMode.REMOVE and not preservation.output_format:
            preservation = dataclasses.replace(preservation, output_format=IMAGE_FORMAT_PNG)

        with call.time_stage("decode"):
            # The size of a crop is not known yet, so it is cut from the full photo.
            decode_edge = max(max_edge, subject_detection.DETECTION_LONG_EDGES[-1])
            decoded_photo = photo.read_photo(
                client_request.photo,
                self._limits,
                max_edge=decode_edge if max_edge and not options.aspect_ratio else 0,
                preservation=preservation,
            )
            pyramid = ImagePyramid(photo.convert_to_srgb(decoded_photo))
        with call.time_stage("find_faces"):
            faces = subject_detection.find_faces(pyramid)
            subject = subject_detection.select_subject(
                faces,
                client_request.face if client_request.HasField("face") else None,
                decoded_photo.size,
                decoded_photo.full_size,
            )
        plan = pipeline.plan_portrait(pyramid, subject, faces, collection, options, call)

        left, top, width, height = subject.get_bounding_box(decoded_photo.size, decoded_photo.full_size)
        response = StylizePortraitResponse(
            subject=Box(left_px=left, top_px=top, width_px=width, height_px=height),
            matte_confidence=plan.renderer.matte.confidence,
        )
        if client_request.explain and plan.exemplar_match and collection.exemplars:
            explanation_pixels = draw_explanation(pyramid, plan, plan.exemplar_match, collection.exemplars)
            size = explanation_pixels.shape[1], explanation_pixels.shape[0]
            explanation = photo.Photo(
                explanation_pixels, has_alpha=False, full_size=size, credits=decoded_photo.credits
            )
            response.explanation.CopyFrom(photo.encode_photo(explanation, Output()))
        del pyramid  # frees memory for the encoder
        with call.time_stage("render"):
            result = pipeline.render_portrait(
                decoded_photo, plan, options, max_edge, request_validation.get_strength(client_request)
            )
        with call.time_stage("encode"):
            response.image.CopyFrom(photo.encode_photo(result, client_request.output))
        return RestyleResponse(response=response)

    def _get_collection(self, request: gateway_pb2.StylizePortraitRequest) -> Collection:
        """Return the collection that `request` names, if it has the exemplars that the request needs."""
        if request.explain and not self._allow_explain:
            message = "shows the exemplars' faces and file names, so this server needs TINCT_ALLOW_EXPLAIN=true for it"
            raise create_field_error("explain", message)
        name = request.collection or portrait_request.DEFAULT_COLLECTION
        collection = self._registry.get_collection(name)
        if not collection.exemplars:
            problem = f"needs exemplars, and the built-in collection {name} has none; name a collection of headshots"
            if request_validation.is_paper_method(request):
                raise create_field_error("method", f"paper {problem}")
            if request.explain:
                raise create_field_error("explain", problem)
        return collection
