"""Recipe format 2: a correction, then a grade, then an optional table."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tinct.errors import create_field_error
from tinct.imaging.colour_table import BYTES_PER_NODE, MAX_TABLE_SIZE, MIN_TABLE_SIZE, ColourTable
from tinct.imaging.grade import ARRAY_FIELDS, IDENTITY_GRADE, VIBRANCE_RANGE, Grade
from tinct.rpc.request_validation import get_array_field, get_field_in_range
from tinct.runtime.array_types import Flags
from tinct.v1 import look_pb2
from tinct.v1.photo_pb2 import METHOD_NATURAL
from tinct_transfer.colour_map.correction import PARAMETER_RANGES, Correction


@dataclass(frozen=True)
class RecipeV2:
    """One recipe or, with a batch of grades, a batch that shares one correction."""

    correction: Correction
    grade: Grade
    skin_protection: float = 1.0  # in 0..1
    tables: NDArray[np.object_] | None = None  # a ColourTable or None for each grade

    def __getitem__(self, index: Any) -> Self:
        tables = None if self.tables is None else np.asarray(self.tables[index], object)
        return replace(self, grade=self.grade[index], tables=tables)

    @classmethod
    def from_table(cls, table: ColourTable) -> Self:
        """Return the recipe that applies only `table`."""
        return cls(Correction(), IDENTITY_GRADE, skin_protection=0.0, tables=np.asarray(table, object))

    @property
    def table(self) -> ColourTable | None:
        """The table of a single recipe."""
        return None if self.tables is None else self.tables.item()

    @property
    def has_only_table(self) -> bool:
        """Whether a single recipe has a table, and a correction and a grade that change nothing."""
        is_identity = self.correction.is_identity and (self.grade.to_rows() == IDENTITY_GRADE.to_rows()).all()
        return bool(self.table and is_identity and not self.skin_protection)

    @property
    def is_natural(self) -> bool:
        """True, because the paper method has only format 1."""
        return True

    @property
    def is_monochrome(self) -> Flags:
        """For each recipe, whether it discards the input's chroma."""
        if self.tables is None:
            return self.grade.is_monochrome
        has_grey_table = [bool(table and table.is_monochrome) for table in self.tables.flat]
        return np.asarray(self.grade.is_monochrome | np.reshape(has_grey_table, self.tables.shape))

    def to_message(self) -> look_pb2.Recipe:
        """Return a single recipe as a protobuf message."""
        return look_pb2.Recipe(
            version=2,
            method=METHOD_NATURAL,
            skin_protection=self.skin_protection,
            correction=look_pb2.Correction(**asdict(self.correction)),
            grade=self.grade.to_message(),
            table=self.table.to_message() if self.table else None,
        )

    @classmethod
    def from_message(cls, message: look_pb2.Recipe) -> Self:
        """Validate and convert `message`. Raise INVALID_FIELD for a field that is missing or out of range."""
        if message.method != METHOD_NATURAL:
            raise create_field_error("recipe.method", "must be METHOD_NATURAL in version 2")
        parameters = {
            name: get_field_in_range(message.correction, name, *bounds, path_prefix="recipe.correction.")
            for name, bounds in PARAMETER_RANGES.items()
        }
        for name, (length, low, high) in ARRAY_FIELDS.items():
            get_array_field(message.grade, name, length, low, high, path_prefix="recipe.grade.")
        get_field_in_range(message.grade, "vibrance", *VIBRANCE_RANGE, path_prefix="recipe.grade.")
        grade = Grade.from_messages([message.grade])[0]
        if (np.diff(grade.tone_curve) < 0).any():
            raise create_field_error("recipe.grade.tone_curve", "must not decrease")
        skin_protection = get_field_in_range(message, "skin_protection", 0.0, 1.0, path_prefix="recipe.")
        tables = np.asarray(_parse_table(message.table), object) if message.HasField("table") else None
        return cls(Correction(**parameters), grade, skin_protection, tables)


def _parse_table(message: look_pb2.ColourTable) -> ColourTable:
    size = get_field_in_range(message, "size", MIN_TABLE_SIZE, MAX_TABLE_SIZE, path_prefix="recipe.table.")
    if (byte_count := len(message.values)) != (expected_count := BYTES_PER_NODE * size**3):
        raise create_field_error("recipe.table.values", f"must be {expected_count:,} bytes, not {byte_count:,}")
    return ColourTable.from_message(message)
