"""Artifact rates, dullness, banding, distances and variety of suggested looks, with contact sheets."""

import argparse
import collections
import io
import itertools
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import tinct_embedded
from tests.support.artifact_detection import (
    ARTIFACT_KINDS,
    ArtifactDetector,
    compute_delta_e,
    load_pixels,
    sample_lab_colours,
)
from tests.support.images import encode_image
from tests.support.look_measures import SKY_GRADIENTS, VISIBLE_STEP_DELTA_E, is_duller, measure_largest_step, paste_sky

TILE_SIZE_PX = 260, 230
MIN_INPUT_DELTA_E, MIN_PAIRWISE_DELTA_E = 4, 6  # a closer pair counts as a near-duplicate
ROWS_PER_SHEET = 7


def render_sheet_row(name, original, looks, renders, artifacts):
    size = ImageOps.contain(Image.fromarray(original), (TILE_SIZE_PX[0] - 4, TILE_SIZE_PX[1])).size
    row = Image.new("RGB", (TILE_SIZE_PX[0] * 6, size[1] + 14), "white")
    labels = [name] + [
        " ".join([look.name, *map(str.upper, kinds)]) for look, kinds in zip(looks, artifacts, strict=True)
    ]
    for column, (rgb, label) in enumerate(zip([original, *renders], labels, strict=True)):
        row.paste(Image.fromarray(rgb).resize(size), (column * TILE_SIZE_PX[0], 0))
        ImageDraw.Draw(row).text((column * TILE_SIZE_PX[0], size[1]), label, "black")
    return np.asarray(row)


def evaluate_method(client, paths, method, output_directory):
    counts, suggested_ids, rows, input_distances, pairwise_distances = collections.Counter(), set(), [], [], []
    for path in paths:
        looks = client.suggest(path, method=method)
        renders = [load_pixels(look.image) for look in looks]
        original = load_pixels(path.read_bytes(), (looks[0].width, looks[0].height))
        detector = ArtifactDetector(original)
        artifacts = [detector.detect_artifacts(render) for render in renders]
        labs = [sample_lab_colours(render) for render in renders]
        input_distances.append(min(compute_delta_e(detector.input_lab, lab) for lab in labs))
        pairwise_distances.append(min(compute_delta_e(*pair) for pair in itertools.combinations(labs, 2)))
        counts.update(itertools.chain(*artifacts))
        counts.update(
            looks=len(looks),
            with_artifact=sum(map(bool, artifacts)),
            faces=len(detector.cheek_regions),
            incomplete=len(looks) < 5,
        )
        counts.update(monochrome=any(np.hypot(*lab[:, 1:].T).mean() < 2 for lab in labs))
        duller_flags = [is_duller(detector.input_lab, lab) for lab in labs]
        counts.update(mostly_duller=int(sum(duller_flags) > 2), duller_first=int(duller_flags[0]))
        suggested_ids.update(look.style_id for look in looks)
        rows.append(render_sheet_row(f"{path.parent.name}/{path.name}", original, looks, renders, artifacts))
        if method == "natural" and (
            any(artifacts) or input_distances[-1] < MIN_INPUT_DELTA_E or pairwise_distances[-1] < MIN_PAIRWISE_DELTA_E
        ):
            print(
                f"  {path}: {artifacts}; ΔE {input_distances[-1]:.1f} to input, {pairwise_distances[-1]:.1f} pairwise"
            )
    for page, first_row in enumerate(range(0, len(rows), ROWS_PER_SHEET), 1):
        sheet = Image.fromarray(np.vstack(rows[first_row : first_row + ROWS_PER_SHEET]))
        sheet.save(output_directory / f"{method}-{page:02}.jpg", quality=90)

    print(f"{method}: {len(paths)} photos with {counts['faces']} faces, {counts['looks']} looks")
    kinds = ", ".join(f"{kind} {counts[kind]}" for kind in ARTIFACT_KINDS)
    artifact_rate = counts["with_artifact"] / counts["looks"]
    print(f"  looks with an artifact: {counts['with_artifact']} = {artifact_rate:.1%} ({kinds})")
    for key, description in ("mostly_duller", "more than two duller looks"), ("duller_first", "a duller first look"):
        print(f"  photos with {description}: {counts[key]} = {counts[key] / len(paths):.1%}")
    duplicate_count = sum(distance < MIN_PAIRWISE_DELTA_E for distance in pairwise_distances)
    print(f"  photos with two looks within ΔE {MIN_PAIRWISE_DELTA_E}: {duplicate_count}", end="")
    print(f"; closest pair: {min(pairwise_distances):.1f}, median {np.median(pairwise_distances):.1f}")
    unchanged_count = sum(distance < MIN_INPUT_DELTA_E for distance in input_distances)
    print(f"  photos with a look within ΔE {MIN_INPUT_DELTA_E} of the input: {unchanged_count}", end="")
    print(f"; closest: {min(input_distances):.1f}, median {np.median(input_distances):.1f}")
    print(f"  photos with fewer than five looks: {counts['incomplete']}", end="")
    print(f"; with one in black and white: {counts['monochrome']}")
    print(f"  styles suggested: {len(suggested_ids)} of {len(client.styles())}")


