"""TLS configuration, and reloading it when its files are renewed. It imports only gRPC and the standard library."""

import logging
import os
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from tinct.errors import Reason, TinctError, create_field_error

PemFile = str | os.PathLike[str]

RELOAD_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class PemContents:
    """The contents of the files of a `Tls`."""

    ca: bytes | None
    cert: bytes | None
    key: bytes | None = field(repr=False)

    def create_channel_credentials(self) -> grpc.ChannelCredentials:
        """Return the credentials of a client."""
        return grpc.ssl_channel_credentials(self.ca, self.key, self.cert)


@dataclass(frozen=True)
class Tls:
    """PEM files for calling a server. Without `ca` public roots are trusted; `cert` and `key` are for mutual TLS."""

    ca: PemFile | None = None
    cert: PemFile | None = None
    key: PemFile | None = None
    server_name: str | None = None  # expected in the server's certificate, in place of the target's host

    def read_files(self) -> PemContents:
        """Return the contents of the PEM files."""
        if bool(self.cert) != bool(self.key):  # gRPC aborts the process if only one is given
            raise create_field_error("tls", "needs both cert and key, or neither")
        try:
            return PemContents(*(Path(file).read_bytes() if file else None for file in (self.ca, self.cert, self.key)))
        except OSError as error:
            raise TinctError(Reason.FILE_UNUSABLE, f"{error.filename} cannot be read: {error.strerror}") from error

    def validate_files(self) -> None:
        """Raise OSError unless `ca` holds a certificate, and `key` is the unencrypted key of `cert`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.ca:
            context.load_verify_locations(self.ca)
        if self.cert:
            context.load_cert_chain(self.cert, self.key, password=b"")


class PemReloader:
    """Keeps the last valid contents of the files of `tls`, so that a half-finished renewal has no effect."""

    def __init__(self, tls: Tls) -> None:
        self._tls = tls
        self._contents = tls.read_files()
        self._read_at = time.monotonic()
        self._last_error = ""
        self._lock = threading.Lock()

    def get_contents(self) -> PemContents:
        """Return the contents, which are read again at most once in RELOAD_INTERVAL_SECONDS."""
        with self._lock:
            if time.monotonic() >= self._read_at + RELOAD_INTERVAL_SECONDS:
                self._read_at = time.monotonic()
                self._reload_files()
            return self._contents

    def _reload_files(self) -> None:
        try:
            contents = self._tls.read_files()
            if contents != self._contents:
                self._tls.validate_files()
                if self._tls.read_files() == contents:  # otherwise other contents may have been validated
                    self._contents = contents
            self._last_error = ""
        except (OSError, TinctError) as error:
            if str(error) != self._last_error:
                self._last_error = str(error)
                logging.getLogger(__name__).warning("keeping the previous TLS files of %s: %s", self._tls, error)


class RenewingChannel[Channel]:
    """A channel that is replaced when the files of `tls` change, because gRPC cannot change a channel's credentials.

    `open_channel` receives the credentials, or None without `tls`, and is first called by the first lease. A replaced
    channel is passed to `close_channel` when its last lease ends.
    """

    def __init__(
        self,
        tls: Tls | None,
        open_channel: Callable[[grpc.ChannelCredentials | None], Channel],
        close_channel: Callable[[Channel], object],
    ) -> None:
        self._reloader = PemReloader(tls) if tls else None
        self._open_channel = open_channel
        self._close_channel = close_channel
        self._channel: Channel | None = None
        self._contents: PemContents | None = None
        self._lease_counts: Counter[Channel] = Counter()  # has a key for each open channel
        self._lock = threading.RLock()  # the garbage collector may end the lease of an abandoned stream
        self.is_closed = False

    @contextmanager
    def lease_channel(self) -> Iterator[Channel]:
        """Yield the current channel, which stays open during the block. Raise CANCELLED after `close`."""
        contents = self._reloader.get_contents() if self._reloader else None
        with self._lock:
            if self.is_closed:
                raise TinctError(Reason.CANCELLED, "the client is closed")
            if self._channel is None or contents != self._contents:
                self._channel = self._open_channel(contents.create_channel_credentials() if contents else None)
                self._contents = contents
            channel = self._channel
            self._lease_counts[channel] += 1
        try:
            yield channel
        finally:
            with self._lock:
                if not self.is_closed:
                    self._lease_counts[channel] -= 1
            self._close_channels(lambda other: other is not self._channel and not self._lease_counts[other])

    def close(self) -> None:
        """Close every channel, leased or not."""
        self.is_closed = True
        self._close_channels(lambda _: True)

    def _close_channels(self, should_close: Callable[[Channel], bool]) -> None:
        with self._lock:
            channels = [channel for channel in list(self._lease_counts) if should_close(channel)]
            for channel in channels:
                del self._lease_counts[channel]
        for channel in channels:
            self._close_channel(channel)
