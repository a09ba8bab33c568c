"""The metadata modes, checked with Pillow and, in the system tests, with exiftool."""

import io
import json
import struct
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from tests.support import images
from tests.support.hdr_file_builders import build_xmp, encode_adobe_gain_map_jpeg, encode_high_bit_depth
from tests.support.image_file_builders import (
    build_exif,
    encode_file,
    encode_tiff,
    insert_jpeg_segment,
    insert_png_chunk,
)
from tinct.errors import TinctError
from tinct.photo import Preservation, encode_photo, read_photo
from tinct.v1.photo_pb2 import Output

ROOT = Path(__file__).parents[2]
PIXELS = np.ascontiguousarray(images.coffee()[:256:4, :512:4])  # (64, 128, 3)
FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIC", "TIFF"]
DATE = "2020:01:02 03:04:05"
THUMBNAIL = encode_file(PIXELS[::8, ::8], "JPEG", comment="THUMBNAIL")
NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpGImg": "http://ns.adobe.com/xap/1.0/g/img/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
}
DECLARATIONS = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
XMP = build_xmp(
    f"""{DECLARATIONS} GPano:ProjectionType="equirectangular" GPano:FullPanoWidthPixels="256"
    GPano:CroppedAreaImageWidthPixels="128" exif:GPSLatitude="48,51.5N" aux:SerialNumber="PRIVATE-XMP-SERIAL"
    photoshop:City="PRIVATE-CITY" tiff:ImageWidth="128" GCamera:MotionPhoto="1">
    <dc:title><rdf:Alt><rdf:li xml:lang="x-default">Café &amp; cake</rdf:li></rdf:Alt></dc:title>
    <dc:subject><rdf:Bag><rdf:li>coffee</rdf:li><rdf:li>cup</rdf:li></rdf:Bag></dc:subject>
    <dc:description rdf:parseType="Resource"><rdf:value>A</rdf:value><photoshop:State>PRIVATE</photoshop:State>
    </dc:description>
    <xmp:Thumbnails><rdf:Alt><rdf:li xmpGImg:image="THUMBNAIL"/></rdf:Alt></xmp:Thumbnails>
    <mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:RegionList><rdf:Bag><rdf:li rdf:parseType="Resource">
    <mwg-rs:Name>PRIVATE-FACE</mwg-rs:Name><mwg-rs:Area stArea:x="0.25" stArea:y="0.1" stArea:w="0.2" stArea:h="0.4"/>
    </rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>"""
)


def build_camera_exif(maker_note=b"PRIVATE-MAKER-NOTE", **tags):
    exif = build_exif(Artist="Ann", Model="Camera", ImageDescription="Zoë".encode(), **tags)
    exif.update({Base.XResolution: 300.0, Base.YResolution: 150.0, Base.ResolutionUnit: 2})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: DATE,
        Base.BodySerialNumber: "PRIVATE-SERIAL",
        Base.MakerNote: maker_note,
        Base.ExifImageWidth: 128,
        Base.ColorSpace: 1,
    }
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (48.0, 51.0, 30.0)}
    return exif


def make_camera_file(format="JPEG", **tags):
    exif = build_camera_exif(**tags)
    if format == "PNG":
        data = encode_file(PIXELS, format, exif=exif)
        return insert_png_chunk(data, b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP, after_pixels=True)
    if format == "TIFF":
        return encode_file(PIXELS, format, tiffinfo={**exif, Base.XMLPacket: XMP})
    return encode_file(PIXELS, format, exif=exif.tobytes(), xmp=XMP)


def transcode_photo(data, mode, format="JPEG", **options):
    output = Output(format=f"IMAGE_FORMAT_{format}", metadata=f"METADATA_{mode.upper()}")
    return encode_photo(read_photo(data, preservation=Preservation.from_output(output), **options), output).data


def open_image(data):
    is_heic = data[8:12] in {b"heic", b"heix"}
    return (pillow_heif.HeifImageFile if is_heic else Image.open)(io.BytesIO(data))


def read_xmp_texts(data, name):
    element = ElementTree.fromstring(open_image(data).info["xmp"]).find(f".//{name}", NAMESPACES)
    return None if element is None else [text for text in element.itertext() if text.strip()]


