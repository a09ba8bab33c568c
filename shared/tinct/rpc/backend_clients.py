"""Typed clients of the four backends. Each has the RPC methods of the service class that it calls."""

from collections.abc import Iterator

from tinct.rpc.call_context import CallContext
from tinct.rpc.service_proxy import ProxyPolicy, ServiceProxy
from tinct.rpc.tls import Tls
from tinct.v1 import feature_pb2, portrait_pb2, selector_pb2, transfer_pb2
from tinct.v1.feature_pb2_grpc import FeatureServiceStub
from tinct.v1.portrait_pb2_grpc import PortraitServiceStub
from tinct.v1.selector_pb2_grpc import SelectorServiceStub
from tinct.v1.transfer_pb2_grpc import TransferServiceStub


class FeatureClient(ServiceProxy[FeatureServiceStub]):
    """Calls the feature service at `target`."""

    def __init__(self, target: str, tls: Tls | None = None, policy: ProxyPolicy | None = None) -> None:
        super().__init__("feature", FeatureServiceStub, target, tls, policy)

    def embed(self, request: feature_pb2.EmbedRequest, call: CallContext) -> feature_pb2.EmbedResponse:
        """Return the photo's embedding."""
        response: feature_pb2.EmbedResponse = self._call_unary(lambda stub: stub.Embed, request, call)
        return response


class SelectorClient(ServiceProxy[SelectorServiceStub]):
    """Calls the selector service at `target`."""

    def __init__(self, target: str, tls: Tls | None = None, policy: ProxyPolicy | None = None) -> None:
        super().__init__("selector", SelectorServiceStub, target, tls, policy)

    def shortlist(self, request: selector_pb2.ShortlistRequest, call: CallContext) -> selector_pb2.ShortlistResponse:
        """Return the styles that suit an embedding."""
        response: selector_pb2.ShortlistResponse = self._call_unary(lambda stub: stub.Shortlist, request, call)
        return response

    def get_style(self, request: selector_pb2.GetStyleRequest, call: CallContext) -> selector_pb2.GetStyleResponse:
        """Return one style by its id."""
        response: selector_pb2.GetStyleResponse = self._call_unary(lambda stub: stub.GetStyle, request, call)
        return response

    def find_styles(
        self, request: selector_pb2.FindStylesRequest, call: CallContext
    ) -> selector_pb2.FindStylesResponse:
        """Return the styles that have all of the request's tags."""
        response: selector_pb2.FindStylesResponse = self._call_unary(lambda stub: stub.FindStyles, request, call)
        return response


class TransferClient(ServiceProxy[TransferServiceStub]):
    """Calls the transfer service at `target`."""

    def __init__(self, target: str, tls: Tls | None = None, policy: ProxyPolicy | None = None) -> None:
        super().__init__("transfer", TransferServiceStub, target, tls, policy)

    def choose_looks(
        self, requests: Iterator[transfer_pb2.ChooseLooksRequest], call: CallContext
    ) -> Iterator[transfer_pb2.ChooseLooksResponse]:
        """Stream a thumbnail for the first of `requests`, and then the looks for the shortlist in the second."""
        return self._call_streaming(lambda stub: stub.ChooseLooks, requests, call)

    def render_looks(
        self, request: transfer_pb2.RenderLooksRequest, call: CallContext
    ) -> Iterator[transfer_pb2.RenderLooksResponse]:
        """Stream the looks, best first."""
        return self._call_streaming(lambda stub: stub.RenderLooks, request, call)

    def render_look(
        self, request: transfer_pb2.RenderLookRequest, call: CallContext
    ) -> transfer_pb2.RenderLookResponse:
        """Return one look."""
        response: transfer_pb2.RenderLookResponse = self._call_unary(lambda stub: stub.RenderLook, request, call)
        return response

    def import_look(
        self, request: transfer_pb2.ImportLookRequest, call: CallContext
    ) -> transfer_pb2.ImportLookResponse:
        """Return the recipe of a LUT or of a pair of photos."""
        response: transfer_pb2.ImportLookResponse = self._call_unary(lambda stub: stub.ImportLook, request, call)
        return response

    def bake_lut(self, request: transfer_pb2.BakeLutRequest, call: CallContext) -> transfer_pb2.BakeLutResponse:
        """Return a recipe as the text of a .cube file."""
        response: transfer_pb2.BakeLutResponse = self._call_unary(lambda stub: stub.BakeLut, request, call)
        return response


class PortraitClient(ServiceProxy[PortraitServiceStub]):
    """Calls the portrait service at `target`."""

    def __init__(self, target: str, tls: Tls | None = None, policy: ProxyPolicy | None = None) -> None:
        super().__init__("portrait", PortraitServiceStub, target, tls, policy)

    def restyle(self, request: portrait_pb2.RestyleRequest, call: CallContext) -> portrait_pb2.RestyleResponse:
        """Return a restyled portrait."""
        response: portrait_pb2.RestyleResponse = self._call_unary(lambda stub: stub.Restyle, request, call)
        return response

    def find_collections(
        self, request: portrait_pb2.FindCollectionsRequest, call: CallContext
    ) -> portrait_pb2.FindCollectionsResponse:
        """Return the collections, sorted by name."""
        response: portrait_pb2.FindCollectionsResponse = self._call_unary(
            lambda stub: stub.FindCollections, request, call
        )
        return response
