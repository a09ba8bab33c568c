"""Measures of dullness and banding, independent of the product's code. L is in 0..100."""

import numpy as np
from skimage.color import rgb2lab

MIN_CONTRAST_RATIO, MIN_SPREAD_RATIO = 0.92, 0.85
VISIBLE_STEP_DELTA_E = 2.3  # a just-noticeable difference
SKY_FRACTION = 0.4  # of the photo's height
SKY_GRADIENTS = {  # 8-bit sRGB at the left and at the right
    "clear": ((70, 120, 200), (170, 200, 235)),
    "overcast": ((175, 180, 190), (225, 225, 228)),
    "dusk": ((25, 35, 75), (95, 100, 150)),
    "sunset": ((110, 130, 180), (245, 170, 110)),
}


def is_duller(input_lab, output_lab):
    """Return whether the (n, 3) `output_lab` has lost contrast or colour spread against `input_lab`."""
    before, after = input_lab.std(axis=0), output_lab.std(axis=0)
    return bool(
        after[0] < MIN_CONTRAST_RATIO * before[0] or np.hypot(*after[1:]) < MIN_SPREAD_RATIO * np.hypot(*before[1:])
    )


def paste_sky(rgb, name):
    """Return a copy of `rgb` whose top rows are the noise-free horizontal gradient `name`."""
    result = rgb.copy()
    result[: int(SKY_FRACTION * len(rgb))] = np.linspace(*SKY_GRADIENTS[name], rgb.shape[1]).round()
    return result


def measure_largest_step(rgb):
    """Return the largest ΔE76 between adjacent pixels in the top row of `rgb`."""
    return float(np.linalg.norm(np.diff(rgb2lab(rgb[:1])[0], axis=0), axis=1).max())
