"""Classifies the files of a styles directory, so that none that is meant as an input is silently ignored."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tinct.errors import Reason, TinctError
from tinct.storage.photo_discovery import PHOTO_SUFFIXES, find_photos

MAX_REPORTED_FILES = 10

# Spreadsheet applications append their own extension, which file managers then hide.
_CSV_NAME = re.compile(r"styles(\.(csv|tsv|txt))+", re.IGNORECASE)
_WORKBOOK_NAME = re.compile(r"styles\.(xlsx?|ods|numbers)", re.IGNORECASE)
_IGNORED_NAME = re.compile(
    r"thumbs\.db|desktop\.ini|icon\r|~\$.*|readme|licen[cs]e|copying|notice|.*\.(catalog|html)"
    r"|(?!style).*\.(md|pdf|rst|rtf|txt)",
    re.IGNORECASE,
)
# Metadata and camera raw files, which are ignored beside an exemplar of the same name.
_SIDECAR_SUFFIXES = {".aae", ".json", ".xmp", ".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"}


@dataclass(frozen=True)
class StyleFiles:
    """The inputs in a styles directory."""

    exemplars: list[Path]  # photos, Hald images, .cube files and recipes
    csv_path: Path | None


def find_style_files(directory: Path) -> StyleFiles:
    """Return the exemplars and the CSV file in `directory`. Raise if it holds a file that would have no effect."""
    files = sorted(_list_files(directory))
    # A result of Tinct is a valid exemplar, although find_photos omits it.
    exemplars = {*find_photos([directory]), *(file for file in files if file.suffix.lower() in PHOTO_SUFFIXES)}
    photo_stems = exemplars | {exemplar.with_suffix("") for exemplar in exemplars}
    exemplars |= {file for file in files if file.suffix.lower() == ".cube"}
    # A JSON file beside a photo of its name is that photo's metadata, or the recipe that produced it.
    exemplars |= {file for file in files if file.suffix.lower() == ".json" and file.with_suffix("") not in photo_stems}
    csv_paths = [file for file in files if file.parent == directory and _CSV_NAME.fullmatch(file.name)]
    if len(csv_paths) > 1:
        raise TinctError(Reason.FILE_UNUSABLE, f"{' and '.join(map(str, csv_paths))} all describe the styles; keep one")

    def is_ignorable(file: Path) -> bool:
        is_sidecar = file.suffix.lower() in _SIDECAR_SUFFIXES and file.with_suffix("") in photo_stems
        is_csv_source = bool(csv_paths and _WORKBOOK_NAME.fullmatch(file.name))
        return is_sidecar or is_csv_source or bool(_IGNORED_NAME.fullmatch(file.name))

    if unused := [file for file in files if file not in exemplars and file not in csv_paths and not is_ignorable(file)]:
        names = ", ".join(str(file.relative_to(directory)) for file in unused[:MAX_REPORTED_FILES])
        remainder = f" and {len(unused) - MAX_REPORTED_FILES} more" if len(unused) > MAX_REPORTED_FILES else ""
        raise TinctError(
            Reason.FILE_UNUSABLE,
            f"{directory} holds files that cannot be used: {names}{remainder}; expected photos, .cube files, Hald "
            "images, recipes and one top-level styles.csv. Export a workbook as styles.csv, capture an editor's "
            "preset with `tinct recipe export-identity`, or move them out",
        )
    return StyleFiles(sorted(exemplars), csv_paths[0] if csv_paths else None)


def _list_files(directory: Path) -> Iterator[Path]:
    """Yield the files and symbolic links at any depth below `directory`, except hidden ones."""
    for parent, subdirectories, names in directory.walk():
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        yield from (parent / name for name in names if not name.startswith("."))
