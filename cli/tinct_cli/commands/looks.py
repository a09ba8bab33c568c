"""`tinct suggest` and `tinct apply`."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from tinct_cli import options
from tinct_cli.client_factory import create_client

if TYPE_CHECKING:
    from tinct import AlbumPlan, Client, Look

MAX_LOOK_COUNT = 20  # the gateway rejects a larger --count


def suggest_looks(
    photos: options.Photos,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The output directory.")],
    count: Annotated[int, Option(metavar="N", help="Looks for each photo, 1 to 20.")] = 5,
    tags: options.Tags = None,
    exclude: Annotated[list[str] | None, Option(metavar="ID", help="A style to exclude. Repeatable.")] = None,
    album: Annotated[bool, Option("--album", help="Give all photos the same styles, and match their colours.")] = False,
    correct: options.Correct = True,
    method: options.Method = "natural",
    strength: options.Strength = 1.0,
    format: options.Format = None,
    quality: options.Quality = 90,
    max_edge: options.MaxEdge = 0,
    colour_space: options.ColourSpace = "srgb",
    metadata: options.Metadata = "credits",
    catalog: options.Catalog = None,
    server: options.Server = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write looks that suit each photo.

    Also writes a recipe for each look and a contact sheet for each photo, or one for the album.
    """
    from tinct_cli.album import AlbumSheet, plan_album
    from tinct_cli.batch import Batch, Job, JobResult
    from tinct_cli.contact_sheet import render_contact_sheet
    from tinct_cli.look_numbering import Page, compute_page_id, plan_page
    from tinct_cli.output_paths import EXTENSIONS

    batch = Batch(photos, output, format, overwrite=overwrite, other_inputs=[catalog])
    if batch.is_single_file:
        raise BadParameter(f"{output} is a file name; expected a directory", param_hint="--output")
    if album and method != "natural":
        raise BadParameter("must be natural with --album", param_hint="--method")
    selection_options = count, sorted(set(tags or ())), sorted(set(exclude or ())), catalog and str(catalog.resolve())
    request_options = selection_options, correct, method, strength, format, quality, max_edge, colour_space, metadata
    album_plan, album_sheet = None, AlbumSheet(batch, output)

    @functools.cache
    def get_page_id(job: Job) -> str:
        return compute_page_id(
            job.photo, job.stem, (request_options, album_plan.data) if album_plan else request_options
        )

    def plan_job(job: Job, image_format: str, look_count: int) -> Page:
        ledger = batch.guard.load_ledger(job.stem.parent)
        return plan_page(ledger, job.stem, EXTENSIONS[image_format], look_count, lambda: get_page_id(job))

    def check_job(job: Job, image_format: str) -> None:
        page = plan_job(job, image_format, min(max(count, 1), MAX_LOOK_COUNT))
        for path in *page.images, *page.recipes, *([] if album else [page.sheet]):
            batch.guard.check_path(path, is_page=True)
        if album:
            album_sheet.check_path(job, page)

    def process_job(job: Job) -> JobResult:
        suggest = functools.partial(_suggest_album_looks, client, album_plan) if album_plan else client.suggest
        looks = suggest(
            job.photo,
            count=count,
            tags=tags or (),
            exclude=exclude or (),
            correct=correct,
            method=method,
            strength=strength,
            format=batch.format,
            quality=quality,
            max_edge=max_edge,
            colour_space=colour_space,
            metadata=metadata,
        )
        if not looks:
            raise _create_no_style_error()
        plan_current_page = functools.partial(plan_job, job, looks[0].format, len(looks))
        page = plan_current_page()
        files: dict[Path, bytes] = {}
        look_records, captioned_images = [], []
        for look, number, image, recipe in zip(looks, page.numbers, page.images, page.recipes, strict=True):
            files |= {image: look.image, recipe: look.recipe.encode()}
            look_records.append({"image": image, "recipe": recipe, **_get_json_fields(look)})
            captioned_images.append((f"{number}. {look.name} ({look.style_id})", look.image))
        if album:
            album_sheet.add_row(job, page, looks)
        else:
            files[page.sheet] = render_contact_sheet([("Original", job.photo.read_bytes()), *captioned_images])
        sheet = album_sheet.path if album else page.sheet
        json_fields = {"looks": look_records, "sheet": sheet, "degraded": any(look.degraded for look in looks)}
        return JobResult(files, json_fields, get_page_id(job), lambda: plan_current_page() == page)

    if not album:
        batch.check_output_paths(check_job)
    with create_client(server, catalog) as client:
        if album:  # its page IDs, and so its paths, depend on the plan
            album_plan = plan_album(client, batch, count=count, tags=tags, exclude=exclude, correct=correct)
            if not album_plan.style_ids:
                raise _create_no_style_error()
            batch.check_output_paths(check_job)
        batch.run_jobs(process_job, as_json=as_json, on_completion=lambda: album_sheet.write_file(as_json=as_json))


