"""Milliseconds for every operation through every interface, at each size and in each format.

Results are written as JPEG unless --same-format is given. "Pillow" is one plain decode of the input.
"""

import argparse
import itertools
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pillow_heif
from PIL import Image

import tinct
import tinct_embedded
from benchmarks.sample_images import sample
from benchmarks.timing import time_interleaved
from tests.support.server_processes import ROOT, TINCT, ServerGroup

SIZES = {"256px": (256, 192), "1024px": (1024, 768), "12MP": (4000, 3000), "24MP": (6000, 4000)}
FORMATS = ["jpeg", "png", "webp", "heic"]
INTERFACES = ["cli", "embedded", "server", "five"]
PHOTO_OPERATIONS = ["previews", "suggest", "recipe", "style", "reference", "portrait"]
OPERATIONS = [*PHOTO_OPERATIONS, "lut", "styles"]
REFERENCE_PATH = ROOT / "examples/coffee.jpg"


class CliClient:
    """The command line, with the methods of a client."""

    def __init__(self, temporary_directory, collections):
        self.output_directory, self.collections = temporary_directory / "results", collections

    def _run_command(self, *arguments, **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        subprocess.run([TINCT, *arguments, *flags], check=True, stdout=subprocess.DEVNULL)

    def suggest(self, photo, **options):
        self._run_command("suggest", photo, output=self.output_directory, **options)

    def apply(self, photo, **options):
        self._run_command("apply", photo, output=self.output_directory, **options)

    def portrait(self, photo, **options):
        self._run_command("portrait", photo, output=self.output_directory, collections=self.collections, **options)

    def lut(self, recipe):
        self._run_command("lut", recipe, output=self.output_directory / "look.cube")

    def styles(self):
        self._run_command("styles")


def run_operation(client, operation, photo, format, recipe, style):
    match operation:
        case "previews":
            client.suggest(photo, format=format, max_edge=1024)
        case "suggest":
            client.suggest(photo, format=format, max_edge=0)
        case "portrait":
            client.portrait(photo, format=format, collection="studio")
        case "lut":
            client.lut(recipe)
        case "styles":
            client.styles()
        case source:
            client.apply(
                photo,
                format=format,
                **{source: {"recipe": recipe, "style": style, "reference": REFERENCE_PATH}[source]},
            )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    for name, choices in {
        "operations": OPERATIONS,
        "interfaces": INTERFACES,
        "sizes": SIZES,
        "formats": FORMATS,
    }.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--same-format", action="store_true", help="write results in the format of the input")
    parser.add_argument("--rounds", type=int, default=1, help="timed runs after one to warm up; the median is shown")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    pillow_heif.register_heif_opener()
    with ExitStack() as stack:
        temporary_directory, server_group = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(ServerGroup()),
        )
        collections, recipe = temporary_directory / "collections", temporary_directory / "look.json"
        collections.mkdir()
        build_command = [
            TINCT,
            "collection",
            "build",
            ROOT / "examples/studio",
            "-o",
            collections / "studio.collection",
        ]
        if "portrait" in arguments.operations:
            subprocess.run(build_command, check=True, capture_output=True)
        client_factories = {
            "cli": lambda: CliClient(temporary_directory, collections),
            "embedded": lambda: tinct_embedded.connect(collections=collections),
            "server": lambda: stack.enter_context(
                tinct.Client(server_group.start_service(collections=collections).address)
            ),
            "five": lambda: stack.enter_context(
                tinct.Client(server_group.start_all_services(collections=collections)["gateway"].address)
            ),
        }
        clients = [client_factories[name]() for name in arguments.interfaces]
        look = tinct_embedded.connect().suggest(REFERENCE_PATH)[0]
        recipe.write_text(look.recipe)

        print(f"{'':24}" + "".join(f"{name:>10}" for name in [*arguments.interfaces, "Pillow"]))
        for operation in arguments.operations:
            cases = (
                itertools.product(arguments.sizes, arguments.formats) if operation in PHOTO_OPERATIONS else [("", "")]
            )
            for size, format in cases:
                subject = "person" if operation == "portrait" else "scene"
                photo = size and sample(arguments.photos, subject, SIZES[size], format, temporary_directory)
                output = format if arguments.same_format else "jpeg"
                timed_calls = [
                    partial(run_operation, client, operation, photo, output, recipe, look.style_id)
                    for client in clients
                ]
                if photo:
                    timed_calls.append(lambda photo=photo: Image.open(photo).load())
                cells = "".join(
                    f"{seconds * 1000:10.1f}" for seconds in time_interleaved(*timed_calls, rounds=arguments.rounds)
                )
                print(f"{operation:11}{size:8}{format:5}{cells}", flush=True)


if __name__ == "__main__":
    main()
