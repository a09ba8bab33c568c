"""The gateway of the embedded client: admission control without a server."""

from collections.abc import Iterator
from contextlib import contextmanager

from google.protobuf.message import Message

from tinct.photo import Limits
from tinct.rpc.call_context import CallContext
from tinct.runtime.thread_pool import start_task
from tinct.server.request_cost import estimate_request_cost
from tinct.server.weighted_semaphore import WeightedSemaphore
from tinct.v1 import gateway_pb2 as v1
from tinct_embedded.lazy_backends import LazyBackends


class InProcessGateway:
    """Runs each gateway method within `pixel_budget`. A call over the budget waits, and is never rejected."""

    def __init__(self, backends: LazyBackends, limits: Limits, pixel_budget: int) -> None:
        self._gateway = backends.create_gateway()
        self._backends = backends
        self._limits = limits
        self._pixels = WeightedSemaphore(pixel_budget)
        self._are_look_backends_loaded = False

    def suggest_looks(self, request: v1.SuggestLooksRequest, call: CallContext) -> Iterator[v1.SuggestLooksResponse]:
        """Render all looks before returning, so that a slow consumer holds no pixel budget."""
        with self._reserve_pixels(request, call):
            if not self._are_look_backends_loaded:
                self._load_look_backends()
                call.check_active()
            return iter(list(self._gateway.suggest_looks(request, call)))

    def apply_look(self, request: v1.ApplyLookRequest, call: CallContext) -> v1.ApplyLookResponse:
        with self._reserve_pixels(request, call):
            return self._gateway.apply_look(request, call)

    def suggest_album_looks(
        self, request: v1.SuggestAlbumLooksRequest, call: CallContext
    ) -> Iterator[v1.SuggestAlbumLooksResponse]:
        with self._reserve_pixels(request, call):
            return iter(list(self._gateway.suggest_album_looks(request, call)))

    def create_recipe(self, request: v1.CreateRecipeRequest, call: CallContext) -> v1.CreateRecipeResponse:
        with self._reserve_pixels(request, call):
            return self._gateway.create_recipe(request, call)

    def export_lut(self, request: v1.ExportLutRequest, call: CallContext) -> v1.ExportLutResponse:
        with self._reserve_pixels(request, call):
            return self._gateway.export_lut(request, call)

    def stylize_portrait(self, request: v1.StylizePortraitRequest, call: CallContext) -> v1.StylizePortraitResponse:
        with self._reserve_pixels(request, call):
            return self._gateway.stylize_portrait(request, call)

    def list_styles(self, request: v1.ListStylesRequest, call: CallContext) -> v1.ListStylesResponse:
        with self._reserve_pixels(request, call):
            return self._gateway.list_styles(request, call)

    def list_collections(self, request: v1.ListCollectionsRequest, call: CallContext) -> v1.ListCollectionsResponse:
        with self._reserve_pixels(request, call):
            return self._gateway.list_collections(request, call)

    @contextmanager
    def _reserve_pixels(self, request: Message, call: CallContext) -> Iterator[None]:
        with self._pixels.hold_units(call, estimate_request_cost(request, self._limits)):
            call.check_active()
            yield

    def _load_look_backends(self) -> None:
        """Import selector and transfer while ONNX Runtime loads the encoder, which it does without the GIL."""
        wait_for_encoder = start_task(self._backends.feature.get_service().warm_up)
        self._backends.selector.get_service()
        self._backends.transfer.get_service()
        wait_for_encoder()
        self._are_look_backends_loaded = True
