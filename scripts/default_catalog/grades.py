"""Randomised colour grades for the style families that the candidate exemplars lack.

A grade takes and returns (h, w) planes: L in [0, 1], and a and b in CIELab units.
The ranges of its random parameters define the family.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from tinct.runtime.array_types import Doubles

Lab = tuple[Doubles, Doubles, Doubles]


def _apply_tone_curve(
    lightness: Doubles, *, target_median: float | None = None, contrast: float, black: float = 0, white: float = 1
) -> Doubles:
    """Normalise to [0, 1], map the median to `target_median`, apply an S-curve, and scale to [`black`, `white`]."""
    low, high = np.percentile(lightness, [0.5, 99.5])
    x = ((lightness - low) / (high - low)).clip(0, 1)
    if target_median is not None:
        x = x ** np.clip(np.log(target_median) / np.log(np.median(x).clip(0.05, 0.95)), 0.45, 2.2)
    x += contrast * (x * x * (3 - 2 * x) - x)
    return black + (white - black) * x


def _compute_tint(lightness: Doubles, hue: float, chroma: float) -> tuple[Doubles, Doubles]:
    """Return (a, b) offsets of `hue`, in degrees, which peak at `chroma` in the midtones."""
    weight = chroma * (0.35 + 2.6 * lightness * (1 - lightness))
    return weight * np.cos(np.radians(hue)), weight * np.sin(np.radians(hue))


def _rotate_chroma(a: Doubles, b: Doubles, degrees: float) -> tuple[Doubles, Doubles]:
    rotated = (a + 1j * b) * np.exp(1j * np.radians(degrees))
    return rotated.real, rotated.imag


def grade_black_and_white(lab: Lab, rng: Generator) -> Lab:
    lightness, a, b = lab
    filtered = lightness + rng.uniform(0, 0.003) * (b + a / 2)  # a yellow to red filter darkens skies
    black = rng.choice([0, 0, 0, 0.03, 0.12])
    return _apply_tone_curve(filtered, contrast=rng.uniform(0.2, 0.9), black=black), 0 * a, 0 * b


def grade_sepia(lab: Lab, rng: Generator) -> Lab:
    lightness = _apply_tone_curve(lab[0], contrast=rng.uniform(0.1, 0.6), black=rng.uniform(0.03, 0.11), white=0.95)
    return lightness, *_compute_tint(lightness, rng.uniform(66, 84), rng.uniform(10, 19))


def grade_matte(lab: Lab, rng: Generator) -> Lab:
    black, white = rng.uniform(0.125, 0.17), rng.uniform(0.88, 0.95)
    lightness = _apply_tone_curve(lab[0], contrast=rng.uniform(0.3, 0.7), black=black, white=white)
    a, b = _compute_tint(lightness, rng.choice([45, 70, 85, 100, 215, 250]), rng.uniform(2, 6))
    saturation = rng.uniform(0.65, 0.95)
    return lightness, saturation * lab[1] + a, saturation * lab[2] + b


def grade_teal_and_orange(lab: Lab, rng: Generator) -> Lab:
    """Compress chroma onto one axis: warm colours and highlights become orange, and the rest teal."""
    lightness = _apply_tone_curve(lab[0], contrast=rng.uniform(0.3, 0.7), black=rng.uniform(0, 0.06), white=0.97)
    hue = rng.uniform(46, 62)
    major, minor = _rotate_chroma(lab[1], lab[2], -hue)
    major += 14 * lightness
    major = (major - major.mean()) * rng.uniform(13, 20) / major.std() + rng.uniform(0, 8)
    return lightness, *_rotate_chroma(major, 0.3 * (minor - minor.mean()) + rng.uniform(1, 3.5), hue)


def grade_warm_portrait(lab: Lab, rng: Generator) -> Lab:
    """Lift the midtones, and rotate chroma to span from neutral to the hue of skin."""
    target_median, black = rng.uniform(0.36, 0.66), rng.uniform(0.02, 0.08)
    lightness = _apply_tone_curve(
        lab[0], target_median=target_median, contrast=rng.uniform(0.1, 0.4), black=black, white=0.97
    )
    major, minor = _rotate_chroma(lab[1] - lab[1].mean(), lab[2] - lab[2].mean(), -65)
    major = major * rng.uniform(9, 14) / major.std() + rng.uniform(12, 22)
    return lightness, *_rotate_chroma(major, minor * rng.uniform(3, 5) / minor.std(), rng.uniform(52, 70))


def grade_high_key(lab: Lab, rng: Generator) -> Lab:
    lightness = _apply_tone_curve(
        lab[0], target_median=rng.uniform(0.73, 0.82), contrast=0.15, black=rng.uniform(0.04, 0.12)
    )
    a, b = _compute_tint(lightness, rng.choice([30, 70, 250]), rng.uniform(0, 4))
    saturation = rng.uniform(0.7, 1)
    return lightness, saturation * lab[1] + a, saturation * lab[2] + b


def grade_low_key(lab: Lab, rng: Generator) -> Lab:
    lightness = _apply_tone_curve(
        lab[0], target_median=rng.uniform(0.17, 0.25), contrast=0.2, black=0.03, white=rng.uniform(0.8, 0.95)
    )
    a, b = _compute_tint(lightness, rng.choice([60, 215, 260]), rng.uniform(0, 5))
    saturation = rng.uniform(0.65, 0.95)
    return lightness, saturation * lab[1] + a, saturation * lab[2] + b


# Keyed by the tag that a result must have: the grade, and the number of styles to generate.
GRADES: dict[str, tuple[Callable[[Lab, Generator], Lab], int]] = {
    "black-and-white": (grade_black_and_white, 24),
    "sepia": (grade_sepia, 20),
    "matte": (grade_matte, 60),
    "teal-and-orange": (grade_teal_and_orange, 40),
    "warm-portrait": (grade_warm_portrait, 40),
    "high-key": (grade_high_key, 36),
    "low-key": (grade_low_key, 36),
}
