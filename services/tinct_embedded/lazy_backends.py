"""In-process backends that create their service on first use."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tinct.rpc.call_context import CallContext
from tinct.v1 import portrait_pb2, selector_pb2, transfer_pb2
from tinct.v1.feature_pb2 import EmbedRequest, EmbedResponse
from tinct_gateway.routing import Route
from tinct_gateway.service import GatewayService

if TYPE_CHECKING:
    from tinct_feature.service import FeatureService  # noqa: F401
    from tinct_portrait.service import PortraitService  # noqa: F401
    from tinct_selector.service import SelectorService  # noqa: F401
    from tinct_transfer.service import TransferService  # noqa: F401


class LazyService[Service]:
    """Calls `create_service` on first use. It is thread-safe, and a failed creation is repeated on the next use."""

    def __init__(self, create_service: Callable[[], Service]) -> None:
        self._create_service = create_service
        self._service: Service | None = None
        self._creation_lock = threading.Lock()

    def get_service(self) -> Service:
        """Return the service, creating it if necessary."""
        with self._creation_lock:
            if self._service is None:
                self._service = self._create_service()
            return self._service


class LazyFeature(LazyService["FeatureService"]):
    """A `FeatureBackend` in this process."""

    def embed(self, request: EmbedRequest, call: CallContext) -> EmbedResponse:
        return self.get_service().embed(request, call)


class LazySelector(LazyService["SelectorService"]):
    """A `SelectorBackend` in this process."""

    def shortlist(self, request: selector_pb2.ShortlistRequest, call: CallContext) -> selector_pb2.ShortlistResponse:
        return self.get_service().shortlist(request, call)

    def get_style(self, request: selector_pb2.GetStyleRequest, call: CallContext) -> selector_pb2.GetStyleResponse:
        return self.get_service().get_style(request, call)

    def find_styles(
        self, request: selector_pb2.FindStylesRequest, call: CallContext
    ) -> selector_pb2.FindStylesResponse:
        return self.get_service().find_styles(request, call)


class LazyTransfer(LazyService["TransferService"]):
    """A `TransferBackend` in this process."""

    def choose_looks(
        self, requests: Iterator[transfer_pb2.ChooseLooksRequest], call: CallContext
    ) -> Iterator[transfer_pb2.ChooseLooksResponse]:
        return self.get_service().choose_looks(requests, call)

    def render_looks(
        self, request: transfer_pb2.RenderLooksRequest, call: CallContext
    ) -> Iterator[transfer_pb2.RenderLooksResponse]:
        return self.get_service().render_looks(request, call)

    def render_look(
        self, request: transfer_pb2.RenderLookRequest, call: CallContext
    ) -> transfer_pb2.RenderLookResponse:
        return self.get_service().render_look(request, call)

    def import_look(
        self, request: transfer_pb2.ImportLookRequest, call: CallContext
    ) -> transfer_pb2.ImportLookResponse:
        return self.get_service().import_look(request, call)

    def bake_lut(self, request: transfer_pb2.BakeLutRequest, call: CallContext) -> transfer_pb2.BakeLutResponse:
        return self.get_service().bake_lut(request, call)


class LazyPortrait(LazyService["PortraitService"]):
    """A `PortraitBackend` in this process."""

    def restyle(self, request: portrait_pb2.RestyleRequest, call: CallContext) -> portrait_pb2.RestyleResponse:
        return self.get_service().restyle(request, call)

    def find_collections(
        self, request: portrait_pb2.FindCollectionsRequest, call: CallContext
    ) -> portrait_pb2.FindCollectionsResponse:
        return self.get_service().find_collections(request, call)


@dataclass(frozen=True)
class LazyBackends:
    """The four backends of one process."""

    feature: LazyFeature
    selector: LazySelector
    transfer: LazyTransfer
    portrait: LazyPortrait

    def create_gateway(self, track: str = "stable") -> GatewayService:
        """Return a gateway that routes every call to these backends."""
        return GatewayService(
            Route("feature", self.feature),
            Route("selector", self.selector),
            Route("transfer", self.transfer),
            Route("portrait", self.portrait),
            track,
        )
