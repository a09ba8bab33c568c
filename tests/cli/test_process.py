"""The installed command, as a shell runs it."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
import trustme
from PIL import Image

from tests.support.server_processes import TINCT, ServerGroup


@pytest.fixture
def album(tmp_path, photo):
    (tmp_path / "album").mkdir()
    for index in range(3):
        (tmp_path / f"album/[red]{index} é.jpg").write_bytes(photo)
    return tmp_path / "album"


def test_help_imports_no_heavy_module():
    script = "import sys, tinct_cli.main; tinct_cli.main.run_command(['--help']); print(*sys.modules, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {"suggest", "apply", "lut", "portrait", "styles", "serve", "catalog"} <= set(result.stdout.split())
    assert not {"numpy", "grpc", "PIL", "rich", "pydantic", "tenacity", "tinct"} & set(result.stderr.split())


def test_terminal_shows_progress_bar_and_literal_file_names(album, recipe):
    master_fd, slave_fd = pty.openpty()
    command = [TINCT, "apply", "album", "--recipe", recipe, "-o", "out"]
    with subprocess.Popen(
        command, stdout=slave_fd, stderr=slave_fd, cwd=album.parent, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(slave_fd)
        terminal_output = b""
        with suppress(OSError):  # Linux raises EIO when the slave side closes
            while chunk := os.read(master_fd, 4096):
                terminal_output += chunk
    os.close(master_fd)
    assert b"3/3" in terminal_output
    assert "out/[red]2 é.jpg" in terminal_output.decode()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_leaves_only_complete_files(album, recipe, signal_number):
    for index in range(200):
        (album / f"{index}.jpg").hardlink_to(album / "[red]0 é.jpg")
    stdout = album.with_name("out")
    with subprocess.Popen(
        [TINCT, "apply", album, "--recipe", recipe, "-o", stdout],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        process.stdout.readline()
        process.send_signal(signal_number)
        assert (process.communicate()[1], process.returncode) == (b"", 130)
    results = set(stdout.iterdir()) - {stdout / ".tinct-results"}
    assert 1 <= len(results) < 200
    for path in results:
        assert path.suffix == ".jpg"
        Image.open(path).load()


def test_interrupted_write_leaves_no_temporary_file(run_tinct, recipe, monkeypatch, tmp_path):
    def write_partial_file(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise KeyboardInterrupt

    monkeypatch.setattr(type(tmp_path), "write_bytes", write_partial_file)
    assert run_tinct("apply", "a.jpg", "--recipe", recipe, "-o", "out").exit_code == 130
    assert list((tmp_path / "out").iterdir()) == []


def test_tls_server_matches_embedded_and_unreachable_server_prints_one_line(run_tinct, album, recipe, monkeypatch):
    certificate_authority, identity_path = trustme.CA(), album.with_name("identity.pem")
    certificate_authority.cert_pem.write_to_path("ca.pem")
    certificate_authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(identity_path)
    with ServerGroup() as servers:
        address = servers.start_service(tls_cert=identity_path, tls_key=identity_path).address
        monkeypatch.setenv("TINCT_TLS_CA", "ca.pem")
        remote_client = run_tinct("suggest", "a.jpg", "-o", "served", "--server", address)
        monkeypatch.delenv("TINCT_TLS_CA")
        unreachable = run_tinct(
            "apply", album, "--recipe", recipe, "-o", "out", "--server", servers.reserve_closed_address()
        )
    embedded = run_tinct("suggest", "a.jpg", "-o", "embedded")
    remote_files, embedded_files = (
        [(album.parent / name).read_bytes() for name in result.stdout] for result in (remote_client, embedded)
    )
    assert len(remote_files) == 11
    assert remote_files == embedded_files
    assert (unreachable.exit_code, len(unreachable.stderr)) == (1, 1)


def test_batch_retries_overloaded_server(run_tinct, album, recipe):
    with ServerGroup() as servers:
        server = servers.start_service(workers=1, queue=0)
        result = run_tinct("apply", album, "--recipe", recipe, "-o", "out", "--server", server.address)
    assert (result.exit_code, len(result.stdout)) == (0, 3)


def test_failed_tls_handshake_prints_one_line(tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    environment = {name: value for name, value in os.environ.items() if name != "GRPC_VERBOSITY"}
    with ServerGroup() as servers:
        command = [TINCT, "styles", "--server", servers.start_gateway({}).address]
        result = subprocess.run(command, capture_output=True, env=environment | {"TINCT_TLS_CA": tmp_path / "ca.pem"})
    [line] = result.stderr.splitlines()
    assert b"handshake failed" in line