@pytest.mark.parametrize(
    ("input_format", "format"), [*(("JPEG", one) for one in FORMATS), *((one, "JPEG") for one in FORMATS[1:])]
)
def test_descriptive_keeps_allow_list_only(input_format, format):
    result = transcode_photo(make_camera_file(input_format), "descriptive", format)
    exif = open_image(result).getexif()
    assert exif.get_ifd(IFD.Exif) == {Base.DateTimeOriginal: DATE}
    assert (exif[Base.XResolution], exif[Base.YResolution], exif[Base.Artist]) == (300, 150, "Ann")
    assert exif[Base.ImageDescription].encode("latin-1").decode() == "Zoë"
    assert read_xmp_texts(result, "dc:title") == ["Café & cake"]
    assert read_xmp_texts(result, "dc:subject") == ["coffee", "cup"]
    assert read_xmp_texts(result, "GPano:ProjectionType") == ["equirectangular"]
    assert IFD.GPSInfo not in exif
    assert not any(text in result for text in (b"PRIVATE", b"GPSLatitude", b"THUMBNAIL"))


@pytest.mark.parametrize("format", FORMATS)
def test_all_keeps_private_tags_but_no_thumbnail_or_false_tag(format):
    result = transcode_photo(make_camera_file(Orientation=6), "all", format)
    exif = open_image(result).getexif()
    assert exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (48, 51, 30)
    assert exif.get_ifd(IFD.Exif).keys() == {Base.DateTimeOriginal, Base.BodySerialNumber, Base.MakerNote}
    assert (exif.get(Base.Orientation, 1), exif[Base.XResolution], exif[Base.Model]) == (1, 150, "Camera")
    assert read_xmp_texts(result, "photoshop:City") == ["PRIVATE-CITY"]
    assert not any(text in result for text in (b"THUMBNAIL", b"MotionPhoto", b"tiff:ImageWidth"))


def test_all_rotates_face_region_with_pixels():
    result = transcode_photo(make_camera_file(Orientation=6), "all")
    area = ElementTree.fromstring(open_image(result).info["xmp"]).find(".//mwg-rs:Area", NAMESPACES)
    assert {name[-1]: float(value) for name, value in area.items()} == {"x": 0.9, "y": 0.25, "w": 0.4, "h": 0.2}


def test_all_drops_exif_thumbnail_and_maker_note_with_preview():
    exif = bytearray(build_camera_exif(maker_note=b"Preview" + THUMBNAIL).tobytes()[6:])
    struct.pack_into(">I", exif, 10 + 12 * int.from_bytes(exif[8:10]), len(exif))
    exif += struct.pack(">H HHII HHII I", 2, 0x201, 4, 1, len(exif) + 30, 0x202, 4, 1, len(THUMBNAIL), 0) + THUMBNAIL
    result = transcode_photo(encode_file(PIXELS, "JPEG", exif=b"Exif\0\0" + exif), "all")
    assert b"PRIVATE-SERIAL" in result
    assert b"THUMBNAIL" not in result


def test_reduced_panorama_has_scaled_pixel_counts():
    result = transcode_photo(make_camera_file(), "descriptive", max_edge=32)
    assert read_xmp_texts(result, "GPano:CroppedAreaImageWidthPixels") == ["32"]
    assert read_xmp_texts(result, "GPano:FullPanoWidthPixels") == ["64"]


@pytest.mark.parametrize(("input_format", "format"), [("JPEG", "PNG"), ("PNG", "JPEG"), ("TIFF", "TIFF")])
def test_descriptive_keeps_resolution_without_exif(input_format, format):
    result = transcode_photo(encode_file(PIXELS, input_format, dpi=(300, 300)), "descriptive", format)
    assert open_image(result).info["dpi"] == pytest.approx((300, 300), abs=0.01)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_descriptive_converts_iptc_to_xmp(format):
    records = [(5, "Café".encode("cp1252")), (25, b"a"), (25, b"b"), (55, b"20200102"), (60, b"030405+0100")]
    block = b"".join(struct.pack(">BBBH", 0x1C, 2, tag, len(text)) + text for tag, text in [*records, (90, b"PRIVATE")])
    block += bytes(-len(block) % 4)
    if format == "TIFF":
        numbers = np.frombuffer(block, "<u4").tolist()
        data = encode_tiff(PIXELS, extratags=[(Base.IPTCNAA, "I", len(numbers), numbers)])
    else:
        resource = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(block)) + block
        data = insert_jpeg_segment(encode_file(PIXELS, "JPEG"), 0xED, resource)
    result = transcode_photo(data, "descriptive")
    assert (read_xmp_texts(result, "dc:title"), read_xmp_texts(result, "dc:subject")) == (["Café"], ["a", "b"])
    assert read_xmp_texts(result, "photoshop:DateCreated") == ["2020-01-02T03:04:05+01:00"]
    assert b"PRIVATE" not in result
    assert read_xmp_texts(transcode_photo(data, "all"), "photoshop:City") == ["PRIVATE"]


