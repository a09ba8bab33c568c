"""`tinct recipe`, several references, and `tinct suggest --album`."""

import json
from pathlib import Path

import pytest
from PIL import Image

from tests.support import images
from tests.support.images import compute_delta_e, decode_image, encode_image
from tests.support.known_grades import apply_grade, cross_curves, format_cube

PIXELS = images.coffee()[::4, ::4]


@pytest.fixture
def album_directory(run_tinct):
    Path("trip").mkdir()
    for name, pixels in {"a": PIXELS, "b": images.rocket()[::4, ::4], "c": images.chelsea()[::4, ::4]}.items():
        Path(f"trip/{name}.jpg").write_bytes(encode_image(pixels))
    return Path("trip")


def test_graded_identity_image_captures_preset(run_tinct):
    assert run_tinct("recipe", "export-identity", "-o", "identity.png").stdout == ["identity.png"]
    graded = apply_grade(cross_curves, decode_image(Path("identity.png").read_bytes()))
    Path("preset.png").write_bytes(encode_image(graded, "PNG"))
    Path("small.png").write_bytes(encode_image(PIXELS, "PNG"))
    assert run_tinct("recipe", "create", "--lut", "preset.png", "-o", "looks").stdout == ["looks/preset.json"]
    assert run_tinct("apply", "small.png", "--recipe", "looks/preset.json", "-o", "out.png").exit_code == 0
    assert compute_delta_e(Path("out.png").read_bytes(), apply_grade(cross_curves, PIXELS)) < 0.6


@pytest.mark.parametrize("command", ["create --lut look.cube -o mine.json", "export-identity -o mine.png"])
def test_recipe_commands_replace_other_file_only_with_overwrite(run_tinct, command):
    Path("look.cube").write_text(format_cube(cross_curves, 2))
    (output := Path(command.split()[-1])).write_text("mine")
    assert "already exists" in run_tinct("recipe", *command.split()).stderr[0]
    assert output.read_text() == "mine"
    assert run_tinct("recipe", *command.split(), "--overwrite").exit_code == 0
    assert output.read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--before trip/a.jpg", "either --lut, or both --before and --after"),
        ("--lut a.jpg --after a.jpg", "either --lut, or both --before and --after"),
        ("--before trip/a.jpg --after trip/b.jpg", "not the same photo"),
        ("--lut missing.cube", "missing.cube"),
    ],
)
def test_recipe_create_reports_invalid_input_in_one_line(run_tinct, album_directory, arguments, expected_message):
    [message] = run_tinct("recipe", "create", *arguments.split(), "-o", "look.json").stderr
    assert expected_message in message
    assert not Path("look.json").exists()


def test_repeated_references_equal_their_directory(run_tinct, album_directory):
    Path("trip/a.jpg").rename("a.jpg")
    for output, references in {"both": ["trip/b.jpg", "trip/c.jpg"], "all": ["trip"], "last": ["trip/c.jpg"]}.items():
        run_tinct("apply", "a.jpg", "-o", f"{output}.png", *(f"--reference={path}" for path in references))
    assert Path("both.png").read_bytes() == Path("all.png").read_bytes() != Path("last.png").read_bytes()
    assert "is an input" in run_tinct("apply", "a.jpg", "--reference=trip", "-o", "trip/b.jpg", "--overwrite").stderr[0]
    Path("trip/d.jpg").write_text("text")
    assert "trip/d.jpg: " in run_tinct("apply", "a.jpg", "--reference=trip", "-o", "out").stderr[0]


def test_album_writes_same_styles_and_one_sheet_despite_unreadable_photo(run_tinct, album_directory, monkeypatch):
    monkeypatch.setattr("tinct_cli.album.MAX_PHOTO_COUNT", 2)  # so that some photos are not in the plan
    Path("trip/b2.jpg").write_text("text")
    result = run_tinct("suggest", "trip", "--album", "--count", 2, "-o", "out", "--json")
    records = [record for record in map(json.loads, result.stdout) if "looks" in record]
    assert (result.exit_code, len(records)) == (1, 3)
    assert result.stderr[0].startswith("tinct: trip/b2.jpg: the ")
    assert len({tuple(look["style_id"] for look in record["looks"]) for record in records}) == 1
    expected = {f"{stem}-{number}.{suffix}" for stem in "abc" for number in (1, 2) for suffix in ("jpg", "json")}
    assert {path.name for path in Path("out").glob("[!.]*")} == expected | {"album-sheet.jpg"}


def test_second_album_page_keeps_first(run_tinct, album_directory):
    command = "suggest", "trip", "--album", "--count", 1, "-o", "out", "--json"
    first = run_tinct(*command).stdout
    assert run_tinct(*command).stdout == first
    second = json.loads(run_tinct(*command, "--exclude", json.loads(first[0])["looks"][0]["style_id"]).stdout[0])
    assert (second["looks"][0]["image"], second["sheet"]) == ("out/a-2.jpg", "out/album-sheet-2.jpg")
    assert Path("out/album-sheet.jpg").exists()


def test_album_continues_after_photo_that_exceeds_format_limit(run_tinct, album_directory):
    Image.new("RGB", (16_384, 2), "teal").save("trip/0.png")
    result = run_tinct("suggest", "trip", "--album", "--count", 1, "--format", "webp", "-o", "out")
    assert result.stderr[0].startswith("tinct: trip/0.png: format WEBP supports")
    assert (result.exit_code, len(list(Path("out").glob("*.webp")))) == (1, 3)
