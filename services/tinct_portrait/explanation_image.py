"""The explanation image of a portrait, which shows the alignment and the exemplar of each patch."""

from typing import cast

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tinct.runtime.array_types import Pixels
from tinct_portrait.alignment import patch_mrf
from tinct_portrait.collection.types import ExemplarSet
from tinct_portrait.face.aligned_face import ALIGNED_STEP
from tinct_portrait.imaging.geometry import ImagePyramid, get_frame_size
from tinct_portrait.pipeline import ExemplarMatch, PortraitPlan

PANEL_SIZE = get_frame_size(ALIGNED_STEP)
THUMBNAIL_SIZE = (160, 213)
CAPTION_HEIGHT = 26  # in pixels
PANEL_TITLES = (
    "Landmarks and matte",
    "Mean of the aligned exemplars",
    "Each patch from its exemplar",
    "Exemplar of each patch",
)


def _generate_palette(colour_count: int) -> Pixels:
    """Return RGB colours (colour_count, 3) whose hues advance by the golden ratio, so that neighbours differ."""
    hues = np.arange(colour_count) * 0.618 % 1 * 180
    hsv = np.column_stack([hues, np.resize([220, 130, 255], colour_count), np.resize([255, 255, 170], colour_count)])
    return cast(Pixels, cv2.cvtColor(hsv.astype(np.uint8)[None], cv2.COLOR_HSV2RGB)[0])


def draw_explanation(pyramid: ImagePyramid, plan: PortraitPlan, match: ExemplarMatch, exemplars: ExemplarSet) -> Pixels:
    """Return an RGBA image of the panels in `PANEL_TITLES`, above a row of the most used exemplars."""
    photo = pyramid.sample_view(plan.aligned_face.transform, PANEL_SIZE, border_value=0)[..., :3]
    person_mask = plan.person_mask[..., None]
    warped_thumbnails = np.array(
        list(map(patch_mrf.warp_thumbnail, exemplars.thumbnails, match.flow_fields, strict=True))
    )
    patch_labels = np.pad(
        match.patch_beliefs.get_best_exemplars().repeat(patch_mrf.CELL_EDGE, 0).repeat(patch_mrf.CELL_EDGE, 1),
        (2, 3),
        "edge",
    )
    labels = patch_labels.repeat(2, 0).repeat(2, 1)
    area_fractions = np.bincount(labels.ravel(), plan.person_mask.ravel(), len(exemplars.names)) / max(
        float(plan.person_mask.sum()), 1
    )
    ranking = np.argsort(-area_fractions)
    colours = _generate_palette(len(exemplars.names))[np.argsort(ranking)]
    mosaic = np.take_along_axis(warped_thumbnails, patch_labels[None], axis=0)[0]
    panels = [
        photo * (0.25 + 0.75 * person_mask),
        cv2.resize(warped_thumbnails.mean(axis=0), PANEL_SIZE),
        cv2.resize(mosaic, PANEL_SIZE) * plan.person_mask,
        (0.55 * colours[labels] + 0.45 * photo.mean(axis=2, keepdims=True)) * person_mask,
    ]

    canvas = Image.new(
        "RGBA", (len(panels) * PANEL_SIZE[0], PANEL_SIZE[1] + THUMBNAIL_SIZE[1] + 2 * CAPTION_HEIGHT), "black"
    )
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
    for panel_index, (panel, title) in enumerate(zip(panels, PANEL_TITLES, strict=True)):
        canvas.paste(Image.fromarray(panel.astype(np.uint8)), (panel_index * PANEL_SIZE[0], CAPTION_HEIGHT))
        draw.text((panel_index * PANEL_SIZE[0] + 6, 5), title, "white", font)
    for x, y in plan.aligned_face.landmarks / ALIGNED_STEP + (0, CAPTION_HEIGHT):
        for panel_index in (0, 1):
            draw.circle((x + panel_index * PANEL_SIZE[0], y), 2, "lime")
    for panel_index, exemplar_index in enumerate(ranking[: canvas.width // THUMBNAIL_SIZE[0]]):
        left, top = panel_index * THUMBNAIL_SIZE[0], PANEL_SIZE[1] + CAPTION_HEIGHT
        canvas.paste(
            Image.fromarray(exemplars.thumbnails[exemplar_index]).resize(THUMBNAIL_SIZE), (left, top + CAPTION_HEIGHT)
        )
        draw.rectangle(
            (left, top, left + THUMBNAIL_SIZE[0], top + CAPTION_HEIGHT), tuple(colours[exemplar_index].tolist())
        )
        draw.text(
            (left + 6, top + 5),
            f"{area_fractions[exemplar_index]:.0%} {exemplars.names[exemplar_index]}"[:21],
            "black",
            font,
        )
    return np.array(canvas)
