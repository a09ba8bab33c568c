"""Sheets for a blind rating, after Study 1 of Lee et al., and the scores of a finished rating.

A sheet shows the original, then one row of five looks for each system, in shuffled order. A rater who has not seen the
key scores each row from 1 to 5, in a JSON file such as {"01": {"A": 4, "B": 2.5}}.
"""

import argparse
import io
import json
import random
import string
from collections import defaultdict
from pathlib import Path

import numpy as np
import pilgram
from PIL import Image, ImageDraw, ImageOps

import tinct_embedded

FIXED_FILTERS = pilgram.clarendon, pilgram.gingham, pilgram.lark, pilgram.valencia, pilgram.moon
TILE_SIZE_PX = 290, 270
MARGIN_PX, LABEL_WIDTH_PX = 6, 30


def render_systems(client, path, original, baseline_directory):
    """Return the five looks of each system, by its name."""
    systems = {
        method: [Image.open(io.BytesIO(look.image)) for look in client.suggest(path, method=method)]
        for method in ("natural", "paper")
    }
    systems["filters"] = [apply_filter(original) for apply_filter in FIXED_FILTERS]
    if baseline_directory:
        directory = baseline_directory / path.parent.name
        systems["baseline"] = [Image.open(directory / f"{path.stem}-{number}.jpg") for number in range(1, 6)]
    return systems


def render_sheet(original, rows):
    width, height = ImageOps.contain(original, TILE_SIZE_PX).size
    step_x, step_y = width + MARGIN_PX, height + MARGIN_PX
    sheet = Image.new("RGB", (LABEL_WIDTH_PX + 5 * step_x, (len(rows) + 1) * step_y), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((LABEL_WIDTH_PX + step_x, height // 2), "Original", "black", font_size=24)
    for row_index, (label, images) in enumerate({"": [original], **rows}.items()):
        draw.text((4, row_index * step_y + height // 2), label, "black", font_size=24)
        for column, image in enumerate(images):
            tile = image.resize((width, height), Image.Resampling.LANCZOS)
            sheet.paste(tile, (LABEL_WIDTH_PX + column * step_x, row_index * step_y))
    return sheet


def write_sheets(paths, baseline_directory, output_directory):
    sheet_directory, key = output_directory / "sheets", {}
    sheet_directory.mkdir(parents=True, exist_ok=True)
    with tinct_embedded.connect() as client:
        for number, path in enumerate(paths, 1):
            original = ImageOps.contain(ImageOps.exif_transpose(Image.open(path)).convert("RGB"), (1024, 1024))
            systems = render_systems(client, path, original, baseline_directory)
            names = dict(zip(string.ascii_uppercase, random.sample(list(systems), len(systems)), strict=False))
            sheet = render_sheet(original, {label: systems[name] for label, name in names.items()})
            sheet.save(sheet_directory / f"{number:02}.png", compress_level=1)
            key[f"{number:02}"] = {"photo": f"{path.parent.name}/{path.name}", "rows": names}
    (output_directory / "key.json").write_text(json.dumps(key, indent=1))
    print(f"{len(paths)} rating sheets: {sheet_directory}; key: {output_directory / 'key.json'}")


def report_scores(key, scores):
    scores_by_system = defaultdict(list)
    for sheet_name, row_scores in scores.items():
        for label, score in row_scores.items():
            scores_by_system[key[sheet_name]["rows"][label]].append(score)
    for system, values in sorted(scores_by_system.items()):
        standard_error = np.std(values, ddof=1) / len(values) ** 0.5
        print(f"{system}: {np.mean(values):.2f} ± {standard_error:.2f} on {len(values)} photos")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--folders", nargs="+", dest="directories", default=["scenes", "people"])
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--baseline", type=Path, help="another release's looks, as FOLDER/STEM-1.jpg to STEM-5.jpg")
    parser.add_argument("--scores", type=Path, help="print the result of this rating of the sheets in --out")
    parser.add_argument("--out", type=Path, default=Path("out/rating"))
    arguments = parser.parse_args()
    if arguments.scores:
        report_scores(*(json.loads(path.read_text()) for path in (arguments.out / "key.json", arguments.scores)))
        return
    paths = sorted(path for directory in arguments.directories for path in (arguments.photos / directory).glob("*.jpg"))
    write_sheets(random.Random(0).sample(paths, min(arguments.count, len(paths))), arguments.baseline, arguments.out)


if __name__ == "__main__":
    main()
