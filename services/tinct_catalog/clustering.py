"""k-means clustering of a corpus by its embeddings (Lee et al., section 5.1)."""

import faiss
import numpy as np
from numpy.typing import NDArray

from tinct.errors import create_field_error
from tinct.runtime.array_types import Floats
from tinct.runtime.environment import get_thread_count
from tinct_catalog.scan.file_format import Scan
from tinct_selector.catalog import Corpus

KMEANS_ITERATION_COUNT = 20  # changing it changes the centres of every rebuilt catalog
MAX_TRAINING_PHOTOS_PER_CLUSTER = 256  # FAISS's own cap; applied here so that only the sample becomes float32
MIN_PHOTOS_PER_CLUSTER = 20  # on average, when the cluster count is not given
BLOCK_ROW_COUNT = 1 << 14  # bounds the float32 copy of the embeddings: 32 MB at d = 512


def choose_cluster_count(photo_count: int) -> int:
    """Return the default cluster count: 10 × the cube root of `photo_count`, so 1,000 for the paper's million."""
    return max(1, min(round(10 * photo_count ** (1 / 3)), photo_count // MIN_PHOTOS_PER_CLUSTER))


def cluster_scan(scan: Scan, cluster_count: int | None = None) -> Corpus:
    """Return the photos of a scan, grouped by k-means on their embeddings. Clusters that end up empty are dropped."""
    photo_count, dimension_count = scan.embeddings.shape
    cluster_count = choose_cluster_count(photo_count) if cluster_count is None else cluster_count
    if not 1 <= cluster_count <= photo_count:
        raise create_field_error(
            "clusters", f"must be from 1 to the number of photos, {photo_count}, not {cluster_count}"
        )
    faiss.omp_set_num_threads(get_thread_count())  # OpenMP counts the node's cores, and not the container's
    kmeans = faiss.Kmeans(
        dimension_count,
        cluster_count,
        niter=KMEANS_ITERATION_COUNT,
        seed=1,
        min_points_per_centroid=1,
        max_points_per_centroid=MAX_TRAINING_PHOTOS_PER_CLUSTER,
    )
    # A scan is in the order of its files' digests, so its first rows are a random sample.
    kmeans.train(scan.embeddings[: cluster_count * MAX_TRAINING_PHOTOS_PER_CLUSTER].astype(np.float32))
    cluster_indices, _ = assign_clusters(scan.embeddings, kmeans.centroids)
    non_empty_clusters, sizes = np.unique(cluster_indices, return_counts=True)
    statistics = scan.statistics[np.argsort(cluster_indices, kind="stable")]
    return Corpus(scan.model_fingerprint, kmeans.centroids[non_empty_clusters], sizes, statistics)


def assign_clusters(embeddings: NDArray[np.float16], centres: Floats) -> tuple[NDArray[np.int64], Floats]:
    """Return for each of `embeddings`, (n, d), the index of the nearest of `centres`, (k, d), and its squared L2."""
    blocks = np.split(embeddings, range(BLOCK_ROW_COUNT, len(embeddings), BLOCK_ROW_COUNT))
    distances, nearest = zip(*(faiss.knn(block.astype(np.float32), centres, 1) for block in blocks), strict=True)
    return np.concatenate(nearest).ravel(), np.concatenate(distances).ravel()
