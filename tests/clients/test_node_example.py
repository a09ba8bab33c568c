"""The TypeScript example in clients/node."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import numpy as np
import pytest

from tests.support import images
from tests.support.server_processes import ROOT, ServerGroup, install_program
from tinct.rpc.recipe_json import RECIPE_VERSION, parse_recipe
from tinct.v1 import gateway_pb2_grpc

pytestmark = pytest.mark.system

EXAMPLE_DIRECTORY = ROOT / "clients/node"
UNLIMITED_MESSAGE_SIZE = [("grpc.max_receive_message_length", -1)]


class FlakyReplica(gateway_pb2_grpc.GatewayServiceServicer):
    """Fails the first three attempts of each call with UNAVAILABLE, and forwards the fourth to a real gateway."""

    def __init__(self, gateway_stub):
        self.gateway_stub, self.attempt_count = gateway_stub, 0

    def SuggestLooks(self, request, context):
        self.fail_early_attempt(context)
        yield from self.gateway_stub.SuggestLooks(request)

    def ApplyLook(self, request, context):
        self.fail_early_attempt(context)
        return self.gateway_stub.ApplyLook(request)

    def fail_early_attempt(self, context):
        self.attempt_count += 1
        if dict(context.invocation_metadata()).get("grpc-previous-rpc-attempts") != "3":
            context.abort(grpc.StatusCode.UNAVAILABLE, "the replica is stopping")


@pytest.fixture
def flaky_replicas():
    """Two replicas, by address."""
    with ServerGroup() as servers, ExitStack() as stack:
        channel = stack.enter_context(grpc.insecure_channel(servers.start_service().address, UNLIMITED_MESSAGE_SIZE))
        replicas = {}
        for _ in range(2):
            replica = FlakyReplica(gateway_pb2_grpc.GatewayServiceStub(channel))
            server = grpc.server(ThreadPoolExecutor(1), options=UNLIMITED_MESSAGE_SIZE)
            gateway_pb2_grpc.add_GatewayServiceServicer_to_server(replica, server)
            replicas[f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"] = replica
            server.start()
            stack.callback(server.stop, None)
        yield replicas


def run_in_example_directory(program, *arguments):
    environment = os.environ | {"PATH": f"{install_program('node').parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([install_program(program), *arguments], cwd=EXAMPLE_DIRECTORY, env=environment, check=True)


def test_example_balances_retries_and_matches_python_client(client, flaky_replicas, tmp_path):
    run_in_example_directory("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    run_in_example_directory("npm", "run", "check")
    pixels = np.tile(images.coffee(), (3, 3, 1))
    photo = tmp_path / "photo.png"
    photo.write_bytes(
        images.encode_image(pixels ^ np.random.default_rng(0).integers(0, 8, pixels.shape, np.uint8), "PNG")
    )

    run_in_example_directory("node", "suggest.ts", "ipv4:" + ",".join(flaky_replicas), photo, tmp_path)

    assert min(replica.attempt_count for replica in flaky_replicas.values()) >= 2
    for number, look in enumerate(client.suggest(photo, 3), 1):
        recipe = (tmp_path / f"look-{number}.json").read_text()
        assert json.loads(recipe)["version"] == RECIPE_VERSION
        assert parse_recipe(recipe) == parse_recipe(look.recipe)
        assert (tmp_path / f"look-{number}.jpg").read_bytes() == look.image
    full_size = (tmp_path / "full-size.png").read_bytes()
    assert min(len(full_size), photo.stat().st_size) > 4 << 20  # above the default message and retry limits
    assert full_size == client.apply(photo, recipe=tmp_path / "look-1.json", format="png").image
