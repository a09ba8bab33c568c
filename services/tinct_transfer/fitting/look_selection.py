"""The natural method's selection among k candidate recipes, by their results on a colour sample of the photo.

Each look is the candidate with the highest score: its appeal, its rank for the photo's content, and its distance from
the looks before it. Every constraint is a penalty, so the requested count is always returned.
"""

from collections.abc import Sequence

import numpy as np

from tinct.imaging.grade import Grade
from tinct.imaging.grade_family import Family, classify_grades
from tinct.runtime.array_types import Doubles, Flags, Floats
from tinct.runtime.jit import compile_kernel
from tinct_transfer.colour_map.recipe import Recipe, compute_output_lab
from tinct_transfer.fitting.look_appeal import Appeal, score_appeal
from tinct_transfer.fitting.photo_analysis import PhotoAnalysis

QUOTA_BASE = 5  # of this many looks, one may be monochrome, and one other may be duller than the photo

# Distances are mean ΔE76. Penalties are in the units of `score_appeal`, where 1 is a clear preference.
MIN_INPUT_DISTANCE, MIN_PAIRWISE_DISTANCE = 4.5, 6.4  # closer results appear the same
SHORTFALL_PENALTY = 5.0  # per unit of distance under either minimum
UNCHANGED_DISTANCE, DUPLICATE_DISTANCE = 4.15, 6.15  # from the input, and from another look
DUPLICATE_PENALTY = 3.0  # added under either, so that appeal alone cannot admit a near-duplicate
DISTINCT_DISTANCE, DISTANCE_REWARD = 10.0, 0.4  # per unit of distance from the nearest look, up to the first value
REWARDED_LIGHTNESS_WEIGHT = 0.3  # of L in that distance, or a look would be rewarded for being dim or washed out
FAMILY_REPEAT_PENALTY = 2.5  # for each earlier look of the same family
QUOTA_PENALTY = 6.0  # for a monochrome or duller look over its quota, and for a duller first look
FIRST_LOOK_STYLE_PENALTY = 2.0  # the first look is an improved original, and not a tinted or matte one
MONOCHROME_REWARD = 6.0  # for the last look of a set that has no monochrome yet; a penalty for the earlier looks
MIN_LOOK_COUNT_FOR_MONOCHROME = 4  # smaller sets do not reserve a look for black and white
GREY_PHOTO_CHROMA = 2.5  # a photo with a lower mean is already monochrome
WORST_PHOTO_WEIGHT = 0.25  # in the appeal of an album look, so that the mean does not hide one photo's artifact


def select_looks(
    fits: Sequence[tuple[Recipe, PhotoAnalysis]], grades: Grade, *, priors: Doubles, is_shown: Flags, look_count: int
) -> list[int]:
    """Return the indices of up to `look_count` of k styles, best first.

    `fits` has the k recipes and the analysis of one photo, or of each of several photos of an album. `grades` are the
    styles before fitting. `priors`, (k,), is added to each score. A style marked in `is_shown`, (k,), was on an earlier
    page: it is not selected, and the selected looks differ from it.
    """
    samples, results, appeal = _assess_fits(fits)
    families, is_monochrome = classify_grades(grades), fits[0][0].is_monochrome
    input_distances = _compute_mean_delta_e(results, samples, 1.0)
    base_scores = appeal.scores + priors - SHORTFALL_PENALTY * (MIN_INPUT_DISTANCE - input_distances).clip(0)
    base_scores -= DUPLICATE_PENALTY * (input_distances < UNCHANGED_DISTANCE)
    is_colour_photo = np.hypot(*samples[1:]).mean() > GREY_PHOTO_CHROMA
    lightness_weight = REWARDED_LIGHTNESS_WEIGHT if is_colour_photo else 1.0  # grey photos vary mostly in tone
    look_count = min(look_count, int((~is_shown).sum()))

    nearest_distances, rewarded_distances = np.full((2, len(results)), DISTINCT_DISTANCE)

    def record_look(index: int) -> None:
        for distances, weight in (nearest_distances, 1.0), (rewarded_distances, lightness_weight):
            np.minimum(distances, _compute_mean_delta_e(results, results[index], weight), out=distances)
        base_scores[index] = -np.inf

    for shown_index in np.flatnonzero(is_shown).tolist():
        record_look(shown_index)
    selected: list[int] = []
    while len(selected) < look_count:
        scores = base_scores + DISTANCE_REWARD * rewarded_distances
        scores -= SHORTFALL_PENALTY * (MIN_PAIRWISE_DISTANCE - nearest_distances).clip(0)
        scores -= DUPLICATE_PENALTY * (nearest_distances < DUPLICATE_DISTANCE)
        scores -= FAMILY_REPEAT_PENALTY * (families[:, None] == families[selected]).sum(axis=1)
        if not selected:
            scores -= QUOTA_PENALTY * appeal.is_duller + FIRST_LOOK_STYLE_PENALTY * (families != Family.NEUTRAL)
        # Monochrome has its own quota, and the last look is reserved for it.
        is_duller_colour = appeal.is_duller & ~is_monochrome
        for is_in_category in is_monochrome & is_colour_photo, is_duller_colour:
            if is_in_category[selected].sum() >= max(1, look_count // QUOTA_BASE):
                scores -= QUOTA_PENALTY * is_in_category
        is_last = len(selected) == look_count - 1 >= MIN_LOOK_COUNT_FOR_MONOCHROME - 1
        if is_colour_photo and not is_monochrome[selected].any():
            scores += (MONOCHROME_REWARD if is_last else -MONOCHROME_REWARD) * is_monochrome
        selected.append(int(scores.argmax()))
        record_look(selected[-1])
    return selected


def _assess_fits(fits: Sequence[tuple[Recipe, PhotoAnalysis]]) -> tuple[Floats, Floats, Appeal]:
    """Return the colour samples of all photos, (3, n), their results, (k, 3, n), and the combined appeal."""
    samples = [analysis.selection_samples for _, analysis in fits]
    results = [compute_output_lab(recipes, analysis.selection_samples) for recipes, analysis in fits]
    appeals = [score_appeal(recipes, lab, analysis) for (recipes, analysis), lab in zip(fits, results, strict=True)]
    if len(fits) == 1:
        return samples[0], results[0], appeals[0]
    scores, is_duller = (np.array(values) for values in zip(*appeals, strict=True))
    combined_scores = (1 - WORST_PHOTO_WEIGHT) * scores.mean(axis=0) + WORST_PHOTO_WEIGHT * scores.min(axis=0)
    return np.hstack(samples), np.concatenate(results, axis=2), Appeal(combined_scores, is_duller.mean(axis=0) >= 0.5)


@compile_kernel
def _compute_mean_delta_e(results: Floats, reference: Floats, lightness_weight: float) -> Floats:
    """Return the mean ΔE76, (k,), between Lab `results`, (k, 3, n), and `reference`, (3, n), with L in 0..1."""
    distances = np.empty(len(results), np.float32)
    for k in range(len(results)):
        total = np.float32(0)
        for i in range(reference.shape[1]):
            lightness = np.float32(100 * lightness_weight) * (results[k, 0, i] - reference[0, i])
            a, b = results[k, 1, i] - reference[1, i], results[k, 2, i] - reference[2, i]
            total += np.sqrt(lightness * lightness + a * a + b * b)
        distances[k] = total / reference.shape[1]
    return distances
