"""Prints the service costs of docs/benchmarks.md: `python -m benchmarks.sizing PHOTOS`. Linux only."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

import tinct
from benchmarks.load.__main__ import LoadFixture
from tests.support.images import encode_image
from tests.support.server_processes import ServerGroup

BURST_CALL_COUNT = 12  # concurrent 24 MP calls: more than the default pixel budget admits


def encode_scaled_jpeg(path, megapixels):
    image = Image.open(path).convert("RGB")
    scale = (megapixels * 1e6 / (image.width * image.height)) ** 0.5
    return encode_image(np.asarray(image.resize((round(image.width * scale), round(image.height * scale)))))


def print_row(label, values):
    print(f"| {label} |", " | ".join(f"{value:.0f}" if value >= 0.5 else "" for value in values), "|")


def print_sizing_table(photo_directory):
    with ServerGroup(threads=2) as server_group:
        fixture = LoadFixture(server_group, photo_directory)
        servers = {
            name: fixture.distributed_servers[name]
            for name in ("gateway", "feature", "selector", "transfer", "portrait")
        }
        client = server_group.enter_context(tinct.Client(servers["gateway"].address))
        scene_path, portrait_path = min((photo_directory / "large").iterdir()), fixture.portrait_paths[0]
        print("| |", " | ".join(servers), "|")
        print_row("memory when ready, MB", (server.get_resident_megabytes() for server in servers.values()))

        recipe = client.suggest(fixture.photos[0])[0].recipe
        calls = {
            "five previews": (scene_path, client.suggest),
            "a recipe at full size": (scene_path, lambda photo: client.apply(photo, recipe=recipe)),
            "a portrait": (portrait_path, lambda photo: client.portrait(photo, "studio")),
        }
        for label, (path, call) in calls.items():
            for megapixels, round_count in (1, 30), (12, 10):
                photo = encode_scaled_jpeg(path, megapixels)
                initial_call_counts = [server.get_metric("tinct_calls_total") for server in servers.values()]
                initial_cpu_seconds = np.array([server.get_cpu_seconds() for server in servers.values()])
                for _ in range(round_count):
                    call(photo)
                cpu_seconds = [server.get_cpu_seconds() for server in servers.values()] - initial_cpu_seconds
                was_called = np.not_equal(
                    [server.get_metric("tinct_calls_total") for server in servers.values()], initial_call_counts
                )
                print_row(f"CPU ms for {label}, {megapixels} MP", cpu_seconds * was_called * 1000 / round_count)

        def attempt_call(call, photo):
            with suppress(tinct.TinctError):  # some are rejected, which bounds the memory
                call(photo)

        for path, call in calls.values():
            with ThreadPoolExecutor(BURST_CALL_COUNT) as pool:
                list(
                    pool.map(attempt_call, [call] * BURST_CALL_COUNT, [encode_scaled_jpeg(path, 24)] * BURST_CALL_COUNT)
                )
        print_row(
            f"peak memory with {BURST_CALL_COUNT} calls of 24 MP at once, MB",
            (server.get_peak_megabytes() for server in servers.values()),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory with large/, scenes/, people/ and headshots/london/")
    print_sizing_table(parser.parse_args().photos)
