"""Measures of a photographer's style on one face: light direction, contrast in each band, tones and catchlight."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from tinct.runtime.array_types import Flags, Floats
from tinct_portrait.face.aligned_face import ALIGNED_STEP, MAP_STEP, AlignedFace, compute_log_luminance
from tinct_portrait.face.eyes import IRIS_PATCH_EDGE
from tinct_portrait.face.face_analysis import FaceAnalysis
from tinct_portrait.grading.catchlights import extract_catchlight, select_typical_catchlight
from tinct_portrait.grading.laplacian_stack import BAND_SIGMAS
from tinct_portrait.imaging.filters import blur_image, resize_image, to_float32
from tinct_portrait.imaging.geometry import get_frame_size

STYLE_ROW_LENGTH = 12
TONE_QUANTILES = (0.05, 0.95)
FACE_WINDOW = np.s_[192:512, 96:384]  # the part of an aligned face that holds the face and the support of its blurs
LOG_SHADING_RANGE = (-2.0, 1.2)  # relative to the cheeks; limits the influence of hair and specular highlights
LIGHT_RIDGE = (0.004, 0.004, 0.002, 1e-6)  # shrinks the fit towards even light where little skin is visible


@dataclass(frozen=True)
class StyleMeasurement:
    """Measures inside the outline of a face. L ranges from 0 to 1."""

    light: Floats  # (3,): the log luminance of skin is this times the surface normal, plus a constant
    band_contrasts: Floats  # (5,): the RMS of L in each band of `BAND_SIGMAS`
    shadow_lightness: float  # the first of `TONE_QUANTILES`
    skin_lightness: float
    highlight_lightness: float  # the second of `TONE_QUANTILES`
    sclera_lightness: float
    catchlight: Floats  # (IRIS_PATCH_EDGE, IRIS_PATCH_EDGE): the opacity of white over the iris; all 0 if unknown

    def to_row(self) -> Floats:
        """Return all but the catchlight as (STYLE_ROW_LENGTH,), in the stored order of collection format 2."""
        tones = self.shadow_lightness, self.skin_lightness, self.highlight_lightness, self.sclera_lightness
        return to_float32([*self.light, *self.band_contrasts, *tones])

    @classmethod
    def from_row(cls, row: Floats, catchlight: Floats) -> Self:
        """Return the measurement that `to_row` stored in `row`."""
        shadow, skin, highlight, sclera = row[8:].tolist()
        return cls(row[:3], row[3:8], shadow, skin, highlight, sclera, catchlight)


NO_CATCHLIGHT = np.zeros((IRIS_PATCH_EDGE, IRIS_PATCH_EDGE), np.float32)
# A typical unretouched face under even light: between the medians of 68 studio photos and of 64 casual ones.
NEUTRAL_MEASUREMENT = StyleMeasurement(
    light=to_float32([0, -0.2, 0.8]),
    band_contrasts=to_float32([0.013, 0.0135, 0.021, 0.031, 0.039]),
    shadow_lightness=0.30,
    skin_lightness=0.65,
    highlight_lightness=0.73,
    sclera_lightness=0.53,
    catchlight=NO_CATCHLIGHT,
)


def measure_style(analysis: FaceAnalysis) -> StyleMeasurement:
    """Return the measures of one exemplar."""
    lightness, face_mask = analysis.aligned_face.lab[0][FACE_WINDOW], draw_face_mask(analysis.aligned_face)
    shadow, highlight = np.quantile(lightness[face_mask], TONE_QUANTILES).tolist()
    return StyleMeasurement(
        fit_light(analysis.normals, *compute_shading(analysis)),
        measure_band_contrasts(to_float32(lightness), face_mask),
        shadow,
        analysis.skin.lightness,
        highlight,
        analysis.sclera_lightness,
        extract_catchlight(max(analysis.eyes, key=lambda eye: eye.confidence)),
    )


def combine_measurements(measurements: Sequence[StyleMeasurement]) -> StyleMeasurement:
    """Return the median of `measurements`, with the most typical of their catchlights."""
    row = to_float32(np.median([measurement.to_row() for measurement in measurements], axis=0))
    return StyleMeasurement.from_row(row, select_typical_catchlight([one.catchlight for one in measurements]))


def draw_face_mask(aligned_face: AlignedFace) -> Flags:
    """Return the outline of the landmarks within `FACE_WINDOW`, less what lies outside the photo if any is left."""
    outline = aligned_face.draw_hull_mask(aligned_face.landmarks)[FACE_WINDOW] > 0
    visible = outline & (aligned_face.visibility[FACE_WINDOW] > 0.5)
    return visible if visible.any() else np.ones_like(outline)


def measure_band_contrasts(lightness: Floats, mask: Flags) -> Floats:
    """Return the RMS (5,) inside `mask` of the difference-of-Gaussian bands of `lightness` at `ALIGNED_STEP`."""
    levels = [lightness[mask], *(blur_image(lightness, sigma / ALIGNED_STEP)[mask] for sigma in BAND_SIGMAS)]
    return to_float32([np.sqrt(np.mean(np.square(finer - coarser))) for finer, coarser in pairwise(levels)])


def compute_shading(analysis: FaceAnalysis) -> tuple[Floats, Floats]:
    """Return the skin's log luminance relative to the cheeks times its mask, and that mask, at `MAP_STEP`."""
    skin, size = analysis.skin, get_frame_size(MAP_STEP)
    shading = np.clip(skin.log_luminance_map - compute_log_luminance(to_float32(skin.lightness)), *LOG_SHADING_RANGE)
    return resize_image(shading * skin.core_mask, size), resize_image(skin.core_mask, size)


def fit_light(normals: Floats, weighted_shading: Floats, weight: Floats) -> Floats:
    """Return the coefficients (3,) of the first-order fit of the results of `compute_shading` to `normals`."""
    is_skin = weight > 0.01
    terms = np.vstack([normals[:, is_skin], np.ones(np.count_nonzero(is_skin))])
    total_weight = weight.sum() + 1
    gram = np.einsum("in,jn->ij", terms * weight[is_skin], terms) / total_weight
    moments = np.einsum("in,n->i", terms, weighted_shading[is_skin]) / total_weight
    return to_float32(np.linalg.solve(gram + np.diag(LIGHT_RIDGE), moments)[:3])
