"""Known edits of RGB pixels, and LUT files, written independently of the product's code."""

import itertools

import numpy as np
import PyOpenColorIO as OpenColorIO
from skimage.color import hsv2rgb, rgb2hsv

from tests.support.images import convert_to_lab

# The exposure in stops, and the gains of red and blue.
CAPTURE_SETTINGS = [(-1.0, 1.2, 0.8), (0.0, 1.0, 1.0), (0.6, 0.85, 1.2), (-0.4, 0.9, 1.1)]


def split_tone(rgb):
    luma = rgb.mean(axis=-1, keepdims=True)
    return rgb + 4 * luma * (1 - luma) * (luma - 0.45) * np.array([0.3, 0.04, -0.34])


def shift_hues(rgb):
    hsv = rgb2hsv(rgb)
    hsv[..., 0] = (hsv[..., 0] + 0.045 * np.sin(2 * np.pi * hsv[..., 0] + 2)) % 1
    return hsv2rgb(hsv) ** 0.85


def cross_curves(rgb):
    contrast = rgb * rgb * (3 - 2 * rgb)
    return np.stack([contrast[..., 0], (contrast[..., 1] + rgb[..., 1]) / 2, 0.12 + 0.7 * rgb[..., 2]], axis=-1)


GRADES = [split_tone, shift_hues, cross_curves]


def quantise(rgb):
    return np.rint(255 * rgb.clip(0, 1)).astype(np.uint8)


def apply_grade(grade, pixels):
    return quantise(grade(pixels / 255))


def simulate_capture(pixels, stops, red_gain, blue_gain):
    """Return `pixels` at another exposure and white balance."""
    return quantise(((pixels / 255) ** 2.2 * 2**stops * np.array([red_gain, 1, blue_gain])) ** (1 / 2.2))


def measure_spread(images):
    """Return the mean ΔE76 between all pairs of `images`, which have equal sizes."""
    pairs = itertools.combinations(map(convert_to_lab, images), 2)
    return np.mean([np.linalg.norm(first - second, axis=-1).mean() for first, second in pairs])


def split_overlapping(pixels):
    """Return two crops of `pixels`, each of which shares half of its area with the other."""
    third = pixels.shape[1] // 3
    return np.ascontiguousarray(pixels[:, : 2 * third]), np.ascontiguousarray(pixels[:, third : 3 * third])


def create_nodes(size):
    """Return the inputs, (size³, 3), of a 3D LUT in which red varies fastest."""
    return np.array(list(itertools.product(np.linspace(0, 1, size), repeat=3)))[:, ::-1]


def format_rows(rows):
    return "".join(f"{red:.6f} {green:.6f} {blue:.6f}\n" for red, green, blue in rows)


def format_cube(grade, size):
    return f'TITLE "test"\nLUT_3D_SIZE {size}\n' + format_rows(grade(create_nodes(size)).clip(0, 1))


def apply_cube_file(path, pixels):
    """Return `pixels` through the .cube file at `path`, as OpenColorIO renders it."""
    transform = OpenColorIO.FileTransform(str(path), interpolation=OpenColorIO.INTERP_BEST)
    rgb = (pixels / 255).astype(np.float32)
    OpenColorIO.Config.CreateRaw().getProcessor(transform).getDefaultCPUProcessor().applyRGB(rgb)
    return quantise(rgb)
