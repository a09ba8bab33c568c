import math

import numpy as np
import pytest

from tinct.imaging.style_statistics import StyleStatistics
from tinct_catalog.voting import count_votes
from tinct_selector.catalog import DEFAULT_CATALOG, Corpus, read_catalog, read_corpus


def create_statistics_row(mean=(0, 0), covariance=(99, 0, 0, 99), tone=0.5):
    return [*mean, *covariance, *[tone] * 32, 0, 1]


def compute_votes(clusters, styles):
    sizes = np.array([len(photos) for photos in clusters])
    corpus = Corpus("model", np.zeros((len(sizes), 1), np.float32), sizes, np.concatenate(clusters, dtype=np.float16))
    return count_votes(corpus, StyleStatistics.from_rows(np.array(styles)))


# With the floor of 1, a variance of 99 counts as 100. ε adds 1 to each difference of means.
IDENTICAL_STYLE_VOTE = math.exp(-((1 - math.exp(-(1 + 1) / 100 / 8)) ** 2) / 0.05)


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        (create_statistics_row(), IDENTICAL_STYLE_VOTE),
        (create_statistics_row(tone=0.6), IDENTICAL_STYLE_VOTE * math.exp(-0.01 / 0.005)),
        (create_statistics_row(mean=(-9, 19)), math.exp(-((1 - math.exp(-(100 + 400) / 100 / 8)) ** 2) / 0.05)),
        (
            create_statistics_row(covariance=(399, 0, 0, 399)),
            math.exp(-((1 - 10 * 20 / 250 * math.exp(-2 / 250 / 8)) ** 2) / 0.05),
        ),
    ],
    ids=["identical", "tone", "mean", "covariance"],
)
def test_single_vote_matches_equations_7_and_8(style, expected):
    assert compute_votes([[create_statistics_row()]], [style])[0, 0] == pytest.approx(expected, rel=1e-4)


def test_cluster_vote_is_sum_over_its_photos():
    light = create_statistics_row(tone=0.625)
    cross_vote = math.exp(-(0.125**2) / 0.005)
    expected = IDENTICAL_STYLE_VOTE * np.array([[2 + cross_vote, 1 + 2 * cross_vote], [cross_vote, 1]])
    assert compute_votes(
        [[create_statistics_row(), create_statistics_row(), light], [light]], [create_statistics_row(), light]
    ) == pytest.approx(expected, rel=1e-4)


def test_monochrome_photo_votes_for_monochrome_style():
    grey = create_statistics_row(covariance=(0, 0, 0, 0))
    grey_vote, colour_vote = compute_votes([[grey]], [grey, create_statistics_row()])[0]
    assert grey_vote == pytest.approx(math.exp(-((1 - math.exp(-2 / 8)) ** 2) / 0.05), rel=1e-4)
    assert colour_vote < 1e-5


def test_indefinite_covariance_gives_vote_in_range():
    duotone = create_statistics_row(covariance=(3000, 3004, 3004, 3000))
    assert 0 < compute_votes([[duotone]], [duotone])[0, 0] <= 1


def test_kernel_matches_reference_on_default_catalog():
    rows, style_rows = read_corpus(DEFAULT_CATALOG).statistics[::150], read_catalog(DEFAULT_CATALOG).statistics[::7]
    photos, styles = StyleStatistics.from_rows(rows)[:, None], StyleStatistics.from_rows(style_rows)[None]
    first, second = photos.covariance + np.eye(2), styles.covariance + np.eye(2)
    mean, average = np.abs(photos.mean - styles.mean) + 1, (first + second) / 2
    separation = np.einsum("psi,psij,psj->ps", mean, np.linalg.inv(average), mean)
    hellinger = 1 - np.linalg.det(first @ second) ** 0.25 / np.linalg.det(average) ** 0.5 * np.exp(-separation / 8)
    similarity = np.exp(-((photos.luminance - styles.luminance) ** 2).mean(axis=-1) / 0.005) * np.exp(
        -(hellinger**2) / 0.05
    )
    assert compute_votes([rows], style_rows)[0] == pytest.approx(similarity.sum(axis=0), rel=1e-3)
