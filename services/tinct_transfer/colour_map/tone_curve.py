"""The parametric tone curve (Lee et al., Eq. 4)."""

import numpy as np
from numpy.typing import NDArray


def evaluate_tone_curve(lightness: NDArray[np.floating], parameters: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the output L, (..., n) in 0..1, for `lightness` of shape (n,) in 0..1.

    `parameters` is (..., 2): the midpoint m in 0..1 and the width δ > 0. The curve is monotonic, maps 0 to 0 and
    1 to 1, and approaches the identity as δ grows.

    >>> evaluate_tone_curve(np.array([0, 0.25, 0.5, 1]), np.array([0.5, 0.25])).round(3).tolist()
    [0.0, 0.145, 0.5, 1.0]
    """
    midpoint, width = parameters[..., :1], parameters[..., 1:]
    lower_angle = np.arctan(midpoint / width)
    upper_angle = np.arctan((1 - midpoint) / width)
    return np.asarray((lower_angle + np.arctan((lightness - midpoint) / width)) / (lower_angle + upper_angle))
