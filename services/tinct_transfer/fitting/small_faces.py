"""Detection of faces that are too small for the thumbnail, by running the detector on enlarged skin-coloured blobs.

Scanning the whole photo at that scale would cost four to sixteen times the thumbnail's scan.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.imaging.face_detection import detect_faces
from tinct.runtime.array_types import Pixels
from tinct_transfer.fitting.face_regions import FaceRegion, measure_face

SKIN_YCRCB_RANGE = (30, 138, 77), (245, 178, 127)  # skin of every tone, in 8-bit YCrCb
BLOB_WIDTH_RANGE_PX = 9, 72  # in the thumbnail; a wider face is found by the thumbnail's own scan
BLOB_ASPECT_RANGE = 0.7, 2.6  # height over width, from a face under a hat to a face with its neck
MIN_BLOB_FILL = 0.4  # of its bounding box
MAX_BLOB_COUNT = 3  # each costs a sixth of the thumbnail's scan
CROP_EDGE_PX, CROP_WIDTH_RATIO = 128, 1.5  # the blob then spans 85 px, about the detector's window
FACE_CENTRE_DEPTH = 0.65  # below the top of the blob, in blob widths
SCORE_THRESHOLD = -0.3  # below the detector's default of 0, because skin colour is independent evidence


def find_small_faces(pixels: Pixels, thumbnail: Pixels, known_faces: Sequence[FaceRegion]) -> list[FaceRegion]:
    """Return the faces in `pixels`, (h, w, 4), that are not among the `known_faces` of its `thumbnail`."""
    height, width = pixels.shape[:2]
    scale = width / thumbnail.shape[1]
    faces = list(known_faces)
    for left, top, blob_width in (scale * _find_skin_blobs(thumbnail, known_faces)).tolist():
        crop_edge = CROP_WIDTH_RATIO * blob_width
        crop_left = max(0, round(left + (blob_width - crop_edge) / 2))
        crop_top = max(0, round(top + FACE_CENTRE_DEPTH * blob_width - crop_edge / 2))
        crop = pixels[crop_top : crop_top + round(crop_edge), crop_left : crop_left + round(crop_edge)]
        if min(crop.shape[:2]) < crop_edge / 2:
            continue
        zoom = CROP_EDGE_PX / crop_edge
        grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGBA2GRAY), None, fx=zoom, fy=zoom)
        for crop_box in detect_faces(np.asarray(grey, np.uint8), threshold=SCORE_THRESHOLD):
            box = crop_box.scale_box(1 / zoom)
            if not _is_covered((crop_left + crop_edge / 2) / width, (crop_top + crop_edge / 2) / height, faces):
                faces.append(measure_face(pixels, replace(box, left=box.left + crop_left, top=box.top + crop_top)))
    return faces[len(known_faces) :]


def _find_skin_blobs(thumbnail: Pixels, known_faces: Sequence[FaceRegion]) -> NDArray[np.int32]:
    """Return the left, top and width, (n, 3) in pixels, of the largest face-shaped blobs outside `known_faces`."""
    mask = cv2.inRange(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2YCrCb), *np.array(SKIN_YCRCB_RANGE))
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    blobs = np.asarray(cv2.connectedComponentsWithStats(mask)[2][1:], np.int32)
    left, top, width, height, area = blobs.T
    is_candidate = (width >= BLOB_WIDTH_RANGE_PX[0]) & (width <= BLOB_WIDTH_RANGE_PX[1])
    is_candidate &= (height >= BLOB_ASPECT_RANGE[0] * width) & (height <= BLOB_ASPECT_RANGE[1] * width)
    is_candidate &= area >= MIN_BLOB_FILL * width * height
    x, y = (left + width / 2) / mask.shape[1], (top + height / 2) / mask.shape[0]
    indices = [index for index in np.flatnonzero(is_candidate) if not _is_covered(x[index], y[index], known_faces)]
    return blobs[sorted(indices, key=lambda index: -area[index])[:MAX_BLOB_COUNT], :3]


def _is_covered(x: float, y: float, faces: Sequence[FaceRegion]) -> bool:
    """Return whether the point (x, y), in fractions of the photo's size, is inside one of `faces`."""
    return any(abs(x - face.centre[0]) < face.radius[0] and abs(y - face.centre[1]) < face.radius[1] for face in faces)
