"""Decoding any supported file to four bytes per pixel, with as few copies as its decoder allows."""

from collections.abc import Mapping
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile

from tinct.photo.buffer_pool import allocate_pixels
from tinct.photo.codecs import jpeg, pillow_internals
from tinct.photo.codecs.tiff import ModelessTiff
from tinct.photo.colour_management import icc_profiles
from tinct.photo.header import OpenFile
from tinct.photo.limits import translate_decoder_errors
from tinct.photo.metadata import tags
from tinct.photo.types import wrap_as_pillow_image
from tinct.runtime.array_types import Pixels
from tinct.runtime.thread_pool import process_row_bands

READ_BLOCK_BYTES = 1 << 20  # the decoder reacquires the GIL once per block


def decode_pixels(file: OpenFile) -> tuple[Pixels, bool]:
    """Return the first image of `file` as (H, W, 4) uint8 before orientation, and whether it has alpha.

    The channels are CMYK if `file.image` is in CMYK mode afterwards, and otherwise RGBA in the file's colour space. The
    exception is a ModelessTiff, which is returned in sRGB.
    """
    image, size = file.image, file.image.size
    pillow_internals.set_read_block_size(image, READ_BLOCK_BYTES)
    with translate_decoder_errors(file.format):
        if isinstance(image, ModelessTiff):
            return _decode_modeless_tiff(image, file.data)
        has_alpha = image.has_transparency_data
        if file.format == "WebP" and not getattr(image, "is_animated", False):
            pixels = _decode_still_webp(file.data)
        else:
            pixels = _decode_with_pillow(file)
        if file.jpeg_structure and not file.jpeg_structure.is_multi_scan and jpeg.is_scan_truncated(file.data, pixels):
            raise EOFError("the JPEG scan ends before the last row")
        if pixels.shape[1::-1] != size:
            raise ValueError(f"the decoded size is {pixels.shape[1::-1]}; expected {size} from the header")
    return pixels, has_alpha


def _decode_with_pillow(file: OpenFile) -> Pixels:
    image = file.image
    pixels, target = allocate_pixels(image.size), None
    if _can_decode_in_place(file):
        target = wrap_as_pillow_image(pixels, "RGBX" if image.mode == "RGB" else "RGBA")
        pillow_internals.share_pixel_memory(image, target)
    is_row_by_row = file.format == "PNG" or (file.format == "TIFF" and target is not None)
    if is_row_by_row and image.width >= pillow_internals.SENTINEL_WIDTH_PX and image.mode != "1":
        pillow_internals.load_all_rows(image)
    if file.jpeg_structure and file.jpeg_structure.last_scan_end:
        jpeg.load_complete_scans(image, file.data, file.jpeg_structure.last_scan_end)
    elif file.jpeg_structure and file.jpeg_structure.is_huffman_coded:
        jpeg.load_single_scan(image, file.data)
    image.load()
    # Pillow does not guarantee that it decodes into the memory that it is given.
    if target is None or not pillow_internals.is_memory_shared(image, target):
        pixels = _expand_to_four_channels(image)
        pillow_internals.release_pixel_memory(image)  # before the caller allocates another copy
    return pixels


def _can_decode_in_place(file: OpenFile) -> bool:
    """Return whether Pillow can decode directly into a (H, W, 4) array. It also stores RGB in four bytes per pixel."""
    image = file.image
    if image.mode not in {"RGB", "RGBA"} or "transparency" in image.info:
        return False
    if isinstance(image, TiffImageFile):  # transposing and merging planes need Pillow's own buffer
        return tags.read_orientation(image) == 1 and image.tag_v2.get(ExifTags.Base.PlanarConfiguration, 1) == 1
    return file.format in {"JPEG", "PNG"}


def _decode_still_webp(data: bytes) -> Pixels:
    """Decode with OpenCV, because Pillow decodes every WebP as an animation, with three copies of the pixels."""
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise ValueError("OpenCV failed to decode the WebP bitstream")
    return cast(Pixels, cv2.cvtColor(decoded, cv2.COLOR_BGRA2RGBA if decoded.shape[2] == 4 else cv2.COLOR_BGR2RGBA))


def _decode_modeless_tiff(image: ModelessTiff, data: bytes) -> tuple[Pixels, bool]:
    colour, alpha = image.decode_planes(data)
    pixels = _expand_to_four_channels(colour)
    if convert := icc_profiles.select_encoding(
        image, None
    ).conversion:  # first, because CMYK occupies the alpha channel
        convert(pixels)
    if alpha:
        pixels[..., 3] = np.asarray(alpha)
    return pixels, alpha is not None


def _expand_to_four_channels(image: Image.Image) -> Pixels:
    """Return `image` as a (H, W, 4) uint8 array: CMYK for a CMYK image, and otherwise RGBA."""
    pixels = allocate_pixels(image.size)

    def expand_band(rows: slice) -> None:
        band = image.crop((0, rows.start, image.width, rows.stop))
        if band.mode.startswith("I"):  # Pillow's own conversion would clip at 255
            grey = np.asarray(band)
            pixels[rows] = _reduce_grey_depth(grey, getattr(image, "tag_v2", {}))[..., None]
            pixels[rows, :, 3] = np.where(grey == image.info.get("transparency", -1), 0, 255)
        else:
            band = icc_profiles.convert_lab_to_srgb(band) if band.mode == "LAB" else band
            mode = "CMYK" if band.mode == "CMYK" else "RGBA"
            wrap_as_pillow_image(pixels[rows], mode).paste(band if band.mode == mode else band.convert(mode))

    process_row_bands(expand_band, image.height, image.width)
    return pixels


def _reduce_grey_depth(grey: NDArray[np.uint16], tiff_tags: Mapping[int, Any]) -> Pixels:
    """Return 12-bit or 16-bit `grey` as uint8 with 0 as black. Pillow's mode gives neither depth nor polarity."""
    levels: Pixels = (grey >> (tiff_tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 8)).astype(np.uint8)
    return ~levels if tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else levels
