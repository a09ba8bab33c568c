"""Reads LUTs and recipes as catalog styles."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from tinct.imaging.colour_table import ColourTable
from tinct.imaging.exemplar_grade import ZONE_CENTRES
from tinct.imaging.grade import ARRAY_FIELDS, BAND_DIRECTIONS, BAND_HUES, CURVE_KNOTS, IDENTITY_GRADE, Grade
from tinct.photo import Limits
from tinct.rpc.recipe_json import parse_recipe
from tinct.runtime.array_types import Floats
from tinct_transfer.colour_map.correction import Correction
from tinct_transfer.colour_map.recipe import compute_output_lab, parse_recipe_message
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.importing.hald_image import detect_hald
from tinct_transfer.importing.lut_file import read_lut
from tinct_transfer.rendering.lut import bake_lut

CUBE_SUFFIX, RECIPE_SUFFIX = ".cube", ".json"
MAX_STORED_TABLE_SIZE = 33  # 216 kB; the selector holds every table in memory, and sends up to 20 for one call
PROBE_LIGHTNESS, PROBE_CHROMA = 0.6, 25.0  # within the sRGB gamut at every hue


def read_imported_style(file: Path, data: bytes, limits: Limits) -> RecipeV2 | None:
    """Return the colour map in `data`, the content of `file`, or None if it is a photo.

    A recipe's correction belongs to one photo, and is left out.
    """
    if file.suffix.lower() == RECIPE_SUFFIX:
        recipe = parse_recipe_message(parse_recipe(data))
        if isinstance(recipe, RecipeV2):
            recipe = replace(recipe, correction=Correction())
            if recipe.table is None:
                return recipe
        table = recipe.table if isinstance(recipe, RecipeV2) and recipe.has_only_table else None
        table = table or ColourTable.from_colours(bake_lut(recipe, MAX_STORED_TABLE_SIZE, 1)).compact()
    elif file.suffix.lower() == CUBE_SUFFIX or re.search(r"(?<![a-z])hald(clut)?(?![a-z])", file.stem.lower()):
        table = read_lut(data, limits)
    elif hald_table := detect_hald(data, limits):
        table = hald_table.compact()
    else:
        return None
    table = table.resample(min(table.size, MAX_STORED_TABLE_SIZE))
    return RecipeV2.from_table(table)


def format_style_name(style_id: str) -> str:
    """Return a display name from a file's name, such as "Summer Film 400" for "pack/summer_film_400"."""
    words = style_id.rpartition("/")[2].replace("_", " ").split() or [style_id]
    return " ".join(word[0].upper() + word[1:] for word in words)


def estimate_grade(recipe: RecipeV2) -> Grade:
    """Return the recipe's grade, or one that approximates its table, for its family and for recipe version 1."""
    if recipe.table is None:
        return recipe.grade

    def map_colours(lightness: Floats, chroma: Floats) -> Floats:
        return np.asarray(compute_output_lab(recipe[None], np.vstack([lightness, chroma]).astype(np.float32))[0])

    ramp = map_colours(CURVE_KNOTS.astype(np.float32), np.zeros((2, len(CURVE_KNOTS)), np.float32))
    tints = np.array([np.interp(ZONE_CENTRES, CURVE_KNOTS, channel) for channel in ramp[1:]]).T
    directions = np.column_stack([BAND_DIRECTIONS, [0, 0]]).astype(np.float32)
    _, a, b = map_colours(np.full(directions.shape[1], PROBE_LIGHTNESS, np.float32), PROBE_CHROMA * directions)
    factors = (a[:-1] - a[-1] + 1j * (b[:-1] - b[-1])) * np.exp(-1j * BAND_HUES) / PROBE_CHROMA
    factors *= not recipe.table.is_monochrome
    fields = {
        "tone_curve": np.maximum.accumulate(ramp[0].astype(np.float64)),
        "tints": tints,
        "hue_shifts": np.degrees(np.angle(factors + 0)) * (factors != 0),
        "chroma_gains": np.abs(factors),
    }
    return replace(IDENTITY_GRADE, **{name: array.clip(*ARRAY_FIELDS[name][1:]) for name, array in fields.items()})
