"""Reads photos and recipes from bytes, paths and file objects."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinct.errors import Reason, TinctError, attribute_errors_to_field, create_field_error
from tinct.rpc import recipe_json
from tinct.rpc.photo_fields import check_photo_count, create_total_size_error
from tinct.rpc.request_validation import MAX_FILE_BYTES
from tinct.storage.photo_discovery import find_photos
from tinct.v1 import look_pb2

PhotoSource = bytes | bytearray | memoryview | str | os.PathLike[str] | io.Reader[bytes]
PhotoSources = PhotoSource | Iterable[PhotoSource]
RecipeSource = str | bytes | os.PathLike[str] | Mapping[str, Any] | io.Reader[bytes] | io.Reader[str]

_READ_CHUNK_BYTES = 1 << 20  # a stream is read in chunks, so that reading stops at the size limit


@dataclass(frozen=True)
class PhotoReader:
    """Reads a photo, and rejects one over `max_bytes` without reading the rest of it."""

    max_bytes: int

    def read_photo(self, photo: PhotoSource) -> bytes:
        """Return the bytes of `photo`. A file object is read from its current position, and is left open."""
        if isinstance(photo, bytes | bytearray | memoryview):
            self._check_size(memoryview(photo).nbytes)
            return bytes(photo)
        try:
            if isinstance(photo, str | os.PathLike):
                self._check_size(Path(photo).stat().st_size)
                with Path(photo).open("rb") as file:
                    return self._read_stream(file)
            if hasattr(photo, "read") and not isinstance(photo, io.TextIOBase):
                return self._read_stream(photo)
        except (OSError, ValueError) as error:  # ValueError: a closed file, or a path with a null byte
            raise TinctError(Reason.PHOTO_UNREADABLE, f"{photo}: {_describe_read_error(error)}") from error
        raise create_field_error("photo", f"must be bytes, a path or a binary file object, not {type(photo).__name__}")

    def read_photos(self, field: str, sources: PhotoSources) -> list[bytes]:
        """Return the bytes of each of `sources`, where a directory stands for the photos below it."""
        is_single = isinstance(sources, bytes | bytearray | memoryview | str | io.Reader)
        expanded: list[Any] = []
        for source in sources if isinstance(sources, Iterable) and not is_single else [sources]:
            is_directory = isinstance(source, str | os.PathLike) and source != "" and Path(source).is_dir()
            expanded += find_photos([Path(source)]) if is_directory else [source]  # type: ignore[arg-type]
        check_photo_count(field, len(expanded))
        photos: list[bytes] = []
        for index, source in enumerate(expanded):
            with attribute_errors_to_field(f"{field}[{index}]" if len(expanded) > 1 else field):
                photos.append(self.read_photo(source))
            if (byte_count := sum(map(len, photos))) > (max_bytes := min(2 * self.max_bytes, MAX_FILE_BYTES)):
                raise create_total_size_error(byte_count, max_bytes)
        return photos

    def _read_stream(self, stream: io.Reader[bytes]) -> bytes:
        content = io.BytesIO()
        while chunk := stream.read(min(_READ_CHUNK_BYTES, self.max_bytes + 1 - content.tell())):
            if isinstance(chunk, str):
                raise create_field_error("photo", "must be opened in binary mode, not text mode")
            content.write(chunk)
            self._check_size(content.tell())
        return content.getvalue()

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            message = f"the photo is {size:,} bytes; the limit is {self.max_bytes:,}"
            raise TinctError(Reason.PHOTO_TOO_LARGE, message, {"size": str(size), "limit": str(self.max_bytes)})


def load_recipe(source: RecipeSource | None) -> look_pb2.Recipe | None:
    """Return the recipe in `source`, or None if `source` is None."""
    if source is None:
        return None
    if isinstance(source, Mapping):
        return recipe_json.convert_mapping(source)
    if isinstance(source, str | bytes | bytearray | memoryview):
        return recipe_json.parse_recipe(source if isinstance(source, str) else bytes(source))
    try:
        if isinstance(source, os.PathLike):
            return recipe_json.parse_recipe(Path(source).read_bytes())
        if hasattr(source, "read"):
            return recipe_json.parse_recipe(source.read())
    except (OSError, ValueError) as error:
        raise create_field_error("recipe", f"{source!s} cannot be read: {_describe_read_error(error)}") from error
    raise create_field_error(
        "recipe", f"must be JSON text, a dict, a path or a file object, not {type(source).__name__}"
    )


def _describe_read_error(error: OSError | ValueError) -> str:
    return getattr(error, "strerror", None) or str(error)
