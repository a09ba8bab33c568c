"""Detection of artifacts in a rendered look, independent of the product's code. L is in 0..100, and hue in degrees."""

import io

import dlib
import numpy as np
from PIL import Image, ImageOps
from skimage.color import rgb2lab

ARTIFACT_KINDS = "clipping", "skin", "dark face"
SAMPLE_COUNT = 250_000  # approximate; bounds the cost for a large image

# The thresholds that docs/benchmarks.md defines for each kind.
MIN_INPUT_SHADOW, CLIPPED_SHADOW = 12, 4
MAX_INPUT_HIGHLIGHT, CLIPPED_HIGHLIGHT = 90, 98
MAX_CLIPPED_FRACTION = 0.03
MIN_SKIN_HUE, MAX_SKIN_HUE = 20, 85
NEUTRAL_CHROMA, MAX_SKIN_CHROMA, MAX_CHROMA_INCREASE = 6, 45, 5
DARK_FACE_LIGHTNESS, DARK_FACE_TOLERANCE = 35, 3


def load_pixels(data, size=None):
    """Decode the bytes `data` to upright RGB, resized to `size`, (width, height), if it is given."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    return np.asarray(image if size in (None, image.size) else image.resize(size, Image.Resampling.LANCZOS))


def sample_lab_colours(rgb):
    """Return the Lab, (n, 3), of a regular grid of the pixels of `rgb`, without filtering."""
    stride = max(1, round((rgb[..., 0].size / SAMPLE_COUNT) ** 0.5))
    return rgb2lab(rgb[::stride, ::stride]).reshape(-1, 3)


def compute_delta_e(first, second):
    """Return the mean ΔE76 between two results of `sample_lab_colours`."""
    return float(np.linalg.norm(first - second, axis=1).mean())


class ArtifactDetector:
    """Compares rendered looks with one input image. It detects faces down to 40 px."""

    _face_detector = dlib.get_frontal_face_detector()

    def __init__(self, input_rgb):
        self.input_lab = sample_lab_colours(input_rgb)
        regions = [_get_cheek_region(box) for box in self._face_detector(input_rgb, 1)]
        self.cheek_regions = [region for region in regions if input_rgb[region].size]
        self._input_skin_colours = [_compute_median_lch(input_rgb[region]) for region in self.cheek_regions]

    def detect_artifacts(self, output_rgb):
        """Return the subset of `ARTIFACT_KINDS` in `output_rgb`, which has the input's shape."""
        before, after = self.input_lab[:, 0], sample_lab_colours(output_rgb)[:, 0]
        is_clipped_shadow = (before > MIN_INPUT_SHADOW) & (after < CLIPPED_SHADOW)
        is_clipped_highlight = (before < MAX_INPUT_HIGHLIGHT) & (after > CLIPPED_HIGHLIGHT)
        artifacts = set()
        if (is_clipped_shadow | is_clipped_highlight).mean() > MAX_CLIPPED_FRACTION:
            artifacts.add("clipping")
        for region, input_colour in zip(self.cheek_regions, self._input_skin_colours, strict=True):
            input_lightness, input_chroma, input_hue = input_colour
            lightness, chroma, hue = _compute_median_lch(output_rgb[region])
            is_skin_hue = min(MIN_SKIN_HUE, input_hue) <= hue <= max(MAX_SKIN_HUE, input_hue)
            is_oversaturated = chroma > max(MAX_SKIN_CHROMA, input_chroma + MAX_CHROMA_INCREASE)
            if (chroma > NEUTRAL_CHROMA and not is_skin_hue) or is_oversaturated:
                artifacts.add("skin")
            if lightness < min(DARK_FACE_LIGHTNESS, input_lightness) - DARK_FACE_TOLERANCE:
                artifacts.add("dark face")
        return artifacts


def _get_cheek_region(box):
    """Return the row and column slices of the cheeks in a dlib face box."""

    def make_slice(origin, length, start_fraction, end_fraction):
        return slice(max(0, round(origin + start_fraction * length)), max(0, round(origin + end_fraction * length)))

    return make_slice(box.top(), box.height(), 0.32, 0.52), make_slice(box.left(), box.width(), 0.25, 0.75)


def _compute_median_lch(rgb):
    lightness, a, b = np.median(rgb2lab(rgb).reshape(-1, 3), axis=0)
    return lightness, np.hypot(a, b), np.degrees(np.arctan2(b, a))
