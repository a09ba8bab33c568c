import hashlib

import pytest

from tinct import TinctError
from tinct.storage import model_store


@pytest.fixture(autouse=True)
def _isolated_models_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("TINCT_MODELS_DIR", str(tmp_path))


def declare_model(content):
    return model_store.Model("weights.bin", hashlib.sha256(b"weights").hexdigest(), lambda temporary_directory: content)


def test_fetch_replaces_damaged_model(tmp_path):
    (tmp_path / "weights.bin").write_bytes(b"weig")
    assert model_store.fetch_model(declare_model(b"weights")).read_bytes() == b"weights"


def test_fetch_rejects_wrong_hash_and_names_file_and_remedy(tmp_path):
    with pytest.raises(TinctError, match=r"weights\.bin.*tinct models fetch") as error_info:
        model_store.fetch_model(declare_model(b"a login page"))
    assert error_info.value.reason == "MODEL_MISSING"
    assert not list(tmp_path.iterdir())
