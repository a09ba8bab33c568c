"""Builders of files with gain maps or over 8 bits, and readers of them that do not use Tinct."""

import io
import re
import struct

import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from tests.support.image_file_builders import encode_file, encode_tiff, insert_jpeg_segment

HEADROOM = 4.0
APPLE_GAIN_MAP_TYPE = b"urn:com:apple:photo:2020:aux:hdrgainmap"
# The flags, the base and alternate headroom, then the minimum and maximum stops, the gamma and two offsets.
_ISO_PAYLOAD = struct.pack(">4xB14I", 0x40, 0, 1, 2, 1, 0, 1, 2, 1, 1, 1, 0, 1, 0, 1)


def build_xmp(description):
    """Return a packet with the attributes and the content `description` in its only rdf:Description."""
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {description}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def encode_ultra_hdr(pixels, gains, **options):
    """Return libultrahdr's JPEG of `pixels`, in which a level of 255 in `gains` is a gain of HEADROOM."""
    return imagecodecs.ultrahdr_encode_jpeg(
        encode_file(pixels, "JPEG", **options),
        encode_file(gains, "JPEG"),
        gamut=imagecodecs.ULTRAHDR.CG.BT_709,
        boostmax=HEADROOM,
        hdr_capacity_min=1.0,
        hdr_capacity_max=HEADROOM,
        use_base_cg=True,
    )


def join_jpeg_images(first, second):
    """Return the JPEG `first` with a Multi-Picture Format index, followed by `second`."""
    directory = b"MM\0*" + struct.pack(">IH HHII HHII I", 8, 2, 0xB001, 4, 1, 2, 0xB002, 7, 32, 38, 0)
    first_bytes = len(first) + 8 + len(directory) + 32
    entries = struct.pack(">III4x III4x", 0x030000, first_bytes, 0, 0, len(second), first_bytes - 10)
    return insert_jpeg_segment(first, 0xE2, b"MPF\0" + directory + entries) + second


def encode_adobe_gain_map_jpeg(pixels, gains, **gain_map_options):
    """Return a JPEG whose gain map has only XMP parameters, with a value for each channel as Lightroom writes them."""
    packet = build_xmp(
        'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0" hdrgm:HDRCapacityMax="2"'
        ' hdrgm:OffsetSDR="0" hdrgm:OffsetHDR="0">'
        f"<hdrgm:GainMapMax><rdf:Seq>{'<rdf:li>2</rdf:li>' * 3}</rdf:Seq></hdrgm:GainMapMax>"
    )
    return join_jpeg_images(encode_file(pixels, "JPEG"), encode_file(gains, "JPEG", xmp=packet, **gain_map_options))


def encode_apple_gain_map_jpeg(pixels, gains):
    packet = build_xmp(
        'xmlns:apdi="http://ns.apple.com/pixeldatainfo/1.0/" xmlns:HDRGainMap="http://ns.apple.com/HDRGainMap/1.0/">'
        f"<apdi:AuxiliaryImageType>{APPLE_GAIN_MAP_TYPE.decode()}</apdi:AuxiliaryImageType>"
        "<HDRGainMap:HDRGainMapVersion>131072</HDRGainMap:HDRGainMapVersion>"
        "<HDRGainMap:HDRGainMapHeadroom>2</HDRGainMap:HDRGainMapHeadroom>"
    )
    return join_jpeg_images(encode_file(pixels, "JPEG"), encode_file(gains, "JPEG", xmp=packet))


def _build_box(box_type, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), box_type) + b"".join(parts)


def _find_box(data, box_type):
    start = data.index(box_type) - 4
    return data[start : start + int.from_bytes(data[start : start + 4])]


def _encode_item(pixels, format):
    """Return the type, the data and the properties of an item that codes `pixels`."""
    options = {"quality": 95} | ({"subsampling": "4:4:4"} if format == "AVIF" and pixels.ndim == 3 else {})
    data = encode_file(pixels, format, **options)
    item_type, configuration = (b"av01", b"av1C") if format == "AVIF" else (b"hvc1", b"hvcC")
    return (
        item_type,
        _find_box(data, b"mdat")[8:],
        [_find_box(data, name) for name in (b"ispe", b"pixi", configuration)],
    )


def _build_heif(format, items, references):
    """Return a file whose primary item is the first of `items`. `references` are (type, source id, target ids)."""
    brands = b"avif\0\0\0\0avifmif1miaf" if format == "AVIF" else b"heic\0\0\0\0heicmif1miaf"
    infos, associations, properties = [], [], []
    for item_id, (item_type, _, item_properties) in enumerate(items, 1):
        is_hidden = item_id == 2
        infos.append(_build_box(b"infe", struct.pack(">BxxBHH4sx", 2, is_hidden, item_id, 0, item_type)))
        indices = [
            len(properties) + index | 0x80 * (box[4:8] not in {b"ispe", b"pixi"})
            for index, box in enumerate(item_properties, 1)
        ]
        associations += [struct.pack(">HB", item_id, len(indices)) + bytes(indices)] * bool(indices)
        properties += item_properties

    def build_header(offset):
        locations = []
        for item_id, (_, data, _) in enumerate(items, 1):
            locations.append(struct.pack(">HHHII", item_id, 0, 1, offset, len(data)))
            offset += len(data)
        boxes = [
            _build_box(kind, struct.pack(f">HH{len(targets)}H", source, len(targets), *targets))
            for kind, source, targets in references
        ]
        ipma = _build_box(b"ipma", struct.pack(">4xI", len(associations)), *associations)
        return _build_box(b"ftyp", brands) + _build_box(
            b"meta",
            bytes(4),
            _build_box(b"hdlr", bytes(8), b"pict", bytes(13)),
            _build_box(b"pitm", struct.pack(">4xH", 1)),
            _build_box(b"iloc", struct.pack(">4xBBH", 0x44, 0, len(items)), *locations),
            _build_box(b"iinf", struct.pack(">4xH", len(items)), *infos),
            *[_build_box(b"iref", bytes(4), *boxes)] * bool(boxes),
            _build_box(b"iprp", _build_box(b"ipco", *properties), ipma),
        )

    return build_header(len(build_header(0)) + 8) + _build_box(b"mdat", *(data for _, data, _ in items))


