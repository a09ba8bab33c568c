"""Everything that is measured on a face before it is graded or becomes an exemplar."""

from dataclasses import dataclass

import numpy as np

from tinct.runtime.array_types import Doubles, Floats
from tinct_portrait.face.aligned_face import ALIGNED_STEP, AlignedFace
from tinct_portrait.face.eyes import Eye, locate_eyes
from tinct_portrait.face.skin_mask import SkinModel, estimate_skin
from tinct_portrait.face.surface_normals import estimate_normals
from tinct_portrait.imaging.geometry import ImagePyramid, get_scale_factor, make_scaling, transform_points


@dataclass(frozen=True)
class FaceAnalysis:
    """An aligned face with its silhouette, shape, skin and eyes."""

    aligned_face: AlignedFace
    person_mask: Floats  # (h, w) from 0 to 1
    normals: Floats  # (3, rows, columns) at `MAP_STEP`
    skin: SkinModel
    eyes: list[Eye]

    @property
    def sclera_lightness(self) -> float:
        """The mean L of both scleras, from 0 to 1."""
        return float(np.mean([eye.sclera_lightness for eye in self.eyes]))

    @property
    def sclera_chroma(self) -> Floats:
        """The mean relative a and b of both scleras."""
        return (self.eyes[0].sclera_chroma + self.eyes[1].sclera_chroma) / np.float32(2)


def analyse_face(
    pyramid: ImagePyramid, aligned_face: AlignedFace, mesh_vertices: Doubles, person_mask: Floats
) -> FaceAnalysis:
    """Analyse `aligned_face`. `mesh_vertices` (468, 3) is its face mesh in photo pixels."""
    to_frame = make_scaling(ALIGNED_STEP) @ aligned_face.transform
    vertices = np.column_stack(
        [transform_points(mesh_vertices[:, :2], to_frame), mesh_vertices[:, 2] * get_scale_factor(to_frame)]
    )
    return FaceAnalysis(
        aligned_face,
        person_mask,
        estimate_normals(aligned_face, vertices, person_mask),
        estimate_skin(aligned_face, person_mask),
        locate_eyes(pyramid, to_frame, vertices),
    )
