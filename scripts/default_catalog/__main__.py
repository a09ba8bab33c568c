"""Rebuild the default catalog from a directory that holds corpus/ and styles/."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from scripts.default_catalog.corpus import unpack_corpus
from scripts.default_catalog.exemplars import write_exemplars
from scripts.default_catalog.presets import add_presets
from tinct_catalog.builder import gather_scans, rank_styles
from tinct_catalog.clustering import cluster_scan
from tinct_catalog.scan.embedders import LocalEmbedder
from tinct_catalog.styles.loader import read_styles
from tinct_selector.catalog import DEFAULT_CATALOG, write_catalog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_CATALOG)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        rejection_reasons = write_exemplars(arguments.photos / "styles", Path(directory))
        styles = read_styles(Path(directory))
    corpus = cluster_scan(gather_scans([unpack_corpus(arguments.photos)], LocalEmbedder))
    styles = add_presets(styles, corpus)
    catalog = rank_styles(corpus, styles)
    write_catalog(arguments.output, catalog, corpus)
    print("dropped:", dict(Counter(rejection_reasons.values())))
    print("sources:", dict(Counter(label.id.partition("-")[0] for label in styles.labels)))
    print("tags:", dict(Counter(tag for label in styles.labels for tag in label.tags)))
    print(f"{len(styles.labels)} styles, {len(corpus.sizes)} clusters, {corpus.sizes.sum()} photos: {catalog.version}")


main()
