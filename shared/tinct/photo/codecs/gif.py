"""Opening a GIF file, with a limit on what precedes its first frame."""

import io

from PIL import GifImagePlugin

from tinct.photo.limits import check_count

MAX_HEADER_FIELDS = 1 << 16  # a sub-block is two fields, so this is 8 MB of comments or profile


class _FieldCountingFile(io.BytesIO):
    """A file that counts `read` calls: Pillow makes one for each introducer, length, sub-block and padding byte."""

    field_count = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.field_count += 1
        check_count(self.field_count, MAX_HEADER_FIELDS, "fields before the first GIF frame")
        return super().read(size)


def open_gif(data: bytes) -> GifImagePlugin.GifImageFile:
    """Return the first frame of a GIF file, not yet decoded. Later frames are never parsed."""
    return GifImagePlugin.GifImageFile(_FieldCountingFile(data))
