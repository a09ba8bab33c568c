"""Hald images, whose pixels in row-major order are the nodes of a 3D LUT. Level n has n² nodes and n³ pixels a side."""

import io

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin

from tinct.errors import create_field_error
from tinct.imaging.colour_table import MAX_TABLE_SIZE, ColourTable, create_grid, interpolate_nodes
from tinct.photo import Limits, Photo, read_header, read_photo
from tinct.runtime.array_types import Floats, Pixels
from tinct_transfer.colour_map.correction import LUMINANCE_WEIGHTS

LEVEL_BY_EDGE = {level**3: level for level in range(2, 17)}
IDENTITY_LEVEL = 8  # 512×512 pixels and 64 nodes, which a recipe holds without resampling
# The mean absolute second difference between nodes, in 8-bit levels. Film emulations are below 2, and photos above 15.
MAX_ROUGHNESS = 6.0
COARSE_ROUGHNESS_SCALE = 200.0  # divided by the size: the allowance for the curvature between distant nodes
MIN_LUMA_CORRELATION = 0.25  # a vertical gradient has 0.1


def create_identity_image() -> Photo:
    """Return the Hald image of `IDENTITY_LEVEL` that changes no colour."""
    edge = IDENTITY_LEVEL**3
    pixels = np.full((edge, edge, 4), 255, np.uint8)
    pixels[..., :3] = np.rint(255 * create_grid(IDENTITY_LEVEL**2).T).reshape(edge, edge, 3)
    return Photo(pixels, has_alpha=False, full_size=(edge, edge))


def read_hald(data: bytes, limits: Limits) -> ColourTable:
    """Return the colour map of the image file in `data`. Raise INVALID_FIELD if it is not a lookup image."""
    if table := detect_hald(data, limits):
        return table
    header = read_header(data, limits)
    if header.width == header.height and header.width in LEVEL_BY_EDGE:
        raise create_field_error("lut", "is not a Hald image: its pixels do not form a smooth colour map")
    expected = "a Hald image is square, with the cube of 2 to 16 as its side, such as 512×512"
    raise create_field_error("lut", f"is an image of {header.width}×{header.height}; {expected}. Do not resize it")


def detect_hald(data: bytes, limits: Limits) -> ColourTable | None:
    """Return the colour map of the image file in `data`, or None if it is not a lookup image.

    A grid of square tiles with one tile for each blue input, as mobile filter libraries use, is read too.
    """
    header = read_header(data, limits)
    if header.width != header.height or not (level := LEVEL_BY_EDGE.get(header.width)):
        return None
    size, pixels = level**2, read_photo(data, limits).pixels
    tiles = pixels.reshape(level, size, level, size, 4).swapaxes(1, 2)
    layouts = [layout.reshape(size, size, size, 4) for layout in (pixels, tiles)]
    roughness = [_measure_roughness(layout) for layout in layouts]
    nodes = layouts[int(np.argmin(roughness))]
    if min(roughness) > MAX_ROUGHNESS + COARSE_ROUGHNESS_SCALE / size or not _follows_input_luma(nodes):
        return None
    if not _has_full_chroma(data, header.format):
        cause = "whose compression can mix the colours of adjacent nodes"
        raise create_field_error("lut", f"is a Hald image in {header.format}, {cause}; export it as PNG or TIFF")
    return _convert_nodes(nodes)


def _has_full_chroma(data: bytes, format: str) -> bool:
    """Return whether a file is known to store chroma at full resolution."""
    if format == "JPEG":
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            return JpegImagePlugin.get_sampling(image) <= 0  # 4:4:4, or a single channel
    return format in ("PNG", "TIFF")


def _follows_input_luma(nodes: Pixels) -> bool:
    """Return whether the luma of `nodes` rises or falls with that of their inputs, unlike that of a smooth photo."""
    step = max(1, len(nodes) // 16)
    outputs = nodes[::step, ::step, ::step, :3]
    inputs = np.moveaxis(np.indices(outputs.shape[:3])[::-1], 0, -1)
    first, second = ((luma := (rgb * LUMINANCE_WEIGHTS).sum(axis=-1)) - luma.mean() for rgb in (inputs, outputs))
    scale = np.sqrt(np.square(first).sum() * np.square(second).sum() + 1)
    return bool(abs((first * second).sum()) > MIN_LUMA_CORRELATION * scale)


def _measure_roughness(nodes: Pixels) -> float:
    """Return the largest mean absolute second difference along an axis of `nodes`, (size, size, size, 4)."""
    step = max(1, len(nodes) // 16)
    lines = (np.moveaxis(nodes[..., :3], axis, 0)[:, ::step, ::step].astype(np.int16) for axis in range(3))
    return max(float(np.abs(np.diff(line, 2, axis=0)).mean()) for line in lines)


def _convert_nodes(nodes: Pixels) -> ColourTable:
    size = len(nodes)
    colours: Floats = cv2.cvtColor(nodes.reshape(size * size, size, 4), cv2.COLOR_RGBA2RGB) * np.float32(1 / 255)
    if size <= MAX_TABLE_SIZE:
        return ColourTable.from_colours(colours.reshape(-1, 3).T)
    return ColourTable.from_colours(interpolate_nodes(colours.reshape(-1, 3), create_grid(MAX_TABLE_SIZE)))
