"""Encoding a photo in each output format, with the profile, gain map and metadata that it holds."""

import io
import math
import os
import tempfile
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from PIL import Image

from tinct.errors import create_field_error
from tinct.photo.codecs import jpeg
from tinct.photo.codecs.codec_threads import get_x265_thread_parameters
from tinct.photo.codecs.high_bit_depth import reduce_to_8_bits
from tinct.photo.gain_map.container import attach_gain_map
from tinct.photo.metadata.serialisation import get_dots_per_inch, list_xmp_properties, serialise_exif, serialise_xmp
from tinct.photo.types import Photo, wrap_as_pillow_image
from tinct.rpc import request_validation
from tinct.runtime.array_types import Pixels
from tinct.runtime.environment import get_thread_count
from tinct.v1 import photo_pb2 as v1

FULL_CHROMA_QUALITY = 95  # at this quality and above, chroma subsampling would be the largest error
HEIC_TILE_PX = 1024  # tiles bound the encoder's memory, and decode in parallel
HEIC_MAX_UNTILED_PIXELS = 4_000_000  # below this, the encoder's memory is small without tiles
AVIF_MEMORY_FACTOR = 3  # peak memory relative to other formats; the encoder is not tiled
AVIF_MAX_PIXELS = 40_000_000  # the same peak memory as 120 megapixels in the other formats
AVIF_SPEED = 9  # of 0 to 10; slower presets are too slow for an interactive request
HIGH_BIT_DEPTH = 10  # of AVIF and HEIC; few decoders support 12
WEBP_METHOD = 2  # the fastest whose block headers fit the format's 512 KiB partition for a detailed 24 MP photo
WEBP_MAX_DEFAULT_PIXELS = 25_000_000  # a larger photo may overflow that partition
# The encoder settings whose fidelity matches JPEG quality 90 and 100.
AVIF_QUALITY_ANCHORS = (80, 100)
HEIC_QUALITY_ANCHORS = (58, 90)
_MAX_EDGE_PX = {"JPEG": 65_500, "WEBP": 16_383, "AVIF": 32_768, "HEIC": 32_768}


def get_output_format(photo: Photo, output: v1.Output) -> str:
    """Return the name of the format in `output`, such as JPEG.

    The default is JPEG. With alpha it is PNG, or WEBP if the input was lossy and fits that format.
    """
    if format := request_validation.get_enum_field(output, "format"):
        return v1.ImageFormat.Name(format).removeprefix("IMAGE_FORMAT_")
    if not photo.has_alpha:
        return "JPEG"
    fits_webp = math.prod(photo.full_size) <= WEBP_MAX_DEFAULT_PIXELS and max(photo.full_size) <= _MAX_EDGE_PX["WEBP"]
    return "WEBP" if photo.has_lossy_alpha and fits_webp else "PNG"


def encode_photo(photo: Photo, output: v1.Output) -> v1.Image:
    """Encode `photo` in the format and quality of `output`. Raise INVALID_FIELD if it is too large for the format."""
    format_name = get_output_format(photo, output)
    width, height = photo.size
    if format_name in _MAX_EDGE_PX and max(width, height) > _MAX_EDGE_PX[format_name]:
        raise create_field_error(
            "format",
            f"{format_name} supports edges up to {_MAX_EDGE_PX[format_name]} px, not {width}×{height}; choose PNG",
        )
    if format_name == "AVIF" and width * height > AVIF_MAX_PIXELS:
        limit = f"{AVIF_MAX_PIXELS // 10**6} megapixels, not {width}×{height}"
        raise create_field_error("format", f"AVIF supports up to {limit}; choose HEIC or JPEG, or a shorter edge")
    if photo.is_16_bit and format_name in {"JPEG", "WEBP"}:
        photo = replace(photo, pixels=reduce_to_8_bits(photo.pixels))
    data = _ENCODERS[format_name](photo, request_validation.get_quality(output))
    return v1.Image(data=data, format=f"IMAGE_FORMAT_{format_name}", width_px=width, height_px=height)


def _encode_with_pillow(image: Image.Image, format: str, **options: Any) -> bytes:
    """Encode `image` through an anonymous file, because Pillow releases the GIL only for a file descriptor."""
    has_memfd = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("tinct"), "w+b") if has_memfd else tempfile.TemporaryFile() as file:
        image.save(file, format, **options)
        file.seek(0)
        return file.read()


def _build_metadata_options(photo: Photo) -> dict[str, Any]:
    """Return the metadata blocks that `photo` has, under the option names of Pillow and pillow-heif."""
    blocks = {"exif": serialise_exif(photo), "xmp": serialise_xmp(photo), "icc_profile": photo.profile}
    return {name: block for name, block in blocks.items() if block}


def _encode_jpeg(photo: Photo, quality: int) -> bytes:
    options = _build_metadata_options(photo) | {"subsampling": "4:4:4" if quality >= FULL_CHROMA_QUALITY else "4:2:0"}
    options["dpi"] = get_dots_per_inch(photo) or (0, 0)
    gain_map = None if photo.has_alpha else photo.gain_map
    if gain_map:
        options.pop("xmp", None)  # the container adds its directory to the packet

    def encode_band(band: Pixels) -> bytes:
        image = wrap_as_pillow_image(band, "RGBX")
        if photo.has_alpha:
            image, layer = Image.new("RGB", image.size, "white"), wrap_as_pillow_image(band, "RGBA")
            image.paste(layer, mask=layer)
        return _encode_with_pillow(image, "JPEG", quality=quality, restart_marker_rows=1, **options)

    data = jpeg.encode_in_bands(photo.pixels, encode_band)
    return attach_gain_map(data, gain_map, list_xmp_properties(photo)) if gain_map else data


