"""`tinct styles`."""

from tinct_cli import options
from tinct_cli.client_factory import create_client
from tinct_cli.console import print_json


def list_styles(
    tags: options.Tags = None,
    catalog: options.Catalog = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List the styles, most popular first: ID, name and tags."""
    with create_client(server, catalog) as client:
        styles = client.styles(tags=tags or ())
    if as_json:
        print_json([{"id": style.id, "name": style.name, "tags": style.tags} for style in styles])
        return
    name_width = max((len(style.name) for style in styles), default=0)
    for style in styles:
        print(f"{style.id}  {style.name:{name_width}}  {', '.join(style.tags)}".rstrip())
