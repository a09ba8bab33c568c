"""`tinct portrait`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from tinct_cli import options
from tinct_cli.client_factory import create_client
from tinct_cli.commands.collection import Landmarks


def stylize_portraits(
    photos: options.Photos,
    output: options.FileOrDirectory,
    collection: Annotated[
        str,
        Option(
            metavar="NAME_OR_PATH",
            help="studio-light, studio-white, studio-dark, studio-mono, another name, a collection file, or a "
            "directory of headshots.",
        ),
    ] = "studio-light",
    background: Annotated[
        str, Option(metavar="collection|keep|transparent|#RRGGBB", help="What replaces the original background.")
    ] = "collection",
    crop: Annotated[
        Literal["none", "headshot"], Option(help="Keep the photo's frame, or give everyone one head size and eye line.")
    ] = "none",
    aspect_ratio: Annotated[
        str | None, Option(metavar="W:H", help="The shape of the headshot crop, by default 4:5.")
    ] = None,
    face: Annotated[int | None, Option(metavar="N", help="Zero-based index of the subject, from the left.")] = None,
    explain: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw the alignment and each patch's exemplar, for one photo.")
    ] = None,
    method: options.Method = "natural",
    strength: options.Strength = 1.0,
    format: options.Format = None,
    quality: options.Quality = 90,
    max_edge: options.MaxEdge = 0,
    colour_space: options.ColourSpace = "source",
    metadata: options.Metadata = "descriptive",
    collections: Annotated[
        Path | None, Option(metavar="DIR", envvar="TINCT_COLLECTIONS", help="The directory of named collections.")
    ] = None,
    landmarks: Landmarks = "dlib",
    catalog: Annotated[Path | None, Option(hidden=True)] = None,
    server: options.Server = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn portraits into studio headshots in the style of a collection."""
    from tinct.storage.photo_discovery import find_photos
    from tinct.storage.result_ledger import fold_name
    from tinct_cli.batch import Batch, Job, JobResult
    from tinct_cli.output_guard import OutputConflictError
    from tinct_cli.output_paths import get_extension_format

    if not collection:  # Path("") is the working directory
        raise BadParameter("must not be empty", param_hint="--collection")
    # A bare built-in name keeps its meaning when the working directory holds results of that name.
    is_built_in = re.fullmatch("studio-(light|white|dark|mono)", collection) is not None
    is_path = server is None and not is_built_in and Path(collection).exists()
    if not (is_path or is_built_in or server or collections):
        message = f"{collection} is neither a path nor built in; another name requires --collections or --server"
        raise BadParameter(message, param_hint="--collection")
    if background == "transparent":
        format = format or get_extension_format(output, None) or "png"
    collection_paths = [Path(collection)] if is_path else []
    if collections and not (is_path or server):
        collection_paths = [path for path in collections.glob("*") if collection in (path.name, path.stem)]
    batch = Batch(photos, output, format, overwrite=overwrite, other_inputs=[*find_photos(collection_paths), catalog])
    if explain and (len(batch.jobs) > 1 or not get_extension_format(explain, None)):
        raise BadParameter("requires one photo and an image path such as why.jpg", param_hint="--explain")
    collection_name = "collection" if is_path else collection

    def check_job(job: Job, image_format: str) -> None:
        image = job.get_image_path(image_format)
        batch.guard.check_path(image)
        if explain and fold_name(str(explain.resolve())) == fold_name(str(image.resolve())):
            raise OutputConflictError(f"--explain must not be the result's own file, {image}")

    def process_job(job: Job) -> JobResult:
        result = client.portrait(
            job.photo,
            collection=collection_name,
            background=background,
            crop=crop,
            aspect_ratio=aspect_ratio,
            face=face,
            explain=explain is not None,
            method=method,
            strength=strength,
            format=batch.format,
            quality=quality,
            max_edge=max_edge,
            colour_space=colour_space,
            metadata=metadata,
        )
        image = job.get_image_path(result.format)
        files = {image: result.image}
        if explain and result.explanation:
            check_job(job, result.format)
            files[explain] = _transcode_jpeg(result.explanation, str(get_extension_format(explain, None)))
        subject = dict(zip(("left", "top", "width", "height"), result.subject, strict=True))
        fields = {"image": image, "width": result.width, "height": result.height, "subject": subject}
        return JobResult(files, fields | {"matte_confidence": round(result.matte_confidence, 3)})

    batch.check_output_paths(check_job)
    if explain:
        batch.guard.check_path(explain)
    with create_client(
        server, catalog, {collection_name: Path(collection)} if is_path else collections, landmarks
    ) as client:
        batch.run_jobs(process_job, as_json=as_json)


def _transcode_jpeg(jpeg: bytes, format: str) -> bytes:
    from tinct import photo
    from tinct.v1.photo_pb2 import Output

    return (
        jpeg
        if format == "jpeg"
        else photo.encode_photo(photo.read_photo(jpeg), Output(format=f"IMAGE_FORMAT_{format.upper()}")).data
    )
