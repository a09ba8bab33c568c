import threading

from tinct_selector.catalog import DEFAULT_CATALOG, read_catalog


def test_read_catalog_waits_for_copy_in_progress(tmp_path):
    content, path = DEFAULT_CATALOG.read_bytes(), tmp_path / "copy.catalog"
    path.write_bytes(content[: len(content) // 2])
    writer = threading.Timer(0.05, path.write_bytes, [content])
    writer.start()
    assert read_catalog(path).version == read_catalog(DEFAULT_CATALOG).version
    writer.join()