def report_banding(client, paths):
    """Give each photo a smooth sky, and print the largest step that any of its looks leaves there."""
    input_steps, steps = [], []
    for path, sky_name in zip(paths, itertools.cycle(SKY_GRADIENTS), strict=False):
        scene = paste_sky(load_pixels(path.read_bytes()), sky_name)
        looks = client.suggest(encode_image(scene, "PNG", compress_level=1), format="png", max_edge=0)
        input_steps.append(measure_largest_step(scene))
        steps += [measure_largest_step(load_pixels(look.image)) for look in looks]
    banded_count = sum(step > VISIBLE_STEP_DELTA_E for step in steps)
    print(f"skies with a step over ΔE {VISIBLE_STEP_DELTA_E}: {banded_count} of {len(steps)} looks", end="")
    print(f"; median {np.median(steps):.2f}, maximum {max(steps):.2f}; in the inputs {max(input_steps):.2f}")


def report_second_pages(client, paths):
    """Print the ΔE from each look of a second page to the nearest look of the first."""
    distances = []
    for path in paths:
        first_page = client.suggest(path, max_edge=256)
        second_page = client.suggest(path, max_edge=256, exclude=[look.style_id for look in first_page])
        labs = [sample_lab_colours(load_pixels(look.image)) for look in first_page + second_page]
        distances += [min(compute_delta_e(lab, shown) for shown in labs[:5]) for lab in labs[5:]]
    print(f"second pages: {sum(distance < 5 for distance in distances)} of {len(distances)} looks within ΔE 5", end="")
    print(f" of the first page; closest: {min(distances):.1f}, median {np.median(distances):.1f}")


def compare_recipes_across_sizes(client, paths):
    """Fit styles to an original and to a 1024 px copy of it, and render both recipes on the copy."""
    differences = []
    for path in paths:
        resized_jpeg = io.BytesIO()
        resized_image = ImageOps.contain(Image.open(path), (1024, 1024), Image.Resampling.LANCZOS)
        resized_image.save(resized_jpeg, "JPEG", quality=90)
        for style in client.styles()[::60]:
            recipes = (client.apply(file, style=style.id).recipe for file in (path, resized_jpeg.getvalue()))
            looks = (client.apply(resized_jpeg.getvalue(), recipe=recipe, format="png") for recipe in recipes)
            differences.append(compute_delta_e(*(sample_lab_colours(load_pixels(look.image)) for look in looks)))
    print(f"recipes from a large original and from its 1024 px copy, {len(differences)} pairs:", end=" ")
    print(f"mean ΔE {np.mean(differences):.2f}, maximum {max(differences):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument(
        "--folders",
        nargs="+",
        dest="directories",
        default=["scenes", "people"],
        help="directories of JPEGs under PHOTOS",
    )
    parser.add_argument("--methods", nargs="+", default=["natural", "paper"])
    parser.add_argument("--out", type=Path, default=Path("out/looks"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    paths = [
        path for directory in arguments.directories for path in sorted((arguments.photos / directory).glob("*.jpg"))
    ]
    with tinct_embedded.connect() as client:
        for method in arguments.methods:
            evaluate_method(client, paths, method, arguments.out)
        report_banding(client, paths[::2])
        report_second_pages(client, paths[::2])
        compare_recipes_across_sizes(client, sorted(arguments.photos.glob("large/*.jpg")))
    print(f"contact sheets: {arguments.out}")


if __name__ == "__main__":
    main()
