"""The correction that precedes a style: haze removal, white balance, exposure and a shadow lift.

Stored recipes depend on every formula and constant in this module, so a change needs a new recipe version.

Each channel passes through its own curve. Every stage of that curve is strictly increasing, has a continuous
derivative, and maps 0 to 0 and 1 to 1. No stage clips, and a clipped white stays white.
"""

from dataclasses import dataclass

import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_inline, compile_kernel
from tinct.runtime.kernel_maths import clamp_value

PARAMETER_RANGES = {
    "black_offset": (0.0, 0.3),
    "red_gain": (0.25, 4.0),
    "blue_gain": (0.25, 4.0),
    "exposure_stops": (-2.0, 3.0),
    "shadow_lift_stops": (0.0, 2.0),
}
LUMINANCE_WEIGHTS = (0.2126, 0.7152, 0.0722)  # ITU-R BT.709
TOE_WIDTH = 0.15  # As a fraction of `black_offset`. A narrower toe falls between two nodes of a 33-node table.
SHOULDER_START = 0.6  # Linear light (L = 0.82). Gains are exact below it, which covers all but the lightest skin.


@dataclass(frozen=True)
class Correction:
    """The parameters of one correction, in order of application. The defaults are the identity.

    Attributes:
        black_offset: The veil to subtract, in linear light, 0 to 0.3.
        red_gain: The white-balance gain of red relative to green, 0.25 to 4.
        blue_gain: The same for blue. The three gains are normalized to preserve the luminance of grey.
        exposure_stops: The base-2 logarithm of the exposure gain, -2 to 3.
        shadow_lift_stops: The base-2 logarithm of a gain at black that falls to 1 at white, 0 to 2.

    Raises:
        ValueError: A parameter is NaN or outside `PARAMETER_RANGES`.
    """

    black_offset: float = 0.0
    red_gain: float = 1.0
    blue_gain: float = 1.0
    exposure_stops: float = 0.0
    shadow_lift_stops: float = 0.0

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in PARAMETER_RANGES.items():
            value = getattr(self, name)
            if not minimum <= value <= maximum:
                raise ValueError(f"{name} is {value}; expected a value from {minimum} to {maximum}")

    @property
    def is_identity(self) -> bool:
        """Whether every parameter has its neutral value."""
        return self == Correction()


def apply_correction(correction: Correction, linear_rgb: Floats) -> Floats:
    """Return a corrected copy of `linear_rgb`, a (3, n) float32 array of linear sRGB in 0..1.

    The identity returns the same values bit for bit. Any other correction clamps its input and output to 0..1.
    """
    if linear_rgb.ndim != 2 or len(linear_rgb) != 3:
        raise ValueError(f"linear_rgb has shape {linear_rgb.shape}; expected (3, n)")
    corrected = np.array(linear_rgb, f32, order="C")
    if correction.is_identity:
        return corrected
    balance = correction.red_gain, 1.0, correction.blue_gain
    grey_luminance = sum(gain * weight for gain, weight in zip(balance, LUMINANCE_WEIGHTS, strict=True))
    linear_gain = 2 ** max(correction.exposure_stops, 0) / grey_luminance
    # Overexposure has been through the camera's shoulder. The rational curve expands it; a linear gain would not.
    rational_gain = 2 ** (min(correction.exposure_stops, 0) + correction.shadow_lift_stops)
    for channel, gain in zip(corrected, balance, strict=True):
        _correct_channel(channel, f32(correction.black_offset), f32(gain * linear_gain), f32(rational_gain))
    return corrected


@compile_inline
def _subtract_offset(value: np.float32, offset: np.float32) -> np.float32:
    """Return a hyperbola that approximates 2 * max(value - offset, 0), and equals it where `offset` is 0."""
    excess, width = value - offset, f32(TOE_WIDTH) * offset
    return f32(excess + np.sqrt(excess * excess + width * width))


@compile_inline
def _apply_linear_gain(value: np.float32, gain: np.float32) -> np.float32:
    """Return `value * gain` below `SHOULDER_START`, and above it a curve that ends at (1, 1)."""
    start, span = f32(SHOULDER_START), f32(1 - SHOULDER_START)
    if gain < f32(1):
        position = max(value - start, f32(0)) / span
        return gain * value + (f32(1) - gain) * position * position
    excess = max(gain * value - start, f32(0))
    compression = f32(1) / span - f32(1) / (gain - start)
    return min(gain * value, start) + excess / (f32(1) + compression * excess)


@compile_kernel
def _correct_channel(values: Floats, offset: np.float32, linear_gain: np.float32, rational_gain: np.float32) -> None:
    """Correct the (n,) linear `values` of one channel in place."""
    black = _subtract_offset(f32(0), offset)
    scale = f32(1) / (_subtract_offset(f32(1), offset) - black)
    for index in range(len(values)):
        source = values[index]
        value = _apply_linear_gain((_subtract_offset(clamp_value(source, 0, 1), offset) - black) * scale, linear_gain)
        value = clamp_value(rational_gain * value / (f32(1) + (rational_gain - f32(1)) * value), 0, 1)
        # Rounding must not move the end points.
        values[index] = f32(1) if source >= f32(1) else f32(0) if source <= f32(0) else value
