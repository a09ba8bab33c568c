"""Orientation, colour space and credits from EXIF, XMP, IPTC and PNG text. An invalid block is ignored."""

from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image, ImageFile, TiffTags

from tinct.photo.codecs import ifd
from tinct.photo.metadata import xmp
from tinct.photo.types import Credits

MAX_CREDIT_BYTES = 16_000  # both fields must fit in a JPEG's 64 KiB EXIF segment
MAX_IPTC_BYTES = 256 << 10  # Pillow parses the records in Python

_IPTC_RESOURCE = 0x0404
_IPTC_BYLINE, _IPTC_COPYRIGHT = (2, 80), (2, 116)
_UNCALIBRATED = 0xFFFF


def get_exif(image: Image.Image) -> Image.Exif:
    """Return the EXIF block of `image`, without decoding it."""
    return Image.Image.getexif(image)  # PngImageFile's override would decode the pixels


def check_exif(image: Image.Image) -> None:
    """Raise PHOTO_TOO_LARGE if the EXIF block that Pillow would parse is over the limits."""
    exif = image.info.get("exif")
    if exif is None and (hex_dump := image.info.get("Raw profile type exif")):  # ImageMagick's PNG text chunk
        with suppress(ValueError):
            exif = bytes.fromhex(hex_dump.split("\n", 3)[-1].replace("\n", ""))
    if isinstance(exif, bytes | bytearray):
        ifd.check_exif(bytes(exif))


def read_orientation(image: Image.Image) -> int:
    """Return the EXIF or XMP orientation, 1 to 8."""
    with suppress(Exception):
        if (value := get_exif(image).get(ExifTags.Base.Orientation, 1)) in range(1, 9):
            return int(value)
    return 1


def has_adobe_rgb_tags(image: Image.Image) -> bool:
    """Return whether EXIF has the DCF tags of a camera in Adobe RGB mode, which embeds no ICC profile."""
    with suppress(Exception):
        exif = get_exif(image)
        if exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace) == _UNCALIBRATED:
            return exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"
    return False


def read_credits(image: ImageFile.ImageFile) -> Credits:
    """Return the artist and the copyright, each from the first block that has it."""
    artist = copyright = b""
    for read_block in _read_exif_credits, _read_xmp_credits, _read_iptc_credits, _read_png_text_credits:
        with suppress(Exception):
            fields = (field.strip(b"\0 ")[:MAX_CREDIT_BYTES] for field in read_block(image))
            artist, copyright = (
                current or candidate for current, candidate in zip((artist, copyright), fields, strict=False)
            )
    return Credits(artist, copyright)


def read_xmp_properties(image: ImageFile.ImageFile) -> dict[xmp.PropertyKey, xmp.Property]:
    """Return the properties of the XMP packet of `image`."""
    packet = image.info.get("xmp")
    return xmp.parse_properties(packet) if isinstance(packet, bytes) else {}


def read_iptc_records(image: ImageFile.ImageFile) -> dict[tuple[int, int], list[bytes]]:
    """Return the values of each IPTC record of a JPEG or TIFF `image`, by record and dataset number."""
    with suppress(Exception):
        if tiff_tags := getattr(image, "tag_v2", None):
            if ExifTags.Base.IPTCNAA not in tiff_tags.tagtype:
                return {}
            tiff_tags.tagtype[ExifTags.Base.IPTCNAA] = TiffTags.UNDEFINED  # Photoshop declares the bytes as integers
            block = tiff_tags[ExifTags.Base.IPTCNAA]
        else:
            block = image.info.get("photoshop", {}).get(_IPTC_RESOURCE)
        if 0 < len(block) <= MAX_IPTC_BYTES:
            from PIL import IptcImagePlugin

            records = (IptcImagePlugin.getiptcinfo(image) or {}).items()
            return {
                number: list(filter(None, value)) if isinstance(value, list) else [value]
                for number, value in records
                if value and any(value)
            }
    return {}


def _read_exif_credits(image: ImageFile.ImageFile) -> Iterator[bytes]:
    for tag in ExifTags.Base.Artist, ExifTags.Base.Copyright:
        value = get_exif(image).get(tag, b"")
        yield value.encode("latin-1") if isinstance(value, str) else value  # undoes Pillow's decoding


def _read_xmp_credits(image: ImageFile.ImageFile) -> Iterator[bytes]:
    properties = read_xmp_properties(image)
    for name in "creator", "rights":
        found = properties.get((xmp.DUBLIN_CORE, name))
        yield "; ".join(dict.fromkeys(found.texts if found else ())).encode()


def _read_iptc_credits(image: ImageFile.ImageFile) -> Iterator[bytes]:
    records = read_iptc_records(image)
    for number in _IPTC_BYLINE, _IPTC_COPYRIGHT:
        yield b"; ".join(records.get(number, ()))


def _read_png_text_credits(image: ImageFile.ImageFile) -> Iterator[bytes]:
    for keyword in "Author", "Copyright":
        yield image.info.get(keyword, "").encode()
