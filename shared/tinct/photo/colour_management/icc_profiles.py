"""Selecting the conversion to sRGB from a file's ICC profile, CICP code points, EXIF or PNG chunks."""

import functools
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms

from tinct.photo.colour_management import rgb_spaces
from tinct.photo.colour_management.rgb_spaces import D65, P3_PRIMARIES, SRGB, SRGB_CURVE, RgbSpace
from tinct.photo.colour_management.tone_mapping import HLG_TRANSFER, PQ_TRANSFER
from tinct.photo.limits import check_count
from tinct.photo.metadata import tags
from tinct.photo.types import wrap_as_pillow_image
from tinct.runtime.array_types import Doubles, Pixels
from tinct.runtime.thread_pool import process_row_bands

Conversion = Callable[[Pixels], None]  # converts to sRGB in place; preserves alpha, or sets it to 255 for CMYK


class Cicp(NamedTuple):
    """A colour space in the code points of ITU-T H.273."""

    primaries: int
    transfer: int
    is_narrow_range: bool = False  # of the decoded samples; the HEIC and AVIF decoders expand the range themselves


@dataclass(frozen=True)
class ColourEncoding:
    """The meaning of a file's decoded pixels. The default is sRGB."""

    space: RgbSpace | None = None  # if it is one curve and a matrix
    convert_without_space: Conversion | None = None
    rgb_profile: bytes | None = None
    grey_profile: bytes | None = None

    @property
    def conversion(self) -> Conversion | None:
        """The conversion of 8-bit pixels, or None if they are already sRGB."""
        if self.space is None:
            return self.convert_without_space
        return None if self.space.is_srgb else self.space.convert_pixels


_HDR_TRANSFERS = {"PQ": PQ_TRANSFER, "HLG": HLG_TRANSFER}
_SRGB_PRIMARIES, _REC_2020_PRIMARIES, _DISPLAY_P3_PRIMARIES = 1, 9, 12
_UNSPECIFIED_CODE_POINT = 2
# Other transfer characteristics are treated as sRGB, as image viewers treat the video curves.
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_SMPTE_C = (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)
_PRIMARIES = {
    5: (*D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: _SMPTE_C,
    7: _SMPTE_C,
    _REC_2020_PRIMARIES: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *P3_PRIMARIES),
    _DISPLAY_P3_PRIMARIES: (*D65, *P3_PRIMARIES),
}
MAX_PROFILE_BYTES = 16 << 20  # the maximum that a JPEG can embed
MAX_CACHED_PROFILE_BYTES = 2 << 20  # common press profiles are smaller
PROBE_TOLERANCE = 0.015  # in linear RGB: the rounding error of two 8-bit values near white
PROBE_COLOUR_COUNT = 1024  # random colours on which a matrix and curve must match Little CMS
SRGB_GAMMA_TOLERANCE = 0.05  # relative; encoders round 1/2.2 in different ways
INK_SAMPLES_PER_EDGE = 128  # at least 16,384 samples, enough to resolve MIN_FOUR_INK_FRACTION
MIN_FOUR_INK_FRACTION = 0.02  # a press separation has more pixels with all four inks; a naive conversion has none
INK_NOISE_LEVEL = 24  # of 255; lower levels may be JPEG noise


def check_profile_size(icc: object) -> None:
    """Raise PHOTO_TOO_LARGE for an ICC profile of over MAX_PROFILE_BYTES."""
    if isinstance(icc, bytes):
        check_count(len(icc), MAX_PROFILE_BYTES, "bytes in its ICC profile")


def is_cicp_supported(cicp: Cicp) -> bool:
    """Return whether `cicp` names a transfer function, and primaries that Tinct converts."""
    return cicp.primaries in {_SRGB_PRIMARIES, *_PRIMARIES} and cicp.transfer != _UNSPECIFIED_CODE_POINT


def detect_hdr_encoding(cicp: Cicp | None, icc: object) -> Cicp | None:
    """Return the code points of a file whose own `cicp` or whose profile `icc` declares PQ or HLG, or else None."""
    if cicp and cicp.transfer in _HDR_TRANSFERS.values():
        return cicp
    if not isinstance(icc, bytes):
        return None
    if tag := re.search(rb"cicp\0\0\0\0(..)", icc, re.DOTALL):
        return Cicp(tag[1][0], tag[1][1]) if tag[1][1] in _HDR_TRANSFERS.values() else None
    # Before ICC 4.4 only the description identifies HDR; Pillow raises if it is not ASCII.
    with suppress(ValueError):
        profile = _load_profile(icc)
        description = (profile.profile.profile_description or "") if profile else ""
        for word in _HDR_TRANSFERS.keys() & re.findall(r"[A-Z]+", description):
            return Cicp(_DISPLAY_P3_PRIMARIES if "P3" in description else _REC_2020_PRIMARIES, _HDR_TRANSFERS[word])
    return None


def select_encoding(image: Image.Image, cicp: Cicp | None, hdr_cicp: Cicp | None = None) -> ColourEncoding:
    """Return the encoding of the decoded pixels of `image`. With `hdr_cicp`, they have been tone-mapped."""
    if image.mode == "LAB":
        return ColourEncoding()  # converted during decoding
    if hdr_cicp:
        return ColourEncoding(_read_declared_space(image, hdr_cicp))
    icc = image.info.get("icc_profile")
    if isinstance(icc, bytes) and (profile := _load_profile(icc)):
        colour_space = icc[16:20].strip()
        with suppress(ImageCms.PyCMSError):  # an unusable profile is ignored
            if colour_space == (b"CMYK" if image.mode == "CMYK" else b"RGB"):
                is_cached = len(icc) <= MAX_CACHED_PROFILE_BYTES
                encoding = (_build_profile_encoding if is_cached else _build_profile_encoding.__wrapped__)(profile)
                return replace(encoding, rgb_profile=icc) if colour_space == b"RGB" else encoding
            if colour_space == b"GRAY" and Image.getmodebase(image.mode) == "L":
                return ColourEncoding(RgbSpace(_sample_tone_curve(profile, "L"), np.eye(3)), grey_profile=icc)
    if image.mode == "CMYK":
        return ColourEncoding(None, _convert_untagged_cmyk)
    return ColourEncoding(_read_declared_space(image, cicp))


