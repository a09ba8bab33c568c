"""`tinct recipe`: import a look from another program."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option, Typer

from tinct_cli import options
from tinct_cli.client_factory import create_client

app = Typer(help="Import looks as recipes.")


@app.command(name="create")
def create_recipe(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.json", help="The output file or directory.")],
    lut: Annotated[Path | None, Option(metavar="FILE", help="A .cube file or a Hald image.")] = None,
    before: Annotated[Path | None, Option(metavar="PHOTO", help="A photo before an edit.")] = None,
    after: Annotated[Path | None, Option(metavar="PHOTO", help="The same photo after the edit.")] = None,
    server: options.Server = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the recipe of a LUT, or of the edit between two versions of one photo."""
    from tinct_cli.output_guard import OutputGuard
    from tinct_cli.output_paths import resolve_output_file

    source = lut or after
    if source is None or (before is None, after is None) != (bool(lut),) * 2:
        raise BadParameter("expected either --lut, or both --before and --after")
    output_path = resolve_output_file(output, source.stem, ".json")
    guard = OutputGuard([lut, before, after], overwrite=overwrite)
    guard.check_path(output_path)
    with create_client(server) as client:
        guard.write_files({output_path: client.create_recipe(lut=lut, before=before, after=after).encode()})
    print(output_path)


@app.command(name="export-identity")
def export_identity(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.png", help="The output file or directory.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a neutral Hald image. Apply a preset to it in any editor, and pass the result to `create --lut`."""
    from tinct.photo import encode_photo
    from tinct.v1.photo_pb2 import IMAGE_FORMAT_PNG, Output
    from tinct_cli.output_guard import OutputGuard
    from tinct_cli.output_paths import resolve_output_file
    from tinct_transfer.importing.hald_image import create_identity_image

    output_path = resolve_output_file(output, "identity", ".png")
    image = encode_photo(create_identity_image(), Output(format=IMAGE_FORMAT_PNG))
    OutputGuard([], overwrite=overwrite).write_files({output_path: image.data})
    print(output_path)
