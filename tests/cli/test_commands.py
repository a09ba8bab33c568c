import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support import images
from tinct.runtime.environment import get_models_directory
from tinct.storage import model_store


def test_suggest_writes_full_size_looks_their_recipes_and_a_sheet(run_tinct):
    Image.open("a.jpg").resize((1200, 800)).save("a.jpg")
    result = run_tinct("suggest", "a.jpg", "-o", "out")
    names = [f"out/a-{rank}.{extension}" for rank in range(1, 6) for extension in ("jpg", "json")] + ["out/a-sheet.jpg"]
    assert (result.exit_code, result.stdout, result.stderr) == (0, names, [])
    assert sorted(map(str, Path("out").iterdir())) == ["out/.tinct-results", *names]
    assert Image.open("out/a-5.jpg").size == (1200, 800)
    assert run_tinct("apply", "a.jpg", "--recipe", "out/a-3.json", "-o", "again.jpg").stdout == ["again.jpg"]
    assert Path("again.jpg").read_bytes() == Path("out/a-3.jpg").read_bytes()


def test_style_auto_corrects_dark_photo_unless_no_correct(run_tinct):
    Image.open("a.jpg").point(lambda level: level // 2).save("a.jpg")

    def get_exposure_stops(*options):
        (line,) = run_tinct("apply", "a.jpg", "--style", "auto", "-o", "out", "--json", *options).stdout
        return json.loads(line)["recipe"]["correction"]["exposure_stops"]

    assert get_exposure_stops() > 0.5
    assert get_exposure_stops("--no-correct") == 0
    run_tinct("suggest", "a.jpg", "-o", "out", "--count", 1, "--no-correct")
    assert json.loads(Path("out/a-1.json").read_text())["correction"]["exposure_stops"] == 0


def test_contact_sheet_contains_captioned_original_and_looks(run_tinct):
    run_tinct("suggest", "a.jpg", "-o", "out", "--count", 3)
    sheet = np.asarray(Image.open("out/a-sheet.jpg"))
    for index, name in enumerate(["a.jpg", "out/a-1.jpg", "out/a-2.jpg", "out/a-3.jpg"]):
        cell = sheet[12 + index // 2 * 366 :, 12 + index % 2 * 492 :][:354, :480]
        assert images.compute_delta_e(cell[:320], np.asarray(Image.open(name).resize((480, 320)))) < 3
        assert (cell[324:] > 200).any()


def test_suggest_filters_by_tag_and_exclude(run_tinct):
    def suggest_looks(*options):
        (line,) = run_tinct(
            "suggest", "a.jpg", "-o", "out", "--count", 2, "--tag", "black-and-white", "--json", *options
        ).stdout
        return json.loads(line)["looks"]

    first = suggest_looks()
    second = suggest_looks(*(f"--exclude={look['style_id']}" for look in first))
    assert len({look["style_id"] for look in first + second}) == 4
    assert all("black-and-white" in look["tags"] and Path(look["image"]).exists() for look in second)


def test_apply_style_or_reference_matches_client_result(run_tinct, client, photo, portrait):
    style = run_tinct("styles", "--tag", "sepia").stdout[0].split()[0]
    assert style == json.loads(run_tinct("styles", "--tag", "sepia", "--json").stdout[0])[0]["id"]
    options = {"method": "paper", "strength": 0.5, "quality": 70, "max_edge": 99}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    record = json.loads(run_tinct("apply", "a.jpg", "--style", style, "-o", "out", "--json", *flags).stdout[0])
    look = client.apply(photo, style=style, **options)
    assert (Path(record["image"]).read_bytes(), record["recipe"]) == (look.image, json.loads(look.recipe))
    Path("b.jpg").write_bytes(portrait)
    run_tinct("apply", "a.jpg", "--reference", "b.jpg", "-o", "c.jpg")
    assert Path("c.jpg").read_bytes() == client.apply(photo, reference=portrait).image


@pytest.mark.parametrize(("name", "format"), [("b.JPEG", "JPEG"), ("new/b.png", "PNG"), ("b.1.tif", "TIFF")])
def test_output_extension_sets_format(run_tinct, recipe, name, format):
    assert run_tinct("apply", "a.jpg", "--recipe", recipe, "-o", name).stdout == [name]
    assert Image.open(name).format == format


def test_lut_accepts_recipe_with_bom_and_crlf(run_tinct, client, recipe):
    Path("look.json").write_bytes(recipe.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert run_tinct("lut", "look.json", "-o", "look.cube", "--size", 5, "--strength", 0.5).exit_code == 0
    assert Path("look.cube").read_text() == client.lut(recipe, size=5, strength=0.5)


def test_catalog_build_and_suggest_use_encoder_variable(run_tinct, monkeypatch):
    text = """<ir_version: 8, opset_import: ["": 17]>
        mean (float[1, 3, 32, 32] image) => (float[1, 3, 1, 1] out) { out = GlobalAveragePool(image) }"""
    onnx.save(onnx.parser.parse_model(text), ".mean.onnx")
    monkeypatch.setenv("TINCT_ENCODER", ".mean.onnx")
    monkeypatch.setenv("TINCT_CACHE_DIR", ".cache")
    assert run_tinct("catalog", "build", "--photos", ".", "--styles", ".", "-o", "own.catalog").exit_code == 0
    result = run_tinct("suggest", "a.jpg", "--catalog", "own.catalog", "-o", "out")
    assert (result.stderr, result.stdout[0]) == ([], "out/a-1.jpg")


@pytest.mark.parametrize("variable", ["TINCT_MAX_BYTES", "TINCT_MAX_PIXELS"])
def test_environment_variables_set_limits(run_tinct, recipe, monkeypatch, variable):
    monkeypatch.setenv(variable, "1000")
    [line] = run_tinct("apply", "a.jpg", "--recipe", recipe, "-o", "out").stderr
    assert line.endswith("the limit is 1,000")


def test_missing_photo_error_includes_path_once(run_tinct, recipe):
    result = run_tinct("apply", "missing.jpg", "--recipe", recipe, "-o", "out")
    assert result.stderr == ["tinct: missing.jpg: No such file or directory"]


def test_models_fetch_prints_model_path(run_tinct):
    assert run_tinct("models", "fetch", "resnet-18").stdout == [
        str(get_models_directory() / model_store.RESNET_18.file_name)
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("suggest a.jpg", "--output"),
        ("suggest a.jpg -o out --count 21", "count must be from 1 to 20"),
        ("suggest a.jpg -o out --count many", "--count"),
        ("suggest a.jpg -o out --strength nan", "strength"),
        ("suggest a.jpg -o out --tag unknown-name", "unknown-name"),
        ("suggest a.jpg -o out.jpg", "directory"),
        ("suggest a.jpg -o out --catalog a.jpg", "a.jpg"),
        ("suggest a.jpg -o out --catalog x --server y", "--catalog"),
        ("suggest missing.jpg -o out", "missing.jpg"),
        ("suggest empty -o out", "no photos"),
        ("apply a.jpg -o out", "exactly one"),
        ("apply a.jpg bad.jpg -o out --style unknown-name", "unknown-name"),
        ("apply a.jpg bad.jpg -o out.jpg --style x", "directory"),
        ("apply a.jpg -o out.bmp --style x", ".bmp"),
        ("apply a.jpg -o out.jpg --format png --style x", "conflicts"),
        ("apply a.jpg -o out --reference bad.jpg", "tinct: reference"),
        ("apply a.jpg -o out --reference missing.jpg", "missing.jpg"),
        ("apply a.jpg -o out --recipe bad.jpg", "recipe is not JSON"),
        ("lut missing.json -o out.cube", "missing.json: No such file"),
        ("lut missing.json -o a.jpg", "must end in .cube"),
        ("portrait a.jpg -o out --collection=", "--collection"),
        ("collection", "Missing command"),
        ("models fetch unknown-name", "resnet-18"),
        ("sugest", "suggest"),
    ],
)
def test_invalid_arguments_print_one_line_and_write_nothing(run_tinct, arguments, expected_message):
    Path("bad.jpg").write_text("text")
    Path("empty").mkdir()
    result = run_tinct(*arguments.split())
    assert result.exit_code != 0
    assert (len(result.stderr), result.stdout) == (1, [])
    assert expected_message in result.stderr[0]
    assert sorted(path.name for path in Path().iterdir()) == ["a.jpg", "bad.jpg", "empty"]
