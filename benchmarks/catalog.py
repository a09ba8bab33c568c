"""Benchmarks of scanning, building and selection. Builds use synthetic scans."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import numpy as np
from PIL import Image

from benchmarks.timing import time_interleaved
from scripts.default_catalog.corpus import unpack_corpus
from tinct.photo import read_photo
from tinct.rpc.call_context import CallContext
from tinct.runtime.environment import get_thread_count
from tinct.storage.photo_discovery import find_photos
from tinct.v1.feature_pb2 import Embedding
from tinct.v1.selector_pb2 import ShortlistRequest
from tinct_catalog.clustering import KMEANS_ITERATION_COUNT
from tinct_catalog.scan.file_format import ScanPart, ShardManifest, find_shards, read_scan
from tinct_catalog.scan.scanner import MAX_PHOTOS_PER_PART
from tinct_feature.encoder import Encoder
from tinct_selector.catalog import DEFAULT_CATALOG, read_corpus
from tinct_selector.service import SelectorService

TINCT_EXECUTABLE = Path(sys.executable).with_name("tinct")
# The peak that Linux reports for a process starts at its parent's, so a small process has to launch the command.
LAUNCHER_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def time_catalog_command(*arguments):
    """Return the seconds and the peak gigabytes of one `tinct catalog` command, start-up included."""
    start = time.perf_counter()
    peak = int(
        subprocess.check_output(
            [sys.executable, "-c", LAUNCHER_SCRIPT, TINCT_EXECUTABLE, "catalog", *map(str, arguments)]
        )
    )
    return time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def write_synthetic_scans(directory, row_counts):
    """Write a scan of each size: the default catalog's centres and statistics, drawn at random, with noise."""
    corpus, rng = read_corpus(DEFAULT_CATALOG), np.random.default_rng(0)
    noise = rng.normal(0, 0.02, (1 << 14, corpus.centres.shape[1])).astype(np.float32)

    def sample_rows(table, row_count):
        return table[rng.integers(len(table), size=row_count)]

    scans = {}
    for row_count in row_counts:
        scans[row_count] = directory / f"scan-{row_count}"
        scans[row_count].mkdir()
        parts = []
        for first_row in range(0, row_count, MAX_PHOTOS_PER_PART):
            rows = np.arange(first_row, min(first_row + MAX_PHOTOS_PER_PART, row_count))
            embeddings = (
                sample_rows(corpus.centres, len(rows)) + sample_rows(noise, len(rows)) + sample_rows(noise, len(rows))
            )
            embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
            digests = rng.integers(2**64, size=len(rows), dtype=np.uint64)
            statistics = sample_rows(corpus.statistics, len(rows)).astype(np.float32)
            file_versions = np.zeros((len(rows), 2), np.int64)
            parts.append(
                ScanPart(
                    rows.astype("S"), file_versions, digests, embeddings.astype(np.float16), statistics
                ).write_file(scans[row_count])
            )
        ShardManifest("synthetic", corpus.model_fingerprint, 0, 1, parts).write_file(scans[row_count])
    return scans


