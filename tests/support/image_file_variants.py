"""One image, encoded in each of the variants that cameras and editors write."""

import struct
import zlib

import numpy as np
from PIL import ExifTags, Image

from tests.support import images
from tests.support.image_file_builders import (
    ADOBE_RGB,
    DISPLAY_P3,
    SRGB,
    build_exif,
    build_grey_profile,
    build_rgb_profile,
    build_swapped_ink_profile,
    convert_from_srgb,
    convert_to_lab_d50,
    create_cmyk_image,
    decode_srgb,
    encode_16_bit_png,
    encode_file,
    encode_tiff,
    insert_jpeg_segment,
    insert_png_chunk,
    replace_nclx,
)

RGB_PIXELS = np.asarray(Image.fromarray(images.coffee()).resize((300, 200), Image.Resampling.BOX))
GREY_PIXELS = np.asarray(Image.fromarray(RGB_PIXELS).convert("L"))
INVERTED_IMAGE = Image.fromarray(255 - RGB_PIXELS)
P3_PIXELS = convert_from_srgb(RGB_PIXELS, DISPLAY_P3)
ADOBE_PIXELS = convert_from_srgb(RGB_PIXELS, ADOBE_RGB, 2.2)
CMYK_PIXELS = np.dstack([255 - RGB_PIXELS, np.zeros_like(GREY_PIXELS)])
MOTION_CLIP = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(5000)
GAIN_MAP_XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"/>'  # fmt: skip # noqa: E501


def _make_camera_adobe_rgb_jpeg():
    exif = Image.Exif()
    interop = {ExifTags.Interop.InteropIndex: "R03"}
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: interop}
    return encode_file(ADOBE_PIXELS, "JPEG", exif=exif)


def _make_lab_tiff(bits):
    samples = convert_to_lab_d50(RGB_PIXELS) * [(2**bits - 1) / 100, 2 ** (bits - 8), 2 ** (bits - 8)]
    samples = samples.round().astype(int).astype(f"u{bits // 8}")
    return encode_tiff(samples, photometric="cielab", compression="zlib", predictor=True, rowsperstrip=16)


def _make_png_with_three_curves():
    gammas = 1.6, 2.2, 2.8
    pixels = (255 * decode_srgb(RGB_PIXELS / 255) ** (1 / np.array(gammas))).round().astype("u1")
    return encode_file(pixels, "PNG", icc_profile=build_rgb_profile(SRGB, gammas))


def _make_png_with_gamma_and_primaries():
    primaries = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    png = insert_png_chunk(encode_file(convert_from_srgb(RGB_PIXELS, ADOBE_RGB, 1.6), "PNG"), b"cHRM", primaries)
    return insert_png_chunk(png, b"gAMA", struct.pack(">I", 62500))


def _make_animation(format, **options):
    return encode_file(RGB_PIXELS, format, save_all=True, append_images=[INVERTED_IMAGE.copy()], **options)


def _make_jpeg_with_exif_body(body):
    return insert_jpeg_segment(encode_file(RGB_PIXELS, "JPEG"), 0xE1, b"Exif\0\0" + body)


