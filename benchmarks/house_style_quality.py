"""The accuracy of imported LUTs, pairs, references and albums on PHOTOS/scenes, as mean ΔE76."""

import argparse
import itertools
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from color_matcher import ColorMatcher
from PIL import Image, ImageOps
from scipy.ndimage import map_coordinates

import tinct_embedded
from tests.support import known_grades
from tests.support.artifact_detection import ArtifactDetector
from tests.support.images import compute_delta_e, decode_image, encode_image
from tinct import TinctError

EDGE_PX = 640
encode_png = partial(encode_image, format="PNG", compress_level=1)


def read_scenes(directory):
    images = (ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in sorted(directory.glob("*.jpg")))
    return [np.asarray(ImageOps.contain(image, (EDGE_PX, EDGE_PX))) for image in images]


def apply_lut_file(path, pixels):
    """Render a .cube file with OpenColorIO, and a Hald image by SciPy's trilinear interpolation."""
    if path.suffix == ".cube":
        return known_grades.apply_cube_file(path, pixels)
    image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED | cv2.IMREAD_ANYDEPTH)
    size = round(len(image) ** (2 / 3))
    image = np.atleast_3d(image).repeat(3 // np.atleast_3d(image).shape[2] or 1, axis=2)[..., 2::-1]
    nodes = (image / np.iinfo(image.dtype).max).reshape(size, size, size, 3)
    positions = np.moveaxis(pixels[..., ::-1], -1, 0) * ((size - 1) / 255)
    return known_grades.quantise(np.dstack([map_coordinates(nodes[..., i], positions, order=1) for i in range(3)]))


def print_summary(label, values):
    print(f"{label}: mean {np.mean(values):.2f}, median {np.median(values):.2f}, max {max(values):.2f} ({len(values)})")


def measure_luts(client, scenes, luts):
    errors = []
    for path, pixels in zip(luts, itertools.cycle(scenes[::3])):
        look = client.apply(encode_png(pixels), recipe=client.create_recipe(lut=path), format="png")
        errors.append(compute_delta_e(look.image, apply_lut_file(path, pixels)))
    print_summary("LUT against an independent renderer", errors)


def measure_pairs(client, scenes, edits):
    errors, other_errors, accepted_count = [], [], 0
    for index, (pixels, edit) in enumerate(zip(scenes, itertools.cycle(edits))):
        expected, other = edit(pixels), scenes[index - 7]
        after = cv2.resize(expected, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA) if index % 2 else expected
        recipe = client.create_recipe(before=encode_png(pixels), after=encode_image(after, quality=80))
        errors.append(compute_delta_e(client.apply(encode_png(pixels), recipe=recipe, format="png").image, expected))
        other_look = client.apply(encode_png(other), recipe=recipe, format="png")
        other_errors.append(compute_delta_e(other_look.image, edit(other)))
        try:
            client.create_recipe(before=encode_png(pixels), after=encode_png(cv2.resize(other, pixels.shape[1::-1])))
            accepted_count += 1
        except TinctError:
            pass
    print_summary("pair with a JPEG of quality 80, every second one resized", errors)
    print_summary("the same recipes on another photo", other_errors)
    print(f"pairs of different photos that were accepted: {accepted_count} of {len(scenes)}")


def measure_references(client, scenes, edits):
    errors, peer_errors, matched_count = [], [], 0
    for pixels, edit in zip(scenes, itertools.cycle(edits)):
        source, other_crop = known_grades.split_overlapping(pixels)
        reference, expected = encode_image(edit(other_crop)), edit(source)
        look = client.apply(encode_png(source), reference=reference, format="png")
        matched_count += '"table"' in look.recipe
        errors.append(compute_delta_e(look.image, expected))
        peer = ColorMatcher().transfer(src=source / 255, ref=decode_image(reference) / 255, method="mkl")
        peer_errors.append(compute_delta_e(known_grades.quantise(peer.real), expected))
    print_summary(f"reference that shares half of the content, found in {matched_count}", errors)
    print_summary("color-matcher's mkl", peer_errors)


def measure_unrelated_references(client, scenes, edits, people):
    detectors = [ArtifactDetector(pixels) for pixels in people + scenes[::2]]
    for reference_count in 1, 2, 4, 8:
        errors, unchanged_errors, peer_errors, artifact_count = [], [], [], 0
        for index, (pixels, edit) in enumerate(zip(people + scenes[::2], itertools.cycle(edits))):
            others = [scenes[(2 * (index + 3 * step) + 1) % (len(scenes) - 1)] for step in range(reference_count)]
            references, expected = [edit(other[::3, ::3]) for other in others], edit(pixels)[::4, ::4]
            output = decode_image(client.apply(encode_image(pixels), reference=map(encode_image, references)).image)
            artifact_count += bool(detectors[index].detect_artifacts(output))
            errors.append(compute_delta_e(output[::4, ::4], expected))
            unchanged_errors.append(compute_delta_e(pixels[::4, ::4], expected))
            pooled = np.vstack([reference.reshape(-1, 1, 3) for reference in references]) / 255
            peer = ColorMatcher().transfer(src=pixels[::4, ::4] / 255, ref=pooled, method="mkl")
            peer_errors.append(compute_delta_e(known_grades.quantise(peer.real), expected))
        print_summary(f"{reference_count} unrelated references, {artifact_count} results with an artifact", errors)
        print(f"  no change: {np.mean(unchanged_errors):.2f}; mkl on the pooled pixels: {np.mean(peer_errors):.2f}")


def measure_albums(client, scenes):
    ratios = []
    for pixels in scenes:
        album = [known_grades.simulate_capture(pixels, *settings) for settings in known_grades.CAPTURE_SETTINGS]
        looks = client.suggest_album(list(map(encode_image, album)), max_edge=160, format="png")
        input_spread = known_grades.measure_spread([image[::4, ::4] for image in album])
        ratios += [
            known_grades.measure_spread([preview.image for preview in look.previews]) / input_spread for look in looks
        ]
    print_summary("spread of an album look, as a fraction of the input's", ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument(
        "--luts", type=Path, help="a directory of .cube files and Hald images; by default PHOTOS/../luts"
    )
    parser.add_argument("--only", choices=["luts", "pairs", "references", "unrelated", "albums"])
    arguments = parser.parse_args()
    scenes = read_scenes(arguments.photos / "scenes")
    luts = sorted((arguments.luts or arguments.photos.parent / "luts").iterdir())
    grades = [partial(known_grades.apply_grade, grade) for grade in known_grades.GRADES]
    edits = grades * 3 + [partial(apply_lut_file, path) for path in luts if path.suffix == ".cube"]
    with tinct_embedded.connect() as client:
        measurements = {
            "luts": partial(measure_luts, client, scenes, luts),
            "pairs": partial(measure_pairs, client, scenes, edits),
            "references": partial(measure_references, client, scenes, edits),
            "unrelated": lambda: measure_unrelated_references(
                client, scenes, edits, read_scenes(arguments.photos / "people")
            ),
            "albums": partial(measure_albums, client, scenes),
        }
        for name in [arguments.only] if arguments.only else measurements:
            measurements[name]()


if __name__ == "__main__":
    main()
