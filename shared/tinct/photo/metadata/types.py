"""The metadata that a result keeps beside its credits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL.ExifTags import IFD

from tinct.photo.metadata.xmp import Property

MAIN_IFD = 0
DIRECTORIES = MAIN_IFD, IFD.Exif, IFD.GPSInfo

type ExifKey = tuple[int, int]  # one of DIRECTORIES, and a tag


@dataclass(frozen=True)
class Metadata:
    """Tags that have passed the filter of a metadata mode, and that fit in one JPEG segment for each block."""

    exif_tags: Mapping[ExifKey, Any]
    xmp_properties: Sequence[Property]
    dots_per_inch: tuple[float, float] | None  # after orientation
    source_size: tuple[int, int]  # the oriented size to which pixel coordinates in the tags refer
