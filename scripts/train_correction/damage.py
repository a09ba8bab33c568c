"""Random damage, and the network outputs that undo it."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tinct.imaging.colour_conversion import LINEAR_FROM_BYTE, decode_srgb
from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_kernel
from tinct_transfer.colour_map.correction import LUMINANCE_WEIGHTS, PARAMETER_RANGES

# Underexposure, overexposure, a cast and a veil, in the order of the network's logits. Many examples are undamaged,
# which teaches the gates that a dark or colourful photo is often intended.
DAMAGE_PROBABILITIES = {
    (False, False, False, False): 0.27,
    (True, False, False, False): 0.14,
    (False, True, False, False): 0.08,
    (False, False, True, False): 0.32,
    (False, False, False, True): 0.09,
    (True, False, True, False): 0.06,
    (False, True, True, False): 0.01,
    (False, False, True, True): 0.02,
    (True, False, False, True): 0.01,
}
UNDEREXPOSURE_STOPS = (0.7, 2.6)
OVEREXPOSURE_STOPS = (0.9, 3.0)
EDITOR_CAST_STOPS = (0.5, 1.0, 2.1)  # the minimum, mode and maximum of red against blue
CAMERA_CAST_STOPS = (0.5, 1.0, 2.2)  # the same in sensor RGB; the conversion to sRGB enlarges them
TINT_DEVIATION_STOPS = 0.1  # across the warm-cool axis
FLUORESCENT_PROBABILITY = 0.06  # of a cast that is mainly green or magenta
FLUORESCENT_STOPS = (0.35, 0.7)
VEIL_LEVELS = (0.025, 0.25)  # linear light
# Every example without the corresponding damage varies by these standard deviations, which are a matter of taste.
TOLERATED_EXPOSURE_STOPS, TOLERATED_WARMTH_STOPS, TOLERATED_TINT_STOPS = 0.15, 0.14, 0.05
SATURATION_RANGE = (0.8, 1.25)  # Varying it keeps the network from memorizing photos.
# An editor's damage is a linear gain in sRGB. A camera's is a gain in sensor RGB under a tone curve, which leaves
# lamps and clipped skies white.
CAMERA_PROBABILITY = 0.5
SHOULDER_STRENGTHS = (0.5, 0.995, 0.995)  # the minimum, mode and maximum; 0 is a linear response
MAX_SENSOR_CROSSTALK = 0.4  # the fraction of each sensor channel that responds to all three primaries
REFERENCE_GREY = 0.15  # the linear level at which the correction should be exact
ENCODING_TABLE_SIZE = 8192  # under half an 8-bit level for each entry, even at black


@dataclass(frozen=True)
class Damage:
    """A colour matrix applied under a tone curve, followed by a veil."""

    kinds: tuple[bool, ...]  # a key of DAMAGE_PROBABILITIES
    matrix: Floats  # (3, 3)
    shoulder_strength: float
    veil_level: float


def sample_damage(generator: np.random.Generator) -> Damage:
    """Return one random damage."""
    index = np.searchsorted(np.cumsum(list(DAMAGE_PROBABILITIES.values())[:-1]), generator.random())
    kinds = is_underexposed, is_overexposed, has_cast, has_veil = list(DAMAGE_PROBABILITIES)[index]
    is_camera = generator.random() < CAMERA_PROBABILITY
    if not has_cast:
        warmth, tint = generator.normal(0, (TOLERATED_WARMTH_STOPS, TOLERATED_TINT_STOPS))
    else:
        warmth, tint = _sample_cast(generator, CAMERA_CAST_STOPS if is_camera else EDITOR_CAST_STOPS)
    if is_underexposed:
        exposure_stops = -generator.uniform(*UNDEREXPOSURE_STOPS)
    elif is_overexposed:
        exposure_stops = generator.uniform(*OVEREXPOSURE_STOPS)
    else:
        exposure_stops = generator.normal(0, TOLERATED_EXPOSURE_STOPS)
    gains = np.exp2([warmth / 2, tint, -warmth / 2])
    gains *= 2**exposure_stops / (gains @ LUMINANCE_WEIGHTS)
    sensor_saturation = 1 - generator.uniform(0, MAX_SENSOR_CROSSTALK) if is_camera else 1.0
    to_sensor = _create_saturation_matrix(sensor_saturation * generator.uniform(*SATURATION_RANGE))
    matrix = _create_saturation_matrix(1 / sensor_saturation) * gains @ to_sensor
    shoulder_strength = generator.triangular(*SHOULDER_STRENGTHS) if is_camera or is_overexposed else 0.0
    return Damage(kinds, matrix.astype(f32), shoulder_strength, generator.uniform(*VEIL_LEVELS) if has_veil else 0.0)


def apply_damage(damage: Damage, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a damaged copy of an (h, w, 3) sRGB `image`."""
    strength, veil_level = f32(damage.shoulder_strength), f32(damage.veil_level)
    radiance_table = np.asarray(LINEAR_FROM_BYTE / (1 - strength * LINEAR_FROM_BYTE), f32)
    pixels = image.reshape(-1, 3)
    damaged = _map_pixels(pixels, radiance_table, damage.matrix, strength, veil_level, _create_encoding_table())
    return damaged.reshape(image.shape)


