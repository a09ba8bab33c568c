"""Estimates the memory cost of a request, in units of the pixel budget."""

from typing import Any

from google.protobuf.message import Message

from tinct.errors import attribute_errors_to_field
from tinct.photo import Limits, Preservation, read_header
from tinct.photo.batch_memory import count_weighted_pixels, estimate_peak_pixels
from tinct.photo.writer import AVIF_MEMORY_FACTOR
from tinct.rpc import photo_fields, request_validation
from tinct.storage.format_detection import detect_format
from tinct.v1.gateway_pb2 import ApplyLookRequest, CreateRecipeRequest, SuggestAlbumLooksRequest, SuggestLooksRequest
from tinct.v1.photo_pb2 import IMAGE_FORMAT_AVIF

PIXEL_BUDGET = 200_000_000  # the default: about 2.4 GB, at 12 bytes per pixel
_PREVIEW_REQUESTS = SuggestLooksRequest, SuggestAlbumLooksRequest


def estimate_request_cost(request: Any, limits: Limits) -> int:
    """Return a request's cost in pixels, from the headers of its photos. A photo over `limits` is rejected.

    Each byte of a file, in its several copies, costs as much as a pixel.
    """
    cost = estimate_request_cost(request.request, limits) if _has_field(request, "request") else 0
    if _has_field(request, "album"):
        cost = estimate_request_cost(request.album, limits)
    if _has_field(request, "photo"):
        pixel_count = _read_pixel_count(request.photo, limits, _get_preservation(request))
        cost += pixel_count + len(request.photo) + _estimate_encoder_overhead(request, pixel_count)
    if isinstance(request, ApplyLookRequest):
        cost += _estimate_files_cost(request, photo_fields.list_references(request), limits)
    elif isinstance(request, SuggestAlbumLooksRequest):
        cost += _estimate_files_cost(request, photo_fields.list_album_photos(request), limits)
    elif isinstance(request, CreateRecipeRequest):
        files = photo_fields.list_recipe_sources(request)
        is_text = request.HasField("lut") and not detect_format(files[0][1])
        cost += len(files[0][1]) if is_text else _estimate_files_cost(request, files, limits)
    return cost


def _estimate_files_cost(request: Message, files: photo_fields.NamedFiles, limits: Limits) -> int:
    """Return the cost of photos that are decoded a few at a time. Reject more bytes than two photos may have."""
    byte_count, max_bytes = sum(len(data) for _, data in files), 2 * limits.max_bytes
    preservation = _get_preservation(request) if _has_field(request, "photos") else Preservation()
    pixel_counts = []
    for field, data in files:
        with attribute_errors_to_field(field):
            pixel_counts.append(_read_pixel_count(data, limits, preservation))
    if byte_count > max_bytes:
        raise photo_fields.create_total_size_error(byte_count, max_bytes)
    overhead = _estimate_encoder_overhead(request, max(pixel_counts)) if _has_field(request, "photos") else 0
    return estimate_peak_pixels(pixel_counts) + byte_count + overhead


def _has_field(request: Message, name: str) -> bool:
    field = request.DESCRIPTOR.fields_by_name.get(name)
    return field is not None and (not field.has_presence or request.HasField(name))


def _read_pixel_count(data: bytes, limits: Limits, preservation: Preservation) -> int:
    return count_weighted_pixels(read_header(data, limits), preservation)


def _get_preservation(request: Message) -> Preservation:
    output = getattr(request, "output", None)
    is_preview = isinstance(request, _PREVIEW_REQUESTS)
    return Preservation() if output is None else Preservation.from_output(output, is_preview=is_preview)


def _estimate_encoder_overhead(request: Message, pixel_count: int) -> int:
    output = getattr(request, "output", None)
    if output is None or output.format != IMAGE_FORMAT_AVIF:
        return 0
    default_edge_px = request_validation.PREVIEW_EDGE_PX if isinstance(request, _PREVIEW_REQUESTS) else 0
    max_edge = request_validation.get_max_edge(output, default=default_edge_px)
    return (AVIF_MEMORY_FACTOR - 1) * min(pixel_count, max_edge * max_edge or pixel_count)
