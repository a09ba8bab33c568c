from tinct.v1 import gateway_pb2 as _gateway_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RestyleRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: _gateway_pb2.StylizePortraitRequest
    def __init__(self, request: _Optional[_Union[_gateway_pb2.StylizePortraitRequest, _Mapping]] = ...) -> None: ...

class RestyleResponse(_message.Message):
    __slots__ = ("response",)
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    response: _gateway_pb2.StylizePortraitResponse
    def __init__(self, response: _Optional[_Union[_gateway_pb2.StylizePortraitResponse, _Mapping]] = ...) -> None: ...

class FindCollectionsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FindCollectionsResponse(_message.Message):
    __slots__ = ("collections",)
    COLLECTIONS_FIELD_NUMBER: _ClassVar[int]
    collections: _containers.RepeatedCompositeFieldContainer[_gateway_pb2.Collection]
    def __init__(self, collections: _Optional[_Iterable[_Union[_gateway_pb2.Collection, _Mapping]]] = ...) -> None: ...
