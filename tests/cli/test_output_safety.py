"""Which existing files a command replaces."""

import shutil
import stat
from pathlib import Path

import pytest
from PIL import Image

import tinct_embedded
from tinct_cli.commands import looks

STUDIO = Path(__file__).parents[2] / "examples/studio"

COMMANDS = [
    ("suggest a.jpg --count 2 -o .", "a-1.jpg"),
    ("suggest a.jpg --count 2 -o out", "out/a-2.json"),
    ("suggest a.jpg --count 2 -o out", "out/a-sheet.jpg"),
    ("apply a.jpg --recipe look.json -o out", "out/a.jpg"),
    ("apply a.jpg --recipe look.json -o b.jpg", "b.jpg"),
    ("lut look.json --size 2 -o b.cube", "b.cube"),
    ("catalog build --styles styles -o b.catalog", "b.catalog"),
]


@pytest.fixture(autouse=True)
def inputs(run_tinct, recipe):
    shutil.copy(recipe, "look.json")
    create_file("styles/a.jpg", Path("a.jpg").read_bytes())


def create_file(name, content=b"original"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        *COMMANDS,
        ("apply styles/a.jpg a.jpg --recipe look.json -o out", "out/a_jpg_2.jpg"),
        ("portrait a.jpg --collection styles -o out", "out/a.jpg"),
        ("portrait a.jpg --collection styles -o out --explain why.png", "why.png"),
        ("collection build styles -o b.collection", "b.collection"),
        ("catalog report --photos styles -o b.html", "b.html"),
    ],
)
def test_existing_file_is_a_conflict_before_services_load(run_tinct, monkeypatch, arguments, output):
    monkeypatch.setattr(tinct_embedded, "connect", lambda **_: pytest.fail("the services were loaded"))
    create_file(output).chmod(0o444)
    expected = read_tree()
    result = run_tinct(*arguments.split())
    assert (result.exit_code, len(result.stderr), read_tree()) == (1, 1, expected)
    assert f"{output} already exists" in result.stderr[0]


@pytest.mark.parametrize(("arguments", "output"), COMMANDS)
def test_only_empty_and_unchanged_files_are_replaced_and_keep_their_mode(run_tinct, arguments, output):
    path = create_file(output, b"")
    path.chmod(0o640)
    assert [run_tinct(*arguments.split()).exit_code for _ in range(2)] == [0, 0]
    expected = path.read_bytes()
    path.write_bytes(edited := expected[:-1] + b"?")
    assert (run_tinct(*arguments.split()).exit_code, path.read_bytes()) == (1, edited)
    assert (run_tinct(*arguments.split(), "--overwrite").exit_code, path.read_bytes()) == (0, expected)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("mode", "name", "conflict", "unrelated"),
    [("RGBA", "z.png", "png", "jpg"), ("RGB", "z.png", "jpg", "png"), ("RGBA", "z.webp", "webp", "png")],
)
def test_conflict_follows_the_default_format(run_tinct, mode, name, conflict, unrelated):
    Image.new(mode, (40, 40), (200, 100, 50, 128)).save(name)
    arguments = ["apply", "a.jpg", name, "--recipe", "look.json", "-o", "out"]
    path = create_file(f"out/z.{conflict}")
    assert (run_tinct(*arguments).exit_code, Path("out/a.jpg").exists()) == (1, False)
    path.rename(f"out/z.{unrelated}")
    assert run_tinct(*arguments).stdout == ["out/a.jpg", f"out/z.{conflict}"]


@pytest.mark.parametrize("target", ["own.jpg", "missing.jpg", "b.jpg"])
def test_symlink_needs_overwrite_and_its_target_is_kept(run_tinct, target):
    create_file("own.jpg")
    Path("b.jpg").symlink_to(target)
    arguments = ["apply", "a.jpg", "--recipe", "look.json", "-o", "b.jpg"]
    assert (run_tinct(*arguments).exit_code, Path("b.jpg").is_symlink()) == (1, True)
    assert (run_tinct(*arguments, "--overwrite").exit_code, Path("b.jpg").is_symlink()) == (0, False)
    assert (Path("own.jpg").read_bytes(), Path("missing.jpg").exists()) == (b"original", False)


@pytest.mark.parametrize(
    "arguments",
    [
        "apply out/a.jpg --recipe look.json -o out",
        "apply a.jpg --reference out/a.jpg -o out",
        "portrait a.jpg --collection styles -o styles",
        "portrait a.jpg --collections . --collection styles -o styles",
        "portrait a.jpg --collection styles -o b.jpg --explain a.jpg",
        "collection build styles -o styles/a.jpg",
        "catalog build --styles styles -o styles/a.jpg",
    ],
)
def test_overwrite_never_replaces_an_input(run_tinct, arguments):
    run_tinct("apply", "a.jpg", "--recipe", "look.json", "-o", "out")
    expected = read_tree()
    result = run_tinct(*arguments.split(), "--overwrite")
    assert (result.exit_code, read_tree()) == (1, expected)
    assert "is an input" in result.stderr[0]


def test_file_created_during_processing_is_kept(run_tinct, monkeypatch):
    create_client = looks.create_client
    monkeypatch.setattr(
        looks, "create_client", lambda *arguments: create_file("out/a-2.jpg") and create_client(*arguments)
    )
    assert run_tinct("suggest", "a.jpg", "--count", 2, "-o", "out").exit_code == 1
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == {"a-2.jpg": b"original"}


def test_truncated_ledger_line_does_not_hide_later_entries(run_tinct):
    run_tinct("lut", "look.json", "-o", "a.cube")
    with Path(".tinct-results").open("a") as file:
        file.write('{"name": "b.cu')
    assert [run_tinct("lut", "look.json", "-o", name).exit_code for name in ("b.cube", "b.cube", "a.cube")] == [0, 0, 0]


@pytest.mark.parametrize("arguments", [("catalog", "build", "--styles", "styles"), ("collection", "build", "studio")])
def test_build_without_ledger_entry_is_recognised_by_content(run_tinct, arguments):
    shutil.copytree(STUDIO, "studio")
    assert run_tinct(*arguments, "-o", "out/built").exit_code == 0
    Path("out/.tinct-results").unlink()
    assert run_tinct(*arguments, "-o", "out/built").exit_code == 0


def test_scan_keeps_a_photo_at_the_path_of_a_part(run_tinct, photo):
    path = create_file("scans/shard-0-of-1/part-1.npz", photo)
    assert (run_tinct("catalog", "scan", "styles", "-o", "scans").exit_code, path.read_bytes()) == (1, photo)
    assert run_tinct("catalog", "scan", "styles", "-o", "scans", "--overwrite").exit_code == 0
