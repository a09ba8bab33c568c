import numpy as np
import pytest

from tests.support import images
from tinct import TinctError
from tinct.imaging.style_statistics import StyleStatistics, compute_frechet_distance
from tinct.rpc.call_context import CallContext
from tinct.storage.npz_archive import write_archive
from tinct.v1.feature_pb2 import Embedding, EmbedRequest
from tinct.v1.selector_pb2 import FindStylesRequest, GetStyleRequest, ShortlistRequest
from tinct_feature.encoder import Encoder
from tinct_feature.service import FeatureService
from tinct_selector.catalog import DEFAULT_CATALOG, Catalog, Corpus, Label, read_catalog, write_catalog
from tinct_selector.ranking import RESERVED_TAGS
from tinct_selector.service import SelectorService


def make_statistics_row(a=0, b=0, covariance=(100, 0, 0, 100)):
    return [a, b, *covariance, *np.linspace(0, 1, 32), 0, 1]


@pytest.fixture
def write_test_catalog(tmp_path):
    """Return a function that writes a catalog: styles "a", "b", ... with the given mean a, and a cluster per axis."""

    def write_file(mean_a_values, votes, model="model", tags=None, retired=""):
        style_ids = "abcdefgh"[: len(mean_a_values)]
        labels = tuple(
            Label(style_id, style_id.upper(), (tags or {}).get(style_id, ()), style_id in retired)
            for style_id in style_ids
        )
        centres, statistics = (
            np.eye(len(votes), 4, dtype=np.float32),
            np.float32([make_statistics_row(a) for a in mean_a_values]),
        )
        corpus = Corpus(model, centres, np.ones(len(votes), np.int64), np.float16([make_statistics_row()] * len(votes)))
        write_catalog(tmp_path / model, Catalog(model, labels, statistics, centres, np.float32(votes)), corpus)
        return tmp_path / model

    return write_file


def get_shortlist_ids(selector, values=(1, 0, 0, 0), model="model", **filters):
    embedding = Embedding(values=values, model_fingerprint=model) if values else None
    response = selector.shortlist(ShortlistRequest(embedding=embedding, **filters), CallContext())
    return "".join(style.id for style in response.styles)


@pytest.mark.parametrize(
    ("other_row", "expected"),
    [
        (make_statistics_row(3, 4), 5),
        (make_statistics_row(covariance=(169, 0, 0, 196)), 5),  # standard deviations of 13 and 14 against 10
        (make_statistics_row(covariance=(0, 0, 0, 0)), 200**0.5),
        # Standard deviations of 20 and 10, along the diagonals.
        (make_statistics_row(0, 2, covariance=(250, 150, 150, 250)), 104**0.5),
    ],
)
def test_frechet_distance_matches_equation_10(other_row, expected):
    first, second = (
        StyleStatistics.from_rows(np.array(make_statistics_row())),
        StyleStatistics.from_rows(np.array(other_row)),
    )
    assert compute_frechet_distance(first, second) == pytest.approx(expected)


def test_shortlist_orders_near_duplicates_after_diverse_styles(write_test_catalog):
    selector = SelectorService([write_test_catalog([0, 7.4, 7.6, 14, 30], [[5, 4, 3, 2, 1]])])
    assert get_shortlist_ids(selector) == "acebd"


def test_shortlist_merges_only_three_nearest_clusters(write_test_catalog):
    selector = SelectorService([write_test_catalog([0, 10, 20, 30], np.eye(4))])
    assert get_shortlist_ids(selector, (0.1, 0.5, 0.8, 0.3)) == "cbda"
    assert get_shortlist_ids(selector, (0.8, 0.1, 0.3, 0.5)) == "adcb"


def test_shortlist_discounts_globally_popular_style(write_test_catalog):
    selector = SelectorService(
        [write_test_catalog([0, 10, 20], [[10, 9.9, 0], [10, 9.9, 0], [10, 9.9, 0], [10, 0, 0.1]])]
    )
    assert get_shortlist_ids(selector, (0.8, 0.5, 0.3, 0.1)) == "bac"
    assert get_shortlist_ids(selector, values=None) == "abc"


def test_shortlist_filters_tags_exclusions_and_retired_styles_before_sampling(write_test_catalog):
    tags = {"a": ("warm",), "b": ("warm", "matte"), "d": ("warm", "matte")}
    selector = SelectorService([write_test_catalog([0, 1, 20, 30], [[4, 3, 2, 1]], tags=tags, retired="d")])
    assert get_shortlist_ids(selector) == "acb"
    assert get_shortlist_ids(selector, exclude_style_ids=["a", "unknown"]) == "bc"
    assert get_shortlist_ids(selector, tags=["Warm", "matte"]) == "b"
    assert get_shortlist_ids(selector, tags=["matte"], exclude_style_ids=["b"]) == ""
    warm_styles = selector.find_styles(FindStylesRequest(tags=["warm"]), CallContext()).styles
    assert [style.id for style in warm_styles] == ["a", "b"]
    assert selector.get_style(GetStyleRequest(style_id="d"), CallContext()).style.statistics.chroma_mean == [30, 0]
    with pytest.raises(TinctError, match="tags has 'wram', and the catalog has only: matte, warm"):
        get_shortlist_ids(selector, tags=["wram"])
    with pytest.raises(TinctError) as error_info:
        selector.get_style(GetStyleRequest(style_id="e"), CallContext())
    assert error_info.value.reason == "STYLE_NOT_FOUND"


