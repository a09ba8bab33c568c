"""Rules that reject candidate exemplars."""

import numpy as np

from tinct.imaging.style_statistics import StyleStatistics, compute_frechet_distance
from tinct.runtime.array_types import Doubles, Pixels
from tinct_catalog.styles.label_generation import StyleDescriptor, generate_tags

MIN_STYLE_DISTANCE = 6.5  # in the units of compute_style_distance; closer styles are near-duplicates
BORDER_LEVEL_TOLERANCE = 20  # 8-bit levels: a border varies by less than this, and its edge is a larger step
MIN_BORDER_EDGE_FRACTION = 0.7  # of a side's length; below 1, because parts of the photo may match the border's level

# Defects that the rules below miss. The first two kinds are model-labelled, from contact sheets.
EXCLUDED_NUMBERS_BY_DEFECT = {
    "border": {
        "land": "1 29 66 69 77 87 136 147 165 177 186 208 212 229 231 241 268 279 283 297 299 311 319 332 335 338 339 "
        "353 354 395 406 410 431 438 441 486 501 502 522 527 545 547 553 554 561 567 584 617 619 625 630 668 673 695 "
        "698 720 723 731 746 778 798",
    },
    "no distinct style": {
        "stock": "2 10 12 25 39 59 83 84 89 99 100 109 124 131 179 184 191 201 203 206",
        "land": "0 37 80 89 98 114 128 131 145 160 178 179 204 207 240 250 264 276 280 287 305 306 316 321 322 348 358 "
        "366 370 389 400 401 407 408 415 432 436 437 442 445 449 463 468 470 476 480 484 485 494 496 499 511 531 540 "
        "558 565 569 571 573 579 581 585 587 595 608 615 620 621 631 636 648 700 751 754 767 770 776 783 792 794 796",
    },
    # So close to the mean photo that each would be among the top five for an eighth to a third of all photos.
    "near the corpus mean": {"stock": "32 47 49 171", "land": "79 119"},
}
DEFECTS_BY_PHOTO_NAME = {
    f"{source}-{int(number):03}": defect
    for defect, sources in EXCLUDED_NUMBERS_BY_DEFECT.items()
    for source, numbers in sources.items()
    for number in numbers.split()
}


def compute_style_distance(first: StyleStatistics, second: StyleStatistics) -> Doubles:
    """Return the hypotenuse of the chroma distance (Eq. 10) and the RMS tone distance, in CIELab units.

    Leading axes broadcast.
    """
    tone_distance = 100 * np.sqrt(((first.luminance - second.luminance) ** 2).mean(axis=-1))
    return np.hypot(compute_frechet_distance(first, second), tone_distance)


def has_border(pixels: Pixels) -> bool:
    """Return whether two opposite sides of `pixels`, (h, w, 4), are uniform strips that end in a straight edge."""
    grey = pixels[..., :3].mean(axis=2)

    def has_border_strip(side: Doubles) -> bool:
        max_width = len(side) // 6
        is_flat = np.cumprod(np.subtract(*np.percentile(side[:max_width], [90, 10], axis=1)) < BORDER_LEVEL_TOLERANCE)
        is_step = (np.abs(side[2 : max_width + 2] - side[:max_width]) > BORDER_LEVEL_TOLERANCE).mean(
            axis=1
        ) > MIN_BORDER_EDGE_FRACTION
        return bool((is_flat * is_step).any())

    return any(has_border_strip(side) and has_border_strip(side[::-1]) for side in (grey, grey.T))


def find_statistics_defect(style: StyleStatistics) -> str | None:
    """Return the reason to reject an exemplar with these statistics, or None."""
    descriptor, tags = StyleDescriptor.from_statistics(style), generate_tags(style)
    if (
        descriptor.cast_chroma > 33
        or descriptor.chroma_spread > 40
        or (descriptor.cast_chroma > 23 and not 30 < descriptor.hue < 132 and not 245 < descriptor.hue < 290)
    ):
        return "one dominant colour"
    if style.luminance[12] < 0.03 or style.luminance[20] > 0.97 or not 0.12 < descriptor.mean_lightness < 0.86:
        return "mostly black or white"
    is_low_chroma = (
        descriptor.rms_chroma < 8 and descriptor.contrast < 0.24 and not {"black-and-white", "sepia"}.intersection(tags)
    )
    if (
        is_low_chroma
        or "toned" in tags
        or descriptor.white_point - descriptor.black_point < 0.55
        or descriptor.contrast < 0.11
    ):
        return "no distinct style"
    return None


def find_photo_defect(name: str, pixels: Pixels, style: StyleStatistics) -> str | None:
    """Return the reason to reject a candidate exemplar, or None."""
    return DEFECTS_BY_PHOTO_NAME.get(name) or ("border" if has_border(pixels) else find_statistics_defect(style))