def _suggest_album_looks(client: Client, plan: AlbumPlan, photo: Path, **keywords: Any) -> list[Look]:
    """Return the looks of one photo of the album that `plan` describes."""
    looks = client.suggest_album([photo], plan=plan, **keywords)
    return [replace(look.previews[0], degraded=plan.degraded) for look in looks]


def _create_no_style_error() -> BadParameter:
    return BadParameter("no style has all of these tags and is not excluded", param_hint="--tag")


def apply_look(
    photos: options.Photos,
    output: options.FileOrDirectory,
    style: Annotated[
        str | None, Option(metavar="ID", help="A style from `tinct styles`, or auto for the correction alone.")
    ] = None,
    reference: Annotated[
        list[Path] | None,
        Option(metavar="PHOTO", help="A reference or a directory of them, fitted to each photo. Repeatable."),
    ] = None,
    recipe: Annotated[Path | None, Option(metavar="FILE", help="A recipe, applied without fitting.")] = None,
    correct: options.Correct = True,
    method: options.Method = "natural",
    strength: options.Strength = 1.0,
    format: options.Format = None,
    quality: options.Quality = 90,
    max_edge: options.MaxEdge = 0,
    colour_space: options.ColourSpace = "source",
    metadata: options.Metadata = "descriptive",
    catalog: options.Catalog = None,
    server: options.Server = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Apply one look to photos.

    Requires exactly one of --style, --reference and --recipe.
    """
    import json

    from tinct_cli.batch import Batch, Job, JobResult
    from tinct_cli.references import find_references, prepare_references

    if [style, reference or None, recipe].count(None) != 2:
        raise BadParameter("expected exactly one", param_hint="--style, --reference or --recipe")
    reference_paths = find_references(reference or ())
    batch = Batch(photos, output, format, overwrite=overwrite, other_inputs=[*reference_paths, recipe, catalog])
    batch.check_output_paths()
    references = prepare_references(reference_paths)
    recipe_data = recipe.read_bytes() if recipe else None

    def process_job(job: Job) -> JobResult:
        look = client.apply(
            job.photo,
            style=style,
            reference=references or None,
            recipe=recipe_data,
            correct=correct,
            method=method,
            strength=strength,
            format=batch.format,
            quality=quality,
            max_edge=max_edge,
            colour_space=colour_space,
            metadata=metadata,
        )
        image = job.get_image_path(look.format)
        return JobResult(
            {image: look.image}, {"image": image, "recipe": json.loads(look.recipe), **_get_json_fields(look)}
        )

    with create_client(server, catalog) as client:
        batch.run_jobs(process_job, as_json=as_json)


def _get_json_fields(look: Look) -> dict[str, object]:
    attribute_names = "width", "height", "style_id", "name", "tags", "catalog_version"
    return {name: getattr(look, name) for name in attribute_names}
