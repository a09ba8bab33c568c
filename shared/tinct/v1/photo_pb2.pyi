from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ImageFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    IMAGE_FORMAT_UNSPECIFIED: _ClassVar[ImageFormat]
    IMAGE_FORMAT_JPEG: _ClassVar[ImageFormat]
    IMAGE_FORMAT_PNG: _ClassVar[ImageFormat]
    IMAGE_FORMAT_WEBP: _ClassVar[ImageFormat]
    IMAGE_FORMAT_AVIF: _ClassVar[ImageFormat]
    IMAGE_FORMAT_HEIC: _ClassVar[ImageFormat]
    IMAGE_FORMAT_TIFF: _ClassVar[ImageFormat]

class Method(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    METHOD_UNSPECIFIED: _ClassVar[Method]
    METHOD_NATURAL: _ClassVar[Method]
    METHOD_PAPER: _ClassVar[Method]

class ColourSpace(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COLOUR_SPACE_UNSPECIFIED: _ClassVar[ColourSpace]
    COLOUR_SPACE_SRGB: _ClassVar[ColourSpace]
    COLOUR_SPACE_SOURCE: _ClassVar[ColourSpace]

class Metadata(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    METADATA_UNSPECIFIED: _ClassVar[Metadata]
    METADATA_CREDITS: _ClassVar[Metadata]
    METADATA_DESCRIPTIVE: _ClassVar[Metadata]
    METADATA_ALL: _ClassVar[Metadata]
IMAGE_FORMAT_UNSPECIFIED: ImageFormat
IMAGE_FORMAT_JPEG: ImageFormat
IMAGE_FORMAT_PNG: ImageFormat
IMAGE_FORMAT_WEBP: ImageFormat
IMAGE_FORMAT_AVIF: ImageFormat
IMAGE_FORMAT_HEIC: ImageFormat
IMAGE_FORMAT_TIFF: ImageFormat
METHOD_UNSPECIFIED: Method
METHOD_NATURAL: Method
METHOD_PAPER: Method
COLOUR_SPACE_UNSPECIFIED: ColourSpace
COLOUR_SPACE_SRGB: ColourSpace
COLOUR_SPACE_SOURCE: ColourSpace
METADATA_UNSPECIFIED: Metadata
METADATA_CREDITS: Metadata
METADATA_DESCRIPTIVE: Metadata
METADATA_ALL: Metadata

class Output(_message.Message):
    __slots__ = ("format", "quality", "max_edge_px", "colour_space", "metadata")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    QUALITY_FIELD_NUMBER: _ClassVar[int]
    MAX_EDGE_PX_FIELD_NUMBER: _ClassVar[int]
    COLOUR_SPACE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    format: ImageFormat
    quality: int
    max_edge_px: int
    colour_space: ColourSpace
    metadata: Metadata
    def __init__(self, format: _Optional[_Union[ImageFormat, str]] = ..., quality: _Optional[int] = ..., max_edge_px: _Optional[int] = ..., colour_space: _Optional[_Union[ColourSpace, str]] = ..., metadata: _Optional[_Union[Metadata, str]] = ...) -> None: ...

class Image(_message.Message):
    __slots__ = ("data", "format", "width_px", "height_px")
    DATA_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_PX_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    format: ImageFormat
    width_px: int
    height_px: int
    def __init__(self, data: _Optional[bytes] = ..., format: _Optional[_Union[ImageFormat, str]] = ..., width_px: _Optional[int] = ..., height_px: _Optional[int] = ...) -> None: ...

class Box(_message.Message):
    __slots__ = ("left_px", "top_px", "width_px", "height_px")
    LEFT_PX_FIELD_NUMBER: _ClassVar[int]
    TOP_PX_FIELD_NUMBER: _ClassVar[int]
    WIDTH_PX_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    left_px: int
    top_px: int
    width_px: int
    height_px: int
    def __init__(self, left_px: _Optional[int] = ..., top_px: _Optional[int] = ..., width_px: _Optional[int] = ..., height_px: _Optional[int] = ...) -> None: ...
