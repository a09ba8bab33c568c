"""Creates a client whose gateway and backends run in the caller's process."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from tinct import Client
from tinct.photo import Limits
from tinct.server.request_cost import PIXEL_BUDGET
from tinct_embedded import backend_factory
from tinct_embedded.in_process_gateway import InProcessGateway
from tinct_embedded.lazy_backends import LazyBackends, LazyFeature, LazyPortrait, LazySelector, LazyTransfer

AnyPath = str | os.PathLike[str]


def connect(
    catalog: AnyPath | None = None,
    collections: AnyPath | Mapping[str, AnyPath] | None = None,
    *,
    encoder: AnyPath | None = None,
    landmarks: Literal["dlib", "mediapipe"] = "dlib",
    limits: Limits = Limits(),
    pixel_budget: int = PIXEL_BUDGET,
) -> Client:
    """Return a client that needs no server. Each service is imported and loaded by the first call that uses it.

    `collections` is a directory of built collections, or a mapping from name to path. Concurrent calls wait while
    `pixel_budget` is exhausted.
    """
    catalog_paths = [Path(catalog)] if catalog else []
    collection_paths = (
        {name: Path(path) for name, path in collections.items()}
        if isinstance(collections, Mapping)
        else _convert_path(collections)
    )
    backends = LazyBackends(
        LazyFeature(lambda: backend_factory.create_feature_backend(_convert_path(encoder), limits)),
        LazySelector(lambda: backend_factory.create_selector_backend(catalog_paths)),
        LazyTransfer(lambda: backend_factory.create_transfer_backend(limits)),
        LazyPortrait(
            lambda: backend_factory.create_portrait_backend(collection_paths, landmarks, limits, allow_explain=True)
        ),
    )
    return Client(InProcessGateway(backends, limits, pixel_budget), max_bytes=limits.max_bytes)


def _convert_path(path: AnyPath | None) -> Path | None:
    return Path(path) if path else None
