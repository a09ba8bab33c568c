"""Generates a style's name from its grade, so that the name describes what the style does to a photo."""

import itertools
import zlib
from collections.abc import Iterator

import numpy as np

from tinct.imaging.grade import WARM_AXIS, Grade
from tinct.imaging.grade_family import MIN_CAST, MIN_MATTE_BLACK, Family, classify_grades

# A name is a tone word and a colour word.
TONE_WORDS = {
    "matte": "Matte Faded Vintage Dusty Retro Washed Worn Analog Chalky Powder Aged Weathered",
    "dark": "Shadowy Dusky Smoky Moody Deep Sombre Shaded Dim Heavy Low-Key",
    "bright": "Airy Bright Luminous Light Radiant Sheer Lifted High-Key Buoyant Lucent",
    "contrasty": "Bold Crisp Stark Punchy Sharp Dramatic Graphic Chiselled Striking Hard Strong Defined",
    "vivid": "Vivid Rich Lush Electric Brilliant Vibrant Festive Glowing Ripe Lively Saturated Intense",
    "soft": "Soft Gentle Mellow Quiet Calm Velvet Hushed Tender Smooth Mild",
    "plain": "Clear Classic True Clean Open Fresh Even Pure Fine Natural Simple Easy Polished Steady",
}
# Words for a change of colour. The name of one colour, such as "Sapphire", would be false for most photos.
WARM_WORDS = "Warmth Glow Sunlight Hearth Summer Amber Honey Gold Ember Afternoon Candlelight Lamplight Heat Sunshine"
COOL_WORDS = "Chill Frost Winter Breeze Shade Moonlight Ice Coolness North Arctic Dawn Twilight Glacier"
SPLIT_WORDS = "Cinema Matinee Premiere Marquee Reel Split-Tone Screen Feature"
NEUTRAL_WORDS = "Colour Daylight Palette Tones Print Spectrum Hues Balance Noon Finish"
GREY_WORDS = "Silver Graphite Charcoal Ink Pewter Carbon Mono Ash Platinum Newsprint"
SEPIA_WORDS = "Sepia Umber Parchment Walnut Tintype Albumen Tobacco Antique Mocha Vellum"

MIN_KEY_SHIFT = 0.045  # of mid-grey, with L in 0..1
CONTRASTY_SLOPE, SOFT_SLOPE = 1.14, 1.02  # the mean slope between the quarter tones
VIVID_GAIN = 1.15  # the mean chroma gain


def generate_names(style_id: str, grade: Grade) -> Iterator[str]:
    """Yield an infinite sequence of names for `grade`. `style_id` seeds the order, so rebuilds are deterministic."""
    tone_words, colour_words = TONE_WORDS[_describe_tone(grade)].split(), _select_colour_words(grade).split()
    names = [f"{tone} {colour}" for tone in tone_words for colour in colour_words]
    start_index = zlib.crc32(style_id.encode()) % len(names)
    names = names[start_index:] + names[:start_index]
    yield from names
    for suffix in itertools.count(2):
        yield from (f"{name} {suffix}" for name in names)


def _describe_tone(grade: Grade) -> str:
    black, shadow, midtone, highlight, _ = grade.tone_curve[::4].tolist()
    conditions = {
        "matte": black >= MIN_MATTE_BLACK,
        "dark": midtone < 0.5 - MIN_KEY_SHIFT,
        "bright": midtone > 0.5 + MIN_KEY_SHIFT,
        "vivid": grade.chroma_gains.mean() > VIVID_GAIN,
        "contrasty": 2 * (highlight - shadow) > CONTRASTY_SLOPE,
        "soft": 2 * (highlight - shadow) < SOFT_SLOPE,
    }
    return next((tone for tone, is_met in conditions.items() if is_met), "plain")


def _select_colour_words(grade: Grade) -> str:
    cast = grade.tints.mean(axis=0)
    has_cast, is_warm = np.linalg.norm(cast) >= MIN_CAST, cast @ WARM_AXIS > 0
    if grade.is_monochrome:
        return SEPIA_WORDS if has_cast and is_warm else GREY_WORDS
    if classify_grades(grade) == Family.SPLIT_TONED:
        return SPLIT_WORDS
    return (WARM_WORDS if is_warm else COOL_WORDS) if has_cast else NEUTRAL_WORDS
