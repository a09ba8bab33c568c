"""An initial estimate of alpha at each uncertain pixel, from the colours of the person and background nearby.

A pixel is pure person, pure background, or a mix of one sample of each. Its alpha is the mean over all of these
hypotheses, each weighted by its likelihood and by the segmentation's prior.
"""

import numpy as np

from tinct.runtime.array_types import Flags, Floats, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value

BLOCK_SIZE = 8  # pixels share their samples in squares of this size
SAMPLE_COUNT = 40  # of each side
MIXED_SAMPLE_COUNT = 10  # the nearest ones, which are also tried in pairs
NOISE = 0.035  # how far a pixel may be from a sample, in sRGB from 0 to 1, and still match it
MIXED_PRIOR = 4.0  # the prior weight of a mix, over the geometric mean of the two pure priors
OUTLIER_LIKELIHOOD = 2e-3  # the likelihood of a colour that is like no sample

ONE = f32(1)


@compile_inline
def _compute_likelihood(squared_distance: np.float32) -> np.float32:
    """Return a heavy-tailed likelihood, since a few samples never cover every colour."""
    root = ONE / (ONE + squared_distance * f32(1 / (2 * NOISE**2)))
    return root * root


@compile_kernel
def _find_nearest_samples(samples: Floats, x: float, y: float, chosen: Floats) -> None:
    """Fill `chosen` with the colour and weight of the samples nearest to a point, nearest first."""
    count = len(chosen)
    distances, indices = np.full(count, f32(1e18)), np.zeros(count, np.int64)
    for i in range(len(samples)):
        distance = (samples[i, 3] - f32(x)) ** 2 + (samples[i, 4] - f32(y)) ** 2
        rank = count - 1
        if distance < distances[rank]:
            while rank and distances[rank - 1] > distance:
                distances[rank], indices[rank] = distances[rank - 1], indices[rank - 1]
                rank -= 1
            distances[rank], indices[rank] = distance, i
    total = f32(0)
    for k in range(count):
        for channel in range(3):
            chosen[k, channel] = samples[indices[k], channel]
        chosen[k, 3] = ONE / (distances[k] + f32(BLOCK_SIZE**2))
        total += chosen[k, 3]
    for k in range(count):
        chosen[k, 3] /= total


@compile_kernel
def _sum_pure_likelihoods(colours: Floats, samples: Floats, evidence: Floats) -> None:
    evidence.fill(OUTLIER_LIKELIHOOD)
    for k in range(len(samples)):
        red, green, blue, weight = samples[k, 0], samples[k, 1], samples[k, 2], samples[k, 3]
        for i in range(len(evidence)):
            separation = (colours[0, i] - red) ** 2 + (colours[1, i] - green) ** 2 + (colours[2, i] - blue) ** 2
            evidence[i] += weight * _compute_likelihood(separation)


@compile_kernel
def _sum_mixed_likelihoods(
    colours: Floats, person_samples: Floats, background_samples: Floats, evidence: Floats, moment: Floats
) -> None:
    """Sum the likelihood of every pair of samples, and the likelihood times the pair's alpha."""
    evidence.fill(0)
    moment.fill(0)
    for k in range(MIXED_SAMPLE_COUNT):
        for j in range(MIXED_SAMPLE_COUNT):
            red, green, blue = background_samples[j, 0], background_samples[j, 1], background_samples[j, 2]
            to_red, to_green, to_blue = (
                person_samples[k, 0] - red,
                person_samples[k, 1] - green,
                person_samples[k, 2] - blue,
            )
            length = to_red * to_red + to_green * to_green + to_blue * to_blue + f32(1e-6)
            separation = length / (length + f32(9 * NOISE**2))  # similar colours are no evidence of a mix
            weight = (
                person_samples[k, 3]
                * background_samples[j, 3]
                * separation
                * f32(4 * NOISE)
                / np.sqrt(length + f32(NOISE**2))
            )
            for i in range(len(evidence)):
                r, g, b = colours[0, i] - red, colours[1, i] - green, colours[2, i] - blue
                alpha = clamp_value((r * to_red + g * to_green + b * to_blue) / length, 0, 1)
                residual = (r - alpha * to_red) ** 2 + (g - alpha * to_green) ** 2 + (b - alpha * to_blue) ** 2
                fit = weight * _compute_likelihood(residual)
                evidence[i] += fit
                moment[i] += fit * alpha


@compile_kernel
def _estimate_alpha(image: Floats, prior: Floats, unknown: Flags, person: Floats, background: Floats) -> Floats:
    alpha = prior.copy()
    person_samples, background_samples = np.empty((SAMPLE_COUNT, 4), f32), np.empty((SAMPLE_COUNT, 4), f32)
    colours, sums = np.zeros((3, BLOCK_SIZE * BLOCK_SIZE), f32), np.empty((4, BLOCK_SIZE * BLOCK_SIZE), f32)
    coordinates = np.empty((BLOCK_SIZE * BLOCK_SIZE, 2), np.int64)
    for top in range(0, prior.shape[0], BLOCK_SIZE):
        for left in range(0, prior.shape[1], BLOCK_SIZE):
            count = 0
            for y in range(top, min(top + BLOCK_SIZE, prior.shape[0])):
                for x in range(left, min(left + BLOCK_SIZE, prior.shape[1])):
                    if unknown[y, x]:
                        coordinates[count, 0], coordinates[count, 1] = y, x
                        for channel in range(3):
                            colours[channel, count] = image[y, x, channel]
                        count += 1
            if not count:
                continue
            _find_nearest_samples(person, left + BLOCK_SIZE / 2, top + BLOCK_SIZE / 2, person_samples)
            _find_nearest_samples(background, left + BLOCK_SIZE / 2, top + BLOCK_SIZE / 2, background_samples)
            _sum_pure_likelihoods(colours, person_samples, sums[0])
            _sum_pure_likelihoods(colours, background_samples, sums[1])
            _sum_mixed_likelihoods(colours, person_samples, background_samples, sums[2], sums[3])
            for i in range(count):
                y, x = coordinates[i, 0], coordinates[i, 1]
                inside, outside = prior[y, x], ONE - prior[y, x]
                between = f32(MIXED_PRIOR) * np.sqrt(inside * outside)
                total = inside * sums[0, i] + outside * sums[1, i] + between * sums[2, i]
                alpha[y, x] = (inside * sums[0, i] + between * sums[3, i]) / total
    return alpha


def _collect_samples(image: Floats, where: Flags, spacing: int) -> Floats:
    """Return the colour, x and y of the marked pixels on a grid."""
    y, x = np.multiply(np.nonzero(where[::spacing, ::spacing]), spacing)
    return np.column_stack([image[y, x, :3], x, y]).astype(f32)


def sample_alpha(
    image: Floats, prior: Floats, unknown: Flags, person: Flags, background: Flags, *, spacing: int
) -> Floats:
    """Return `prior`, (h, w) from 0 to 1, updated at the `unknown` pixels from `image`, (h, w, 4) of sRGB.

    Samples are taken from the `person` and `background` masks, every `spacing` pixels.
    """
    person_samples, background_samples = (
        _collect_samples(image, person, spacing),
        _collect_samples(image, background, spacing),
    )
    return (
        _estimate_alpha(image, prior, unknown, person_samples, background_samples)
        if len(person_samples) and len(background_samples)
        else prior.copy()
    )
