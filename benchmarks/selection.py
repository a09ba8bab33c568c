"""Accuracy of the content-aware ranking at predicting a held-out photo's style statistics.

Photos are held out of the corpus, and the rest are clustered and vote on the default catalog's styles. A method's
score is the mean distance from a held-out photo's statistics to its top five styles. It does not measure user
preference. Every method's ranking uses the same Fréchet diversity sampling.
"""

import argparse
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from scripts.default_catalog.corpus import unpack_corpus
from scripts.default_catalog.curation import compute_style_distance
from scripts.default_catalog.exemplars import write_exemplars
from tinct.imaging.style_statistics import StyleStatistics
from tinct.rpc.call_context import CallContext
from tinct.v1.feature_pb2 import EmbedRequest
from tinct.v1.selector_pb2 import ShortlistRequest
from tinct_catalog.builder import gather_scans, rank_styles
from tinct_catalog.clustering import cluster_scan
from tinct_catalog.scan.embedders import LocalEmbedder
from tinct_catalog.scan.file_format import find_shards, read_scan
from tinct_catalog.scan.scanner import scan_directory
from tinct_catalog.styles.loader import read_styles
from tinct_feature.encoder import Encoder
from tinct_feature.service import FeatureService
from tinct_selector.ranking import RESERVED_TAGS, Ranker
from tinct_selector.service import SelectorService

TOP_STYLE_COUNT = 5
HOLD_OUT_STRIDE = 6  # every sixth photo is held out
SUBJECTS = {  # model-labelled; each subject's directory and file stems
    "beach": ("styles", "land-053 land-093 land-129 land-164 land-392 land-472"),
    "night street": ("styles", "stock-119 stock-172 stock-056 wall-c-036 wall-c-007 clic-001"),
    "food": ("styles", "stock-019 stock-048 stock-116 stock-153 stock-166 stock-168"),
    "portrait": ("people", "ffhq-000 ffhq-004 helen-002 helen-006 helen-010 selfie-000"),
}


def embed_default_styles(source_directory: Path):
    """Return the default catalog's styles, and the embedding of each one's exemplar."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryDirectory() as scan_output_directory:
        write_exemplars(source_directory, Path(directory))
        scan_directory(Path(directory), Path(scan_output_directory), LocalEmbedder())
        exemplars = read_scan(find_shards(Path(scan_output_directory)))
        embedding_by_id = {
            exemplars.get_photo_path(row).stem: embedding for row, embedding in enumerate(exemplars.embeddings)
        }
        styles = read_styles(Path(directory))
    return styles, np.array([embedding_by_id[label.id] for label in styles.labels], np.float32)


def compare_subjects(photos_directory: Path) -> None:
    """Print the overlap between two photos' top five styles in the default catalog, for each pair of subjects."""
    feature, selector = FeatureService(Encoder()), SelectorService()

    def get_top_style_ids(path):
        embedding = feature.embed(EmbedRequest(photo=path.read_bytes()), CallContext()).embedding
        styles = selector.shortlist(ShortlistRequest(embedding=embedding), CallContext()).styles
        return {style.id for style in styles[:TOP_STYLE_COUNT]}

    top_ids_by_photo = [
        (subject, get_top_style_ids(photos_directory / directory / f"{name}.jpg"))
        for subject, (directory, names) in SUBJECTS.items()
        for name in names.split()
    ]
    overlaps_by_pair = {}
    for (first_subject, first_ids), (second_subject, second_ids) in itertools.combinations(top_ids_by_photo, 2):
        overlaps_by_pair.setdefault(f"{first_subject} and {second_subject}", []).append(len(first_ids & second_ids))
    print("top styles common to two photos:")
    for pair, counts in overlaps_by_pair.items():
        print(f"  {pair}: mean {np.mean(counts):.1f}, maximum {max(counts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory that contains corpus/, styles/ and people/")
    photos_directory = parser.parse_args().photos
    styles, exemplars = embed_default_styles(photos_directory / "styles")
    full_scan = gather_scans([unpack_corpus(photos_directory)], LocalEmbedder)
    is_held_out = np.arange(len(full_scan.embeddings)) % HOLD_OUT_STRIDE == 0
    corpus = cluster_scan(
        replace(full_scan, embeddings=full_scan.embeddings[~is_held_out], statistics=full_scan.statistics[~is_held_out])
    )
    ranker = Ranker(rank_styles(corpus, styles))
    embeddings, held_out_statistics = (
        full_scan.embeddings[is_held_out].astype(np.float32),
        StyleStatistics.from_rows(full_scan.statistics[is_held_out]),
    )
    rng = np.random.default_rng(0)

    def sum_nearest_votes(embedding):
        return ranker.catalog.votes[ranker.find_nearest_clusters(embedding)].sum(axis=0)

    methods = {
        "content-aware ranking": ranker.score_styles,
        "  with plain summed votes": sum_nearest_votes,
        "popular styles": lambda _: ranker.popularity,
        "direct semantic search": lambda embedding: exemplars @ embedding,
        "random": lambda _: rng.random(len(exemplars)),
    }
    print(f"{is_held_out.sum()} held-out photos; {(~is_held_out).sum()} in {len(corpus.sizes)} clusters", end="")
    print(f"; {len(exemplars)} styles")
    print(f"{'method':26}{'distance':>10}{'difference (95%)':>20}{'styles used':>16}{'max frequency':>17}")
    scores = []
    for name, compute_scores in methods.items():
        top_styles = np.array(
            [
                ranker.sample_diverse_styles(ranker.rank_styles(compute_scores(embedding)), TOP_STYLE_COUNT)
                for embedding in embeddings
            ]
        )
        top_statistics = StyleStatistics.from_rows(styles.statistics)[top_styles]
        scores.append(compute_style_distance(held_out_statistics[:, None], top_statistics).mean(axis=1))
        differences = scores[-1] - scores[0]
        margin = 1.96 * differences.std() / np.sqrt(len(differences))
        interval = f"{differences.mean():+.2f} ± {margin:.2f}" if len(scores) > 1 else ""
        use_counts = np.bincount(top_styles.ravel())
        print(f"{name:26}{scores[-1].mean():10.2f}{interval:>20}", end="")
        print(f"{np.count_nonzero(use_counts):16}{use_counts.max() / len(differences):17.0%}")
    shortlists = [
        ranker.build_shortlist(ranker.rank_styles(ranker.score_styles(embedding))) for embedding in embeddings
    ]
    print(f"styles on some shortlist: {len(np.unique(shortlists))}")
    for tag in RESERVED_TAGS:
        counts = np.array([tag in label.tags for label in styles.labels])[shortlists].sum(axis=1)
        print(f"  {tag} on a shortlist: at least {counts.min()}, median {np.median(counts):g}")
    compare_subjects(photos_directory)
    if any(score.mean() <= scores[0].mean() for score in scores[2:]):
        raise SystemExit("the content-aware ranking does not have a lower mean distance than every baseline")


if __name__ == "__main__":
    main()
