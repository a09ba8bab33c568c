"""Opening an AVIF file, with a limit on the size of its AV1 frames."""

import io

from PIL.AvifImagePlugin import AvifImageFile

from tinct.photo.codecs.heif import CodedPixels
from tinct.photo.codecs.pillow_internals import limit_avif_frame_pixels
from tinct.photo.limits import CODED_PIXEL_ALLOWANCE, MAX_CODED_PIXEL_RATIO

MIN_FRAME_LIMIT_PIXELS = 256 * 256  # encoders pad the frames of very small images
MAX_FRAME_LIMIT_PIXELS = 16_384 * 16_384  # the maximum that libavif accepts
MAX_IMAGE_AREAS = 32  # in all frames together; the colour may be a grid of small frames while the alpha is one


def open_avif(data: bytes, coded_pixels: CodedPixels) -> AvifImageFile:
    """Return the first frame of an AVIF file, not yet decoded.

    libavif decodes an AV1 frame of any size and scales it to the size that its item states, so frames are limited to
    MAX_CODED_PIXEL_RATIO times that size.
    """
    try:
        image = AvifImageFile(io.BytesIO(data))
    except SyntaxError, ValueError, RuntimeError:  # libavif fails on invalid EXIF, but skips an item of unknown type
        image = AvifImageFile(io.BytesIO(data.replace(b"\0\0Exif", b"\0\0skip", 1)))
    area = image.width * image.height
    if data[8:12] == b"avis" or image.is_animated or not coded_pixels.per_tile:  # the frame comes from a track
        limit = MAX_CODED_PIXEL_RATIO * area
    else:
        total_limit = MAX_IMAGE_AREAS * area + CODED_PIXEL_ALLOWANCE
        limit = min(MAX_CODED_PIXEL_RATIO * coded_pixels.per_tile, total_limit // coded_pixels.tile_count)
    limit_avif_frame_pixels(image, min(max(limit, MIN_FRAME_LIMIT_PIXELS), MAX_FRAME_LIMIT_PIXELS))
    return image
