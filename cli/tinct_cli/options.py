"""The arguments and options that the photo commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

FormatName = Literal["jpeg", "png", "webp", "avif", "heic", "tiff"]

Photos = Annotated[list[Path], Argument(metavar="PHOTO", help="Photo files or directories.")]
FileOrDirectory = Annotated[
    Path,
    Option("--output", "-o", metavar="FILE_OR_DIR", help="A directory, or a file whose extension sets the format."),
]
Method = Annotated[
    Literal["natural", "paper"], Option(help="natural protects tones and skin; paper is the published algorithm.")
]
Correct = Annotated[bool, Option(help="Correct white balance, exposure and haze before the style.")]
Strength = Annotated[float, Option(metavar="S", help="From 0 (the input) to 1 (the full result).")]
Format = Annotated[FormatName | None, Option(help="By default JPEG; with transparency PNG, or WebP for a lossy input.")]
Quality = Annotated[int, Option(metavar="Q", help="Quality of the lossy formats, 1 to 100.")]
MaxEdge = Annotated[int, Option(metavar="PX", help="Longest edge of each result; 0 keeps the input's size.")]
ColourSpace = Annotated[
    Literal["source", "srgb"],
    Option(help="source keeps the input's gamut, bit depth and HDR gain map; srgb gives 8-bit sRGB."),
]
Metadata = Annotated[
    Literal["credits", "descriptive", "all"],
    Option(help="descriptive adds the date, resolution and captions to the credits; all also keeps the location."),
]
Tags = Annotated[
    list[str] | None, Option("--tag", metavar="TAG", help="Only styles with this tag. Repeatable; all must match.")
]
Json = Annotated[bool, Option("--json", help="Print machine-readable JSON.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files that are not unchanged results of Tinct, except inputs.")
]
Server = Annotated[str | None, Option(metavar="HOST:PORT", help="Use this gateway instead of in-process services.")]
Catalog = Annotated[Path | None, Option(metavar="PATH", help="A catalog to use instead of the default catalog.")]
