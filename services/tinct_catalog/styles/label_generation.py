"""Generates the tags of a style from its statistics."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tinct.imaging.style_statistics import StyleStatistics

MIN_CAST_CHROMA = 5.0  # CIELab chroma of the mean colour from which a cast is visible


@dataclass(frozen=True)
class StyleDescriptor:
    """Perceptual summary of a style. Lightness is in [0, 1], chroma in CIELab units, and hues in degrees."""

    mean_lightness: float
    contrast: float  # standard deviation of lightness
    black_point: float
    white_point: float
    cast_chroma: float  # chroma of the mean colour
    hue: float  # of the mean colour
    major_deviation: float  # standard deviation of (a, b) along its major axis
    minor_deviation: float  # and along its minor axis
    major_axis_hue: float  # 0 to 180

    @classmethod
    def from_statistics(cls, style: StyleStatistics) -> Self:
        """Return the descriptor of one style, which has no leading axes."""
        black_point, white_point = style.levels.tolist()
        lightness = black_point + style.luminance * (white_point - black_point)
        variances, axes = np.linalg.eigh(style.covariance)
        minor_deviation, major_deviation = np.sqrt(variances.clip(0)).tolist()
        cast_chroma, hue, major_axis_hue = (
            math.hypot(*style.mean),
            _compute_hue(*style.mean),
            _compute_hue(*axes[:, 1]) % 180,
        )
        return cls(
            lightness.mean(),
            lightness.std(),
            black_point,
            white_point,
            cast_chroma,
            hue,
            major_deviation,
            minor_deviation,
            major_axis_hue,
        )

    @property
    def chroma_spread(self) -> float:
        """The RMS distance of (a, b) from its mean."""
        return math.hypot(self.major_deviation, self.minor_deviation)

    @property
    def rms_chroma(self) -> float:
        """The RMS distance of (a, b) from the neutral axis."""
        return math.hypot(self.cast_chroma, self.chroma_spread)


def _compute_hue(a: float, b: float) -> float:
    return math.degrees(math.atan2(b, a)) % 360


def generate_tags(style: StyleStatistics) -> tuple[str, ...]:
    """Return the tags of `style`. Each condition is the definition of its tag; docs/catalogs.md lists them."""
    descriptor = StyleDescriptor.from_statistics(style)
    is_monochrome = descriptor.minor_deviation < 1 and descriptor.major_deviation < 6
    is_grey = is_monochrome and descriptor.cast_chroma < 3
    is_sepia = is_monochrome and descriptor.cast_chroma >= MIN_CAST_CHROMA and 55 <= descriptor.hue <= 100
    is_complementary = descriptor.major_deviation > max(
        10, 2.5 * descriptor.minor_deviation, 1.6 * descriptor.cast_chroma
    )
    conditions = {
        "black-and-white": is_grey,
        "sepia": is_sepia,
        "toned": is_monochrome and not is_grey and not is_sepia,
        "teal-and-orange": is_complementary and 35 <= descriptor.major_axis_hue <= 68,
        "warm-portrait": not is_monochrome
        and 42 <= descriptor.hue <= 75
        and 35 <= descriptor.major_axis_hue <= 78
        and 9 <= descriptor.cast_chroma <= 24
        and descriptor.chroma_spread < 17
        and 0.35 < descriptor.mean_lightness < 0.75,
        "matte": descriptor.black_point > 0.11
        and descriptor.white_point - descriptor.black_point > 0.5
        and descriptor.mean_lightness < 0.68,
        "high-key": descriptor.mean_lightness >= 0.68,
        "low-key": descriptor.mean_lightness <= 0.26,
        "warm": descriptor.cast_chroma >= MIN_CAST_CHROMA and 20 <= descriptor.hue <= 100,
        "cool": descriptor.cast_chroma >= MIN_CAST_CHROMA and 180 <= descriptor.hue <= 300,
        "vivid": descriptor.rms_chroma > 30,
        "muted": not is_monochrome and descriptor.rms_chroma < 13,
        "contrasty": descriptor.contrast > 0.27,
        "soft": descriptor.contrast < 0.16,
    }
    return tuple(tag for tag, is_met in conditions.items() if is_met) or ("balanced",)
