"""A collection in memory: a style, a backdrop and optional exemplars."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tinct.runtime.array_types import Floats
from tinct_portrait.alignment.dense_sift import Descriptors
from tinct_portrait.alignment.patch_mrf import GreyImage
from tinct_portrait.grading.collection_style import CollectionStyle
from tinct_portrait.grading.exemplar_maps import PackedMaps


@dataclass(frozen=True)
class ExemplarSet:
    """Preprocessed exemplars. The first axis of each plural attribute indexes them."""

    descriptors: list[Descriptors]  # one array for each SIFT scale
    packed_maps: PackedMaps
    thumbnails: GreyImage
    landmarks: Floats
    names: NDArray[np.str_]
    sift_basis: Floats


@dataclass(frozen=True)
class Collection:
    """A style that was measured from `exemplars`, or an authored one that has none."""

    style: CollectionStyle
    backdrop: Floats  # (BACKDROP_EDGE, BACKDROP_EDGE, 3) in sRGB from 0 to 1
    face_position: Floats  # (2,): where a face belongs on the backdrop, as fractions of its width and height
    exemplars: ExemplarSet | None = None

    @property
    def exemplar_count(self) -> int:
        """The number of exemplars, which is 0 for an authored style."""
        return len(self.exemplars.names) if self.exemplars else 0