def encode_heif_with_gain_map(pixels, gains, format, *, is_iso=True, is_apple=False, quarter_turns=0):
    """Return an AVIF or HEIC whose gain map is an ISO `tmap` item, Apple's auxiliary image, or both."""
    items, references = [_encode_item(pixels, format), _encode_item(gains, format)], []
    if is_apple:
        items[1][2].append(_build_box(b"auxC", bytes(4), APPLE_GAIN_MAP_TYPE, b"\0"))
        exif = Image.Exif()
        # Tags 33 and 48 are both 1, which gives 2.303 - 0.303 = 2 stops.
        note = b"Apple iOS\0\0\1MM" + struct.pack(">H HHII HHII I 2i", 2, 33, 10, 1, 44, 48, 10, 1, 44, 0, 1, 1)
        exif[IFD.Exif] = {Base.MakerNote: note}
        items.append((b"Exif", struct.pack(">I", 6) + exif.tobytes(), []))
        references += [(b"auxl", 2, [1]), (b"cdsc", 3, [1])]
    if quarter_turns:
        for _, _, properties in items[:2]:
            properties.append(_build_box(b"irot", bytes([quarter_turns])))
    if is_iso:
        items.append((b"tmap", b"\0" + _ISO_PAYLOAD, items[0][2][:1]))
        references.append((b"dimg", len(items), [1, 2]))
    return _build_heif(format, items, references)


def encode_cropped_avif(pixels, left, top, width, height, quarter_turns=0):
    """Return an AVIF of `pixels` with a clean aperture, and then an anticlockwise rotation."""
    item = _encode_item(pixels, "AVIF")
    offset_x, offset_y = 2 * left + width - pixels.shape[1], 2 * top + height - pixels.shape[0]
    item[2].append(_build_box(b"clap", struct.pack(">IIIIiIiI", width, 1, height, 1, offset_x, 2, offset_y, 2)))
    item[2].append(_build_box(b"irot", bytes([quarter_turns])))
    return _build_heif("AVIF", [item], [])


def decode_gains(data):
    """Return the gain at each pixel, (h, w, 3), that libultrahdr applies to the JPEG `data`, after orientation."""
    hdr, sdr = (imagecodecs.ultrahdr_decode(data, boost=boost)[..., :3].astype(float) for boost in (1000.0, 1.0))
    orientation = Image.open(io.BytesIO(data)).getexif().get(Base.Orientation, 1)
    planes = [Image.fromarray(plane.astype("f4")) for plane in np.moveaxis((hdr + 1e-4) / (sdr + 1e-4), -1, 0)]
    for plane in planes:
        plane.getexif()[Base.Orientation] = orientation
    return np.dstack([ImageOps.exif_transpose(plane) for plane in planes])


def has_gain_map(data):
    return bool(re.search(rb"urn:iso:std:iso:ts:21496|hdr-gain-map|hdrgainmap", data))


def encode_high_bit_depth(samples, format, *, icc_profile=None, primaries=1, transfer=13):
    """Return uint16 RGB or RGBA `samples` as a 16-bit PNG or TIFF, or as a 10-bit AVIF or HEIC."""
    samples = np.ascontiguousarray(samples, np.uint16)
    code_points = {"primaries": primaries, "transfer": transfer} if icc_profile is None else {}
    if format == "PNG":
        return imagecodecs.png_encode(samples, iccprofile=icc_profile, **code_points)
    if format == "TIFF":
        return encode_tiff(samples, photometric="rgb", iccprofile=icc_profile)
    if format == "AVIF":
        return imagecodecs.avif_encode(samples >> 6, speed=10, bitspersample=10, iccprofile=icc_profile, **code_points)
    file, mode = io.BytesIO(), "RGBA"[: samples.shape[2]] + ";16"
    options = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    options |= {"quality": -1, "chroma": 444, "full_range_flag": 1, "enc_params": {"preset": "ultrafast"}}
    pillow_heif.encode(mode, samples.shape[1::-1], samples.tobytes(), file, icc_profile=icc_profile, **options)
    return file.getvalue()


def decode_high_bit_depth(data, format):
    """Return the samples of a file at its own bit depth, and that depth."""
    if format == "HEIC":
        container = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        return np.array(container), container.info["bit_depth"]
    samples = getattr(imagecodecs, f"{format.lower()}_decode")(data)
    return samples, imagecodecs.avif_info(data)["bitspersample"] if format == "AVIF" else 8 * samples.itemsize
