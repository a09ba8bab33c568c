"""The style of a collection, and its estimation from exemplars.

Skin alone cannot distinguish a dark complexion from a low exposure, or a tan from warm light. The scleras can, but are
small and often shaded. So a difference from a neutral photo counts as style only as far as both agree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.face.aligned_face import compute_log_gain
from tinct_portrait.face.face_statistics import FaceStatistics
from tinct_portrait.grading.style_measurement import NEUTRAL_MEASUREMENT, StyleMeasurement
from tinct_portrait.imaging.filters import apply_smoothstep, to_float32

# Medians of 68 neutrally lit, unretouched faces, as `FaceStatistics` measures them.
NEUTRAL_SKIN_CHROMA = to_float32([12.5, 11.7])
NEUTRAL_SCLERA_CHROMA = to_float32([1.2, -0.6])

SCLERA_GAIN_FACTOR = 1.3  # the eyes are shaded, so the scleras show only part of a brighter key
KEY_TOLERANCE = 0.06  # in log luminance: by how much the skin's gain may exceed the scleras'
SCLERA_SKIN_CORRELATION = 0.45  # under one light, the scleras' log luminance varies by this fraction of the skin's
MIN_KEY_FRACTION = 0.3  # of brighter skin, which is attributed to the light whatever the scleras show
MIN_MONOCHROME_KEY_FRACTION = 0.9  # larger, because film and filters lighten skin and not eyes
MAX_UNCONFIRMED_DARKENING = 0.26  # in log luminance, about 6 L; added contrast brightens the scleras of a low key
SKIN_SHIFT_FRACTION = 0.55  # of the exemplars' skin chroma offset; the rest is taken to be their complexion
MEASURED_MAX_BAND_GAIN = 3.2  # enough for stark black and white from a soft photo
TEXTURED_STYLE_RAMP = (1.2, 2.0)  # the finest band's contrast over neutral, at which a style shows the skin's pores
MEASURED_SKIN_SMOOTHING = 0.25  # in other styles, because a casual photo has more noise than a studio's
MEASURED_INDIVIDUALITY = 0.35  # low, so that the photographer's contrast arrives in full


@dataclass(frozen=True)
class CollectionStyle:
    """What a collection does to a neutrally lit face. Chroma is relative, as in `compute_relative_chroma`."""

    target: StyleMeasurement  # the light, contrast, tones and catchlight of its typical face
    key_log_gain: float  # the brightness of its skin, less the part that is due to complexion
    colour_cast: Floats  # (2,): a and b that are added to the whole person
    saturation: float  # at most 1: a richer style changes only the skin, so that clothes keep their colour
    skin_shift: Floats  # (2,): a and b that are added to skin alone
    tint: Floats | None  # (2, len(TINT_KNOTS)) of a monochrome style
    max_band_gain: float
    individuality: float  # from 0 to 1: how much of a face's own contrast and tonal range survives
    texture_fraction: float = 0.0  # from 0 to 1: how much of a band's gain also applies to skin texture
    skin_smoothing: float = 0.0  # from 0 to 1: how much of the skin texture is removed
    body_falloff: float = 0.0  # the log gain that is lost from the chin to the chest
    exemplar_confidence: float = 0.0  # from 0 to 1; few exemplars show their own faces more than a style

    @classmethod
    def from_exemplars(cls, measurement: StyleMeasurement, statistics: Sequence[FaceStatistics]) -> Self:
        """Return the style of exemplars that have the median `measurement` and the individual `statistics`."""
        median = FaceStatistics.from_row(to_float32(np.median([face.to_row() for face in statistics], axis=0)))
        confidence = len(statistics) / (len(statistics) + 0.5)
        skin, sclera = median.skin_colour[1:], median.sclera_colour[1:]
        separation = np.hypot(*(skin - sclera)) / np.hypot(*(NEUTRAL_SKIN_CHROMA - NEUTRAL_SCLERA_CHROMA))
        richness = np.hypot(*skin) / np.hypot(*NEUTRAL_SKIN_CHROMA)
        saturation = float(np.clip(max(separation, richness) / 0.9, 0.1, 1))
        skin_offset = skin - saturation * NEUTRAL_SKIN_CHROMA
        sclera_offset = remove_eyelid_chroma(sclera - NEUTRAL_SCLERA_CHROMA, median.resolution)
        colour_cast = get_common_component(skin_offset, sclera_offset)
        fine_contrast = measurement.band_contrasts[0] / NEUTRAL_MEASUREMENT.band_contrasts[0]
        texture_fraction = float(apply_smoothstep(fine_contrast, *TEXTURED_STYLE_RAMP))
        return cls(
            target=measurement,
            key_log_gain=confidence * _estimate_key(measurement, is_monochrome=median.monochrome),
            colour_cast=to_float32(confidence * colour_cast),
            saturation=saturation,
            skin_shift=to_float32(confidence * SKIN_SHIFT_FRACTION * (skin_offset - colour_cast)),
            tint=median.tint if median.monochrome else None,
            max_band_gain=MEASURED_MAX_BAND_GAIN ** (confidence**3),
            individuality=1 - confidence**2 * (1 - MEASURED_INDIVIDUALITY),
            texture_fraction=texture_fraction,
            skin_smoothing=(1 - texture_fraction) * MEASURED_SKIN_SMOOTHING,
            exemplar_confidence=confidence,
        )


def get_common_component(first: Floats, second: Floats) -> Floats:
    """Return, for each element, the smaller of `first` and `second` if they have the same sign, and otherwise 0."""
    return to_float32(np.median([first, second, np.zeros_like(first)], axis=0))


def remove_eyelid_chroma(sclera_offset: Floats, resolution: float) -> Floats:
    """Return `sclera_offset` (2,) less the chroma that the eyelids blur into it at `resolution`."""
    return to_float32(sclera_offset - np.clip(sclera_offset, 0, 1 / resolution))


def _estimate_key(measurement: StyleMeasurement, *, is_monochrome: bool) -> float:
    """Return the log gain of the exemplars' skin over neutral skin, less the part that their scleras do not confirm."""
    skin_gain = compute_log_gain(NEUTRAL_MEASUREMENT.skin_lightness, measurement.skin_lightness)
    sclera_gain = compute_log_gain(NEUTRAL_MEASUREMENT.sclera_lightness, measurement.sclera_lightness)
    unconfirmed_gain = skin_gain - SCLERA_GAIN_FACTOR * sclera_gain if skin_gain > 0 else sclera_gain - skin_gain
    complexion_gain = max(unconfirmed_gain - KEY_TOLERANCE, 0) / (1 - SCLERA_SKIN_CORRELATION)
    min_gain = (MIN_MONOCHROME_KEY_FRACTION if is_monochrome else MIN_KEY_FRACTION) * skin_gain
    if skin_gain < 0:
        min_gain = min(-skin_gain, MAX_UNCONFIRMED_DARKENING)
    return math.copysign(max(abs(skin_gain) - complexion_gain, min_gain), skin_gain)
