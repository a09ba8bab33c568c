"""Creates each backend. Imports are local, so that a process loads only the libraries that it uses."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tinct.runtime.environment import get_thread_count

if TYPE_CHECKING:
    from tinct.photo import Limits
    from tinct.rpc.tls import Tls
    from tinct_feature.service import FeatureService
    from tinct_portrait.service import PortraitService
    from tinct_selector.service import SelectorService
    from tinct_transfer.service import TransferService


def create_feature_backend(
    encoder_path: Path | None, limits: Limits, *, triton_target: str | None = None, tls: Tls | None = None
) -> FeatureService:
    """Return the feature service, which runs its model on Triton if `triton_target` is given."""
    from tinct_feature.service import create_feature_service

    # More threads would mostly spin, and take cores from other calls or from the analysis of the same photo.
    thread_count = max(1, get_thread_count() // 2)
    return create_feature_service(encoder_path, limits, thread_count=thread_count, triton_target=triton_target, tls=tls)


def create_selector_backend(catalog_paths: Sequence[Path]) -> SelectorService:
    """Return the selector service. Without `catalog_paths` it serves the default catalog."""
    from tinct_selector.service import SelectorService

    return SelectorService(catalog_paths)


def create_transfer_backend(limits: Limits) -> TransferService:
    """Return the transfer service."""
    from tinct_transfer.service import TransferService

    return TransferService(limits)


def create_portrait_backend(
    collections: Path | Mapping[str, Path] | None,
    landmarks: Literal["dlib", "mediapipe"],
    limits: Limits,
    *,
    allow_explain: bool,
) -> PortraitService:
    """Return the portrait service. `collections` is a directory, or a mapping from name to path."""
    from tinct_portrait.service import PortraitService

    return PortraitService(collections, landmarks, limits, allow_explain=allow_explain)
