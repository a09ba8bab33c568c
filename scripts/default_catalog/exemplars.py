"""Writes the default catalog's exemplars: the accepted photos, and graded copies of them."""

import itertools
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import lab2rgb

from scripts.default_catalog.curation import (
    MIN_STYLE_DISTANCE,
    compute_style_distance,
    find_photo_defect,
    find_statistics_defect,
)
from scripts.default_catalog.grades import GRADES
from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.imaging.style_statistics import StyleStatistics, compute_statistics, sample_lab_colours
from tinct.photo import read_photo
from tinct.runtime.array_types import Pixels
from tinct.storage.photo_discovery import find_photos
from tinct_catalog.styles.label_generation import generate_tags

MIN_MONOCHROME_DISTANCE = 4.0  # monochrome styles differ only in tone, so their distances are smaller


def write_exemplars(source_directory: Path, output_directory: Path) -> dict[str, str]:
    """Write the exemplars to `output_directory`, and return the reason for each rejected photo, by name."""
    rejection_reasons, colour_photos, styles = {}, {}, []
    # The first of two near-duplicates is kept, so the amateur landscapes are sorted last.
    for file in sorted(find_photos([source_directory]), key=lambda file: file.name.startswith("land")):
        pixels = read_photo(file.read_bytes()).pixels
        style = compute_statistics(sample_lab_colours(pixels))
        if defect := find_photo_defect(file.stem, pixels, style) or _find_duplicate_defect(style, styles):
            rejection_reasons[file.stem] = defect
            continue
        shutil.copyfile(file, output_directory / file.name)
        styles.append(style.to_rows())
        if not {"black-and-white", "sepia"}.intersection(generate_tags(style)):
            colour_photos[file.stem] = pixels
    for family, (_, style_count) in GRADES.items():
        graded_rows: list[np.ndarray] = []
        for name, pixels in _generate_graded_photos(family, colour_photos):
            style = compute_statistics(sample_lab_colours(pixels))
            if (
                family in generate_tags(style)
                and not find_statistics_defect(style)
                and not _find_duplicate_defect(style, graded_rows)
            ):
                graded_rows.append(style.to_rows())
                Image.fromarray(pixels[..., :3]).save(output_directory / f"{family}-{name}.png", compress_level=1)
                if len(graded_rows) == style_count:
                    break
    return rejection_reasons


def _find_duplicate_defect(style: StyleStatistics, rows: list[np.ndarray]) -> str | None:
    min_distance = (
        MIN_MONOCHROME_DISTANCE
        if {"black-and-white", "sepia"}.intersection(generate_tags(style))
        else MIN_STYLE_DISTANCE
    )
    return (
        "near-duplicate"
        if rows and compute_style_distance(style, StyleStatistics.from_rows(np.array(rows))).min() < min_distance
        else None
    )


def _generate_graded_photos(family: str, photos: dict[str, Pixels]) -> Iterator[tuple[str, Pixels]]:
    """Yield (name, pixels) of `photos` in the grade of `family`. Only every third is a landscape, for variety."""
    # Each generator is seeded by the style id, so a style does not depend on which others are accepted.
    rngs = {name: np.random.default_rng(list(f"{family}-{name}".encode())) for name in photos}
    shuffled = sorted(photos, key=lambda name: rngs[name].random())
    landscapes = [name for name in shuffled if name.startswith("land")]
    others = [name for name in shuffled if not name.startswith("land")]
    for name in filter(None, itertools.chain(*itertools.zip_longest(others[::2], others[1::2], landscapes))):
        lightness, a, b = GRADES[family][0](tuple(convert_pixels_to_lab(photos[name]).astype(np.float64)), rngs[name])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about colours clipped to the gamut
            rgb = lab2rgb(np.dstack([100 * lightness, a, b]))
        yield name, np.rint(255 * np.dstack([rgb, np.ones_like(a)])).astype(np.uint8)
