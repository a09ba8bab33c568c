"""The statistics by which a style without an exemplar is ranked: those of its result on a typical photo."""

import numpy as np

from tinct.imaging.style_statistics import SAMPLE_COUNT, StyleStatistics, compute_statistics
from tinct.runtime.array_types import Floats
from tinct_selector.catalog import Corpus
from tinct_transfer.colour_map.recipe import compute_output_lab
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting.tone_fit import restore_percentiles


def sample_typical_photo(corpus: Corpus) -> Floats:
    """Return (3, n) Lab colours with the median statistics of `corpus`."""
    typical = StyleStatistics.from_rows(np.median(corpus.statistics.astype(np.float32), axis=0))
    rng = np.random.default_rng(0)
    chroma = rng.multivariate_normal(typical.mean, typical.covariance, SAMPLE_COUNT, method="cholesky")
    return np.vstack([rng.choice(restore_percentiles(typical), SAMPLE_COUNT), chroma.T]).astype(np.float32, order="C")


def measure_presets(recipes: RecipeV2, typical_photo: Floats) -> Floats:
    """Return the statistics rows, (k, 40), of a batch of k `recipes`."""
    return np.array([compute_statistics(result).to_rows() for result in compute_output_lab(recipes, typical_photo)])
