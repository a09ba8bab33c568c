"""The result of matting."""

from dataclasses import dataclass

from tinct.runtime.array_types import Floats
from tinct_portrait.face.aligned_face import ALIGNED_STEP, AlignedFace
from tinct_portrait.imaging.filters import to_float32
from tinct_portrait.imaging.geometry import Transform, get_frame_size, invert_transform, warp_image


@dataclass(frozen=True)
class Matte:
    """The alpha of everyone in a photo, in a form that can be evaluated at any resolution. Colours are sRGB, 0 to 1.

    `foreground` and `background` cover the same area as `alpha`, and are the inputs of `unmix_foreground`.
    """

    transform: Transform  # from the photo to `alpha` and `alpha_coefficients`
    alpha: Floats  # (h, w) from 0 to 1
    alpha_coefficients: Floats  # (h, w, 4): a photo pixel's alpha is the dot product with (r, g, b, 1)
    foreground: Floats  # (h / 2, w / 2, 4): the person's local colour, and the weight of edge despill from 0 to 1
    background: Floats  # (h / 2, w / 2, 4): the background's local colour, and the weight of hair despill from 0 to 1
    confidence: float  # from 0 to 1; a score for ranking, not a calibrated probability

    def sample_person_mask(self, aligned_face: AlignedFace) -> Floats:
        """Return `alpha` on the grid of `aligned_face`, times its visibility: (h, w) from 0 to 1."""
        to_aligned_face = aligned_face.transform @ invert_transform(self.transform)
        return (
            to_float32(warp_image(self.alpha, to_aligned_face, get_frame_size(ALIGNED_STEP))) * aligned_face.visibility
        )
