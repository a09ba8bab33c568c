"""Training examples: the features of damaged crops of corpus/ and styles/."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from scripts.train_correction.damage import apply_damage, compute_targets, sample_damage
from tinct.runtime.array_types import Floats, f32
from tinct_transfer.fitting.correction_features import compute_features, resize_for_features

# Crops for each photo, by the start of its archive's or file's name. Most of the corpus is wide views of places, so
# the sources with people, close-ups and strong colour that is intended get more.
CROP_COUNTS = {"bsds": 12, "coco": 12, "flickr8k": 12, "imagenet": 16, "stock": 40, "wall": 16, "land": 8}
DEFAULT_CROP_COUNT = 5
MIN_CROP_FRACTION = 0.3  # of each side. A tight crop resembles a close-up, in which one colour fills the frame.
DAMAGES_PER_CROP = 3
# Compression after the damage keeps the network from relying on exact extremes, which a coarse JPEG disturbs. These
# qualities at 80 px stand for much lower ones at full size.
JPEG_PROBABILITY = 0.5
JPEG_QUALITY_RANGE = (80, 98)
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png")


def get_crop_count(name: str) -> int:
    """Return the number of crops to take from each photo of the archive or file called `name`."""
    return next((count for prefix, count in CROP_COUNTS.items() if name.startswith(prefix)), DEFAULT_CROP_COUNT)


def read_photos(photos_directory: Path) -> Iterator[tuple[bytes, int]]:
    """Yield each encoded training photo, in a fixed order, with the number of crops to take from it."""
    for archive_path in sorted((photos_directory / "corpus").glob("*.tar.gz")):
        with tarfile.open(archive_path, "r|gz") as archive:
            for member in archive:
                if member.name.lower().endswith(PHOTO_SUFFIXES) and (file := archive.extractfile(member)):
                    yield file.read(), get_crop_count(archive_path.name)
    for name in "corpus", "styles":
        for path in sorted((photos_directory / name).rglob("*")):
            if path.suffix.lower() in PHOTO_SUFFIXES:
                yield path.read_bytes(), get_crop_count(path.name)


def sample_crop(pixels: NDArray[np.uint8], generator: np.random.Generator) -> NDArray[np.uint8]:
    """Return a random crop of (h, w, 3) `pixels`, at the size of the network's input, mirrored half of the time."""
    height, width = np.ceil(generator.uniform(MIN_CROP_FRACTION, 1, 2) * pixels.shape[:2]).astype(int)
    top, left = generator.integers(pixels.shape[0] - height + 1), generator.integers(pixels.shape[1] - width + 1)
    crop = resize_for_features(pixels[top : top + height, left : left + width])
    return np.asarray(cv2.flip(crop, 1)) if generator.random() < 0.5 else crop


def add_jpeg_noise(image: NDArray[np.uint8], generator: np.random.Generator) -> NDArray[np.uint8]:
    """Return the (h, w, 3) RGB `image`, after a JPEG round trip with probability JPEG_PROBABILITY."""
    if generator.random() >= JPEG_PROBABILITY:
        return image
    options = [cv2.IMWRITE_JPEG_QUALITY, int(generator.integers(*JPEG_QUALITY_RANGE))]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    _, data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))


def build_dataset(photos_directory: Path, generator: np.random.Generator) -> tuple[NDArray[np.float16], Floats]:
    """Return the features, (example_count, feature_count), and the targets, (example_count, len(Output))."""
    features, targets = [], []
    for data, crop_count in read_photos(photos_directory):
        pixels = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB))
        for crop_index in range(crop_count):
            crop = sample_crop(pixels, generator) if crop_index else resize_for_features(pixels)
            for _ in range(DAMAGES_PER_CROP):
                damage = sample_damage(generator)
                vector, black_level = compute_features(add_jpeg_noise(apply_damage(damage, crop), generator))
                features.append(vector.astype(np.float16))
                targets.append(np.array(compute_targets(damage, black_level), f32))
    if not features:
        raise ValueError(f"photos_directory is {photos_directory}; expected photos in its corpus/ or styles/")
    return np.array(features), np.array(targets)
