"""Opening a TIFF file: unsupported variants, strip and tile limits, and the layouts that Pillow has no mode for.

Those layouts are unpacked by Pillow's libtiff. tifffile pads a truncated LZW strip instead of raising, and needs
imagecodecs for LZW, whose own TIFF decoder does not return the five samples of CMYK with alpha.
"""

import io
import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

from tinct.photo.codecs import ifd
from tinct.photo.codecs.pillow_internals import FixedBlockTiffImageFile, HeaderOnlyTiffImageFile
from tinct.photo.limits import (
    Limits,
    check_coded_pixels,
    check_count,
    check_referenced_bytes,
    create_unreadable_error,
    increase_pillow_pixel_limit,
)
from tinct.photo.types import Size

MAX_TILES = 1 << 17  # or strips; more than one for each row of the tallest image
MAX_READ_BYTES = 1 << 20

_MAX_PLANES = 6  # the maximum that Pillow decodes
_FLOATING_POINT = 3
_GREY, _RGB, _CMYK, _LAB = 1, 2, 5, 8  # photometric interpretations
_HORIZONTAL_PREDICTOR = 2
# The mode of the colour samples, by (photometric interpretation, samples per pixel, bits per sample).
_MODE_BY_LAYOUT = {
    (_LAB, 3, 16): "LAB",
    (_LAB, 4, 8): "LAB",
    (_LAB, 4, 16): "LAB",
    (_CMYK, 5, 8): "CMYK",
    (_CMYK, 5, 16): "CMYK",
    (_GREY, 2, 16): "L",
}


def open_tiff(data: bytes, limits: Limits) -> TiffImageFile:
    """Return the first page of a TIFF file, not yet decoded."""
    ifd.check_directories(data)
    tags = ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    if Tag.ImageWidth not in tags:
        raise ValueError("the first directory has no ImageWidth tag")
    # The first page of a raw file is a thumbnail, which must not be returned as the photo.
    is_preview = tags.get(Tag.NewSubfileType, 0) & 1 and Tag.SubIFDs in tags
    if is_preview or Tag.DNGVersion in tags or data[8:10] == b"CR":
        raise create_unreadable_error("camera raw files are not supported; export a JPEG or a TIFF")
    size = operator.index(tags[Tag.ImageWidth]), operator.index(tags[Tag.ImageLength])
    limits.check_size(*size)
    if _FLOATING_POINT in tags.get(Tag.SampleFormat, ()):
        raise create_unreadable_error("floating-point TIFF is not supported; export 8 or 16 bits a channel")
    if max(tags.get(Tag.BitsPerSample, (1,))) > 16 or max(tags.get(Tag.SampleFormat, (1,))) > 1:
        raise create_unreadable_error(
            "TIFF with signed or 32-bit samples is not supported; export 8 or 16 bits a channel"
        )
    _check_tiles(tags, size, len(data))
    file.seek(0)
    return ModelessTiff(file) if _get_sample_layout(tags) in _MODE_BY_LAYOUT else _TileReadingTiff(file)


