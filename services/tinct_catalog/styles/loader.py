"""Loads a directory of exemplars, LUTs and recipes as labelled styles."""

import functools
import os
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tinct.errors import Reason, TinctError
from tinct.imaging.colour_table import ColourTable
from tinct.imaging.exemplar_grade import estimate_grades, measure_grade
from tinct.imaging.grade import Grade
from tinct.imaging.style_statistics import StyleStatistics, compute_statistics, sample_lab_colours
from tinct.photo import Limits, read_photo
from tinct.rpc.request_validation import AUTO_STYLE_ID
from tinct.runtime.array_types import Doubles, Floats
from tinct.runtime.thread_pool import map_parallel
from tinct_catalog.scan.scanner import read_photo_file
from tinct_catalog.styles.csv_overrides import StyleOverride, read_overrides
from tinct_catalog.styles.file_discovery import find_style_files
from tinct_catalog.styles.imported_styles import estimate_grade, format_style_name, read_imported_style
from tinct_catalog.styles.label_generation import generate_tags
from tinct_catalog.styles.name_generation import generate_names
from tinct_catalog.styles.preset_statistics import measure_presets, sample_typical_photo
from tinct_selector.catalog import DEFAULT_CATALOG, Catalog, Label, read_corpus

EXEMPLAR_EDGE = 512  # pixels; a smaller size averages out the extremes that set the black and white points
IMPORTED_TAG = "imported"


@dataclass(frozen=True)
class StyleSet:
    """Styles: those of an extended catalog, then those of a directory, sorted by id."""

    labels: tuple[Label, ...]
    statistics: Floats  # (styles, 40)
    grades: Floats  # (styles, GRADE_WIDTH)
    tables: Mapping[int, ColourTable] = field(default_factory=dict)  # by style index


@dataclass(frozen=True)
class _Measurement:
    """One style without its label."""

    statistics: Floats  # (40,)
    grade: Doubles  # (GRADE_WIDTH,)
    table: ColourTable | None = None
    is_imported: bool = False


def read_styles(directory: Path, limits: Limits = Limits(), *, extended: Catalog | None = None) -> StyleSet:
    """Return the styles in `directory`, with styles.csv applied. An id is a relative path without its extension.

    The styles of `extended` are included, except those whose id a file has. styles.csv may name them by id.
    """
    if not directory.is_dir():
        raise TinctError(Reason.FILE_UNUSABLE, f"{directory} is not a directory")
    style_files = find_style_files(directory)
    files, csv_path = _assign_ids(directory, style_files.exemplars), style_files.csv_path
    if not files and not (extended and csv_path):
        raise TinctError(Reason.FILE_UNUSABLE, f"there are no photos in {directory}, and no LUTs or recipes")
    inherited = [entry for entry in _list_catalog_styles(extended) if entry[0].id not in files] if extended else []
    ids_by_file = {label.id: label.id for label, _ in inherited}
    ids_by_file |= {normalise_path_text(file.relative_to(directory)): style_id for style_id, file in files.items()}
    overrides = read_overrides(csv_path, ids_by_file) if csv_path else {}

    # The same typical photo for every corpus, so that a style's tags do not depend on the library.
    get_typical_photo = functools.cache(lambda: sample_typical_photo(read_corpus(DEFAULT_CATALOG)))
    measurements = map_parallel(lambda file: _measure_file(file, limits, get_typical_photo), files.values())
    inherited_labels = [_override_label(label, overrides.get(label.id)) for label, _ in inherited]
    labels = (*inherited_labels, *_label_files(list(files), measurements, overrides, inherited_labels))
    if all(label.retired for label in labels):
        raise TinctError(Reason.FILE_UNUSABLE, f"{csv_path} retires every style, which leaves none to suggest")
    measurements = [measurement for _, measurement in inherited] + measurements
    return StyleSet(
        labels,
        np.array([measurement.statistics for measurement in measurements], np.float32),
        np.array([measurement.grade for measurement in measurements], np.float32),
        {index: measurement.table for index, measurement in enumerate(measurements) if measurement.table},
    )


