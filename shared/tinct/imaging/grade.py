"""The parameters of a style's colour map. Catalog format 2 and recipe format 2 freeze their layout and ranges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tinct.runtime.array_types import Doubles, Flags
from tinct.v1 import look_pb2

CURVE_KNOTS = np.linspace(0, 1, 17)  # the input L of each value of `tone_curve`
BAND_HUES = np.radians(np.arange(0, 360, 45))  # the CIELab hue at the centre of each band
BAND_DIRECTIONS = np.stack([np.cos(BAND_HUES), np.sin(BAND_HUES)])  # (2, 8) unit vectors in (a, b)
WARM_AXIS = np.array([np.cos(np.radians(74)), np.sin(np.radians(74))])  # the daylight locus, from blue to amber
TINT_AXIS = np.array([WARM_AXIS[1], -WARM_AXIS[0]])  # from green to magenta
GRADE_DECIMALS = 4  # keeps a recipe's JSON short, and is far below one 8-bit level

# The length and the valid range of each array field of the `Grade` message, in the order of a row.
ARRAY_FIELDS = {
    "tone_curve": (17, 0, 1),
    "tints": (6, -50, 50),
    "hue_shifts": (8, -90, 90),
    "chroma_gains": (8, 0, 4),
    "lightness_shifts": (8, -1, 1),
}
VIBRANCE_RANGE = -1.0, 1.0  # within it, output chroma is monotonic in input chroma
GRADE_WIDTH = sum(length for length, _, _ in ARRAY_FIELDS.values()) + 1


@dataclass(frozen=True)
class Grade:
    """One grade or, with a leading axis on every array, a batch. look.proto documents each parameter."""

    tone_curve: Doubles  # (17,) output L at CURVE_KNOTS, non-decreasing, in 0..1
    tints: Doubles  # (3, 2) the (a, b) added to shadows, midtones and highlights
    hue_shifts: Doubles  # (8,) degrees
    chroma_gains: Doubles  # (8,)
    lightness_shifts: Doubles  # (8,) L, in 0..1, per 100 units of chroma
    vibrance: Doubles  # ()

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(np.asarray(array[index]) for array in vars(self).values()))

    @property
    def is_monochrome(self) -> Flags:
        """For each grade, whether it discards the input's chroma."""
        return np.asarray(~self.chroma_gains.any(axis=-1))

    def to_rows(self) -> Doubles:
        """Return (..., GRADE_WIDTH) rows of the fields, in their order of declaration."""
        return np.concatenate([array.reshape(*self.vibrance.shape, -1) for array in vars(self).values()], axis=-1)

    @classmethod
    def from_rows(cls, rows: NDArray[np.floating]) -> Self:
        """Return the grades in (..., GRADE_WIDTH) `rows`; the inverse of `to_rows`."""
        ends = np.cumsum([length for length, _, _ in ARRAY_FIELDS.values()])
        curve, tints, hues, gains, lightness, vibrance = np.split(rows.astype(np.float64), ends, axis=-1)
        return cls(curve, tints.reshape(*rows.shape[:-1], 3, 2), hues, gains, lightness, vibrance[..., 0])

    def round_parameters(self) -> Self:
        """Return the grades rounded to `GRADE_DECIMALS`."""
        return self.from_rows(self.to_rows().round(GRADE_DECIMALS) + 0.0)  # adding 0.0 normalises -0.0

    def to_message(self) -> look_pb2.Grade:
        """Return a single grade as a protobuf message."""
        arrays = {name: getattr(self, name).ravel().tolist() for name in ARRAY_FIELDS}
        return look_pb2.Grade(**arrays, vibrance=float(self.vibrance))

    @classmethod
    def from_messages(cls, messages: Sequence[look_pb2.Grade]) -> Self:
        """Return a batch with one entry for each of `messages`, which are not validated."""
        rows = [
            [*grade.tone_curve, *grade.tints, *grade.hue_shifts, *grade.chroma_gains, *grade.lightness_shifts]
            for grade in messages
        ]
        return cls.from_rows(np.column_stack([rows, [grade.vibrance for grade in messages]]))


IDENTITY_GRADE = Grade(CURVE_KNOTS, np.zeros((3, 2)), np.zeros(8), np.ones(8), np.zeros(8), np.zeros(()))


def convert_matrices_to_bands(matrices: Doubles) -> tuple[Doubles, Doubles]:
    """Return the hue shifts and chroma gains, each (k, 8), that equal the (k, 2, 2) linear maps of (a, b)."""
    mapped = matrices @ BAND_DIRECTIONS
    factors = (mapped[:, 0] + 1j * mapped[:, 1]) * np.exp(-1j * BAND_HUES)
    return np.where(factors == 0, 0, np.degrees(np.angle(factors))), np.abs(factors)


def compute_band_vectors(grades: Grade) -> Doubles:
    """Return the output (a, b), (k, 2, 8), for the unit vector at the centre of each band."""
    hues = BAND_HUES + np.radians(grades.hue_shifts)
    return np.stack([grades.chroma_gains * np.cos(hues), grades.chroma_gains * np.sin(hues)], axis=-2)
