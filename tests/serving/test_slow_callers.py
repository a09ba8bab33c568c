"""A slow or paused caller holds only its own resources."""

import time

import grpc
import numpy as np
import pytest

import tinct
from tests.support import images
from tests.support.load_generator import run_continuous_calls, wait_until
from tests.support.rpc_calls import open_delayed_requests
from tests.support.server_processes import ServerGroup
from tests.support.slow_callers import open_paused_readers, open_slow_uploads
from tinct.rpc.status_conversion import convert_rpc_error
from tinct.v1.gateway_pb2 import ApplyLookRequest

PIXEL_BUDGET = 20_000_000  # which leaves 40 MB for buffers
TIFF = "IMAGE_FORMAT_TIFF"


@pytest.fixture(scope="module")
def small_server():
    with ServerGroup() as server_group:
        yield server_group.start_service(workers=2, queue=4, pixel_budget=PIXEL_BUDGET, max_bytes=8 << 20)


@pytest.fixture
def server(small_server):
    wait_until(
        lambda: (
            small_server.get_metric("tinct_calls_in_flight") + small_server.get_metric("tinct_pixels_in_flight") == 0
        )
    )
    return small_server


@pytest.fixture
def other_client(server):
    with tinct.Client(server.address) as client:
        yield client


def create_tiled_photo(row_count, column_count):
    return images.encode_image(np.tile(images.coffee(), (row_count, column_count, 1)), quality=30)


def test_more_slow_uploads_than_queue_slots_do_not_block_other_callers(server, other_client, photo):
    with open_slow_uploads(server, 12, photo.ljust(8 << 20, b"\0")) as calls:
        assert other_client.styles(timeout=10)
        assert len(other_client.suggest(photo, timeout=10)) == 5
        assert not any(call.done() for call in calls)


def test_delayed_requests_succeed_when_they_arrive(server, other_client, photo):
    with open_delayed_requests(server, 5, ApplyLookRequest(photo=photo, reference=photo)) as calls:
        assert other_client.styles(timeout=10)
    assert [call.code() for call in calls] == [grpc.StatusCode.OK] * 5


def test_uploads_beyond_the_buffer_capacity_are_evicted_as_overloaded(server, other_client, photo):
    with open_slow_uploads(server, 12, photo.ljust(8 << 20, b"\0"), 6 << 20, bytes_per_second=20_000) as calls:
        wait_until(lambda: sum(not call.done() for call in calls) <= 6)  # 6 MiB each in 40 MB
        assert not calls[-1].done()
        error = convert_rpc_error(calls[0].exception(), "gateway")
        assert (error.reason, error.metadata) == ("OVERLOADED", {"full": "pixels"})
        assert other_client.apply(photo.ljust(8 << 20, b"\0"), reference=photo, timeout=10).width == 600


def test_paused_readers_hold_no_worker_and_can_resume(server, other_client, photo):
    with open_paused_readers(server, 3, photo, TIFF) as streams:
        assert len(other_client.suggest(photo, timeout=10)) == 5
        time.sleep(1.5)
        assert [len(list(stream)) for stream in streams] == [19] * 3


def test_paused_reader_loses_the_pixel_budget_that_another_call_needs(server, other_client, photo):
    large_photo = create_tiled_photo(7, 7)  # 11.8 megapixels
    with open_paused_readers(server, 1, large_photo) as [stream]:
        assert other_client.apply(large_photo, reference=photo, max_edge=600, timeout=20).width == 600
        with pytest.raises(grpc.RpcError):
            list(stream)


def test_photo_that_needs_most_of_the_budget_is_served_beside_busy_callers(other_client, photo):
    medium_photo, large_photo = create_tiled_photo(4, 4), create_tiled_photo(9, 8)  # 3.8 and 17.3 megapixels
    with run_continuous_calls(
        lambda _: other_client.apply(medium_photo, reference=photo).width, thread_count=4
    ) as outcomes:
        wait_until(lambda: outcomes)
        widths = [other_client.apply(large_photo, reference=photo, max_edge=600, timeout=30).width for _ in range(3)]
    assert widths == [600] * 3
    assert {outcome.reason for outcome in outcomes} == {None}
