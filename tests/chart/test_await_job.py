"""The catalog build's init container, against a mock API server on loopback."""

import importlib.util
import json
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from pathlib import Path
from urllib.error import URLError

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

SCRIPT = Path(__file__).parents[2] / "helm/tinct/files/await_job.py"
HOST = "127.0.0.1"


def create_certificate(common_name, extension, *, issuer=None, validity_days=1):
    """Return a certificate without key identifier extensions, as older clusters have, and its private key."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    issuer_name, signing_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=issuer_name,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=2),
        not_valid_after=now + timedelta(days=validity_days),
    )
    return builder.add_extension(extension, critical=True).sign(signing_key, hashes.SHA256()), key


def create_ca(common_name="kubernetes"):
    return create_certificate(common_name, x509.BasicConstraints(ca=True, path_length=None))


def create_server_certificate(issuer, address=HOST, validity_days=1):
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    return create_certificate("kube-apiserver", names, issuer=issuer, validity_days=validity_days)


@pytest.fixture
def cluster_ca():
    return create_ca()


@pytest.fixture
def await_job(cluster_ca, tmp_path, monkeypatch):
    """The script as a module, with a service account that trusts cluster_ca."""
    spec = importlib.util.spec_from_file_location("await_job", SCRIPT)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    (tmp_path / "token").write_text("test-token")
    (tmp_path / "ca.crt").write_bytes(cluster_ca[0].public_bytes(serialization.Encoding.PEM))
    monkeypatch.setattr(module, "SERVICE_ACCOUNT_DIRECTORY", tmp_path)
    monkeypatch.setattr(module, "API_TIMEOUT_SECONDS", 5)
    monkeypatch.setenv("no_proxy", HOST)
    return module


@pytest.fixture
def serve_job(await_job, tmp_path, monkeypatch):
    """A context manager that serves a Job with one true condition, and points await_job at it."""

    @contextmanager
    def run_server(certificate, key, condition="Complete"):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                job = {"status": {"conditions": [{"type": condition, "status": "True"}]}}
                self.wfile.write(json.dumps(job).encode())

        pem = serialization.Encoding.PEM
        key_bytes = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (tmp_path / "server.pem").write_bytes(certificate.public_bytes(pem) + key_bytes)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "server.pem")
        with HTTPServer((HOST, 0), Handler) as server:
            server.socket = context.wrap_socket(server.socket, server_side=True)
            monkeypatch.setattr(await_job, "API_SERVER", f"https://{HOST}:{server.server_port}")
            threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    return run_server


def test_accepts_a_certificate_without_key_identifiers(await_job, serve_job, cluster_ca):
    with serve_job(*create_server_certificate(cluster_ca)):
        assert await_job.get_conditions("default", "scan") == {"Complete"}
        await_job.main("default", "scan")


def test_exits_with_job_failed_when_the_job_fails(await_job, serve_job, cluster_ca):
    with serve_job(*create_server_certificate(cluster_ca), condition="Failed"), pytest.raises(SystemExit) as raised:
        await_job.main("default", "scan")
    assert raised.value.code == await_job.JOB_FAILED_EXIT_CODE


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"issuer": create_ca("other")}, "unable to get local issuer"),
        ({"address": "127.0.0.2"}, "IP address mismatch"),
        ({"validity_days": -1}, "has expired"),
    ],
)
def test_rejects_an_invalid_certificate(await_job, serve_job, cluster_ca, overrides, expected_message):
    certificate, key = create_server_certificate(**{"issuer": cluster_ca} | overrides)
    with serve_job(certificate, key), pytest.raises(URLError, match=expected_message):
        await_job.get_conditions("default", "scan")
