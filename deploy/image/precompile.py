"""Precompute at image build time what every pod would otherwise compute at startup.

Generates Python bytecode, numba's kernel cache, the files derived from the models, and the example collection.
"""

import importlib
import io
import itertools
import pkgutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import tinct_embedded
from tinct.photo.codecs import png
from tinct.rpc.method_descriptors import BACKENDS
from tinct.server.settings import Settings
from tinct_embedded.server_factory import create_warm_service

DISPLAY_P3_CICP, REC_2100_PQ_CICP = bytes([12, 13, 0, 1]), bytes([9, 16, 0, 1])


def create_tagged_png(cicp: bytes, dtype: type[np.unsignedinteger]) -> bytes:
    """Return a small PNG of noise with the chunk `cicp`."""
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (64, 64, 3), dtype)
    header, *chunks = (chunk for _, chunk in png.iterate_chunks(cv2.imencode(".png", pixels)[1].tobytes()))
    return b"".join([png.SIGNATURE, header, png.build_chunk(b"cICP", cicp), *chunks])


examples_directory, collections = map(Path, sys.argv[1:])

for module in pkgutil.walk_packages([str(Path(tinct_embedded.__file__).parents[1])]):
    importlib.import_module(module.name)

collections.mkdir()
subprocess.run(
    ["tinct", "collection", "build", examples_directory / "studio", "-o", collections / "studio.collection"], check=True
)
settings = Settings.from_environment(collections=collections)
for backend in BACKENDS:
    create_warm_service(backend, settings)
with tinct_embedded.connect(collections=collections, landmarks=settings.landmarks) as client:
    for method in ("natural", "paper"):
        client.lut(client.suggest(examples_directory / "portrait.jpg", method=method)[0].recipe)
        client.apply(examples_directory / "portrait.jpg", reference=examples_directory / "coffee.jpg", method=method)
        client.portrait(examples_directory / "portrait.jpg", "studio", method=method)
    client.portrait(examples_directory / "portrait.jpg", crop="headshot", background="transparent")
    # The colour conversions and lossless encoders, which a server loads only for the first photo that needs them.
    recipe = client.apply(examples_directory / "coffee.jpg", style="auto").recipe
    for cicp, dtype, format, colour_space in itertools.product(
        (DISPLAY_P3_CICP, REC_2100_PQ_CICP), (np.uint8, np.uint16), ("jpeg", "png", "tiff"), ("srgb", "source")
    ):
        client.apply(create_tagged_png(cicp, dtype), recipe=recipe, format=format, colour_space=colour_space)
    cmyk_file = io.BytesIO()
    Image.new("CMYK", (64, 64), (128, 128, 128, 128)).save(cmyk_file, "JPEG")
    client.apply(cmyk_file.getvalue(), recipe=recipe)
