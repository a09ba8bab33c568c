"""The catalog and its file format: styles, content clusters, and each cluster's votes for each style."""

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_table import CODE_TYPE, MAX_TABLE_SIZE, MIN_TABLE_SIZE, ColourTable
from tinct.imaging.grade import GRADE_WIDTH
from tinct.storage.consistent_read import read_consistently
from tinct.storage.npz_archive import Arrays, open_archive, write_archive

DEFAULT_CATALOG = Path(__file__).with_name("default.catalog")
FORMAT_VERSION = 2  # adds `style_grades`, the tables, and each style's `kind` and `boost`
BOOST_RANGE = 0.01, 100.0
STATISTICS_WIDTH = 40  # the row length of `StyleStatistics.to_rows`


@dataclass(frozen=True)
class Label:
    """A style's identifier and descriptive metadata."""

    id: str
    name: str
    tags: tuple[str, ...]
    retired: bool = False  # a retired style is never suggested or listed, but can still be applied by id
    is_preset: bool = False  # an authored grade, and not one measured from an exemplar
    boost: float = 1.0  # the operator's preference, in BOOST_RANGE


def _serialise_label(label: Label) -> dict[str, Any]:
    """Return the stored form of `label`. The keys and their order are hashed into `Catalog.version`."""
    entry = {"id": label.id, "name": label.name, "tags": label.tags, "retired": label.retired}
    return (
        entry | ({"kind": "preset"} if label.is_preset else {}) | ({"boost": label.boost} if label.boost != 1 else {})
    )


def _parse_label(entry: dict[str, Any]) -> Label:
    if (kind := entry.get("kind", "exemplar")) not in ("exemplar", "preset"):
        raise ValueError(f"a style has kind {kind!r}; expected 'exemplar' or 'preset'")
    if not BOOST_RANGE[0] <= (boost := entry.get("boost", 1.0)) <= BOOST_RANGE[1]:
        raise ValueError(f"a style has boost {boost}; expected {BOOST_RANGE[0]} to {BOOST_RANGE[1]}")
    return Label(entry["id"], entry["name"], tuple(entry["tags"]), entry["retired"], kind == "preset", boost)


def _parse_table(codes: NDArray[Any]) -> ColourTable:
    table = ColourTable(codes)
    if codes.dtype != CODE_TYPE or not MIN_TABLE_SIZE <= table.size <= MAX_TABLE_SIZE:
        raise ValueError(f"a table has {len(codes)} nodes of type {codes.dtype}; expected 2³ to 65³ of uint16")
    _check_shape("a table", codes, (table.size**3, 3))
    return table


def _check_shape(name: str, array: NDArray[Any], expected_shape: tuple[int, ...]) -> None:
    if array.shape != expected_shape:
        raise ValueError(f"{name} has shape {array.shape}; expected {expected_shape}")


@dataclass(frozen=True)
class Catalog:
    """The data from which the selector ranks styles."""

    model_fingerprint: str
    labels: tuple[Label, ...]
    statistics: NDArray[np.float32]  # (styles, 40)
    centres: NDArray[np.float32]  # (clusters, d), in embedding space
    votes: NDArray[np.float32]  # (clusters, styles), Eq. 9
    grades: NDArray[np.float32] | None = None  # (styles, GRADE_WIDTH); None in format 1
    tables: Mapping[int, ColourTable] = field(default_factory=dict)  # by style index, for imported styles

    def __post_init__(self) -> None:
        style_count, (cluster_count, _) = len(self.labels), self.centres.shape
        _check_shape("statistics", self.statistics, (style_count, STATISTICS_WIDTH))
        _check_shape("votes", self.votes, (cluster_count, style_count))
        if self.grades is not None:
            _check_shape("grades", self.grades, (style_count, GRADE_WIDTH))
        for name, array in self._get_arrays().items():
            if not array.size:
                raise ValueError(f"{name} has shape {array.shape}; expected at least one element")
            if not np.isfinite(array).all():
                raise ValueError(f"{name} contains NaN or infinity; expected finite values")

    def _get_arrays(self) -> dict[str, NDArray[np.float32]]:
        arrays = {"statistics": self.statistics, "centres": self.centres, "votes": self.votes}
        return arrays if self.grades is None else arrays | {"grades": self.grades}

    @functools.cached_property
    def version(self) -> str:
        """The first 12 hex digits of a SHA-256 digest of all data that determines a shortlist."""
        entries = [_serialise_label(label) for label in self.labels]
        digest = hashlib.sha256(json.dumps([self.model_fingerprint, entries]).encode())
        for array in self._get_arrays().values():
            digest.update(array.tobytes())
        for style_index, table in sorted(self.tables.items()):
            digest.update(f"{style_index}".encode() + table.codes.tobytes())
        return digest.hexdigest()[:12]


@dataclass(frozen=True)
class Corpus:
    """The clustered photos from which votes are computed. Stored in the catalog file, to rank other styles later."""

    model_fingerprint: str
    centres: NDArray[np.float32]  # (clusters, d)
    sizes: NDArray[np.int64]  # (clusters,) photo counts
    statistics: NDArray[np.float16]  # (photos, 40), sorted by cluster

    def __post_init__(self) -> None:
        _check_shape("cluster_sizes", self.sizes, (len(self.centres),))
        _check_shape("corpus_statistics", self.statistics, (int(self.sizes.sum()), STATISTICS_WIDTH))


def write_catalog(path: Path, catalog: Catalog, corpus: Corpus) -> None:
    """Write `catalog`, and the `corpus` from which its votes were computed, to `path`."""
    header = {"model_fingerprint": catalog.model_fingerprint, "styles": list(map(_serialise_label, catalog.labels))}
    arrays: Arrays = {
        "style_statistics": catalog.statistics,
        "centres": catalog.centres,
        "votes": catalog.votes,
        "cluster_sizes": corpus.sizes,
        "corpus_statistics": corpus.statistics,
    }
    if catalog.grades is None:
        write_archive(path, "catalog", header, arrays)
    else:
        tables = {f"table_{style_index}": table.codes for style_index, table in sorted(catalog.tables.items())}
        arrays = {**arrays, "style_grades": catalog.grades, **tables}
        write_archive(path, "catalog", header, arrays, version=FORMAT_VERSION)


def read_catalog(path: Path) -> Catalog:
    """Read the catalog at `path`, without loading its corpus, which is most of the file."""
    return read_consistently(path, lambda: _parse_catalog(path))


def _parse_catalog(path: Path) -> Catalog:
    with open_archive(path, "catalog", max_version=FORMAT_VERSION) as (header, arrays):
        labels = tuple(map(_parse_label, header["styles"]))
        grades = arrays["style_grades"] if header["format_version"] > 1 else None
        names = set(arrays)
        tables = {
            index: _parse_table(arrays[name]) for index in range(len(labels)) if (name := f"table_{index}") in names
        }
        return Catalog(
            header["model_fingerprint"],
            labels,
            arrays["style_statistics"],
            arrays["centres"],
            arrays["votes"],
            grades,
            tables,
        )


def read_corpus(path: Path) -> Corpus:
    """Read the corpus of the catalog at `path`."""
    return read_consistently(path, lambda: _parse_corpus(path))


def _parse_corpus(path: Path) -> Corpus:
    with open_archive(path, "catalog", max_version=FORMAT_VERSION) as (header, arrays):
        return Corpus(
            header["model_fingerprint"], arrays["centres"], arrays["cluster_sizes"], arrays["corpus_statistics"]
        )
