import numpy as np
import pytest
from skimage.color import rgb2lab

from tinct.imaging.colour_conversion import convert_pixels_to_lab
from tinct.imaging.style_statistics import StyleStatistics, compute_statistics, sample_lab_colours


def test_convert_pixels_to_lab_matches_scikit_image_in_float32():
    pixels = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)
    planes = convert_pixels_to_lab(pixels)
    assert planes.dtype == np.float32
    assert np.moveaxis(planes, 0, -1) * (100, 1, 1) == pytest.approx(rgb2lab(pixels), abs=0.02)


def test_compute_statistics_of_linear_ramp_matches_closed_form():
    ramp = np.linspace(0, 1, 10_001, dtype=np.float32)
    statistics = compute_statistics(np.stack([0.2 + 0.6 * ramp, 12 * ramp, 5 - 12 * ramp]))
    assert statistics.levels == pytest.approx([0.203, 0.797], abs=1e-4)
    assert statistics.luminance == pytest.approx(((np.arange(32) + 0.5) / 32 - 0.005) / 0.99, abs=1e-4)
    assert statistics.mean == pytest.approx([6, -1], abs=1e-4)
    assert statistics.covariance == pytest.approx(np.array([[12, -12], [-12, 12]]), abs=0.01)
    assert StyleStatistics.from_messages([statistics.to_message()]).to_rows()[0] == pytest.approx(statistics.to_rows())


def test_sample_lab_colours_skips_transparent_pixels():
    pixels = np.full((50, 50, 4), (255, 0, 0, 0), np.uint8)
    pixels[20:23, 20:23] = 255
    assert compute_statistics(sample_lab_colours(pixels, has_alpha=True)).mean == pytest.approx([0, 0], abs=0.01)


def test_sample_lab_colours_does_not_alias_with_stripes():
    pixels = np.zeros((1024, 1024, 4), np.uint8)
    pixels[:, ::8] = 255
    assert sample_lab_colours(pixels)[0].mean() == pytest.approx(1 / 8, abs=0.005)