def test_descriptive_converts_png_text_to_xmp():
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "<Cup>\x01")
    assert read_xmp_texts(transcode_photo(encode_file(PIXELS, "PNG", pnginfo=text), "descriptive"), "dc:title") == [
        "<Cup>"
    ]


@pytest.mark.parametrize("mode", ["descriptive", "all"])
def test_metadata_over_jpeg_segment_size_drops_only_largest_tags(mode):
    packet = build_xmp(f'{DECLARATIONS} dc:title="Cup" dc:description="{"x" * 70_000}">')
    exif = build_camera_exif()
    exif[Base.ImageDescription] = "x" * 70_000
    result = transcode_photo(encode_file(PIXELS, "WEBP", exif=exif, xmp=packet), mode)
    assert open_image(result).getexif().get_ifd(IFD.Exif)[Base.DateTimeOriginal] == DATE
    assert (read_xmp_texts(result, "dc:title"), read_xmp_texts(result, "dc:description")) == (["Cup"], None)


def test_gain_map_result_has_one_xmp_packet_with_description():
    data = encode_adobe_gain_map_jpeg(PIXELS, PIXELS[..., 0].copy())
    result = transcode_photo(insert_jpeg_segment(data, 0xE1, b"http://ns.adobe.com/xap/1.0/\0" + XMP), "descriptive")
    assert read_xmp_texts(result, "dc:title") == ["Café & cake"]
    assert b'Item:Semantic="GainMap"' in open_image(result).info["xmp"]


def test_default_mode_is_credits_for_suggest_and_descriptive_for_apply(client):
    data = make_camera_file()
    assert dict(open_image(client.suggest(data, count=1)[0].image).getexif()) == {Base.Artist: "Ann"}
    assert dict(open_image(client.apply(data, style="auto", metadata="credits").image).getexif()) == {
        Base.Artist: "Ann"
    }
    assert DATE.encode() in client.apply(data, style="auto").image
    assert b"PRIVATE-SERIAL" in client.suggest(data, count=1, metadata="all")[0].image


@pytest.mark.parametrize("field", ["metadata", "colour_space"])
def test_unknown_mode_raises_with_field(client, field):
    with pytest.raises(TinctError, match=f"{field} must be one of"):
        client.apply(make_camera_file(), style="auto", **{field: "none"})


@pytest.mark.system
@pytest.mark.parametrize("mode", [None, "all"])
def test_exiftool_finds_location_and_serial_number_only_with_all(client, tmp_path, mode):
    subprocess.run([ROOT / "scripts/install-tools", "exiftool"], check=True)
    high_bit_depth_png = insert_png_chunk(
        encode_high_bit_depth(PIXELS * np.uint16(257), "PNG"), b"eXIf", build_camera_exif().tobytes()[6:]
    )
    for index, data in enumerate([make_camera_file(), high_bit_depth_png]):
        for format in map(str.lower, FORMATS):
            look = client.apply(data, style="auto", format=format, metadata=mode)
            (tmp_path / f"{index}.{format}").write_bytes(look.image)
    output = subprocess.check_output([ROOT / ".tools/bin/exiftool", "-json", "-ee", "-u", *tmp_path.glob("?.*")])
    records = json.loads(output)
    assert len(records) == 2 * len(FORMATS)
    for tags in records:
        assert tags["DateTimeOriginal"] == DATE
        private_names = {name for name in tags if any(word in name for word in ("GPS", "Serial", "City", "Region"))}
        assert {"GPSLatitude", "SerialNumber"} <= private_names if mode else not private_names
