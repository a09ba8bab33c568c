"""Portrait test images and regions of them. `PORTRAIT_PIXELS` is Eileen Collins, RGB of shape (330, 280, 3)."""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.support import images

STUDIO_DIRECTORY = Path(__file__).parents[2] / "examples/studio"
PORTRAIT_PIXELS = np.ascontiguousarray(images.astronaut()[:330, 84:364])

LEFT_CHEEK, RIGHT_CHEEK = np.s_[118:132, 106:120], np.s_[120:134, 160:174]
CHEEKS = np.s_[116:132, 108:172]
TEETH, HAIR, SUIT, WALL = np.s_[144:148, 132:148], np.s_[34:50, 120:160], np.s_[290:320, 10:40], np.s_[10:60, 235:275]


def resize_pixels(pixels, factor):
    image = Image.fromarray(pixels)
    return np.asarray(image.resize((round(image.width * factor), round(image.height * factor)), Image.LANCZOS))


def adjust_exposure(pixels, stops):
    """Return `pixels` with their linear light multiplied by 2 ** `stops`, which is a scalar or a map."""
    return (255 * np.minimum((pixels / 255) ** 2.2 * 2.0**stops, 1) ** (1 / 2.2)).round().astype(np.uint8)


def compute_median_lab(image, region):
    return np.median(images.convert_to_lab(image)[region].reshape(-1, 3), axis=0)
