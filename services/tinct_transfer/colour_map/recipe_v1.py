"""Recipe format 1: a parametric tone curve and an affine map of (a, b)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tinct.errors import create_field_error
from tinct.rpc import request_validation
from tinct.runtime.array_types import Doubles, Flags
from tinct.v1 import look_pb2
from tinct.v1.photo_pb2 import METHOD_NATURAL, METHOD_PAPER, METHOD_UNSPECIFIED

MIN_CURVE_WIDTH, MAX_CURVE_WIDTH = 0.02, 20.0  # δ in Eq. 4: from nearly a step to nearly the identity
MIN_INPUT_RANGE = 0.001  # input_white − input_black, by which the stretch divides
MAX_MATRIX_ELEMENT, MAX_OFFSET_ELEMENT = 100, 10_000  # magnitudes that keep float32 evaluation finite


@dataclass(frozen=True)
class RecipeV1:
    """One recipe or, with a leading axis on every array, a batch. look.proto documents each parameter."""

    is_natural: bool  # False for the paper method
    input_levels: Doubles  # (2,) black and white points, L in 0..1
    curve_parameters: Doubles  # (2,) m and δ of Eq. 4
    output_levels: Doubles  # (2,) black and white points, L in 0..1
    chroma_matrix: Doubles  # (2, 2), applied to (a, b)
    chroma_offset: Doubles  # (2,) in CIELab units
    skin_protection: Doubles  # () in 0..1

    def __getitem__(self, index: Any) -> Self:
        return type(self)(
            self.is_natural,
            self.input_levels[index],
            self.curve_parameters[index],
            self.output_levels[index],
            self.chroma_matrix[index],
            self.chroma_offset[index],
            self.skin_protection[index],
        )

    @property
    def is_monochrome(self) -> Flags:
        """For each recipe, whether `chroma_matrix` is zero, which discards the input's chroma."""
        return np.asarray(~self.chroma_matrix.any(axis=(-2, -1)))

    def to_message(self) -> look_pb2.Recipe:
        """Return a single recipe as a protobuf message."""
        return look_pb2.Recipe(
            version=1,
            method=METHOD_NATURAL if self.is_natural else METHOD_PAPER,
            input_black=self.input_levels[0],
            input_white=self.input_levels[1],
            curve_midpoint=self.curve_parameters[0],
            curve_width=self.curve_parameters[1],
            output_black=self.output_levels[0],
            output_white=self.output_levels[1],
            chroma_matrix=self.chroma_matrix.ravel().tolist(),
            chroma_offset=self.chroma_offset.tolist(),
            skin_protection=float(self.skin_protection),
        )

    @classmethod
    def from_message(cls, message: look_pb2.Recipe) -> Self:
        """Validate and convert `message`. Raise INVALID_FIELD for a field that is missing or out of range."""
        if message.method == METHOD_UNSPECIFIED:
            raise create_field_error("recipe.method", "is missing")

        def get_scalar(field: str, low: float, high: float) -> float:
            return request_validation.get_field_in_range(message, field, low, high, path_prefix="recipe.")

        def get_array(field: str, length: int, limit: int) -> Doubles:
            values = request_validation.get_array_field(message, field, length, -limit, limit, path_prefix="recipe.")
            return np.array(values)

        input_black, output_black = get_scalar("input_black", 0, 1), get_scalar("output_black", 0, 1)
        return cls(
            is_natural=not request_validation.is_paper_method(message),
            input_levels=np.array([input_black, get_scalar("input_white", input_black + MIN_INPUT_RANGE, 1)]),
            curve_parameters=np.array(
                [get_scalar("curve_midpoint", 0, 1), get_scalar("curve_width", MIN_CURVE_WIDTH, MAX_CURVE_WIDTH)]
            ),
            output_levels=np.array([output_black, get_scalar("output_white", output_black, 1)]),
            chroma_matrix=get_array("chroma_matrix", 4, MAX_MATRIX_ELEMENT).reshape(2, 2),
            chroma_offset=get_array("chroma_offset", 2, MAX_OFFSET_ELEMENT),
            skin_protection=np.array(get_scalar("skin_protection", 0, 1)),
        )
