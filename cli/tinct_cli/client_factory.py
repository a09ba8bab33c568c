"""Construction of the remote or embedded client from the options and the environment."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import typer

if TYPE_CHECKING:
    from tinct import Client


def create_client(
    server: str | None,
    catalog: Path | None = None,
    collections: Path | Mapping[str, Path] | None = None,
    landmarks: Literal["dlib", "mediapipe"] = "dlib",
) -> Client:
    """Return a client of `server`, or an embedded client if `server` is None."""
    if server is None:
        import tinct_embedded

        return tinct_embedded.connect(
            catalog=catalog, collections=collections, landmarks=landmarks, **load_local_settings()
        )
    if catalog is not None:
        raise typer.BadParameter("cannot be used with --server; pass it to `tinct serve`", param_hint="--catalog")
    from tinct import Client, Tls

    tls = Tls(*(os.environ.get(f"TINCT_TLS_{name}") or None for name in ("CA", "CERT", "KEY", "SERVER_NAME")))
    return Client(server, tls=tls if tls != Tls() else None)


def load_local_settings() -> dict[str, Any]:
    """Return `encoder` and `limits` from the environment. If none is set, return {} without importing pydantic."""
    if not any(os.environ.get(f"TINCT_{name}") for name in ("ENCODER", "MAX_BYTES", "MAX_PIXELS")):
        return {}
    from tinct.server.settings import Settings

    settings = Settings.from_environment()
    return {"encoder": settings.encoder, "limits": settings.limits}
