"""Generate the portrait examples and their image in the docs: `python -m benchmarks.portrait_examples`."""

import io
from pathlib import Path

import numpy as np
from matplotlib import cbook
from PIL import Image
from skimage.color import lab2rgb, rgb2lab
from skimage.data import astronaut

import tinct_embedded
from tinct import photo
from tinct_portrait.face.subject_detection import find_faces
from tinct_portrait.imaging.filters import blur_image, to_float32
from tinct_portrait.imaging.geometry import ImagePyramid, invert_transform, warp_image
from tinct_portrait.matting.estimation import estimate_matte

EXAMPLES_DIRECTORY = Path("examples")
GAP_PX = 6


def simulate_studio_lighting(pixels: np.ndarray) -> np.ndarray:
    """Return RGB `pixels` with a soft key light from the upper left, on a slate backdrop with a radial gradient."""
    pyramid = ImagePyramid(
        photo.Photo(np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)]), False, pixels.shape[1::-1])
    )
    (subject,) = find_faces(pyramid)
    matte = estimate_matte(pyramid, subject, [subject])
    alpha = warp_image(matte.alpha, invert_transform(matte.transform), pyramid.size)[..., None]
    x, y = (
        (np.mgrid[: pyramid.size[0], : pyramid.size[1]].T - subject.mesh_landmarks.mean(axis=0)) / subject.width_px
    ).transpose(2, 0, 1)

    lab = rgb2lab(pixels)
    lab[..., 0] += 0.2 * (lab[..., 0] - blur_image(to_float32(lab[..., 0]), subject.width_px / 25))
    lab[..., 0] *= 1.04 + 0.13 * np.tanh(-1.6 * x - 0.4 * y)
    lab[..., 1:] *= 0.62
    glow = np.exp(-(x**2 + (y - 0.1) ** 2 * 0.7) / 1.3)
    backdrop = np.dstack([17 + 30 * glow, -1.5 - 1.5 * glow, -7 - 4 * glow])
    return (lab2rgb(np.clip(alpha * lab + (1 - alpha) * backdrop, (0, -99, -99), 99)) * 255).round().astype(np.uint8)


def main() -> None:
    hopper = np.asarray(Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    (EXAMPLES_DIRECTORY / "studio").mkdir(exist_ok=True)
    for name, pixels in ("hopper", hopper), ("hopper-mirrored", hopper[:, ::-1]):
        Image.fromarray(simulate_studio_lighting(np.ascontiguousarray(pixels))).save(
            EXAMPLES_DIRECTORY / f"studio/{name}.jpg", quality=90
        )
    before = Image.fromarray(astronaut()[:330, 84:364])
    before.save(EXAMPLES_DIRECTORY / "portrait.jpg", quality=95, subsampling=0)

    with tinct_embedded.connect() as client:
        names = "studio-light", "studio-dark", "studio-mono"
        results = [client.portrait(EXAMPLES_DIRECTORY / "portrait.jpg", name, format="png").image for name in names]
    strip = Image.new("RGB", (4 * before.width + 3 * GAP_PX, before.height), "white")
    for panel_index, image in enumerate([before, *(Image.open(io.BytesIO(result)) for result in results)]):
        strip.paste(image, (panel_index * (before.width + GAP_PX), 0))
    strip.save("docs/images/portrait.jpg", quality=92, subsampling=0)


if __name__ == "__main__":
    main()
