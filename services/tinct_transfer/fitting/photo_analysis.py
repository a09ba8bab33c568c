"""Measurement of a photo's colours, faces and correction. L is in 0..1."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from tinct.imaging.style_statistics import StyleStatistics, compute_statistics, sample_lab_colours
from tinct.photo import Photo, convert_to_srgb
from tinct.runtime.array_types import Floats, Pixels
from tinct.runtime.thread_pool import start_task
from tinct_transfer.colour_map.correction import Correction
from tinct_transfer.colour_map.evaluation_v2 import correct_lab
from tinct_transfer.colour_map.skin_protection import compute_skin_histogram
from tinct_transfer.fitting.correction_fit import fit_correction
from tinct_transfer.fitting.face_regions import FaceRegion, find_face_regions
from tinct_transfer.fitting.small_faces import find_small_faces

THUMBNAIL_PIXEL_COUNT = 320 * 320  # the detector then finds faces down to about a fifth of the image's side
SELECTION_SAMPLE_COUNT = 768  # every shortlisted recipe is evaluated on this many colours
SKIN_HISTOGRAM_BIN_COUNT = 20  # each bin is 0.05 of L, and can add one constraint to the tone fit
CORRECTION_DECIMALS = 4  # keeps the recipe's JSON short


@dataclass(frozen=True)
class PhotoAnalysis:
    """The measurements of one photo, which depend on the method."""

    is_natural: bool  # False for the paper method
    thumbnail: Pixels  # of `create_thumbnail`, before the correction
    lab_samples: Floats  # (3, n); any prefix covers the photo uniformly
    faces: list[FaceRegion]  # every face that constrains the fit
    prominent_faces: list[FaceRegion]  # those of `find_face_regions`, which get face exposure correction
    correction: Correction | None = None  # None if the request leaves it out

    @functools.cached_property
    def statistics(self) -> StyleStatistics:
        """The style statistics of the photo."""
        return compute_statistics(self.lab_samples)

    @functools.cached_property
    def selection_samples(self) -> Floats:
        """The first (3, SELECTION_SAMPLE_COUNT) of `lab_samples`."""
        return self.lab_samples[:, :SELECTION_SAMPLE_COUNT].copy()

    @functools.cached_property
    def skin_histogram(self) -> Floats:
        """The fraction of all pixels that are skin-coloured, (SKIN_HISTOGRAM_BIN_COUNT,), by L."""
        return compute_skin_histogram(self.lab_samples, SKIN_HISTOGRAM_BIN_COUNT)

    @functools.cached_property
    def corrected(self) -> Self:
        """The colours and `faces` of the photo after `correction`."""
        correction = self.correction or Correction()
        faces = [face.map_colours(functools.partial(correct_lab, correction)) for face in self.faces]
        return replace(self, lab_samples=correct_lab(correction, self.lab_samples), faces=faces, correction=None)


def analyse_photo(photo: Photo, *, is_natural: bool, should_correct: bool = False) -> PhotoAnalysis:
    """Measure the colours of `photo` and, concurrently, detect its faces. Then estimate its correction."""
    thumbnail = create_thumbnail(photo)
    get_lab_samples = start_task(lambda: sample_style_colours(photo, thumbnail, is_natural=is_natural))
    prominent_faces = find_face_regions(thumbnail, is_natural=is_natural)
    faces = [*prominent_faces, *(find_small_faces(photo.pixels, thumbnail, prominent_faces) if is_natural else ())]
    correction = None
    if should_correct:
        parameters = vars(fit_correction(thumbnail, prominent_faces, has_alpha=photo.has_alpha))
        correction = Correction(**{name: round(value, CORRECTION_DECIMALS) for name, value in parameters.items()})
    return PhotoAnalysis(is_natural, thumbnail, get_lab_samples(), faces, prominent_faces, correction)


def sample_style_colours(photo: Photo, thumbnail: Pixels, *, is_natural: bool) -> Floats:
    """Return a (3, n) Lab sample. The natural method samples `thumbnail`, to be invariant to resolution and noise."""
    return sample_lab_colours(thumbnail if is_natural else photo.pixels, has_alpha=photo.has_alpha)


def create_thumbnail(photo: Photo) -> Pixels:
    """Return `photo` reduced to about `THUMBNAIL_PIXEL_COUNT` pixels, (h, w, 4), in time independent of its size.

    The result is 8-bit sRGB. The colours of transparent pixels do not contribute.
    """
    height, width = photo.pixels.shape[:2]
    scale = min(1.0, (THUMBNAIL_PIXEL_COUNT / (width * height)) ** 0.5)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    oversampling = 4 if scale < 1 / 4 else 2 if scale < 1 else 1
    # Alpha is not yet premultiplied, so linear interpolation would blend in the colours of transparent pixels.
    interpolation = cv2.INTER_NEAREST_EXACT if photo.has_alpha else cv2.INTER_LINEAR
    pixels = cv2.resize(photo.pixels, (size[0] * oversampling, size[1] * oversampling), interpolation=interpolation)
    pixels = convert_to_srgb(replace(photo, pixels=pixels)).pixels
    if photo.has_alpha:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA)
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA) if photo.has_alpha else pixels, np.uint8)
