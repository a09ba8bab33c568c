"""The look pipeline: fit each style to a photo, select among the results, and render them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from tinct.imaging.colour_table import ColourTable
from tinct.imaging.style_statistics import StyleStatistics
from tinct.photo import Photo
from tinct.runtime.sampling import sample_evenly
from tinct.runtime.thread_pool import map_ordered, map_parallel
from tinct.v1.look_pb2 import Style
from tinct_transfer.colour_map.recipe import Recipe
from tinct_transfer.colour_map.recipe_v2 import RecipeV2
from tinct_transfer.fitting.face_regions import FaceRegion
from tinct_transfer.fitting.look_selection import select_looks
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis
from tinct_transfer.fitting.recipe_fit import fit_paper_recipes, fit_styles
from tinct_transfer.fitting.reference_fit import (
    Reference,
    average_statistics,
    fit_shared_content,
    fit_unrelated_references,
)
from tinct_transfer.fitting.shortlist import Shortlist
from tinct_transfer.rendering.lut import bake_lut
from tinct_transfer.rendering.memory_policy import RenderBuffers
from tinct_transfer.rendering.renderer import render_photo

MAX_SCREENED_PHOTO_COUNT = 8  # every shortlisted style is evaluated on this many photos of an album

type SelectedLook = tuple[Recipe, Style]


def choose_looks(
    analysis: PhotoAnalysis,
    styles: Sequence[Style],
    shown_styles: Sequence[Style],
    *,
    look_count: int,
    recipe_version: int,
) -> list[SelectedLook]:
    """Return up to `look_count` of the ranked `styles`, best first, each with its recipe for the photo.

    `analysis` does not depend on the styles, and can be computed while they are ranked. The natural method avoids
    looks that resemble those of `shown_styles`.
    """
    if not analysis.is_natural:  # Lee et al., section 4, on the top-ranked styles
        styles = styles[:look_count]
        paper_recipes = fit_paper_recipes(analysis, StyleStatistics.from_messages([s.statistics for s in styles]))
        return [(paper_recipes[index], style) for index, style in enumerate(styles)]
    shortlist = Shortlist.from_messages(styles, shown_styles)
    recipes = fit_styles(analysis, shortlist, recipe_version=recipe_version)
    return [(recipes[index], styles[index]) for index in _select_styles([(recipes, analysis)], shortlist, look_count)]


def choose_album_styles(
    analyses: Sequence[PhotoAnalysis], styles: Sequence[Style], shown_styles: Sequence[Style], *, look_count: int
) -> list[Style]:
    """Return up to `look_count` of the ranked `styles`, best first, by their results on photos of an album."""
    if not styles:
        return []
    shortlist = Shortlist.from_messages(styles, shown_styles)
    fits = map_parallel(
        lambda analysis: (fit_styles(analysis, shortlist, recipe_version=2), analysis),
        sample_evenly(analyses, MAX_SCREENED_PHOTO_COUNT),
    )
    return [styles[index] for index in _select_styles(fits, shortlist, look_count)]


def _select_styles(fits: Sequence[tuple[Recipe, PhotoAnalysis]], shortlist: Shortlist, look_count: int) -> list[int]:
    return select_looks(
        fits, shortlist.grades, priors=shortlist.priors, is_shown=shortlist.is_shown, look_count=look_count
    )


def fit_looks(analysis: PhotoAnalysis, styles: Sequence[Style], *, recipe_version: int) -> list[SelectedLook]:
    """Return each of `styles`, which are already chosen, with its natural recipe for the photo."""
    recipes = fit_styles(analysis, Shortlist.from_messages(styles), recipe_version=recipe_version)
    return [(recipes[index], style) for index, style in enumerate(styles)]


def match_references(analysis: PhotoAnalysis, references: Sequence[Reference], *, recipe_version: int) -> Recipe:
    """Return the recipe that gives the photo the look of `references`.

    References that share content with the photo define a table. The others define a grade.
    """
    references = sorted(references, key=lambda reference: reference.statistics.to_rows().tobytes())
    if not analysis.is_natural:
        return fit_paper_recipes(analysis, average_statistics(references)[None])[0]
    if not (shared_fit := fit_shared_content(analysis, references)):
        return fit_unrelated_references(analysis, references, recipe_version=recipe_version)
    table, weight = shared_fit
    if unrelated := [reference for reference in references if not reference.shared_colours]:
        recipe = fit_unrelated_references(analysis, unrelated, recipe_version=recipe_version)
        table = ColourTable.from_colours(weight * table.nodes.T + (1 - weight) * bake_lut(recipe, table.size, 1))
    return RecipeV2.from_table(table.compact())


def render_looks[EncodedLook](
    looks: Sequence[SelectedLook],
    faces: Sequence[FaceRegion],
    buffers: RenderBuffers,
    *,
    strength: float,
    encode_look: Callable[[Photo, Recipe, Style], EncodedLook],
    time_stage: Callable[[str], AbstractContextManager[object]],
) -> Iterator[EncodedLook]:
    """Yield `looks` in order: each colour map, baked into a 3D LUT, then face exposure correction (Eq. 6).

    `strength` is in 0..1. `encode_look` runs on the rendering thread, so that the pixels are released before the look
    is yielded.
    """

    def render_look(look: SelectedLook) -> EncodedLook:
        source, target = buffers.acquire_source_and_target()
        with time_stage("render"):
            target = render_photo(source, target, look[0], faces, strength)
        return encode_look(target, *look)

    if buffers.can_render_in_parallel(len(looks)):
        yield from map_ordered(render_look, looks)
    else:
        yield from map(render_look, looks)
