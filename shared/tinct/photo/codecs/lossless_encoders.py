"""PNG and TIFF encoders that compress row bands in parallel.

The PNG encoders of Pillow, OpenCV and imagecodecs use one thread and need a copy of the image without its alpha
channel.
"""

import io
import itertools
import struct
import zlib
from collections.abc import Callable, Iterator

import numpy as np
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from tinct.photo.codecs.png import SIGNATURE, build_chunk
from tinct.photo.metadata.serialisation import build_exif, get_dots_per_inch, serialise_exif, serialise_xmp
from tinct.photo.types import Photo
from tinct.runtime.array_types import Pixels, Samples
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.thread_pool import map_parallel

BAND_PIXELS = 1 << 18  # 1 MiB of RGBA, so that a band stays in the CPU cache
_PAETH = 4
_METRES_PER_INCH = 0.0254
_ADLER_MODULUS = 65521
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"
_TIFF_RGB, _TIFF_DEFLATE, _TIFF_HORIZONTAL_PREDICTOR, _TIFF_STRAIGHT_ALPHA = 2, 8, 2, 2


def encode_png(photo: Photo) -> bytes:
    """Encode `photo` as PNG. The zlib stream concatenates independently compressed, byte-aligned row bands."""
    (width, height), channel_count = photo.size, 3 + photo.has_alpha
    sample_bytes = photo.pixels.itemsize
    apply_filter = _apply_16_bit_paeth_filter if photo.is_16_bit else _apply_8_bit_paeth_filter

    def compress_band(rows: slice) -> tuple[bytes, int, int]:
        band = _get_big_endian_bytes(photo.pixels[rows])
        above = _get_big_endian_bytes(photo.pixels[rows.start - 1]) if rows.start else np.zeros_like(band[0])
        scanlines = np.full((len(band), 1 + width * channel_count * sample_bytes), _PAETH, np.uint8)
        apply_filter(band.reshape(len(band), -1), above.reshape(-1), channel_count * sample_bytes, scanlines)
        compressed = _deflate_samples(scanlines, -zlib.MAX_WBITS, zlib.Z_SYNC_FLUSH)
        return build_chunk(b"IDAT", compressed), zlib.adler32(scanlines.data), scanlines.size

    bands = _map_row_bands(compress_band, photo)
    low, high = 1, 0
    for _, checksum, length in bands:  # combine the bands' Adler-32 checksums
        high = (high + (checksum >> 16) + length * (low - 1)) % _ADLER_MODULUS
        low = (low + (checksum & 0xFFFF) - 1) % _ADLER_MODULUS
    return b"".join(
        [
            SIGNATURE,
            build_chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * sample_bytes, 6 if photo.has_alpha else 2)),
            *_build_metadata_chunks(photo),
            build_chunk(b"IDAT", _ZLIB_HEADER),
            *(compressed for compressed, _, _ in bands),
            build_chunk(b"IDAT", _LAST_BLOCK + struct.pack(">HH", high, low)),
            build_chunk(b"IEND", b""),
        ]
    )


def _get_big_endian_bytes(samples: Samples) -> Pixels:
    return samples.astype(samples.dtype.newbyteorder(">"), copy=False).view(np.uint8)


def _build_metadata_chunks(photo: Photo) -> Iterator[bytes]:
    if photo.profile:
        yield build_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(photo.profile))
    if resolution := get_dots_per_inch(photo):
        yield build_chunk(b"pHYs", struct.pack(">IIB", *(round(dots / _METRES_PER_INCH) for dots in resolution), 1))
    if exif := serialise_exif(photo):
        yield build_chunk(b"eXIf", exif.removeprefix(b"Exif\0\0"))
    if packet := serialise_xmp(photo):
        yield build_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + packet)


