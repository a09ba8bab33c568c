"""Building a collection: the preprocessing of exemplars that does not depend on the input photo."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tinct import photo
from tinct.errors import Reason, TinctError
from tinct.runtime import thread_pool
from tinct.runtime.array_types import Floats
from tinct.runtime.environment import get_thread_count
from tinct_portrait.alignment import dense_sift, patch_mrf
from tinct_portrait.collection.file_format import MAX_EXEMPLARS, create_collection_file, read_collection
from tinct_portrait.collection.types import Collection
from tinct_portrait.face import landmarks
from tinct_portrait.face.aligned_face import AlignedFace
from tinct_portrait.face.face_analysis import analyse_face
from tinct_portrait.face.face_statistics import FaceStatistics
from tinct_portrait.face.subject_detection import DETECTION_LONG_EDGES, find_faces, select_subject
from tinct_portrait.grading.exemplar_maps import ExemplarMaps, PackedMaps
from tinct_portrait.grading.style_measurement import StyleMeasurement, combine_measurements, measure_style
from tinct_portrait.imaging.filters import to_float32
from tinct_portrait.imaging.geometry import ImagePyramid, Points
from tinct_portrait.matting.estimation import estimate_matte
from tinct_portrait.rendering import backdrop

MIN_RESOLUTION = 0.15  # 30 px between the eyes
MIN_VISIBLE_FRACTION = 0.8  # of the face's area
MAX_YAW_RATIO = 0.8  # the nose's offset from the face's centre line: 0 is frontal, 1 is on the jawline

ProgressCallback = Callable[[Path, str | None], None]  # called for each photo, with the reason if it is skipped


@dataclass(frozen=True)
class _Exemplar:
    name: str
    landmarks: Points
    head_scales: list[Floats]
    thumbnail: patch_mrf.GreyImage
    packed_maps: PackedMaps
    face_statistics: FaceStatistics
    style_measurement: StyleMeasurement
    background: Floats
    face_position: Floats


def _find_rejection_reason(aligned_face: AlignedFace) -> str | None:
    points, face_mask = aligned_face.landmarks, aligned_face.draw_hull_mask(aligned_face.landmarks)
    if aligned_face.resolution < MIN_RESOLUTION:
        return f"the face is too small: its eyes are under {MIN_RESOLUTION * 200:.0f} px apart"
    if (face_mask * aligned_face.visibility).sum() < MIN_VISIBLE_FRACTION * face_mask.sum():
        return "the face is cut by the frame"
    if abs(2 * points[30, 0] - points[2, 0] - points[14, 0]) > MAX_YAW_RATIO * (points[14, 0] - points[2, 0]):
        return "the face is turned too far from the camera"
    return None


def _read_photo_file(path: Path, limits: photo.Limits) -> bytes:
    limits.check_byte_count(path.stat().st_size)
    with path.open("rb") as file:
        return file.read(limits.max_bytes + 1)  # bounds a pipe or a growing file, which `read_photo` then rejects


def _preprocess_exemplar(path: Path, source: landmarks.LandmarkSource, limits: photo.Limits) -> _Exemplar | str:
    """Return the exemplar for the photo at `path`, or the reason for rejecting it."""
    try:
        decoded_photo = photo.read_photo(_read_photo_file(path, limits), limits, max_edge=DETECTION_LONG_EDGES[-1])
        pyramid = ImagePyramid(decoded_photo)
        faces = find_faces(pyramid)
        subject = select_subject(faces, None, decoded_photo.size, decoded_photo.full_size)
    except OSError as error:
        return str(error.strerror)
    except TinctError as error:
        if error.reason == Reason.MODEL_MISSING:
            raise
        return (
            "the photo has several faces and no clear subject" if error.reason == Reason.SEVERAL_FACES else str(error)
        )
    aligned_face = AlignedFace.from_landmarks(
        pyramid, landmarks.locate_landmarks(pyramid, subject.mesh_landmarks, source)
    )
    if rejection_reason := _find_rejection_reason(aligned_face):
        return rejection_reason
    matte = estimate_matte(pyramid, subject, faces)
    person_mask = matte.sample_person_mask(aligned_face)
    mesh_vertices = landmarks.predict_mesh_vertices(pyramid, subject.mesh_landmarks)
    analysis = analyse_face(pyramid, aligned_face, mesh_vertices, person_mask)
    return _Exemplar(
        path.name,
        aligned_face.landmarks,
        dense_sift.build_head_scales(aligned_face.lab[0]),
        patch_mrf.create_thumbnail(aligned_face.lab[0], person_mask),
        ExemplarMaps.from_analysis(analysis).to_packed(),
        FaceStatistics.from_aligned_face(aligned_face, person_mask),
        measure_style(analysis),
        backdrop.extract_background(pyramid, matte),
        subject.get_relative_position(pyramid.size),
    )


def _write_collection(exemplars: Sequence[_Exemplar], output: Path) -> None:
    with create_collection_file(
        output,
        [exemplar.face_statistics for exemplar in exemplars],
        combine_measurements([exemplar.style_measurement for exemplar in exemplars]),
        backdrop.estimate_backdrop([exemplar.background for exemplar in exemplars]),
        to_float32(np.median([exemplar.face_position for exemplar in exemplars], axis=0)),
    ) as stored:
        stored.sift_basis[:] = dense_sift.fit_basis(
            exemplar.head_scales for exemplar in exemplars[:: 1 + len(exemplars) // 32]
        )

        def store_exemplar(index: int) -> None:
            exemplar = exemplars[index]
            stored.names[index], stored.landmarks[index] = exemplar.name, exemplar.landmarks
            stored.thumbnails[index], stored.packed_maps[index] = exemplar.thumbnail, exemplar.packed_maps
            for descriptors, image in zip(stored.descriptors, exemplar.head_scales, strict=True):
                descriptors[index] = dense_sift.compute_descriptors(image, stored.sift_basis)

        thread_pool.map_parallel(store_exemplar, range(len(exemplars)))


def build_collection(
    photos: Sequence[Path],
    output: Path,
    report: ProgressCallback,
    *,
    source: landmarks.LandmarkSource = "dlib",
    limits: photo.Limits = photo.Limits(),
) -> Collection:
    """Write a collection of the usable `photos` to `output`, and return it. `source` selects the landmark model.

    Raises FILE_UNUSABLE if there are more than `MAX_EXEMPLARS` photos, or if none is usable.
    """
    if len(photos) > MAX_EXEMPLARS:
        raise TinctError(Reason.FILE_UNUSABLE, f"a collection takes at most {MAX_EXEMPLARS} photos, not {len(photos)}")
    outcomes: list[_Exemplar | str] = []
    for start in range(0, len(photos), 2 * get_thread_count()):  # in batches, so that Ctrl-C takes effect promptly
        batch = photos[start : start + 2 * get_thread_count()]
        outcomes += thread_pool.map_parallel(lambda path: _preprocess_exemplar(path, source, limits), batch)
        for path, outcome in zip(batch, outcomes[start:], strict=True):
            report(path, outcome if isinstance(outcome, str) else None)
    exemplars = [outcome for outcome in outcomes if isinstance(outcome, _Exemplar)]
    if not exemplars:
        first_reason = f"; {photos[0].name}: {outcomes[0]}" if photos else ""
        raise TinctError(Reason.FILE_UNUSABLE, f"a collection needs a usable headshot, and there is none{first_reason}")
    _write_collection(exemplars, output)
    return read_collection(output)
