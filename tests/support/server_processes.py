"""Real `tinct serve` processes on loopback, for benchmarks and tests."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tinct.rpc.method_descriptors import BACKENDS

ROOT = Path(__file__).parents[2]
TINCT = str(Path(sys.executable).with_name("tinct"))
START_TIMEOUT_SECONDS = 240  # numba may have to compile


def install_program(name):
    """Return the path of a program, which is installed if it is missing."""
    subprocess.run([ROOT / "scripts/install-tools", name], check=True)
    return ROOT / ".tools/bin" / name


def find_free_address():
    """Return a loopback address for a server that starts later."""
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        return f"127.0.0.1:{probe_socket.getsockname()[1]}"


def build_replica_target(*servers):
    """Return the gRPC target that balances over `servers`."""
    return "ipv4:" + ",".join(server.address for server in servers)


def build_environment(**settings):
    """Return this process's environment, with a TINCT_* variable for each keyword."""
    return os.environ | {f"TINCT_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    """One server process. It starts in the background; reading `address` waits until it is serving."""

    def __init__(self, command, log_path, settings):
        defaults = {"listen": "127.0.0.1:0", "metrics_listen": "127.0.0.1:0", "shutdown_delay_seconds": 0}
        self.log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=build_environment(**defaults | settings))

    def read_log(self):
        return [json.loads(line) for line in self.log_path.read_text().splitlines(keepends=True) if line[-1] == "\n"]

    def wait_for_event(self, event):
        """Return the first log line of an event."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            has_exited = self.process.poll() is not None
            for line in self.log_path.read_text().splitlines():
                if line.startswith("{") and line.endswith("}") and json.loads(line)["event"].startswith(event):
                    return json.loads(line)
            if has_exited:
                break
            time.sleep(0.05)
        raise RuntimeError(
            f"no {event!r} event before exit or within {START_TIMEOUT_SECONDS} s:\n{self.log_path.read_text()}"
        )

    @cached_property
    def ports(self):
        return self.wait_for_event("serving")

    @property
    def address(self):
        return self.ports["address"]

    @property
    def metrics_address(self):
        return f"127.0.0.1:{self.ports['metrics_port']}"

    def fetch_samples(self):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{self.metrics_address}"
        ) as response:
            families = text_string_to_metric_families(response.read().decode())
        return [sample for family in families for sample in family.samples]

    def get_metric(self, name, **labels):
        """Return the sum of the series that have these labels."""
        return sum(
            sample.value
            for sample in self.fetch_samples()
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def check_health(self, name="", timeout=5):
        address = f"127.0.0.1:{self.ports.get('health_port', self.ports['port'])}"
        with grpc.insecure_channel(address) as channel:
            response = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name), timeout)
        return health_pb2.HealthCheckResponse.ServingStatus.Name(response.status)

    def get_cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def get_resident_megabytes(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def get_peak_megabytes(self):
        """Return the peak resident memory. Linux only."""
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) * 1024 / 1e6

    def send_signal(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)

    def kill(self):
        self.process.kill()
        self.process.wait()


class ServerGroup(ExitStack):
    """Starts servers, and kills them when it closes. Settings are keywords: `queue=2` is TINCT_QUEUE."""

    def __init__(self, **settings):
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.settings = settings
        self.servers = []

    def start_service(self, service="all", **settings):
        return self.start_process([TINCT, "serve", service], **settings)

    def start_process(self, command, **settings):
        server = Server(command, self.directory / f"{len(self.servers)}.log", self.settings | settings)
        self.servers.append(server)
        self.callback(server.kill)
        return server

    def start_gateway(self, backends, **settings):
        """Start a gateway to `backends`, a mapping from name to server. Its other backends refuse connections."""
        addresses = {
            name: backends[name].address if name in backends else self.reserve_closed_address() for name in BACKENDS
        }
        return self.start_service(
            "gateway", **{f"{name}_target": address for name, address in addresses.items()} | settings
        )

    def start_all_services(self, **settings):
        """Return all five services by name, once they serve."""
        servers = {name: self.start_service(name, **settings) for name in BACKENDS}
        servers["gateway"] = self.start_gateway(servers, **settings)
        servers["gateway"].wait_for_event("serving")
        return servers

    def reserve_closed_address(self):
        """Return a reserved loopback address that refuses connections."""
        reserved_socket = self.enter_context(socket.socket())
        reserved_socket.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{reserved_socket.getsockname()[1]}"
