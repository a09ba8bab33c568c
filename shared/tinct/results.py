"""The result types of the client."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class EncodedImage:
    """An encoded, upright image."""

    image: bytes = field(repr=False)
    format: str  # "jpeg", "png", "webp", "avif", "heic" or "tiff"
    width: int
    height: int
    tracks: Mapping[str, str]  # "stable" or "canary", for each service that handled the call


@dataclass(frozen=True)
class Look(EncodedImage):
    """A photo rendered in one style."""

    recipe: str = field(repr=False)  # JSON text, for `apply` and `lut`
    style_id: str  # empty, like the name, for a look from a reference photo or a recipe
    name: str
    tags: tuple[str, ...]
    catalog_version: str
    degraded: bool  # the style is a popular one, because the photo's content could not be analysed


@dataclass(frozen=True)
class AlbumPlan:
    """The styles of an album and the colours that its photos are corrected towards."""

    style_ids: tuple[str, ...]
    degraded: bool  # as in `Look`
    data: bytes = field(repr=False)  # a serialised tinct.v1.AlbumPlan


@dataclass(frozen=True)
class AlbumLook:
    """One style on every photo of an album."""

    style_id: str
    name: str
    tags: tuple[str, ...]
    previews: list[Look] = field(repr=False)  # one for each photo, in order, with that photo's recipe
    plan: AlbumPlan = field(repr=False)  # adds further photos to the album


@dataclass(frozen=True)
class Portrait(EncodedImage):
    """A restyled portrait."""

    subject: tuple[int, int, int, int]  # left, top, width and height of the face in the upright input
    matte_confidence: float  # from 0 to 1; a low value means that the cut-out may have a visible error
    explanation: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Style:
    """A catalog style."""

    id: str
    name: str
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Collection:
    """A set of studio portraits in one style."""

    name: str
    exemplar_count: int
    monochrome: bool
