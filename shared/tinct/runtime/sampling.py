"""Deterministic subsets of sequences."""

from collections.abc import Sequence


def sample_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    """Return the middle item of each of up to `max_count` equal parts of `items`.

    >>> sample_evenly(range(10), 2)
    [2, 7]
    """
    count = min(len(items), max_count)
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]
