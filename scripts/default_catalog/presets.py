"""Reads the authored presets in presets.toml as catalog styles."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import PchipInterpolator

from tinct.imaging.grade import CURVE_KNOTS, Grade
from tinct_catalog.styles.loader import StyleSet
from tinct_catalog.styles.preset_statistics import measure_presets, sample_typical_photo
from tinct_selector.catalog import Corpus, Label
from tinct_transfer.colour_map.correction import Correction
from tinct_transfer.colour_map.recipe_v2 import RecipeV2

PRESETS_PATH = Path(__file__).with_name("presets.toml")
BAND_NAMES = "red", "orange", "yellow", "green", "teal", "cyan", "blue", "purple"
NEUTRAL_BAND = 0, 1, 0


def add_presets(styles: StyleSet, corpus: Corpus) -> StyleSet:
    """Return `styles` followed by the presets. A preset's statistics are those of its result on a typical photo."""
    tables = tomllib.loads(PRESETS_PATH.read_text())
    labels = [
        Label(f"preset-{key}", table["name"], tuple(table["tags"]), is_preset=True) for key, table in tables.items()
    ]
    rows = np.array([_build_grade(table).to_rows() for table in tables.values()], np.float32)
    statistics = measure_presets(RecipeV2(Correction(), Grade.from_rows(rows)), sample_typical_photo(corpus))
    return StyleSet(
        (*styles.labels, *labels), np.vstack([styles.statistics, statistics]), np.vstack([styles.grades, rows])
    )


def _build_grade(table: dict[str, Any]) -> Grade:
    curve = PchipInterpolator(np.linspace(0, 1, 5), np.array(table["curve"]) / 100)(CURVE_KNOTS)
    hue_shifts, gains, lightness_shifts = np.array([table.get(name, NEUTRAL_BAND) for name in BAND_NAMES], float).T
    tints = np.array(table.get("tints", np.zeros((3, 2))), float)
    vibrance = np.array(table.get("vibrance", 0.0))
    return Grade(curve, tints, hue_shifts, table.get("chroma", 1) * gains, lightness_shifts, vibrance)