COLOUR_VARIANTS = {
    "progressive JPEG": lambda: encode_file(RGB_PIXELS, "JPEG", progressive=True),
    "CMYK JPEG": lambda: encode_file(create_cmyk_image(CMYK_PIXELS), "JPEG"),
    "CMYK JPEG with a profile": lambda: encode_file(
        create_cmyk_image(CMYK_PIXELS[..., [2, 1, 0, 3]]), "JPEG", icc_profile=build_swapped_ink_profile()
    ),
    "MPO JPEG": lambda: _make_animation("MPO"),
    "JPEG with a gain map": lambda: encode_file(
        RGB_PIXELS, "MPO", save_all=True, append_images=[INVERTED_IMAGE.convert("L").reduce(4)], xmp=GAIN_MAP_XMP
    ),
    "JPEG with a motion clip": lambda: encode_file(RGB_PIXELS, "JPEG") + MOTION_CLIP,
    "JPEG with random bytes as EXIF": lambda: _make_jpeg_with_exif_body(np.random.default_rng(0).bytes(300)),
    "JPEG with truncated EXIF": lambda: _make_jpeg_with_exif_body(b"MM\0*\0\0\0\x08\0\x09\x01\x12"),
    "JPEG with orientation 77": lambda: encode_file(RGB_PIXELS, "JPEG", exif=build_exif(Orientation=77)),
    "JPEG with a invalid profile": lambda: encode_file(
        RGB_PIXELS, "JPEG", icc_profile=build_rgb_profile(DISPLAY_P3)[:200]
    ),
    "JPEG with a mismatched CMYK profile": lambda: encode_file(
        RGB_PIXELS, "JPEG", icc_profile=build_swapped_ink_profile()
    ),
    "sRGB JPEG": lambda: encode_file(RGB_PIXELS, "JPEG", icc_profile=build_rgb_profile(SRGB)),
    "Display P3 JPEG": lambda: encode_file(P3_PIXELS, "JPEG", icc_profile=build_rgb_profile(DISPLAY_P3)),
    "Display P3 JPEG with an accent in its profile's name": lambda: encode_file(
        P3_PIXELS, "JPEG", icc_profile=build_rgb_profile(DISPLAY_P3, name="Écran")
    ),
    "Adobe RGB JPEG": lambda: encode_file(ADOBE_PIXELS, "JPEG", icc_profile=build_rgb_profile(ADOBE_RGB, [2.2] * 3)),
    "Adobe RGB JPEG from a camera": _make_camera_adobe_rgb_jpeg,
    "palette PNG": lambda: encode_file(Image.fromarray(RGB_PIXELS).quantize(), "PNG"),
    "16-bit PNG": lambda: encode_16_bit_png(RGB_PIXELS),
    "opaque RGBA PNG": lambda: encode_file(Image.fromarray(RGB_PIXELS).convert("RGBA"), "PNG"),
    "PNG with invalid EXIF": lambda: insert_png_chunk(encode_file(RGB_PIXELS, "PNG"), b"eXIf", b"not EXIF at all"),
    "PNG with a wrong checksum on its EXIF": lambda: insert_png_chunk(
        encode_file(RGB_PIXELS, "PNG"), b"eXIf", b"MM.1"
    ).replace(b"MM.1", b"MM.2"),
    "PNG with megabytes of text": lambda: insert_png_chunk(
        encode_file(RGB_PIXELS, "PNG"), b"zTXt", b"History\0\0" + zlib.compress(b"a" * 3_000_000)
    ),
    "PNG with a curve for each channel": _make_png_with_three_curves,
    "PNG with gamma and primaries": _make_png_with_gamma_and_primaries,
    "Display P3 PNG by code points": lambda: insert_png_chunk(
        encode_file(P3_PIXELS, "PNG"), b"cICP", bytes([12, 13, 0, 1])
    ),
    "animated PNG": lambda: _make_animation("PNG"),
    "WebP": lambda: encode_file(RGB_PIXELS, "WEBP"),
    "lossless Display P3 WebP": lambda: encode_file(
        P3_PIXELS, "WEBP", lossless=True, icc_profile=build_rgb_profile(DISPLAY_P3)
    ),
    "WebP with invalid EXIF": lambda: encode_file(RGB_PIXELS, "WEBP", exif=b"not EXIF at all"),
    "animated WebP": lambda: _make_animation("WEBP"),
    "AVIF": lambda: encode_file(RGB_PIXELS, "AVIF", quality=90),
    "AVIF with invalid EXIF": lambda: encode_file(RGB_PIXELS, "AVIF", quality=90, exif=build_exif(Make="x")).replace(
        b"MM\0*", b"junk"
    ),
    "Display P3 AVIF by code points": lambda: replace_nclx(encode_file(P3_PIXELS, "AVIF", quality=90), 12, 13),
    "animated AVIF": lambda: _make_animation("AVIF", quality=90),
    "HEIC": lambda: encode_file(RGB_PIXELS, "HEIC"),
    "Display P3 HEIC": lambda: encode_file(P3_PIXELS, "HEIC", icc_profile=build_rgb_profile(DISPLAY_P3)),
    "TIFF": lambda: encode_file(RGB_PIXELS, "TIFF", compression="tiff_lzw"),
    "BigTIFF": lambda: encode_tiff(RGB_PIXELS, bigtiff=True),
    "tiled 16-bit TIFF": lambda: encode_tiff(RGB_PIXELS.astype("u2") * 257, tile=(64, 64), compression="zlib"),
    "planar TIFF": lambda: encode_tiff(np.moveaxis(RGB_PIXELS, 2, 0), photometric="rgb", compression="zlib"),
    "CMYK TIFF": lambda: encode_file(create_cmyk_image(CMYK_PIXELS), "TIFF"),
    "CIELab TIFF": lambda: _make_lab_tiff(8),
    "16-bit CIELab TIFF": lambda: _make_lab_tiff(16),
    "TIFF of two pages": lambda: _make_animation("TIFF"),
    "animated GIF": lambda: _make_animation("GIF"),
}

GREY_VARIANTS = {
    "grey JPEG": lambda: encode_file(GREY_PIXELS, "JPEG"),
    "grey JPEG with a profile": lambda: encode_file(
        (255 * decode_srgb(GREY_PIXELS / 255) ** (1 / 1.6)).round().astype("u1"),
        "JPEG",
        icc_profile=build_grey_profile(1.6),
    ),
    "16-bit grey PNG": lambda: encode_16_bit_png(GREY_PIXELS),
    "16-bit grey TIFF": lambda: encode_tiff(GREY_PIXELS.astype("u2") * 257, byteorder=">"),
    "16-bit grey TIFF where 0 is white": lambda: encode_tiff(
        (~GREY_PIXELS).astype("u2") * 257, photometric="miniswhite"
    ),
}
