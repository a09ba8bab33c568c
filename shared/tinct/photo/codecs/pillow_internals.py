"""Every use of Pillow's private API. Review this module before changing Pillow's version range in pyproject.toml."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

if TYPE_CHECKING:
    from PIL.AvifImagePlugin import AvifImageFile

SENTINEL_WIDTH_PX = 8  # one SHA-256 digest at four bytes per pixel


def clear_readonly_flag(image: Image.Image) -> None:
    """Stop Pillow from copying a buffer-backed `image` before it modifies or saves it."""
    image.readonly = 0


def set_read_block_size(image: ImageFile.ImageFile, block_bytes: int) -> None:
    """Set how many bytes `image.load` passes to the decoder in one call."""
    image.decodermaxblock = block_bytes


def share_pixel_memory(image: ImageFile.ImageFile, target: Image.Image) -> None:
    """Make `image`, which is not yet loaded, decode into the memory of `target`."""
    image.im = target.im


def is_memory_shared(image: Image.Image, target: Image.Image) -> bool:
    """Return whether `image` still uses the memory of `target`."""
    return image.im is target.im


def release_pixel_memory(image: Image.Image) -> None:
    """Free the pixels of `image`. Unlike `close`, this leaves its metadata readable."""
    image.im = Image.new(image.mode, (1, 1)).im


def load_all_rows(image: ImageFile.ImageFile) -> None:
    """Load `image`, and raise EOFError if the decoder does not write its last row.

    Pillow accepts a stream that ends early, so a sentinel is written to the last row first. `image` must be at least
    SENTINEL_WIDTH_PX wide.
    """
    image.load_prepare()
    box = (0, image.height - 1, SENTINEL_WIDTH_PX, image.height)
    sentinel = Image.frombytes(image.im.mode, (SENTINEL_WIDTH_PX, 1), hashlib.sha256().digest())
    image.im.paste(sentinel.im, box)
    if image.crop(box).tobytes() == sentinel.tobytes():  # `crop` loads the image
        raise EOFError(f"the pixel data has fewer than the expected {image.height} rows")


def load_retaining_tiles(image: ImageFile.ImageFile) -> None:
    """Load `image`. If that fails, it can still be passed to `open_incremental_decoder`."""
    tiles = image.tile
    try:
        image.load()
    except OSError:
        image.tile = tiles
        raise


def list_mpf_extents(image: JpegImageFile) -> list[slice]:
    """Return the extent in the file of each image after the first in a Multi-Picture Format index (CIPA DC-007)."""
    entries = (image._getmp() or {}).get(0xB002, [])[1:]
    starts = (image.info["mpoffset"] + entry["DataOffset"] for entry in entries)
    return [slice(start, start + entry["Size"]) for start, entry in zip(starts, entries, strict=True)]


@contextmanager
def open_incremental_decoder(image: ImageFile.ImageFile) -> Iterator[Callable[[bytes], tuple[int, int]]]:
    """Yield a function that decodes a block of bytes into `image`, and mark `image` as loaded on success.

    The function returns the consumed byte count, negative at the end of the image, and a code, negative on error.
    """
    image.load_prepare()
    (tile,) = image.tile
    decoder = Image._getdecoder(image.mode, tile.codec_name, tile.args, image.decoderconfig)
    try:
        decoder.setimage(image.im, tile.extents or (0, 0, *image.size))
        yield decoder.decode
    finally:
        decoder.cleanup()
    image.tile = []


@dataclass(frozen=True)
class _LimitedAvifDecoder:
    """A wrapper of Pillow's AVIF decoder that replaces the process-wide frame limit."""

    decoder: Any
    max_frame_pixels: int

    def get_frame(self, index: int, _process_limit: int) -> Any:
        return self.decoder.get_frame(index, self.max_frame_pixels)


def limit_avif_frame_pixels(image: AvifImageFile, max_frame_pixels: int) -> None:
    """Make `image.load` fail for an AV1 frame of more than `max_frame_pixels`."""
    image._decoder = _LimitedAvifDecoder(image._decoder, max_frame_pixels)


def check_avif_frame(image: Any) -> None:
    """Decode and discard the first frame of the AVIF `image`, to raise if it is over its limit. `load` then fails."""
    image._decoder.get_frame(0, 0)
    del image._decoder


class LazyExifJpegImageFile(JpegImageFile):
    """A JPEG file that does not parse EXIF when it is opened, so that invalid EXIF cannot raise there."""

    def _read_dpi_from_exif(self) -> None:
        pass


class FixedBlockTiffImageFile(TiffImageFile):
    """A TIFF file whose uncompressed data is read `block_bytes` at a time. A subclass must set `block_bytes`."""

    block_bytes: int

    def get_first_tile_size(self) -> tuple[int, int]:
        """Return the width and height in pixels of the first region that Pillow decodes, or (1, 1) if it has none."""
        left, top, right, bottom = (self.tile[0].extents if self.tile else None) or (0, 0, 1, 1)
        return right - left, bottom - top

    def load_read(self, _distance: int) -> bytes:
        assert self.fp is not None
        return self.fp.read(self.block_bytes)


class HeaderOnlyTiffImageFile(TiffImageFile):
    """A TIFF file that skips Pillow's mode lookup and decoder setup. It has tags and metadata, but cannot `load`."""

    def parse_header(self) -> tuple[str, tuple[int, int]]:
        """Return the image's mode and size from `tag_v2`."""
        raise NotImplementedError

    def _setup(self) -> None:
        self._mode, self._size = self.parse_header()
