"""Detects the format of a photo file from its signature."""

import re

SIGNATURE_BYTES = 64

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WebP": rb"RIFF....WEBP",
    # The main brand, or a compatible one after a generic main brand. A video has other brands.
    "AVIF": rb"....ftyp(?:(?:mif1|msf1)(?:....)+?)?avi[fs]",
    "HEIC": rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
}
FORMATS = tuple(_SIGNATURES)


def detect_format(data: bytes) -> str | None:
    """Return one of FORMATS, or None for any other file."""
    prefix = data[:SIGNATURE_BYTES]
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, prefix, re.DOTALL)), None)
