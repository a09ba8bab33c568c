"""Fixtures that the whole suite shares."""

import pytest

from tests.support import images


@pytest.fixture(scope="session")
def client():
    import tinct_embedded

    with tinct_embedded.connect() as embedded_client:
        yield embedded_client


@pytest.fixture(scope="session")
def photo():
    """A JPEG without a face."""
    return images.encode_image(images.coffee())


@pytest.fixture(scope="session")
def portrait():
    """A JPEG with one face."""
    return images.encode_image(images.astronaut())