def write_styles(source, directory, style_count):
    """Write `style_count` exemplars, rotating the channels of those in `source` to obtain enough."""
    directory.mkdir()
    files = find_photos([source])
    for index in range(style_count):
        pixels = np.asarray(Image.open(files[index % len(files)]).convert("RGB"))
        Image.fromarray(np.roll(pixels, index // len(files), axis=2)).save(directory / f"{index}.jpg")


def time_faiss_clustering(scan, cluster_count):
    """Return the seconds to train and assign, on embeddings that are already in memory as float32."""
    embeddings = read_scan(find_shards(scan)).embeddings.astype(np.float32)
    start = time.perf_counter()
    kmeans = faiss.Kmeans(embeddings.shape[1], cluster_count, niter=KMEANS_ITERATION_COUNT)
    kmeans.train(embeddings)
    kmeans.index.search(embeddings, 1)
    return time.perf_counter() - start


def measure_encoder_throughput(files):
    """Return the photos per second of inference alone, at the fastest of several batch sizes and thread counts."""
    encoders = {1: Encoder(), get_thread_count(): Encoder(thread_count=1)}
    inputs = np.array([encoders[1].preprocess_photo(read_photo(file.read_bytes())) for file in files])
    rates = []
    for worker_count, encoder in encoders.items():
        encoder.embed_batch(inputs[:1])
        for batch_size in (8, 32):
            with ThreadPoolExecutor(worker_count) as pool:
                start = time.perf_counter()
                list(pool.map(encoder.embed_batch, np.split(inputs, range(batch_size, len(inputs), batch_size))))
                rates.append(len(inputs) / (time.perf_counter() - start))
    return max(rates)


def time_scanning(photos, work_directory):
    corpus = unpack_corpus(photos)
    files = find_photos([corpus])
    baseline = measure_encoder_throughput(files[:512])
    seconds, _ = time_catalog_command("scan", corpus, "-o", work_directory / "real")
    rate = len(files) / seconds
    print(
        f"scan of {len(files):,} photos: {rate:.0f} a second; the CNN only: {baseline:.0f}; ratio {rate / baseline:.0%}"
    )


def time_building(photos, work_directory, row_counts, cluster_count, style_count):
    write_styles(photos / "styles", work_directory / "styles", style_count)
    scans = write_synthetic_scans(work_directory, row_counts)
    os.sync()
    options = "--styles", work_directory / "styles", "-o"
    time_catalog_command("build", *options, work_directory / "own.catalog")  # numba compiles
    seconds, _ = time_catalog_command("build", *options, work_directory / "own.catalog")
    print(f"{style_count:,} styles on the default corpus: {seconds:.1f} s")
    for row_count, scan in scans.items():
        seconds, peak = time_catalog_command(
            "build", "--photos", scan, "--clusters", cluster_count, *options, work_directory / "big.catalog"
        )
        summary = f"{seconds:.1f} s, {seconds / row_count * 1e6:.0f} µs a row, {peak:.2f} GB"
        print(f"{row_count:,} synthetic rows, {cluster_count:,} clusters × {style_count:,} styles: {summary}")
    baseline = time_faiss_clustering(scan, cluster_count)
    print(f"FAISS alone on {row_count:,} rows: {baseline:.1f} s; ratio {seconds / baseline:.2f}")
    seconds, _ = time_catalog_command(
        "build", "--base", work_directory / "big.catalog", *options, work_directory / "again.catalog"
    )
    print(f"the styles ranked again on that catalog's corpus: {seconds:.1f} s")


def time_selection(photos, catalog):
    encoder, selector = Encoder(), SelectorService([catalog])
    selector.warm_up()
    pixels = encoder.preprocess_photo(read_photo(find_photos([photos / "styles"])[0].read_bytes()))[None]
    embedding = Embedding(values=encoder.embed_batch(pixels)[0].tolist(), model_fingerprint=encoder.fingerprint)
    request, call = ShortlistRequest(embedding=embedding), CallContext()
    embed_seconds, select_seconds = time_interleaved(
        lambda: encoder.embed_batch(pixels), lambda: selector.shortlist(request, call), rounds=300
    )
    print(
        f"a shortlist from it: {select_seconds * 1e3:.2f} ms; "
        f"an embedding: {embed_seconds * 1e3:.2f} ms; ratio {select_seconds / embed_seconds:.3f}"
    )
    (load_seconds,) = time_interleaved(lambda: SelectorService().shortlist(request, CallContext()), rounds=20)
    print(f"reading the default catalog and its first shortlist: {load_seconds * 1e3:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory that holds corpus/ and styles/")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--clusters", type=int, default=1000)
    parser.add_argument("--styles", type=int, default=1500)
    parser.add_argument("--only", choices=["scan", "build"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        work_directory = Path(directory)
        if arguments.only != "build":
            time_scanning(arguments.photos, work_directory)
        if arguments.only != "scan":
            time_building(
                arguments.photos, work_directory, sorted(arguments.rows), arguments.clusters, arguments.styles
            )
            time_selection(arguments.photos, work_directory / "big.catalog")


if __name__ == "__main__":
    main()
