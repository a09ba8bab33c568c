"""The decoded photo types, and zero-copy access to their pixels from Pillow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL import Image

from tinct.photo.codecs.pillow_internals import clear_readonly_flag
from tinct.runtime.array_types import Pixels, Samples

if TYPE_CHECKING:
    from tinct.photo.colour_management.source_space import SourceSpace
    from tinct.photo.gain_map.types import GainMap
    from tinct.photo.metadata.types import Metadata

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Credits:
    """The metadata that every result keeps. EXIF declares no encoding, so it is bytes."""

    artist: bytes = b""
    copyright: bytes = b""


@dataclass(frozen=True)
class Photo:
    """A decoded image, with its EXIF orientation applied.

    It is in 8-bit sRGB unless it was read with `Preservation.keeps_colour`.
    """

    pixels: Samples  # (height, width, 4), C-contiguous; channel 3 is straight alpha, opaque where the file has none
    has_alpha: bool
    full_size: Size  # of the file after orientation, before any downscaling
    credits: Credits = Credits()
    space: SourceSpace | None = None  # None means sRGB
    profile: bytes | None = None  # the ICC profile that results embed
    gain_map: GainMap | None = None
    metadata: Metadata | None = None  # other than the credits
    has_lossy_alpha: bool = False  # the file has transparency and lossy compression

    @property
    def size(self) -> Size:
        """The width and height of `pixels`."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def is_16_bit(self) -> bool:
        """Whether `pixels` is uint16."""
        return self.pixels.itemsize == 2

    @property
    def is_8_bit_srgb(self) -> bool:
        """Whether `pixels` has the encoding that analysis requires."""
        return self.space is None and not self.is_16_bit


def wrap_as_pillow_image(pixels: Pixels, mode: str) -> Image.Image:
    """Return a Pillow image, in a four-byte mode such as RGBX, that shares the memory of `pixels`."""
    image = Image.frombuffer(mode, (pixels.shape[1], pixels.shape[0]), pixels, "raw", mode, 0, 1)
    clear_readonly_flag(image)
    return image
