"""`TinctError`, the only exception type of the API, and its reasons."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum

from grpc import StatusCode


class Reason(StrEnum):
    """Why a call failed. It is sent as `google.rpc.ErrorInfo.reason`."""

    INVALID_FIELD = "INVALID_FIELD"
    PHOTO_TOO_LARGE = "PHOTO_TOO_LARGE"
    PHOTO_UNREADABLE = "PHOTO_UNREADABLE"
    NO_FACE = "NO_FACE"
    SEVERAL_FACES = "SEVERAL_FACES"
    STYLE_NOT_FOUND = "STYLE_NOT_FOUND"
    COLLECTION_NOT_FOUND = "COLLECTION_NOT_FOUND"
    MODEL_MISMATCH = "MODEL_MISMATCH"
    MODEL_MISSING = "MODEL_MISSING"
    FILE_UNUSABLE = "FILE_UNUSABLE"
    OVERLOADED = "OVERLOADED"
    DEADLINE_EXCEEDED = "DEADLINE_EXCEEDED"
    CANCELLED = "CANCELLED"
    UNAVAILABLE = "UNAVAILABLE"
    INTERNAL = "INTERNAL"


STATUS_CODES = {
    Reason.INVALID_FIELD: StatusCode.INVALID_ARGUMENT,
    Reason.PHOTO_TOO_LARGE: StatusCode.INVALID_ARGUMENT,
    Reason.PHOTO_UNREADABLE: StatusCode.INVALID_ARGUMENT,
    Reason.NO_FACE: StatusCode.INVALID_ARGUMENT,
    Reason.SEVERAL_FACES: StatusCode.INVALID_ARGUMENT,
    Reason.STYLE_NOT_FOUND: StatusCode.NOT_FOUND,
    Reason.COLLECTION_NOT_FOUND: StatusCode.NOT_FOUND,
    Reason.MODEL_MISMATCH: StatusCode.FAILED_PRECONDITION,
    Reason.MODEL_MISSING: StatusCode.FAILED_PRECONDITION,
    Reason.FILE_UNUSABLE: StatusCode.FAILED_PRECONDITION,
    Reason.OVERLOADED: StatusCode.RESOURCE_EXHAUSTED,
    Reason.DEADLINE_EXCEEDED: StatusCode.DEADLINE_EXCEEDED,
    Reason.CANCELLED: StatusCode.CANCELLED,
    Reason.UNAVAILABLE: StatusCode.UNAVAILABLE,
    Reason.INTERNAL: StatusCode.INTERNAL,
}


class TinctError(Exception):
    """An error with a machine-readable `reason`, a one-line `message`, and details in `metadata`."""

    def __init__(self, reason: Reason, message: str, metadata: Mapping[str, str] | None = None) -> None:
        super().__init__(reason, message, metadata)
        self.reason = reason
        self.message = message
        self.metadata = dict(metadata or {})

    def __str__(self) -> str:
        return self.message

    @property
    def code(self) -> StatusCode:
        """The gRPC status that carries this error."""
        return STATUS_CODES[self.reason]


def create_field_error(field: str, message: str) -> TinctError:
    """Return the error for an invalid value, with the text "<field> <message>"."""
    return TinctError(Reason.INVALID_FIELD, f"{field} {message}", {"field": field})


@contextmanager
def attribute_errors_to_field(field: str) -> Iterator[None]:
    """Re-raise a `TinctError` from the block with `field` in its metadata and as a prefix of its message.

    The end of the call is not caused by a field, so CANCELLED and DEADLINE_EXCEEDED pass unchanged.
    """
    try:
        yield
    except TinctError as error:
        if error.reason in (Reason.CANCELLED, Reason.DEADLINE_EXCEEDED):
            raise
        raise TinctError(error.reason, f"{field}: {error}", {**error.metadata, "field": field}) from None
