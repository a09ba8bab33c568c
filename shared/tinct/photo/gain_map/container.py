"""Writing a JPEG with a gain map, signalled both as Ultra HDR and by ISO 21496-1.

libultrahdr's writer drops the base image's XMP, signals only the ISO form, and rejects an edge over 8,192 px.
"""

import struct
from collections.abc import Iterable

from tinct.photo.codecs import jpeg
from tinct.photo.gain_map import parameters
from tinct.photo.gain_map.types import GainMap
from tinct.photo.metadata import xmp

_APP1, _APP2 = 0xE1, 0xE2
_XMP_SIGNATURE, _MPF_SIGNATURE = b"http://ns.adobe.com/xap/1.0/\0", b"MPF\0"
# A big-endian TIFF directory with the version, an image count of 2, and the offset of the entries that follow it.
_MPF_DIRECTORY = b"MM\0*" + struct.pack(
    ">IH HHI4s HHII HHII I", 8, 3, *(0xB000, 7, 4, b"0100"), *(0xB001, 4, 1, 2), *(0xB002, 7, 32, 50), 0
)
_MPF_ENTRY = struct.Struct(">III4x")  # attributes, byte count, offset from the directory
_PRIMARY_IMAGE = 0x030000
_CONTAINER_DESCRIPTION = (
    '<rdf:Description rdf:about="" xmlns:Container="http://ns.google.com/photos/1.0/container/"'
    ' xmlns:Item="http://ns.google.com/photos/1.0/container/item/" xmlns:hdrgm="{namespace}" hdrgm:Version="1.0">'
    "<Container:Directory><rdf:Seq>"
    '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/></rdf:li>'
    '<rdf:li rdf:parseType="Resource">'
    '<Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg" Item:Length="{byte_count}"/></rdf:li>'
    "</rdf:Seq></Container:Directory></rdf:Description>"
)


def attach_gain_map(base: bytes, gain_map: GainMap, xmp_properties: Iterable[xmp.Property]) -> bytes:
    """Return the JPEG `base`, which has no XMP, with `xmp_properties` and with `gain_map` as its second image."""
    offset = jpeg.find_metadata_end(gain_map.jpeg)
    second_image: list[bytes | memoryview] = [
        gain_map.jpeg[:offset],
        jpeg.build_segment(_APP1, _XMP_SIGNATURE + parameters.build_xmp_packet(gain_map.parameters)),
        jpeg.build_segment(_APP2, parameters.ISO_SIGNATURE + parameters.build_iso_payload(gain_map.parameters)),
        memoryview(gain_map.jpeg)[offset:],
    ]
    second_bytes = sum(map(len, second_image))
    directory = _CONTAINER_DESCRIPTION.format(namespace=parameters.XMP_NAMESPACE, byte_count=second_bytes)
    packet = xmp.wrap_descriptions(directory + xmp.build_descriptions(xmp_properties))
    offset = jpeg.find_metadata_end(base)
    header = (
        base[:offset]
        + jpeg.build_segment(_APP1, _XMP_SIGNATURE + packet)
        + jpeg.build_segment(_APP2, parameters.ISO_SIGNATURE + parameters.ISO_VERSIONS)
    )
    directory_offset = len(header) + len(jpeg.build_segment(_APP2, _MPF_SIGNATURE))
    first_bytes = directory_offset + len(_MPF_DIRECTORY) + 2 * _MPF_ENTRY.size + len(base) - offset
    entries = _MPF_ENTRY.pack(_PRIMARY_IMAGE, first_bytes, 0)
    entries += _MPF_ENTRY.pack(0, second_bytes, first_bytes - directory_offset)
    index = jpeg.build_segment(_APP2, _MPF_SIGNATURE + _MPF_DIRECTORY + entries)
    return b"".join([header, index, memoryview(base)[offset:], *second_image])
