"""`tinct serve`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Service(StrEnum):
    ALL = "all"
    GATEWAY = "gateway"
    FEATURE = "feature"
    SELECTOR = "selector"
    TRANSFER = "transfer"
    PORTRAIT = "portrait"


def run_service(
    service: Annotated[Service, typer.Argument(help="One service, or all five in one process.")] = Service.ALL,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: 127.0.0.1, port 50051 to 50055 by service.")
    ] = None,
    metrics_listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics.")] = None,
    catalog: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Replaces the default catalog; one for each encoder.")
    ] = None,
    collections: Annotated[Path | None, typer.Option(metavar="DIR", help="The directory of collections.")] = None,
    encoder: Annotated[Path | None, typer.Option(metavar="FILE", help="An ONNX model to replace ResNet-18.")] = None,
    landmarks: Annotated[str | None, typer.Option(metavar="dlib|mediapipe", help="The face landmark model.")] = None,
) -> None:
    """Serve gRPC until SIGTERM or Ctrl-C. TINCT_* variables set these options and further settings."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the default is the node's core count; calls are already concurrent

    from tinct.runtime.environment import get_thread_count
    from tinct.server import lifecycle
    from tinct.server.settings import Settings
    from tinct_embedded.server_factory import create_warm_service

    settings = Settings.from_environment(
        listen=listen,
        metrics_listen=metrics_listen,
        catalog=catalog or None,
        collections=collections,
        encoder=encoder,
        landmarks=landmarks,
    )
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", str(get_thread_count()))
    lifecycle.run_server(service.value, lambda: create_warm_service(service.value, settings), settings)
