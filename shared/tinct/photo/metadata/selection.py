"""Collecting the metadata of a file that a metadata mode keeps. An invalid block or tag is ignored."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from PIL import ImageFile
from PIL.ExifTags import Base as Tag

from tinct.photo.codecs import ifd
from tinct.photo.metadata import policy, tags, xmp
from tinct.photo.metadata.regions import orient_regions
from tinct.photo.metadata.serialisation import build_exif_from_tags
from tinct.photo.metadata.types import DIRECTORIES, MAIN_IFD, ExifKey, Metadata
from tinct.photo.preservation import MetadataMode
from tinct.photo.types import Credits, Size

# Each block must fit in a JPEG segment of 64 KiB, with the resolution or the gain map's directory.
MAX_BLOCK_BYTES = 62_000
MAX_DOTS_PER_INCH = 65_535  # the maximum in JFIF
CENTIMETRES_PER_INCH = 2.54

_TITLE, _CAPTION, _KEYWORDS = ((xmp.DUBLIN_CORE, name) for name in ("title", "description", "subject"))
_DATE_CREATED = policy.PHOTOSHOP, "DateCreated"
# The XMP prefix and array type of the properties that IPTC and PNG text are converted to.
_XMP_FORMS = {_TITLE: ("dc", "Alt"), _CAPTION: ("dc", "Alt"), _KEYWORDS: ("dc", "Bag")}
_IPTC_PHOTOSHOP_FIELDS = {"Headline": 105, "City": 90, "State": 95, "Country": 101, "Credit": 110, "Source": 115}
_IPTC_RECORDS = {_TITLE: (2, 5), _CAPTION: (2, 120), _KEYWORDS: (2, 25)} | {
    (policy.PHOTOSHOP, name): (2, dataset) for name, dataset in _IPTC_PHOTOSHOP_FIELDS.items()
}
_IPTC_DATE, _IPTC_TIME = (2, 55), (2, 60)
_PNG_KEYWORDS = {_TITLE: "Title", _CAPTION: "Description"}
_INVALID_XML_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EXIF_HEADER_BYTES = 20  # of a block that holds no tag
_MAX_EXIF_TAGS = 512  # cameras write about a hundred


def read_metadata(
    image: ImageFile.ImageFile, mode: MetadataMode, credits: Credits, oriented_size: Size
) -> Metadata | None:
    """Return the metadata that `mode` keeps beside `credits`, for the upright pixels of `image`, not yet decoded."""
    if mode == "credits":
        return None
    orientation = image.info.get("original_orientation") or tags.read_orientation(image)  # pillow-heif resets the tag
    keeps_tag, keeps_property = (
        (policy.is_valid_result_tag, policy.is_valid_result_property)
        if mode == "all"
        else (policy.is_descriptive_tag, policy.is_descriptive_property)
    )
    properties = _convert_legacy_text(image) | tags.read_xmp_properties(image)
    exif_tags = {key: value for key, value in _iterate_exif_tags(image) if keeps_tag(key, value)}
    resolution = _read_resolution(image)
    metadata = Metadata(
        _fit_exif_tags(exif_tags, MAX_BLOCK_BYTES - len(credits.artist) - len(credits.copyright)),
        _fit_properties(orient_regions(filter(keeps_property, properties.values()), orientation)),
        resolution[::-1] if resolution and orientation >= 5 else resolution,
        oriented_size,
    )
    return metadata if orientation == 1 else policy.drop_pixel_coordinates(metadata)


def _iterate_exif_tags(image: ImageFile.ImageFile) -> Iterator[tuple[ExifKey, Any]]:
    for directory in DIRECTORIES:
        with suppress(Exception):
            # The header check skips a small block, and every tag of it is decoded here.
            ifd.check_directories(image.info.get("exif", b"").removeprefix(b"Exif\0\0"))
            exif = tags.get_exif(image)
            for tag, value in (exif if directory == MAIN_IFD else exif.get_ifd(directory)).items():
                is_non_ascii = isinstance(value, str) and not value.isascii()
                yield (directory, tag), value.encode("latin-1") if is_non_ascii else value  # undoes Pillow's decoding


def _fit_exif_tags(exif_tags: Mapping[ExifKey, Any], max_bytes: int) -> dict[ExifKey, Any]:
    """Return the tags that Pillow can serialise, smallest first, up to a total of `max_bytes`."""
    byte_counts = {}
    for key in list(exif_tags)[:_MAX_EXIF_TAGS]:
        with suppress(Exception):
            byte_counts[key] = len(build_exif_from_tags({key: exif_tags[key]}).tobytes()) - _EXIF_HEADER_BYTES
    return {key: exif_tags[key] for key in _select_smallest(byte_counts, max_bytes)}


def _fit_properties(properties: Iterable[xmp.Property]) -> list[xmp.Property]:
    """Return `properties`, smallest first, up to a packet of MAX_BLOCK_BYTES."""
    by_key = {one.key: one for one in properties if sum(map(len, one.namespaces.values())) < MAX_BLOCK_BYTES // 32}
    empty_packet_bytes = len(xmp.wrap_descriptions(""))
    byte_counts = {key: len(xmp.build_packet([one])) - empty_packet_bytes for key, one in by_key.items()}
    return [by_key[key] for key in _select_smallest(byte_counts, MAX_BLOCK_BYTES)]


def _select_smallest[Key](byte_counts: Mapping[Key, int], max_bytes: int) -> Iterator[Key]:
    for key in sorted(byte_counts, key=byte_counts.__getitem__):
        if (max_bytes := max_bytes - byte_counts[key]) >= 0:
            yield key


def _convert_legacy_text(image: ImageFile.ImageFile) -> dict[xmp.PropertyKey, xmp.Property]:
    """Return the common IPTC records and PNG text as XMP, which every output format can store."""
    records = tags.read_iptc_records(image)
    texts = {key: [image.info[keyword]] for key, keyword in _PNG_KEYWORDS.items() if keyword in image.info}
    texts |= {
        key: list(map(_decode_text, records[number])) for key, number in _IPTC_RECORDS.items() if number in records
    }
    timestamp = b"T".join(records.get(number, [b""])[0] for number in (_IPTC_DATE, _IPTC_TIME)).decode("latin-1")
    if match := re.match(r"(\d{4})(\d\d)(\d\d)(?:T(\d\d)(\d\d)(\d\d)(?:([+-]\d\d)(\d\d))?)?", timestamp):
        time = "T{}:{}:{}".format(*match.group(4, 5, 6)) if match[4] else ""
        zone = f"{match[7]}:{match[8]}" if match[7] else ""
        texts[_DATE_CREATED] = ["-".join(match.group(1, 2, 3)) + time + zone]
    properties = {}
    for key, values in texts.items():
        prefix, array_type = _XMP_FORMS.get(key, ("photoshop", ""))
        values = [_INVALID_XML_CHARACTERS.sub("", value) for value in values[: None if array_type == "Bag" else 1]]
        properties[key] = xmp.create_property(prefix, key, values, array_type)
    return properties


def _decode_text(text: bytes) -> str:
    """Decode an IPTC record. Editors write UTF-8 or Windows-1252, often without declaring which."""
    with suppress(UnicodeDecodeError):
        return text.decode()
    return text.decode("cp1252", "replace")


def _read_resolution(image: ImageFile.ImageFile) -> tuple[float, float] | None:
    """Return the horizontal and vertical dots per inch, from EXIF or else from JFIF or PNG's pHYs."""
    resolution = None if image.format == "TIFF" else image.info.get("dpi")  # Pillow reports 1 for a TIFF without it
    with suppress(Exception):
        exif = tags.get_exif(image)
        scale = {2: 1, 3: CENTIMETRES_PER_INCH}[exif.get(Tag.ResolutionUnit, 2)]
        resolution = float(exif[Tag.XResolution]) * scale, float(exif[Tag.YResolution]) * scale
    if resolution and all(1 <= value <= MAX_DOTS_PER_INCH for value in resolution):
        # pHYs counts whole dots per metre, which gives 299.9994 for 300.
        return round(resolution[0], 1), round(resolution[1], 1)
    return None
