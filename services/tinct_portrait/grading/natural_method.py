"""The natural method: a collection's light, contrast, tones and colour, on the subject's own skin and clothes."""

import cv2
import numpy as np

from tinct.runtime import thread_pool
from tinct_portrait.face.aligned_face import ALIGNED_STEP, compute_log_gain
from tinct_portrait.face.face_analysis import FaceAnalysis
from tinct_portrait.grading.catchlights import create_overlays
from tinct_portrait.grading.collection_style import CollectionStyle
from tinct_portrait.grading.colour_correction import compute_chroma_correction
from tinct_portrait.grading.colour_grade import ColourGrade, compute_relit_lightness
from tinct_portrait.grading.exemplar_maps import ExemplarMaps
from tinct_portrait.grading.exposure import apply_key, estimate_exposed_lightness
from tinct_portrait.grading.relighting import compute_log_gain_map
from tinct_portrait.grading.tone_matching import match_tones
from tinct_portrait.imaging.filters import apply_smoothstep, resize_image, to_float32
from tinct_portrait.imaging.geometry import get_frame_size

SIGMA_C = 0.2  # Eq. 4
SHADED_EYE_RAMP = (0.55, 0.85)  # the scleras' L over the skin's; a catchlight looks false in shade or behind a tint
NOISE_EXPONENT = 1.2  # brightening amplifies noise, which divides the effective resolution by the gain to this power


def compute_grade(analysis: FaceAnalysis, style: CollectionStyle, exemplar_maps: ExemplarMaps | None) -> ColourGrade:
    """Return the grade that gives the subject `style`. `exemplar_maps` refine its light and contrast locally."""
    aligned_face, size = analysis.aligned_face, get_frame_size(ALIGNED_STEP)
    exposed_lightness = estimate_exposed_lightness(analysis)
    wait_for_chroma = thread_pool.start_task(lambda: compute_chroma_correction(analysis, exposed_lightness, style))
    skin_lightness = apply_key(exposed_lightness, style)

    log_gain = compute_log_gain(analysis.skin.lightness, skin_lightness)
    gain = resize_image(np.exp(compute_log_gain_map(analysis, style, exemplar_maps, log_gain)), size)
    lightness = compute_relit_lightness(aligned_face.lab, gain)

    lift = max(compute_log_gain(analysis.skin.lightness, exposed_lightness), 0)
    resolution = aligned_face.resolution * np.exp(-NOISE_EXPONENT * lift)
    tones = match_tones(analysis, lightness, skin_lightness, style, exemplar_maps, resolution)

    eye_exposure = apply_smoothstep(analysis.sclera_lightness / (analysis.skin.lightness + 1e-3), *SHADED_EYE_RAMP)
    chroma = wait_for_chroma()
    # The finest band's gain goes into the slope, so that it applies to the detail of the full-size photo too.
    offset = tones.change - tones.fine_slope * lightness
    return ColourGrade(
        tone=to_float32(cv2.merge([gain, 1 + tones.fine_slope, offset, resize_image(chroma.cast_weight, size)])),
        chroma=resize_image(chroma.affine, size),
        tint=style.tint,
        tone_curve=tones.curve,
        removed_cast=chroma.cast,
        catchlights=create_overlays(
            analysis.eyes, to_float32(eye_exposure * style.target.catchlight), aligned_face.resolution
        ),
    )
