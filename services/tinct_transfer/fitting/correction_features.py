"""The input of the correction network: tone and chromaticity statistics of a small image.

The weights depend on every formula and constant in this module. After a change, run `scripts.train_correction`.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_conversion import LINEAR_FROM_BYTE
from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value

IMAGE_SIDE = 80  # Pixels. Training photos have a short side of 128 px, which leaves a margin for random crops.
QUANTILES = np.array([0.0003, 0.002, 0.01, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 0.99, 0.998, 0.9997])
TONE_CHANNEL_COUNT = 6  # red, green, blue, their minimum, their maximum, and luma
MINIMUM_CHANNEL, LUMA_CHANNEL = 3, 5
BLACK_QUANTILE_INDEX = 2  # 1%; JPEG ringing sets the lower quantiles
WARMTH_BIN_COUNT, TINT_BIN_COUNT = 13, 7  # Odd, so that neutral is a bin centre. Illuminants vary most in warmth.
TINT_SCALE = 2.5  # spreads the tint of natural surfaces over -1..1
PIXEL_NOISE_FLOOR = 0.002  # Linear light, about 7 of 255. Darker pixels tend to neutral.
EDGE_NOISE_FLOOR = 0.001  # the same for the sum of a pixel's two differences from its neighbours
BAND_COUNT = 7  # of luma, from the photo's darkest level to its lightest
GRID_ROW_COUNT, GRID_COLUMN_COUNT = 3, 2  # top to bottom; centre and sides, so that mirroring changes nothing
MOMENT_COUNT = 6  # see `_accumulate_moments`
REGULARIZER_PIXELS = 4.0  # added to the weight of a band, so that the means of an empty band are continuous


def resize_for_features(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return (h, w, channels) `pixels` averaged to (IMAGE_SIDE, IMAGE_SIDE, channels), whatever their aspect ratio."""
    return np.asarray(cv2.resize(pixels, (IMAGE_SIDE, IMAGE_SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def compute_features(image: NDArray[np.uint8]) -> tuple[Floats, float]:
    """Return the feature vector of an (IMAGE_SIDE, IMAGE_SIDE, 3) sRGB `image`, and its black level in linear light."""
    quantiles = _compute_tone_quantiles(image, QUANTILES)
    luma = quantiles[LUMA_CHANNEL]
    histograms, moments = _compute_colour_statistics(image, LINEAR_FROM_BYTE, luma[0], luma[-1])
    # Differences between channels carry the cast, and would be too small a part of the quantiles to learn quickly.
    parts = quantiles[3:], quantiles[0] - quantiles[2], 2 * quantiles[1] - quantiles[0] - quantiles[2]
    black_level = LINEAR_FROM_BYTE[round(quantiles[MINIMUM_CHANNEL, BLACK_QUANTILE_INDEX] * 255)]
    return np.concatenate([*parts, histograms, moments], axis=None), float(black_level)


@compile_inline
def _compute_luma(red: int, green: int, blue: int) -> int:
    """Return the BT.601 luma, 0..255. JPEG stores it at full resolution, so it varies least with quality."""
    return (77 * red + 150 * green + 29 * blue + 128) >> 8


@compile_kernel
def _compute_tone_quantiles(image: NDArray[np.uint8], quantiles: NDArray[np.float64]) -> Floats:
    """Return the sRGB levels in 0..1, (TONE_CHANNEL_COUNT, len(quantiles)), at the ascending `quantiles`."""
    counts = np.zeros((TONE_CHANNEL_COUNT, 256), np.int32)
    pixels = image.reshape(-1, 3)
    for index in range(len(pixels)):
        red, green, blue = pixels[index, 0], pixels[index, 1], pixels[index, 2]
        counts[0, red] += 1
        counts[1, green] += 1
        counts[2, blue] += 1
        counts[3, min(red, green, blue)] += 1
        counts[4, max(red, green, blue)] += 1
        counts[5, _compute_luma(red, green, blue)] += 1
    levels = np.empty((TONE_CHANNEL_COUNT, len(quantiles)), f32)
    for channel in range(TONE_CHANNEL_COUNT):
        level, cumulative_count = 0, counts[channel, 0]
        for index in range(len(quantiles)):
            while cumulative_count < quantiles[index] * len(pixels):
                level += 1
                cumulative_count += counts[channel, level]
            levels[channel, index] = level / 255
    return levels


@compile_inline
def _compute_chromaticity(
    red: np.float32, green: np.float32, blue: np.float32, noise_floor: np.float32
) -> tuple[np.float32, np.float32]:
    """Return warmth (red against blue) and tint (green against both), each in -1..1 and independent of exposure."""
    red, green, blue = red + noise_floor, green + noise_floor, blue + noise_floor
    magenta = np.sqrt(red * blue)
    return (red - blue) / (red + blue), clamp_value(f32(TINT_SCALE) * (green - magenta) / (green + magenta), -1, 1)


@compile_inline
def _accumulate_histogram(
    histograms: Floats, index: int, warmth: np.float32, tint: np.float32, weight: np.float32
) -> None:
    """Add `weight` to the four nearest bins of `histograms[index]`, bilinearly."""
    y, x = (warmth + f32(1)) * f32((WARMTH_BIN_COUNT - 1) / 2), (tint + f32(1)) * f32((TINT_BIN_COUNT - 1) / 2)
    row, column = min(int(y), WARMTH_BIN_COUNT - 2), min(int(x), TINT_BIN_COUNT - 2)
    lower, right = weight * (y - f32(row)), x - f32(column)
    upper, left = weight - lower, f32(1) - right
    histograms[index, row, column] += upper * left
    histograms[index, row, column + 1] += upper * right
    histograms[index, row + 1, column] += lower * left
    histograms[index, row + 1, column + 1] += lower * right


@compile_inline
def _accumulate_moments(
    moments: Floats,
    index: int,
    weight: np.float32,
    values: tuple[np.float32, np.float32, np.float32, np.float32],
) -> None:
    """Add `weight`, and the weighted `values` (luma, gradient, warmth, tint) and squared warmth, to one row."""
    luma, gradient, warmth, tint = values
    moments[index, 0] += weight
    moments[index, 1] += weight * luma
    moments[index, 2] += weight * gradient
    moments[index, 3] += weight * warmth
    moments[index, 4] += weight * tint
    moments[index, 5] += weight * warmth * warmth


@compile_kernel
def _compute_colour_statistics(
    image: NDArray[np.uint8], linear_table: Floats, min_luma: np.float32, max_luma: np.float32
) -> tuple[Floats, Floats]:
    """Return three chromaticity histograms, and the moments of each luma band and grid cell.

    The histograms are of all pixels, of the light pixels, and of the edges (Barron, "Convolutional Color Constancy").
    """
    histograms = np.zeros((3, WARMTH_BIN_COUNT, TINT_BIN_COUNT), f32)
    moments = np.zeros((BAND_COUNT + GRID_ROW_COUNT * GRID_COLUMN_COUNT, MOMENT_COUNT), f32)
    luma_scale = f32(1) / max(max_luma - min_luma, f32(1 / 255))
    side = IMAGE_SIDE - 1
    for y in range(side):
        # Alternate pixels: the differences still read every pixel, at half the cost.
        for x in range(y & 1, side, 2):
            red, green, blue = (
                linear_table[image[y, x, 0]],
                linear_table[image[y, x, 1]],
                linear_table[image[y, x, 2]],
            )
            red_edge = abs(red - linear_table[image[y, x + 1, 0]]) + abs(red - linear_table[image[y + 1, x, 0]])
            green_edge = abs(green - linear_table[image[y, x + 1, 1]]) + abs(green - linear_table[image[y + 1, x, 1]])
            blue_edge = abs(blue - linear_table[image[y, x + 1, 2]]) + abs(blue - linear_table[image[y + 1, x, 2]])
            luma = f32(_compute_luma(image[y, x, 0], image[y, x, 1], image[y, x, 2])) * f32(1 / 255)
            relative_luma = clamp_value((luma - min_luma) * luma_scale, 0, 1)
            gradient = np.sqrt(red_edge + green_edge + blue_edge)

            warmth, tint = _compute_chromaticity(red_edge, green_edge, blue_edge, f32(EDGE_NOISE_FLOOR))
            _accumulate_histogram(histograms, 2, warmth, tint, gradient)
            warmth, tint = _compute_chromaticity(red, green, blue, f32(PIXEL_NOISE_FLOOR))
            _accumulate_histogram(histograms, 0, warmth, tint, f32(1))
            _accumulate_histogram(histograms, 1, warmth, tint, relative_luma**4)

            values = luma, gradient, warmth, tint
            position = relative_luma * f32(BAND_COUNT - 1)
            band = min(int(position), BAND_COUNT - 2)
            _accumulate_moments(moments, band, f32(band + 1) - position, values)
            _accumulate_moments(moments, band + 1, position - f32(band), values)
            is_centre = side // 4 < x < side - side // 4
            cell = y * GRID_ROW_COUNT // side * GRID_COLUMN_COUNT + is_centre
            _accumulate_moments(moments, BAND_COUNT + cell, f32(1), values)
    _normalize_statistics(histograms.reshape(3, -1), moments)
    return histograms, moments


@compile_inline
def _normalize_statistics(histograms: Floats, moments: Floats) -> None:
    """Convert sums, in place, to roots of shares (which emphasize rare colours), means and standard deviations."""
    for histogram in histograms:
        total = f32(REGULARIZER_PIXELS)
        for count in histogram:  # with `sum`, loading the cached kernel would import numba's array maths and SciPy
            total += count
        for index in range(len(histogram)):
            histogram[index] = np.sqrt(max(histogram[index], f32(0)) / total)
    for row in moments:
        for index in range(1, MOMENT_COUNT):
            row[index] /= row[0] + f32(REGULARIZER_PIXELS)
        row[0] = np.sqrt(max(row[0], f32(0))) / f32(IMAGE_SIDE)
        row[5] = np.sqrt(max(row[5] - row[3] * row[3], f32(0)))
