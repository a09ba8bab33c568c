"""Ranking of a catalog's styles for a photo's embedding, and the shortlist (Lee et al., section 5.3)."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinct.errors import create_field_error
from tinct.imaging.style_statistics import StyleStatistics, compute_frechet_distance
from tinct.runtime.array_types import Flags, Floats
from tinct_selector.catalog import Catalog

CLUSTER_WEIGHTS = np.array([1.0, 0.6, 0.4], np.float32)  # of the three nearest clusters, nearest first
# A style that resembles the average photo gets votes in every cluster, and would be suggested for most photos.
POPULARITY_DISCOUNT_EXPONENT = 0.25
MAX_SQUARED_DISTANCE = 4.01  # between a unit vector and a mean of unit vectors, with a rounding tolerance
MIN_DIVISOR = np.finfo(np.float32).tiny  # prevents division by zero for a style or a cluster with no votes
DIVERSITY_THRESHOLD = 7.5  # the minimum Fréchet distance (Eq. 10) between sampled styles, in CIELab units
DIVERSE_STYLE_COUNT = 20  # the maximum look count of a request; sampling more would reach styles with no votes
SHORTLIST_LENGTH = 128  # the transfer service fits and evaluates every shortlisted style
MAX_PRESET_COUNT = 48  # of those, without a table
MAX_TABLE_COUNT = 24  # of those; each adds 4 kB to the shortlist
RESERVED_PROMOTED_COUNT = 8  # exemplars with a boost over 1, whose votes may be too few for any boost to outweigh
# Few corpus photos are graded like this, so votes alone would omit these styles from most shortlists.
RESERVED_TAGS = ("black-and-white", "sepia", "matte", "teal-and-orange", "warm-portrait", "high-key", "low-key")
RESERVED_STYLES_PER_TAG = 4

Indices = NDArray[np.intp]


def _compute_cluster_scores(votes: Floats, is_preset: Flags) -> Floats:
    """Return `votes`, (clusters, styles), normalised within each cluster and discounted by each style's total.

    Presets do not change the scores of exemplars. A preset's total is discounted in full, because it measures only
    how weak the preset is.
    """
    is_counted = is_preset if is_preset.all() else ~is_preset
    fractions = votes / votes.compress(is_counted, axis=1).sum(axis=1, keepdims=True).clip(MIN_DIVISOR)
    totals = fractions.sum(axis=0).clip(MIN_DIVISOR)
    scores: Floats = fractions / np.where(is_preset, totals, totals**POPULARITY_DISCOUNT_EXPONENT)
    return scores


class Ranker:
    """Ranks the styles of one catalog, identified by their indices in it. Thread-safe.

    On arrays this small, call overhead dominates, and `take`, `put` and `compress` are faster than fancy indexing.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.index_by_id = {label.id: style_index for style_index, label in enumerate(catalog.labels)}
        boosts = np.array([label.boost for label in catalog.labels], np.float32)
        self.popularity: Floats = boosts * catalog.votes.sum(axis=0)  # (styles,) scores without an embedding
        self._is_promoted = boosts > 1
        self._has_table = np.isin(np.arange(len(boosts)), list(catalog.tables))
        self._is_preset = np.array([label.is_preset for label in catalog.labels])
        self._cluster_scores = boosts * _compute_cluster_scores(catalog.votes, self._is_preset)
        self._cluster_weights = CLUSTER_WEIGHTS[: len(catalog.centres), None]  # FAISS returns -1 past the last centre
        self._statistics = StyleStatistics.from_rows(catalog.statistics)
        self._is_active = np.array([not label.retired for label in catalog.labels])
        self._mask_by_tag = {tag: np.zeros_like(self._is_active) for label in catalog.labels for tag in label.tags}
        for style_index, label in enumerate(catalog.labels):
            for tag in label.tags:
                self._mask_by_tag[tag][style_index] = True
        self._reserved_tag_masks = [self._mask_by_tag[tag] for tag in RESERVED_TAGS if tag in self._mask_by_tag]
        self.get_similarity_mask = functools.cache(self._compute_similarity_mask)

    @functools.cached_property
    def _centre_index(self) -> Any:
        import faiss  # slow to import, and not needed to list or apply styles

        index = faiss.IndexFlatL2(self.catalog.centres.shape[1])
        index.add(self.catalog.centres)
        return index

    def _compute_similarity_mask(self, style_index: int) -> int:
        """Return a bitmask in which bit i is set if style i is within `DIVERSITY_THRESHOLD` of `style_index`."""
        is_similar = compute_frechet_distance(self._statistics[style_index], self._statistics) < DIVERSITY_THRESHOLD
        return int.from_bytes(np.packbits(is_similar, bitorder="little").tobytes(), "little")

    def find_nearest_clusters(self, embedding: Floats) -> Indices:
        """Return the indices of up to three clusters nearest to the unit vector `embedding`, (d,), nearest first."""
        distances, clusters = self._centre_index.search(embedding[None], len(self._cluster_weights))
        if not distances.item(0) <= MAX_SQUARED_DISTANCE:
            raise create_field_error("embedding.values", "must be a vector with an L2 norm of 1")
        cluster_indices: Indices = clusters[0]
        return cluster_indices

    def score_styles(self, embedding: Floats) -> Floats:
        """Return the scores, (styles,), as a weighted sum over the clusters nearest to `embedding`."""
        nearest_scores = self._cluster_scores.take(self.find_nearest_clusters(embedding), axis=0)
        scores: Floats = (self._cluster_weights * nearest_scores).sum(axis=0)
        return scores

    def rank_styles(
        self,
        scores: Floats,
        tags: Iterable[str] = (),
        excluded_ids: Iterable[str] = (),
        *,
        include_presets: bool = False,
    ) -> Indices:
        """Return the indices of the styles that have all `tags` and are not retired or excluded, by falling score."""
        is_eligible = self._is_active.copy() if include_presets else self._is_active & ~self._is_preset
        for tag in tags:
            if (tag_mask := self._mask_by_tag.get(tag.lower())) is None:
                known_tags = ", ".join(sorted(self._mask_by_tag))
                raise create_field_error("tags", f"has {tag!r}, and the catalog has only: {known_tags}")
            is_eligible &= tag_mask
        for style_id in self.index_by_id.keys() & excluded_ids:
            is_eligible[self.index_by_id[style_id]] = False
        order: Indices = (-scores).argsort()
        return order.compress(is_eligible.take(order))

    def sample_diverse_styles(self, ranking: Indices, count: int = DIVERSE_STYLE_COUNT) -> list[int]:
        """Greedily select up to `count` styles of `ranking`, each `DIVERSITY_THRESHOLD` or more from earlier ones."""
        selected: list[int] = []
        suppressed_mask = 0
        for style_index in ranking.data:
            if not suppressed_mask >> style_index & 1:
                selected.append(style_index)
                if len(selected) == count:
                    break
                suppressed_mask |= self.get_similarity_mask(style_index)
        return selected

    def build_shortlist(self, ranking: Indices) -> list[int]:
        """Return up to `SHORTLIST_LENGTH` styles in the order of `ranking`: presets, diverse exemplars, then others.

        The others include the best `RESERVED_STYLES_PER_TAG` styles for each of `RESERVED_TAGS`, and the best
        promoted styles.
        """
        is_preset = self._is_preset.take(ranking)
        ranked_presets, ranking = ranking.compress(is_preset), ranking.compress(~is_preset)
        has_table = self._has_table.take(ranked_presets)
        is_listed = np.where(
            has_table, has_table.cumsum() <= MAX_TABLE_COUNT, (~has_table).cumsum() <= MAX_PRESET_COUNT
        )
        presets = ranked_presets.compress(is_listed).tolist()
        diverse_styles = self.sample_diverse_styles(ranking)
        is_remaining = self._is_active.copy()
        is_remaining.put(diverse_styles, False)
        remaining_styles = ranking.compress(is_remaining.take(ranking))
        is_included = np.zeros(len(remaining_styles), np.bool_)
        for tag_mask in self._reserved_tag_masks:
            is_included.put(tag_mask.take(remaining_styles).nonzero()[0][:RESERVED_STYLES_PER_TAG], True)
        is_included.put(self._is_promoted.take(remaining_styles).nonzero()[0][:RESERVED_PROMOTED_COUNT], True)
        free_slot_count = SHORTLIST_LENGTH - len(presets) - len(diverse_styles) - np.count_nonzero(is_included)
        is_included.put((~is_included).nonzero()[0][:free_slot_count], True)
        return [*presets, *diverse_styles, *remaining_styles.compress(is_included).tolist()]
