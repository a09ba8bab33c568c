import io
import re
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image

from tests.support import images
from tests.support.image_file_builders import DISPLAY_P3, build_exif, build_rgb_profile, encode_file, invert_orientation
from tests.support.image_file_variants import P3_PIXELS, RGB_PIXELS
from tinct import TinctError
from tinct.photo import Photo, encode_photo, read_photo
from tinct.v1.photo_pb2 import IMAGE_FORMAT_JPEG, IMAGE_FORMAT_PNG, Output

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIC", "TIFF"]


def create_photo(rgb, alpha=None):
    pixels = np.dstack([rgb, np.full(rgb.shape[:2], 255, "u1") if alpha is None else alpha])
    return Photo(pixels, alpha is not None, rgb.shape[1::-1])


def encode_as(photo, format, **options):
    return encode_photo(photo, Output(format=f"IMAGE_FORMAT_{format}", **options)).data


def open_image(data):
    return (pillow_heif.HeifImageFile if data[8:12] in (b"heic", b"heix") else Image.open)(io.BytesIO(data))


@pytest.mark.parametrize("format", FORMATS)
def test_encode_each_format_preserves_pixels(format):
    image = open_image(encode_as(create_photo(RGB_PIXELS), format))
    assert (image.format, image.mode) == (format.replace("HEIC", "HEIF"), "RGB")
    assert images.compute_delta_e(np.asarray(image), RGB_PIXELS) <= (0 if format in ("PNG", "TIFF") else 3.3)


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF", "HEIC"])
def test_encode_lower_quality_gives_smaller_file(format):
    low, high = (encode_as(create_photo(RGB_PIXELS), format, quality=quality) for quality in (1, 100))
    assert len(low) * 5 < len(high)


@pytest.mark.parametrize("format", FORMATS[1:])
def test_encode_alpha_is_exact(format):
    alpha = np.random.default_rng(0).integers(0, 256, RGB_PIXELS.shape[:2], "u1")
    assert (np.asarray(open_image(encode_as(create_photo(RGB_PIXELS, alpha), format)))[..., 3] == alpha).all()


def test_encode_jpeg_composites_alpha_over_white():
    alpha = np.repeat(np.array([[0, 128, 255]], "u1"), 16, axis=1).repeat(16, axis=0)
    pixels = images.decode_image(encode_as(create_photo(np.zeros((16, 48, 3), "u1"), alpha), "JPEG"))
    assert pixels[8, 8::16, 0].tolist() == [255, 127, 0]


def test_encode_default_format_is_jpeg_or_png_with_alpha():
    assert encode_photo(create_photo(RGB_PIXELS), Output()).format == IMAGE_FORMAT_JPEG
    assert encode_photo(create_photo(RGB_PIXELS, RGB_PIXELS[..., 0]), Output()).format == IMAGE_FORMAT_PNG


@pytest.mark.parametrize(("quality", "subsampling"), [(90, "4:2:0"), (95, "4:4:4")])
def test_encode_multi_band_jpeg_matches_single_pass_bytes(quality, subsampling):
    pixels = np.tile(RGB_PIXELS, (7, 7, 1))[:1301, :2003]
    expected = encode_file(pixels, "JPEG", quality=quality, subsampling=subsampling, restart_marker_rows=1)
    assert encode_as(create_photo(pixels), "JPEG", quality=quality) == expected


@pytest.mark.parametrize("channel_count", [3, 4])
def test_encode_multi_band_png_and_tiff_are_exact_in_strict_readers(channel_count):
    pixels = np.tile(np.dstack([RGB_PIXELS, RGB_PIXELS[..., 0]]), (4, 3, 1))[1:, 1:, :channel_count]
    photo = create_photo(pixels[..., :3], pixels[..., 3] if channel_count == 4 else None)
    png = encode_as(photo, "PNG")
    open_image(png).verify()  # checks the CRC of each chunk
    stream = b"".join(
        png[match.end() :][: int.from_bytes(png[match.start() - 4 : match.start()])]
        for match in re.finditer(b"IDAT", png)
    )
    assert len(zlib.decompress(stream)) == pixels.size + len(pixels)  # checks the stream's Adler-32
    assert np.array_equal(open_image(png), pixels)
    assert np.array_equal(tifffile.imread(io.BytesIO(encode_as(photo, "TIFF"))), pixels)


@pytest.mark.parametrize("size", [(1, 1), (40, 12000), (3, 5)])
@pytest.mark.parametrize("format", FORMATS)
def test_encode_extreme_size_round_trips(format, size):
    photo = read_photo(encode_as(create_photo(np.full((*size, 3), 90, "u1")), format))
    assert photo.size == size[::-1]
    assert np.abs(photo.pixels[..., :3].astype(int) - 90).max() <= 2


def test_encode_detailed_24_megapixel_webp_succeeds():
    assert open_image(encode_as(create_photo(np.tile(RGB_PIXELS, (20, 20, 1))), "WEBP")).size == (6000, 4000)


def test_encode_over_format_size_limit_raises():
    with pytest.raises(TinctError, match="format WEBP supports edges up to 16383 px, not 17000×1"):
        encode_as(create_photo(np.zeros((1, 17_000, 3), "u1")), "WEBP")
    with pytest.raises(TinctError, match="AVIF supports up to 40 megapixels, not 8000×6000"):
        encode_as(Photo(np.zeros((6000, 8000, 4), "u1"), False, (8000, 6000)), "AVIF")


@pytest.mark.parametrize("format", FORMATS)
def test_encode_preserves_only_credits(format):
    artist, rights = "Zoë".encode(), "© 2020".encode()
    exif = build_exif(Artist=artist, Copyright=rights, Make="SECRET", Orientation=6)
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "SECRET", ExifTags.GPS.GPSLatitude: (48.0, 51.0, 0.0)}
    icc = build_rgb_profile(DISPLAY_P3, name="SECRET")
    source = encode_file(
        invert_orientation(P3_PIXELS, 6), "JPEG", exif=exif, icc_profile=icc, xmp=b"<SECRET/>", comment="SECRET"
    )
    data = encode_as(read_photo(source + b"SECRET"), format)
    image = open_image(data)
    output_tags = {ExifTags.TAGS[tag]: value for tag, value in image.getexif().items()}
    assert (output_tags.pop("Artist"), output_tags.pop("Copyright")) == (
        artist.decode("latin-1"),
        rights.decode("latin-1"),
    )
    assert output_tags == {} or (format == "TIFF" and not {"GPSInfo", "Make", "Orientation"} & output_tags.keys())
    assert b"SECRET" not in data
    assert not image.info.get("icc_profile")
    # Neither the orientation nor the colour conversion is applied twice.
    assert images.compute_delta_e(read_photo(data).pixels[..., :3], RGB_PIXELS) < 3.6
