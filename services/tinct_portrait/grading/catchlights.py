"""Catchlights: the reflections of the studio's lamps in the eyes (after Shih et al. 2014)."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct_portrait.face.eyes import Eye
from tinct_portrait.imaging.filters import apply_smoothstep, blur_image, to_float32
from tinct_portrait.imaging.geometry import Transform

MAX_CATCHLIGHT_WIDTH = 11  # in frame pixels; anything wider is the iris or the sclera
OPACITY_RAMP = (0.12, 0.3)  # fainter detail is the texture of the iris
COMPARISON_SIGMA = 2.0  # in frame pixels: the error of the iris's position
ANTIALIAS_SIGMA = 0.5  # in photo pixels
# A large catchlight that the photo cannot resolve would turn a dark iris grey. Its mean opacity over the iris is
# limited to these values at these resolutions.
MAX_MEAN_OPACITIES, RESOLUTIONS = (0.04, 0.1), (0.5, 1.2)


@dataclass(frozen=True)
class CatchlightOverlay:
    """The change of one eye: an sRGB value v from 0 to 1 becomes 1 − (1 − v × attenuation) × (1 − opacity)."""

    to_patch: Transform  # from the photo
    layers: Floats  # (IRIS_PATCH_EDGE, IRIS_PATCH_EDGE, 2): 1 − attenuation, and opacity


def extract_catchlight(eye: Eye) -> Floats:
    """Return the opacity of white, from 0 to 1, that explains the small bright details of the iris."""
    iris = _remove_reflections(eye)
    opacity = (eye.lightness - iris) / np.maximum(1 - iris, f32(0.05))
    return to_float32(opacity * apply_smoothstep(opacity, *OPACITY_RAMP) * eye.iris_mask * eye.confidence)


def select_typical_catchlight(catchlights: Sequence[Floats]) -> Floats:
    """Return the one of `catchlights` that correlates best with all of them. Their mean would be blurred."""
    blurred = np.array([blur_image(catchlight, COMPARISON_SIGMA).ravel() for catchlight in catchlights])
    directions = blurred / (np.linalg.norm(blurred, axis=1, keepdims=True) + 0.1)
    return catchlights[int(np.argmax(np.einsum("ni,i->n", directions, directions.mean(axis=0))))]


def create_overlays(eyes: Sequence[Eye], catchlight: Floats, resolution: float) -> list[CatchlightOverlay]:
    """Return overlays that replace the reflections in `eyes` by `catchlight`, at `resolution` photo pixels each."""
    confidence = min(eye.confidence for eye in eyes)  # a catchlight in one eye alone looks like a squint
    if not (confidence and catchlight.any()):
        return []
    overlays = []
    for eye in eyes:
        removal = (1 - _remove_reflections(eye) / np.maximum(eye.lightness, f32(1e-3))) * apply_smoothstep(
            extract_catchlight(eye), 0, OPACITY_RAMP[0]
        )
        mean_opacity = (catchlight * eye.iris_mask).sum() / (eye.iris_mask.sum() + 1)
        scale = min(1, float(np.interp(resolution, RESOLUTIONS, MAX_MEAN_OPACITIES) / (mean_opacity + 1e-6)))
        layers = to_float32(np.dstack([removal, scale * catchlight])) * (confidence * eye.iris_mask)[..., None]
        overlays.append(CatchlightOverlay(eye.to_patch, blur_image(to_float32(layers), ANTIALIAS_SIGMA / resolution)))
    return overlays


def _remove_reflections(eye: Eye) -> Floats:
    footprint = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (MAX_CATCHLIGHT_WIDTH, MAX_CATCHLIGHT_WIDTH))
    return to_float32(cv2.morphologyEx(eye.lightness, cv2.MORPH_OPEN, footprint))
