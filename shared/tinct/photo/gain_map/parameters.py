"""The three encodings of a gain map's parameters: ISO 21496-1, Adobe's XMP, which Ultra HDR uses, and Apple's.

libultrahdr parses none of them outside a JPEG of up to 8,192 px, and not Adobe's XMP with a value for each channel.
"""

import io
import math
import re
import struct
from collections.abc import Mapping

from PIL.TiffImagePlugin import ImageFileDirectory_v2

from tinct.photo.codecs import ifd
from tinct.photo.gain_map.types import ChannelParameters, GainMapParameters
from tinct.photo.metadata import xmp

XMP_NAMESPACE = "http://ns.adobe.com/hdr-gain-map/1.0/"
ISO_SIGNATURE = b"urn:iso:std:iso:ts:21496:-1\0"  # of a JPEG's APP2 segment
ISO_VERSIONS = bytes(4)  # the minimum version and the writer's
APPLE_AUXILIARY_TYPE = "urn:com:apple:photo:2020:aux:hdrgainmap"

_MULTICHANNEL, _BASE_COLOUR_SPACE = 0x80, 0x40
_COMMON_DENOMINATOR, _HDR_BASE = 0x08, 0x04  # flags of the drafts, which libultrahdr still writes
_DENOMINATOR = 1 << 20
_XMP_CHANNEL_DEFAULTS = {"GainMapMin": 0, "GainMapMax": None, "Gamma": 1, "OffsetSDR": 1 / 64, "OffsetHDR": 1 / 64}
_APPLE_XMP_HEADROOM = re.compile(rb'HDRGainMap:HDRGainMapHeadroom(?:>|=")([\d.]{1,20})')
_APPLE_MAKER_NOTE_PREFIX = b"Apple iOS\0"
_APPLE_TIFF_HEADER = b"MM\0*\0\0\0\x0e"  # the directory starts at byte 14, and offsets count from the note's start
_APPLE_HEADROOM_TAG, _APPLE_GAIN_TAG = 33, 48


def parse_iso_payload(payload: bytes) -> GainMapParameters:
    """Return the parameters in an ISO 21496-1 GainMapMetadata structure."""
    minimum_version, _, flags = struct.unpack_from(">HHB", payload)
    if minimum_version or flags & _HDR_BASE:
        raise ValueError(f"minimum_version is {minimum_version} and flags are {flags:#x}; expected 0 and an SDR base")
    value_count = 2 + 5 * (3 if flags & _MULTICHANNEL else 1)
    if flags & _COMMON_DENOMINATOR:
        denominator, *numerators = struct.unpack_from(f">I{value_count}i", payload, 5)
        values = [numerator / denominator for numerator in numerators]
    else:
        fields = struct.unpack_from(">IIII" + "iIiIIIiIiI" * (value_count // 5), payload, 5)
        values = [numerator / denominator for numerator, denominator in zip(fields[::2], fields[1::2], strict=True)]
    channels = tuple(ChannelParameters(*values[start : start + 5]) for start in range(2, value_count, 5))
    return GainMapParameters(channels, *values[:2])


def build_iso_payload(parameters: GainMapParameters) -> bytes:
    """Return `parameters` as an ISO 21496-1 GainMapMetadata structure."""
    flags = _BASE_COLOUR_SPACE | (_MULTICHANNEL if len(parameters.channels) > 1 else 0)
    values = [parameters.min_headroom_stops, parameters.max_headroom_stops]
    values += [value for channel in parameters.channels for value in channel]
    fractions = (struct.pack(">iI", round(value * _DENOMINATOR), _DENOMINATOR) for value in values)
    return b"".join([ISO_VERSIONS, bytes([flags]), *fractions])


def parse_xmp_properties(properties: Mapping[xmp.PropertyKey, xmp.Property]) -> GainMapParameters:
    """Return the parameters in the XMP of a gain map image."""
    texts = {name: one.texts for (namespace, name), one in properties.items() if namespace == XMP_NAMESPACE}
    if texts.get("BaseRenditionIsHDR", ["False"])[0].lower() == "true":
        raise ValueError("BaseRenditionIsHDR is True; expected False")
    columns = [
        [float(text) for text in texts[name]] if name in texts or default is None else [default]
        for name, default in _XMP_CHANNEL_DEFAULTS.items()
    ]
    channels = tuple(
        ChannelParameters(*(column[index % len(column)] for column in columns))
        for index in range(max(map(len, columns)))
    )
    return GainMapParameters(channels, float(texts.get("HDRCapacityMin", "0")[0]), float(texts["HDRCapacityMax"][0]))


def build_xmp_packet(parameters: GainMapParameters) -> bytes:
    """Return the XMP of a gain map image. Values are attributes where they can be, as libultrahdr requires."""
    attributes = (
        f'xmlns:hdrgm="{XMP_NAMESPACE}" hdrgm:Version="1.0" hdrgm:BaseRenditionIsHDR="False"'
        f' hdrgm:HDRCapacityMin="{parameters.min_headroom_stops:f}"'
        f' hdrgm:HDRCapacityMax="{parameters.max_headroom_stops:f}"'
    )
    elements = ""
    for name, values in zip(_XMP_CHANNEL_DEFAULTS, zip(*parameters.channels, strict=True), strict=True):
        if len(set(values)) == 1:
            attributes += f' hdrgm:{name}="{values[0]:f}"'
        else:
            elements += xmp.create_property("hdrgm", (XMP_NAMESPACE, name), [f"{one:f}" for one in values], "Seq").xml
    return xmp.wrap_descriptions(f'<rdf:Description rdf:about="" {attributes}>{elements}</rdf:Description>')


def read_apple_jpeg_parameters(data: bytes) -> GainMapParameters:
    """Return libultrahdr's interpretation of the Apple gain map of the JPEG file in `data`."""
    import imagecodecs

    fields = imagecodecs.ultrahdr_info(data)
    channel = ChannelParameters(math.log2(fields["boostmin"]), math.log2(fields["boostmax"]), fields["gainmap_gamma"])
    return GainMapParameters((channel,), math.log2(fields["hdr_capacity_min"]), math.log2(fields["hdr_capacity_max"]))


def read_apple_headroom(data: bytes, maker_note: bytes) -> float:
    """Return the ratio of peak to reference white of an Apple HEIC, from its XMP or else from its `maker_note`.

    The maker note gives the stops as a piecewise linear function of two of its tags.
    """
    if match := _APPLE_XMP_HEADROOM.search(data):
        return float(match[1])
    if not maker_note.startswith(_APPLE_MAKER_NOTE_PREFIX):
        raise ValueError("the file has neither HDRGainMapHeadroom nor Apple's maker note")
    ifd.check_directories(_APPLE_TIFF_HEADER + maker_note[len(_APPLE_TIFF_HEADER) :])
    directory, file = ImageFileDirectory_v2(_APPLE_TIFF_HEADER), io.BytesIO(maker_note)
    file.seek(directory.next)
    directory.load(file)
    gain = float(directory.get(_APPLE_GAIN_TAG, 0))
    if float(directory[_APPLE_HEADROOM_TAG]) < 1:
        stops = 1.8 - 20 * gain if gain <= 0.01 else 1.601 - 0.101 * gain
    else:
        stops = 3 - 70 * gain if gain <= 0.01 else 2.303 - 0.303 * gain
    return float(2**stops)
