"""The HEIC and AVIF codecs follow TINCT_THREADS."""

import json
import subprocess
import sys

from tests.support.server_processes import build_environment

# Prints how many threads each operation adds. A percentile excludes the threads that are still exiting.
SCRIPT = """
import json, numpy, psutil
from concurrent.futures import ThreadPoolExecutor, wait
from tinct.photo import Photo, encode_photo, read_photo, writer
from tinct.v1.photo_pb2 import Output

writer.HEIC_TILE_PX, writer.HEIC_MAX_UNTILED_PIXELS = 256, 0
photo = Photo(numpy.random.default_rng(0).integers(0, 256, (512, 512, 4), numpy.uint8), False, (512, 512))
process, pool = psutil.Process(), ThreadPoolExecutor(1)

def count_added_threads(function, *arguments):
    pool.submit(function, *arguments).result()
    initial_count, counts = process.num_threads(), []
    while len(counts) < 50:
        future = pool.submit(function, *arguments)
        while wait([future], 0.0005).not_done:
            counts.append(process.num_threads() - initial_count)
    return int(numpy.percentile(counts, 75))

heic, avif = Output(format="IMAGE_FORMAT_HEIC"), Output(format="IMAGE_FORMAT_AVIF")
print(json.dumps({
    "encode HEIC": count_added_threads(encode_photo, photo, heic),
    "decode HEIC": count_added_threads(read_photo, encode_photo(photo, heic).data),
    "decode AVIF": count_added_threads(read_photo, encode_photo(photo, avif).data),
}))
"""
# The caller waits for x265's frame thread and pool thread, and for libde265's worker, which cannot be turned off.
MAX_ADDED_THREAD_COUNTS = {"encode HEIC": 2, "decode HEIC": 1, "decode AVIF": 0}


def test_codecs_start_no_thread_pool_with_one_thread():
    counts = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=build_environment(threads=1)))
    assert {name: count for name, count in counts.items() if count > MAX_ADDED_THREAD_COUNTS[name]} == {}
