"""What a result keeps of its input, beyond 8-bit sRGB pixels and the credits."""

from dataclasses import dataclass
from typing import Literal, Self

from tinct.rpc import request_validation
from tinct.v1 import photo_pb2 as v1

type MetadataMode = Literal["credits", "descriptive", "all"]

_METADATA_MODES: dict[int, MetadataMode] = {
    v1.METADATA_CREDITS: "credits",
    v1.METADATA_DESCRIPTIVE: "descriptive",
    v1.METADATA_ALL: "all",
}
_HIGH_BIT_DEPTH_FORMATS = {v1.IMAGE_FORMAT_PNG, v1.IMAGE_FORMAT_TIFF, v1.IMAGE_FORMAT_AVIF, v1.IMAGE_FORMAT_HEIC}


@dataclass(frozen=True)
class Preservation:
    """The options of `read_photo` for a photo that will be encoded again. The default suits analysis."""

    keeps_colour: bool = False  # the gamut and profile, and what `output_format` can store of bit depth and gain map
    metadata_mode: MetadataMode = "credits"
    output_format: int = v1.IMAGE_FORMAT_UNSPECIFIED

    @classmethod
    def from_output(cls, output: v1.Output, *, is_preview: bool = False) -> Self:
        """Return what `output` asks for. `is_preview` selects the defaults of the calls that suggest looks."""
        colour_space = request_validation.get_enum_field(output, "colour_space")
        metadata = request_validation.get_enum_field(output, "metadata")
        return cls(
            keeps_colour=colour_space == v1.COLOUR_SPACE_SOURCE if colour_space else not is_preview,
            metadata_mode=_METADATA_MODES.get(metadata, "credits" if is_preview else "descriptive"),
            output_format=output.format,
        )

    @property
    def keeps_gain_map(self) -> bool:
        """Whether the result can have a gain map, which only JPEG stores."""
        return self.keeps_colour and self.output_format in {v1.IMAGE_FORMAT_UNSPECIFIED, v1.IMAGE_FORMAT_JPEG}

    def keeps_bit_depth(self, *, has_alpha: bool) -> bool:
        """Return whether the result can have over 8 bits. With `has_alpha`, the default format can be PNG."""
        return self.keeps_colour and (
            self.output_format in _HIGH_BIT_DEPTH_FORMATS if self.output_format else has_alpha
        )
