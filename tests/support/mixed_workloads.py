"""Workloads that mix all RPCs and photo sizes, for tests and benchmarks."""

import hashlib
import io
import random
import statistics

import numpy as np
from PIL import Image, ImageOps

from tests.support.load_generator import run_counted_calls


def encode_resized_image(image, size, format="JPEG"):
    """Return the file of a Pillow image, cropped and resized to `size`."""
    file = io.BytesIO()
    ImageOps.fit(image.convert("RGB"), size).save(file, format, quality=90)
    return file.getvalue()


def create_large_png(image, megabytes):
    """Return a PNG of about `megabytes`: `image`, enlarged and with noise that makes it incompressible."""
    edge_px = int((megabytes * 1e6 / 3) ** 0.5) + 1
    pixels = np.asarray(image.convert("RGB").resize((edge_px, edge_px)))
    noise = np.random.default_rng(0).integers(0, 64, pixels.shape, np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels // 4 * 3 + noise).save(file, "PNG", compress_level=0)
    return file.getvalue()


def create_mixed_calls(photos, portrait, collection):
    """Return sixteen functions of a client that each return bytes. The first four of `photos` are used."""

    def create_suggest_call(photo, **options):
        return lambda client: b"".join(look.image + look.recipe.encode() for look in client.suggest(photo, **options))

    def fit_recipe(client):
        return client.apply(photos[0], reference=photos[1], max_edge=64).recipe

    return [
        *map(create_suggest_call, photos[:4]),
        create_suggest_call(portrait),
        create_suggest_call(photos[0], method="paper", count=3),
        create_suggest_call(photos[1], strength=0.5, format="webp", max_edge=200),
        lambda client: client.apply(photos[2], style=client.styles()[0].id).image,
        lambda client: client.apply(portrait, style=client.styles()[1].id, method="paper", format="png").image,
        lambda client: client.apply(photos[3], reference=photos[0]).image,
        lambda client: client.apply(photos[1], recipe=fit_recipe(client), quality=70).image,
        lambda client: client.lut(fit_recipe(client), size=17).encode(),
        lambda client: repr(client.styles()).encode(),
        lambda client: repr(client.collections()).encode(),
        lambda client: client.portrait(portrait, collection).image,
        lambda client: client.portrait(portrait, collection, background="keep", strength=0.7).image,
    ]


def compute_result_digests(client, calls, thread_count):
    """Return the SHA-256 of each call's result, or its error reason."""
    outcomes = run_counted_calls(lambda index: hashlib.sha256(calls[index](client)).digest(), len(calls), thread_count)
    return [outcome.reason or outcome.result for outcome in outcomes]


def measure_memory_by_quarter(client, servers, source_images, call_count):
    """Run calls of mixed sizes. Return the failure count, and each server's median resident MB in each quarter."""
    rng = random.Random(0)
    edges = [round(64 * 25 ** rng.random()) for _ in range(38)] + [2400, 4000]
    formats = [rng.choice(["JPEG", "JPEG", "PNG", "WEBP"]) if edge < 1000 else "JPEG" for edge in edges]
    photos = [
        encode_resized_image(rng.choice(source_images), (edge, edge * 3 // 4), image_format)
        for edge, image_format in zip(edges, formats, strict=True)
    ]
    style = client.styles()[0].id

    def send_call(index):
        photo, reference = random.Random(index).sample(photos, 2)
        match index % 4:
            case 0:
                client.suggest(photo, count=2)
            case 1:
                client.apply(photo, reference=reference, max_edge=512)
            case _:
                client.apply(photo, style=style)
        return [server.get_resident_megabytes() for server in servers.values()] if index % 5 == 0 else None

    outcomes = run_counted_calls(send_call, call_count, threads=4)
    quarters = np.array_split([outcome.result for outcome in outcomes if outcome.result], 4)
    megabytes = {
        name: [statistics.median(quarter[:, index]) for quarter in quarters] for index, name in enumerate(servers)
    }
    return sum(outcome.reason is not None for outcome in outcomes), megabytes
