"""Surface normals of the head and shoulders, from the face mesh's depth and the inflated silhouette."""

import cv2
import numpy as np

from tinct.runtime.array_types import Doubles, Floats
from tinct_portrait.face.aligned_face import MAP_STEP, AlignedFace
from tinct_portrait.imaging.filters import (
    apply_smoothstep,
    blur_image,
    blur_weighted,
    fill_holes,
    resize_image,
    to_float32,
)
from tinct_portrait.imaging.geometry import get_frame_size

PLANE_FIT_SIGMA = 2.0  # in map pixels: about the spacing of the mesh's vertices on the cheeks
PLANE_FIT_RIDGE = 0.05  # in squared map pixels; keeps the fit defined where the vertices are collinear
# (σ in map pixels, weight): the gradients of the silhouette at these scales add up to a rounded profile.
INFLATION_SCALES = ((4, 0.5), (10, 1.0), (20, 1.1))
MAX_TILT = 0.97  # the length of (x, y), which keeps z positive


def estimate_normals(aligned_face: AlignedFace, vertices: Doubles, person_mask: Floats) -> Floats:
    """Return unit normals (3, rows, columns) at `MAP_STEP`: x to the right, y down and z towards the camera.

    `vertices` (468, 3) is the face mesh in frame pixels, and `person_mask` (h, w) ranges from 0 to 1.
    """
    face_mask = aligned_face.draw_hull_mask(vertices[:, :2], step=MAP_STEP)
    face_tilt = blur_weighted(_fit_mesh_tilt(vertices / MAP_STEP), face_mask, 1)
    body_tilt = _inflate_silhouette(aligned_face, person_mask)
    face_weight = apply_smoothstep(blur_image(face_mask, 3), 0.3, 0.9)[..., None]
    tilt = blur_image(to_float32(body_tilt + face_weight * (face_tilt - body_tilt)), 1).transpose(2, 0, 1)
    x, y = tilt / np.maximum(1, np.hypot(*tilt) / MAX_TILT)
    return to_float32([x, y, np.sqrt(1 - x * x - y * y)])


def _fit_mesh_tilt(vertices: Doubles) -> Floats:
    """Return x and y (rows, columns, 2) of the normal of a plane fitted to the `vertices` around each map pixel."""
    width, height = get_frame_size(MAP_STEP)
    columns, rows = np.clip(vertices[:, :2].astype(int), 0, (width - 1, height - 1)).T
    x, y, z = (vertices - vertices.mean(axis=0)).T
    sums = np.zeros((height, width, 9))
    np.add.at(sums, (rows, columns), np.column_stack([np.ones_like(x), x, y, z, x * x, x * y, y * y, x * z, y * z]))
    weight, *moments = cv2.split(cv2.GaussianBlur(sums, (0, 0), PLANE_FIT_SIGMA))
    mean_x, mean_y, mean_z, xx, xy, yy, xz, yz = np.divide(moments, np.add(weight, 1e-9))
    xx, yy = xx - mean_x * mean_x + PLANE_FIT_RIDGE, yy - mean_y * mean_y + PLANE_FIT_RIDGE
    xy, xz, yz = xy - mean_x * mean_y, xz - mean_x * mean_z, yz - mean_y * mean_z
    slopes = np.array([yy * xz - xy * yz, xx * yz - xy * xz]) / (xx * yy - xy * xy + 1e-9)
    return to_float32((slopes / np.sqrt(1 + (slopes * slopes).sum(axis=0))).transpose(1, 2, 0))


def _inflate_silhouette(aligned_face: AlignedFace, person_mask: Floats) -> Floats:
    """Return x and y (rows, columns, 2) of normals that turn outward at the silhouette, but not at the photo's edge."""
    size = get_frame_size(MAP_STEP)
    visibility = resize_image(aligned_face.visibility, size)
    coverage = resize_image(person_mask, size) / np.maximum(visibility, np.float32(1e-3))
    silhouette = fill_holes(to_float32(coverage), apply_smoothstep(visibility, 0.8, 1))
    height = sum(weight * sigma * blur_image(silhouette, sigma) for sigma, weight in INFLATION_SCALES)
    return to_float32(-np.dstack(np.gradient(height)[::-1]))
