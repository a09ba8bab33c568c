"""A collection in use is independent of its file and of other collections."""

import os
import shutil
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.portrait_images import STUDIO_DIRECTORY
from tinct import TinctError
from tinct.photo import Limits
from tinct_portrait.collection import builder
from tinct_portrait.collection.built_in import BUILT_IN_COLLECTIONS
from tinct_portrait.collection.file_format import create_collection_file, read_collection
from tinct_portrait.collection.registry import CollectionRegistry
from tinct_portrait.face.face_statistics import STATISTICS_ROW_LENGTH, FaceStatistics


def write_collection(path, value):
    statistics = FaceStatistics.from_row(np.full(STATISTICS_ROW_LENGTH, 0.5, np.float32))
    authored = BUILT_IN_COLLECTIONS["studio-light"]
    fields = authored.style.target, authored.backdrop, authored.face_position
    with create_collection_file(path, [statistics], *fields) as exemplars:
        exemplars.packed_maps[:] = exemplars.thumbnails[:] = value
    return path


def test_overwriting_or_truncating_file_does_not_change_open_collection(tmp_path):
    path = write_collection(tmp_path / "served.collection", 1)
    collection = read_collection(path)
    shutil.copyfile(write_collection(tmp_path / "new.collection", 2), path)
    assert np.unique(collection.exemplars.packed_maps).tolist() == [1]
    os.truncate(path, 0)
    assert np.unique(collection.exemplars.thumbnails).tolist() == [1]


def test_open_waits_for_copy_in_progress(tmp_path):
    path = write_collection(tmp_path / "served.collection", 2)
    writer = threading.Timer(0.05, path.write_bytes, [path.read_bytes()])
    os.truncate(path, 100_000)
    writer.start()
    assert np.unique(read_collection(path).exemplars.packed_maps).tolist() == [2]
    writer.join()


def test_building_one_collection_does_not_block_another(tmp_path, monkeypatch):
    started, released = threading.Event(), threading.Event()
    built_path = write_collection(tmp_path / "built.collection", 1)

    def build_blocking_collection(*args, **kwargs):
        started.set()
        released.wait(30)
        return read_collection(built_path)

    monkeypatch.setattr(builder, "build_collection", build_blocking_collection)
    registry = CollectionRegistry({"slow": STUDIO_DIRECTORY, "built": built_path}, "dlib", Limits())
    with ThreadPoolExecutor(3) as pool:
        first, second = (pool.submit(registry.get_collection, "slow") for _ in range(2))
        try:
            assert started.wait(30)
            assert pool.submit(registry.get_collection, "built").result(timeout=5).exemplar_count == 1
        finally:
            released.set()
    assert first.result() is second.result()


def test_build_rejects_oversized_file_without_reading_it(tmp_path):
    (path := tmp_path / "huge.jpg").touch()
    os.truncate(path, 200_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(TinctError, match="200,000,000 bytes"):
            builder.build_collection(
                [path], tmp_path / "out.collection", lambda *_: None, limits=Limits(max_bytes=1000)
            )
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 20_000_000