def _encode_png(photo: Photo, _quality: int) -> bytes:
    # Deferred: it imports numba, which header parsing does not need.
    from tinct.photo.codecs import lossless_encoders

    return lossless_encoders.encode_png(photo)


def _encode_webp(photo: Photo, quality: int) -> bytes:
    image = wrap_as_pillow_image(photo.pixels, "RGBA" if photo.has_alpha else "RGBX")
    try:
        return _encode_with_pillow(image, "WEBP", quality=quality, method=WEBP_METHOD, **_build_metadata_options(photo))
    except ValueError as error:
        raise create_field_error(
            "format", f"WEBP encoding failed; the photo may exceed its partition size limit ({error}); choose JPEG"
        ) from error


def _convert_jpeg_quality(quality: int, anchors: tuple[int, int]) -> int:
    """Map JPEG `quality`, 1 to 100, to another codec's setting. `anchors` are its settings for 90 and 100."""
    return round(float(np.interp(quality, [1, 90, 100], [1, *anchors])))


def _encode_avif(photo: Photo, quality: int) -> bytes:
    if photo.is_16_bit:
        return _encode_10_bit_avif(photo, quality)
    return _encode_with_pillow(
        wrap_as_pillow_image(photo.pixels, "RGBA"),  # libavif omits a fully opaque alpha channel
        "AVIF",
        quality=_convert_jpeg_quality(quality, AVIF_QUALITY_ANCHORS),
        subsampling="4:4:4" if quality >= FULL_CHROMA_QUALITY else "4:2:0",
        speed=AVIF_SPEED,
        max_threads=get_thread_count(),
        advanced={"alpha:lossless": "1"},
        **_build_metadata_options(photo),
    )


def _encode_10_bit_avif(photo: Photo, quality: int) -> bytes:
    """Encode with OpenCV: Pillow writes only 8 bits, and imagecodecs neither EXIF nor XMP."""
    samples = cv2.cvtColor(photo.pixels, cv2.COLOR_RGBA2BGRA if photo.has_alpha else cv2.COLOR_RGBA2BGR)
    np.right_shift(samples, 16 - HIGH_BIT_DEPTH, samples)
    blocks = _build_metadata_options(photo)
    types = {"exif": cv2.IMAGE_METADATA_EXIF, "xmp": cv2.IMAGE_METADATA_XMP, "icc_profile": cv2.IMAGE_METADATA_ICCP}
    settings = {
        cv2.IMWRITE_AVIF_DEPTH: HIGH_BIT_DEPTH,
        cv2.IMWRITE_AVIF_QUALITY: _convert_jpeg_quality(quality, AVIF_QUALITY_ANCHORS),
        cv2.IMWRITE_AVIF_ALPHA_QUALITY: 100,
        cv2.IMWRITE_AVIF_SPEED: AVIF_SPEED,
    }
    is_encoded, data = cv2.imencodeWithMetadata(
        ".avif",
        samples,
        [types[name] for name in blocks],
        [np.frombuffer(block.removeprefix(b"Exif\0\0"), np.uint8) for block in blocks.values()],
        [number for setting in settings.items() for number in setting],
    )
    if not is_encoded:
        raise create_field_error("format", "AVIF encoding with 10 bits failed; choose HEIC or PNG")
    return data.tobytes()


def _encode_heic(photo: Photo, quality: int) -> bytes:
    import pillow_heif

    file = io.BytesIO()
    pixels = photo.pixels if photo.has_alpha else cv2.cvtColor(photo.pixels, cv2.COLOR_RGBA2RGB)
    pillow_heif.encode(
        ("RGBA" if photo.has_alpha else "RGB") + (";16" if photo.is_16_bit else ""),  # pillow-heif writes 10 bits
        photo.size,
        pixels.reshape(-1).view(np.uint8).data,
        file,
        # -1 is lossless, the only mode that preserves alpha exactly.
        quality=-1 if photo.has_alpha else _convert_jpeg_quality(quality, HEIC_QUALITY_ANCHORS),
        enc_params={"preset": "ultrafast", **get_x265_thread_parameters()},
        tile_size=HEIC_TILE_PX if photo.pixels.size // 4 > HEIC_MAX_UNTILED_PIXELS else 0,
        **_build_metadata_options(photo),
    )
    return file.getvalue()


def _encode_tiff(photo: Photo, _quality: int) -> bytes:
    from tinct.photo.codecs import lossless_encoders

    return lossless_encoders.encode_tiff(photo)


_ENCODERS = {
    "JPEG": _encode_jpeg,
    "PNG": _encode_png,
    "WEBP": _encode_webp,
    "AVIF": _encode_avif,
    "HEIC": _encode_heic,
    "TIFF": _encode_tiff,
}
