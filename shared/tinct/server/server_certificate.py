"""The server's TLS credentials, which follow the renewals of their files."""

import re
from base64 import b64decode
from datetime import UTC, datetime

import grpc

from tinct.rpc.tls import PemContents, PemReloader, Tls
from tinct.server.telemetry.call_observer import CallObserver

_PEM_CERTIFICATE = re.compile(rb"-----BEGIN [A-Z0-9 ]*CERTIFICATE-----(.*?)-----END", re.DOTALL)
# Validity of RFC 5280 in DER: a sequence of two times, each a UTCTime or a GeneralizedTime. ssl has no public parser.
_VALIDITY = re.compile(rb"\x30[\x1e\x20\x22](?:\x17\x0d|\x18\x0f)\d+Z(?:\x17\x0d(\d{12})|\x18\x0f(\d{14}))Z")


def parse_expiry_time(pem: bytes) -> datetime | None:
    """Return the notAfter of the first certificate in `pem`, or None if it has no time in the format of RFC 5280."""
    certificate = _PEM_CERTIFICATE.search(pem)
    if not (certificate and (validity := _VALIDITY.search(b64decode(certificate[1])))):
        return None
    text, year_format = (validity[1], "%y") if validity[1] else (validity[2], "%Y")
    return datetime.strptime(text.decode(), f"{year_format}%m%d%H%M%S").replace(tzinfo=UTC)


class ServerCertificate:
    """Serves `tls.cert` and `tls.key`. With `tls.ca`, clients must present a certificate from that authority."""

    def __init__(self, tls: Tls, observer: CallObserver) -> None:
        self._reloader = PemReloader(tls)
        self._observer = observer
        self._contents = self._served_contents = self._reloader.get_contents()
        self._report_expiry_time()

    def create_credentials(self) -> grpc.ServerCredentials:
        """Return credentials that use the latest contents for each handshake."""
        return grpc.dynamic_ssl_server_credentials(
            _create_configuration(self._served_contents),
            self._fetch_configuration,  # type: ignore[arg-type]  # None keeps the current configuration
            require_client_authentication=self._served_contents.ca is not None,
        )

    def reload_files(self) -> None:
        """Load the files if they have been renewed."""
        if (contents := self._reloader.get_contents()) != self._contents:
            self._contents = contents
            self._report_expiry_time()

    def _fetch_configuration(self) -> grpc.ServerCertificateConfiguration | None:
        if self._served_contents is self._contents:
            return None
        self._served_contents = self._contents
        return _create_configuration(self._served_contents)

    def _report_expiry_time(self) -> None:
        expiry_time = parse_expiry_time(self._contents.cert or b"")
        self._observer.log.info("certificate", expires=expiry_time and expiry_time.isoformat())
        if expiry_time:
            self._observer.metrics.set_certificate_expiry(expiry_time.timestamp())


def _create_configuration(contents: PemContents) -> grpc.ServerCertificateConfiguration:
    return grpc.ssl_server_certificate_configuration([(contents.key or b"", contents.cert or b"")], contents.ca)
