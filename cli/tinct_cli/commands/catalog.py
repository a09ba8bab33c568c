"""`tinct catalog`: scan a library, build a catalog from it, and report on the result."""

import functools
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tinct_cli.console import print_error, show_progress
from tinct_cli.options import Catalog, Overwrite

if TYPE_CHECKING:
    from tinct.photo import Limits
    from tinct_catalog.scan.embedders import Embedder
    from tinct_catalog.scan.file_format import Scan
    from tinct_catalog.scan.scanner import ScanListener

app = typer.Typer(help="Build catalogs from your own photos and styles.")

LOG_INTERVAL_SECONDS = 10  # between progress lines when stderr is not a terminal

EncoderOption = Annotated[
    Path | None, Option(metavar="FILE.onnx", help="An image encoder that replaces ResNet-18; also TINCT_ENCODER.")
]
FeatureOption = Annotated[str | None, Option(metavar="HOST:PORT", help="Embed through this feature service.")]
PHOTOS_OPTION = Option(metavar="SCANS_OR_DIRECTORY", help="A scan, or a directory of photos. Repeat to combine.")


@app.command(name="scan")
def scan_photos(
    photo_directory: Annotated[Path, Argument(metavar="DIRECTORY", help="Photos, at any depth.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="SCANS", help="The output directory; shards may share it.")
    ],
    shard: Annotated[str, Option(metavar="I/N", help="Scan only shard I of N, counting from 0.")] = "0/1",
    encoder: EncoderOption = None,
    feature: FeatureOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Embed and measure a library's photos. Run it again to resume, or to update the scan."""
    if not (shard_match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard)):
        raise typer.BadParameter(f"must be I/N, such as 0/4, not {shard!r}", param_hint="--shard")
    from tinct_catalog.scan.file_format import MANIFEST_FILE_NAME, PART_FILE_PATTERN, ShardManifest
    from tinct_catalog.scan.scanner import scan_directory
    from tinct_cli.format_signatures import is_scan_file
    from tinct_cli.output_guard import OutputGuard

    shard_index, shard_count = int(shard_match[1]), int(shard_match[2])
    shard_directory = ShardManifest(str(photo_directory), "", shard_index, shard_count).get_directory(output)
    guard = OutputGuard([encoder], overwrite=overwrite, is_own_format=is_scan_file)
    for path in shard_directory / MANIFEST_FILE_NAME, *shard_directory.glob(PART_FILE_PATTERN):
        guard.check_path(path)
    with _open_scan_context(encoder, feature) as context:
        embedder = context.get_embedder()
        counts = scan_directory(
            photo_directory,
            output,
            embedder,
            shard=(shard_index, shard_count),
            limits=context.limits,
            listener=context.listener,
        )
    print(
        f"{output}: {counts.embedded_count} photos embedded, "
        f"{counts.cached_count} kept from before, {counts.skipped_count} skipped"
    )


@app.command(name="build")
def build_catalog(
    styles: Annotated[Path, Option(metavar="DIRECTORY", help="Photos, LUTs and recipes, and an optional styles.csv.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PATH", help="The catalog to write.")],
    photos: Annotated[list[Path] | None, PHOTOS_OPTION] = None,
    clusters: Annotated[int | None, Option(metavar="K", help="By default derived from the number of photos.")] = None,
    base: Annotated[
        Path | None, Option(metavar="CATALOG", help="With no --photos, reuse this catalog's corpus, not the default's.")
    ] = None,
    extend: Annotated[
        str | None,
        Option(metavar="default|CATALOG", help="Keep this catalog's styles, and by default its corpus."),
    ] = None,
    encoder: EncoderOption = None,
    feature: FeatureOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank styles for each kind of content."""
    if photos and base:
        raise typer.BadParameter("give --photos or --base, not both")
    if clusters is not None and not photos:
        raise typer.BadParameter("requires --photos", param_hint="--clusters")
    from tinct_catalog import builder, clustering
    from tinct_catalog.styles.loader import read_styles
    from tinct_cli.format_signatures import is_catalog
    from tinct_cli.output_guard import OutputGuard
    from tinct_selector.catalog import DEFAULT_CATALOG, read_catalog, read_corpus, write_catalog

    extended_path = None if extend is None else DEFAULT_CATALOG if extend == "default" else Path(extend)
    inputs = [*_find_inputs([styles, *(photos or ())], output), DEFAULT_CATALOG if extend == "default" else None]
    guard = OutputGuard([*inputs, encoder], overwrite=overwrite, is_own_format=is_catalog)
    guard.check_path(output)
    with _open_scan_context(encoder, feature) as context:
        style_set = read_styles(styles, context.limits, extended=read_catalog(extended_path) if extended_path else None)
        corpus = (
            clustering.cluster_scan(context.gather_sources(photos), clusters)
            if photos
            else read_corpus(base or extended_path or DEFAULT_CATALOG)
        )
        if context.is_model_explicit:
            builder.check_model_fingerprint(corpus.model_fingerprint, context.get_embedder().fingerprint)
    catalog = builder.rank_styles(corpus, style_set)
    with guard.write_via_temporary_file(output) as temporary_path:
        write_catalog(temporary_path, catalog, corpus)
    print(
        f"{output}: {len(catalog.labels)} styles ranked for {len(corpus.sizes)} clusters of {corpus.sizes.sum()} photos"
        f" (version {catalog.version}, model {catalog.model_fingerprint})"
    )


@app.command(name="report")
def write_report(
    photos: Annotated[list[Path], PHOTOS_OPTION],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    catalog: Catalog = None,
    samples: Annotated[int, Option(metavar="N", min=1, max=20, help="Photos shown for each cluster.")] = 2,
    encoder: EncoderOption = None,
    feature: FeatureOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a page of each cluster's photos in its top styles, and of the styles that never rank."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"must end in .html, not {output.suffix!r}", param_hint="--output")
    from tinct_catalog.report import render_report
    from tinct_cli.output_guard import OutputGuard
    from tinct_selector.catalog import DEFAULT_CATALOG, read_catalog

    guard = OutputGuard([*_find_inputs(photos, output), catalog, encoder], overwrite=overwrite)
    guard.check_path(output)
    loaded_catalog = read_catalog(catalog or DEFAULT_CATALOG)
    with _open_scan_context(encoder, feature) as context:
        scan = context.gather_sources(photos)
    with _report_progress("clusters") as progress:
        page = render_report(loaded_catalog, scan, sample_count=samples, limits=context.limits, on_progress=progress)
    guard.write_files({output: page.encode()})
    print(output)


def _find_inputs(directories: list[Path], output: Path) -> list[Path]:
    """Return the photos, style files and scan files in `directories`. A new `output` needs no search."""
    from tinct.storage.photo_discovery import find_photos
    from tinct_catalog.scan.file_format import find_shards

    if not output.exists(follow_symlinks=False):
        return []
    inputs = find_photos(directories)
    for directory in directories:
        for pattern in "styles.csv*", "styles.t[sx][vt]", "**/*.cube", "**/*.json":
            inputs += directory.glob(pattern, case_sensitive=False)
        inputs += [path for shard in find_shards(directory) for path in shard.glob("*.npz")]
    return inputs


@dataclass(frozen=True)
class _ScanContext:
    """The scan configuration from the command's options and the environment."""

    get_embedder: Callable[[], Embedder]
    is_model_explicit: bool
    limits: Limits
    listener: ScanListener

    def gather_sources(self, sources: list[Path]) -> Scan:
        from tinct_catalog.builder import gather_scans

        return gather_scans(sources, self.get_embedder, limits=self.limits, listener=self.listener)


@contextmanager
def _open_scan_context(encoder: Path | None, feature: str | None) -> Iterator[_ScanContext]:
    if encoder and feature:
        raise typer.BadParameter("give --encoder or --feature, not both")
    from tinct.rpc.backend_clients import FeatureClient
    from tinct.server.settings import Settings
    from tinct_catalog.scan.embedders import LocalEmbedder, RemoteEmbedder
    from tinct_catalog.scan.scanner import ScanListener

    settings = Settings.from_environment(encoder=encoder, feature_target=feature)
    with ExitStack() as stack:

        @functools.cache
        def get_embedder() -> Embedder:
            if feature:
                return RemoteEmbedder(stack.enter_context(closing(FeatureClient(feature, settings.tls))))
            return LocalEmbedder(settings.encoder)

        progress = stack.enter_context(_report_progress("photos"))
        listener = ScanListener(progress, on_skip=lambda file, cause: print_error(f"skipped {file}: {cause}"))
        yield _ScanContext(get_embedder, bool(feature or settings.encoder), settings.limits, listener)


@contextmanager
def _report_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback (done_count, total_count), which updates a progress bar or else logs periodically."""
    shown_count, logged_at = 0, time.monotonic()
    bar = ExitStack()
    advance: Callable[[], None] | None = None

    def update_progress(done_count: int, total_count: int) -> None:
        nonlocal shown_count, logged_at, advance
        if advance is None:
            shown_count, advance = done_count, bar.enter_context(show_progress(total_count - done_count, label))
        for _ in range(done_count - shown_count):
            advance()
        shown_count = done_count
        if done_count == total_count:
            bar.close()
            advance = None
        if not sys.stderr.isatty() and time.monotonic() - logged_at >= LOG_INTERVAL_SECONDS:
            print_error(f"{done_count} of {total_count} {label}")
            logged_at = time.monotonic()

    with bar:
        yield update_progress
