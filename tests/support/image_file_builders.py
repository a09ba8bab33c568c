"""Builders of image files, chunks and ICC profiles that share no code with the product."""

import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import tifffile
from PIL import Image
from PIL.ExifTags import Base

# From linear RGB to XYZ under D50, as the published profiles give them; the columns are red, green and blue.
SRGB = np.array([[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]])
DISPLAY_P3 = np.array([[0.51512, 0.29198, 0.15710], [0.24120, 0.69225, 0.06657], [-0.00105, 0.04189, 0.78407]])
ADOBE_RGB = np.array([[0.60974, 0.20528, 0.14919], [0.31111, 0.62567, 0.06322], [0.01947, 0.06087, 0.74457]])
D50 = (0.9642, 1.0, 0.8249)


def decode_srgb(encoded):
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def convert_from_srgb(pixels, matrix, gamma=None):
    """Convert uint8 sRGB `pixels` to the RGB space with XYZ `matrix` and `gamma`; None means the sRGB curve."""
    linear_rgb = np.clip(decode_srgb(pixels / 255) @ np.linalg.solve(matrix, SRGB).T, 0, 1)
    levels = np.linspace(0, 1, 4096)
    return (
        (255 * (linear_rgb ** (1 / gamma) if gamma else np.interp(linear_rgb, decode_srgb(levels), levels)))
        .round()
        .astype("u1")
    )


def encode_file(source, format, **options):
    image, file = Image.fromarray(source) if isinstance(source, np.ndarray) else source, io.BytesIO()
    if format == "HEIC":
        pillow_heif.from_pillow(image).save(file, **{"quality": 70, "enc_params": {"preset": "ultrafast"}} | options)
    else:
        defaults = {"JPEG": {"quality": 95}, "MPO": {"quality": 95}, "WEBP": {"quality": 95}, "AVIF": {"speed": 10}}
        image.save(file, format, **defaults.get(format, {}) | options)
    return file.getvalue()


def encode_tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def encode_16_bit_png(pixels):
    return cv2.imencode(".png", (pixels[..., ::-1] if pixels.ndim == 3 else pixels).astype("u2") * 257)[1].tobytes()


def build_png_chunk(chunk_type, body):
    return struct.pack(">I", len(body)) + chunk_type + body + struct.pack(">I", zlib.crc32(chunk_type + body))


def insert_png_chunk(png, chunk_type, body, *, after_pixels=False):
    offset = len(png) - 12 if after_pixels else 33
    return png[:offset] + build_png_chunk(chunk_type, body) + png[offset:]


def insert_jpeg_segment(jpeg, marker, body):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + jpeg[2:]


def replace_nclx(heif, primaries, transfer):
    """Return the AVIF or HEIC file `heif` with `primaries` and `transfer` in its nclx colour box."""
    offset = heif.index(b"colrnclx") + 8
    return heif[:offset] + struct.pack(">HH", primaries, transfer) + heif[offset + 4 :]


def build_exif(**tags):
    block = Image.Exif()
    block.update({Base[name]: value for name, value in tags.items()})
    return block


def invert_orientation(pixels, orientation):
    """Return the array that displays as `pixels` when tagged with EXIF `orientation`."""
    return np.ascontiguousarray(
        [
            pixels,
            pixels[:, ::-1],
            pixels[::-1, ::-1],
            pixels[::-1],
            pixels.swapaxes(0, 1),
            np.rot90(pixels),
            pixels[::-1, ::-1].swapaxes(0, 1),
            np.rot90(pixels, -1),
        ][orientation - 1]
    )


def _encode_xyz_tag(values):
    return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))


def _encode_curve_tag(gamma):
    levels = np.linspace(0, 1, 1024)
    table = (65535 * (levels**gamma if gamma else decode_srgb(levels))).round().astype(">u2")
    return b"curv\0\0\0\0" + struct.pack(">I", len(table)) + table.tobytes()


def _build_profile(device_class, colour_space, connection_space, name, tags):
    description = b"desc\0\0\0\0" + struct.pack(">I", len(name) + 1) + name.encode("latin-1") + bytes(79)
    tags = {b"desc": description, b"wtpt": _encode_xyz_tag(D50), **tags}
    table, body = struct.pack(">I", len(tags)), b""
    for signature, content in tags.items():
        table += signature + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = (
        struct.pack(">I4xI", 128 + len(table) + len(body), 0x02400000) + device_class + colour_space + connection_space
    )
    return (header + bytes(12) + b"acsp" + bytes(28) + _encode_xyz_tag(D50)[8:]).ljust(128, b"\0") + table + body


def build_rgb_profile(matrix, gammas=(None,) * 3, name="Test", extra=None):
    tags = {b"%cXYZ" % channel: _encode_xyz_tag(column) for channel, column in zip(b"rgb", matrix.T, strict=True)}
    tags |= {b"%cTRC" % channel: _encode_curve_tag(gamma) for channel, gamma in zip(b"rgb", gammas, strict=True)}
    return _build_profile(b"mntr", b"RGB ", b"XYZ ", name, tags | (extra or {}))


def build_grey_profile(gamma):
    return _build_profile(b"mntr", b"GRAY", b"XYZ ", "Test", {b"kTRC": _encode_curve_tag(gamma)})


def convert_to_lab_d50(pixels):
    """Return the CIELab of sRGB pixels as TIFF and ICC profiles define it, under D50."""
    xyz = decode_srgb(pixels / 255) @ SRGB.T / D50
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def build_swapped_ink_profile():
    """Return a CMYK profile with cyan and yellow swapped, so that a reader that ignores it gives wrong colours."""
    inks = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 4, indexing="ij"), axis=-1)
    lab = convert_to_lab_d50(255 * (1 - inks[..., 2::-1]) * (1 - inks[..., 3:]))
    grid = (lab * [2.55, 1, 1] + [0, 128, 128]).round().clip(0, 255).astype("u1")
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int)).ravel())
    table = b"mft1\0\0\0\0\4\3\x09\0" + identity + bytes(range(256)) * 4 + grid.tobytes() + bytes(range(256)) * 3
    return _build_profile(b"scnr", b"CMYK", b"Lab ", "Test", {b"A2B0": table})


def create_cmyk_image(inks):
    return Image.frombytes("CMYK", inks.shape[1::-1], np.ascontiguousarray(inks, "u1").tobytes())
