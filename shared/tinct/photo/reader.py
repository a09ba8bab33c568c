"""The read pipeline: open, decode, resize, convert to sRGB or keep the colour space, and apply the orientation."""

from dataclasses import dataclass, field, replace

import numpy as np

from tinct.photo.alpha import has_transparent_pixel
from tinct.photo.codecs import webp
from tinct.photo.codecs.decoder import decode_pixels
from tinct.photo.codecs.high_bit_depth import decode_samples, reduce_to_8_bits
from tinct.photo.codecs.tiff import ModelessTiff
from tinct.photo.colour_management.icc_profiles import ColourEncoding, select_encoding
from tinct.photo.colour_management.narrow_range import expand_narrow_range
from tinct.photo.colour_management.source_profiles import convert_16_bit_to_srgb, select_source_space
from tinct.photo.colour_management.tone_mapping import tone_map_pixels
from tinct.photo.gain_map.extraction import read_gain_map
from tinct.photo.header import OpenFile, get_oriented_size, open_file
from tinct.photo.limits import Limits, translate_decoder_errors
from tinct.photo.metadata import tags
from tinct.photo.metadata.selection import read_metadata
from tinct.photo.orientation import apply_orientation
from tinct.photo.preservation import Preservation
from tinct.photo.resize import Extent, count_halvings, fit_size, resize_pixels
from tinct.photo.types import Photo, Size
from tinct.runtime.array_types import Pixels, Samples

MAX_JPEG_HALVINGS = 3  # libjpeg decodes at 1/2, 1/4 or 1/8 scale


@dataclass(frozen=True)
class DecodedFile:
    """An entry of a decode cache: a file's bytes and the decoder's output, before resizing and colour conversion."""

    data: bytes = field(repr=False)
    pixels: Samples = field(repr=False)
    has_alpha: bool


def read_photo(
    data: bytes,
    limits: Limits = Limits(),
    *,
    max_edge: int = 0,
    min_edge: int = 0,
    decode_cache: list[DecodedFile] | None = None,
    preservation: Preservation = Preservation(),
) -> Photo:
    """Decode the file in `data`, or raise PHOTO_TOO_LARGE or PHOTO_UNREADABLE.

    `max_edge` downscales the photo to that longest edge. `min_edge`, for analysis, selects the cheapest reduction whose
    short edge is at least that many pixels; a smaller photo is not enlarged. A read with `min_edge` appends its decoder
    output to `decode_cache`. The next read with the same list removes the entry, and reuses it if the file and the
    decoded size are equal. Without `preservation`, the photo is 8-bit sRGB and has no metadata but its credits.
    A read with `min_edge` preserves only the colour space and the bit depth.
    """
    file = open_file(data, limits)
    full_size = get_oriented_size(file.size, file.orientation)
    is_16_bit = file.bit_depth > 8 and preservation.keeps_bit_depth(has_alpha=_may_have_lossless_alpha(file))
    size, extent = _plan_resize(file, max_edge, min_edge, allow_thumbnail=not (is_16_bit or file.hdr_cicp))
    is_decoded_to_srgb = isinstance(file.image, ModelessTiff) and not is_16_bit
    encoding = ColourEncoding() if is_decoded_to_srgb else select_encoding(file.image, file.cicp, file.hdr_cicp)
    # These precede decoding, which releases the file's metadata and has the peak memory.
    gain_map = read_gain_map(file, limits, max(size)) if preservation.keeps_gain_map and not min_edge else None
    credits = tags.read_credits(file.image)
    metadata = None if min_edge else read_metadata(file.image, preservation.metadata_mode, credits, full_size)

    decoded = decode_cache.pop() if decode_cache else None
    if not (decoded and _is_reusable(decoded, file, is_16_bit=is_16_bit)):
        decoded = None  # frees the cached pixels first
        decoded = _decode_file(file, is_16_bit=is_16_bit)
    pixels = resize_pixels(file.crop_pixels(decoded.pixels), size, has_alpha=decoded.has_alpha, extent=extent)
    if min_edge and decode_cache is not None:
        decode_cache.append(decoded)
        pixels = pixels.copy()  # `pixels` may alias the cached array, and is modified in place below

    space, profile = select_source_space(encoding) if preservation.keeps_colour else (None, None)
    if space is None and (convert := encoding.conversion):
        if is_16_bit:
            convert_16_bit_to_srgb(pixels, encoding)
        else:
            convert(pixels)
    return Photo(
        apply_orientation(pixels, file.orientation),
        decoded.has_alpha,
        full_size,
        credits,
        space=space,
        profile=profile,
        gain_map=None if decoded.has_alpha else gain_map,
        metadata=metadata,
        has_lossy_alpha=decoded.has_alpha and _is_lossy_with_alpha_support(file),
    )


