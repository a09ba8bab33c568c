"""Measures how much of an incomplete request has arrived.

gRPC reports a request only when it is complete, so the size of a partial one is derived from the kernel's count of
bytes received on its TCP connection, less the requests that have completed there. That count needs Linux.
"""

import os
import socket
import struct
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

_TCP_INFO_BYTES_RECEIVED = struct.Struct("128xQ")  # tcpi_bytes_received in struct tcp_info of linux/tcp.h
_CONNECTION_AGE_MARGIN = 1.5  # gRPC adds up to 10% of jitter to the maximum connection age


@dataclass
class _Connection:
    upload_count: int = 0
    consumed_bytes: int = 0  # received bytes that belong to no upload in progress
    last_used_at: float = 0.0
    descriptor: int | None = None  # found only when an upload is slow


class UploadMeter:
    """Attributes each connection's unconsumed bytes to its uploads. A peer is gRPC's name for a connection."""

    def __init__(self, max_connection_age_seconds: float) -> None:
        self._expiry_seconds = _CONNECTION_AGE_MARGIN * max_connection_age_seconds
        self._connections: dict[str, _Connection] = {}
        self._lock = threading.Lock()

    def start_upload(self, peer: str) -> None:
        """Record that a request from `peer` is being read."""
        with self._lock:
            self._connections.setdefault(peer, _Connection()).upload_count += 1

    def finish_upload(self, peer: str, byte_count: int) -> None:
        """Record that a request from `peer` completed or failed after `byte_count` bytes."""
        with self._lock:
            connection = self._connections[peer]
            connection.upload_count -= 1
            connection.consumed_bytes += byte_count
            connection.last_used_at = time.monotonic()
            if not connection.upload_count and connection.descriptor is not None:
                # Framing and rejected calls are counted by the kernel too, and would otherwise accumulate.
                connection.consumed_bytes = _read_received_bytes(connection.descriptor)

    def measure_uploads(self, peers: Collection[str]) -> dict[str, int]:
        """Return, for each of `peers`, the mean number of bytes received for its uploads in progress."""
        with self._lock:
            expired_before = time.monotonic() - self._expiry_seconds
            for peer, connection in list(self._connections.items()):
                if not connection.upload_count and connection.last_used_at < expired_before:
                    del self._connections[peer]
            connections = {peer: self._connections[peer] for peer in peers if peer in self._connections}
        if any(connection.descriptor is None for connection in connections.values()):
            descriptors = _list_tcp_descriptors()
            for peer, connection in connections.items():
                connection.descriptor = descriptors.get(unquote(peer), -1)
        return {
            peer: max(0, _read_received_bytes(connection.descriptor or -1) - connection.consumed_bytes)
            // max(1, connection.upload_count)
            for peer, connection in connections.items()
        }


def _list_tcp_descriptors() -> dict[str, int]:
    """Return the file descriptor of each TCP connection of this process, by peer, such as "ipv4:127.0.0.1:4321"."""
    descriptors = {}
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208 (only the names are needed)
        with suppress(OSError, ValueError), _BorrowedSocket(fileno=descriptor) as connection:
            if connection.family in (socket.AF_INET, socket.AF_INET6):
                host, port, *_ = connection.getpeername()
                host = host.removeprefix("::ffff:")  # an IPv4 peer of a dual-stack listener
                descriptors[f"ipv6:[{host}]:{port}" if ":" in host else f"ipv4:{host}:{port}"] = descriptor
    return descriptors


def _read_received_bytes(descriptor: int) -> int:
    """Return the number of bytes that a TCP socket has received, or 0 if it is closed."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError, struct.error), _BorrowedSocket(fileno=descriptor) as connection:
            tcp_info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO_BYTES_RECEIVED.size)
            return int(_TCP_INFO_BYTES_RECEIVED.unpack(tcp_info)[0])
    return 0


class _BorrowedSocket(socket.socket):
    """A socket that gRPC owns. Leaving the `with` block does not close it."""

    def __exit__(self, *_: object) -> None:
        self.detach()