def encode_tiff(photo: Photo) -> bytes:
    """Encode `photo` as TIFF, with the horizontal predictor and one deflated strip per row band."""
    (width, height), channel_count = photo.size, 3 + photo.has_alpha

    def compress_band(rows: slice) -> bytes:
        band = photo.pixels[rows]
        differences = band.copy()
        differences[:, 1:] -= band[:, :-1]
        return _deflate_samples(differences[..., :channel_count].copy(), zlib.MAX_WBITS, zlib.Z_FINISH)

    strips = _map_row_bands(compress_band, photo)
    tags: dict[int, object] = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: (8 * photo.pixels.itemsize,) * channel_count,
        Tag.SamplesPerPixel: channel_count,
        Tag.PhotometricInterpretation: _TIFF_RGB,
        Tag.Compression: _TIFF_DEFLATE,
        Tag.Predictor: _TIFF_HORIZONTAL_PREDICTOR,
        Tag.RowsPerStrip: _get_band_height(photo),
        Tag.StripByteCounts: tuple(map(len, strips)),
        # `save` adds the header size.
        Tag.StripOffsets: tuple(itertools.accumulate(map(len, strips[:-1]), initial=0)),
    }
    directory, header = ImageFileDirectory_v2(), io.BytesIO()
    directory.update(tags)
    directory.update(build_exif(photo))
    for tag, block in (Tag.InterColorProfile, photo.profile), (Tag.XMLPacket, serialise_xmp(photo)):
        if block:
            directory[tag] = block
    if photo.has_alpha:
        directory[Tag.ExtraSamples] = _TIFF_STRAIGHT_ALPHA
    directory.save(header)
    return b"".join([header.getvalue(), *strips])


def _get_band_height(photo: Photo) -> int:
    return max(1, BAND_PIXELS // photo.size[0])


def _map_row_bands[Band](function: Callable[[slice], Band], photo: Photo) -> list[Band]:
    row_count = _get_band_height(photo)
    return map_parallel(function, (slice(top, top + row_count) for top in range(0, photo.size[1], row_count)))


def _deflate_samples(samples: Samples, window_bits: int, flush_mode: int) -> bytes:
    """Deflate `samples` with run-length matching only: prediction residuals of a photo have few other matches."""
    compressor = zlib.compressobj(1, zlib.DEFLATED, window_bits, strategy=zlib.Z_RLE)
    return compressor.compress(samples.data) + compressor.flush(flush_mode)


@compile_inline
def _apply_paeth_filter(
    rows: Pixels, previous_row: Pixels, pixel_bytes: int, kept_bytes: int, scanlines: Pixels
) -> None:
    """Write the Paeth residuals (PNG specification, section 9.4) of `rows` to `scanlines[:, 1:]`.

    `rows` is (N, W * `pixel_bytes`) of RGBA, and `previous_row` is the row above the first. `scanlines` is (N, 1 + W *
    `kept_bytes`), and its first column holds the filter type.
    """
    row_bytes = rows.shape[1]
    residuals = np.empty(row_bytes, np.uint8)
    for y in range(rows.shape[0]):
        row, above = rows[y], rows[y - 1] if y else previous_row
        for i in range(pixel_bytes):
            residuals[i] = row[i] - above[i]
        for i in range(row_bytes - pixel_bytes):
            left, up, upper_left = np.int32(row[i]), np.int32(above[i + pixel_bytes]), np.int32(above[i])
            left_distance, up_distance, upper_left_distance = (
                abs(up - upper_left),
                abs(left - upper_left),
                abs(left + up - 2 * upper_left),
            )
            prediction = (
                left
                if left_distance <= min(up_distance, upper_left_distance)
                else up
                if up_distance <= upper_left_distance
                else upper_left
            )
            residuals[i + pixel_bytes] = row[i + pixel_bytes] - prediction
        for x in range(row_bytes // pixel_bytes):
            for byte in range(kept_bytes):
                scanlines[y, 1 + x * kept_bytes + byte] = residuals[pixel_bytes * x + byte]


# A constant pixel size lets the filter's loop vectorise.
@compile_kernel
def _apply_8_bit_paeth_filter(rows: Pixels, previous_row: Pixels, kept_bytes: int, scanlines: Pixels) -> None:
    _apply_paeth_filter(rows, previous_row, 4, kept_bytes, scanlines)


@compile_kernel
def _apply_16_bit_paeth_filter(rows: Pixels, previous_row: Pixels, kept_bytes: int, scanlines: Pixels) -> None:
    _apply_paeth_filter(rows, previous_row, 8, kept_bytes, scanlines)
