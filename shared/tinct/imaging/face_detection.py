"""Face detection with dlib's HOG detector, whose weights are compiled into dlib."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import dlib
import numpy as np

from tinct.runtime.array_types import Pixels
from tinct.runtime.model_handle import ModelHandle
from tinct.storage.derived_files import read_derived_file


@dataclass(frozen=True)
class FaceBox:
    """A bounding box in pixels, which may extend outside the image, and the detector's confidence score."""

    left: float
    top: float
    width: float
    height: float
    score: float

    def scale_box(self, factor: float) -> Self:
        """Return this box in the coordinates of the image resized by `factor`."""
        return type(self)(self.left * factor, self.top * factor, self.width * factor, self.height * factor, self.score)


def read_saved_detector() -> bytes:
    """Return dlib's built-in detector, serialised. The cached file is rebuilt if it is missing or corrupt."""
    return read_derived_file(f"face-detector-dlib-{dlib.__version__}.svm", _serialise_detector)


def _serialise_detector() -> bytes:
    with tempfile.NamedTemporaryFile() as temporary_file:
        dlib.get_frontal_face_detector().save(temporary_file.name)
        dlib.fhog_object_detector(temporary_file.name)  # raises if a full disk truncated the file; `save` does not
        return temporary_file.read()


def _load_detector() -> Any:
    """Load the serialised detector (1 ms), or else unpack dlib's built-in one (170 ms, holding the GIL)."""
    with suppress(OSError, RuntimeError), tempfile.NamedTemporaryFile() as temporary_file:  # dlib requires a path
        temporary_file.write(read_saved_detector())
        temporary_file.flush()
        return dlib.fhog_object_detector(temporary_file.name)
    return dlib.get_frontal_face_detector()


_DETECTOR = ModelHandle(_load_detector, is_thread_safe=False)


def preload_detectors(thread_count: int) -> None:
    """Load one detector for each of `thread_count` concurrent threads."""
    _DETECTOR.preload_instances(thread_count)


def detect_faces(image: Pixels, *, threshold: float = 0.0) -> list[FaceBox]:
    """Return the upright faces at least about 70 px wide in an (h, w) or (h, w, 3) `image`, from left to right.

    `threshold` is the minimum score; a negative value raises recall and lowers precision.
    """
    with _DETECTOR.borrow_instance() as detector:
        boxes, scores, _ = detector.run(np.ascontiguousarray(image), 0, threshold)
    faces = [
        FaceBox(box.left(), box.top(), box.width(), box.height(), score)
        for box, score in zip(boxes, scores, strict=True)
    ]
    return sorted(faces, key=lambda face: face.left + face.width / 2)
