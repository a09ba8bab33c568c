"""Builds a catalog from scans and styles."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from tinct.errors import Reason, TinctError
from tinct.imaging.style_statistics import StyleStatistics
from tinct.photo import Limits
from tinct.runtime.environment import get_cache_directory
from tinct_catalog.scan.embedders import Embedder
from tinct_catalog.scan.file_format import Scan, find_shards, read_scan
from tinct_catalog.scan.scanner import NULL_LISTENER, ScanListener, scan_directory
from tinct_catalog.styles.loader import StyleSet
from tinct_catalog.voting import count_votes
from tinct_selector.catalog import Catalog, Corpus


def gather_scans(
    sources: Sequence[Path],
    create_embedder: Callable[[], Embedder],
    *,
    limits: Limits = Limits(),
    listener: ScanListener = NULL_LISTENER,
) -> Scan:
    """Return the combined scan of `sources`. A source that is a photo directory is scanned into the cache first."""
    shards = []
    for source in sources:
        if not find_shards(source):
            embedder = create_embedder()
            scan_root = _get_scan_cache_path(source, embedder.fingerprint)
            scan_directory(source, scan_root, embedder, limits=limits, listener=listener, is_cache=True)
            source = scan_root
        shards += find_shards(source)
    return read_scan(shards)


def _get_scan_cache_path(photo_directory: Path, fingerprint: str) -> Path:
    path_digest = hashlib.sha256(os.fsencode(photo_directory.resolve())).hexdigest()[:16]
    return get_cache_directory() / "scans" / f"{path_digest}-{fingerprint}"


def check_model_fingerprint(actual: str, expected: str) -> None:
    """Raise MODEL_MISMATCH unless a scan's fingerprint, `actual`, equals `expected`."""
    if actual != expected:
        raise TinctError(Reason.MODEL_MISMATCH, f"the photos were scanned with another model: {actual}, not {expected}")


def rank_styles(corpus: Corpus, styles: StyleSet) -> Catalog:
    """Return the catalog of `styles`, with the votes of each cluster of `corpus`."""
    votes = count_votes(corpus, StyleStatistics.from_rows(styles.statistics))
    return Catalog(
        corpus.model_fingerprint, styles.labels, styles.statistics, corpus.centres, votes, styles.grades, styles.tables
    )
