"""Four synthetic studio grades, which produce both the exemplars and the references of the fidelity benchmark.

Each takes Lab (h, w, 3) with L from 0 to 100, and `x` and `y` (h, w) in face widths from the face's centre.
"""

import cv2
import numpy as np


def _blur_plane(plane, sigma):
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def _adjust_exposure(lab, stops):
    scale = 2 ** (stops / 3)
    return np.dstack([(lab[..., 0] + 16) * scale - 16, lab[..., 1] * scale, lab[..., 2] * scale])


def _extract_detail(lightness, face_width_px):
    return lightness - _blur_plane(lightness, face_width_px / 30)


def apply_side_lit_monochrome(lab, x, y, face_width_px):
    """Apply a hard key light from the left and strong local contrast, and remove the chroma."""
    lightness = lab[..., 0] * (0.92 - 0.3 * np.tanh(2.2 * x))
    return np.dstack([lightness + 0.6 * _extract_detail(lightness, face_width_px), 0 * x, 0 * x])


def apply_warm_butterfly(lab, x, y, face_width_px):
    """Apply a bright, soft light from above and a warm cast."""
    relit = _adjust_exposure(lab, 0.55 - 0.8 * np.tanh(1.3 * y) - 1.2 * np.minimum(x**2, 0.6))
    relit[..., 0] += 0.25 * _extract_detail(relit[..., 0], face_width_px)
    return relit * (1, 1.1, 1.1) + relit[..., :1] / 70 * (0, 2, 7)


def apply_cool_low_key(lab, x, y, face_width_px):
    """Apply a spotlight from the right, an S-curve, desaturation and a cool cast."""
    relit = _adjust_exposure(lab, -1.7 + 1.6 * np.exp(-((x - 0.25) ** 2 + (y + 0.1) ** 2) / 0.45))
    relit[..., 0] -= 5 * np.sin(relit[..., 0] / 100 * 2 * np.pi)
    relit[..., 0] += 0.35 * _extract_detail(relit[..., 0], face_width_px)
    return relit * (1, 0.6, 0.6) + (0, -1, -4)


def apply_toned_with_dark_hair(lab, x, y, face_width_px):
    """Apply a sepia tint, smooth the skin, and darken and sharpen hair, brows and beards."""
    lightness = lab[..., 0]
    skin_lightness = np.median(lightness[(abs(x) < 0.3) & (abs(y) < 0.1)])
    hair_mask = np.clip((0.8 - _blur_plane(lightness, face_width_px / 100) / skin_lightness) / 0.25, 0, 1)
    lightness = lightness * (1 - 0.3 * hair_mask) + (1.2 * hair_mask - 0.2) * _extract_detail(lightness, face_width_px)
    lightness *= 1.02 + 0.16 * np.tanh(1.5 * x - y)
    tone = np.sin(np.clip(lightness, 0, 100) / 100 * np.pi)
    return np.dstack([lightness, 5 * tone, 14 * tone])


GRADES = [apply_side_lit_monochrome, apply_warm_butterfly, apply_cool_low_key, apply_toned_with_dark_hair]


def get_grade_name(grade):
    return grade.__name__.removeprefix("apply_")


def apply_grade(pixels, grade, centre, face_width_px):
    """Return RGB `pixels` after `grade`, for a face at `centre` (x, y), in pixels."""
    y, x = np.mgrid[: pixels.shape[0], : pixels.shape[1]].astype(np.float32)
    lab = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lab = grade(lab, (x - centre[0]) / face_width_px, (y - centre[1]) / face_width_px, face_width_px).astype(np.float32)
    return (cv2.cvtColor(lab, cv2.COLOR_Lab2RGB).clip(0, 1) * 255).round().astype(np.uint8)
