"""Aliases of the NumPy types that Tinct computes with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Samples = NDArray[Any]  # uint8 or uint16 pixels; the maximum of the type is white
Triple = tuple[np.float32, np.float32, np.float32]  # one colour inside a kernel

f32 = np.float32  # wraps constants in kernels, where a Python float would promote the arithmetic to float64
MAX_16_BIT_LEVEL = 65535  # white, and opaque
