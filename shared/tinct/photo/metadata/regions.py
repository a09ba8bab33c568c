"""Applying an EXIF orientation to image regions, whose coordinates refer to the stored pixels."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tinct.photo.metadata.xmp import Property

_MWG_REGIONS = "http://www.metadataworkinggroup.com/schemas/regions/", "Regions"
_AREA = "http://ns.adobe.com/xmp/sType/Area#"  # a centre and a size, as fractions of the image
_DIMENSIONS = "http://ns.adobe.com/xap/1.0/sType/Dimensions#"
_TRANSPOSED_FIELDS = {"x": "y", "y": "x", "w": "h", "h": "w"}
_MIRRORED_FIELDS = {2: "x", 3: "xy", 4: "y", 6: "y", 7: "xy", 8: "x"}  # by orientation, before transposing
# A field as an attribute or a start tag with its number, or as an end tag.
_FIELD = re.compile(r'(?<=[ </])([\w.-]+):([xywh])(="|>)(\d*\.?\d+(?:[eE]-?\d{1,3})?)?')


def orient_regions(properties: Iterable[Property], orientation: int) -> Iterator[Property]:
    """Yield `properties`, with the Metadata Working Group's regions moved to where `orientation` puts them.

    Microsoft's and IPTC's regions refer to the displayed image, so they do not change.
    """
    for one in properties:
        yield _orient_areas(one, orientation) if one.key == _MWG_REGIONS and orientation != 1 else one


def _orient_areas(regions: Property, orientation: int) -> Property:
    def orient_field(match: re.Match[str]) -> str:
        prefix, name, delimiter, number = match.groups("")
        namespace = regions.namespaces.get(prefix)
        if namespace not in {_AREA, _DIMENSIONS}:
            return match[0]
        if number and namespace == _AREA and name in _MIRRORED_FIELDS.get(orientation, ""):
            number = f"{1 - float(number):.6f}"
        return f"{prefix}:{_TRANSPOSED_FIELDS[name] if orientation >= 5 else name}{delimiter}{number}"

    return replace(regions, xml=_FIELD.sub(orient_field, regions.xml))
