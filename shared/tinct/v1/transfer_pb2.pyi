from tinct.v1 import gateway_pb2 as _gateway_pb2
from tinct.v1 import look_pb2 as _look_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ChooseLooksRequest(_message.Message):
    __slots__ = ("request", "shortlist", "excluded_styles", "album")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    SHORTLIST_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_STYLES_FIELD_NUMBER: _ClassVar[int]
    ALBUM_FIELD_NUMBER: _ClassVar[int]
    request: _gateway_pb2.SuggestLooksRequest
    shortlist: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    excluded_styles: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    album: _gateway_pb2.SuggestAlbumLooksRequest
    def __init__(self, request: _Optional[_Union[_gateway_pb2.SuggestLooksRequest, _Mapping]] = ..., shortlist: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ..., excluded_styles: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ..., album: _Optional[_Union[_gateway_pb2.SuggestAlbumLooksRequest, _Mapping]] = ...) -> None: ...

class ChooseLooksResponse(_message.Message):
    __slots__ = ("thumbnail", "look", "required_styles", "album_thumbnails", "album")
    THUMBNAIL_FIELD_NUMBER: _ClassVar[int]
    LOOK_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_STYLES_FIELD_NUMBER: _ClassVar[int]
    ALBUM_THUMBNAILS_FIELD_NUMBER: _ClassVar[int]
    ALBUM_FIELD_NUMBER: _ClassVar[int]
    thumbnail: bytes
    look: _look_pb2.Look
    required_styles: StyleIds
    album_thumbnails: _gateway_pb2.PhotoList
    album: _gateway_pb2.SuggestAlbumLooksResponse
    def __init__(self, thumbnail: _Optional[bytes] = ..., look: _Optional[_Union[_look_pb2.Look, _Mapping]] = ..., required_styles: _Optional[_Union[StyleIds, _Mapping]] = ..., album_thumbnails: _Optional[_Union[_gateway_pb2.PhotoList, _Mapping]] = ..., album: _Optional[_Union[_gateway_pb2.SuggestAlbumLooksResponse, _Mapping]] = ...) -> None: ...

class StyleIds(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class RenderLooksRequest(_message.Message):
    __slots__ = ("request", "shortlist", "excluded_styles")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    SHORTLIST_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_STYLES_FIELD_NUMBER: _ClassVar[int]
    request: _gateway_pb2.SuggestLooksRequest
    shortlist: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    excluded_styles: _containers.RepeatedCompositeFieldContainer[_look_pb2.Style]
    def __init__(self, request: _Optional[_Union[_gateway_pb2.SuggestLooksRequest, _Mapping]] = ..., shortlist: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ..., excluded_styles: _Optional[_Iterable[_Union[_look_pb2.Style, _Mapping]]] = ...) -> None: ...

class RenderLooksResponse(_message.Message):
    __slots__ = ("look",)
    LOOK_FIELD_NUMBER: _ClassVar[int]
    look: _look_pb2.Look
    def __init__(self, look: _Optional[_Union[_look_pb2.Look, _Mapping]] = ...) -> None: ...

class RenderLookRequest(_message.Message):
    __slots__ = ("request", "style")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    STYLE_FIELD_NUMBER: _ClassVar[int]
    request: _gateway_pb2.ApplyLookRequest
    style: _look_pb2.Style
    def __init__(self, request: _Optional[_Union[_gateway_pb2.ApplyLookRequest, _Mapping]] = ..., style: _Optional[_Union[_look_pb2.Style, _Mapping]] = ...) -> None: ...

class RenderLookResponse(_message.Message):
    __slots__ = ("look",)
    LOOK_FIELD_NUMBER: _ClassVar[int]
    look: _look_pb2.Look
    def __init__(self, look: _Optional[_Union[_look_pb2.Look, _Mapping]] = ...) -> None: ...

class ImportLookRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: _gateway_pb2.CreateRecipeRequest
    def __init__(self, request: _Optional[_Union[_gateway_pb2.CreateRecipeRequest, _Mapping]] = ...) -> None: ...

class ImportLookResponse(_message.Message):
    __slots__ = ("recipe",)
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    recipe: _look_pb2.Recipe
    def __init__(self, recipe: _Optional[_Union[_look_pb2.Recipe, _Mapping]] = ...) -> None: ...

class BakeLutRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: _gateway_pb2.ExportLutRequest
    def __init__(self, request: _Optional[_Union[_gateway_pb2.ExportLutRequest, _Mapping]] = ...) -> None: ...

class BakeLutResponse(_message.Message):
    __slots__ = ("cube",)
    CUBE_FIELD_NUMBER: _ClassVar[int]
    cube: str
    def __init__(self, cube: _Optional[str] = ...) -> None: ...