def convert_lab_to_srgb(image: Image.Image) -> Image.Image:
    """Return a CIELab (D50) image in sRGB."""
    return _get_lab_transform().apply(image)


@functools.cache
def _get_lab_transform() -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB"), "LAB", "RGB")


def _read_declared_space(image: Image.Image, cicp: Cicp | None) -> RgbSpace | None:
    if cicp:
        return RgbSpace.from_chromaticities(_GAMMAS.get(cicp.transfer), _PRIMARIES.get(cicp.primaries, SRGB))
    if tags.has_adobe_rgb_tags(image):
        return RgbSpace.from_chromaticities(rgb_spaces.ADOBE_GAMMA, rgb_spaces.ADOBE_RGB)
    if "srgb" in image.info or not {"gamma", "chromaticity"} & image.info.keys():
        return None
    # PNG's gAMA and cHRM chunks. Encoders write a gamma of 1/2.2 to mean sRGB.
    file_gamma = image.info.get("gamma") or 1 / 2.2
    gamma = None if abs(file_gamma * 2.2 - 1) < SRGB_GAMMA_TOLERANCE else 1 / file_gamma
    with suppress(ValueError, FloatingPointError), np.errstate(divide="raise", invalid="raise"):
        return RgbSpace.from_chromaticities(gamma, image.info.get("chromaticity", SRGB))
    return RgbSpace.from_chromaticities(gamma, SRGB)


def _load_profile(icc: bytes) -> ImageCms.ImageCmsProfile | None:
    return _parse_profile(icc) if len(icc) <= MAX_CACHED_PROFILE_BYTES else _parse_profile.__wrapped__(icc)


@functools.lru_cache(maxsize=8)
def _parse_profile(icc: bytes) -> ImageCms.ImageCmsProfile | None:
    try:
        return ImageCms.ImageCmsProfile(io.BytesIO(icc))
    except OSError:
        return None


@functools.lru_cache(maxsize=8)
def _build_profile_encoding(profile: ImageCms.ImageCmsProfile) -> ColourEncoding:
    mode = "CMYK" if profile.profile.xcolor_space == "CMYK" else "RGBX"
    transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGBX")
    if mode == "RGBX" and (space := _fit_matrix_space(profile, transform)):
        return ColourEncoding(space)

    def convert_band(band: Pixels) -> None:
        transform.apply(wrap_as_pillow_image(band, mode), wrap_as_pillow_image(band, "RGBX"))
        if mode == "CMYK":
            band[..., 3] = 255

    return ColourEncoding(
        None, lambda pixels: process_row_bands(lambda rows: convert_band(pixels[rows]), *pixels.shape[:2])
    )


def _sample_tone_curve(profile: ImageCms.ImageCmsProfile, mode: str) -> Doubles:
    """Return the (256,) linear values, 0 to 1, of the grey levels of `profile`, by converting a ramp in `mode`."""
    ramp = Image.frombytes("L", (256, 1), bytes(range(256))).convert(mode)
    transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    return np.asarray(SRGB_CURVE[np.asarray(transform.apply(ramp))[0, :, 1]], np.float64)


def _fit_matrix_space(profile: ImageCms.ImageCmsProfile, transform: ImageCms.ImageCmsTransform) -> RgbSpace | None:
    """Return the curve and matrix equivalent to `transform`, or None. Their kernel is several times faster."""
    if not profile.profile.is_matrix_shaper:
        return None
    profile_colorants, srgb_colorants = (
        np.array([colorant[0] for colorant in (core.red_colorant, core.green_colorant, core.blue_colorant) if colorant])
        for core in (profile.profile, ImageCms.createProfile("sRGB"))
    )
    if profile_colorants.shape != (3, 3):
        return None
    space = RgbSpace(_sample_tone_curve(profile, "RGB"), np.linalg.solve(srgb_colorants.T, profile_colorants.T))
    probe = np.random.default_rng(0).integers(0, 256, (1, PROBE_COLOUR_COUNT, 4), np.uint8)
    predicted = np.clip(space.curve[probe[..., :3]] @ space.matrix.T, 0, 1)
    transform.apply_in_place(wrap_as_pillow_image(probe, "RGBX"))
    return space if np.abs(predicted - SRGB_CURVE[probe[..., :3]]).max() < PROBE_TOLERANCE else None


def _convert_untagged_cmyk(pixels: Pixels) -> None:
    """Convert untagged CMYK `pixels` in place: with the SWOP model for a press separation, else the naive formula."""
    step = max(1, min(pixels.shape[:2]) // INK_SAMPLES_PER_EDGE)
    if (pixels[::step, ::step].min(axis=2) > INK_NOISE_LEVEL).mean() > MIN_FOUR_INK_FRACTION:
        from tinct.photo.colour_management.srgb_kernels import convert_cmyk

        convert_cmyk(pixels)
    else:
        process_row_bands(
            lambda rows: wrap_as_pillow_image(pixels[rows], "RGBA").paste(wrap_as_pillow_image(pixels[rows], "CMYK")),
            *pixels.shape[:2],
        )
