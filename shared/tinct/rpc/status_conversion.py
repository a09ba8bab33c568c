"""A `TinctError` converted to and from a gRPC status with `google.rpc.ErrorInfo`."""

import re
from typing import cast

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from tinct.errors import Reason, TinctError

ERROR_DOMAIN = "tinct"
# Messages quote the caller's text, and gRPC drops trailers over 8 KiB: they hold it twice, once percent-encoded.
MAX_MESSAGE_BYTES = 1000
MAX_METADATA_BYTES = 2000  # for all values together: the boxes of about 80 faces
TRANSPORT_REASONS = {
    grpc.StatusCode.CANCELLED: Reason.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED: Reason.DEADLINE_EXCEEDED,
    grpc.StatusCode.RESOURCE_EXHAUSTED: Reason.OVERLOADED,
    grpc.StatusCode.UNAVAILABLE: Reason.UNAVAILABLE,
}


def convert_to_status(error: TinctError) -> grpc.Status:
    """Return the status that carries an error."""
    max_value_bytes = MAX_METADATA_BYTES // max(1, len(error.metadata))
    # Programs parse these values, so one that does not fit is omitted and never truncated.
    metadata = {key: value for key, value in error.metadata.items() if _truncate_utf8(value, max_value_bytes) == value}
    status = status_pb2.Status(code=error.code.value[0], message=_truncate_utf8(error.message, MAX_MESSAGE_BYTES))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=ERROR_DOMAIN, metadata=metadata))
    return rpc_status.to_status(status)


def convert_rpc_error(rpc_error: grpc.RpcError, peer: str) -> TinctError:
    """Return the `TinctError` that `peer` raised, or else one that describes the transport error."""
    status = rpc_status.from_call(cast(grpc.Call, rpc_error))
    error_info = error_details_pb2.ErrorInfo()
    if (
        status
        and any(detail.Unpack(error_info) for detail in status.details)
        and error_info.reason in Reason.__members__
    ):
        return TinctError(Reason(error_info.reason), status.message, error_info.metadata)
    details = " ".join((rpc_error.details() or "").split())
    if sizes := re.search(r"message larger than max \((\d+) vs\. (\d+)\)", details):
        message = f"the request is {int(sizes[1]):,} bytes; the limit for all its photos together is {int(sizes[2]):,}"
        return TinctError(Reason.PHOTO_TOO_LARGE, message, {"size": sizes[1], "limit": sizes[2]})
    reason = TRANSPORT_REASONS.get(rpc_error.code(), Reason.INTERNAL)
    metadata = {"service": peer} | ({"method": "unknown"} if rpc_error.code() == grpc.StatusCode.UNIMPLEMENTED else {})
    return TinctError(reason, f"the call to {peer} failed: {details}", metadata)


def _truncate_utf8(text: str, max_bytes: int) -> str:
    return text.encode(errors="replace")[:max_bytes].decode(errors="ignore")
