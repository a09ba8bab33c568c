"""The parts of `tinct suggest --album` that concern all photos: the plan and the contact sheet.

Each photo is then one job of the batch, so memory does not grow with the number of photos.
"""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tinct.errors import Reason, TinctError
from tinct.photo import Photo
from tinct.rpc.photo_fields import MAX_PHOTO_COUNT
from tinct.runtime.sampling import sample_evenly
from tinct_cli.batch import Batch, Job, retry_on_overload, submit_jobs
from tinct_cli.console import show_progress
from tinct_cli.contact_sheet import MIN_CELL_WIDTH_PX, compose_sheet, read_tiles
from tinct_cli.look_numbering import Page, get_sheet_path
from tinct_cli.reduced_photos import read_reduced_photo

if TYPE_CHECKING:
    from tinct import AlbumPlan, Client, Look

MAX_SHEET_ROW_COUNT = 12
MAX_CAPTION_LENGTH = 32  # fits a cell


def plan_album(client: Client, batch: Batch, **keywords: Any) -> AlbumPlan:
    """Return the plan for an evenly spaced sample of the batch. An unreadable photo is reported when its job runs."""
    jobs = sample_evenly(batch.jobs, MAX_PHOTO_COUNT)
    photos, first_error = [], None
    with show_progress(len(jobs), "Measuring") as advance_progress:
        for _, future in submit_jobs(lambda job: read_reduced_photo(job.photo), jobs):
            try:
                photos.append(future.result())
            except (TinctError, OSError) as error:
                first_error = first_error or error
            advance_progress()
    if not photos:
        raise first_error or TinctError(Reason.PHOTO_UNREADABLE, "the album has no readable photo")
    return retry_on_overload(lambda sample: client.plan_album(sample, **keywords), photos)


class AlbumSheet:
    """One contact sheet, with a column for each look and a row for each of an evenly spaced sample of the photos."""

    def __init__(self, batch: Batch, output_directory: Path) -> None:
        self._batch = batch
        self._stem = output_directory / "album"
        self._sampled_jobs = sample_evenly(batch.jobs, MAX_SHEET_ROW_COUNT)
        self._rows: dict[Job, list[tuple[str, Photo]]] = {}
        self.path = get_sheet_path(self._stem, 1)

    def check_path(self, job: Job, page: Page) -> None:
        """Name the sheet after the page of the batch's first job, and raise if that path is occupied."""
        if job == self._batch.jobs[0]:
            self.path = get_sheet_path(self._stem, page.numbers[0])
            self._batch.guard.check_path(self.path)

    def add_row(self, job: Job, page: Page, looks: list[Look]) -> None:
        """Keep thumbnails of the photo and its `looks`, if `job` is in the sample or is the first to finish."""
        if job in self._sampled_jobs or not self._rows:
            images = [(f"{number}. {look.name}", look.image) for number, look in zip(page.numbers, looks, strict=True)]
            name = job.photo.name.encode(errors="replace").decode()
            tiles = read_tiles([(name, job.photo.read_bytes()), *images], MIN_CELL_WIDTH_PX)
            self._rows[job] = [(caption[:MAX_CAPTION_LENGTH], tile) for caption, tile in tiles]

    def write_file(self, *, as_json: bool) -> None:
        """Write the sheet, unless it has no rows."""
        if rows := [self._rows[job] for job in self._sampled_jobs if job in self._rows] or list(self._rows.values()):
            self._batch.guard.write_files({self.path: compose_sheet([*chain(*rows)], len(rows[0]))})
            if not as_json:
                print(self.path)
