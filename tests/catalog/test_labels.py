import re

import numpy as np
import pytest

from tests.support import images
from tinct import TinctError
from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.imaging.exemplar_grade import estimate_grades
from tinct.imaging.style_statistics import compute_statistics
from tinct_catalog.styles.csv_overrides import StyleOverride, read_overrides
from tinct_catalog.styles.label_generation import generate_tags
from tinct_catalog.styles.loader import label_styles, read_styles

IDS_BY_FILE = {"Été.jpg": "Été", "film/b.png": "film/b", "c.jpg": "c"}
COMMA_SEPARATED = 'file,name,tags,retired\nÉté.jpg,"Café, crème","warm, Late Summer",\nfilm/b.png,,,yes\n'
EXPECTED_OVERRIDES = {
    "Été": StyleOverride("Café, crème", ("warm", "late-summer")),
    "film/b": StyleOverride(retired=True),
}
TAB_SEPARATED = "file\tname\ttags\tretired\r\nÉté.jpg\tCafé, crème\twarm;late summer\t\r\nfilm/b.png\t\t\tx\r\n"


def parse_overrides(tmp_path, content):
    (tmp_path / "styles.csv").write_bytes(content)
    return read_overrides(tmp_path / "styles.csv", IDS_BY_FILE)


@pytest.mark.parametrize(
    "content",
    [
        COMMA_SEPARATED.encode(),
        COMMA_SEPARATED.replace("\n", "\r\n").encode("utf-8-sig"),
        COMMA_SEPARATED.replace("\n", "\r").encode(),
        TAB_SEPARATED.encode(),
        "sep=;\nFile;Name;Tags;Retired\nÉté.jpg;Café, crème;warm, late summer;\nfilm\\B.PNG;;;TRUE\n".encode(),
        ("Spring styles,,,\n,,,\n" + COMMA_SEPARATED + ",,,\n\n").encode(),
        'notes, retired, tags, name, file\nok, , "warm,late summer", "Café, crème", Été\n, 1,,, film/b'.encode(),
        f"```csv\n{COMMA_SEPARATED}```\n".encode(),
        COMMA_SEPARATED.replace("Café", "\x1b[32mCafé\x1b[0m").replace("crème", "crème\0").encode(),
    ],
    ids=["clean", "excel-utf-8", "mac", "tabs", "semicolons", "title", "typed", "fenced", "terminal"],
)
def test_csv_dialects_give_equal_overrides(tmp_path, content):
    assert parse_overrides(tmp_path, content) == EXPECTED_OVERRIDES


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("file,name\nc.jpg,C\nd.jpg,D", "line 3: there is no photo 'd.jpg'"),
        ("file,retired\nc.jpg,maybe", "line 2: retired must be yes, no or empty, not 'maybe'"),
        ("file,name\nc.jpg,C\nc,D", "line 3: 'c' already has a row"),
        ("file,name,retire\nc.jpg,C,yes", "line 1: the column 'retire' should be called 'retired'"),
        ("file,name,name\nc.jpg,C,D", "line 1: there are two columns 'name'"),
        ("file,tags\nc.jpg,warm,soft", "line 2: there are more cells than columns"),
        ('file,name\nc.jpg,"Open\nfilm/b.png,B', "line 3: unexpected end of data"),
        ("file,name\nc.jpg,\x1b[32mGreen and pleasant", "line 2: the name or a tag holds a control character"),
        ("c.jpg,C", "needs a header row"),
        ("", "is empty"),
    ],
)
def test_invalid_csv_error_names_line(tmp_path, content, expected_message):
    with pytest.raises(TinctError, match=expected_message):
        parse_overrides(tmp_path, content.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["Noir", "Café", "a™", "€5 – “Œuvre”", "ÄÖÜ ß", "½ São João"])
@pytest.mark.parametrize("delimiter", ";\t")
def test_csv_in_supported_encoding_is_read(tmp_path, encoding, name, delimiter):
    text = f"file{delimiter}name\r\nc.jpg{delimiter}{name}\r\n"
    assert parse_overrides(tmp_path, text.encode(encoding)) == {"c": StyleOverride(name)}


