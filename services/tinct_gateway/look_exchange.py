"""The gateway's side of TransferService.ChooseLooks."""

from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue

from tinct.errors import TinctError
from tinct.rpc.call_context import CallContext
from tinct.v1.gateway_pb2 import SuggestAlbumLooksRequest, SuggestLooksRequest
from tinct.v1.look_pb2 import Style
from tinct.v1.selector_pb2 import GetStyleResponse, ShortlistResponse
from tinct.v1.transfer_pb2 import ChooseLooksRequest, ChooseLooksResponse, RenderLooksRequest
from tinct_gateway.backend_protocols import TransferBackend

type SuggestRequest = SuggestLooksRequest | SuggestAlbumLooksRequest


class LookExchange:
    """Answers transfer's thumbnails with `find_shortlist`, and its required styles with `get_style`.

    `find_shortlist` runs once however often the call is retried. An error of either function gives transfer an empty
    answer and is deferred, so that it does not count as transfer's failure.
    """

    def __init__(
        self,
        request: SuggestRequest,
        find_shortlist: Callable[[Sequence[bytes]], ShortlistResponse],
        get_style: Callable[[str], GetStyleResponse],
        call: CallContext,
    ) -> None:
        self.catalog_version = ""
        self._request, self._find_shortlist, self._get_style, self._call = request, find_shortlist, get_style, call
        self._shortlist: ShortlistResponse | None = None
        self._selector_error: TinctError | None = None

    def stream_results(self, transfer: TransferBackend) -> Iterator[ChooseLooksResponse]:
        """Yield the responses of one attempt on `transfer` that are meant for the caller."""
        requests, request = SimpleQueue[ChooseLooksRequest | None](), self._request
        if isinstance(request, SuggestLooksRequest):
            requests.put(ChooseLooksRequest(request=request))
        else:
            requests.put(ChooseLooksRequest(album=request))
        try:
            for response in transfer.choose_looks(iter(requests.get, None), self._call):
                match response.WhichOneof("content"):
                    case "thumbnail" | "album_thumbnails":
                        shortlist = self._load_shortlist(response.album_thumbnails.photos or [response.thumbnail])
                        styles, excluded_styles = shortlist.styles, shortlist.excluded_styles
                        requests.put(ChooseLooksRequest(shortlist=styles, excluded_styles=excluded_styles))
                    case "required_styles":
                        requests.put(ChooseLooksRequest(shortlist=self._load_styles(response.required_styles.ids)))
                    case _ if not self._selector_error:
                        yield response
        except TinctError as error:
            if error.metadata.get("method") != "unknown" or not isinstance(request, SuggestLooksRequest):
                raise
            # Services are released one by one, so transfer may still be of version 1.0.
            old_request = RenderLooksRequest(request=request, shortlist=self._load_shortlist([request.photo]).styles)
            for old_response in transfer.render_looks(old_request, self._call):
                yield ChooseLooksResponse(look=old_response.look)
        finally:
            requests.put(None)  # ends the gRPC thread that sends the requests

    def raise_selector_error(self) -> None:
        """Raise the deferred error, if there is one."""
        if self._selector_error:
            raise self._selector_error

    def _load_shortlist(self, photos: Sequence[bytes]) -> ShortlistResponse:
        if self._shortlist is None:
            self._shortlist = ShortlistResponse()
            try:
                self._shortlist = self._find_shortlist(photos)
            except TinctError as error:
                self._selector_error = error.with_traceback(None)
            self.catalog_version = self._shortlist.catalog_version
        return self._shortlist

    def _load_styles(self, style_ids: Sequence[str]) -> list[Style]:
        try:
            responses = [self._get_style(style_id) for style_id in style_ids]
        except TinctError as error:
            self._selector_error = error.with_traceback(None)
            return []
        self.catalog_version = self.catalog_version or responses[0].catalog_version
        return [response.style for response in responses]
