"""The selector service: shortlists and looks up the styles of one or more catalogs."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tinct.errors import Reason, TinctError, create_field_error
from tinct.imaging.colour_table import MAX_TABLE_SIZE
from tinct.imaging.grade import Grade
from tinct.imaging.style_statistics import StyleStatistics
from tinct.rpc.call_context import CallContext
from tinct.runtime.array_types import Floats
from tinct.v1.feature_pb2 import Embedding
from tinct.v1.look_pb2 import Style
from tinct.v1.selector_pb2 import (
    FindStylesRequest,
    FindStylesResponse,
    GetStyleRequest,
    GetStyleResponse,
    ShortlistRequest,
    ShortlistResponse,
)
from tinct_selector.catalog import DEFAULT_CATALOG, Catalog, read_catalog
from tinct_selector.ranking import Ranker

MAX_RETURNED_EXCLUSIONS = 200  # the transfer service evaluates each; this covers 40 pages of five looks
SHORTLIST_TABLE_SIZE = 9  # screens a style to about ΔE 1, in 4 kB
MAX_QUOTED_LENGTH = 200  # of a request's string in an error, which must fit in gRPC metadata


def build_style_message(catalog: Catalog, style_index: int, max_table_size: int = MAX_TABLE_SIZE) -> Style:
    """Return the style at `style_index` of `catalog`. Its table is reduced to `max_table_size`, or omitted for 0."""
    label = catalog.labels[style_index]
    statistics = StyleStatistics.from_rows(catalog.statistics[style_index]).to_message()
    style = Style(id=label.id, name=label.name, tags=label.tags, statistics=statistics, is_preset=label.is_preset)
    if label.boost != 1:
        style.boost = label.boost
    if max_table_size and (table := catalog.tables.get(style_index)):
        style.table.CopyFrom(table.resample(min(table.size, max_table_size)).to_message())
        style.has_coarse_table = table.size > max_table_size
    if catalog.grades is not None:
        style.grade.CopyFrom(Grade.from_rows(catalog.grades[style_index]).round_parameters().to_message())
    return style


class _LoadedCatalog:
    """A catalog with its ranker and a cache of its `Style` messages."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.catalog = read_catalog(path)
        self.ranker = Ranker(self.catalog)
        self.get_style_message = functools.cache(functools.partial(build_style_message, self.catalog))
        self._get_serialised_entry = functools.cache(self._serialise_shortlist_entry)

    def _serialise_shortlist_entry(self, style_index: int) -> bytes:
        return ShortlistResponse(styles=[self.get_style_message(style_index, SHORTLIST_TABLE_SIZE)]).SerializeToString()

    def build_shortlist_response(self, style_indices: Iterable[int]) -> ShortlistResponse:
        # Concatenated messages merge when parsed, and parsing is four times faster than copying each style.
        response = ShortlistResponse.FromString(b"".join(map(self._get_serialised_entry, style_indices)))
        response.catalog_version = self.catalog.version
        return response

    def parse_embedding(self, embedding: Embedding) -> Floats:
        values = np.array(embedding.values, np.float32)
        dimension = self.catalog.centres.shape[1]
        if len(values) != dimension:
            raise create_field_error("embedding.values", f"must have {dimension} values, not {len(values)}")
        return values


