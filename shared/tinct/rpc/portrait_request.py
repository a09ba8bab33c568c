"""The fields of a portrait request, which the gateway validates early and the portrait service reads."""

import re

from tinct.errors import create_field_error
from tinct.rpc.request_validation import INT32_MAX, get_enum_field, get_field_in_range
from tinct.v1 import gateway_pb2 as v1
from tinct.v1.photo_pb2 import IMAGE_FORMAT_JPEG

DEFAULT_COLLECTION = "studio-light"
DEFAULT_ASPECT_RATIO = 4 / 5
MAX_ASPECT_RATIO = 3  # in either direction; beyond it nearly all of the result would be backdrop
_NUMBER = r"\s*(\d{1,5}(?:\.\d{1,5})?)\s*"


def validate_portrait_request(request: v1.StylizePortraitRequest) -> None:
    """Raise INVALID_FIELD if a field that only portraits have is out of range, or contradicts another."""
    get_field_in_range(request, "face", 0, INT32_MAX, default=0)
    get_background_colour(request)
    get_aspect_ratio(request)
    if request.background == v1.BACKGROUND_TRANSPARENT and request.output.format == IMAGE_FORMAT_JPEG:
        raise create_field_error("background", "cannot be transparent in a JPEG; choose a format such as PNG or WebP")


def get_background_colour(request: v1.StylizePortraitRequest) -> tuple[int, ...] | None:
    """Return the 8-bit sRGB of a flat background, or None if the request asks for another kind."""
    if get_enum_field(request, "background") != v1.BACKGROUND_COLOUR:
        if request.background_colour:
            raise create_field_error("background_colour", "needs background BACKGROUND_COLOUR")
        return None
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", request.background_colour):
        raise create_field_error("background", f"must be a colour as #rrggbb, not {request.background_colour[:40]!r}")
    return tuple(bytes.fromhex(request.background_colour[1:]))


def get_aspect_ratio(request: v1.StylizePortraitRequest) -> float | None:
    """Return the width over the height of the headshot crop, or None if the photo is not cropped."""
    if get_enum_field(request, "crop") != v1.CROP_HEADSHOT:
        if request.aspect_ratio:
            raise create_field_error("aspect_ratio", "needs crop headshot")
        return None
    if not request.aspect_ratio:
        return DEFAULT_ASPECT_RATIO
    match = re.fullmatch(f"{_NUMBER}:{_NUMBER}", request.aspect_ratio, re.ASCII)
    width, height = map(float, match.groups()) if match else (0, 0)
    if not 0 < max(width, height) <= MAX_ASPECT_RATIO * min(width, height):
        expected = f"WIDTH:HEIGHT from 1:{MAX_ASPECT_RATIO} to {MAX_ASPECT_RATIO}:1, such as 4:5"
        raise create_field_error("aspect_ratio", f"must be {expected}, not {request.aspect_ratio[:40]!r}")
    return width / height
