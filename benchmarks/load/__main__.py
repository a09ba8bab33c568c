"""Prints the load figures of docs/benchmarks.md: `python -m benchmarks.load PHOTOS [PART...]`."""

import argparse
import subprocess
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

import tinct
import tinct_embedded
from benchmarks.load import capacity
from tests.support import mixed_workloads, overload_scenario, replica_scenarios, slow_callers
from tests.support.server_processes import TINCT, ServerGroup
from tinct.storage.photo_discovery import find_photos


class LoadFixture:
    """The photos and servers that the parts share."""

    def __init__(self, server_group, photo_directory):
        self.server_group, self.photo_directory = server_group, photo_directory
        paths = find_photos([photo_directory / "scenes"])[::8] + find_photos([photo_directory / "people"])[::8]
        self.source_images = [Image.open(path) for path in paths]
        self.photos = [mixed_workloads.encode_resized_image(image, (1024, 1024)) for image in self.source_images]
        self.portrait_paths = find_photos([photo_directory / "headshots/london"])

    @cached_property
    def collections(self):
        collections = self.server_group.directory / "collections"
        exemplars = self.server_group.directory / "exemplars"
        for directory in (collections, exemplars):
            directory.mkdir()
        for path in self.portrait_paths[1:7]:
            (exemplars / path.name).symlink_to(path.resolve())
        build_command = [TINCT, "collection", "build", exemplars, "-o", collections / "studio.collection"]
        subprocess.run(build_command, check=True, stdout=subprocess.DEVNULL)
        return collections

    @cached_property
    def distributed_servers(self):
        return self.server_group.start_all_services(collections=self.collections)

    @cached_property
    def single_server(self):
        return self.server_group.start_service()


def report_cost(fixture):
    seconds = capacity.measure_latencies(
        [fixture.single_server, fixture.distributed_servers["gateway"]], fixture.photos[0], round_count=60
    )
    embedded_ms, single_ms, distributed_ms = np.multiply(seconds, 1000)
    print(
        f"five looks, 1024² JPEG, median ms: embedded {embedded_ms:.1f}, one server {single_ms:.1f}, "
        f"five processes {distributed_ms:.1f}"
    )
    embedded, distributed, with_client = capacity.measure_looks_per_cpu_second(
        fixture.distributed_servers, fixture.photos, call_count=30, round_count=5
    )
    print(
        f"looks per CPU-second: embedded {embedded:.0f}, five processes {distributed:.0f} "
        f"({distributed / embedded:.0%}), with the Python client {with_client:.0f} ({with_client / embedded:.0%})"
    )


def report_overload(fixture):
    for label, server in ("one server", fixture.single_server), ("five", fixture.distributed_servers["gateway"]):
        result = overload_scenario.measure_overload(server, fixture.photos, seconds=12)
        median_ms, p99_ms = np.percentile(result.rejection_seconds, [50, 99]) * 1000
        print(
            f"overload, {label}: peak {result.peak_goodput:.1f} calls/s; offered {result.offered_rate:.0f}/s, "
            f"{result.overload_goodput:.1f}/s succeed ({result.overload_goodput / result.peak_goodput:.0%}); "
            f"{_format_counts(result.reasons)}; rejections in {median_ms:.1f} ms (99%: {p99_ms:.0f} ms); "
            f"health {_format_counts(result.health_statuses)}, at worst {result.max_health_seconds * 1000:.0f} ms"
        )


def report_slow_callers(fixture):
    large_photo = mixed_workloads.encode_resized_image(
        Image.open(find_photos([fixture.photo_directory / "large"])[0]), (6000, 4000)
    )
    with ServerGroup() as server_group:
        result = slow_callers.measure_slow_callers(
            server_group.start_service(), fixture.photos, large_photo, seconds=10
        )
    print(
        f"12 slow uploads and 3 paused readers: other callers keep {result.throughput_ratio:.0%} of their throughput, "
        f"{result.failure_count} calls fail; {result.idle_megabytes:.0f} MB before, "
        f"{result.peak_megabytes:.0f} MB at peak"
    )


def report_churn(fixture):
    with ServerGroup() as server_group:
        result = replica_scenarios.measure_replica_churn(server_group, fixture.distributed_servers, fixture.photos[0])
    print(
        f"replicas, {result.call_count} calls: a third got traffic after {result.seconds_to_new_replica:.1f} s; "
        f"SIGTERM failed {result.failed_by_sigterm} (exits {result.exit_statuses}); "
        f"SIGKILL failed {result.failed_by_sigkill['begun']} streams that had begun "
        f"and {result.failed_by_sigkill['not begun']} other calls"
    )


def report_canary(fixture):
    with ServerGroup() as server_group:
        tracks, canary_count, gateway_count = replica_scenarios.measure_canary_traffic(
            server_group,
            fixture.distributed_servers,
            mixed_workloads.encode_resized_image(fixture.source_images[0], (32, 32)),
            2000,
        )
    print(
        f"10% canary, 2000 calls: {_format_counts(tracks)}; "
        f"its metrics show {canary_count:.0f} and the gateway's {gateway_count:.0f}"
    )


def report_mixed_workloads(fixture):
    calls = mixed_workloads.create_mixed_calls(fixture.photos, fixture.portrait_paths[0].read_bytes(), "studio")
    with tinct.Client(fixture.distributed_servers["gateway"].address) as client:
        expected = mixed_workloads.compute_result_digests(
            tinct_embedded.connect(collections=fixture.collections), calls, thread_count=1
        )
        for label, thread_count in ("one by one", 1), ("all at once", 16):
            pairs = zip(expected, mixed_workloads.compute_result_digests(client, calls, thread_count), strict=True)
            match_count = sum(isinstance(digest, bytes) and digest == actual for digest, actual in pairs)
            print(f"sixteen mixed calls, {label}: {match_count} have the bytes of embedded mode")
        failure_count, megabytes = mixed_workloads.measure_memory_by_quarter(
            client, fixture.distributed_servers, fixture.source_images, 2000
        )
        print(f"2000 mixed-size calls, {failure_count} failed; median resident MB in each quarter of the run:")
        for name, quarters in megabytes.items():
            print(f"  {name:9}", *(f"{quarter:5.0f}" for quarter in quarters))
        photo = mixed_workloads.create_large_png(Image.open(fixture.portrait_paths[0]), 40)
        look = client.suggest(photo, count=1, max_edge=0, format="tiff")[0]
        portrait = client.portrait(photo, "studio", format="tiff")
        sizes = (len(data) / 1e6 for data in (photo, look.image, portrait.image))
        print("a {:.0f} MB photo: a look of {:.0f} MB and a portrait of {:.0f} MB came back".format(*sizes))


def _format_counts(counts):
    return ", ".join(f"{count} {name or 'OK'}" for name, count in counts.most_common())


if __name__ == "__main__":
    parts = {
        "cost": report_cost,
        "overload": report_overload,
        "stalls": report_slow_callers,
        "churn": report_churn,
        "canary": report_canary,
        "mixed": report_mixed_workloads,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory with scenes/, people/ and headshots/london/")
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    arguments = parser.parse_args()
    with ServerGroup() as shared_group:
        fixture = LoadFixture(shared_group, arguments.photos)
        for name in arguments.parts:
            parts[name](fixture)
