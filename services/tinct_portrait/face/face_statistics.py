"""Summary statistics of the exposure, colour and resolution of a face."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from tinct.runtime.array_types import Floats
from tinct_portrait.face.aligned_face import AlignedFace, compute_relative_chroma
from tinct_portrait.face.landmarks import EYES
from tinct_portrait.imaging.filters import to_float32

TINT_KNOTS = np.linspace(0, 1, 9)  # the values of L at which a monochrome tint is sampled
STATISTICS_ROW_LENGTH = 11 + 2 * len(TINT_KNOTS)
MAX_MONOCHROME_SPREAD = 1.5  # in CIELab units; allows JPEG noise and stains, while a colour photo has 3 or more
SCLERA_CHROMA_QUANTILE = 0.1  # low, because contamination by the eyelids only increases a and b
HIGHLIGHT_QUANTILE = 0.995  # excludes isolated specular pixels
CHROMA_SPREAD_QUANTILE = 0.8  # ignores small coloured regions of a monochrome print


@dataclass(frozen=True)
class FaceStatistics:
    """Statistics of one aligned face. A colour is L (0 to 1), then a and b from `compute_relative_chroma`.

    The field order is the stored row order of collection format 1, and must not change.
    """

    skin_colour: Floats  # (3,), of the cheeks
    sclera_colour: Floats  # (3,)
    face_lightness: float  # the mean L of the whole face
    eye_lightness: float  # the mean L of the eye openings, including the irises
    highlight_lightness: float  # the `HIGHLIGHT_QUANTILE` of the face's L
    chroma_spread: float  # the `CHROMA_SPREAD_QUANTILE` of the distance of a and b from `tint`
    resolution: float  # photo pixels per frame pixel
    tint: Floats  # (2, len(TINT_KNOTS)): a and b as functions of L

    @property
    def monochrome(self) -> bool:
        """Whether the chroma of the photo is a function of its lightness alone."""
        return self.chroma_spread < MAX_MONOCHROME_SPREAD

    @classmethod
    def from_aligned_face(cls, aligned_face: AlignedFace, person_mask: Floats) -> Self:
        """Compute the statistics of `aligned_face`, given its `person_mask` (h, w) from 0 to 1."""
        face_lab = _select_pixels(aligned_face, aligned_face.draw_hull_mask(aligned_face.landmarks), 2)
        eye_lab = _select_pixels(
            aligned_face, aligned_face.draw_hull_mask(*(aligned_face.landmarks[eye] for eye in EYES)), 1
        )
        sclera_lab = eye_lab[:, np.argsort(eye_lab[0])[3 * eye_lab.shape[1] // 4 : 19 * eye_lab.shape[1] // 20 + 1]]
        person_lab = np.hstack([face_lab[:, ::8], _select_pixels(aligned_face, person_mask, 8)])
        tint = _fit_tint(person_lab)
        chroma_residuals = person_lab[1:] - [np.interp(person_lab[0], TINT_KNOTS, channel) for channel in tint]
        return cls(
            _summarise_colour(_select_pixels(aligned_face, aligned_face.draw_cheek_mask(), 2)),
            _summarise_colour(sclera_lab, SCLERA_CHROMA_QUANTILE),
            float(face_lab[0].mean()),
            float(eye_lab[0].mean()),
            float(np.quantile(face_lab[0], HIGHLIGHT_QUANTILE)),
            float(np.quantile(np.hypot(*chroma_residuals), CHROMA_SPREAD_QUANTILE)),
            aligned_face.resolution,
            tint,
        )

    def to_row(self) -> Floats:
        """Return the fields as one row of shape (STATISTICS_ROW_LENGTH,)."""
        return to_float32(np.concatenate([np.ravel(value) for value in astuple(self)]))

    @classmethod
    def from_row(cls, row: Floats) -> Self:
        """Return the statistics that `to_row` stored in `row`."""
        return cls(row[:3], row[3:6], *row[6:11].tolist(), row[11:].reshape(2, -1))  # type: ignore[call-arg]


def _select_pixels(aligned_face: AlignedFace, mask: Floats, stride: int) -> Floats:
    """Return the Lab (3, n) of the visible pixels in `mask`, or of all pixels if there are none."""
    strided = slice(None, None, stride)
    is_selected = mask[strided, strided] * aligned_face.visibility[strided, strided] > 0.9
    lab = aligned_face.lab[:, strided, strided]
    return lab[:, is_selected] if is_selected.any() else lab.reshape(3, -1)


def _summarise_colour(lab: Floats, chroma_quantile: float = 0.5) -> Floats:
    return to_float32([lab[0].mean(), *np.quantile(compute_relative_chroma(lab), chroma_quantile, axis=1)])


def _fit_tint(lab: Floats) -> Floats:
    """Fit a and b of `lab` (3, n) as piecewise linear functions of L, regularised where L has no samples."""
    hat_basis = np.maximum(1 - abs(lab[0] - TINT_KNOTS[:, None]) / TINT_KNOTS[1], 0)
    differences = np.diff(np.eye(len(TINT_KNOTS)), axis=0)
    return to_float32(np.linalg.solve(hat_basis @ hat_basis.T + differences.T @ differences, hat_basis @ lab[1:].T).T)
