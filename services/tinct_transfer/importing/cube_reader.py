"""Parsing of .cube files: the Adobe Cube LUT Specification 1.0, and DaVinci Resolve's input ranges and shaper."""

import json
import re
from dataclasses import dataclass, field

import numpy as np

from tinct.errors import TinctError, create_field_error
from tinct.imaging.colour_table import MAX_TABLE_SIZE, MIN_TABLE_SIZE, ColourTable, create_grid, interpolate_nodes
from tinct.runtime.array_types import Floats

MAX_CUBE_BYTES = 32 << 20  # 65³ rows of three 20-digit numbers take 17 MiB
MAX_HEADER_LINES = 1000  # keyword lines; comments are not counted
MAX_ROW_LENGTH = 1000  # characters; the specification allows 250, and the search for an invalid row parses it 20 times
SIZE_LIMITS = {"LUT_1D_SIZE": 65536, "LUT_3D_SIZE": MAX_TABLE_SIZE}
DOMAIN_LENGTHS = {"DOMAIN_MIN": 3, "DOMAIN_MAX": 3, "LUT_1D_INPUT_RANGE": 2, "LUT_3D_INPUT_RANGE": 2}
VIDEO_RANGE_FLAGS = "LUT_IN_VIDEO_RANGE", "LUT_OUT_VIDEO_RANGE"
VIDEO_BLACK, VIDEO_WHITE = 64 / 1023, 940 / 1023
MAX_OUTPUT_MAGNITUDE = 200  # scene-linear tables reach about 100; 255 or more indicates integer code values

_COMMENT = re.compile(r"#[^\n]*")
_CONTENT_LINE = re.compile(r"\S[^\n]*")
_ROW_START = re.compile(r"[-+.\d]")


@dataclass
class _Header:
    sizes: dict[str, int] = field(default_factory=dict)
    domains: dict[str, list[float]] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)

    @property
    def row_count(self) -> int:
        return self.sizes.get("LUT_1D_SIZE", 0) + self.sizes.get("LUT_3D_SIZE", 0) ** 3


def read_cube(data: bytes) -> ColourTable:
    """Return the colour map of the .cube file in `data` over 0..1. Raise INVALID_FIELD, naming the line or limit."""
    if len(data) > MAX_CUBE_BYTES:
        raise create_field_error("lut", f"is {len(data):,} bytes; the limit for a .cube file is {MAX_CUBE_BYTES:,}")
    # Only the title and comments can hold characters outside ASCII, and neither is used.
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = _COMMENT.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).rstrip("\x00\x1a\n\t ")
    header, body_start = _parse_header(text)
    return _build_table(header, _parse_rows(text, body_start, header.row_count))


def _create_line_error(text: str, offset: int, message: str) -> TinctError:
    return create_field_error("lut", f"is invalid at line {text.count('\n', 0, offset) + 1}: {message}")


def _parse_header(text: str) -> tuple[_Header, int]:
    """Return the keywords, and the offset of the first row. Unknown keywords are ignored, as editors add their own."""
    header, body_start = _Header(), len(text)
    for line, _ in zip(_CONTENT_LINE.finditer(text), range(MAX_HEADER_LINES), strict=False):
        if _ROW_START.match(line[0]):
            body_start = line.start()
            break
        try:
            _parse_keyword(header, *line[0].upper().split(maxsplit=4))
        except ValueError as error:
            raise _create_line_error(text, line.start(), str(error)) from None
    if not header.sizes:
        raise create_field_error("lut", "is neither an image nor a .cube file with a LUT_3D_SIZE or LUT_1D_SIZE line")
    return header, body_start


def _parse_keyword(header: _Header, keyword: str, *arguments: str) -> None:
    value = " ".join(arguments)
    if keyword in header.sizes or keyword in header.domains:
        raise ValueError(f"{keyword} is repeated")
    if keyword in SIZE_LIMITS:
        if not (re.fullmatch(r"\d{1,9}", value) and MIN_TABLE_SIZE <= int(value) <= SIZE_LIMITS[keyword]):
            raise ValueError(f"{keyword} must be from {MIN_TABLE_SIZE} to {SIZE_LIMITS[keyword]}, not {value!r:.40}")
        header.sizes[keyword] = int(value)
    elif keyword in DOMAIN_LENGTHS:
        numbers = _parse_numbers([value])
        if numbers is None or numbers.shape != (1, DOMAIN_LENGTHS[keyword]):
            raise ValueError(f"{keyword} must have {DOMAIN_LENGTHS[keyword]} numbers, not {value!r:.40}")
        header.domains[keyword] = numbers[0].tolist()
    elif keyword in VIDEO_RANGE_FLAGS:
        header.flags.add(keyword)
    elif keyword.startswith(("LUT_", "DOMAIN_")):
        raise ValueError(f"{keyword!r:.40} is not a supported keyword")


