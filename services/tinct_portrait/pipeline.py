"""The steps of a portrait, in the order of Algorithm 1 in Song et al. 2017."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tinct.photo import Photo
from tinct.rpc.call_context import CallContext
from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats
from tinct_portrait.alignment import patch_mrf
from tinct_portrait.alignment.correspondence import align_exemplars
from tinct_portrait.alignment.patch_mrf import PatchBeliefs
from tinct_portrait.collection.types import Collection, ExemplarSet
from tinct_portrait.face.aligned_face import AlignedFace
from tinct_portrait.face.face_analysis import analyse_face
from tinct_portrait.face.landmarks import LandmarkSource, locate_landmarks, predict_mesh_vertices
from tinct_portrait.face.subject_detection import DetectedFace
from tinct_portrait.grading import natural_method, paper_method
from tinct_portrait.grading.exemplar_maps import ExemplarMaps, blend_maps
from tinct_portrait.imaging.filters import get_image_size, to_float32
from tinct_portrait.imaging.geometry import ImagePyramid, invert_transform, warp_image
from tinct_portrait.matting.estimation import estimate_matte
from tinct_portrait.matting.matte import Matte
from tinct_portrait.rendering.backdrop import align_backdrop, create_flat_backdrop, flatten_alpha
from tinct_portrait.rendering.framing import Viewport, frame_headshot
from tinct_portrait.rendering.gain_map import render_gain_map
from tinct_portrait.rendering.tile_renderer import BackgroundMode, TileRenderer

ALPHA_THUMBNAIL_EDGE = 128  # in pixels; the input's transparency is classified at this size
MAX_CUTOUT_OPACITY = 0.2  # a background whose mean alpha, relative to the maximum, is lower counts as transparent
MAX_OUTLINE_OPACITY = 0.5  # the same limit beside the people, where hair that the matte omits raises the alpha
OUTLINE_RADIUS = 4  # in thumbnail pixels


@dataclass(frozen=True)
class PortraitOptions:
    """The options of one portrait. The last three exist for the ablation benchmark."""

    use_paper_method: bool = False  # needs exemplars
    background_mode: BackgroundMode = BackgroundMode.REPLACE
    background_colour: tuple[int, ...] | None = None  # 8-bit sRGB, in place of the collection's backdrop
    aspect_ratio: float | None = None  # of the headshot crop; None keeps the photo's frame
    landmark_source: LandmarkSource = "dlib"
    use_flow: bool = True
    use_patch_selection: bool = True
    use_pairwise_term: bool = True


@dataclass(frozen=True)
class ExemplarMatch:
    """How the exemplars correspond to the subject."""

    flow_fields: Floats  # (exemplars, rows, columns, 2), in frame pixels
    patch_beliefs: PatchBeliefs
    maps: ExemplarMaps  # of the exemplars that each patch selected, warped onto the subject


@dataclass(frozen=True)
class PortraitPlan:
    """The renderer of a portrait, and the intermediate results that the explanation image shows."""

    aligned_face: AlignedFace
    person_mask: Floats  # (h, w) from 0 to 1: the matte on the grid of `aligned_face`
    exemplar_match: ExemplarMatch | None
    renderer: TileRenderer


def plan_portrait(
    pyramid: ImagePyramid,
    subject: DetectedFace,
    faces: Sequence[DetectedFace],
    collection: Collection,
    options: PortraitOptions,
    call: CallContext,
) -> PortraitPlan:
    """Compute the matte, grade, crop and backdrop that give `subject`, one of `faces`, the style of `collection`."""
    exemplars, match = collection.exemplars, None
    wait_for_matte = thread_pool.start_task(lambda: estimate_matte(pyramid, subject, faces))
    try:
        with call.time_stage("align"):
            mesh_vertices = predict_mesh_vertices(pyramid, subject.mesh_landmarks)
            landmarks = locate_landmarks(pyramid, subject.mesh_landmarks, options.landmark_source)
            aligned_face = AlignedFace.from_landmarks(pyramid, landmarks)
            if exemplars:
                flow_fields = align_exemplars(
                    aligned_face,
                    exemplars.landmarks,
                    exemplars.descriptors,
                    exemplars.sift_basis,
                    use_flow=options.use_flow,
                )
        with call.time_stage("matte"):
            matte = wait_for_matte()
            person_mask = matte.sample_person_mask(aligned_face)
    finally:
        wait_for_matte.cancel()
    wait_for_analysis = thread_pool.start_task(lambda: analyse_face(pyramid, aligned_face, mesh_vertices, person_mask))
    if exemplars:
        with call.time_stage("choose_patches"):
            match = _match_exemplars(aligned_face, person_mask, exemplars, flow_fields, options)
    with call.time_stage("remap"):
        if match and options.use_paper_method:
            wait_for_analysis.cancel()
            grade = paper_method.compute_grade(aligned_face, person_mask, match.maps, collection.style.tint)
        else:
            grade = natural_method.compute_grade(wait_for_analysis(), collection.style, match.maps if match else None)

    if options.aspect_ratio:
        viewport = frame_headshot(pyramid.size, mesh_vertices, matte, options.aspect_ratio)
    else:
        viewport = Viewport(pyramid.size, (0, 0), pyramid.size)
    background_mode, backdrop = _select_background(pyramid, subject, matte, viewport, collection, options)
    margin_alpha = 0 if viewport.exceeds_photo and _has_transparent_corners(pyramid) else 255
    renderer = TileRenderer(viewport, grade, aligned_face.transform, matte, background_mode, backdrop, margin_alpha)
    return PortraitPlan(aligned_face, person_mask, match, renderer)


def render_portrait(
    photo: Photo, plan: PortraitPlan, options: PortraitOptions, max_edge: int, strength: float
) -> Photo:
    """Return the result of `plan`, with no edge over `max_edge` unless that is 0. `photo` may be overwritten."""
    result, from_photo = plan.renderer.viewport.extract_pixels(photo, max_edge)
    plan.renderer.render_photo(result.pixels, from_photo, strength, result.space)
    if result.gain_map:
        gain_map = render_gain_map(result.gain_map, plan.renderer, from_photo, result.size, strength)
        result = replace(result, gain_map=gain_map)
    if options.background_colour:
        return flatten_alpha(result, options.background_colour)
    return replace(result, has_alpha=True) if options.background_mode == BackgroundMode.REMOVE else result


def _match_exemplars(
    aligned_face: AlignedFace,
    person_mask: Floats,
    exemplars: ExemplarSet,
    flow_fields: Floats,
    options: PortraitOptions,
) -> ExemplarMatch:
    method = paper_method if options.use_paper_method else natural_method
    sigma_c = method.SIGMA_C if options.use_pairwise_term else np.inf
    thumbnail = patch_mrf.create_thumbnail(aligned_face.lab[0], person_mask)
    beliefs = patch_mrf.select_patches(thumbnail, person_mask, exemplars.thumbnails, flow_fields, sigma_c=sigma_c)
    weights = beliefs.compute_weights(len(flow_fields), use_hard_labels=options.use_paper_method)
    if not options.use_patch_selection:
        weights = np.ones_like(weights)
    return ExemplarMatch(flow_fields, beliefs, blend_maps(exemplars.packed_maps, flow_fields, weights))


def _select_background(
    pyramid: ImagePyramid,
    subject: DetectedFace,
    matte: Matte,
    viewport: Viewport,
    collection: Collection,
    options: PortraitOptions,
) -> tuple[BackgroundMode, Floats | None]:
    """Return what becomes of the background, and the backdrop, which is None where the result is transparent."""
    if _has_transparent_background(pyramid, matte):
        return BackgroundMode.KEEP, None
    if options.background_mode == BackgroundMode.REMOVE:
        return BackgroundMode.REMOVE, None
    if options.background_colour:
        return options.background_mode, create_flat_backdrop(options.background_colour)
    face_position = (subject.mesh_landmarks.mean(axis=0) - viewport.origin) / viewport.size
    return options.background_mode, align_backdrop(
        collection.backdrop, collection.face_position, to_float32(face_position)
    )


def _has_transparent_background(pyramid: ImagePyramid, matte: Matte) -> bool:
    """Return whether the photo is a cutout, in which a backdrop would only tint the edges of the hair."""
    thumbnail, transform = pyramid.create_thumbnail(ALPHA_THUMBNAIL_EDGE)
    person = warp_image(matte.alpha, transform @ invert_transform(matte.transform), get_image_size(thumbnail))
    opacity = thumbnail[..., 3] / max(int(thumbnail[..., 3].max()), 1)
    # The outline distinguishes a cutout from an opaque photo on a large transparent canvas.
    outline = cv2.dilate(person, np.ones((2 * OUTLINE_RADIUS + 1,) * 2, np.uint8)) - person
    return all(
        (region * opacity).sum() < max_opacity * region.sum()
        for region, max_opacity in ((1 - person, MAX_CUTOUT_OPACITY), (outline, MAX_OUTLINE_OPACITY))
    )


def _has_transparent_corners(pyramid: ImagePyramid) -> bool:
    """Return whether all four corners of the photo are mostly transparent, as in a circular avatar."""
    thumbnail, _ = pyramid.create_thumbnail(ALPHA_THUMBNAIL_EDGE)
    return bool(thumbnail[[0, 0, -1, -1], [0, -1, 0, -1], 3].max() < 128)
