"""The collection file format: one record of named arrays in a NumPy .npy file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tinct.errors import Reason, TinctError
from tinct.runtime.array_types import Floats
from tinct.storage.atomic_write import replace_atomically
from tinct.storage.consistent_read import read_consistently
from tinct_portrait.alignment import dense_sift
from tinct_portrait.alignment.patch_mrf import THUMBNAIL_STEP
from tinct_portrait.collection.migration import measure_stored_exemplars
from tinct_portrait.collection.types import Collection, ExemplarSet
from tinct_portrait.face.aligned_face import MAP_STEP
from tinct_portrait.face.eyes import IRIS_PATCH_EDGE
from tinct_portrait.face.face_statistics import STATISTICS_ROW_LENGTH, FaceStatistics
from tinct_portrait.grading.collection_style import CollectionStyle
from tinct_portrait.grading.exemplar_maps import CHANNEL_COUNT
from tinct_portrait.grading.style_measurement import STYLE_ROW_LENGTH, StyleMeasurement
from tinct_portrait.imaging.geometry import get_frame_size
from tinct_portrait.rendering.backdrop import BACKDROP_EDGE

FORMAT_VERSION = 2
READABLE_VERSIONS = (1, 2)
MAX_EXEMPLARS = 500  # keeps the record under NumPy's limit of 2 GiB


def _build_record_dtype(exemplar_count: int, version: int) -> np.dtype[np.void]:
    """Return the dtype of format `version`. Its field names are stored keys, and must not change."""
    descriptors = [
        (
            f"sift_{step}",
            "u1",
            (
                exemplar_count,
                dense_sift.HEAD_HEIGHT // step,
                dense_sift.HEAD_WIDTH // step,
                dense_sift.DESCRIPTOR_LENGTH,
            ),
        )
        for step in dense_sift.SCALE_STEPS
    ]
    style = [("style", "<f4", (STYLE_ROW_LENGTH,)), ("catchlight", "<f4", (IRIS_PATCH_EDGE, IRIS_PATCH_EDGE))]
    return np.dtype(
        [
            *descriptors,
            ("fields", "<i2", (exemplar_count, *get_frame_size(MAP_STEP)[::-1], CHANNEL_COUNT)),
            ("pictures", "u1", (exemplar_count, *get_frame_size(THUMBNAIL_STEP)[::-1])),
            ("landmarks", "<f4", (exemplar_count, 68, 2)),
            ("complexions", "<f4", (exemplar_count, STATISTICS_ROW_LENGTH)),
            ("names", "<U64", (exemplar_count,)),
            ("sift_basis", "<f4", (1 + dense_sift.DESCRIPTOR_LENGTH, 128)),
            ("backdrop", "<f4", (BACKDROP_EDGE, BACKDROP_EDGE, 3)),
            ("face_position", "<f4", (2,)),
            *(style if version >= 2 else []),
            ("tinct_collection_version", "<u4", ()),
        ]
    )


def read_collection(path: Path) -> Collection:
    """Read a collection into memory, so that overwriting or truncating `path` afterwards has no effect on it."""
    record = read_consistently(path, lambda: _read_record(path))
    exemplars = _get_exemplars(record)
    if record["tinct_collection_version"] == 1:
        measurement = measure_stored_exemplars(exemplars)
    else:
        measurement = StyleMeasurement.from_row(record["style"], record["catchlight"])
    style = CollectionStyle.from_exemplars(measurement, [FaceStatistics.from_row(row) for row in record["complexions"]])
    return Collection(style, record["backdrop"], record["face_position"], exemplars)


@contextmanager
def create_collection_file(
    path: Path,
    statistics: Sequence[FaceStatistics],
    measurement: StyleMeasurement,
    backdrop: Floats,
    face_position: Floats,
) -> Iterator[ExemplarSet]:
    """Yield zero-filled exemplars, one for each of `statistics`, and write `path` if the block succeeds."""
    record: Any = np.zeros((), _build_record_dtype(len(statistics), FORMAT_VERSION))
    record["tinct_collection_version"] = FORMAT_VERSION
    record["complexions"] = [face.to_row() for face in statistics]
    record["style"], record["catchlight"] = measurement.to_row(), measurement.catchlight
    record["backdrop"], record["face_position"] = backdrop, face_position
    yield _get_exemplars(record)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.save(file, record, allow_pickle=False)


def _get_exemplars(record: Any) -> ExemplarSet:
    descriptors = [record[f"sift_{step}"] for step in dense_sift.SCALE_STEPS]
    return ExemplarSet(
        descriptors, record["fields"], record["pictures"], record["landmarks"], record["names"], record["sift_basis"]
    )


def _read_record(path: Path) -> Any:
    try:
        # Validates the header against the file's size. Its pages are never accessed, which could raise SIGBUS.
        mapping: Any = np.lib.format.open_memmap(path, "r")
        record: Any = np.fromfile(path, mapping.dtype, count=1, offset=mapping.offset).reshape(mapping.shape)
        record.flags.writeable = False
        version = int(record["tinct_collection_version"])
        if version not in READABLE_VERSIONS:
            message = f"{path} has format version {version}, and this release reads versions up to {FORMAT_VERSION}"
            raise TinctError(Reason.FILE_UNUSABLE, message)
        if record.dtype != _build_record_dtype(len(record["names"]), version):
            raise ValueError(f"record has dtype {record.dtype}; expected that of format version {version}")
    except OSError as error:
        raise TinctError(Reason.FILE_UNUSABLE, f"cannot read the collection {path}: {error.strerror}") from error
    except TinctError, MemoryError:
        raise
    except Exception as error:  # NumPy's header parser raises many exception types for malformed input
        raise TinctError(Reason.FILE_UNUSABLE, f"{path} is damaged or is not a collection") from error
    return record
