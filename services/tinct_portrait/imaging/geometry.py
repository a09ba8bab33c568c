"""Coordinate transforms and resampling.

Pixel i covers the interval [i, i + 1). A transform is a 3×3 affine matrix, and a size is (width, height). The *frame*
is the upright, face-centred coordinate system in which all faces are compared. *Frame pixels* have the scale of the
paper, which works at 1000×1320 with the eyes 200 px apart.
"""

import math
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.photo import Photo
from tinct.runtime.array_types import Pixels

Transform = NDArray[np.float64]
Points = NDArray[np.float64]  # (n, 2) of x and y

FRAME_SIZE = (960, 1280)
FRAME_ANCHORS = np.array([[380.0, 560.0], [580.0, 560.0], [480.0, 777.0]])  # eye and mouth centres in the frame
MID_GREY = 128


def get_frame_size(step: int) -> tuple[int, int]:
    """Return the size of the frame when it is sampled at one pixel per `step` frame pixels."""
    return FRAME_SIZE[0] // step, FRAME_SIZE[1] // step


def make_scaling(x: float, y: float | None = None) -> Transform:
    """Return the transform that scales by `x` and `y`. `y` defaults to `x`."""
    return np.diag([x, x if y is None else y, 1.0])


def make_translation(x: float, y: float) -> Transform:
    """Return the transform that translates by (`x`, `y`)."""
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def make_rotation(degrees: float) -> Transform:
    """Return the transform that rotates clockwise about the origin."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def invert_transform(transform: Transform) -> Transform:
    """Return the inverse of `transform` as float64."""
    return np.asarray(cv2.invert(np.asarray(transform, np.float64))[1], np.float64)  # a tenth of the time of np.linalg


def transform_points(points: Points, transform: Transform) -> Points:
    """Return `points` (n, 2) mapped by `transform`."""
    return points @ transform[:2, :2].T + transform[:2, 2]


def get_scale_factor(transform: Transform) -> float:
    """Return the factor by which `transform` scales lengths: the square root of its determinant."""
    return math.sqrt(abs(np.linalg.det(transform)))


def get_corners(size: tuple[float, float]) -> Points:
    """Return the corners (4, 2) of a rectangle of `size`, clockwise from the origin."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float64) * size


def fit_grid(start: Points, end: Points, pixel_count: float) -> tuple[Transform, tuple[int, int]]:
    """Return the transform to, and the size of, a grid of about `pixel_count` pixels from `start` to `end`."""
    extent = end - start
    width, height = np.maximum(np.round(extent * np.sqrt(pixel_count / extent.prod())), 8).astype(int).tolist()
    return make_scaling(width / extent[0], height / extent[1]) @ make_translation(*-start), (width, height)


def fit_frame_transform(landmarks: Points) -> Transform:
    """Return the least-squares similarity transform from the eyes and mouth of `landmarks` (68, 2) to the frame."""
    source = np.array(
        [landmarks[feature].mean(axis=0) for feature in (slice(36, 42), slice(42, 48), slice(48, 60))]
    ) @ [1, 1j]
    target = FRAME_ANCHORS @ [1, 1j]
    scale_rotation = np.vdot(source - source.mean(), target - target.mean()) / np.sum(abs(source - source.mean()) ** 2)
    translation = target.mean() - scale_rotation * source.mean()
    return np.array(
        [
            [scale_rotation.real, -scale_rotation.imag, translation.real],
            [scale_rotation.imag, scale_rotation.real, translation.imag],
            [0, 0, 1],
        ]
    )


def warp_image(
    image: NDArray[Any], transform: Transform, size: tuple[int, int], *, border_value: float | None = None
) -> Any:
    """Return `image` warped by `transform` onto a grid of `size`.

    Pixels outside `image` take `border_value`, or replicate the nearest edge pixel if it is None.
    """
    pixel_centre_transform = (make_translation(-0.5, -0.5) @ transform @ make_translation(0.5, 0.5))[:2]
    if border_value is None:
        return cv2.warpAffine(image, pixel_centre_transform, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.warpAffine(image, pixel_centre_transform, size, borderValue=(border_value,) * 4)


class ImagePyramid:
    """A mipmap of a photo, for resampling without aliasing. Transparent pixels are composited over `MID_GREY`."""

    def __init__(self, photo: Photo) -> None:
        self.size = photo.size
        self._levels = [_composite_over_grey(photo.pixels) if photo.has_alpha else photo.pixels]
        while min(self._levels[-1].shape[:2]) >= 64:
            level = self._levels[-1]
            even_sized = level[: level.shape[0] // 2 * 2, : level.shape[1] // 2 * 2]
            self._levels.append(
                cast(Pixels, cv2.resize(even_sized, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
            )

    def sample_view(self, transform: Transform, size: tuple[int, int], *, border_value: float | None = None) -> Pixels:
        """Return the photo as RGBA (h, w, 4), warped from the best mipmap level. Arguments are as in `warp_image`."""
        halving_count = math.floor(0.25 - math.log2(get_scale_factor(transform)))
        level_index = min(max(halving_count, 0), len(self._levels) - 1)
        return cast(
            Pixels,
            warp_image(
                self._levels[level_index], transform @ make_scaling(2**level_index), size, border_value=border_value
            ),
        )

    def create_thumbnail(self, long_edge: int) -> tuple[Pixels, Transform]:
        """Return the whole photo resized to `long_edge` pixels, and the transform from the photo to the result."""
        width, height = (max(1, round(side * long_edge / max(self.size))) for side in self.size)
        transform = make_scaling(width / self.size[0], height / self.size[1])
        return self.sample_view(transform, (width, height)), transform


def _composite_over_grey(pixels: Pixels) -> Pixels:
    composite = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA))
    for row in composite:
        row[:, :3] += (255 - row[:, 3:]) // (256 // MID_GREY)
    return composite