class SelectorService:
    """Serves one catalog for each model fingerprint. The first catalog also serves requests with no embedding."""

    def __init__(self, catalogs: Sequence[Path] = ()) -> None:
        self._catalog_paths = list(catalogs) or [DEFAULT_CATALOG]

    @functools.cached_property
    def _catalog_by_fingerprint(self) -> dict[str, _LoadedCatalog]:
        catalogs: dict[str, _LoadedCatalog] = {}
        for loaded in map(_LoadedCatalog, self._catalog_paths):
            if (existing := catalogs.setdefault(loaded.catalog.model_fingerprint, loaded)) is not loaded:
                message = f"{existing.path} and {loaded.path} are catalogs for the same model; specify only one"
                raise TinctError(Reason.FILE_UNUSABLE, message)
        return catalogs

    @property
    def _primary_catalog(self) -> _LoadedCatalog:
        return next(iter(self._catalog_by_fingerprint.values()))

    @property
    def catalog_versions(self) -> list[str]:
        """The version of each catalog, in the order of the constructor's `catalogs`."""
        return [loaded.catalog.version for loaded in self._catalog_by_fingerprint.values()]

    def warm_up(self) -> None:
        """Load the catalogs, build their FAISS indexes, and fill the message and similarity caches."""
        for loaded in self._catalog_by_fingerprint.values():
            loaded.ranker.score_styles(loaded.catalog.centres[0])
            style_indices = range(len(loaded.catalog.labels))
            loaded.build_shortlist_response(style_indices)
            for style_index in style_indices:
                loaded.ranker.get_similarity_mask(style_index)

    def shortlist(self, request: ShortlistRequest, call: CallContext) -> ShortlistResponse:
        """Return the shortlist for `request.embedding`, or by popularity if it is unset."""
        with call.time_stage("shortlist"):
            if request.HasField("embedding"):
                loaded = self._get_catalog(request.embedding.model_fingerprint)
                scores = loaded.ranker.score_styles(loaded.parse_embedding(request.embedding))
                for embedding in request.additional_embeddings:
                    if embedding.model_fingerprint == request.embedding.model_fingerprint:  # a canary's may differ
                        scores += loaded.ranker.score_styles(loaded.parse_embedding(embedding))
            else:
                loaded = self._primary_catalog
                scores = loaded.ranker.popularity
            ranking = loaded.ranker.rank_styles(
                scores, request.tags, request.exclude_style_ids, include_presets=request.include_presets
            )
            response = loaded.build_shortlist_response(loaded.ranker.build_shortlist(ranking))
            index_by_id = loaded.ranker.index_by_id
            excluded = [index_by_id[style_id] for style_id in request.exclude_style_ids if style_id in index_by_id]
            response.excluded_styles.extend(
                loaded.get_style_message(index, SHORTLIST_TABLE_SIZE) for index in excluded[-MAX_RETURNED_EXCLUSIONS:]
            )
            return response

    def get_style(self, request: GetStyleRequest, call: CallContext) -> GetStyleResponse:
        """Return a style, even a retired one, from the first catalog that contains `request.style_id`."""
        for loaded in self._catalog_by_fingerprint.values():
            if (style_index := loaded.ranker.index_by_id.get(request.style_id)) is not None:
                style = loaded.get_style_message(style_index)
                return GetStyleResponse(style=style, catalog_version=loaded.catalog.version)
        message = f"no style has the id {request.style_id[:MAX_QUOTED_LENGTH]!r}; `tinct styles` lists them"
        raise TinctError(Reason.STYLE_NOT_FOUND, message)

    def find_styles(self, request: FindStylesRequest, call: CallContext) -> FindStylesResponse:
        """Return the first catalog's non-retired styles that have all `request.tags`, most popular first."""
        loaded = self._primary_catalog
        ranking = loaded.ranker.rank_styles(
            loaded.ranker.popularity, request.tags, include_presets=request.include_presets
        )
        styles = (loaded.get_style_message(style_index, 0) for style_index in ranking.tolist())
        return FindStylesResponse(styles=styles, catalog_version=loaded.catalog.version)

    def _get_catalog(self, fingerprint: str) -> _LoadedCatalog:
        if fingerprint not in self._catalog_by_fingerprint:
            embedding_model = fingerprint[:MAX_QUOTED_LENGTH]
            catalog_models = ", ".join(self._catalog_by_fingerprint)
            raise TinctError(
                Reason.MODEL_MISMATCH,
                f"the embedding is from model {embedding_model!r}, and the catalog was built with {catalog_models}",
                {"embedding_model": embedding_model, "catalog_models": catalog_models},
            )
        return self._catalog_by_fingerprint[fingerprint]
