"""The typed client of the gateway, in protobuf messages. `tinct.Client` wraps it."""

from collections.abc import Iterator

from tinct.rpc.call_context import CallContext
from tinct.rpc.service_proxy import ServiceProxy
from tinct.rpc.tls import Tls
from tinct.v1 import gateway_pb2 as v1
from tinct.v1.gateway_pb2_grpc import GatewayServiceStub


class GatewayClient(ServiceProxy[GatewayServiceStub]):
    """Calls the gateway at `target`."""

    def __init__(self, target: str, tls: Tls | None = None) -> None:
        super().__init__("gateway", GatewayServiceStub, target, tls)

    def suggest_looks(self, request: v1.SuggestLooksRequest, call: CallContext) -> Iterator[v1.SuggestLooksResponse]:
        """Stream the suggested looks, best first."""
        return self._call_streaming(lambda stub: stub.SuggestLooks, request, call)

    def apply_look(self, request: v1.ApplyLookRequest, call: CallContext) -> v1.ApplyLookResponse:
        """Return one look."""
        response: v1.ApplyLookResponse = self._call_unary(lambda stub: stub.ApplyLook, request, call)
        return response

    def suggest_album_looks(
        self, request: v1.SuggestAlbumLooksRequest, call: CallContext
    ) -> Iterator[v1.SuggestAlbumLooksResponse]:
        """Stream the plan of an album, then each photo's looks."""
        return self._call_streaming(lambda stub: stub.SuggestAlbumLooks, request, call)

    def create_recipe(self, request: v1.CreateRecipeRequest, call: CallContext) -> v1.CreateRecipeResponse:
        """Return the recipe of a LUT or of a pair of photos."""
        response: v1.CreateRecipeResponse = self._call_unary(lambda stub: stub.CreateRecipe, request, call)
        return response

    def export_lut(self, request: v1.ExportLutRequest, call: CallContext) -> v1.ExportLutResponse:
        """Return a recipe as a 3D LUT."""
        response: v1.ExportLutResponse = self._call_unary(lambda stub: stub.ExportLut, request, call)
        return response

    def stylize_portrait(self, request: v1.StylizePortraitRequest, call: CallContext) -> v1.StylizePortraitResponse:
        """Return a restyled portrait."""
        response: v1.StylizePortraitResponse = self._call_unary(lambda stub: stub.StylizePortrait, request, call)
        return response

    def list_styles(self, request: v1.ListStylesRequest, call: CallContext) -> v1.ListStylesResponse:
        """Return the catalog's styles."""
        response: v1.ListStylesResponse = self._call_unary(lambda stub: stub.ListStyles, request, call)
        return response

    def list_collections(self, request: v1.ListCollectionsRequest, call: CallContext) -> v1.ListCollectionsResponse:
        """Return the portrait collections."""
        response: v1.ListCollectionsResponse = self._call_unary(lambda stub: stub.ListCollections, request, call)
        return response
