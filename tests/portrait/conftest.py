import numpy as np
import pytest
from PIL import Image

import tinct_embedded
from tests.support import images
from tests.support.portrait_images import STUDIO_DIRECTORY, adjust_exposure
from tinct_portrait.collection import builder


@pytest.fixture(scope="session")
def collections_directory(tmp_path_factory):
    """A --collections directory: the studio example, and one of its photos in grey, in sepia and lit from the right."""
    directory, exemplar_directory = tmp_path_factory.mktemp("collections"), tmp_path_factory.mktemp("exemplars")
    builder.build_collection(sorted(STUDIO_DIRECTORY.glob("*.jpg")), directory / "studio.collection", lambda *_: None)
    hopper = images.decode_image((STUDIO_DIRECTORY / "hopper.jpg").read_bytes())
    grey = np.asarray(Image.fromarray(hopper).convert("L"))[..., None]
    variants = {
        "grey": grey.repeat(3, axis=2),
        "sepia": (grey * (1, 0.88, 0.7)).astype(np.uint8),
        "lit-from-right": adjust_exposure(hopper, np.clip((np.arange(hopper.shape[1])[:, None] - 300) / 60, -3, 0.3)),
    }
    for name, pixels in variants.items():
        (exemplar_directory / f"{name}.png").write_bytes(images.encode_image(pixels, "PNG"))
        builder.build_collection(
            [exemplar_directory / f"{name}.png"], directory / f"{name}.collection", lambda *_: None
        )
    return directory


@pytest.fixture(scope="session")
def portrait_client(collections_directory):
    with tinct_embedded.connect(collections=collections_directory) as client:
        yield client


@pytest.fixture(scope="session")
def restyle_pixels(portrait_client):
    """A function from input pixels to output pixels, through a lossless format."""

    def restyle_as_png(pixels, collection="studio", **options):
        data = images.encode_image(pixels, "PNG", compress_level=1)
        result = portrait_client.portrait(data, collection, format="png", **options)
        return images.decode_image(result.image, "RGBA" if pixels.shape[2] == 4 else "RGB")

    return restyle_as_png


@pytest.fixture(autouse=True)
def collection_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TINCT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache/collections"
