"""Declares the pretrained models, and downloads, verifies and loads their files.

To add a model, declare a `Model` and list it in `MODELS`. Wrap `load_model` in a `ModelHandle` to load it on first use.
"""

import bz2
import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tinct.errors import Reason, TinctError
from tinct.runtime.environment import get_models_directory
from tinct.storage.atomic_write import write_file_atomically
from tinct.storage.consistent_read import read_consistently

DOWNLOAD_TIMEOUT_SECONDS = 30  # per socket operation, not for the whole file
_MEDIAPIPE_ASSETS_URL = "https://storage.googleapis.com/mediapipe-assets"


@dataclass(frozen=True)
class Model:
    """The declaration of one weights file, pinned by its SHA-256."""

    file_name: str
    sha256: str
    download: Callable[[Path], bytes]  # fetches from the publisher, given a temporary directory


def _create_hub_downloader(repository: str, revision: str, file_name: str) -> Callable[[Path], bytes]:
    def download_file(temporary_directory: Path) -> bytes:
        from huggingface_hub import constants, hf_hub_download

        constants.HF_HUB_DISABLE_TELEMETRY = True  # the host program may have imported it before the variable was set
        return Path(
            hf_hub_download(repository, file_name, revision=revision, cache_dir=temporary_directory)
        ).read_bytes()

    return download_file


def _create_url_downloader(url: str, decompress: Callable[[bytes], bytes] = bytes) -> Callable[[Path], bytes]:
    def download_file(temporary_directory: Path) -> bytes:
        from urllib.request import urlopen

        with urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
            return decompress(response.read())

    return download_file


RESNET_18 = Model(
    "resnet18.a1_in1k.safetensors",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    _create_hub_downloader("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "model.safetensors"),
)
DLIB_LANDMARKS = Model(
    "shape_predictor_68_face_landmarks.dat",
    "fbdc2cb80eb9aa7a758672cbfdda32ba6300efe9b6e6c7a299ff7e736b11b92f",
    _create_url_downloader("http://dlib.net/files/shape_predictor_68_face_landmarks.dat.bz2", bz2.decompress),
)
PERSON_MASK = Model(
    "selfie_segmentation.tflite",
    "9ee168ec7c8f2a16c56fe8e1cfbc514974cbbb7e434051b455635f1bd1462f5c",
    _create_url_downloader(f"{_MEDIAPIPE_ASSETS_URL}/selfie_segmentation.tflite?generation=1683332563830600"),
)
FACE_MESH = Model(
    "face_landmark.tflite",
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    _create_url_downloader(f"{_MEDIAPIPE_ASSETS_URL}/face_landmark.tflite?generation=1676316347980492"),
)
FACE_DETECTOR = Model(
    "face_detection_short_range.tflite",
    "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    _create_url_downloader(f"{_MEDIAPIPE_ASSETS_URL}/face_detection_short_range.tflite?generation=1677044301978921"),
)
PERSON_MATTE = Model(
    "sam2.1-hiera-tiny.safetensors",
    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    _create_hub_downloader(
        "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", "model.safetensors"
    ),
)
MODELS = {
    "resnet-18": RESNET_18,
    "dlib-landmarks": DLIB_LANDMARKS,
    "person-mask": PERSON_MASK,
    "person-matte": PERSON_MATTE,
    "face-mesh": FACE_MESH,
    "face-detector": FACE_DETECTOR,
}


def is_model_present(model: Model) -> bool:
    """Return whether the model's file exists and matches `model.sha256`."""
    path = get_models_directory() / model.file_name
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == model.sha256


def store_model(model: Model, content: bytes) -> None:
    """Write `content` to the models directory. Raise ValueError if it does not match `model.sha256`."""
    if (digest := hashlib.sha256(content).hexdigest()) != model.sha256:
        raise ValueError(f"{model.file_name} has SHA-256 {digest}; expected {model.sha256}")
    get_models_directory().mkdir(parents=True, exist_ok=True)
    write_file_atomically(get_models_directory() / model.file_name, content)


def fetch_model(model: Model) -> Path:
    """Return the path of a model, which is downloaded if it is missing or damaged."""
    path = get_models_directory() / model.file_name
    if not is_model_present(model):
        try:
            with tempfile.TemporaryDirectory() as temporary_directory:
                store_model(model, model.download(Path(temporary_directory)))
        except Exception as error:  # the HTTP libraries have no common exception base
            raise TinctError(
                Reason.MODEL_MISSING,
                f"{path} is missing or damaged, and fetching it failed ({type(error).__name__}). Run `tinct models "
                "fetch` on a machine with internet access, and point TINCT_MODELS_DIR at a copy of its directory",
                {"file": model.file_name},
            ) from error
    return path


def load_model[Loaded](model: Model, load: Callable[[Path], Loaded]) -> Loaded:
    """Fetch `model` and return `load(path)`, retrying if the file changes between its hash check and the load."""
    return read_consistently(get_models_directory() / model.file_name, lambda: load(fetch_model(model)))
