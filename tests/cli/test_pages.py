"""Several `suggest` requests into one directory."""

import json
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from tests.support.server_processes import TINCT

SUGGEST = ["suggest", "a.jpg", "-o", "out", "--count", "2"]


def read_results():
    return {path: path.read_bytes() for path in Path("out").glob("[!.]*")}


def test_exclude_continues_the_numbering_and_each_request_reuses_its_names(run_tinct):
    first_looks = json.loads(run_tinct(*SUGGEST, "--json").stdout[0])["looks"]
    first_page = read_results()
    exclusions = [f"--exclude={look['style_id']}" for look in first_looks]
    expected = ["out/a-3.jpg", "out/a-3.json", "out/a-4.jpg", "out/a-4.json", "out/a-sheet-3.jpg"]
    assert [run_tinct(*SUGGEST, *exclusions).stdout for _ in range(2)] == [expected] * 2
    assert first_page.items() < read_results().items()
    assert set(run_tinct(*SUGGEST).stdout) == set(map(str, first_page))


@pytest.mark.parametrize("options", [["--format=png"], ["--count=1"], ["--tag=sepia"], ["--strength=0.5"], []])
def test_other_options_or_another_photo_keep_the_first_page(run_tinct, options):
    run_tinct(*SUGGEST)
    first_page = read_results()
    if not options:
        Image.open("a.jpg").rotate(180).save("a.jpg")
    assert run_tinct(*SUGGEST, *options).stdout[1] == "out/a-3.json"
    assert first_page.items() < read_results().items()


def test_numbering_restarts_after_the_results_are_deleted(run_tinct):
    for name in run_tinct(*SUGGEST).stdout:
        Path(name).unlink()
    assert run_tinct(*SUGGEST, "--format=png").stdout[0] == "out/a-1.png"


def test_overwrite_does_not_pair_an_unrecorded_image_with_a_new_recipe(run_tinct):
    run_tinct(*SUGGEST)
    Path("out/.tinct-results").unlink(missing_ok=True)
    assert run_tinct(*SUGGEST, "--format=png", "--overwrite").stdout[0] == "out/a-3.png"


def test_apply_does_not_replace_the_image_of_a_recipe(run_tinct):
    run_tinct(*SUGGEST)
    expected = read_results()
    assert run_tinct("apply", "a.jpg", "--recipe", "out/a-2.json", "-o", "out/a-1.jpg").exit_code == 1
    assert read_results() == expected


def test_concurrent_requests_get_separate_pages(run_tinct):
    processes = [
        subprocess.Popen([TINCT, *SUGGEST, f"--strength=0.{digit}"], stdout=subprocess.DEVNULL) for digit in (3, 6, 9)
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(read_results()) == 15
