"""Decoding files with 10 to 16 bits per sample, which Pillow reduces to 8."""

from collections.abc import Callable

import numpy as np
from PIL.ExifTags import Base as Tag

from tinct.photo.alpha import unpremultiply_alpha
from tinct.photo.buffer_pool import allocate_pixels
from tinct.photo.codecs import pillow_internals, png
from tinct.photo.header import OpenFile
from tinct.photo.limits import translate_decoder_errors
from tinct.photo.metadata import tags
from tinct.photo.orientation import apply_orientation
from tinct.runtime.array_types import MAX_16_BIT_LEVEL, Pixels, Samples
from tinct.runtime.environment import get_thread_count
from tinct.runtime.thread_pool import process_row_bands

_TIFF_SEPARATE_PLANES, _TIFF_PREMULTIPLIED_ALPHA = 2, 1


def decode_samples(file: OpenFile) -> tuple[Samples, bool]:
    """Return what `decode_pixels` does as uint16, always in the file's colour space. `file.bit_depth` is over 8."""
    with translate_decoder_errors(file.format):
        pixels, has_alpha = _DECODERS[file.format](file)
        if pixels.shape[1::-1] != file.image.size:
            raise ValueError(f"the decoded size is {pixels.shape[1::-1]}; expected {file.image.size} from the header")
    return pixels, has_alpha


def reduce_to_8_bits(pixels: Samples) -> Pixels:
    """Return a copy of (H, W, 4) uint16 `pixels` with the high byte of each sample, which is what Pillow decodes."""
    reduced = allocate_pixels((pixels.shape[1], pixels.shape[0]))
    process_row_bands(lambda rows: np.right_shift(pixels[rows], 8, reduced[rows], casting="unsafe"), *pixels.shape[:2])
    return reduced


def _decode_png(file: OpenFile) -> tuple[Samples, bool]:
    import imagecodecs

    return _expand_samples(imagecodecs.png_decode(png.drop_metadata(file.data)), file.bit_depth)


def _decode_tiff(file: OpenFile) -> tuple[Samples, bool]:
    import imagecodecs

    tiff_tags = getattr(file.image, "tag_v2", {})
    samples = imagecodecs.tiff_decode(file.data, index=0)
    if samples.ndim == 3 and tiff_tags.get(Tag.PlanarConfiguration) == _TIFF_SEPARATE_PLANES:
        samples = samples.transpose(1, 2, 0)
    extra_samples = tiff_tags.get(Tag.ExtraSamples)
    if extra_samples and not any(extra_samples):  # an unspecified channel, which is not alpha
        samples = samples[..., :-1]
    pixels, has_alpha = _expand_samples(samples, file.bit_depth)
    del samples
    if extra_samples == (_TIFF_PREMULTIPLIED_ALPHA,):
        unpremultiply_alpha(pixels)
    return apply_orientation(pixels, tags.read_orientation(file.image)), has_alpha


def _decode_avif(file: OpenFile) -> tuple[Samples, bool]:
    import imagecodecs

    # imagecodecs cannot limit the size of an AV1 frame, so Pillow's decoder must accept the file first.
    pillow_internals.check_avif_frame(file.image)
    return _expand_samples(imagecodecs.avif_decode(file.data, 0, numthreads=get_thread_count()), file.bit_depth)


def _decode_heic(file: OpenFile) -> tuple[Samples, bool]:
    import pillow_heif

    container = pillow_heif.open_heif(file.data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    pixels, has_alpha = _expand_samples(np.asarray(container), file.bit_depth)
    return unpremultiply_alpha(pixels) if container.premultiplied_alpha else pixels, has_alpha


def _expand_samples(samples: Samples, bit_depth: int) -> tuple[Samples, bool]:
    """Return grey or RGB `samples` of `bit_depth` bits as (H, W, 4) uint16, and whether they have an alpha channel."""
    samples = np.atleast_3d(samples)
    height, width, channel_count = samples.shape
    if samples.dtype != np.uint16:
        raise ValueError(f"the decoded samples are {samples.dtype}; expected {bit_depth} bits from the header")
    has_alpha = channel_count in {2, 4}
    pixels = allocate_pixels((width, height), np.uint16)

    def expand_band(rows: slice) -> None:
        band = samples[rows]
        if bit_depth < 16:  # bit replication maps white to white
            band = (band << (16 - bit_depth)) | (band >> (2 * bit_depth - 16))
        for channel in range(3):
            pixels[rows, :, channel] = band[..., channel if channel_count > 2 else 0]
        pixels[rows, :, 3] = band[..., -1] if has_alpha else MAX_16_BIT_LEVEL

    process_row_bands(expand_band, height, width)
    return pixels, has_alpha


_DECODERS: dict[str, Callable[[OpenFile], tuple[Samples, bool]]] = {
    "PNG": _decode_png,
    "TIFF": _decode_tiff,
    "AVIF": _decode_avif,
    "HEIC": _decode_heic,
}
