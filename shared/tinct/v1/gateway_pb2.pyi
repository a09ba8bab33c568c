from tinct.v1 import look_pb2 as _look_pb2
from tinct.v1 import photo_pb2 as _photo_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Background(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BACKGROUND_UNSPECIFIED: _ClassVar[Background]
    BACKGROUND_COLLECTION: _ClassVar[Background]
    BACKGROUND_KEEP: _ClassVar[Background]
    BACKGROUND_TRANSPARENT: _ClassVar[Background]
    BACKGROUND_COLOUR: _ClassVar[Background]

class Crop(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CROP_UNSPECIFIED: _ClassVar[Crop]
    CROP_NONE: _ClassVar[Crop]
    CROP_HEADSHOT: _ClassVar[Crop]
BACKGROUND_UNSPECIFIED: Background
BACKGROUND_COLLECTION: Background
BACKGROUND_KEEP: Background
BACKGROUND_TRANSPARENT: Background
BACKGROUND_COLOUR: Background
CROP_UNSPECIFIED: Crop
CROP_NONE: Crop
CROP_HEADSHOT: Crop

class Provenance(_message.Message):
    __slots__ = ("catalog_version", "tracks")
    class TracksEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CATALOG_VERSION_FIELD_NUMBER: _ClassVar[int]
    TRACKS_FIELD_NUMBER: _ClassVar[int]
    catalog_version: str
    tracks: _containers.ScalarMap[str, str]
    def __init__(self, catalog_version: _Optional[str] = ..., tracks: _Optional[_Mapping[str, str]] = ...) -> None: ...

class SuggestLooksRequest(_message.Message):
    __slots__ = ("photo", "count", "method", "strength", "output", "tags", "exclude_style_ids", "max_recipe_version", "correct")
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_STYLE_IDS_FIELD_NUMBER: _ClassVar[int]
    MAX_RECIPE_VERSION_FIELD_NUMBER: _ClassVar[int]
    CORRECT_FIELD_NUMBER: _ClassVar[int]
    photo: bytes
    count: int
    method: _photo_pb2.Method
    strength: float
    output: _photo_pb2.Output
    tags: _containers.RepeatedScalarFieldContainer[str]
    exclude_style_ids: _containers.RepeatedScalarFieldContainer[str]
    max_recipe_version: int
    correct: bool
    def __init__(self, photo: _Optional[bytes] = ..., count: _Optional[int] = ..., method: _Optional[_Union[_photo_pb2.Method, str]] = ..., strength: _Optional[float] = ..., output: _Optional[_Union[_photo_pb2.Output, _Mapping]] = ..., tags: _Optional[_Iterable[str]] = ..., exclude_style_ids: _Optional[_Iterable[str]] = ..., max_recipe_version: _Optional[int] = ..., correct: _Optional[bool] = ...) -> None: ...

class SuggestLooksResponse(_message.Message):
    __slots__ = ("look", "degraded", "provenance")
    LOOK_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    look: _look_pb2.Look
    degraded: bool
    provenance: Provenance
    def __init__(self, look: _Optional[_Union[_look_pb2.Look, _Mapping]] = ..., degraded: _Optional[bool] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ...) -> None: ...

class ApplyLookRequest(_message.Message):
    __slots__ = ("photo", "style_id", "reference", "recipe", "references", "method", "strength", "output", "max_recipe_version", "correct")
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    STYLE_ID_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    MAX_RECIPE_VERSION_FIELD_NUMBER: _ClassVar[int]
    CORRECT_FIELD_NUMBER: _ClassVar[int]
    photo: bytes
    style_id: str
    reference: bytes
    recipe: _look_pb2.Recipe
    references: PhotoList
    method: _photo_pb2.Method
    strength: float
    output: _photo_pb2.Output
    max_recipe_version: int
    correct: bool
    def __init__(self, photo: _Optional[bytes] = ..., style_id: _Optional[str] = ..., reference: _Optional[bytes] = ..., recipe: _Optional[_Union[_look_pb2.Recipe, _Mapping]] = ..., references: _Optional[_Union[PhotoList, _Mapping]] = ..., method: _Optional[_Union[_photo_pb2.Method, str]] = ..., strength: _Optional[float] = ..., output: _Optional[_Union[_photo_pb2.Output, _Mapping]] = ..., max_recipe_version: _Optional[int] = ..., correct: _Optional[bool] = ...) -> None: ...

class PhotoList(_message.Message):
    __slots__ = ("photos",)
    PHOTOS_FIELD_NUMBER: _ClassVar[int]
    photos: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, photos: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ApplyLookResponse(_message.Message):
    __slots__ = ("look", "provenance")
    LOOK_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    look: _look_pb2.Look
    provenance: Provenance
    def __init__(self, look: _Optional[_Union[_look_pb2.Look, _Mapping]] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ...) -> None: ...

class SuggestAlbumLooksRequest(_message.Message):
    __slots__ = ("photos", "count", "strength", "output", "tags", "exclude_style_ids", "correct", "plan", "plan_only")
    PHOTOS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_STYLE_IDS_FIELD_NUMBER: _ClassVar[int]
    CORRECT_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    PLAN_ONLY_FIELD_NUMBER: _ClassVar[int]
    photos: _containers.RepeatedScalarFieldContainer[bytes]
    count: int
    strength: float
    output: _photo_pb2.Output
    tags: _containers.RepeatedScalarFieldContainer[str]
    exclude_style_ids: _containers.RepeatedScalarFieldContainer[str]
    correct: bool
    plan: AlbumPlan
    plan_only: bool
    def __init__(self, photos: _Optional[_Iterable[bytes]] = ..., count: _Optional[int] = ..., strength: _Optional[float] = ..., output: _Optional[_Union[_photo_pb2.Output, _Mapping]] = ..., tags: _Optional[_Iterable[str]] = ..., exclude_style_ids: _Optional[_Iterable[str]] = ..., correct: _Optional[bool] = ..., plan: _Optional[_Union[AlbumPlan, _Mapping]] = ..., plan_only: _Optional[bool] = ...) -> None: ...

class AlbumPlan(_message.Message):
    __slots__ = ("style_ids", "anchors")
    STYLE_IDS_FIELD_NUMBER: _ClassVar[int]
    ANCHORS_FIELD_NUMBER: _ClassVar[int]
    style_ids: _containers.RepeatedScalarFieldContainer[str]
    anchors: _containers.RepeatedCompositeFieldContainer[AlbumAnchor]
    def __init__(self, style_ids: _Optional[_Iterable[str]] = ..., anchors: _Optional[_Iterable[_Union[AlbumAnchor, _Mapping]]] = ...) -> None: ...

class AlbumAnchor(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class SuggestAlbumLooksResponse(_message.Message):
    __slots__ = ("plan", "look", "photo_index", "degraded", "provenance")
    PLAN_FIELD_NUMBER: _ClassVar[int]
    LOOK_FIELD_NUMBER: _ClassVar[int]
    PHOTO_INDEX_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    plan: AlbumPlan
    look: _look_pb2.Look
    photo_index: int
    degraded: bool
    provenance: Provenance
    def __init__(self, plan: _Optional[_Union[AlbumPlan, _Mapping]] = ..., look: _Optional[_Union[_look_pb2.Look, _Mapping]] = ..., photo_index: _Optional[int] = ..., degraded: _Optional[bool] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ...) -> None: ...

class CreateRecipeRequest(_message.Message):
    __slots__ = ("lut", "before", "after")
    LUT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    lut: bytes
    before: bytes
    after: bytes
    def __init__(self, lut: _Optional[bytes] = ..., before: _Optional[bytes] = ..., after: _Optional[bytes] = ...) -> None: ...

class CreateRecipeResponse(_message.Message):
    __slots__ = ("recipe", "provenance")
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    recipe: _look_pb2.Recipe
    provenance: Provenance
    def __init__(self, recipe: _Optional[_Union[_look_pb2.Recipe, _Mapping]] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ...) -> None: ...

class ExportLutRequest(_message.Message):
    __slots__ = ("recipe", "size", "strength")
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    recipe: _look_pb2.Recipe
    size: int
    strength: float
    def __init__(self, recipe: _Optional[_Union[_look_pb2.Recipe, _Mapping]] = ..., size: _Optional[int] = ..., strength: _Optional[float] = ...) -> None: ...

class ExportLutResponse(_message.Message):
    __slots__ = ("cube", "provenance")
    CUBE_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    cube: str
    provenance: Provenance
    def __init__(self, cube: _Optional[str] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ...) -> None: ...

class StylizePortraitRequest(_message.Message):
    __slots__ = ("photo", "collection", "background", "face", "method", "strength", "output", "explain", "background_colour", "crop", "aspect_ratio")
    PHOTO_FIELD_NUMBER: _ClassVar[int]
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_FIELD_NUMBER: _ClassVar[int]
    FACE_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_COLOUR_FIELD_NUMBER: _ClassVar[int]
    CROP_FIELD_NUMBER: _ClassVar[int]
    ASPECT_RATIO_FIELD_NUMBER: _ClassVar[int]
    photo: bytes
    collection: str
    background: Background
    face: int
    method: _photo_pb2.Method
    strength: float
    output: _photo_pb2.Output
    explain: bool
    background_colour: str
    crop: Crop
    aspect_ratio: str
    def __init__(self, photo: _Optional[bytes] = ..., collection: _Optional[str] = ..., background: _Optional[_Union[Background, str]] = ..., face: _Optional[int] = ..., method: _Optional[_Union[_photo_pb2.Method, str]] = ..., strength: _Optional[float] = ..., output: _Optional[_Union[_photo_pb2.Output, _Mapping]] = ..., explain: _Optional[bool] = ..., background_colour: _Optional[str] = ..., crop: _Optional[_Union[Crop, str]] = ..., aspect_ratio: _Optional[str] = ...) -> None: ...

class StylizePortraitResponse(_message.Message):
    __slots__ = ("image", "subject", "explanation", "provenance", "matte_confidence")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    MATTE_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    image: _photo_pb2.Image
    subject: _photo_pb2.Box
    explanation: _photo_pb2.Image
    provenance: Provenance
    matte_confidence: float
    def __init__(self, image: _Optional[_Union[_photo_pb2.Image, _Mapping]] = ..., subject: _Optional[_Union[_photo_pb2.Box, _Mapping]] = ..., explanation: _Optional[_Union[_photo_pb2.Image, _Mapping]] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ..., matte_confidence: _Optional[float] = ...) -> None: ...

class ListStylesRequest(_message.Message):
    __slots__ = ("tags", "max_recipe_version")
    TAGS_FIELD_NUMBER: _ClassVar[int]
    MAX_RECIPE_VERSION_FIELD_NUMBER: _ClassVar[int]
    tags: _containers.RepeatedScalarFieldContainer[str]
    max_recipe_version: int
    def __init__(self, tags: _Optional[_Iterable[str]] = ..., max_recipe_version: _Optional[int] = ...) -> None: ...

class ListStylesResponse(_message.Message):
    __slots__ = ("styles", "provenance")
    STYLES_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    styles: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    provenance: Provenance
    def __init__(self, styles: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ...) -> None: ...

class ListCollectionsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Collection(_message.Message):
    __slots__ = ("name", "exemplar_count", "monochrome")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXEMPLAR_COUNT_FIELD_NUMBER: _ClassVar[int]
    MONOCHROME_FIELD_NUMBER: _ClassVar[int]
    name: str
    exemplar_count: int
    monochrome: bool
    def __init__(self, name: _Optional[str] = ..., exemplar_count: _Optional[int] = ..., monochrome: _Optional[bool] = ...) -> None: ...

class ListCollectionsResponse(_message.Message):
    __slots__ = ("collections", "provenance")
    COLLECTIONS_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    collections: _containers.RepeatedCompositeFieldContainer[Collection]
    provenance: Provenance
    def __init__(self, collections: _Optional[_Iterable[_Union[Collection, _Mapping]]] = ..., provenance: _Optional[_Union[Provenance, _Mapping]] = ...) -> None: ...
