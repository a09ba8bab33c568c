"""Face PSNR against graded references, for both methods and several collection sizes."""

import dataclasses
from collections import defaultdict

import cv2
import numpy as np
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from benchmarks.portrait_grades import GRADES, apply_grade, get_grade_name
from tinct import photo
from tinct.rpc.call_context import CallContext
from tinct_portrait import pipeline
from tinct_portrait.collection import builder
from tinct_portrait.face.aligned_face import ALIGNED_STEP, AlignedFace
from tinct_portrait.face.landmarks import locate_landmarks
from tinct_portrait.face.subject_detection import find_faces
from tinct_portrait.imaging.geometry import ImagePyramid, get_frame_size

EXEMPLAR_COUNT = 54
SMALLER_COUNTS = (4, 1)


class BenchmarkPortrait:
    """One photo, by default at half size, with its detected and aligned face."""

    def __init__(self, path, max_edge=660):
        self.photo = photo.read_photo(path.read_bytes(), max_edge=max_edge)
        self.pyramid = ImagePyramid(self.photo)
        self.subject = max(find_faces(self.pyramid), key=lambda face: face.width_px)
        self.aligned_face = AlignedFace.from_landmarks(
            self.pyramid, locate_landmarks(self.pyramid, self.subject.mesh_landmarks, "dlib")
        )

    def render_graded(self, grade):
        return apply_grade(
            self.photo.pixels[..., :3], grade, self.subject.mesh_landmarks.mean(axis=0), self.subject.width_px
        )

    def sample_aligned(self, pixels):
        """Return `pixels`, a version of this photo, on the grid of `aligned_face`, as RGB from 0 to 1."""
        rgba = cv2.cvtColor(np.ascontiguousarray(pixels[..., :3]), cv2.COLOR_RGB2RGBA)
        pyramid = ImagePyramid(dataclasses.replace(self.photo, pixels=rgba))
        return pyramid.sample_view(self.aligned_face.transform, get_frame_size(ALIGNED_STEP))[..., :3] / 255

    def render_restyled(self, collection, pixels=None, **options):
        """Return the aligned result for this photo, or for `pixels` (h, w, 4), another version of it."""
        input_photo = dataclasses.replace(self.photo, pixels=(self.photo.pixels if pixels is None else pixels).copy())
        options = pipeline.PortraitOptions(**options)
        pyramid = ImagePyramid(input_photo)
        plan = pipeline.plan_portrait(pyramid, self.subject, [self.subject], collection, options, CallContext())
        return self.sample_aligned(pipeline.render_portrait(input_photo, plan, options, 0, 1.0).pixels)


def render_variants(portrait, collections):
    """Return the result of each method and collection size for `portrait`, by name."""
    return {
        "ungraded input": portrait.sample_aligned(portrait.photo.pixels),
        "paper": portrait.render_restyled(collections[EXEMPLAR_COUNT], use_paper_method=True),
        "natural": portrait.render_restyled(collections[EXEMPLAR_COUNT]),
        **{f"natural from {count}": portrait.render_restyled(collections[count]) for count in SMALLER_COUNTS},
    }


def measure_fidelity(london_paths, temporary_directory, write_contact_sheet):
    """Print the PSNR table and write a contact sheet for each grade. Every fifth photo is an input."""
    portraits = [BenchmarkPortrait(path) for path in london_paths]
    inputs, exemplars = portraits[::5], [portrait for i, portrait in enumerate(portraits) if i % 5][:EXEMPLAR_COUNT]
    scores = defaultdict(lambda: defaultdict(list))
    for grade in GRADES:
        paths, sheet_images = [temporary_directory / f"{i}.jpg" for i in range(len(exemplars))], []
        for path, exemplar in zip(paths, exemplars, strict=True):
            pixels = exemplar.render_graded(grade)
            Image.fromarray(pixels).save(path, quality=95)
        collections = {
            count: builder.build_collection(paths[:count], temporary_directory / f"{count}.collection", lambda *_: None)
            for count in (EXEMPLAR_COUNT, *SMALLER_COUNTS)
        }
        for portrait in inputs:
            reference, face_mask = (
                portrait.sample_aligned(portrait.render_graded(grade)),
                portrait.aligned_face.draw_hull_mask(portrait.aligned_face.landmarks) > 0,
            )
            results = render_variants(portrait, collections)
            for name, result in results.items():
                scores[name][grade].append(
                    peak_signal_noise_ratio(reference[face_mask], result[face_mask].astype(float), data_range=1)
                )
            sheet_images += [(image * 255).astype(np.uint8) for image in (*list(results.values())[:3], reference)]
        write_contact_sheet(get_grade_name(grade), sheet_images, 8)

    print(
        f"Face PSNR in dB, {len(inputs)} people; the grades are {', '.join(get_grade_name(grade) for grade in GRADES)}"
    )
    for name, by_grade in scores.items():
        means = [np.mean(values) for values in by_grade.values()]
        print(f"  {name:36}{''.join(f'{mean:7.2f}' for mean in means)}   mean {np.mean(means):.2f}")
