import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tinct_cli.output_paths import assign_unique_stems


def create_album(*names):
    for name in names:
        Path("album", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("a.jpg", Path("album", name))


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "apply a.jpg --recipe look.json -o a.jpg",
        "apply a.jpg --recipe look.json -o .",
        "apply link.jpg --recipe look.json -o a.jpg",
        "apply a.jpg --recipe look.json -o hard.jpg",
        "apply album --recipe look.json -o album/../album",
        "apply album --recipe look.json -o shortcut",
        "apply a.jpg --reference album/b.jpg -o album/b.jpg",
        "lut look.json -o look.cube",
    ],
)
def test_input_is_never_overwritten(run_tinct, recipe, arguments):
    create_album("b.jpg")
    shutil.copy(recipe, "look.json")
    Path("link.jpg").symlink_to("a.jpg")
    Path("hard.jpg").hardlink_to("a.jpg")
    Path("look.cube").hardlink_to("look.json")
    Path("shortcut").symlink_to("album")
    expected = read_tree()
    result = run_tinct(*arguments.split(), "--overwrite")
    assert (result.exit_code, read_tree()) == (1, expected)
    assert "is an input" in result.stderr[0]


def test_suggest_does_not_overwrite_later_input(run_tinct, photo):
    create_album("b.jpg", "b-2.jpg")
    assert run_tinct("suggest", "album", "-o", "album", "--count", 2).exit_code == 1
    assert Path("album/b-2.jpg").read_bytes() == photo
    assert not Path("album/b-1.jpg").exists()


def test_inputs_with_equal_stems_get_unique_outputs(run_tinct, recipe):
    create_album("a.jpg", "b.jpg", "sub/b.jpg")
    Image.open("a.jpg").save("album/a.png")
    result = run_tinct("apply", "album", "a.jpg", "album/b.jpg", "--recipe", recipe, "-o", "out")
    assert result.stdout == ["out/a_jpg.jpg", "out/a_png.jpg", "out/b.jpg", "out/sub/b.jpg", "out/a_jpg_2.jpg"]


def test_stems_are_unique_after_case_and_unicode_folding():
    names = ["A.jpg", "a.JPG", "a_jpg.png", "\u00e9.jpg", "e\u0301.png"]
    expected_stems = ["A_jpg_2", "a_JPG_3", "a_jpg", "\u00e9_jpg", "e\u0301_png"]
    assert assign_unique_stems([Path(name) for name in names]) == [Path(stem) for stem in expected_stems]


def test_invalid_photo_is_reported_and_batch_continues(run_tinct, recipe, photo):
    create_album("1.jpg", "3 [red]é[b] :smile:.JPG", ".hidden.jpg")
    Path("album/2 [bold]ü.jpg").write_bytes(photo[:5000])
    Path("album/notes.txt").write_text("text")
    result = run_tinct("apply", "album", "--recipe", recipe, "-o", "out")
    assert (result.exit_code, result.stdout) == (1, ["out/1.jpg", "out/3 [red]é[b] :smile:.jpg"])
    assert result.stderr[0].startswith("tinct: album/2 [bold]ü.jpg: the JPEG file is truncated")
    assert result.stderr[1:] == ["tinct: 1 of 3 photos failed"]
    records = [
        json.loads(line) for line in run_tinct("apply", "album", "--recipe", recipe, "-o", "out", "--json").stdout
    ]
    assert [record.get("error", {}).get("reason") for record in records] == [None, "PHOTO_UNREADABLE", None]


def test_unwritable_output_error_includes_path(run_tinct, recipe):
    Path("out/a.jpg").mkdir(parents=True)
    assert (
        run_tinct("apply", "a.jpg", "--recipe", recipe, "-o", "out")
        .stderr[0]
        .startswith("tinct: out/a.jpg is a directory")
    )


def test_second_run_excludes_previous_results_from_inputs(run_tinct, recipe):
    for _ in range(2):
        assert run_tinct("apply", ".", "--recipe", recipe, "-o", "out").stdout == ["out/a.jpg"]
    assert run_tinct("apply", "out", "--recipe", recipe, "-o", "more").stdout == ["more/a.jpg"]


def test_originals_in_output_subdirectory_are_inputs(run_tinct, recipe, photo):
    create_album("b.jpg", "best/b.jpg")
    for _ in range(2):
        assert run_tinct("apply", "album", "--recipe", recipe, "-o", "album/best").exit_code == 1
    assert Path("album/best/b.jpg").read_bytes() == photo


def test_sibling_jpeg_of_input_is_not_overwritten(run_tinct, recipe, photo):
    Image.open("a.jpg").save("a.webp")
    result = run_tinct("apply", "a.webp", "--recipe", recipe, "-o", ".")
    assert (result.exit_code, Path("a.jpg").read_bytes()) == (1, photo)
    assert "a.jpg already exists" in result.stderr[0]


def test_tags_matching_no_style_are_a_usage_error(run_tinct):
    result = run_tinct("suggest", "a.jpg", "--tag", "black-and-white", "--tag", "vivid", "-o", "out")
    assert (result.exit_code, list(Path().glob("out/*"))) == (2, [])
    assert "no style has all of these tags" in result.stderr[0]