def _assign_ids(directory: Path, paths: list[Path]) -> dict[str, Path]:
    """Return the files by style id, in the order of the ids."""
    files: dict[str, Path] = {}
    for path in paths:
        other_path = files.setdefault(normalise_path_text(path.relative_to(directory).with_suffix("")), path)
        if other_path != path:
            raise TinctError(Reason.FILE_UNUSABLE, f"{other_path} and {path} would have the same style id; rename one")
    if AUTO_STYLE_ID in files:
        raise TinctError(Reason.FILE_UNUSABLE, f"{files[AUTO_STYLE_ID]} would have the reserved id 'auto'; rename it")
    return dict(sorted(files.items()))


def _list_catalog_styles(catalog: Catalog) -> list[tuple[Label, _Measurement]]:
    grades = catalog.grades
    if grades is None:  # format 1
        grades = estimate_grades(StyleStatistics.from_rows(catalog.statistics)).to_rows().astype(np.float32)
    return [
        (label, _Measurement(catalog.statistics[index], grades[index], catalog.tables.get(index)))
        for index, label in enumerate(catalog.labels)
    ]


def _override_label(label: Label, override: StyleOverride | None) -> Label:
    if override is None:
        return label
    name, tags = override.name or label.name, override.tags or label.tags
    retired = label.retired if override.retired is None else override.retired
    return replace(label, name=name, tags=tags, retired=retired, boost=override.boost or label.boost)


def _label_files(
    style_ids: list[str],
    measurements: list[_Measurement],
    overrides: dict[str, StyleOverride],
    inherited_labels: list[Label],
) -> list[Label]:
    """Return `label_styles`, in which an imported style is a preset that is named after its file."""
    if not style_ids:
        return []
    statistics = StyleStatistics.from_rows(np.array([entry.statistics for entry in measurements], np.float32))
    grades = Grade.from_rows(np.array([entry.grade for entry in measurements], np.float32))
    overrides = overrides | {label.id: StyleOverride(label.name) for label in inherited_labels}  # reserves the names
    for index, style_id in enumerate(style_ids):
        if measurements[index].is_imported:
            override = overrides.get(style_id, StyleOverride())
            tags = override.tags or (*generate_tags(statistics[index]), IMPORTED_TAG)
            overrides[style_id] = replace(override, name=override.name or format_style_name(style_id), tags=tags)
    labels = label_styles(style_ids, statistics, grades, overrides)
    return [replace(label, is_preset=entry.is_imported) for label, entry in zip(labels, measurements, strict=True)]


def normalise_path_text(path: Path) -> str:
    """Return `path` as valid NFC text, which is equal on all platforms; macOS stores file names decomposed."""
    return unicodedata.normalize("NFC", os.fsencode(path.as_posix()).decode(errors="replace"))


def _measure_file(file: Path, limits: Limits, get_typical_photo: Callable[[], Floats]) -> _Measurement:
    """Measure an exemplar, a LUT or a recipe. Raise if it is unreadable, or its id would be lost."""
    try:
        data = read_photo_file(file, limits)
        if recipe := read_imported_style(file, data, limits):
            [statistics] = measure_presets(recipe[None], get_typical_photo())
            return _Measurement(statistics, estimate_grade(recipe).to_rows(), recipe.table, is_imported=True)
        photo = read_photo(data, limits, min_edge=EXEMPLAR_EDGE)
    except TinctError as error:
        raise TinctError(error.reason, f"{file}: {error}", error.metadata) from error
    lab = sample_lab_colours(photo.pixels, has_alpha=photo.has_alpha)
    return _Measurement(compute_statistics(lab).to_rows(), measure_grade(lab).to_rows())


def label_styles(
    style_ids: list[str], statistics: StyleStatistics, grades: Grade, overrides: dict[str, StyleOverride]
) -> tuple[Label, ...]:
    """Return a label for each id: its override, with a unique generated name and tags where those are empty."""
    used_names = {override.name for override in overrides.values()}
    labels = []
    for index, style_id in enumerate(style_ids):
        override, style = overrides.get(style_id, StyleOverride()), statistics[index]
        generated_names = generate_names(style_id, grades[index])
        name = override.name or next(name for name in generated_names if name not in used_names)
        used_names.add(name)
        labels.append(
            Label(
                style_id,
                name,
                override.tags or generate_tags(style),
                bool(override.retired),
                boost=override.boost or 1.0,
            )
        )
    return tuple(labels)
