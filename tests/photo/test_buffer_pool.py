import numpy as np
import pytest

from tinct.photo.buffer_pool import allocate_pixels, recycle_on_release
from tinct.photo.types import wrap_as_pillow_image

SIZE = 2400, 1800


def create_white_pixels():
    return recycle_on_release(np.full((*SIZE[::-1], 4), 255, np.uint8))


def test_allocate_pixels_after_release_reuses_zeroed_buffer():
    photo = create_white_pixels()
    address = photo.ctypes.data
    del photo
    # Would reuse the address if the buffer had been freed.
    other_allocation = np.ones((*SIZE[::-1], 4), np.uint8)
    pixels = allocate_pixels(SIZE)
    assert pixels.ctypes.data == address != other_allocation.ctypes.data
    assert not pixels.any()


def test_recycle_on_release_zeroes_pixels_on_release():
    pixels = np.full((*SIZE[::-1], 4), 255, np.uint8)
    view = recycle_on_release(pixels)
    assert pixels.all()
    del view
    assert not pixels.any()


@pytest.mark.parametrize(
    "create_view", [lambda pixels: pixels[5:9, :, 0], lambda pixels: wrap_as_pillow_image(pixels[5:9], "RGBX")]
)
def test_recycle_on_release_with_live_view_preserves_pixels(create_view):
    view = create_view(create_white_pixels())
    allocate_pixels(SIZE)
    assert np.asarray(view).min() == 255