def convert_to_srgb(photo: Photo) -> Photo:
    """Return `photo` itself if it is 8-bit sRGB, and otherwise a converted copy without its profile or gain map."""
    if photo.is_8_bit_srgb:
        return photo
    pixels: Pixels = reduce_to_8_bits(photo.pixels) if photo.is_16_bit else photo.pixels.copy()
    if photo.space:
        photo.space.srgb_conversion.convert_pixels(pixels)
    return replace(photo, pixels=pixels, space=None, profile=None, gain_map=None)


def _decode_file(file: OpenFile, *, is_16_bit: bool) -> DecodedFile:
    """Decode and tone-map `file`. An alpha channel that is opaque everywhere counts as none."""
    needs_all_bits = is_16_bit or (file.hdr_cicp is not None and file.bit_depth > 8)  # 8-bit PQ has visible bands
    pixels, has_alpha = decode_samples(file) if needs_all_bits else decode_pixels(file)
    if file.cicp and file.cicp.is_narrow_range:
        expand_narrow_range(pixels)
    if file.hdr_cicp:
        tone_map_pixels(pixels, file.hdr_cicp.transfer)
    if needs_all_bits and not is_16_bit:
        pixels = reduce_to_8_bits(pixels)
    return DecodedFile(file.data, pixels, has_alpha and has_transparent_pixel(file.crop_pixels(pixels)))


def _is_reusable(decoded: DecodedFile, file: OpenFile, *, is_16_bit: bool) -> bool:
    has_same_depth = (decoded.pixels.dtype == np.uint16) == is_16_bit
    return has_same_depth and decoded.pixels.shape[1::-1] == file.image.size and decoded.data == file.data


def _is_lossy_with_alpha_support(file: OpenFile) -> bool:
    return file.format in {"AVIF", "HEIC"} or (file.format == "WebP" and webp.is_lossy(file.data))


def _may_have_lossless_alpha(file: OpenFile) -> bool:
    has_alpha = file.image.has_transparency_data or isinstance(file.image, ModelessTiff)
    return has_alpha and not _is_lossy_with_alpha_support(file)


def _plan_resize(file: OpenFile, max_edge: int, min_edge: int, *, allow_thumbnail: bool) -> tuple[Size, Extent]:
    """Configure reduced decoding where the format has it. Return the output size and the decoded region to resize."""
    size = fit_size(file.size, max_edge)
    if min_edge:
        halving_count = min(count_halvings(size, (min_edge, min_edge)), MAX_JPEG_HALVINGS)
        size = size[0] >> halving_count, size[1] >> halving_count
    with translate_decoder_errors(file.format):
        # A HEIC's draft is its embedded thumbnail, whose quality is sufficient only for analysis.
        is_for_analysis = allow_thumbnail and min_edge and not max_edge
        if file.format == "HEIC" and is_for_analysis and file.image.draft(None, (min_edge, min_edge)):
            return file.image.size, file.image.size
        draft = file.image.draft(None, size) if file.format == "JPEG" else None
    extent = draft[1][2:] if draft else file.size
    if min_edge and not max_edge:  # crop the remainder, so that halving alone gives `size`
        halving_count = count_halvings((int(extent[0]), int(extent[1])), size)
        return size, (size[0] << halving_count, size[1] << halving_count)
    return size, extent
