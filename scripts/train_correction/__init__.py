"""Trains the correction network: `python -m scripts.train_correction PHOTOS`."""
