from tinct.v1 import photo_pb2 as _photo_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Statistics(_message.Message):
    __slots__ = ("chroma_mean", "chroma_covariance", "luminance", "black", "white")
    CHROMA_MEAN_FIELD_NUMBER: _ClassVar[int]
    CHROMA_COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    LUMINANCE_FIELD_NUMBER: _ClassVar[int]
    BLACK_FIELD_NUMBER: _ClassVar[int]
    WHITE_FIELD_NUMBER: _ClassVar[int]
    chroma_mean: _containers.RepeatedScalarFieldContainer[float]
    chroma_covariance: _containers.RepeatedScalarFieldContainer[float]
    luminance: _containers.RepeatedScalarFieldContainer[float]
    black: float
    white: float
    def __init__(self, chroma_mean: _Optional[_Iterable[float]] = ..., chroma_covariance: _Optional[_Iterable[float]] = ..., luminance: _Optional[_Iterable[float]] = ..., black: _Optional[float] = ..., white: _Optional[float] = ...) -> None: ...

class Style(_message.Message):
    __slots__ = ("id", "name", "tags", "statistics", "grade", "is_preset", "table", "has_coarse_table", "boost")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    IS_PRESET_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    HAS_COARSE_TABLE_FIELD_NUMBER: _ClassVar[int]
    BOOST_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    statistics: Statistics
    grade: Grade
    is_preset: bool
    table: ColourTable
    has_coarse_table: bool
    boost: float
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., statistics: _Optional[_Union[Statistics, _Mapping]] = ..., grade: _Optional[_Union[Grade, _Mapping]] = ..., is_preset: _Optional[bool] = ..., table: _Optional[_Union[ColourTable, _Mapping]] = ..., has_coarse_table: _Optional[bool] = ..., boost: _Optional[float] = ...) -> None: ...

class ColourTable(_message.Message):
    __slots__ = ("size", "values")
    SIZE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    size: int
    values: bytes
    def __init__(self, size: _Optional[int] = ..., values: _Optional[bytes] = ...) -> None: ...

class Correction(_message.Message):
    __slots__ = ("black_offset", "red_gain", "blue_gain", "exposure_stops", "shadow_lift_stops")
    BLACK_OFFSET_FIELD_NUMBER: _ClassVar[int]
    RED_GAIN_FIELD_NUMBER: _ClassVar[int]
    BLUE_GAIN_FIELD_NUMBER: _ClassVar[int]
    EXPOSURE_STOPS_FIELD_NUMBER: _ClassVar[int]
    SHADOW_LIFT_STOPS_FIELD_NUMBER: _ClassVar[int]
    black_offset: float
    red_gain: float
    blue_gain: float
    exposure_stops: float
    shadow_lift_stops: float
    def __init__(self, black_offset: _Optional[float] = ..., red_gain: _Optional[float] = ..., blue_gain: _Optional[float] = ..., exposure_stops: _Optional[float] = ..., shadow_lift_stops: _Optional[float] = ...) -> None: ...

class Grade(_message.Message):
    __slots__ = ("tone_curve", "tints", "hue_shifts", "chroma_gains", "lightness_shifts", "vibrance")
    TONE_CURVE_FIELD_NUMBER: _ClassVar[int]
    TINTS_FIELD_NUMBER: _ClassVar[int]
    HUE_SHIFTS_FIELD_NUMBER: _ClassVar[int]
    CHROMA_GAINS_FIELD_NUMBER: _ClassVar[int]
    LIGHTNESS_SHIFTS_FIELD_NUMBER: _ClassVar[int]
    VIBRANCE_FIELD_NUMBER: _ClassVar[int]
    tone_curve: _containers.RepeatedScalarFieldContainer[float]
    tints: _containers.RepeatedScalarFieldContainer[float]
    hue_shifts: _containers.RepeatedScalarFieldContainer[float]
    chroma_gains: _containers.RepeatedScalarFieldContainer[float]
    lightness_shifts: _containers.RepeatedScalarFieldContainer[float]
    vibrance: float
    def __init__(self, tone_curve: _Optional[_Iterable[float]] = ..., tints: _Optional[_Iterable[float]] = ..., hue_shifts: _Optional[_Iterable[float]] = ..., chroma_gains: _Optional[_Iterable[float]] = ..., lightness_shifts: _Optional[_Iterable[float]] = ..., vibrance: _Optional[float] = ...) -> None: ...

class Recipe(_message.Message):
    __slots__ = ("version", "method", "input_black", "input_white", "curve_midpoint", "curve_width", "output_black", "output_white", "chroma_matrix", "chroma_offset", "skin_protection", "correction", "grade", "table")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    INPUT_BLACK_FIELD_NUMBER: _ClassVar[int]
    INPUT_WHITE_FIELD_NUMBER: _ClassVar[int]
    CURVE_MIDPOINT_FIELD_NUMBER: _ClassVar[int]
    CURVE_WIDTH_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BLACK_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_WHITE_FIELD_NUMBER: _ClassVar[int]
    CHROMA_MATRIX_FIELD_NUMBER: _ClassVar[int]
    CHROMA_OFFSET_FIELD_NUMBER: _ClassVar[int]
    SKIN_PROTECTION_FIELD_NUMBER: _ClassVar[int]
    CORRECTION_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    version: int
    method: _photo_pb2.Method
    input_black: float
    input_white: float
    curve_midpoint: float
    curve_width: float
    output_black: float
    output_white: float
    chroma_matrix: _containers.RepeatedScalarFieldContainer[float]
    chroma_offset: _containers.RepeatedScalarFieldContainer[float]
    skin_protection: float
    correction: Correction
    grade: Grade
    table: ColourTable
    def __init__(self, version: _Optional[int] = ..., method: _Optional[_Union[_photo_pb2.Method, str]] = ..., input_black: _Optional[float] = ..., input_white: _Optional[float] = ..., curve_midpoint: _Optional[float] = ..., curve_width: _Optional[float] = ..., output_black: _Optional[float] = ..., output_white: _Optional[float] = ..., chroma_matrix: _Optional[_Iterable[float]] = ..., chroma_offset: _Optional[_Iterable[float]] = ..., skin_protection: _Optional[float] = ..., correction: _Optional[_Union[Correction, _Mapping]] = ..., grade: _Optional[_Union[Grade, _Mapping]] = ..., table: _Optional[_Union[ColourTable, _Mapping]] = ...) -> None: ...

class Look(_message.Message):
    __slots__ = ("image", "recipe", "style_id", "name", "tags")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    STYLE_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    image: _photo_pb2.Image
    recipe: Recipe
    style_id: str
    name: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, image: _Optional[_Union[_photo_pb2.Image, _Mapping]] = ..., recipe: _Optional[_Union[Recipe, _Mapping]] = ..., style_id: _Optional[str] = ..., name: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ...) -> None: ...
