"""The selector's styles as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_table import ColourTable
from tinct.imaging.exemplar_grade import estimate_grades
from tinct.imaging.grade import Grade
from tinct.imaging.style_statistics import StyleStatistics
from tinct.runtime.array_types import Doubles, Flags
from tinct.v1.look_pb2 import Style

# In the units of `score_appeal`. Presets and exemplars are each ranked among their own kind.
RANK_PENALTY = 0.6  # from the first style of a kind to its last
EXEMPLAR_PENALTY = 1.3  # a preset also sets each hue's shift and lightness, whose benefit the appeal does not measure
BOOST_PRIOR = 1.4  # for each doubling of a boost; the largest boost does not outweigh the penalty for an artifact


@dataclass(frozen=True)
class Shortlist:
    """A batch of k candidate styles."""

    grades: Grade
    priors: Doubles  # (k,) the preference for each style before it is evaluated on the photo
    is_shown: Flags  # (k,) whether it was on an earlier page
    tables: NDArray[np.object_] | None  # (k,) a ColourTable or None; None if no style has a table

    @classmethod
    def from_messages(cls, ranked_styles: Sequence[Style], shown_styles: Sequence[Style] = ()) -> Self:
        """Return the shortlist of `ranked_styles`, best first, followed by `shown_styles`."""
        styles = [*ranked_styles, *shown_styles]
        is_shown = np.arange(len(styles)) >= len(ranked_styles)
        is_preset = np.array([style.is_preset for style in styles])
        priors = -EXEMPLAR_PENALTY * ~is_preset
        for is_of_kind in is_preset & ~is_shown, ~is_preset & ~is_shown:
            priors[is_of_kind] -= np.linspace(0, RANK_PENALTY, is_of_kind.sum())
        priors += BOOST_PRIOR * np.log2([style.boost or 1 for style in styles])
        tables = [ColourTable.from_message(style.table) if style.HasField("table") else None for style in styles]
        return cls(read_grades(styles), priors, is_shown, np.array(tables, object) if any(tables) else None)


def read_grades(styles: Sequence[Style]) -> Grade:
    """Return the grades of `styles`. Those of a format 1 catalog have none, so they are estimated."""
    if all(style.HasField("grade") for style in styles):
        return Grade.from_messages([style.grade for style in styles])
    return estimate_grades(StyleStatistics.from_messages([style.statistics for style in styles]))
