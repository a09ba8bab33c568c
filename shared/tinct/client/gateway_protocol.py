"""The interface through which `Client` calls a gateway."""

from collections.abc import Iterator
from typing import Protocol

from tinct.rpc.call_context import CallContext
from tinct.v1 import gateway_pb2 as v1


class Gateway(Protocol):
    """The gateway's RPCs, in this process or over gRPC."""

    def suggest_looks(
        self, request: v1.SuggestLooksRequest, call: CallContext
    ) -> Iterator[v1.SuggestLooksResponse]: ...
    def apply_look(self, request: v1.ApplyLookRequest, call: CallContext) -> v1.ApplyLookResponse: ...
    def export_lut(self, request: v1.ExportLutRequest, call: CallContext) -> v1.ExportLutResponse: ...
    def stylize_portrait(self, request: v1.StylizePortraitRequest, call: CallContext) -> v1.StylizePortraitResponse: ...
    def list_styles(self, request: v1.ListStylesRequest, call: CallContext) -> v1.ListStylesResponse: ...
    def list_collections(self, request: v1.ListCollectionsRequest, call: CallContext) -> v1.ListCollectionsResponse: ...
