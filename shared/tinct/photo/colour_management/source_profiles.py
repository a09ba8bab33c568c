"""Selecting the space and the ICC profile in which a result keeps the colours of its input."""

import functools
import re

import numpy as np

from tinct.photo.colour_management.icc_profiles import ColourEncoding
from tinct.photo.colour_management.rgb_spaces import D65, P3_PRIMARIES, RgbSpace
from tinct.photo.colour_management.source_space import CURVE_INPUTS, SourceSpace
from tinct.runtime.array_types import Doubles, Samples
from tinct.runtime.thread_pool import process_row_bands

MAX_EMBEDDED_PROFILE_BYTES = 256 << 10  # a curve and a matrix take a few kilobytes, and each result has a copy
MAX_MATRIX_CONDITION = 100  # ProPhoto's is under 3; above this, the matrix has no usable inverse
MAX_CURVE_END_ERROR = 0.01  # of the linear values of black and white
_DEVICE_TAGS = re.compile(rb"mmod|meta")  # where a calibrated display's profile has its serial number
_TAG_TABLE_OFFSET, _TAG_ENTRY_BYTES = 132, 12
_CURVE_TABLE_STRIDE = 16  # gives a profile's table 1,025 entries
_SRGB_TO_XYZ = np.array([[0.41239, 0.35758, 0.18048], [0.21264, 0.71517, 0.07219], [0.01933, 0.11919, 0.95053]])


def select_source_space(encoding: ColourEncoding) -> tuple[SourceSpace | None, bytes | None]:
    """Return the space that a result keeps, or None for sRGB, and the profile that it embeds, if any.

    Only RGB spaces with one tone curve and a matrix are kept. Grey, CMYK, CIELab and table profiles give sRGB.
    """
    space, profile = encoding.space, encoding.rgb_profile
    if space is None or encoding.grey_profile or not np.linalg.cond(space.matrix) < MAX_MATRIX_CONDITION:
        return None, None
    is_embeddable = profile is not None and _is_profile_embeddable(profile)
    if space.is_srgb:
        return None, profile if is_embeddable else None
    import imagecodecs

    try:
        if profile is None or not is_embeddable:
            profile = _build_profile(space, _sample_curve.__wrapped__(profile) if profile else None)
        curve = _sample_curve(profile)
    except imagecodecs.CmsError, ValueError:
        return None, None
    is_invertible = np.diff(curve).min() >= 0 and np.abs(curve[[0, -1]] - (0, 1)).max() < MAX_CURVE_END_ERROR
    return (SourceSpace(curve.astype(np.float32), space), profile) if is_invertible else (None, None)


def convert_16_bit_to_srgb(pixels: Samples, encoding: ColourEncoding) -> None:
    """Convert (H, W, 4) uint16 `pixels`, whose space `select_source_space` does not keep, to sRGB in place."""
    import imagecodecs

    profile = encoding.grey_profile or encoding.rgb_profile
    if profile is None or encoding.conversion is None:
        return
    srgb_profile = imagecodecs.cms_profile("srgb")

    def convert_band(rows: slice) -> None:
        colours = pixels[rows, :, 0] if encoding.grey_profile else pixels[rows, :, :3]
        pixels[rows, :, :3] = imagecodecs.cms_transform(np.ascontiguousarray(colours), profile, srgb_profile)

    process_row_bands(convert_band, *pixels.shape[:2], band_pixels=1 << 21)  # each band builds a transform


def _is_profile_embeddable(profile: bytes) -> bool:
    tag_count = int.from_bytes(profile[_TAG_TABLE_OFFSET - 4 : _TAG_TABLE_OFFSET])
    has_device_tag = _DEVICE_TAGS.search(profile, _TAG_TABLE_OFFSET, _TAG_TABLE_OFFSET + _TAG_ENTRY_BYTES * tag_count)
    return len(profile) <= MAX_EMBEDDED_PROFILE_BYTES and not has_device_tag


@functools.lru_cache(maxsize=8)
def _sample_curve(profile: bytes) -> Doubles:
    """Return the linear value of grey at each of CURVE_INPUTS."""
    import imagecodecs

    ramp = np.repeat(CURVE_INPUTS[None, :, None], 3, axis=2).astype(np.float32)
    linear = imagecodecs.cms_transform(
        ramp, profile, imagecodecs.cms_profile("linearrgb"), intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC
    )
    return np.asarray(linear[0, :, 1], np.float64)


def _build_profile(space: RgbSpace, curve: Doubles | None) -> bytes:
    """Return a profile for `space`, with the tabulated `curve`, or else with the curve that `space` declares."""
    import imagecodecs

    red, green, blue = (_SRGB_TO_XYZ @ space.matrix).T
    primaries = [float(primary[axis] / primary.sum()) for primary in (red, green, blue) for axis in (0, 1)]
    create_profile = functools.partial(imagecodecs.cms_profile, "rgb", whitepoint=D65, primaries=primaries)
    if curve is not None:
        return create_profile(transferfunction=np.rint(curve[::_CURVE_TABLE_STRIDE].clip(0, 1) * 65535).astype("u2"))
    if space.gamma:
        return create_profile(gamma=space.gamma)
    is_display_p3 = np.allclose(primaries, P3_PRIMARIES, atol=1e-3)
    return imagecodecs.cms_profile("displayp3") if is_display_p3 else create_profile(transferfunction="srgb")
