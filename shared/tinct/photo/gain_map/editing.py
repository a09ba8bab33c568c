"""Decoding a gain map to stops and encoding it again."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, JpegImagePlugin

from tinct.photo.gain_map.types import GainMap, GainMapParameters
from tinct.photo.resize import fit_size
from tinct.runtime.array_types import Floats, Pixels

JPEG_QUALITY = 92  # an error of one level is about 1% of the light
MAX_EDITED_EDGE_PX = 2048  # bounds the floating-point copies; phones store a half or a quarter of the photo's size
_LUMINANCE_WEIGHTS = np.array([0.2126, 0.7152, 0.0722], np.float32)


def encode_samples(image: Image.Image, parameters: GainMapParameters) -> GainMap:
    """Return the gain map whose samples are `image`, in mode L or RGBX."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=JPEG_QUALITY, comment=b"")
    return GainMap(file.getvalue(), image.mode == "L", parameters)


def decode_stops(gain_map: GainMap) -> Floats:
    """Return the gains in stops, (h, w, 1) or (h, w, 3), with no edge over MAX_EDITED_EDGE_PX."""
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(gain_map.jpeg))
    size = fit_size(image.size, MAX_EDITED_EDGE_PX)
    image.draft(None, size)
    samples: Pixels = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BOX)))
    channels, levels = gain_map.parameters.channels, np.arange(256, dtype=np.float32) / 255
    tables = [one.min_stops + levels ** (1 / one.gamma) * (one.max_stops - one.min_stops) for one in channels]
    channel_count = max(len(tables), samples.shape[2])
    return np.dstack([tables[i % len(tables)][samples[..., i % samples.shape[2]]] for i in range(channel_count)])


def encode_stops(stops: Floats, parameters: GainMapParameters) -> GainMap:
    """Return a gain map of `stops`, (h, w, 1) or (h, w, 3), with the headroom and the offsets of `parameters`."""
    low = min(0, *(channel.min_stops for channel in parameters.channels))
    high = max(low + 1e-3, 0, *(channel.max_stops for channel in parameters.channels))
    samples = np.rint((stops - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
    channel = parameters.channels[0]._replace(min_stops=low, max_stops=high, gamma=1.0)
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    return encode_samples(image, replace(parameters, channels=(channel,)))


def remove_colour(gain_map: GainMap) -> GainMap:
    """Return `gain_map` with one gain for all channels, so that it cannot add colour to a monochrome image."""
    if gain_map.is_grey and len(gain_map.parameters.channels) == 1:
        return gain_map
    return encode_stops((decode_stops(gain_map) * _LUMINANCE_WEIGHTS).sum(axis=2, keepdims=True), gain_map.parameters)
