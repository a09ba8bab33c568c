"""Parses styles.csv, which overrides the names and tags of styles, and retires, promotes or demotes them."""

import csv
import difflib
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from tinct.errors import Reason, TinctError
from tinct_selector.catalog import BOOST_RANGE

COLUMNS = ("file", "name", "tags", "retired", "boost")
DELIMITERS = ",;\t|"
MIN_TYPO_SIMILARITY = 0.7  # difflib ratio; matches "retire" to "retired", but not "notes" to "name"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]  # in order of preference
# Common manual inputs, then TRUE and FALSE as localized versions of Excel and LibreOffice save them.
TRUE_WORDS = """yes y 1 x retired ja oui sí sim tak да
    true wahr vrai verdadero vero verdadeiro waar sant sann sand tosi prawda pravda igaz doğru adevărat
    истина істина αληθές αληθής tõene patiess tiesa točno cert egia benar 真 참"""
FALSE_WORDS = """no n 0 nein non não nee nej nei nie нет
    false falsch faux falso onwaar falskt usann falsk epätosi fałsz nepravda hamis yanl\u0131ş yanliş fals
    ложь хибність ψευδές ψευδής väär aplams netiesa netočno gezurra salah 假 偽 거짓"""


@dataclass(frozen=True)
class StyleOverride:
    """One row of styles.csv. An empty `name` or `tags` is generated from the style's statistics."""

    name: str = ""
    tags: tuple[str, ...] = ()
    retired: bool | None = None  # None for an empty cell, which keeps an inherited style's value
    boost: float | None = None


def read_overrides(path: Path, ids_by_file: Mapping[str, str]) -> dict[str, StyleOverride]:
    """Return the overrides by style id. The `file` column holds a file name or an id, and is case-insensitive."""
    ids_by_exact_key = {key: style_id for file, style_id in ids_by_file.items() for key in (style_id, file)}
    ids_by_normalised_key = {_normalise_path(key): style_id for key, style_id in ids_by_exact_key.items()}
    overrides: dict[str, StyleOverride] = {}
    for line_number, row in _read_rows(path):
        if (
            style_id := ids_by_exact_key.get(row["file"]) or ids_by_normalised_key.get(_normalise_path(row["file"]))
        ) is None:
            raise _create_line_error(
                path, line_number, f"there is no photo {row['file']!r} among the styles, nor such an id"
            )
        if (retired := _parse_boolean(row["retired"])) is None:
            raise _create_line_error(path, line_number, f"retired must be yes, no or empty, not {row['retired']!r}")
        tags = dict.fromkeys("-".join(tag.split()) for tag in re.split("[,;|\n]", row["tags"].lower()))
        if (boost := _parse_boost(row["boost"])) is None:
            expected = f"a factor from {BOOST_RANGE[0]:g} to {BOOST_RANGE[1]:g}, such as 2 to promote or 0.5 to demote"
            raise _create_line_error(path, line_number, f"boost must be {expected}, not {row['boost']!r}")
        optional_values = retired if row["retired"] else None, boost if row["boost"] else None
        override = StyleOverride(" ".join(row["name"].split()), tuple(filter(None, tags)), *optional_values)
        if any(unicodedata.category(character) == "Cc" for character in override.name + "".join(override.tags)):
            raise _create_line_error(path, line_number, "the name or a tag holds a control character")
        if overrides.setdefault(style_id, override) != override:
            raise _create_line_error(
                path, line_number, f"{row['file']!r} already has a row, which differs from this one"
            )
    return overrides


def _parse_boost(cell: str) -> float | None:
    """Return the factor in a cell, with a decimal point or comma or as a percentage. An empty cell is 1."""
    if not (match := re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)\s*(%?)[x\u00d7]?", cell or "1")):
        return None
    boost = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return boost if BOOST_RANGE[0] <= boost <= BOOST_RANGE[1] else None


def _parse_boolean(cell: str) -> bool | None:
    """Return the value of a cell, ignoring case and accents. An empty cell is false, and an unknown word is None."""
    word = _fold_text(cell)
    return _BOOLEANS.get(word) if word else False


def _fold_text(text: str) -> str:
    return "".join(
        character for character in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(character)
    )


_BOOLEANS = {
    word: value for value, words in ((True, TRUE_WORDS), (False, FALSE_WORDS)) for word in _fold_text(words).split()
}


def _normalise_path(file: str) -> str:
    return file.replace("\\", "/").casefold()


def _read_text(path: Path) -> str:
    """Return the text of a CSV file, with newlines normalized.

    The library's statistical ranking is unreliable for a few short names, so the header selects among its candidates.
    """
    matches = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    texts = [str(match) for match in sorted(matches, key=lambda match: ENCODINGS.index(match.encoding))]
    if not texts:
        raise TinctError(
            Reason.FILE_UNUSABLE, f'{path} is not in UTF-8, UTF-16 or Windows-1252; save it as "CSV UTF-8"'
        )
    return re.sub(r"\r\n?", "\n", next((text for text in texts if "file" in text.lower()), texts[0]))


def _strip_markup(text: str) -> str:
    """Remove NUL padding, paired terminal colour codes and Markdown code fences. Line numbers are preserved."""
    text = re.sub(r"\x1b\[[\d;]+m([^\x1b\n]*)\x1b\[0?m", r"\1", text.replace("\0", ""))
    return re.sub(r"(?m)^```\w* *$", "", text)


def _read_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the known cells of each row that has any."""
    text = _strip_markup(_read_text(path))
    if not text.strip():  # a failed export, which must not silently restore retired styles
        raise TinctError(Reason.FILE_UNUSABLE, f"{path} is empty; export it again, or delete it")
    (line_number, header), *rows = _parse_table(path, unicodedata.normalize("NFC", text))
    header = [cell.lower() for cell in header]
    for column in header:
        if column in COLUMNS and header.count(column) > 1:
            raise _create_line_error(path, line_number, f"there are two columns {column!r}")
        if suggestions := difflib.get_close_matches(column, set(COLUMNS) - set(header), cutoff=MIN_TYPO_SIMILARITY):
            raise _create_line_error(path, line_number, f"the column {column!r} should be called {suggestions[0]!r}")
    for line_number, cells in rows:
        if any(cells[len(header) :]):
            raise _create_line_error(
                path, line_number, "there are more cells than columns; put a list of tags in quotes"
            )
        row = dict.fromkeys(COLUMNS, "") | {
            column: cell for column, cell in zip(header, cells, strict=False) if column in COLUMNS
        }
        if any(row.values()):
            yield line_number, row


def _parse_table(path: Path, text: str) -> list[tuple[int, list[str]]]:
    """Return the (line number, cells) of the header and later rows. The delimiter is detected from the header."""
    lines = [line.rstrip(" ") + "\n" for line in text.split("\n")]
    for (header_index, line), delimiter in itertools.product(enumerate(lines), DELIMITERS):
        columns = {cell.strip().strip('"').lower() for cell in line.split(delimiter)}.intersection(COLUMNS)
        if "file" in columns and len(columns) > 1:
            reader = csv.reader(lines[header_index:], delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                return [(header_index + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
            except csv.Error as error:
                raise _create_line_error(path, header_index + reader.line_num, f"{error}; check its quotes") from error
    raise TinctError(Reason.FILE_UNUSABLE, f"{path} needs a header row: file, and any of name, tags, retired and boost")


def _create_line_error(path: Path, line_number: int, message: str) -> TinctError:
    return TinctError(Reason.FILE_UNUSABLE, f"{path}, line {line_number}: {message}")
