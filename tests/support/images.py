"""Test photos, and image comparison functions that are independent of the product's code.

From scikit-image: astronaut and rocket (NASA and SpaceX, public domain), coffee (Rachel Michetti, CC0) and chelsea
(Stéfan van der Walt, CC0). From Matplotlib: Grace Hopper (US Navy, public domain).
"""

import io

import numpy as np
from matplotlib import cbook
from PIL import Image
from skimage.color import rgb2lab
from skimage.data import astronaut, chelsea, coffee, rocket

__all__ = ["astronaut", "chelsea", "coffee", "rocket"]  # re-exported from scikit-image


def load_grace_hopper():
    return np.asarray(Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))


def encode_image(pixels, format="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format, **{"quality": 92, **options})
    return buffer.getvalue()


def decode_image(data, mode="RGB"):
    return np.asarray(Image.open(io.BytesIO(data)).convert(mode))


def convert_to_lab(image):
    """Return the CIELab, with L in 0..100, of `image`: RGB pixels or encoded bytes."""
    return rgb2lab(decode_image(image) if isinstance(image, bytes) else image)


def compute_delta_e(first, second):
    """Return the mean ΔE76 between two images of the same size."""
    return np.linalg.norm(convert_to_lab(first) - convert_to_lab(second), axis=-1).mean()
