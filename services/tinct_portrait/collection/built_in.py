"""The built-in collections: authored styles that hold no exemplar, and so no one's face."""

from dataclasses import replace

import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.collection.types import Collection
from tinct_portrait.face.eyes import IRIS_PATCH_EDGE
from tinct_portrait.face.face_statistics import TINT_KNOTS
from tinct_portrait.grading.collection_style import CollectionStyle
from tinct_portrait.grading.style_measurement import StyleMeasurement
from tinct_portrait.imaging.filters import apply_smoothstep, to_float32
from tinct_portrait.rendering.backdrop import BACKDROP_EDGE

FACE_POSITION = to_float32([0.5, 0.45])
GLOW_OFFSET = (0.06, 0.03)  # the backdrop is brightest behind the shaded side of the face, which separates the two
SOFTBOX_OPACITY, REFLECTOR_OPACITY = 0.6, 0.08

Colour = tuple[int, int, int]


def _draw_backdrop(centre_colour: Colour, edge_colour: Colour, glow_radius: float) -> Floats:
    """Return a radial gradient between two 8-bit sRGB colours. `glow_radius` is a fraction of the image."""
    positions = (np.arange(BACKDROP_EDGE) + 0.5) / BACKDROP_EDGE
    x, y = FACE_POSITION + GLOW_OFFSET
    glow = np.exp(-((positions - x) ** 2 + (positions[:, None] - y) ** 2) / glow_radius**2)
    return to_float32((edge_colour + glow[..., None] * np.subtract(centre_colour, edge_colour)) / 255)


def _draw_catchlight(x: float, y: float) -> Floats:
    """Return the reflection of a softbox at (`x`, `y`) frame pixels from the iris's centre, and of a low reflector."""
    columns = np.arange(IRIS_PATCH_EDGE) + 0.5 - IRIS_PATCH_EDGE / 2
    rows = columns[:, None]
    softbox = apply_smoothstep(((columns - x) ** 4 + (rows - y) ** 4) ** 0.25, 3.9, 2.1)
    reflector = np.exp(-(((columns + x / 2) / 6) ** 2) - ((rows - 10) / 2.5) ** 2)
    return to_float32(SOFTBOX_OPACITY * softbox + REFLECTOR_OPACITY * reflector)


# A large, soft key from the upper left, with slightly warm skin.
_SOFT_STYLE = CollectionStyle(
    target=StyleMeasurement(
        light=to_float32([-0.2, -0.32, 0.8]),
        band_contrasts=to_float32([0.015, 0.016, 0.0245, 0.035, 0.045]),
        shadow_lightness=0.27,
        skin_lightness=0.7,
        highlight_lightness=0.8,
        sclera_lightness=0.6,
        catchlight=_draw_catchlight(-5, -3.5),
    ),
    key_log_gain=0.22,
    colour_cast=to_float32([0, 0]),
    saturation=1.0,
    skin_shift=to_float32([1.0, 2.2]),
    tint=None,
    max_band_gain=1.5,
    individuality=0.65,
    skin_smoothing=0.35,
    body_falloff=0.2,
)
# A brighter, nearly frontal key with open shadows.
_HIGH_KEY_STYLE = replace(
    _SOFT_STYLE,
    target=replace(
        _SOFT_STYLE.target,
        light=to_float32([-0.18, -0.3, 0.4]),
        shadow_lightness=0.34,
        skin_lightness=0.74,
        highlight_lightness=0.83,
        catchlight=_draw_catchlight(-2, -4),
    ),
    key_log_gain=0.3,
    body_falloff=0.05,
)
# A key from further to the side, with deep shadows and a quick falloff.
_LOW_KEY_STYLE = replace(
    _SOFT_STYLE,
    target=replace(
        _SOFT_STYLE.target,
        light=to_float32([-0.8, -0.45, 1.1]),
        band_contrasts=to_float32([0.016, 0.017, 0.026, 0.038, 0.05]),
        shadow_lightness=0.17,
        skin_lightness=0.67,
        highlight_lightness=0.79,
        catchlight=_draw_catchlight(-6.5, -3),
    ),
    key_log_gain=0.16,
    body_falloff=0.55,
)
# Neutral black and white, with more contrast in every band.
_MONOCHROME_STYLE = replace(
    _SOFT_STYLE,
    target=replace(
        _SOFT_STYLE.target,
        light=to_float32([-0.55, -0.45, 0.95]),
        band_contrasts=to_float32([0.021, 0.021, 0.031, 0.044, 0.056]),
        shadow_lightness=0.18,
        skin_lightness=0.75,
        highlight_lightness=0.87,
    ),
    key_log_gain=0.28,
    tint=np.zeros((2, len(TINT_KNOTS)), np.float32),
    max_band_gain=2.0,
    skin_smoothing=0.2,
    individuality=0.5,
    body_falloff=0.35,
)

BUILT_IN_COLLECTIONS = {
    "studio-light": Collection(_SOFT_STYLE, _draw_backdrop((184, 194, 206), (98, 113, 133), 0.48), FACE_POSITION),
    "studio-white": Collection(_HIGH_KEY_STYLE, _draw_backdrop((255, 255, 255), (255, 255, 255), 1), FACE_POSITION),
    "studio-dark": Collection(_LOW_KEY_STYLE, _draw_backdrop((74, 79, 88), (16, 17, 21), 0.42), FACE_POSITION),
    "studio-mono": Collection(_MONOCHROME_STYLE, _draw_backdrop((168, 168, 168), (62, 62, 62), 0.48), FACE_POSITION),
}
