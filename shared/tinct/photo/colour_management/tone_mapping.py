"""Tone mapping of PQ and HLG pixels (ITU-R BT.2100) to standard dynamic range."""

import functools

import numpy as np

from tinct.photo.colour_management.source_space import CURVE_INPUTS, get_srgb_space
from tinct.runtime.array_types import Floats, Samples
from tinct.runtime.thread_pool import process_row_bands

PQ_TRANSFER, HLG_TRANSFER = 16, 18  # code points of ITU-T H.273
REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
PQ_PEAK_NITS, HLG_PEAK_NITS = 10_000, 1000
HLG_SYSTEM_GAMMA = 1.2  # at HLG_PEAK_NITS

_PQ_M1, _PQ_M2, _PQ_C1, _PQ_C2, _PQ_C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073


def tone_map_pixels(pixels: Samples, transfer: int) -> None:
    """Convert (H, W, 4) `pixels` in place from the HDR `transfer` to the sRGB curve. The primaries do not change."""
    from tinct.photo.colour_management.source_kernels import compress_highlights  # deferred: it imports numba

    white = int(np.iinfo(pixels.dtype).max)
    tables = *_build_light_tables(transfer, white), get_srgb_space().inverse_curve
    process_row_bands(lambda rows: compress_highlights(pixels[rows].reshape(-1), *tables, white), *pixels.shape[:2])


@functools.cache
def _build_light_tables(transfer: int, white: int) -> tuple[Floats, Floats]:
    """Return the linear light, 0 to 1, of each level, and the gain to display light as a curve of luminance."""
    signal = np.arange(white + 1) / white
    if transfer == PQ_TRANSFER:
        root = signal ** (1 / _PQ_M2)
        light = (np.maximum(root - _PQ_C1, 0) / (_PQ_C2 - _PQ_C3 * root)) ** (1 / _PQ_M1)
        nits = np.full(2, float(PQ_PEAK_NITS))
    else:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12)
        nits = HLG_PEAK_NITS * CURVE_INPUTS ** (HLG_SYSTEM_GAMMA - 1)
    return light.astype(np.float32), (nits / REFERENCE_WHITE_NITS).astype(np.float32)
