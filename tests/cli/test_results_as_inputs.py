"""Results in a directory that is searched for photos."""

import shutil
from pathlib import Path

import pytest

from tinct.storage.photo_discovery import find_photos


@pytest.mark.parametrize("output", ["p/out", "p"])
def test_repeated_suggest_into_the_input_tree_does_not_grow(run_tinct, output):
    Path(output).mkdir(parents=True)
    Path(output, ".DS_Store").write_bytes(b"\0")
    shutil.copy("a.jpg", "p/a.jpg")
    results = [run_tinct("suggest", "p", "--count", 1, "-o", output) for _ in range(3)]
    expected = [f"{output}/{name}" for name in ("a-1.jpg", "a-1.json", "a-sheet.jpg")]
    assert [(result.exit_code, result.stdout) for result in results] == [(0, expected)] * 3


def test_other_commands_skip_results_but_not_photos_beside_them(run_tinct, recipe):
    run_tinct("suggest", "a.jpg", "--count", 1, "-o", "p/out")
    shutil.copy("a.jpg", "p/out/own.jpg")
    assert run_tinct("apply", "p", "--recipe", recipe, "-o", "more").stdout == ["more/out/own.jpg"]
    assert run_tinct("catalog", "scan", "p", "-o", "scans").stdout[0].startswith("scans: 1 photos embedded")


def test_result_written_into_a_styles_directory_is_a_style(run_tinct, recipe):
    run_tinct("apply", "a.jpg", "--recipe", recipe, "-o", "p/graded.jpg")
    shutil.copy("a.jpg", "p/own.jpg")
    assert run_tinct("catalog", "build", "--styles", "p", "-o", "b.catalog").stdout[0].startswith("b.catalog: 2 styles")
    assert run_tinct("catalog", "build", "--styles", "p", "--base", "b.catalog", "-o", "b.catalog").exit_code == 0


def test_photo_copied_over_a_result_is_an_input(run_tinct, recipe):
    run_tinct("apply", "a.jpg", "--recipe", recipe, "-o", "out")
    shutil.copy("a.jpg", "out/a.jpg")
    assert find_photos([Path()]) == [Path("a.jpg"), Path("out/a.jpg")]


def test_named_results_are_inputs(run_tinct, recipe):
    Path("p/sub").mkdir(parents=True)
    shutil.copy("a.jpg", "p/sub/a.jpg")
    run_tinct("apply", "p", "--recipe", recipe, "-o", "out")
    assert run_tinct("apply", "out/sub/a.jpg", "--recipe", recipe, "-o", "more").stdout == ["more/a.jpg"]
    for _ in range(2):
        assert run_tinct("apply", "out", "--recipe", recipe, "-o", "out/more").stdout == ["out/more/sub/a.jpg"]


def test_empty_marker_hides_its_directory_after_further_results(run_tinct, recipe):
    Path("out/sub").mkdir(parents=True)
    Path("out/.tinct-results").touch()
    shutil.copy("a.jpg", "out/sub/old.jpg")
    assert run_tinct("apply", ".", "--recipe", recipe, "-o", "out").stdout == ["out/a.jpg"]
    assert find_photos([Path()]) == [Path("a.jpg")]
    assert find_photos([Path("out")]) == [Path("out/a.jpg"), Path("out/sub/old.jpg")]
