"""`tinct collection`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from tinct_cli import options
from tinct_cli.client_factory import load_local_settings
from tinct_cli.console import print_error, show_progress

Landmarks = Annotated[
    Literal["dlib", "mediapipe"],
    Option(envvar="TINCT_LANDMARKS", help="The 68-point landmark model. dlib's model excludes commercial use."),
]

app = Typer(help="Build collections of studio portraits.")


@app.command(name="build")
def build_collection(
    directory: Annotated[Path, Argument(metavar="DIR", exists=True, help="Headshots in one style.")],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="PATH", dir_okay=False, help="Output file; its stem is the collection name."),
    ],
    landmarks: Landmarks = "dlib",
    overwrite: options.Overwrite = False,
) -> None:
    """Preprocess a directory of headshots into a collection file."""
    from tinct.photo import Limits
    from tinct.storage.photo_discovery import find_photos
    from tinct_cli.format_signatures import is_collection
    from tinct_cli.output_guard import OutputGuard
    from tinct_portrait.collection import builder

    photos = find_photos([directory])
    guard = OutputGuard(photos, overwrite=overwrite, is_own_format=is_collection)
    guard.check_path(output)
    with (
        show_progress(len(photos), "Headshots") as advance_progress,
        guard.write_via_temporary_file(output) as temporary_path,
    ):

        def report_photo(photo: Path, reason: str | None) -> None:
            if reason:
                print_error(f"skipped {photo}: {reason}")
            advance_progress()

        limits = load_local_settings().get("limits", Limits())
        collection = builder.build_collection(photos, temporary_path, report_photo, source=landmarks, limits=limits)
    colour_mode = "colour" if collection.style.tint is None else "monochrome"
    print(f"{output}: {collection.exemplar_count} of {len(photos)} photos, {colour_mode}")
