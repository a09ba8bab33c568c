"""The photos of a request that can have several, each with the field name that identifies it in errors."""

from collections.abc import Sequence

from tinct.errors import Reason, TinctError, create_field_error
from tinct.v1.gateway_pb2 import ApplyLookRequest, CreateRecipeRequest, SuggestAlbumLooksRequest

MAX_PHOTO_COUNT = 100  # of an album or a set of references, in one request

type NamedFiles = list[tuple[str, bytes]]


def check_photo_count(field: str, count: int) -> None:
    """Raise INVALID_FIELD unless `count` is from 1 to `MAX_PHOTO_COUNT`."""
    if not 1 <= count <= MAX_PHOTO_COUNT:
        raise create_field_error(field, f"must have from 1 to {MAX_PHOTO_COUNT} photos, not {count}")


def create_total_size_error(byte_count: int, max_bytes: int) -> TinctError:
    """Return the error for the photos of one request that together exceed `max_bytes`."""
    message = f"the photos total at least {byte_count:,} bytes; the limit for one request is {max_bytes:,}"
    return TinctError(Reason.PHOTO_TOO_LARGE, message, {"size": str(byte_count), "limit": str(max_bytes)})


def list_album_photos(request: SuggestAlbumLooksRequest) -> NamedFiles:
    """Return the photos of an album."""
    return _name_files("photos", request.photos)


def list_references(request: ApplyLookRequest) -> NamedFiles:
    """Return the references of `request`, or none if its look has another source."""
    if request.HasField("references"):
        return _name_files("reference", request.references.photos)
    return [("reference", request.reference)] if request.HasField("reference") else []


def list_recipe_sources(request: CreateRecipeRequest) -> NamedFiles:
    """Return either the LUT, or the photos before and after an edit."""
    fields = [field for field in ("lut", "before", "after") if request.HasField(field)]
    if fields not in (["lut"], ["before", "after"]):
        raise create_field_error("source", "must be either lut, or both before and after")
    return [(field, getattr(request, field)) for field in fields]


def _name_files(field: str, files: Sequence[bytes]) -> NamedFiles:
    check_photo_count(field, len(files))
    return [(f"{field}[{index}]", data) for index, data in enumerate(files)]
