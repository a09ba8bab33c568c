"""Which pixel buffers are retained, recycled or decoded again, so that peak memory stays bounded for every codec."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tinct.photo import Photo
from tinct.photo.buffer_pool import recycle_on_release
from tinct.runtime.environment import get_thread_count

MAX_CONCURRENT_PIXELS = 8_000_000  # summed over the looks of one call that render in parallel: 32 MB of targets


def enable_buffer_recycling(photo: Photo, input_format: str | None, output_format: str) -> Photo:
    """Return `photo`, with pixels that return to the buffer pool on release if both formats are JPEG.

    Other codecs allocate large working buffers, and a pooled buffer would add to their peak.
    """
    if input_format == output_format == "JPEG":
        return replace(photo, pixels=recycle_on_release(photo.pixels))
    return photo


def should_retain_photo(photo: Photo, output_format: str) -> bool:
    """Return whether `photo` stays in memory between looks, instead of being decoded again for each.

    With a large full-size photo, only the JPEG encoder leaves enough memory for both a source and a target buffer.
    """
    is_large = photo.size == photo.full_size and photo.pixels[..., 0].size > MAX_CONCURRENT_PIXELS
    return not is_large or output_format == "JPEG"


@dataclass(frozen=True)
class RenderBuffers:
    """Provides the source and target buffers for each look of one photo."""

    retained_photo: Photo | None  # None if `should_retain_photo` is false
    decode_photo: Callable[[], Photo]

    def acquire_source_and_target(self) -> tuple[Photo, Photo]:
        """Return the retained photo and a new target, or a newly decoded photo as both, to render in place."""
        if self.retained_photo is None:
            photo = self.decode_photo()
            return photo, photo
        return self.retained_photo, replace(self.retained_photo, pixels=np.empty_like(self.retained_photo.pixels))

    def can_render_in_parallel(self, look_count: int) -> bool:
        """Return whether the concurrent targets of `look_count` looks fit in `MAX_CONCURRENT_PIXELS`."""
        if self.retained_photo is None:
            return False
        return self.retained_photo.pixels[..., 0].size * min(look_count, get_thread_count()) <= MAX_CONCURRENT_PIXELS
