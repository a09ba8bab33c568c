"""Reduced copies of local photos, for requests that measure many photos and render none of them."""

from pathlib import Path

from tinct.errors import TinctError
from tinct.photo import Limits, encode_photo, read_photo
from tinct.v1.photo_pb2 import Output
from tinct_cli.client_factory import load_local_settings

REDUCED_EDGE_PX = 400  # about the size of the thumbnail that the transfer service measures
REDUCED_QUALITY = 95


def read_reduced_photo(path: Path) -> bytes:
    """Return the photo at `path` as a file with a longest edge of at most `REDUCED_EDGE_PX`. An error names `path`."""
    limits = load_local_settings().get("limits", Limits())
    try:
        limits.check_byte_count(path.stat().st_size)
        photo = read_photo(path.read_bytes(), limits, max_edge=REDUCED_EDGE_PX)
    except TinctError as error:
        raise TinctError(error.reason, f"{path}: {error}", error.metadata) from error
    return encode_photo(photo, Output(quality=REDUCED_QUALITY)).data
