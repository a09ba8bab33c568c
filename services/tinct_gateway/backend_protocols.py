"""The interface of each backend, which both its service class and its gRPC client implement."""

from collections.abc import Iterator
from typing import Protocol

from tinct.rpc.call_context import CallContext
from tinct.v1 import feature_pb2 as feature
from tinct.v1 import portrait_pb2 as portrait
from tinct.v1 import selector_pb2 as selector
from tinct.v1 import transfer_pb2 as transfer


class FeatureBackend(Protocol):
    def embed(self, request: feature.EmbedRequest, call: CallContext) -> feature.EmbedResponse: ...


class SelectorBackend(Protocol):
    def shortlist(self, request: selector.ShortlistRequest, call: CallContext) -> selector.ShortlistResponse: ...
    def get_style(self, request: selector.GetStyleRequest, call: CallContext) -> selector.GetStyleResponse: ...
    def find_styles(self, request: selector.FindStylesRequest, call: CallContext) -> selector.FindStylesResponse: ...


class TransferBackend(Protocol):
    def choose_looks(
        self, requests: Iterator[transfer.ChooseLooksRequest], call: CallContext
    ) -> Iterator[transfer.ChooseLooksResponse]: ...
    def render_looks(
        self, request: transfer.RenderLooksRequest, call: CallContext
    ) -> Iterator[transfer.RenderLooksResponse]: ...
    def render_look(self, request: transfer.RenderLookRequest, call: CallContext) -> transfer.RenderLookResponse: ...
    def import_look(self, request: transfer.ImportLookRequest, call: CallContext) -> transfer.ImportLookResponse: ...
    def bake_lut(self, request: transfer.BakeLutRequest, call: CallContext) -> transfer.BakeLutResponse: ...


class PortraitBackend(Protocol):
    def restyle(self, request: portrait.RestyleRequest, call: CallContext) -> portrait.RestyleResponse: ...
    def find_collections(
        self, request: portrait.FindCollectionsRequest, call: CallContext
    ) -> portrait.FindCollectionsResponse: ...
