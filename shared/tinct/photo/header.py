"""Header parsing and limit checks, which reject most invalid files without decoding their pixels."""

import io
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from PIL import ImageFile

from tinct.photo.codecs import heif, png, tiff, webp
from tinct.photo.codecs.codec_threads import limit_decoder_threads
from tinct.photo.codecs.jpeg_structure import Structure, parse_structure
from tinct.photo.codecs.pillow_internals import LazyExifJpegImageFile
from tinct.photo.colour_management.icc_profiles import Cicp, check_profile_size, detect_hdr_encoding, is_cicp_supported
from tinct.photo.limits import (
    MAX_16_BIT_PIXELS,
    Limits,
    check_coded_pixels,
    create_unreadable_error,
    translate_decoder_errors,
)
from tinct.photo.metadata import tags
from tinct.photo.types import Size
from tinct.runtime.array_types import Samples
from tinct.storage.format_detection import FORMATS, detect_format

# Pillow warns about invalid EXIF, which does not affect the pixels.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


@dataclass(frozen=True)
class Header:
    """The size of a photo after orientation, and its format."""

    width: int
    height: int
    format: str
    decoded_pixel_count: int = field(default=0, compare=False)  # before cropping
    has_high_bit_depth: bool = field(default=False, compare=False)  # and can be decoded to 16 bits
    is_hdr: bool = field(default=False, compare=False)  # PQ or HLG


@dataclass(frozen=True)
class OpenFile:
    """A file that has passed the limits, and whose pixels are not decoded yet."""

    data: bytes
    format: str
    image: ImageFile.ImageFile
    size: Size  # after cropping and before orientation
    orientation: int  # as in EXIF, 1 to 8
    cicp: Cicp | None
    jpeg_structure: Structure | None
    hdr_cicp: Cicp | None  # if the transfer function is PQ or HLG
    bit_depth: int  # 10, 12 or 16 if `high_bit_depth.decode_samples` can decode the file, and otherwise 8
    crop_box: tuple[int, int, int, int] | None  # left, top, right and bottom in the decoded pixels

    def crop_pixels(self, pixels: Samples) -> Samples:
        """Return a view of the part of the decoded `pixels` that the file displays."""
        if self.crop_box is None:
            return pixels
        left, top, right, bottom = self.crop_box
        return pixels[top:bottom, left:right]


def read_header(data: bytes, limits: Limits = Limits()) -> Header:
    """Return the header of the file in `data`, or raise PHOTO_TOO_LARGE or PHOTO_UNREADABLE."""
    file = open_file(data, limits)
    width, height = get_oriented_size(file.size, file.orientation)
    decoded_pixel_count = file.image.width * file.image.height
    return Header(width, height, file.format, decoded_pixel_count, file.bit_depth > 8, file.hdr_cicp is not None)


def get_oriented_size(size: Size, orientation: int) -> Size:
    """Return `size` with width and height swapped if EXIF `orientation` transposes the image."""
    return (size[1], size[0]) if orientation >= 5 else size


def open_file(data: bytes, limits: Limits) -> OpenFile:
    """Parse the header of the file in `data`, and check it against `limits` and the structure limits."""
    limits.check_byte_count(len(data))
    if not data:
        raise create_unreadable_error("the file is empty")
    format = detect_format(data)
    if format is None:
        raise create_unreadable_error(f"the file is not a photo in {', '.join(FORMATS[:-1])} or {FORMATS[-1]} format")
    with translate_decoder_errors(format):
        image, cicp = _OPENERS[format](data, limits)
    limits.check_size(*image.size)
    tags.check_exif(image)
    check_profile_size(image.info.get("icc_profile"))
    hdr_cicp = None if image.mode in {"CMYK", "LAB"} else detect_hdr_encoding(cicp, image.info.get("icc_profile"))
    # Pillow's TIFF plugin and libheif apply the orientation themselves.
    orientation = 1 if format in {"TIFF", "HEIC"} else tags.read_orientation(image)
    jpeg_structure = image.structure if isinstance(image, _PrimaryJpegImage) else None
    box = heif.read_crop_box(data, image.size) if format == "AVIF" else None  # libheif crops a HEIC itself
    size = (box[2] - box[0], box[3] - box[1]) if box else image.size
    bit_depth = _read_bit_depth(image, data) if image.width * image.height <= MAX_16_BIT_PIXELS else 8
    return OpenFile(data, format, image, size, orientation, cicp, jpeg_structure, hdr_cicp, bit_depth, box)


def _read_bit_depth(image: ImageFile.ImageFile, data: bytes) -> int:
    if image.format == "PNG":
        return max(8, data[png.BIT_DEPTH_OFFSET])
    if image.format == "TIFF":
        return 16 if tiff.is_16_bit_rgb_or_grey(getattr(image, "tag_v2", {})) else 8
    return bit_depth if (bit_depth := image.info.get("bit_depth")) in {10, 12} else 8


