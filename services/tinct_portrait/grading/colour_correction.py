"""Removing the old light's colour from the person, and giving them the collection's.

All chroma here is relative a and b, as in `compute_relative_chroma`.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct_portrait.face.aligned_face import get_frame_window
from tinct_portrait.face.face_analysis import FaceAnalysis
from tinct_portrait.face.face_statistics import FaceStatistics
from tinct_portrait.face.landmarks import MOUTH
from tinct_portrait.face.skin_mask import SKIN_STEP
from tinct_portrait.grading.collection_style import CollectionStyle, get_common_component, remove_eyelid_chroma
from tinct_portrait.imaging.filters import (
    apply_smoothstep,
    blur_image,
    compute_local_mean,
    get_image_size,
    halve_image,
    resize_image,
    to_float32,
)

LIGHT_SKIN_CHROMA, DARK_SKIN_CHROMA = to_float32([14.5, 15.5]), to_float32([15.5, 21.0])  # under white light
DARK_SKIN_RAMP = (0.62, 0.45)  # the L over which the first becomes the second
WHITE_LIT_SCLERA_CHROMA = to_float32([2.5, 0.5])
AGREED_CAST_WEIGHT = 0.7  # of the offset that skin and scleras share; the rest of the estimate is their mean
MAX_SCLERA_DISAGREEMENT = 10  # beyond this the scleras are tinted by lenses, or were not found
# Real skin lies within these distances of its typical chroma: richer along that chroma's direction, and otherwise.
MAX_RICHER_COMPLEXION, MAX_OTHER_COMPLEXION = 13.0, 7.5
MAX_WARM_CAST = 7.0  # a soft limit along the skin's own hue, where oversaturation looks like warm light
CAST_TOLERANCE = 2.2  # the error of the estimate, which is left in place
MIN_SKIN_SATURATION = 0.7
OFF_SKIN_SATURATION_EXPONENT = 0.25  # hair, arms and clothes share this much of the skin's desaturation
OFF_SKIN_CAST_FRACTION = 0.55  # so that an overestimated cast does not turn brown hair grey
REGIONAL_COLOUR_FRACTION = 0.95  # of the chroma variation across the face that is kept, such as the cheeks' red
REGIONAL_SIGMA = (2.5, 1.0)  # in skin mask pixels, under ordinary and under coloured light
# Under coloured light, these fractions of the skin's regional and fine chroma, and of all other chroma, remain.
COLOURED_LIGHT_RETENTION = (0.15, 0.45, 0.6)
LIP_CHROMA = to_float32([9, -3])  # added to the lips under coloured light, which hides their own colour


@dataclass(frozen=True)
class ChromaCorrection:
    """Chroma c becomes slope × c + offset, less `cast_weight` times the part of `cast` that c contains."""

    affine: Floats  # (rows, columns, 4) at `SKIN_STEP`: the slope and offset of a, and of b
    cast_weight: Floats  # (rows, columns)
    cast: Floats  # (2,): the colour of the old light


def compute_chroma_correction(
    analysis: FaceAnalysis, exposed_lightness: float, style: CollectionStyle
) -> ChromaCorrection:
    """Return the correction of a subject whose well-exposed cheeks have `exposed_lightness`."""
    skin = analysis.skin
    size = get_image_size(skin.extended_mask)
    skin_weight = skin.extended_mask * resize_image(get_frame_window(), size)
    if FaceStatistics.from_aligned_face(analysis.aligned_face, analysis.person_mask).monochrome:
        ones, zeros = np.ones_like(skin_weight), np.zeros_like(skin_weight)  # a monochrome photo is not colourised
        return ChromaCorrection(to_float32(cv2.merge([ones, zeros, ones, zeros])), zeros, np.zeros(2, f32))

    darkness = apply_smoothstep(exposed_lightness, *DARK_SKIN_RAMP)
    typical_chroma = LIGHT_SKIN_CHROMA + darkness * (DARK_SKIN_CHROMA - LIGHT_SKIN_CHROMA)
    cast = _estimate_cast(analysis, typical_chroma)
    true_chroma = typical_chroma + _limit_complexion(skin.chroma - cast - typical_chroma, typical_chroma)
    saturation = np.clip(np.hypot(*true_chroma) / (np.hypot(*(skin.chroma - cast)) + 1e-3), MIN_SKIN_SATURATION, 1)
    # Skin that loses much of its a loses as much of its variation in a, or else its paler parts would turn green.
    skin_saturation = np.clip(true_chroma / np.maximum(skin.chroma, 1), MIN_SKIN_SATURATION, saturation)
    retention = 1 + skin.coloured_light * (np.array(COLOURED_LIGHT_RETENTION) - 1)
    regional_gain, fine_gain = retention[0] * REGIONAL_COLOUR_FRACTION * skin_saturation, retention[1] * skin_saturation
    other_gain = retention[2] * saturation**OFF_SKIN_SATURATION_EXPONENT

    lips = blur_image(analysis.aligned_face.draw_hull_mask(analysis.aligned_face.landmarks[MOUTH], step=SKIN_STEP), 1)
    regional_weight = skin.extended_mask**2 * halve_image(analysis.person_mask) * (1 - lips)
    sigma = float(np.interp(skin.coloured_light, (0, 1), REGIONAL_SIGMA))
    regional_chroma = compute_local_mean(skin.chroma_map, regional_weight, sigma)
    # On skin: the true chroma, plus the scaled regional deviation from the cheeks, plus the scaled fine detail.
    skin_offset = true_chroma - regional_gain * skin.chroma + (regional_gain - fine_gain) * regional_chroma
    skin_offset += skin.coloured_light * lips[..., None] * LIP_CHROMA
    offset = skin_weight[..., None] * (style.saturation * skin_offset + style.skin_shift) + style.colour_cast
    cast_weight = to_float32(style.saturation * other_gain * (1 - skin_weight))
    slope_a, slope_b = (to_float32(cast_weight + style.saturation * gain * skin_weight) for gain in fine_gain)
    offset_a, offset_b = cv2.split(to_float32(offset))
    removed_cast = to_float32(OFF_SKIN_CAST_FRACTION * cast)
    return ChromaCorrection(to_float32(cv2.merge([slope_a, offset_a, slope_b, offset_b])), cast_weight, removed_cast)


def _estimate_cast(analysis: FaceAnalysis, typical_chroma: Floats) -> Floats:
    """Return the colour (2,) of the old light, from the offsets of the skin and the scleras from their usual chroma."""
    skin_offset = analysis.skin.chroma - typical_chroma
    sclera_offset = remove_eyelid_chroma(
        analysis.sclera_chroma - WHITE_LIT_SCLERA_CHROMA, analysis.aligned_face.resolution
    )
    limited_offset = np.clip(
        sclera_offset, skin_offset - MAX_SCLERA_DISAGREEMENT, skin_offset + MAX_SCLERA_DISAGREEMENT
    )
    cast = AGREED_CAST_WEIGHT * get_common_component(skin_offset, sclera_offset)
    cast += (1 - AGREED_CAST_WEIGHT) * (skin_offset + limited_offset) / 2
    warm_part = _project_on_hue(cast, typical_chroma)
    cast += _limit_length(warm_part, MAX_WARM_CAST) - warm_part
    cast -= _limit_length(cast, CAST_TOLERANCE)
    return to_float32(cast + analysis.skin.coloured_light * (skin_offset - cast))


def _limit_complexion(offset: Floats, typical_chroma: Floats) -> Floats:
    """Return `offset` (2,) from `typical_chroma`, softly limited to the range of real skin."""
    richer = _project_on_hue(offset, typical_chroma)
    return _limit_length(richer, MAX_RICHER_COMPLEXION) + _limit_length(offset - richer, MAX_OTHER_COMPLEXION)


def _project_on_hue(chroma: Floats, reference: Floats) -> Floats:
    """Return the part of `chroma` (2,) that points the same way as `reference`."""
    return to_float32(max(float(chroma @ reference), 0) * reference / (reference @ reference))


def _limit_length(chroma: Floats, limit: float) -> Floats:
    return to_float32(chroma / np.sqrt(1 + (np.hypot(*chroma) / limit) ** 2))
