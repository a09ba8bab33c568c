"""Renders a catalog's clusters and style rankings as one self-contained HTML page."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import jinja2
import numpy as np

from tinct.errors import Reason, TinctError
from tinct.photo import Credits, Limits, encode_photo, read_photo
from tinct.rpc.call_context import CallContext
from tinct.rpc.recipe_json import RECIPE_VERSION
from tinct.runtime.thread_pool import map_parallel
from tinct.v1.gateway_pb2 import ApplyLookRequest
from tinct.v1.photo_pb2 import IMAGE_FORMAT_JPEG, IMAGE_FORMAT_PNG, Output
from tinct.v1.transfer_pb2 import RenderLookRequest
from tinct_catalog.builder import check_model_fingerprint
from tinct_catalog.clustering import assign_clusters
from tinct_catalog.scan.file_format import Scan
from tinct_catalog.scan.scanner import read_photo_file
from tinct_catalog.styles.loader import normalise_path_text
from tinct_selector.catalog import Catalog, Label
from tinct_selector.ranking import Indices, Ranker
from tinct_selector.service import build_style_message
from tinct_transfer.service import TransferService

TOP_STYLE_COUNT = 5
THUMBNAIL_EDGE = 160
THUMBNAIL_OUTPUT = Output(format=IMAGE_FORMAT_JPEG, quality=70)


@dataclass(frozen=True)
class Sample:
    """A photo of a cluster."""

    name: str
    thumbnail: bytes  # lossless, and without the photo's metadata


@dataclass(frozen=True)
class ClusterSection:
    """A cluster's section of the page."""

    cluster_index: int
    photo_count: int
    styles: list[Label]
    rows: list[tuple[str, list[str]]]  # a sample's name, and data URLs of the original and of each style


@dataclass(frozen=True)
class UnrankedStyle:
    """A style that is not among the top TOP_STYLE_COUNT of any cluster."""

    label: Label
    best_rank: int
    cluster_index: int
    is_shortlisted: bool
    image_url: str


def render_report(
    catalog: Catalog,
    scan: Scan,
    *,
    sample_count: int = 2,
    limits: Limits = Limits(),
    on_progress: Callable[[int, int], object] = lambda done_count, total_count: None,
) -> str:
    """Return the HTML. Each cluster shows the `sample_count` photos of `scan` that are nearest to its centre."""
    check_model_fingerprint(scan.model_fingerprint, catalog.model_fingerprint)
    ranker, renderer = Ranker(catalog), _ThumbnailRenderer(catalog)
    rankings = [ranker.rank_styles(ranker.score_styles(centre), include_presets=True) for centre in catalog.centres]
    top_styles = [_select_top_styles(ranker, ranking) for ranking in rankings]
    members = _list_cluster_members(scan, catalog)
    cluster_samples = map_parallel(
        lambda photo_indices: list(islice(_load_samples(scan, photo_indices, limits), sample_count)), members
    )
    fallback_sample = next((samples[0] for samples in cluster_samples if samples), None)
    if fallback_sample is None:
        raise TinctError(
            Reason.FILE_UNUSABLE,
            f"the scanned photos, such as {normalise_path_text(scan.get_photo_path(0))}, can no longer be read",
        )

    def render_row(sample: Sample, styles: list[int]) -> list[str]:
        return [
            renderer.render_original(sample),
            *map_parallel(lambda style: renderer.render_style(sample, style), styles),
        ]

    clusters = []
    for cluster_index in sorted(range(len(top_styles)), key=lambda cluster_index: -len(members[cluster_index])):
        rows = [
            (sample.name, render_row(sample, top_styles[cluster_index])) for sample in cluster_samples[cluster_index]
        ]
        clusters.append(
            ClusterSection(
                cluster_index,
                len(members[cluster_index]),
                [catalog.labels[style] for style in top_styles[cluster_index]],
                rows,
            )
        )
        on_progress(len(clusters), len(top_styles))

    ranks = np.argsort(rankings, axis=1) + 1  # (clusters, styles that are not retired)
    shortlisted = {style for ranking in rankings for style in ranker.build_shortlist(ranking)}
    ranked = {style for top in top_styles for style in top}

    def describe_unranked_style(column_and_style: tuple[int, int]) -> UnrankedStyle:
        column, style = column_and_style
        cluster_index = int(ranks[:, column].argmin())
        image_url = renderer.render_style(next(iter(cluster_samples[cluster_index]), fallback_sample), style)
        return UnrankedStyle(
            catalog.labels[style], int(ranks[cluster_index, column]), cluster_index, style in shortlisted, image_url
        )

    active_styles = enumerate(sorted(rankings[0].tolist()))
    unranked_styles = map_parallel(
        describe_unranked_style, [(column, style) for column, style in active_styles if style not in ranked]
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tinct_catalog", "."), autoescape=True, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        catalog=catalog,
        photo_count=len(scan.embeddings),
        clusters=clusters,
        unranked=sorted(unranked_styles, key=lambda style: (style.is_shortlisted, -style.best_rank)),
        retired=[label for label in catalog.labels if label.retired],
    )


def _select_top_styles(ranker: Ranker, ranking: Indices) -> list[int]:
    """Return the best presets and the best diverse exemplars, whose scores are not comparable with each other."""
    is_preset = np.array([ranker.catalog.labels[style].is_preset for style in ranking])
    exemplars = ranker.sample_diverse_styles(ranking[~is_preset], TOP_STYLE_COUNT)
    presets = ranking[is_preset][: max(TOP_STYLE_COUNT // 2, TOP_STYLE_COUNT - len(exemplars))].tolist()
    return [*presets, *exemplars][:TOP_STYLE_COUNT]


def _list_cluster_members(scan: Scan, catalog: Catalog) -> list[list[int]]:
    """Return the row indices in `scan` of each cluster's photos, by increasing distance to its centre."""
    cluster_indices, distances = assign_clusters(scan.embeddings, catalog.centres)
    ends = np.cumsum(np.bincount(cluster_indices, minlength=len(catalog.centres)))
    return [photo_indices.tolist() for photo_indices in np.split(np.lexsort((distances, cluster_indices)), ends[:-1])]


def _load_samples(scan: Scan, photo_indices: list[int], limits: Limits) -> Iterator[Sample]:
    for file in map(scan.get_photo_path, photo_indices):
        with suppress(TinctError):  # deleted or replaced since the scan: use the next nearest
            photo = read_photo(read_photo_file(file, limits), limits, max_edge=THUMBNAIL_EDGE)
            thumbnail = encode_photo(replace(photo, credits=Credits()), Output(format=IMAGE_FORMAT_PNG)).data
            yield Sample(normalise_path_text(Path(file.parent.name, file.name)), thumbnail)


class _ThumbnailRenderer:
    """Renders samples, as data URLs."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._transfer = TransferService()

    def render_original(self, sample: Sample) -> str:
        return _encode_data_url(encode_photo(read_photo(sample.thumbnail), THUMBNAIL_OUTPUT).data)

    def render_style(self, sample: Sample, style: int) -> str:
        client_request = ApplyLookRequest(
            photo=sample.thumbnail, output=THUMBNAIL_OUTPUT, max_recipe_version=RECIPE_VERSION
        )
        request = RenderLookRequest(request=client_request, style=build_style_message(self._catalog, style))
        return _encode_data_url(self._transfer.render_look(request, CallContext()).look.image.data)


def _encode_data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
