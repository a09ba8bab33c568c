"""Relighting: replaces the old light on the head and shoulders by the collection's."""

import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct_portrait.face.aligned_face import MAP_STEP, get_frame_window, get_row_positions
from tinct_portrait.face.face_analysis import FaceAnalysis
from tinct_portrait.grading.collection_style import CollectionStyle
from tinct_portrait.grading.exemplar_maps import ExemplarMaps
from tinct_portrait.grading.style_measurement import compute_shading, fit_light
from tinct_portrait.imaging.filters import apply_smoothstep, blur_image, fill_holes, resize_image, to_float32
from tinct_portrait.imaging.geometry import get_frame_size

OLD_LIGHT_REMOVAL = 0.8  # of the fitted old light; the fit also explains some of the skin's own colour
OFF_SKIN_REMOVAL = 0.4  # of that, on hair and clothes, where the fit is an extrapolation
RETAINED_FALLOFF = 0.7  # of the old darkening towards the silhouette, which gives the face its roundness
# (σ in frame pixels, fraction) of the shading that the normals do not explain and that is replaced too. Without
# exemplars that is the old cast shadows. With aligned exemplars it is their modelling of sockets, nose and cheekbones.
MODEL_RESIDUAL, EXEMPLAR_RESIDUAL = (48, 0.55), (26, 0.75)
FALLOFF_RAMP = (900, 1280)  # in frame pixels: from the chin to the chest
MAX_LOG_GAIN = 1.3  # a soft limit, which bounds the noise of lifted shadows
HIGHLIGHT_RAMP = (0.0, 0.3)  # log luminance over the cheeks; dimming such highlights would make the skin look matt
HIGHLIGHT_DIMMING = 0.3  # of a negative gain there
OFF_SKIN_DARKENING = 0.45  # of a reduction in exposure; a flash overexposes the face more than the clothes


def compute_log_gain_map(
    analysis: FaceAnalysis, style: CollectionStyle, exemplar_maps: ExemplarMaps | None, exposure_log_gain: float
) -> Floats:
    """Return the log gain (rows, columns) at `MAP_STEP` that relights the subject.

    Its mean over the cheeks is `exposure_log_gain`, and it has no gradient across the border of the frame.
    """
    normals, size = analysis.normals, get_frame_size(MAP_STEP)
    weighted_shading, weight = compute_shading(analysis)
    skin_weight = weight
    old_light = fit_light(normals, weighted_shading, weight) * (1, 1, 1 - RETAINED_FALLOFF)
    confidence = style.exemplar_confidence or 1.0
    new_shading, old_shading = (_shade_normals(normals, light) for light in (style.target.light, old_light))
    near_skin = apply_smoothstep(blur_image(weight, 6), 0, 0.4)
    removal = OLD_LIGHT_REMOVAL * (OFF_SKIN_REMOVAL + (1 - OFF_SKIN_REMOVAL) * near_skin)
    log_gain = confidence * (new_shading - removal * old_shading) * get_frame_window()

    if exemplar_maps:
        sigma, fraction = EXEMPLAR_RESIDUAL[0] / confidence**3, EXEMPLAR_RESIDUAL[1] * confidence
        residual = exemplar_maps.light * weight - (log_gain * weight + weighted_shading) * exemplar_maps.skin_mask
        weight = weight * exemplar_maps.skin_mask
    else:
        sigma, fraction = MODEL_RESIDUAL
        residual = (new_shading - log_gain) * weight - weighted_shading
    log_gain += fraction * _smooth_residual(to_float32(residual), weight, sigma / MAP_STEP)
    log_gain -= style.body_falloff * apply_smoothstep(get_row_positions(), *FALLOFF_RAMP)
    log_gain -= np.average(log_gain, weights=resize_image(analysis.skin.reference_mask, size))
    shading = blur_image(weighted_shading, 4) / (blur_image(skin_weight, 4) + f32(0.05))
    shading -= old_light[0] * normals[0]  # the bright side of a side light is not a highlight
    log_gain -= (1 - HIGHLIGHT_DIMMING) * apply_smoothstep(shading, *HIGHLIGHT_RAMP) * np.minimum(log_gain, 0)
    log_gain = MAX_LOG_GAIN * np.tanh(log_gain / MAX_LOG_GAIN)

    if exposure_log_gain > 0:
        return to_float32(log_gain + exposure_log_gain)
    on_skin = apply_smoothstep(blur_image(resize_image(analysis.skin.extended_mask, size), 5), 0, 0.5)
    on_skin *= get_frame_window()
    return to_float32(log_gain + exposure_log_gain * (OFF_SKIN_DARKENING + (1 - OFF_SKIN_DARKENING) * on_skin))


def _shade_normals(normals: Floats, light: Floats) -> Floats:
    """Return the log luminance of `normals` under `light` (3,), relative to a surface that faces the camera."""
    return to_float32(np.einsum("k,kyx->yx", light, normals) - light[2])


def _smooth_residual(weighted_residual: Floats, weight: Floats, sigma: float) -> Floats:
    """Return the zero-mean local average of a residual that is multiplied by `weight`, fading out away from it."""
    centred = weighted_residual - weight * (weighted_residual.sum() / (weight.sum() + f32(1e-6)))
    support = blur_image(weight, sigma)
    average = fill_holes(blur_image(centred, sigma) / (support + f32(1e-3)), apply_smoothstep(support, 0.05, 0.5))
    return blur_image(average, sigma / 2) * apply_smoothstep(blur_image(weight, 8), 0, 0.3) * get_frame_window()
