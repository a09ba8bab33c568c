"""Finding the gain map of a JPEG, HEIC or AVIF file."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

from tinct.photo.codecs import heif, ifd, jpeg
from tinct.photo.codecs.decoder import decode_pixels
from tinct.photo.codecs.pillow_internals import list_mpf_extents
from tinct.photo.gain_map import parameters
from tinct.photo.gain_map.editing import encode_samples
from tinct.photo.gain_map.types import ChannelParameters, GainMap, GainMapParameters
from tinct.photo.header import OpenFile, get_oriented_size, open_file
from tinct.photo.limits import Limits
from tinct.photo.metadata import tags
from tinct.photo.orientation import apply_orientation
from tinct.photo.resize import fit_size, resize_pixels
from tinct.photo.types import Size, wrap_as_pillow_image

MAX_CANDIDATE_IMAGES = 6  # an iPhone portrait also has a depth map and mattes, which follow its gain map
PIXEL_ALLOWANCE = 1 << 20  # a gain map may have this many pixels more than its base image
MAX_ASPECT_ERROR = 0.1  # in the logarithm of the ratio; a gain map with more does not cover the photo
MIN_TRANSCODED_EDGE_PX = 1024  # a larger gain map is halved if it is transcoded, which takes a quarter of the time


def read_gain_map(file: OpenFile, limits: Limits, result_edge_px: int) -> GainMap | None:
    """Return the gain map of `file` for a result whose longest edge is `result_edge_px`.

    A gain map that is damaged, or over the limits, is ignored, because the base image is a complete photo without it.
    """
    if file.hdr_cicp or file.format not in {"JPEG", "HEIC", "AVIF"}:
        return None
    limits = replace(limits, max_pixels=min(limits.max_pixels, math.prod(file.image.size) + PIXEL_ALLOWANCE))
    with suppress(Exception):
        if isinstance(file.image, JpegImagePlugin.JpegImageFile):
            return _read_jpeg_gain_map(file, file.image, limits, result_edge_px)
        auxiliary_ids = file.image.info.get("aux", {})
        if item := heif.find_gain_map_item(file.data):
            item_id, payload = item
            gain_parameters = parameters.parse_iso_payload(payload[1:])  # after the version of the `tmap` item
            if any(item_id in item_ids for item_ids in auxiliary_ids.values()):  # libheif cannot make it primary
                return encode_samples(_decode_auxiliary_image(file, item_id, limits, result_edge_px), gain_parameters)
            gain_file = open_file(heif.select_primary_item(file.data, item_id), limits)
            if file.crop_box and not gain_file.crop_box:  # it would cover what was cropped away
                return None
            return _transcode_file(gain_file, gain_file.orientation, gain_parameters, file, result_edge_px)
        if item_ids := auxiliary_ids.get(parameters.APPLE_AUXILIARY_TYPE):
            return _convert_apple_gain_map(file, _decode_auxiliary_image(file, item_ids[0], limits, result_edge_px))
    return None


def _read_jpeg_gain_map(
    file: OpenFile, image: JpegImagePlugin.JpegImageFile, limits: Limits, result_edge_px: int
) -> GainMap | None:
    ifd.check_directories(image.info.get("mp", b""))
    for extent in list_mpf_extents(image)[:MAX_CANDIDATE_IMAGES]:
        header = file.data[extent.start : min(extent.stop, extent.start + (1 << 18))]
        signatures = parameters.ISO_SIGNATURE, parameters.XMP_NAMESPACE.encode(), b"hdrgainmap"
        if not any(signature in header for signature in signatures):  # a preview, or another auxiliary image
            continue
        gain_file = open_file(file.data[extent], limits)
        gain_parameters = _read_jpeg_parameters(gain_file, file)
        structure = gain_file.jpeg_structure
        is_baseline = structure and structure.is_huffman_coded and not structure.is_multi_scan
        fits_result = result_edge_px >= min(max(file.size), max(gain_file.size))
        if file.orientation != 1 or not (is_baseline and fits_result and gain_file.image.mode in {"L", "RGB"}):
            return _transcode_file(gain_file, file.orientation, gain_parameters, file, result_edge_px)
        _check_aspect_ratio(gain_file.size, file)
        gain_file.image.draft(None, (1, 1))
        decode_pixels(gain_file)  # raises if it is truncated
        return GainMap(jpeg.strip_metadata(gain_file.data), gain_file.image.mode == "L", gain_parameters)
    return None


def _read_jpeg_parameters(gain_file: OpenFile, file: OpenFile) -> GainMapParameters:
    for _, body in getattr(gain_file.image, "applist", ()):
        if body.startswith(parameters.ISO_SIGNATURE):
            return parameters.parse_iso_payload(body.removeprefix(parameters.ISO_SIGNATURE))
    properties = tags.read_xmp_properties(gain_file.image)
    if (parameters.XMP_NAMESPACE, "GainMapMax") in properties:
        return parameters.parse_xmp_properties(properties)
    if not any(parameters.APPLE_AUXILIARY_TYPE in one.texts for one in properties.values()):
        raise ValueError("the image has no ISO, Adobe or Apple gain map parameters")
    return parameters.read_apple_jpeg_parameters(file.data)


def _transcode_file(
    gain_file: OpenFile, orientation: int, gain_parameters: GainMapParameters, file: OpenFile, result_edge_px: int
) -> GainMap:
    """Decode the gain map of `file` from `gain_file`, reduce it, apply `orientation` and encode it."""
    _check_aspect_ratio(get_oriented_size(gain_file.size, orientation), file)
    size = _fit_transcoded_size(gain_file.size, result_edge_px)
    draft = gain_file.image.draft(None, size) if gain_file.format == "JPEG" else None
    pixels = gain_file.crop_pixels(decode_pixels(gain_file)[0])
    pixels = resize_pixels(pixels, size, has_alpha=False, extent=draft[1][2:] if draft else None)
    image = wrap_as_pillow_image(apply_orientation(pixels, orientation), "RGBX")
    is_grey = gain_file.image.mode == "L" or (gain_file.format != "JPEG" and (pixels[..., 0] == pixels[..., 2]).all())
    return encode_samples(image.getchannel(1) if is_grey else image, gain_parameters)


def _decode_auxiliary_image(file: OpenFile, item_id: int, limits: Limits, result_edge_px: int) -> Image.Image:
    """Return an auxiliary image of a HEIC in mode L. `heif.check_items` has counted its coded pixels."""
    import pillow_heif

    auxiliary = pillow_heif.open_heif(file.data).get_aux_image(item_id)
    limits.check_size(*auxiliary.size)
    _check_aspect_ratio(auxiliary.size, file)
    image: Image.Image = auxiliary.to_pillow().convert("L")
    return image.resize(_fit_transcoded_size(image.size, result_edge_px), Image.Resampling.BOX)


def _convert_apple_gain_map(file: OpenFile, image: Image.Image) -> GainMap:
    """Convert Apple's samples, which are linear gains from 1 to the headroom under the Rec. 709 curve, to stops."""
    maker_note = tags.get_exif(file.image).get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.MakerNote, b"")
    headroom = parameters.read_apple_headroom(file.data, maker_note)
    gain_parameters = GainMapParameters((ChannelParameters(0, math.log2(headroom)),), 0, math.log2(headroom))
    levels = np.arange(256) / 255
    linear = np.where(levels < 0.081, levels / 4.5, ((levels + 0.099) / 1.099) ** (1 / 0.45))
    table = np.rint(255 * np.log2(1 + (headroom - 1) * linear) / math.log2(headroom))
    return encode_samples(image.point(table.astype(int).tolist()), gain_parameters)


def _fit_transcoded_size(size: Size, result_edge_px: int) -> Size:
    return fit_size(size, max(result_edge_px // 2, min(result_edge_px, MIN_TRANSCODED_EDGE_PX)))


def _check_aspect_ratio(size: Size, file: OpenFile) -> None:
    width, height = get_oriented_size(file.size, file.orientation)
    if abs(math.log(size[0] * height / (size[1] * width))) > MAX_ASPECT_ERROR + 1 / min(size):
        raise ValueError(f"the gain map is {size[0]}×{size[1]}; expected the aspect ratio of {width}×{height}")
