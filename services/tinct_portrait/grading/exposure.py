"""The exposure of the subject, judged from the person alone.

The ratio of the scleras' luminance to the skin's does not depend on exposure, and is high for a dark complexion. It
gives a lower bound on how light the skin can be when it is well exposed, so dark skin is not taken for a dark photo.
"""

import math

import numpy as np

from tinct_portrait.face.aligned_face import compute_log_gain
from tinct_portrait.face.face_analysis import FaceAnalysis
from tinct_portrait.grading.collection_style import CollectionStyle
from tinct_portrait.grading.style_measurement import FACE_WINDOW, draw_face_mask
from tinct_portrait.imaging.filters import apply_smoothstep

# For each log ratio of sclera to skin: the lowest and the typical L of well-exposed skin.
SCLERA_LOG_RATIOS = (-0.3, 0.0, 0.3, 0.6, 0.9, 1.4)
MIN_SKIN_LIGHTNESSES = (0.55, 0.51, 0.41, 0.32, 0.29, 0.24)
TYPICAL_SKIN_LIGHTNESSES = (0.69, 0.66, 0.53, 0.44, 0.39, 0.34)
# Specular highlights stand out more on darker skin: the typical L of skin for each log ratio of highlight to skin.
HIGHLIGHT_LOG_RATIOS, SKIN_LIGHTNESSES_BY_HIGHLIGHT = (0.3, 0.45, 0.6, 1.0, 1.3), (0.71, 0.65, 0.58, 0.44, 0.36)
# The person is underexposed, and not merely dark, as their brightest L and their scleras' L fall through these.
PERSON_HIGHLIGHT_RAMP, SCLERA_RAMP = (0.78, 0.55), (0.6, 0.5)
# Underexposure is certain only if nothing in the frame is bright. Otherwise this fraction of the lift applies.
FRAME_HIGHLIGHT_RAMP, UNCERTAIN_LIFT_FRACTION = (0.7, 0.58), 0.45
FACE_HIGHLIGHT_QUANTILE, PERSON_HIGHLIGHT_QUANTILE = 0.995, 0.985
MAX_FACE_HIGHLIGHT = 0.88  # teeth and specular highlights at this L show that the face is lit
# A lift ends where the person's brightest L reaches these, in any frame and in a dark one, but keeps this fraction.
MAX_PERSON_HIGHLIGHTS, MIN_LIFT_FRACTION = (0.82, 1.0), 0.33
OVEREXPOSURE_KNEE, OVEREXPOSURE_KNEE_WIDTH = 0.78, 0.015  # the L of the palest well-exposed skin
OVEREXPOSURE_RECOVERY = 0.5  # of the L above the knee
KEY_RAMP, MIN_KEY_FRACTION = (0.3, 0.62), 0.45  # a high key lightens dark skin less, so that it stays dark
MAX_LIGHTNESS_OVER_STYLE = 0.03  # a high key takes no skin further than this beyond the exemplars'


def estimate_exposed_lightness(analysis: FaceAnalysis) -> float:
    """Return the L, from 0 to 1, that the subject's cheeks would have in a well-exposed photo."""
    lightness, skin_lightness = analysis.aligned_face.lab[0], analysis.skin.lightness
    face_samples = lightness[FACE_WINDOW][draw_face_mask(analysis.aligned_face)]
    face_highlight = float(np.quantile(face_samples, FACE_HIGHLIGHT_QUANTILE))
    person_samples = np.append(lightness[::4, ::4][analysis.person_mask[::4, ::4] > 0.95], skin_lightness)
    person_highlight = float(np.quantile(person_samples, PERSON_HIGHLIGHT_QUANTILE))

    ratio = compute_log_gain(skin_lightness, analysis.sclera_lightness)
    lowest, typical = (np.interp(ratio, SCLERA_LOG_RATIOS, y) for y in (MIN_SKIN_LIGHTNESSES, TYPICAL_SKIN_LIGHTNESSES))
    highlight_ratio = compute_log_gain(skin_lightness, face_highlight)
    typical = min(typical, np.interp(highlight_ratio, HIGHLIGHT_LOG_RATIOS, SKIN_LIGHTNESSES_BY_HIGHLIGHT))
    min_lift = compute_log_gain(skin_lightness, float(lowest))
    typical_lift = compute_log_gain(skin_lightness, float(typical))

    darkness = apply_smoothstep(person_highlight, *PERSON_HIGHLIGHT_RAMP)
    darkness *= apply_smoothstep(analysis.sclera_lightness, *SCLERA_RAMP)
    frame_darkness = apply_smoothstep(np.quantile(lightness[::4, ::4], FACE_HIGHLIGHT_QUANTILE), *FRAME_HIGHLIGHT_RAMP)
    darkness *= UNCERTAIN_LIFT_FRACTION + (1 - UNCERTAIN_LIFT_FRACTION) * frame_darkness
    lift = min_lift + float(darkness) * max(typical_lift - min_lift, 0)
    lift = min(lift, compute_log_gain(face_highlight, MAX_FACE_HIGHLIGHT))
    max_highlight = float(np.interp(frame_darkness, (0, 1), MAX_PERSON_HIGHLIGHTS))
    lift = min(lift, max(compute_log_gain(person_highlight, max_highlight), MIN_LIFT_FRACTION * lift))
    excess = OVEREXPOSURE_KNEE_WIDTH * np.logaddexp(0, (skin_lightness - OVEREXPOSURE_KNEE) / OVEREXPOSURE_KNEE_WIDTH)
    return _apply_log_gain(skin_lightness - OVEREXPOSURE_RECOVERY * float(excess), max(lift, 0))


def apply_key(exposed_lightness: float, style: CollectionStyle) -> float:
    """Return the L of cheeks of `exposed_lightness` under the key light of `style`."""
    if style.key_log_gain <= 0:
        return _apply_log_gain(exposed_lightness, style.key_log_gain)
    fraction = MIN_KEY_FRACTION + (1 - MIN_KEY_FRACTION) * float(apply_smoothstep(exposed_lightness, *KEY_RAMP))
    ceiling = max(exposed_lightness, style.target.skin_lightness + MAX_LIGHTNESS_OVER_STYLE)
    return min(_apply_log_gain(exposed_lightness, fraction * style.key_log_gain), ceiling)


def _apply_log_gain(lightness: float, log_gain: float) -> float:
    return (lightness + 0.16) * math.exp(log_gain / 3) - 0.16