def _parse_numbers(lines: list[str]) -> Floats | None:
    """Return the numbers of non-blank `lines` as a matrix, or None unless all are finite and all rows equally long."""
    if not lines[0].strip(", \t") or max(map(len, lines)) > MAX_ROW_LENGTH:
        return None
    try:
        # Some exporters format numbers in the user's locale, and some separate them with commas.
        comma = " " if "." in lines[0] or lines[0].count(",") == 2 else "."
        numbers = np.loadtxt([line.replace(",", comma) for line in lines], np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    # `loadtxt` skips a line that has only separators.
    return numbers if len(numbers) == len(lines) and np.isfinite(numbers).all() else None


def _parse_rows(text: str, start: int, row_count: int) -> Floats:
    """Return the `row_count` rows, (row_count, 3), that begin at the offset `start`."""
    lines = [line[0] for line, _ in zip(_CONTENT_LINE.finditer(text, start), range(row_count + 1), strict=False)]

    def create_row_error(row_index: int, message: str) -> TinctError:
        matches = zip(_CONTENT_LINE.finditer(text, start), range(row_index + 1), strict=False)
        return _create_line_error(text, max(line.start() for line, _ in matches), message)

    def parse_range(first: int, end: int) -> Floats:
        """Parse in one call, and bisect only to find an invalid row."""
        rows = _parse_numbers(lines[first:end])
        if rows is not None and rows.shape[1] == 3:
            return rows
        if end - first == 1:
            raise create_row_error(first, f"expected three numbers, not {lines[first].strip()!r:.60}")
        return np.vstack([parse_range(first, (first + end) // 2), parse_range((first + end) // 2, end)])

    if len(lines) < row_count:
        raise _create_line_error(text, len(text), f"the file ends after {len(lines):,} of {row_count:,} rows")
    rows = parse_range(0, row_count)
    if len(lines) > row_count:
        raise create_row_error(row_count, f"expected the end of the file after {row_count:,} rows")
    if (is_too_large := (np.abs(rows) > MAX_OUTPUT_MAGNITUDE).any(axis=1)).any():
        row_index = int(is_too_large.argmax())
        raise create_row_error(row_index, f"expected values in which 1 is white, not {lines[row_index].strip()!r:.60}")
    return rows


def _build_table(header: _Header, rows: Floats) -> ColourTable:
    curve_length, size = header.sizes.get("LUT_1D_SIZE", 0), header.sizes.get("LUT_3D_SIZE", 0)
    has_unit_domain = all((np.array(_get_domain(header, "3D")) == [[[0]], [[1]]]).flat)
    if not curve_length and not header.flags and has_unit_domain and rows.min() >= 0 and rows.max() <= 1:
        return ColourTable.from_colours(rows.T)
    colours = create_grid(MAX_TABLE_SIZE)
    if "LUT_IN_VIDEO_RANGE" in header.flags:
        colours = VIDEO_BLACK + colours * (VIDEO_WHITE - VIDEO_BLACK)
    if curve_length:
        positions, knots = _normalise_inputs(colours, header, "1D"), np.linspace(0, 1, curve_length)
        colours = np.array([np.interp(positions[i], knots, rows[:curve_length, i]) for i in range(3)], np.float32)
    if size:
        colours = interpolate_nodes(rows[curve_length:], _normalise_inputs(colours, header, "3D"))
    if "LUT_OUT_VIDEO_RANGE" in header.flags:
        colours = (colours - VIDEO_BLACK) / (VIDEO_WHITE - VIDEO_BLACK)
    return ColourTable.from_colours(colours)


def _get_domain(header: _Header, dimension: str) -> tuple[Floats, Floats]:
    """Return the lower and upper input bounds, each (3, 1), of the "1D" or the "3D" table."""
    low, high = [0.0] * 3, [1.0] * 3
    if input_range := header.domains.get(f"LUT_{dimension}_INPUT_RANGE"):
        low, high = input_range[:1] * 3, input_range[1:] * 3
    elif dimension == "1D" or "LUT_1D_SIZE" not in header.sizes:  # DOMAIN_MIN and DOMAIN_MAX describe the first table
        low, high = header.domains.get("DOMAIN_MIN", low), header.domains.get("DOMAIN_MAX", high)
    if not all(upper - lower > 1e-6 for lower, upper in zip(low, high, strict=True)):
        raise create_field_error("lut", f"has a domain from {low} to {high}; each maximum must exceed its minimum")
    return np.array(low, np.float32)[:, None], np.array(high, np.float32)[:, None]


def _normalise_inputs(colours: Floats, header: _Header, dimension: str) -> Floats:
    low, high = _get_domain(header, dimension)
    return np.asarray((colours - low) / (high - low), np.float32)
