"""Size and structure limits on photo files, and the PHOTO_TOO_LARGE and PHOTO_UNREADABLE errors."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PIL import Image

from tinct.errors import Reason, TinctError

MAX_EDGE_PX = 100_000  # decoders allocate state per row, so the pixel count alone does not bound memory
# A larger photo is decoded to 8 bits: 16 bits take three times the memory, which would exceed that of `max_pixels`.
MAX_16_BIT_PIXELS = 64_000_000

# Constant allowances for tiles, strips, tags and items, added to a multiple of the image's or the file's size.
CODED_PIXEL_ALLOWANCE = 1 << 24
REFERENCED_BYTE_ALLOWANCE = 16 << 20
MAX_CODED_PIXEL_RATIO = 4  # tiles no larger than the image pad each axis by less than 2x
MAX_REFERENCED_BYTE_RATIO = 2  # the parts of a valid file rarely share bytes

_pillow_limit_lock = threading.Lock()


@dataclass(frozen=True)
class Limits:
    """The maximum file size and pixel count of an input photo."""

    max_bytes: int = 64 << 20
    max_pixels: int = 210_000_000  # "200 MP" phone sensors have up to 201.3 million

    def check_byte_count(self, byte_count: int) -> None:
        """Raise PHOTO_TOO_LARGE if `byte_count` exceeds `max_bytes`."""
        if byte_count > self.max_bytes:
            raise _create_too_large_error(f"the photo is {byte_count:,} bytes", byte_count, self.max_bytes)

    def check_size(self, width: int, height: int) -> None:
        """Raise PHOTO_TOO_LARGE if the size exceeds `max_pixels` or MAX_EDGE_PX; else make Pillow accept it."""
        if width * height > self.max_pixels:
            raise _create_too_large_error(
                f"the photo is {width}×{height}, {width * height:,} pixels", width * height, self.max_pixels
            )
        if (edge := max(width, height)) > MAX_EDGE_PX:
            raise _create_too_large_error(f"the photo has an edge of {edge:,} pixels", edge, MAX_EDGE_PX)
        increase_pillow_pixel_limit(width * height)


def increase_pillow_pixel_limit(pixel_count: int) -> None:
    """Increase Pillow's process-wide `Image.MAX_IMAGE_PIXELS` to at least `pixel_count`, without disabling it."""
    with _pillow_limit_lock:
        if Image.MAX_IMAGE_PIXELS is not None:
            Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, pixel_count)


def check_count(count: int, limit: int, unit: str) -> None:
    """Raise PHOTO_TOO_LARGE if `count` exceeds `limit`. Callers stop counting there, so `count` is a lower bound."""
    if count > limit:
        raise _create_too_large_error(f"the photo has at least {count:,} {unit}", count, limit)


def check_coded_pixels(pixel_count: int, size: tuple[int, int], parts: str) -> None:
    """Raise PHOTO_TOO_LARGE if `pixel_count`, summed over `parts`, is out of proportion to the image's `size`."""
    limit = MAX_CODED_PIXEL_RATIO * size[0] * size[1] + CODED_PIXEL_ALLOWANCE
    check_count(pixel_count, limit, f"pixels in {parts} for an image of {size[0]}×{size[1]}")


def check_referenced_bytes(byte_count: int, file_bytes: int, parts: str) -> None:
    """Raise PHOTO_TOO_LARGE if `byte_count`, summed over overlapping `parts`, is out of proportion to `file_bytes`."""
    check_count(
        byte_count, MAX_REFERENCED_BYTE_RATIO * file_bytes + REFERENCED_BYTE_ALLOWANCE, f"bytes in overlapping {parts}"
    )


def _create_too_large_error(description: str, size: int, limit: int) -> TinctError:
    metadata = {"size": str(size), "limit": str(limit)}
    return TinctError(Reason.PHOTO_TOO_LARGE, f"{description}; the limit is {limit:,}", metadata)


def create_unreadable_error(message: str) -> TinctError:
    """Return a PHOTO_UNREADABLE error with `message`."""
    return TinctError(Reason.PHOTO_UNREADABLE, message)


@contextmanager
def translate_decoder_errors(format: str) -> Iterator[None]:
    """Re-raise a decoder's exception as PHOTO_UNREADABLE, with `format` in the message."""
    try:
        yield
    except TinctError, MemoryError, ImportError:
        raise
    except Exception as error:  # Pillow's parsers raise nearly every built-in type on invalid input
        cause = " ".join(str(error).split())
        raise create_unreadable_error(
            f"the {format} file is truncated, damaged or of an unsupported kind ({cause:.200})"
        ) from error
