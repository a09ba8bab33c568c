import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support import images
from tests.support.image_file_builders import (
    ADOBE_RGB,
    DISPLAY_P3,
    SRGB,
    build_exif,
    build_rgb_profile,
    create_cmyk_image,
    encode_16_bit_png,
    encode_file,
    encode_tiff,
    insert_jpeg_segment,
    insert_png_chunk,
    invert_orientation,
)
from tests.support.image_file_variants import (
    CMYK_PIXELS,
    COLOUR_VARIANTS,
    GREY_PIXELS,
    GREY_VARIANTS,
    P3_PIXELS,
    RGB_PIXELS,
)
from tinct.photo import Credits, read_header, read_photo, shrink_photo
from tinct.storage.photo_discovery import find_photos

# pytest replaces the filter that the reader sets.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

ALPHA = np.random.default_rng(0).choice(np.array([0, 1, 128, 255], "u1"), GREY_PIXELS.shape)
XMP = """<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/">
<rdf:Description><dc:creator><rdf:Seq><rdf:li>Zoë</rdf:li></rdf:Seq></dc:creator>
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">© 2020</rdf:li></rdf:Alt></dc:rights></rdf:Description>
</rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()
CREDITS = Credits("Zoë".encode(), "© 2020".encode())


def average_blocks(pixels):
    """Average 4×4 blocks, which removes codec and palette noise but preserves colour errors."""
    return np.asarray(Image.fromarray(pixels[..., :3]).reduce(4))


@pytest.mark.parametrize("variant", COLOUR_VARIANTS | GREY_VARIANTS)
def test_read_file_variant_returns_srgb_pixels(variant):
    data = (COLOUR_VARIANTS | GREY_VARIANTS)[variant]()
    expected = RGB_PIXELS if variant in COLOUR_VARIANTS else np.dstack([GREY_PIXELS] * 3)
    header, photo = read_header(data), read_photo(data)
    assert (header.width, header.height) == photo.full_size == (300, 200)
    assert images.compute_delta_e(average_blocks(photo.pixels), average_blocks(expected)) < 1.4
    assert images.compute_delta_e(read_photo(data, max_edge=75).pixels[..., :3], average_blocks(expected)) < 1.4
    assert (photo.pixels[..., 3] == 255).all()
    assert photo.pixels.flags.c_contiguous
    assert photo.pixels.flags.writeable


@pytest.mark.parametrize("format", ["8-bit", "16-bit"])
def test_read_narrow_range_png_expands_to_full_range(format):
    pixels = np.array([[0, 16, 89, 235, 255]], np.uint8).repeat(3).reshape(1, 5, 3)
    png = encode_file(pixels, "PNG") if format == "8-bit" else encode_16_bit_png(pixels)
    photo = read_photo(insert_png_chunk(png, b"cICP", bytes([1, 13, 0, 0])))
    assert photo.pixels[0].tolist() == [[level, level, level, 255] for level in (0, 0, 85, 255, 255)]


def test_unconverted_display_p3_exceeds_colour_tolerance():
    assert images.compute_delta_e(average_blocks(P3_PIXELS), average_blocks(RGB_PIXELS)) > 4


@pytest.mark.parametrize(
    ("matrix", "gamma"),
    [(DISPLAY_P3, None), (ADOBE_RGB, 2.2), (SRGB, 1.8)],
)
def test_read_rgb_profile_matches_little_cms(matrix, gamma):
    image = Image.fromarray(np.random.default_rng(1).integers(0, 256, (64, 64, 3), "u1"))
    icc = build_rgb_profile(matrix, [gamma] * 3)
    expected = np.asarray(ImageCms.profileToProfile(image, io.BytesIO(icc), ImageCms.createProfile("sRGB")))
    pixels = read_photo(encode_file(image, "PNG", icc_profile=icc)).pixels[..., :3]
    assert np.linalg.norm(images.convert_to_lab(pixels) - images.convert_to_lab(expected), axis=-1).max() < 1.5


def test_read_untagged_press_cmyk_matches_swop_colours():
    inks = np.array([[[255, 0, 0, 0], [0, 0, 0, 255], [0, 0, 0, 0], [191, 173, 171, 230]]])
    swop = np.array([[[0, 174, 239], [35, 31, 32], [255, 255, 255], [0, 0, 0]]], "u1")
    pixels = read_photo(encode_file(create_cmyk_image(inks), "TIFF")).pixels[..., :3]
    assert np.abs(pixels.astype(int) - swop).max() <= 25  # by formula, cyan would be (0, 255, 255)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIC", "TIFF"])
def test_read_exif_orientation_returns_oriented_pixels(format, orientation):
    data = encode_file(
        invert_orientation(RGB_PIXELS, orientation),
        format,
        exif=build_exif(Orientation=orientation).tobytes(),
    )
    header = read_header(data)
    assert (header.width, header.height) == read_photo(data).size == (300, 200)
    assert images.compute_delta_e(read_photo(data, max_edge=75).pixels[..., :3], average_blocks(RGB_PIXELS)) < 2


@pytest.mark.parametrize("orientation", range(5, 9))
def test_read_transposed_multi_band_photo_is_exact(orientation):
    pixels = np.random.default_rng(0).integers(0, 256, (701, 903, 3), "u1")
    data = encode_file(
        invert_orientation(pixels, orientation),
        "PNG",
        exif=build_exif(Orientation=orientation),
        compress_level=0,
    )
    assert (read_photo(data).pixels[..., :3] == pixels).all()


def test_read_png_with_exif_after_idat_applies_orientation():
    exif = build_exif(Orientation=6).tobytes().removeprefix(b"Exif\0\0")
    data = insert_png_chunk(encode_file(invert_orientation(RGB_PIXELS, 6), "PNG"), b"eXIf", exif, after_pixels=True)
    assert read_header(data).width == 300
    assert (read_photo(data).pixels[..., :3] == RGB_PIXELS).all()


ALPHA_VARIANTS = {
    "PNG": lambda: encode_file(np.dstack([RGB_PIXELS, ALPHA]), "PNG"),
    "Display P3 PNG": lambda: encode_file(
        np.dstack([P3_PIXELS, ALPHA]), "PNG", icc_profile=build_rgb_profile(DISPLAY_P3)
    ),
    "PNG with three curves": lambda: encode_file(
        np.dstack([RGB_PIXELS, ALPHA]),
        "PNG",
        icc_profile=build_rgb_profile(SRGB, (1.6, 2.2, 2.8)),
    ),
    "grey PNG": lambda: encode_file(np.dstack([GREY_PIXELS, ALPHA]), "PNG"),
    "WebP": lambda: encode_file(np.dstack([RGB_PIXELS, ALPHA]), "WEBP"),
    "TIFF": lambda: encode_file(np.dstack([RGB_PIXELS, ALPHA]), "TIFF"),
    "CMYK TIFF": lambda: encode_tiff(
        np.dstack([CMYK_PIXELS, ALPHA]), photometric="separated", extrasamples=["unassalpha"]
    ),
    "16-bit grey TIFF": lambda: encode_tiff(
        np.dstack([GREY_PIXELS, ALPHA]).astype("u2") * 257, extrasamples=["unassalpha"]
    ),
}


@pytest.mark.parametrize("variant", ALPHA_VARIANTS)
def test_read_alpha_is_exact(variant):
    photo = read_photo(ALPHA_VARIANTS[variant]())
    assert photo.has_alpha
    assert (photo.pixels[..., 3] == ALPHA).all()


@pytest.mark.parametrize(
    ("pixels", "key"),
    [
        (np.array([[[9, 8, 7], [1, 2, 3]]], "u1"), (9, 8, 7)),
        (np.array([[9, 1]], "u1"), 9),
        (np.array([[999, 1]], "u2"), 999),
    ],
)
def test_read_png_colour_key_returns_alpha(pixels, key):
    assert read_photo(encode_file(pixels, "PNG", transparency=key)).pixels[0, :, 3].tolist() == [0, 255]


@pytest.mark.parametrize("edge", [20, 100, 299])
def test_read_downscaled_ignores_transparent_colours(edge):
    inverted_where_transparent = np.where(ALPHA[..., None] == 0, 255 - RGB_PIXELS, RGB_PIXELS)
    first, second = (
        read_photo(encode_file(np.dstack([rgb, ALPHA]), "PNG"), max_edge=edge)
        for rgb in (RGB_PIXELS, inverted_where_transparent)
    )
    assert (first.pixels == second.pixels).all()


@pytest.mark.parametrize("size", [(600, 400), (1531, 1021), (3003, 2002)])
def test_read_downscaled_is_independent_of_format_and_size(size):
    original = Image.fromarray(images.coffee())
    expected = np.asarray(original.resize((150, 100), Image.Resampling.BOX))
    large = original.resize(size, Image.Resampling.BICUBIC)
    jpeg, tiff = encode_file(large, "JPEG"), encode_file(large, "TIFF")
    for photo in read_photo(jpeg, max_edge=150), read_photo(tiff, max_edge=150), shrink_photo(read_photo(jpeg), 150):
        assert images.compute_delta_e(photo.pixels[..., :3], expected) < 1.4
    first, second = read_photo(jpeg, min_edge=100), read_photo(tiff, min_edge=100)
    assert 100 <= first.size[1] < 300
    assert images.compute_delta_e(first.pixels[..., :3], second.pixels[..., :3]) < 1.2


def test_read_downscaled_size_is_between_one_pixel_and_original():
    assert (
        read_photo(encode_file(RGB_PIXELS, "JPEG"), max_edge=5000).size
        == read_photo(encode_file(RGB_PIXELS, "PNG"), min_edge=999).size
    )
    assert read_photo(encode_file(np.zeros((40, 12000, 3), "u1"), "JPEG"), max_edge=100).size == (100, 1)


def test_read_random_shape_returns_requested_size():
    random = np.random.default_rng(0)
    for width, height, edge in np.exp(random.uniform(0, 6.5, (100, 3))).astype(int).tolist():
        scale = min(1, edge / max(width, height))
        for format in "JPEG", "TIFF":
            data = encode_file(np.full((height, width, 3), 200, "u1"), format)
            pixels = read_photo(data, max_edge=edge).pixels
            assert pixels.shape == (max(1, round(height * scale)), max(1, round(width * scale)), 4)
            assert (pixels == [200, 200, 200, 255]).all()
            assert min(read_photo(data, min_edge=edge).size) >= min(edge, width, height)


@pytest.mark.parametrize("edges", [(20, 0), (20, 37), (200, 0)])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "HEIC"])
def test_read_with_decode_cache_matches_uncached_result(format, edges):
    options = {
        "icc_profile": build_rgb_profile(DISPLAY_P3),
        "exif": build_exif(Orientation=3).tobytes(),
    }
    data, other = encode_file(P3_PIXELS, format, **options), encode_file(255 - P3_PIXELS, format, **options)
    for first in data, other:
        decode_cache = []
        read_photo(first, min_edge=edges[0], decode_cache=decode_cache)
        assert np.array_equal(
            read_photo(data, max_edge=edges[1], decode_cache=decode_cache).pixels,
            read_photo(data, max_edge=edges[1]).pixels,
        )
        assert decode_cache == []


def test_read_with_decode_cache_reuses_pixels():
    data, decode_cache = encode_file(RGB_PIXELS, "PNG"), []
    read_photo(data, min_edge=20, decode_cache=decode_cache)
    pixels = decode_cache[0].pixels
    assert np.shares_memory(read_photo(data, decode_cache=decode_cache).pixels, pixels)


def _make_jpeg_with_iptc_credits():
    records = b"".join(
        bytes([0x1C, 2, number, 0, len(text)]) + text
        for number, text in [(80, CREDITS.artist), (116, CREDITS.copyright)]
    )
    block = b"Photoshop 3.0\08BIM\4\4\0\0\0\0\0" + bytes([len(records)]) + records
    return insert_jpeg_segment(encode_file(RGB_PIXELS, "JPEG"), 0xED, block)


def _make_png_with_text_credits():
    png = insert_png_chunk(encode_file(RGB_PIXELS, "PNG"), b"tEXt", "Author\0Zoë".encode("latin-1"))
    return insert_png_chunk(png, b"tEXt", "Copyright\0© 2020".encode("latin-1"), after_pixels=True)


def _make_file_with_exif_credits(format):
    exif = build_exif(Artist=CREDITS.artist, Copyright=CREDITS.copyright)
    return encode_file(
        RGB_PIXELS, format, **({"tiffinfo": dict(exif)} if format == "TIFF" else {"exif": exif.tobytes()})
    )


@pytest.mark.parametrize(
    "make_file",
    [
        lambda format=format: _make_file_with_exif_credits(format)
        for format in ("JPEG", "PNG", "WEBP", "AVIF", "HEIC", "TIFF")
    ]
    + [lambda: encode_file(RGB_PIXELS, "JPEG", xmp=XMP), _make_jpeg_with_iptc_credits, _make_png_with_text_credits],
)
def test_read_credits_from_each_metadata_block(make_file):
    assert read_photo(make_file()).credits == CREDITS


def test_find_photos_in_directory_detects_files_by_content(tmp_path):
    jpeg = encode_file(RGB_PIXELS, "JPEG")
    photos = {"a.JPG": jpeg, "b": jpeg, "c.jfif": jpeg, "damaged.png": b"", "sub/d.heic": jpeg}
    ignored_files = {
        "._a.JPG": jpeg,
        ".cache/e.jpg": jpeg,
        "notes.txt": b"text",
        "f.NEF": encode_file(RGB_PIXELS, "TIFF"),
    }
    for name, content in (photos | ignored_files | {"clip.mp4": b"\0\0\0\x18ftypmp42"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "z.jpg").symlink_to("missing.jpg")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert find_photos([tmp_path]) == [tmp_path / name for name in [*photos, "z.jpg"]]