def test_shortlist_selects_catalog_by_model_fingerprint(write_test_catalog):
    old, new = write_test_catalog([0, 10], [[2, 1]], "old"), write_test_catalog([0, 10, 20], [[1, 2, 3]], "new")
    selector = SelectorService([old, new])
    assert [
        get_shortlist_ids(selector, model="old"),
        get_shortlist_ids(selector, model="new"),
        get_shortlist_ids(selector, None),
    ] == ["ab", "cba", "ab"]
    assert (
        selector.get_style(GetStyleRequest(style_id="c"), CallContext()).catalog_version == selector.catalog_versions[1]
    )
    assert len(set(selector.catalog_versions)) == 2
    with pytest.raises(TinctError) as error_info:
        get_shortlist_ids(selector, model="third")
    assert error_info.value.reason == "MODEL_MISMATCH"
    with pytest.raises(TinctError, match="for the same model"):
        SelectorService([old, old]).warm_up()


@pytest.mark.parametrize("values", [(1, 0, 0), (np.nan, 0, 0, 0), (np.inf, 0, 0, 0), (1e30, 0, 0, 0)])
def test_shortlist_rejects_malformed_embedding(write_test_catalog, values):
    with pytest.raises(TinctError, match=r"embedding\.values"):
        get_shortlist_ids(SelectorService([write_test_catalog([0], [[1]])]), values)


def test_read_corrupt_catalog_raises_or_returns_same_version(write_test_catalog, monkeypatch):
    monkeypatch.setattr("tinct.storage.consistent_read.RETRY_INTERVAL_SECONDS", 0)  # each failed read sleeps for it
    path = write_test_catalog([0, 10], [[2, 1]])
    content, version = path.read_bytes(), read_catalog(path).version
    bit_flipped_contents = [
        content[:offset] + bytes([content[offset] ^ 4]) + content[offset + 1 :] for offset in range(0, len(content), 5)
    ]
    outcomes = set()
    for corrupt_content in [b"", b"text", content[:-30], *bit_flipped_contents]:
        path.write_bytes(corrupt_content)
        try:
            outcomes.add(read_catalog(path).version)
        except TinctError as error:
            outcomes.add((error.reason, str(path) in error.message))
    assert outcomes == {version, ("FILE_UNUSABLE", True)}


@pytest.mark.parametrize(
    ("kind", "header", "expected_message"),
    [("collection", {}, "is a collection, not a catalog"), ("catalog", {"format_version": 3}, "format version 3")],
)
def test_read_catalog_reports_wrong_kind_or_format_version(tmp_path, kind, header, expected_message):
    write_archive(tmp_path / "file", kind, header, {})
    with pytest.raises(TinctError, match=expected_message):
        read_catalog(tmp_path / "file")


def test_default_catalog_version_is_stable():
    assert read_catalog(DEFAULT_CATALOG).version == "e27a2b715078"


def test_default_catalog_is_under_3_mb_with_500_unique_names():
    catalog = read_catalog(DEFAULT_CATALOG)
    assert DEFAULT_CATALOG.stat().st_size < 3_000_000
    assert len({label.name for label in catalog.labels}) == len(catalog.labels) >= 500
    assert catalog.model_fingerprint == Encoder().fingerprint


def test_default_shortlists_are_full_and_include_reserved_tags():
    catalog, selector = read_catalog(DEFAULT_CATALOG), SelectorService()
    for centre in catalog.centres:
        embedding = Embedding(values=centre.tolist(), model_fingerprint=catalog.model_fingerprint)
        styles = selector.shortlist(ShortlistRequest(embedding=embedding), CallContext()).styles
        assert len({style.id for style in styles}) == len(styles) == 128
        assert all(sum(tag in style.tags for style in styles) >= 4 for tag in RESERVED_TAGS)


def test_default_shortlists_rank_presets_by_content_and_stay_under_200_kb():
    catalog, selector, first_ids = read_catalog(DEFAULT_CATALOG), SelectorService(), set()
    for centre in catalog.centres:
        embedding = Embedding(values=centre.tolist(), model_fingerprint=catalog.model_fingerprint)
        response = selector.shortlist(ShortlistRequest(embedding=embedding, include_presets=True), CallContext())
        assert (len(response.styles), sum(style.is_preset for style in response.styles)) == (128, 44)
        assert response.ByteSize() < 200_000
        first_ids.add(response.styles[0].id)
    assert len(first_ids) >= 10


def test_shortlist_top_styles_differ_between_subjects():
    feature, selector, top_style_ids = FeatureService(Encoder()), SelectorService(), []
    for load_photo in images.load_grace_hopper, images.coffee, images.rocket, images.chelsea:
        embedding = feature.embed(EmbedRequest(photo=images.encode_image(load_photo())), CallContext()).embedding
        top_style_ids += [
            style.id for style in selector.shortlist(ShortlistRequest(embedding=embedding), CallContext()).styles[:5]
        ]
    assert len(set(top_style_ids)) >= 16