def compute_targets(damage: Damage, black_level: float) -> list[float]:
    """Return the network outputs, in the order of `Output`, that undo `damage` at REFERENCE_GREY.

    `black_level` is that of the damaged image, in linear light.
    """
    strength = damage.shoulder_strength
    radiance = np.maximum(damage.matrix.sum(axis=1), 1e-3) * REFERENCE_GREY / (1 - strength * REFERENCE_GREY)
    grey = radiance / (1 + strength * radiance)
    red_stops, blue_stops = np.log2((grey[1] / grey[::2]).clip(*PARAMETER_RANGES["red_gain"]))
    level = min(float(grey @ LUMINANCE_WEIGHTS), 0.99)
    # Darkening uses the rational curve, which multiplies the odds of a level.
    darkening_stops = np.log2(level / (1 - level) * (1 - REFERENCE_GREY) / REFERENCE_GREY)
    veil_fraction = min(damage.veil_level / black_level, 1.0) if black_level else 0.0
    return [*damage.kinds, np.log2(REFERENCE_GREY / level), darkening_stops, red_stops, blue_stops, veil_fraction]


def _sample_cast(generator: np.random.Generator, warmth_stops: tuple[float, float, float]) -> tuple[float, float]:
    """Return the stops of red against blue, and of green against both."""
    sign = 1 if generator.random() < 0.5 else -1
    if generator.random() < FLUORESCENT_PROBABILITY:
        return generator.normal(0, warmth_stops[0]), sign * generator.uniform(*FLUORESCENT_STOPS)
    return sign * generator.triangular(*warmth_stops), generator.normal(0, TINT_DEVIATION_STOPS)


def _create_saturation_matrix(saturation: float) -> NDArray[np.float64]:
    """Return the (3, 3) matrix that scales a colour's difference from the grey of its luminance."""
    return np.asarray(saturation * np.eye(3) + (1 - saturation) * np.array(LUMINANCE_WEIGHTS))


@functools.cache
def _create_encoding_table() -> NDArray[np.uint8]:
    """Return the nearest sRGB byte to each of ENCODING_TABLE_SIZE evenly spaced linear levels."""
    boundaries = decode_srgb((np.arange(255) + 0.5) / 255)
    return np.searchsorted(boundaries, np.linspace(0, 1, ENCODING_TABLE_SIZE)).astype(np.uint8)


@compile_kernel
def _map_pixels(
    pixels: NDArray[np.uint8],
    radiance_table: Floats,
    matrix: Floats,
    strength: np.float32,
    veil_level: np.float32,
    encoding_table: NDArray[np.uint8],
) -> NDArray[np.uint8]:
    """Return (n, 3) `pixels` after the inverse tone curve, the matrix, the tone curve, clipping and the veil."""
    mapped = np.empty_like(pixels)
    for index in range(len(pixels)):
        red = radiance_table[pixels[index, 0]]
        green = radiance_table[pixels[index, 1]]
        blue = radiance_table[pixels[index, 2]]
        for channel in range(3):
            radiance = max(matrix[channel, 0] * red + matrix[channel, 1] * green + matrix[channel, 2] * blue, f32(0))
            level = min(radiance / (f32(1) + strength * radiance), f32(1))
            level += veil_level * (f32(1) - level)
            mapped[index, channel] = encoding_table[int(level * f32(ENCODING_TABLE_SIZE - 1) + f32(0.5))]
    return mapped
