"""Memory limits of a request, on which admission control and the transfer service agree."""

from tinct.photo.header import Header
from tinct.photo.preservation import Preservation

HIGH_BIT_DEPTH_FACTOR = 3  # peak memory relative to 8 bits: twice the bytes per pixel, and large lossless results
MAX_CONCURRENT_PIXELS = 50_000_000  # summed over the photos that are decoded at once, unless one alone is larger
# Of an album's previews, between analysis and rendering: 100 at 1024×1024. Larger previews are decoded again.
MAX_RETAINED_PIXELS = 105_000_000
RETAINED_PIXELS_PER_UNIT = 3  # a retained pixel takes 4 bytes, and a unit of the pixel budget allows for 12


def count_weighted_pixels(header: Header, preservation: Preservation) -> int:
    """Return the number of 8-bit pixels that need as much memory as the photo of `header`, read with `preservation`."""
    is_16_bit = header.has_high_bit_depth and (header.is_hdr or preservation.keeps_bit_depth(has_alpha=True))
    return header.decoded_pixel_count * (HIGH_BIT_DEPTH_FACTOR if is_16_bit else 1)


def estimate_peak_pixels(pixel_counts: list[int]) -> int:
    """Return the peak memory for photos of `pixel_counts`, in units of the pixel budget."""
    retained_units = MAX_RETAINED_PIXELS // RETAINED_PIXELS_PER_UNIT
    return min(sum(pixel_counts), max(MAX_CONCURRENT_PIXELS, *pixel_counts, 0) + retained_units)