def _check_tiles(tags: ImageFileDirectory_v2, size: Size, file_bytes: int) -> None:
    """Raise PHOTO_TOO_LARGE if the strips or tiles are too many, too large for the image, or overlap too much."""
    width, height = size
    sample_count = max(1, min(operator.index(tags.get(Tag.SamplesPerPixel, 1)), _MAX_PLANES))
    plane_count = sample_count if tags.get(Tag.PlanarConfiguration) == 2 else 1
    strip_rows = min(operator.index(tags.get(Tag.RowsPerStrip, height)), height) or height
    tile_size = operator.index(tags.get(Tag.TileWidth) or width), operator.index(tags.get(Tag.TileLength) or strip_rows)
    # Pillow decodes every offset that is listed, and libtiff every tile that the image needs.
    required_count = math.ceil(width / tile_size[0]) * math.ceil(height / tile_size[1])
    for offsets_tag, lengths_tag, area in (
        (Tag.StripOffsets, Tag.StripByteCounts, width * strip_rows),
        (Tag.TileOffsets, Tag.TileByteCounts, math.prod(tile_size)),
    ):
        offsets = tags.get(offsets_tag, ())
        check_count(max(len(offsets), required_count), MAX_TILES, "TIFF strips or tiles")
        pixel_count = max(len(offsets) * area // plane_count, required_count * math.prod(tile_size))
        check_coded_pixels(pixel_count, size, "TIFF strips or tiles")
        extents = zip(offsets, tags.get(lengths_tag, ()), strict=False)
        byte_count = sum(max(0, min(length, file_bytes - offset)) for offset, length in extents)
        check_referenced_bytes(byte_count, file_bytes, "TIFF strips or tiles")


class _TileReadingTiff(FixedBlockTiffImageFile):
    """A TIFF whose uncompressed strips or tiles are read in blocks of their own size.

    Pillow reads up to the next offset instead, which is one byte or the whole block size if they overlap.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        width, height = self.get_first_tile_size()
        width = max(width, self.tag_v2.get(Tag.TileWidth, 0))
        _, sample_count, bit_depth = _get_sample_layout(self.tag_v2)
        self.block_bytes = max(1, min(math.ceil(width * sample_count * bit_depth / 8) * height, MAX_READ_BYTES))


def is_16_bit_rgb_or_grey(tags: Mapping[int, Any]) -> bool:
    """Return whether a directory describes 16-bit RGB or grey, with at most one extra sample."""
    return _get_sample_layout(tags) in {(_GREY, 1, 16), (_GREY, 2, 16), (_RGB, 3, 16), (_RGB, 4, 16)}


def _get_sample_layout(tags: Mapping[int, Any]) -> tuple[int, int, int]:
    """Return the photometric interpretation, the samples per pixel and the bits per sample."""
    bit_depth = tags.get(Tag.BitsPerSample, (1,))[0]
    return tags.get(Tag.PhotometricInterpretation, 0), tags.get(Tag.SamplesPerPixel, 1), bit_depth


class ModelessTiff(HeaderOnlyTiffImageFile):
    """16-bit CIELab, or CMYK, CIELab or 16-bit grey with alpha. Call `decode_planes` instead of `load`."""

    def parse_header(self) -> tuple[str, Size]:
        """Return the mode of the colour samples, and the size after orientation."""
        tags = self.tag_v2
        if Tag.StripOffsets not in tags or tags.get(Tag.PlanarConfiguration, 1) != 1:
            raise create_unreadable_error("tiled or planar TIFF is not supported in this colour mode; export RGB")
        size = tags[Tag.ImageWidth], tags[Tag.ImageLength]
        self.info["icc_profile"] = tags.get(TiffImagePlugin.ICCPROFILE)
        is_transposed = tags.get(Tag.Orientation) in range(5, 9)
        return _MODE_BY_LAYOUT[_get_sample_layout(tags)], size[::-1] if is_transposed else size

    def decode_planes(self, data: bytes) -> tuple[Image.Image, Image.Image | None]:
        """Return the 8-bit colour image and the alpha plane, or None, of the file in `data`, after orientation."""
        tags = self.tag_v2
        _, sample_count, bit_depth = _get_sample_layout(tags)
        width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
        increase_pillow_pixel_limit(width * height * sample_count)
        samples = np.array(self._open_samples_as_grey(data)).reshape(height, width, sample_count)
        if tags.get(Tag.Predictor) == _HORIZONTAL_PREDICTOR:
            np.cumsum(samples, axis=1, dtype=samples.dtype, out=samples)
        samples >>= bit_depth - 8
        colour_count = Image.getmodebands(self.mode)
        planes = [Image.frombytes(self.mode, (width, height), samples[..., :colour_count].astype(np.uint8))]
        if any(tags.get(Tag.ExtraSamples, ())):
            planes.append(Image.fromarray(samples[..., colour_count].astype(np.uint8)))
        for plane in planes:
            plane.getexif()[Tag.Orientation] = tags.get(Tag.Orientation, 1)
            ImageOps.exif_transpose(plane, in_place=True)
        return planes[0], planes[1] if len(planes) > 1 else None

    def _open_samples_as_grey(self, data: bytes) -> TiffImageFile:
        """Return the strips of `data` with a directory that declares each sample a grey pixel, for libtiff."""
        _, sample_count, bit_depth = _get_sample_layout(self.tag_v2)
        grey = ImageFileDirectory_v2(prefix=self.tag_v2.prefix)
        for tag in Tag.ImageLength, Tag.Compression, Tag.RowsPerStrip, Tag.StripOffsets, Tag.StripByteCounts:
            if tag in self.tag_v2:
                grey[tag] = self.tag_v2[tag]
        grey[Tag.ImageWidth] = self.tag_v2[Tag.ImageWidth] * sample_count
        grey[Tag.BitsPerSample] = bit_depth
        grey[Tag.PhotometricInterpretation] = _GREY
        file = io.BytesIO()
        grey.save(file)  # `save` adds the directory's size to the strip offsets
        file.write(data)
        file.seek(0)
        return _TileReadingTiff(file)
