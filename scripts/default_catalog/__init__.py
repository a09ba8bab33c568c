"""Builds the default catalog: `python -m scripts.default_catalog PHOTOS`."""
