"""Milliseconds for recipe import, references and albums through every interface, on small and large inputs."""

import argparse
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import tinct
import tinct_embedded
from benchmarks.sample_images import sample
from benchmarks.timing import time_interleaved
from tests.support import known_grades
from tests.support.server_processes import TINCT, ServerGroup

SIZES = {"1024px": (1024, 768), "12MP": (4000, 3000)}
ALBUM_SIZES = 4, 16


def list_operations(photos_directory, directory):
    """Yield a label, a function of a client, and the arguments of the equivalent command."""
    for size in 17, 65:
        (path := directory / f"{size}.cube").write_text(known_grades.format_cube(known_grades.cross_curves, size))
        yield (
            f"recipe from a .cube of {size}",
            partial(call_method, "create_recipe", lut=path),
            ["recipe", "create", "--lut", path],
        )
    scenes = sorted((photos_directory / "scenes").glob("*.jpg"))
    for label, size in SIZES.items():
        photo, edited = sample(photos_directory, "scene", size, "jpeg", directory), directory / f"{label}.jpg"
        Image.open(photo).point(known_grades.quantise(np.linspace(0, 1, 256) ** 0.8).tolist() * 3).save(edited)
        yield (
            f"recipe from a pair, {label}",
            partial(call_method, "create_recipe", before=photo, after=edited),
            ["recipe", "create", "--before", photo, "--after", edited],
        )
        for name, references in {"shared content": [edited], "4 references": scenes[:4]}.items():
            flags = [f"--reference={reference}" for reference in references]
            yield (
                f"apply, {name}, {label}",
                partial(call_method, "apply", photo, reference=references),
                ["apply", photo, *flags],
            )
        if label == "12MP":
            yield from list_album_operations(label, [photo, edited])
    for count in ALBUM_SIZES:
        yield from list_album_operations("1024px", scenes[:count])


def list_album_operations(label, photos):
    arguments = ["suggest", *photos, "--max-edge=1024"]
    yield f"album of {len(photos)}, {label}", partial(call_method, "suggest_album", photos), [*arguments, "--album"]
    yield "  suggest for each photo", lambda client: list(map(client.suggest, photos)), arguments


def call_method(name, *arguments, **keywords):
    """Call the method `name` of the client, which is the last of `arguments`."""
    *arguments, client = arguments
    getattr(client, name)(*arguments, **keywords)


def run_command(arguments, directory):
    subprocess.run([TINCT, *arguments, "-o", tempfile.mkdtemp(dir=directory)], check=True, stdout=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = stack.enter_context(ServerGroup())
        gateways = servers.start_service(), servers.start_all_services()["gateway"]
        clients = [tinct_embedded.connect(), *(tinct.Client(server.address) for server in gateways)]
        print(f"{'':36}{'embedded':>10}{'server':>10}{'five':>10}{'cli':>10}")
        for label, function, command in list_operations(arguments.photos, directory):
            functions = [*(partial(function, client) for client in clients), partial(run_command, command, directory)]
            durations = time_interleaved(*functions, rounds=arguments.rounds)
            print(f"{label:36}" + "".join(f"{1000 * seconds:10.0f}" for seconds in durations), flush=True)


if __name__ == "__main__":
    main()
