"""Building the EXIF block and the XMP packet of a result."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import Base as Tag

from tinct.photo.metadata import policy, xmp
from tinct.photo.metadata.types import MAIN_IFD, ExifKey, Metadata
from tinct.photo.types import Photo, Size

_INCHES = 2  # a value of ResolutionUnit


def build_exif_from_tags(exif_tags: Mapping[ExifKey, Any]) -> Image.Exif:
    """Return an EXIF block with `exif_tags`."""
    exif = Image.Exif()
    for (directory, tag), value in exif_tags.items():
        (exif if directory == MAIN_IFD else exif.setdefault(directory, {}))[tag] = value
    return exif


def build_exif(photo: Photo) -> Image.Exif:
    """Return the EXIF block of `photo`, which is empty if it has no tags."""
    metadata = _fit_to_size(photo)
    exif = build_exif_from_tags(metadata.exif_tags if metadata else {})
    for tag, value in (Tag.Artist, photo.credits.artist), (Tag.Copyright, photo.credits.copyright):
        if value:
            exif[tag] = value
    if resolution := get_dots_per_inch(photo):
        exif.update({Tag.XResolution: resolution[0], Tag.YResolution: resolution[1], Tag.ResolutionUnit: _INCHES})
    return exif


def serialise_exif(photo: Photo) -> bytes:
    """Return the EXIF block of `photo` with its "Exif" prefix, or no bytes if it has no tags."""
    exif = build_exif(photo)
    return exif.tobytes() if exif else b""


def get_dots_per_inch(photo: Photo) -> tuple[float, float] | None:
    """Return the print resolution of `photo`, if it has one."""
    return photo.metadata.dots_per_inch if photo.metadata else None


def list_xmp_properties(photo: Photo) -> list[xmp.Property]:
    """Return the XMP properties of `photo`, with a panorama's pixel counts scaled to its size."""
    if (metadata := _fit_to_size(photo)) is None:
        return []
    return [_scale_panorama_property(one, metadata.source_size, photo.size) for one in metadata.xmp_properties]


def serialise_xmp(photo: Photo) -> bytes:
    """Return the XMP packet of `photo`, or no bytes if it has no properties."""
    return xmp.build_packet(list_xmp_properties(photo))


def _fit_to_size(photo: Photo) -> Metadata | None:
    metadata = photo.metadata
    return policy.drop_pixel_coordinates(metadata) if metadata and metadata.source_size != photo.size else metadata


def _scale_panorama_property(one: xmp.Property, source_size: Size, size: Size) -> xmp.Property:
    namespace, name = one.key
    if namespace == policy.PANORAMA and name in policy.PANORAMA_WIDTHS | policy.PANORAMA_HEIGHTS:
        axis = int(name in policy.PANORAMA_HEIGHTS)
        with suppress(ValueError, IndexError, OverflowError):
            pixel_count = round(int(one.texts[0]) * size[axis] / source_size[axis])
            return xmp.create_property("GPano", one.key, [str(pixel_count)])
    return one
