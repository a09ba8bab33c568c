"""Runs in the client pod: `in_cluster.py FUNCTION JSON_ARGUMENTS` prints the function's result as JSON."""

import base64
import collections
import io
import itertools
import json
import subprocess
import sys
import threading
import time
import urllib.request
from functools import partial
from pathlib import Path

from PIL import Image, ImageEnhance, ImageOps
from prometheus_client.parser import text_string_to_metric_families

import tinct

FILES_DIRECTORY = Path(__file__).parent
DATA_DIRECTORY = Path("/data")
GATEWAY = "tinct-gateway:50051"
THREAD_COUNT = 2
LARGE_PHOTO_THREAD_COUNT = 6
LARGE_PHOTO_SIZE = 4000, 3000
CALL_INTERVAL_SECONDS = 0.1
MAX_LOAD_SECONDS = 900


def _create_client(tls, target=GATEWAY):
    files = {"ca": FILES_DIRECTORY / "ca.crt"} | (
        {"cert": FILES_DIRECTORY / "tls.crt", "key": FILES_DIRECTORY / "tls.key"} if tls == "mutual" else {}
    )
    return tinct.Client(target, tls=tinct.Tls(**files, server_name="tinct-gateway") if tls else None)


def _encode_base64(image):
    return base64.b64encode(image).decode()


def suggest_looks(tls=None, count=5):
    with _create_client(tls) as client:
        looks = client.suggest(FILES_DIRECTORY / "chelsea.jpg", count=count)
    return [
        {
            "image": _encode_base64(look.image),
            "style": look.style_id,
            "degraded": look.degraded,
            "catalog": look.catalog_version,
        }
        for look in looks
    ]


def stylize_portrait(collection, tls=None):
    with _create_client(tls) as client:
        return _encode_base64(client.portrait(FILES_DIRECTORY / "astronaut.jpg", collection=collection).image)


def get_error_reason(tls):
    """Return the error reason of a suggest call, or None if it succeeds."""
    try:
        suggest_looks(tls)
    except tinct.TinctError as error:
        return error.reason


def count_gateway_tracks(call_count):
    """Count the responses by gateway track, balancing calls over all gateway pods."""
    with _create_client("mutual", "dns:///tinct-gateway-headless:50051") as client:
        suggestions = (client.suggest(FILES_DIRECTORY / "rocket.jpg", count=1, max_edge=64) for _ in range(call_count))
        return collections.Counter(look.tracks["gateway"] for [look] in suggestions)


def populate_volume(styles):
    """Create a library of 108 crops, one damaged file, styles named after their tints, and a portrait collection."""
    for directory in ("photos", "styles", "collections"):
        (DATA_DIRECTORY / directory).mkdir()
    for path, left, top, brightness in itertools.product(
        FILES_DIRECTORY.glob("*.jpg"), range(3), range(4), (0.6, 1, 1.4)
    ):
        crop = Image.open(path).crop((left * 90, top * 45, left * 90 + 160, top * 45 + 160))
        ImageEnhance.Brightness(crop).enhance(brightness).save(
            DATA_DIRECTORY / f"photos/{path.stem}{left}{top}{brightness}.jpg"
        )
    (DATA_DIRECTORY / "photos/damaged.jpg").write_bytes((FILES_DIRECTORY / "rocket.jpg").read_bytes()[:500])
    photo = Image.open(FILES_DIRECTORY / "astronaut.jpg")
    for tint in styles:
        tinted = ImageOps.colorize(photo.convert("L"), "black", "white", mid=tint)
        Image.blend(photo, tinted, 0.6).save(DATA_DIRECTORY / f"styles/{tint}.jpg")
    subprocess.run(
        ["cp", *Path("/opt/tinct/collections").glob("*.collection"), DATA_DIRECTORY / "collections/custom.collection"],
        check=True,
    )


def compute_unsharded_catalog_version():
    from tinct_selector.service import SelectorService

    arguments = [
        "catalog",
        "build",
        "--photos",
        DATA_DIRECTORY / "photos",
        "--styles",
        DATA_DIRECTORY / "styles",
        "-o",
        "/tmp/unsharded.catalog",
    ]
    subprocess.run(["with-kernels", "tinct", *arguments], check=True, stdout=sys.stderr)
    return SelectorService([Path("/tmp/unsharded.catalog")]).catalog_versions[0]


def read_metric(addresses, name, labels):
    """Return, for each pod, the sum of the series that match `labels`."""

    def scrape_pod(address):
        host = f"[{address}]" if ":" in address else address
        with urllib.request.urlopen(f"http://{host}:9090/metrics", timeout=30) as response:
            samples = [
                sample
                for family in text_string_to_metric_families(response.read().decode())
                for sample in family.samples
            ]
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )

    return [scrape_pod(address) for address in addresses]


def _encode_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG")
    return file.getvalue()


def generate_load():
    """Suggest and apply looks through the gateway's Service, on one long-lived client, until standard input ends."""
    photo = _encode_jpeg(Image.open(FILES_DIRECTORY / "rocket.jpg").reduce(2))
    with _create_client("mutual") as client:
        [look] = client.suggest(photo, count=1)
        apply = partial(client.apply, photo, recipe=look.recipe)
        return _repeat_calls([partial(client.suggest, photo, count=1), apply, apply], THREAD_COUNT)


def generate_large_photo_load():
    """Apply a look to a 12 MP photo at full size, until standard input ends."""
    photo = _encode_jpeg(Image.open(FILES_DIRECTORY / "rocket.jpg").resize(LARGE_PHOTO_SIZE))
    with _create_client("mutual") as client:
        [look] = client.suggest(photo, count=1)
        return _repeat_calls([partial(client.apply, photo, recipe=look.recipe)], LARGE_PHOTO_THREAD_COUNT)


def _repeat_calls(calls, thread_count):
    stop_event, deadline = threading.Event(), time.monotonic() + MAX_LOAD_SECONDS
    latencies, failures = [], []

    def call_until_stopped():
        for call in itertools.cycle(calls):
            start = time.monotonic()
            try:
                call()
            except Exception as error:
                failures.append(f"{time.strftime('%X')} {error!r}")
            latencies.append(time.monotonic() - start)
            if stop_event.wait(CALL_INTERVAL_SECONDS - latencies[-1]) or start > deadline:
                return

    threads = [threading.Thread(target=call_until_stopped) for _ in range(thread_count)]
    for thread in threads:
        thread.start()
    print("started", flush=True)
    sys.stdin.read()
    stop_event.set()
    for thread in threads:
        thread.join()
    return {"call_count": len(latencies), "max_latency_seconds": round(max(latencies), 2), "failures": failures}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
