"""Scalar functions for use inside kernels."""

import numpy as np

from tinct.runtime.array_types import f32
from tinct.runtime.jit import compile_inline


@compile_inline
def clamp_value(x: np.float32, low: float, high: float) -> np.float32:
    """Return `x` limited to the range `low` to `high`."""
    return min(max(x, f32(low)), f32(high))


@compile_inline
def compute_smoothstep(x: np.float32, start: float, end: float) -> np.float32:
    """Return the cubic step that rises from 0 at `start` to 1 at `end`."""
    t = clamp_value((x - f32(start)) * f32(1 / (end - start)), 0, 1)
    return t * t * (f32(3) - f32(2) * t)
