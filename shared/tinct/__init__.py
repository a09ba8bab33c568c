"""Tinct's client, and the library that its services share."""

from tinct.client import AsyncClient, Client
from tinct.errors import Reason, TinctError
from tinct.results import AlbumLook, AlbumPlan, Collection, Look, Portrait, Style
from tinct.rpc.tls import Tls
from tinct.runtime.telemetry_opt_out import disable_library_telemetry

__all__ = [
    "AlbumLook",
    "AlbumPlan",
    "AsyncClient",
    "Client",
    "Collection",
    "Look",
    "Portrait",
    "Reason",
    "Style",
    "TinctError",
    "Tls",
]

disable_library_telemetry()  # on import, because the host program may load ONNX Runtime before Tinct does
