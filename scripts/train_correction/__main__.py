"""Train the correction network on a directory that holds corpus/ and styles/."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from scripts.train_correction.dataset import build_dataset
from scripts.train_correction.training import train_ensemble
from tinct_transfer.fitting.correction_network import WEIGHTS_PATH

DATASET_SEED, TRAINING_SEED = 0, 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS_PATH)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):  # The order of a multithreaded sum depends on the thread count.
        features, targets = build_dataset(arguments.photos, np.random.default_rng(DATASET_SEED))
        arrays = train_ensemble(features, targets, np.random.default_rng(TRAINING_SEED))
    np.savez(arguments.output, allow_pickle=False, **arrays)
    print(f"wrote {arguments.output}, trained on {len(features)} examples")


if __name__ == "__main__":
    main()