OpenResult = tuple[ImageFile.ImageFile, Cicp | None]
_OPTIONAL_PNG_CHUNKS = {b"eXIf", *png.TEXT_CHUNKS}


class _PrimaryJpegImage(LazyExifJpegImageFile):
    """The primary image of a JPEG file. Further images, gain maps and motion clips are never parsed."""

    structure: Structure


def _open_jpeg(data: bytes, limits: Limits) -> OpenResult:
    structure = parse_structure(data, limits)
    image = _PrimaryJpegImage(io.BytesIO(data))
    image.structure = structure
    return image, None


def _open_png(data: bytes, limits: Limits) -> OpenResult:
    from PIL import PngImagePlugin

    limits.check_size(*struct.unpack_from(">II", data, 16))
    metadata_chunks = png.find_metadata_chunks(data)
    if sum(png.estimate_text_bytes(chunk_type, chunk) for chunk_type, chunk in metadata_chunks) > png.MAX_TEXT_BYTES:
        data = png.drop_excess_text(data)
    if any(chunk_type in png.TEXT_CHUNKS for chunk_type, _ in metadata_chunks):
        data = png.move_text_before_pixels(data)
    try:
        image = PngImagePlugin.PngImageFile(io.BytesIO(data))
    except SyntaxError, ValueError:  # retry without text and EXIF chunks, which may be invalid or too long
        retained_chunks = (
            chunk for chunk_type, chunk in png.iterate_chunks(data) if chunk_type not in _OPTIONAL_PNG_CHUNKS
        )
        image = PngImagePlugin.PngImageFile(io.BytesIO(b"".join([png.SIGNATURE, *retained_chunks])))
    # Pillow skips cICP, and finds an eXIf that follows the pixels only by decoding them.
    chunk_bodies = {
        chunk_type: bytes(chunk[8:-4]) for chunk_type, chunk in metadata_chunks if chunk_type in {b"cICP", b"eXIf"}
    }
    if b"eXIf" in chunk_bodies:
        image.info["exif"] = chunk_bodies[b"eXIf"]
    body = chunk_bodies.get(b"cICP")
    cicp = Cicp(body[0], body[1], is_narrow_range=body[3] == 0) if body and len(body) == 4 else None
    if cicp is None or not is_cicp_supported(cicp):
        return image, None
    image.info.pop("icc_profile", None)  # the PNG specification ranks cICP above iCCP
    return image, cicp


def _open_webp(data: bytes, limits: Limits) -> OpenResult:
    from PIL import WebPImagePlugin

    limits.check_size(*webp.parse_size(data))  # first, because opening allocates the canvas
    webp.check_chunks(data)
    return WebPImagePlugin.WebPImageFile(io.BytesIO(data)), None


def _open_avif(data: bytes, limits: Limits) -> OpenResult:
    import pillow_heif

    from tinct.photo.codecs.avif import open_avif

    limit_decoder_threads()
    coded_pixels = heif.check_items(data)
    cicp, bit_depth = None, 8
    with suppress(ValueError):  # Pillow does not report the colour box, and libheif cannot parse every animation
        container = pillow_heif.open_heif(data)
        limits.check_size(*container.size)
        cicp, bit_depth = _get_heif_cicp(container.info), container.info["bit_depth"]
    image = open_avif(data, coded_pixels)
    image.info["bit_depth"] = bit_depth
    check_coded_pixels(coded_pixels.per_image, image.size, "HEIF items")
    return image, cicp


def _open_heic(data: bytes, _limits: Limits) -> OpenResult:
    import pillow_heif

    limit_decoder_threads()
    coded_pixels = heif.check_items(data)
    image = pillow_heif.HeifImageFile(io.BytesIO(data))
    check_coded_pixels(coded_pixels.per_image, image.size, "HEIF items")
    return image, _get_heif_cicp(image.info)


def _get_heif_cicp(info: dict[Any, Any]) -> Cicp | None:
    box = info.get("nclx_profile")
    return Cicp(box["color_primaries"], box["transfer_characteristics"]) if box else None


def _open_tiff(data: bytes, limits: Limits) -> OpenResult:
    return tiff.open_tiff(data, limits), None


def _open_gif(data: bytes, limits: Limits) -> OpenResult:
    from tinct.photo.codecs.gif import open_gif

    limits.check_size(*struct.unpack_from("<HH", data, 6))
    return open_gif(data), None


_OPENERS = {
    "JPEG": _open_jpeg,
    "PNG": _open_png,
    "WebP": _open_webp,
    "AVIF": _open_avif,
    "HEIC": _open_heic,
    "TIFF": _open_tiff,
    "GIF": _open_gif,
}
