"""Migration from collection format 1, which stores no style measurement."""

from dataclasses import replace

import cv2
import numpy as np

from tinct.photo import Photo
from tinct.runtime import thread_pool
from tinct_portrait.alignment.patch_mrf import THUMBNAIL_STEP
from tinct_portrait.collection.types import ExemplarSet
from tinct_portrait.face.aligned_face import ALIGNED_STEP, MAP_STEP, AlignedFace
from tinct_portrait.face.face_analysis import analyse_face
from tinct_portrait.face.landmarks import predict_mesh_vertices
from tinct_portrait.grading.exemplar_maps import ExemplarMaps
from tinct_portrait.grading.style_measurement import (
    NO_CATCHLIGHT,
    StyleMeasurement,
    combine_measurements,
    measure_style,
)
from tinct_portrait.imaging.filters import get_image_size, resize_image, to_float32
from tinct_portrait.imaging.geometry import ImagePyramid, get_frame_size

MAX_MEASURED_EXEMPLARS = 16  # bounds the time to open a file; the median of more hardly differs


def measure_stored_exemplars(exemplars: ExemplarSet) -> StyleMeasurement:
    """Return the style of `exemplars` from their thumbnails and maps. A thumbnail is too small to show a catchlight."""
    indices = range(0, len(exemplars.names), -(-len(exemplars.names) // MAX_MEASURED_EXEMPLARS))
    return combine_measurements(thread_pool.map_parallel(lambda index: _measure_exemplar(exemplars, index), indices))


def _measure_exemplar(exemplars: ExemplarSet, index: int) -> StyleMeasurement:
    maps = ExemplarMaps.from_packed(exemplars.packed_maps[index])
    lab = np.zeros((*exemplars.thumbnails[index].shape, 3), np.float32)
    lab[..., 0] = exemplars.thumbnails[index] * np.float32(100 / 255)
    rgb = cv2.convertScaleAbs(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), alpha=255)
    pixels = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), np.uint8)
    pyramid = ImagePyramid(Photo(pixels, False, get_image_size(pixels)))
    landmarks = exemplars.landmarks[index].astype(np.float64) / THUMBNAIL_STEP
    aligned_face = AlignedFace.from_landmarks(pyramid, landmarks)
    person_mask = resize_image(maps.person_mask, get_frame_size(ALIGNED_STEP))
    analysis = analyse_face(pyramid, aligned_face, predict_mesh_vertices(pyramid, landmarks), person_mask)
    # The thumbnail lacks the fine bands, but the maps hold the energy of all five.
    is_face = aligned_face.draw_hull_mask(aligned_face.landmarks, step=MAP_STEP) > 0
    band_contrasts = to_float32(np.sqrt(np.square(maps.amplitudes[:, is_face]).mean(axis=1)))
    return replace(measure_style(analysis), band_contrasts=band_contrasts, catchlight=NO_CATCHLIGHT)
