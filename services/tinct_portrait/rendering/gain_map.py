"""Adapting a photo's HDR gain map to its portrait."""

import cv2
import numpy as np

from tinct.photo.gain_map.editing import decode_stops, encode_stops, remove_colour
from tinct.photo.gain_map.types import GainMap
from tinct.photo.resize import fit_size
from tinct_portrait.imaging.filters import get_image_size, to_float32
from tinct_portrait.imaging.geometry import Transform, invert_transform, make_scaling, warp_image
from tinct_portrait.rendering.tile_renderer import BackgroundMode, TileRenderer

# In gain map pixels. Its samples at the person's outline include the old background, and would show as a halo.
EROSION_RADIUS_PX = 2


def render_gain_map(
    gain_map: GainMap, renderer: TileRenderer, from_photo: Transform, result_size: tuple[int, int], strength: float
) -> GainMap:
    """Return the gain map of the result that `from_photo` maps to. It has no gain where the photo has been replaced."""
    if renderer.grade.tint is not None and strength > 0:
        gain_map = remove_colour(gain_map)
    stops = decode_stops(gain_map)
    size = fit_size(result_size, max(get_image_size(stops)))
    to_result = make_scaling(*np.divide(size, result_size)) @ from_photo
    to_photo = make_scaling(*np.divide(renderer.viewport.photo_size, get_image_size(stops)))
    column_coverage, row_coverage = renderer.viewport.compute_axis_coverages(to_result, size)
    weights = np.outer(row_coverage, column_coverage)
    if renderer.background_mode != BackgroundMode.KEEP:
        alpha = warp_image(renderer.matte.alpha, to_result @ invert_transform(renderer.matte.transform), size)
        eroded_alpha = cv2.erode(alpha, np.ones((2 * EROSION_RADIUS_PX + 1,) * 2, np.uint8))
        weights *= 1 - np.float32(strength) * (1 - eroded_alpha**2)
    warped_stops = np.atleast_3d(warp_image(stops, to_result @ to_photo, size))
    return encode_stops(to_float32(warped_stops * weights[..., None]), gain_map.parameters)
