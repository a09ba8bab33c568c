"""Decoding, resizing and encoding of photo files, for every service and command."""

from tinct.photo.header import Header, read_header
from tinct.photo.limits import Limits
from tinct.photo.preservation import Preservation
from tinct.photo.reader import convert_to_srgb, read_photo
from tinct.photo.resize import shrink_photo
from tinct.photo.types import Credits, Photo
from tinct.photo.writer import encode_photo, get_output_format

__all__ = [
    "Credits",
    "Header",
    "Limits",
    "Photo",
    "Preservation",
    "convert_to_srgb",
    "encode_photo",
    "get_output_format",
    "read_header",
    "read_photo",
    "shrink_photo",
]
