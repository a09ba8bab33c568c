"""Batch processing: one job for each photo, with errors isolated per photo."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import typer

from tinct.errors import Reason, TinctError
from tinct.rpc.retry import create_retry_policy
from tinct.runtime.environment import get_thread_count
from tinct.storage.photo_discovery import find_photos
from tinct.storage.result_ledger import Ledger
from tinct_cli.client_factory import load_local_settings
from tinct_cli.console import format_error, print_error, print_json, show_progress
from tinct_cli.options import FormatName
from tinct_cli.output_guard import OutputConflictError, OutputGuard
from tinct_cli.output_paths import EXTENSIONS, assign_unique_stems, get_extension_format
from tinct_cli.resource_exhaustion import is_disk_full, is_out_of_memory

MAX_CONCURRENT_JOBS = 4  # limits memory: each job in progress holds a decoded photo
INITIAL_RETRY_DELAY_SECONDS = 0.25
MAX_RETRY_DELAY_SECONDS = 16
RETRY_TIMEOUT_SECONDS = 35  # allows seven delays, which total 31.75 s plus jitter

ALBUM_PHOTO_FIELD = "photos[0]"  # each job of an album sends one photo
_PER_PHOTO_REASONS = {
    Reason.PHOTO_TOO_LARGE,
    Reason.PHOTO_UNREADABLE,
    Reason.NO_FACE,
    Reason.SEVERAL_FACES,
    Reason.DEADLINE_EXCEEDED,
    Reason.OVERLOADED,
    Reason.INTERNAL,
}


@dataclass(frozen=True)
class Job:
    """An input photo, and the output path without extension (`stem`) of its results."""

    photo: Path
    stem: Path
    extension: str = ""  # the extension of --output, if it is a single file

    def get_image_path(self, format: str) -> Path:
        """Return the output path for an image in `format`."""
        has_matching_extension = self.extension and get_extension_format(Path(f"-{self.extension}"), None) == format
        return Path(f"{self.stem}{self.extension if has_matching_extension else EXTENSIONS[format]}")


@dataclass(frozen=True)
class JobResult:
    """The output files of a job, and the fields of its --json record."""

    files: Mapping[Path, bytes]
    json_fields: Mapping[str, object] = field(default_factory=dict)
    page_id: str = ""
    has_current_paths: Callable[[], bool] = lambda: True  # false once a concurrent run has taken the page's numbers


class Batch:
    """The jobs of one command. The constructor validates the arguments, before any model is loaded."""

    def __init__(
        self,
        paths: Sequence[Path],
        output: Path,
        format: FormatName | None,
        *,
        overwrite: bool,
        other_inputs: Iterable[Path | None] = (),
    ) -> None:
        extension_format = get_extension_format(output, format)
        self.format = extension_format or format
        self.is_single_file = extension_format is not None
        self._output = output
        relative_paths = dict(self._find_input_photos(paths))
        if not relative_paths:
            raise typer.BadParameter(f"no photos in {', '.join(map(str, paths))}", param_hint="PHOTO")
        if not extension_format:
            if output.is_file():
                raise typer.BadParameter(f"{output} is a file; expected a directory", param_hint="--output")
            stems = assign_unique_stems(list(relative_paths.values()))
            self.jobs = [Job(photo, output / stem) for photo, stem in zip(relative_paths, stems, strict=True)]
        elif len(relative_paths) == 1:
            self.jobs = [Job(photo, output.with_suffix(""), output.suffix) for photo in relative_paths]
        else:
            raise typer.BadParameter(
                f"{len(relative_paths)} photos require a directory, not a file", param_hint="--output"
            )
        self.guard = OutputGuard([*relative_paths, *other_inputs], overwrite=overwrite)

    def check_output_paths(self, check_job: Callable[[Job, str], None] | None = None) -> None:
        """Raise the first `OutputConflictError` of the batch.

        `check_job` checks a job's paths for an image format; by default it checks `Job.get_image_path`. The default
        format depends on the photo, which is decoded only if one of the candidate formats has a conflict.
        """
        check_job = check_job or (lambda job, format: self.guard.check_path(job.get_image_path(format)))
        for job in self.jobs:
            for format in [self.format] if self.format else ["jpeg", "png", "webp"]:
                try:
                    check_job(job, format)
                except OutputConflictError:
                    if self.format or _detect_default_format(job.photo) == format:
                        raise
                except OSError:
                    break  # an unreadable photo is reported when its job runs

    def run_jobs(
        self,
        process_job: Callable[[Job], JobResult],
        *,
        as_json: bool,
        on_completion: Callable[[], None] = lambda: None,
    ) -> None:
        """Run every job and write its result. Exit with status 1 if any failed; a fatal error aborts the batch.

        `on_completion` is called after the last job, even if some failed.
        """
        failure_count = 0
        with show_progress(len(self.jobs), "Photos") as advance_progress:
            for job, future in submit_jobs(process_job, self.jobs):
                try:
                    result = future.result()
                    while not self._write_result(result):
                        result = retry_on_overload(process_job, job)
                except (TinctError, OSError) as error:
                    if not _is_per_photo_error(error):
                        raise
                    failure_count += 1
                    _report_failure(job, error, as_json)
                else:
                    if as_json:
                        print_json({"photo": job.photo, **result.json_fields})
                    else:
                        print(*result.files, sep="\n", flush=True)
                advance_progress()
        on_completion()
        if failure_count:
            if len(self.jobs) > 1:
                print_error(f"{failure_count} of {len(self.jobs)} photos failed")
            raise typer.Exit(1)

    def _find_input_photos(self, paths: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
        """Yield each photo and its path relative to the input directory, which the output directory mirrors."""
        output = self._output.resolve()
        ledgers: dict[Path, Ledger] = {}
        for path in paths:
            if not path.is_dir():
                yield path, Path(path.name)
                continue
            root = path.resolve()
            for photo in find_photos([path]):
                relative_path = photo.relative_to(path)
                # A named results directory yields its results, but not those in this run's output directory below it.
                if root in output.parents and output in (root / relative_path).parents:
                    if photo.parent not in ledgers:
                        ledgers[photo.parent] = Ledger(photo.parent)
                    if ledgers[photo.parent].is_unchanged_result(photo.name):
                        continue
                yield photo, relative_path

    def _write_result(self, result: JobResult) -> bool:
        is_written = self.guard.write_files(result.files, result.page_id, result.has_current_paths)
        if not self.is_single_file:  # identifies an output directory whose results are all in subdirectories
            self.guard.load_ledger(self._output).append_entries([])
        return is_written


def _detect_default_format(path: Path) -> str | None:
    """Return the format of the result of the photo at `path` without --format, or None if it is unreadable."""
    from tinct import photo
    from tinct.v1.photo_pb2 import Output

    limits = load_local_settings().get("limits", photo.Limits())
    try:
        limits.check_byte_count(path.stat().st_size)
        return photo.get_output_format(photo.read_photo(path.read_bytes(), limits, max_edge=64), Output()).lower()
    except TinctError, OSError:
        return None


def submit_jobs[Result](
    process_job: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[tuple[Job, Future[Result]]]:
    """Yield each job and its future in order, submitting ahead. Workers write no files, so SIGINT leaves none."""
    worker_count = min(MAX_CONCURRENT_JOBS, get_thread_count())
    pool = ThreadPoolExecutor(worker_count, thread_name_prefix="tinct-batch")
    pending_jobs: deque[tuple[Job, Future[Result]]] = deque()
    try:
        for job in jobs:
            pending_jobs.append((job, pool.submit(retry_on_overload, process_job, job)))
            if len(pending_jobs) > worker_count:
                yield pending_jobs.popleft()
        while pending_jobs:
            yield pending_jobs.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def retry_on_overload[Argument, Result](function: Callable[[Argument], Result], argument: Argument) -> Result:
    """Retry OVERLOADED with exponential backoff. The batch's other jobs may be enough to fill a server's queue."""
    retry_policy = create_retry_policy(
        Reason.OVERLOADED,
        initial_delay_seconds=INITIAL_RETRY_DELAY_SECONDS,
        max_delay_seconds=MAX_RETRY_DELAY_SECONDS,
        timeout_seconds=RETRY_TIMEOUT_SECONDS,
    )
    return retry_policy(function, argument)


def _is_per_photo_error(error: TinctError | OSError) -> bool:
    if is_disk_full(error) or is_out_of_memory(error):
        return False
    if isinstance(error, OSError):
        return True
    field = error.metadata.get("field")
    return field in {"face", "format", ALBUM_PHOTO_FIELD} or (
        error.reason in _PER_PHOTO_REASONS and not str(field).startswith("reference")
    )


def _report_failure(job: Job, error: TinctError | OSError, as_json: bool) -> None:
    message = (
        format_error(error)
        .removeprefix(f"{ALBUM_PHOTO_FIELD}: ")
        .removeprefix("photos: ")
        .removeprefix(f"{job.photo}: ")
    )
    print_error(f"{job.photo}: {message}")
    if as_json:
        reason = error.reason if isinstance(error, TinctError) else Reason.FILE_UNUSABLE
        print_json({"photo": job.photo, "error": {"reason": reason, "message": message}})
