"""Contact sheet rendering: a grid of captioned thumbnails."""

import io
import math
from collections.abc import Sequence
from itertools import accumulate, batched

from PIL import Image, ImageDraw, ImageFont

from tinct.photo import Limits, Photo, read_photo
from tinct.photo.types import wrap_as_pillow_image
from tinct.runtime.thread_pool import map_parallel

TILE_EDGE_PX = 480  # under an eighth of a 12 MP photo, which is the cheapest decode of a JPEG
MIN_CELL_WIDTH_PX = 320  # fits a caption under a narrow image
CAPTION_HEIGHT_PX = 34
GAP_PX = 12
BACKGROUND_COLOUR = (40, 40, 40)  # neutral grey, which does not bias the perceived colours
TEXT_COLOUR = (235, 235, 235)
FONT_SIZE_PX = 18
JPEG_QUALITY = 90


def render_contact_sheet(captioned_images: Sequence[tuple[str, bytes]]) -> bytes:
    """Return a JPEG grid of (caption, encoded image) pairs. A service has already checked the images' size limits."""
    return compose_sheet(read_tiles(captioned_images), math.ceil(math.sqrt(len(captioned_images))))


def read_tiles(captioned_images: Sequence[tuple[str, bytes]], edge_px: int = TILE_EDGE_PX) -> list[tuple[str, Photo]]:
    """Return each caption with its image, decoded to a longest edge of `edge_px`."""
    unlimited = Limits(max_bytes=2**62, max_pixels=2**62)
    return map_parallel(lambda item: (item[0], read_photo(item[1], unlimited, max_edge=edge_px)), captioned_images)


def compose_sheet(captioned_tiles: Sequence[tuple[str, Photo]], column_count: int) -> bytes:
    """Return a JPEG grid of `captioned_tiles`, in row-major order."""
    tiles = [tile for _, tile in captioned_tiles]
    width = max(MIN_CELL_WIDTH_PX, *(tile.size[0] for tile in tiles))
    heights = [max(tile.size[1] for tile in row) for row in batched(tiles, column_count, strict=False)]
    tops = list(accumulate((height + CAPTION_HEIGHT_PX + GAP_PX for height in heights), initial=GAP_PX))
    size = GAP_PX + column_count * (width + GAP_PX), tops[-1]
    sheet = Image.new("RGB", size, BACKGROUND_COLOUR)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(FONT_SIZE_PX)
    for index, (caption, tile) in enumerate(captioned_tiles):
        row, column = divmod(index, column_count)
        left, top, height = GAP_PX + column * (width + GAP_PX), tops[row], heights[row]
        image = wrap_as_pillow_image(tile.pixels, "RGBA")
        sheet.paste(image, (left + (width - image.width) // 2, top), image if tile.has_alpha else None)
        draw.text((left + width / 2, top + height + CAPTION_HEIGHT_PX / 2), caption, TEXT_COLOUR, font, anchor="mm")
    buffer = io.BytesIO()
    sheet.save(buffer, "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()
