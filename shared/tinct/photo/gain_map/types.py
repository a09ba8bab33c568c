"""A gain map and its parameters (ISO 21496-1), for a base image in standard dynamic range."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_STOPS = 16  # of any gain or headroom; PQ spans under 6 stops above reference white
MAX_GAMMA = 100


class ChannelParameters(NamedTuple):
    """A sample s in 0..1 means a gain of `min_stops` + s^(1 / `gamma`) × (`max_stops` − `min_stops`) stops."""

    min_stops: float
    max_stops: float
    gamma: float = 1.0
    sdr_offset: float = 0.0  # added to linear light before the gain is applied
    hdr_offset: float = 0.0  # subtracted afterwards


@dataclass(frozen=True)
class GainMapParameters:
    """How a gain map is applied. Construction raises ValueError for values that no display could apply."""

    channels: tuple[ChannelParameters, ...]  # one, or three for red, green and blue
    min_headroom_stops: float  # a display with this headroom or less applies no gain
    max_headroom_stops: float  # a display with this headroom or more applies all of it

    def __post_init__(self) -> None:
        is_valid = 0 <= self.min_headroom_stops < self.max_headroom_stops <= MAX_STOPS and all(
            -MAX_STOPS <= channel.min_stops <= channel.max_stops <= MAX_STOPS
            and 1 / MAX_GAMMA <= channel.gamma <= MAX_GAMMA
            and math.hypot(channel.sdr_offset, channel.hdr_offset) <= 1
            for channel in self.channels
        )
        if not is_valid or len(self.channels) not in {1, 3}:
            raise ValueError(f"the gain map parameters are out of range, or the base image is HDR: {self}")


@dataclass(frozen=True)
class GainMap:
    """An upright gain map that covers the whole photo. It stays compressed, because most looks do not change it."""

    jpeg: bytes = field(repr=False)  # a single scan, with no metadata
    is_grey: bool
    parameters: GainMapParameters
