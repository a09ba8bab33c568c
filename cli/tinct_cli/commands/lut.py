"""`tinct lut`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tinct_cli import options
from tinct_cli.client_factory import create_client


def export_lut(
    recipe: Annotated[Path, Argument(metavar="RECIPE", help="A recipe, as `tinct suggest` writes them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.cube", help="The output file or directory.")],
    size: Annotated[int, Option(metavar="N", help="Nodes along each axis, 2 to 65.")] = 33,
    strength: options.Strength = 1.0,
    server: options.Server = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a recipe as a 3D LUT in the .cube format."""
    from tinct_cli.output_guard import OutputGuard
    from tinct_cli.output_paths import resolve_output_file

    output_path = resolve_output_file(output, recipe.stem, ".cube")
    recipe_data = recipe.read_bytes()
    guard = OutputGuard([recipe], overwrite=overwrite)
    guard.check_path(output_path)
    with create_client(server) as client:
        guard.write_files({output_path: client.lut(recipe_data, size=size, strength=strength).encode()})
    print(output_path)
