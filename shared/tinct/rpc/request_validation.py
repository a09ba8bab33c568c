"""The ranges and defaults of request fields, which the gateway checks early and the backends read."""

from google.protobuf.message import Message

from tinct.errors import create_field_error
from tinct.rpc.recipe_json import RECIPE_VERSION
from tinct.v1.photo_pb2 import METHOD_PAPER, Output

PREVIEW_EDGE_PX = 1024  # the default longest edge of a suggested look
AUTO_STYLE_ID = "auto"  # the correction alone; no catalog holds it
MAX_FILE_BYTES = 1000 << 20  # two files of this size fit a protobuf message
MAX_LOOK_COUNT = 20
INT32_MAX = 2**31 - 1


def get_field_in_range[Number: (int, float)](
    message: Message,
    field: str,
    minimum: Number,
    maximum: Number,
    *,
    default: Number | None = None,
    path_prefix: str = "",
) -> Number:
    """Return an optional numeric field, checked against its range. With no default it is required.

    `path_prefix` is the path of `message`, which prefixes the field's name in an error.
    """
    if not message.HasField(field):
        if default is None:
            raise create_field_error(path_prefix + field, "is missing")
        return default
    value: Number = getattr(message, field)
    if not minimum <= value <= maximum:
        raise create_field_error(path_prefix + field, f"must be from {minimum} to {maximum}, not {value:g}")
    return value


def get_array_field(
    message: Message, field: str, length: int, minimum: float, maximum: float, *, path_prefix: str = ""
) -> list[float]:
    """Return a repeated numeric field, checked against its length and the range of its elements."""
    values: list[float] = list(getattr(message, field))
    if len(values) != length or not all(minimum <= value <= maximum for value in values):
        raise create_field_error(path_prefix + field, f"must be {length} numbers from {minimum} to {maximum}")
    return values


def get_enum_field(message: Message, field: str) -> int:
    """Return an enum field. Reject an unknown number, which protobuf accepts."""
    value: int = getattr(message, field)
    enum_type = message.DESCRIPTOR.fields_by_name[field].enum_type
    if enum_type is None or value not in enum_type.values_by_number:
        raise create_field_error(field, f"must be a value of its enum, not {value}")
    return value


def get_look_count(request: Message) -> int:
    """Return the number of looks requested."""
    return get_field_in_range(request, "count", 1, MAX_LOOK_COUNT, default=5)


def get_strength(request: Message) -> float:
    """Return the weight of the full result in the blend with the input."""
    return get_field_in_range(request, "strength", 0.0, 1.0, default=1.0)


def get_lut_size(request: Message) -> int:
    """Return the nodes along each axis of an exported LUT."""
    return get_field_in_range(request, "size", 2, 65, default=33)


def is_paper_method(request: Message) -> bool:
    """Return whether `request.method` is the paper's method, and not the natural one."""
    return get_enum_field(request, "method") == METHOD_PAPER


def get_recipe_version(request: Message) -> int:
    """Return the highest recipe version that both the caller and this release support."""
    return min(get_field_in_range(request, "max_recipe_version", 1, INT32_MAX, default=1), RECIPE_VERSION)


def get_quality(output: Output) -> int:
    """Return the quality of a lossy format."""
    return get_field_in_range(output, "quality", 1, 100, default=90)


def get_max_edge(output: Output, *, default: int = 0) -> int:
    """Return the longest edge of the result in pixels, or 0 for the input's size."""
    return get_field_in_range(output, "max_edge_px", 0, INT32_MAX, default=default)
