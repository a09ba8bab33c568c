"""`helm test`: request looks and call every service. Arguments: the gateway address and, for TLS, its server name."""

import io
import sys
import time
from pathlib import Path

from PIL import Image

import tinct

PHOTO_PATH = Path("/opt/tinct/examples/coffee.jpg")
TIMEOUT_SECONDS = 45  # covers cached DNS responses that omit a ready pod
RETRY_INTERVAL_SECONDS = 3


def check_release(client: tinct.Client) -> str | None:
    """Return an error message, or None if the release is healthy."""
    try:
        looks = client.suggest(PHOTO_PATH, count=3, max_edge=0)
        collections = client.collections()
    except tinct.TinctError as error:
        return f"{error.reason}: {error}"
    if any(look.degraded for look in looks):
        return "The looks are degraded: the gateway got no embedding from feature"
    images = [Image.open(PHOTO_PATH), *(Image.open(io.BytesIO(look.image)) for look in looks)]
    if not looks or {image.size for image in images} != {images[0].size}:
        return f"Expected looks of size {images[0].size}; got {[image.size for image in images[1:]]}"
    if len({image.tobytes() for image in images}) < len(images):
        return "A look is identical to the input or to another look"

    for look in looks:
        print(f"{look.name}, from catalog {look.catalog_version}, by {dict(look.tracks)}")
    print("Portrait collections:", ", ".join(collection.name for collection in collections))
    return None


def main(gateway: str, server_name: str = "") -> None:
    tls_files = {"ca": Path("/tls/ca.crt"), "cert": Path("/tls/tls.crt"), "key": Path("/tls/tls.key")}
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with tinct.Client(gateway, tls=tinct.Tls(**tls_files, server_name=server_name) if server_name else None) as client:
        while error_message := check_release(client):
            if time.monotonic() > deadline:
                sys.exit(error_message)
            time.sleep(RETRY_INTERVAL_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
