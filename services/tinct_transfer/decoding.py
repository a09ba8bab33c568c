"""Decoding of a request's photo at the sizes that analysis and rendering need."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tinct.errors import attribute_errors_to_field
from tinct.photo import (
    Limits,
    Photo,
    Preservation,
    convert_to_srgb,
    encode_photo,
    get_output_format,
    read_header,
    read_photo,
    shrink_photo,
)
from tinct.photo.batch_memory import MAX_CONCURRENT_PIXELS, count_weighted_pixels
from tinct.photo.reader import DecodedFile
from tinct.photo.resize import count_halvings
from tinct.runtime.environment import get_thread_count
from tinct.runtime.thread_pool import map_parallel
from tinct.storage.format_detection import detect_format
from tinct.v1.photo_pb2 import Output
from tinct_transfer.rendering import memory_policy

# The natural method analyses the photo at this size for every output size, so that its choice is always the same.
# It equals the default size of a preview, which therefore needs only one decode.
ANALYSIS_EDGE_PX = 1024
# By recipe version. Face exposure detects faces at this size or the output's, so these values are frozen.
MIN_SOURCE_EDGES_PX = {1: 512, 2: 1024}
MAX_PARALLEL_DECODE_PIXELS = 30_000_000  # two decoders of a larger progressive JPEG would need too much memory
# The thumbnail is halved down to this short edge, the usual input of an encoder and nearly twice the default's.
MIN_EMBEDDING_EDGE_PX, EMBEDDING_QUALITY = 224, 92


@dataclass(frozen=True)
class DecodedPhoto:
    """One photo at up to three sizes. Entries of equal size are the same object.

    All have the colour space and the bit depth of the result, so analysis must convert them to sRGB.
    """

    analysed: Photo  # recipes are fitted to it
    source: Photo  # face exposure detects faces in it
    output: Photo  # `source` reduced to the requested size


def decode_photo(
    data: bytes,
    output: Output,
    limits: Limits,
    *,
    output_edge_px: int,
    recipe_version: int,
    preservation: Preservation = Preservation(),
    needs_analysis_size: bool,
) -> DecodedPhoto:
    """Decode the file in `data`. An `output_edge_px` of 0 means full size."""
    source_edge_px = output_edge_px and max(output_edge_px, MIN_SOURCE_EDGES_PX[recipe_version])
    read_source = partial(read_photo, data, limits, max_edge=source_edge_px, preservation=preservation)
    read_analysed = partial(read_source, max_edge=ANALYSIS_EDGE_PX, min_edge=ANALYSIS_EDGE_PX)
    header = read_header(data, limits) if needs_analysis_size and source_edge_px != ANALYSIS_EDGE_PX else None
    full_edge_px = max(header.width, header.height) if header else 0
    if not header or min(source_edge_px or full_edge_px, full_edge_px) == min(ANALYSIS_EDGE_PX, full_edge_px):
        analysed, source = None, read_source()
    elif header.format == "JPEG" and header.width * header.height <= MAX_PARALLEL_DECODE_PIXELS:
        source, analysed = map_parallel(operator.call, (read_source, read_analysed))  # each at its own scale
    else:
        decode_cache: list[DecodedFile] = []  # holds the decoder's output of the first read for the second
        analysed, source = read_analysed(decode_cache=decode_cache), read_source(decode_cache=decode_cache)
    source = memory_policy.enable_buffer_recycling(source, detect_format(data), get_output_format(source, output))
    return DecodedPhoto(analysed or source, source, shrink_photo(source, output_edge_px))


def map_photo_files[Result](
    process_file: Callable[[bytes], Result], files: Sequence[tuple[str, bytes]], limits: Limits
) -> list[Result]:
    """Return `process_file` of each of the (field name, bytes) `files`, in parallel where memory allows it.

    An error names the field of its file.
    """

    def call_on_field[Value](function: Callable[[bytes], Value], field: str, data: bytes) -> Value:
        with attribute_errors_to_field(field):
            return function(data)

    headers = [call_on_field(lambda data: read_header(data, limits), *file) for file in files]
    pixel_counts = sorted(count_weighted_pixels(header, Preservation(keeps_colour=True)) for header in headers)
    if sum(pixel_counts[-get_thread_count() :]) > MAX_CONCURRENT_PIXELS:
        return [call_on_field(process_file, *file) for file in files]
    return map_parallel(lambda file: call_on_field(process_file, *file), files)


def encode_embedding_thumbnail(photo: Photo) -> bytes:
    """Return the file that the feature service embeds in place of `photo`."""
    halving_count = count_halvings(photo.size, (MIN_EMBEDDING_EDGE_PX,) * 2)
    thumbnail = convert_to_srgb(shrink_photo(photo, max(photo.size) >> halving_count))
    bare_thumbnail = Photo(thumbnail.pixels, thumbnail.has_alpha, thumbnail.full_size)
    return encode_photo(bare_thumbnail, Output(quality=EMBEDDING_QUALITY)).data
