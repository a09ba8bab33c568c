from tinct.v1 import feature_pb2 as _feature_pb2
from tinct.v1 import look_pb2 as _look_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ShortlistRequest(_message.Message):
    __slots__ = ("embedding", "tags", "exclude_style_ids", "include_presets", "additional_embeddings")
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_STYLE_IDS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_PRESETS_FIELD_NUMBER: _ClassVar[int]
    ADDITIONAL_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    embedding: _feature_pb2.Embedding
    tags: _containers.RepeatedScalarFieldContainer[str]
    exclude_style_ids: _containers.RepeatedScalarFieldContainer[str]
    include_presets: bool
    additional_embeddings: _containers.RepeatedCompositeFieldContainer[_feature_pb2.Embedding]
    def __init__(self, embedding: _Optional[_Union[_feature_pb2.Embedding, _Mapping]] = ..., tags: _Optional[_Iterable[str]] = ..., exclude_style_ids: _Optional[_Iterable[str]] = ..., include_presets: _Optional[bool] = ..., additional_embeddings: _Optional[_Iterable[_Union[_feature_pb2.Embedding, _Mapping]]] = ...) -> None: ...

class ShortlistResponse(_message.Message):
    __slots__ = ("styles", "catalog_version", "excluded_styles")
    STYLES_FIELD_NUMBER: _ClassVar[int]
    CATALOG_VERSION_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_STYLES_FIELD_NUMBER: _ClassVar[int]
    styles: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    catalog_version: str
    excluded_styles: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    def __init__(self, styles: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ..., catalog_version: _Optional[str] = ..., excluded_styles: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ...) -> None: ...

class GetStyleRequest(_message.Message):
    __slots__ = ("style_id",)
    STYLE_ID_FIELD_NUMBER: _ClassVar[int]
    style_id: str
    def __init__(self, style_id: _Optional[str] = ...) -> None: ...

class GetStyleResponse(_message.Message):
    __slots__ = ("style", "catalog_version")
    STYLE_FIELD_NUMBER: _ClassVar[int]
    CATALOG_VERSION_FIELD_NUMBER: _ClassVar[int]
    style: _look_pb2.Style
    catalog_version: str
    def __init__(self, style: _Optional[_Union[_look_pb2.Style, _Mapping]] = ..., catalog_version: _Optional[str] = ...) -> None: ...

class FindStylesRequest(_message.Message):
    __slots__ = ("tags", "include_presets")
    TAGS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_PRESETS_FIELD_NUMBER: _ClassVar[int]
    tags: _containers.RepeatedScalarFieldContainer[str]
    include_presets: bool
    def __init__(self, tags: _Optional[_Iterable[str]] = ..., include_presets: _Optional[bool] = ...) -> None: ...

class FindStylesResponse(_message.Message):
    __slots__ = ("styles", "catalog_version")
    STYLES_FIELD_NUMBER: _ClassVar[int]
    CATALOG_VERSION_FIELD_NUMBER: _ClassVar[int]
    styles: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    catalog_version: str
    def __init__(self, styles: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ..., catalog_version: _Optional[str] = ...) -> None: ...