@pytest.mark.parametrize(
    "words", ["WAHR FALSCH", "VRAI FAUX", "VERDADERO FALSO", "PRAWDA FAŁSZ", "ИСТИНА ЛОЖЬ", "DOĞRU YANLIŞ", "Sí Nein"]
)
def test_localized_booleans_are_read(tmp_path, words):
    text = "file;retired\nc.jpg;{}\nfilm/b.png;{}".format(*words.split())
    assert parse_overrides(tmp_path, text.encode()) == {
        "c": StyleOverride(retired=True),
        "film/b": StyleOverride(retired=False),
    }


@pytest.mark.parametrize("name", ["styles.csv.csv", "styles.txt", "Styles.TSV", "styles.csv.txt"])
def test_csv_with_another_text_extension_is_used(style_directory, name):
    (style_directory / name).write_text("file,name\ncoffee.jpg,Espresso\n")
    assert "Espresso" in [label.name for label in read_styles(style_directory).labels]


@pytest.mark.parametrize(
    "name", ["teal.cube", "coffee.cube", "preset.xmp", "styles.xlsx", "style.csv", "styles (1).txt", "film/styles.csv"]
)
def test_unusable_file_in_styles_directory_is_named(style_directory, name):
    (style_directory / name).parent.mkdir(exist_ok=True)
    (style_directory / name).write_text("content")
    with pytest.raises(TinctError, match=re.escape(name)):
        read_styles(style_directory)


def test_two_csv_files_are_both_named_in_error(style_directory):
    for name in "styles.csv", "styles.txt":
        (style_directory / name).write_text("file,name\n")
    with pytest.raises(TinctError, match=r"styles\.csv and .*styles\.txt"):
        read_styles(style_directory)


def test_notes_sidecars_and_system_files_are_ignored(style_directory):
    for name in "README.md", "notes.txt", "Thumbs.db", ".DS_Store", "coffee.xmp", "styles.xlsx", "styles.csv":
        (style_directory / name).write_text("file,name\n")
    assert len(read_styles(style_directory).labels) == 8


def test_csv_overrides_replace_only_non_empty_fields(style_directory):
    (style_directory / "Styles.CSV").write_text("file,name,tags\ncoffee.jpg,Espresso,food\ncoffee-grey.jpg,Noir,\n")
    labels = {label.id: label for label in read_styles(style_directory).labels}
    assert (labels["coffee"].name, labels["coffee"].tags) == ("Espresso", ("food",))
    assert labels["coffee-grey"].name == "Noir"
    assert "black-and-white" in labels["coffee-grey"].tags


def compute_rgb_statistics(rgb):
    return compute_statistics(convert_pixels_to_lab(np.rint(rgb.clip(0, 1) * 255).astype(np.uint8)).reshape(3, -1))


@pytest.mark.parametrize(
    ("tag", "grade"),
    [
        ("black-and-white", lambda rgb, grey: grey),
        ("sepia", lambda rgb, grey: grey ** np.array([0.85, 1, 1.2])),
        ("toned", lambda rgb, grey: grey ** np.array([1.15, 1, 0.9])),
        ("matte", lambda rgb, grey: 0.16 + 0.8 * rgb),
        ("high-key", lambda rgb, grey: rgb**0.25),
        ("low-key", lambda rgb, grey: 0.4 * rgb),
        ("teal-and-orange", lambda rgb, grey: grey + (grey - 0.45) * np.array([0.4, -0.05, -0.25])),
        ("cool", lambda rgb, grey: grey * np.array([0.6, 0.85, 1.1])),
    ],
)
def test_graded_photo_has_expected_tag(tag, grade):
    rgb = images.astronaut()[::4, ::4] / 255
    assert tag in generate_tags(compute_rgb_statistics(grade(rgb, rgb.mean(axis=2, keepdims=True).repeat(3, axis=2))))
    assert tag not in generate_tags(compute_rgb_statistics(rgb))


def test_names_are_unique_for_identical_styles():
    identical_styles = compute_rgb_statistics(images.coffee() / 255)[None][np.zeros(300, int)]
    style_ids = [str(index) for index in range(300)]
    names = [label.name for label in label_styles(style_ids, identical_styles, estimate_grades(identical_styles), {})]
    assert len(set(names)) == 300
    assert max(map(len, names)) < 24
