"""A pool of one zeroed pixel buffer. Page faults on a new allocation add up to 50% to the decoding time."""

import weakref
from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from tinct.photo.types import Size
from tinct.runtime.array_types import Pixels, Samples

# malloc already reuses smaller buffers, and a larger one is too much memory for an idle process to retain.
POOLED_BYTE_RANGE = range(16 << 20, 128 << 20)

_pool: deque[Pixels] = deque(maxlen=1)


def allocate_pixels(size: Size, dtype: DTypeLike = np.uint8) -> Samples:
    """Return a zeroed (height, width, 4) array, from the pool if the pooled buffer has the same byte count."""
    shape, byte_count = (size[1], size[0], 4), 4 * size[0] * size[1] * np.dtype(dtype).itemsize
    with suppress(IndexError):
        if byte_count >= POOLED_BYTE_RANGE.start and (pooled := _pool.pop()).size == byte_count:
            return pooled.reshape(-1).view(dtype).reshape(shape)
    return np.zeros(shape, dtype)


def recycle_on_release(pixels: Pixels) -> Pixels:
    """Return a view of `pixels` that zeroes and pools the buffer once it and all derived views are released.

    The caller must hold the only reference to `pixels`.
    """
    if pixels.itemsize != 1 or pixels.size not in POOLED_BYTE_RANGE:
        return pixels
    view = np.frombuffer(pixels.data, np.uint8)  # a plain view's views would refer to `pixels`, and outlive it
    weakref.finalize(view, _release_pixels, pixels).atexit = False  # at exit, a daemon thread may still use them
    return view.reshape(pixels.shape)


def _release_pixels(pixels: Pixels) -> None:
    pixels.fill(0)
    _pool.append(pixels)
