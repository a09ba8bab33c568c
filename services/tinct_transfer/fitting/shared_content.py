"""Colour pairs from the content that two photos share, whatever their grades, sizes and framing."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tinct.photo import Photo, shrink_photo
from tinct.runtime.array_types import Doubles, Flags, Floats, f32
from tinct_transfer.fitting.table_fit import ColourPairs

WORKING_EDGE_PX = 512
MIN_EDGE_PX = 16  # a narrower image has no structure to compare
MAX_ASPECT_ERROR_PX = 1.5  # resizing rounds each side of a photo
DETAIL_SIGMA_PX, BACKGROUND_WIDTH_PX, CONTRAST_WIDTH_PX = 1.0, 11, 21
CONTRAST_FLOOR_RATIO, MIN_CONTRAST_FLOOR = 0.3, 0.5  # of the image's RMS detail, and in 8-bit levels: hides noise
STRUCTURE_SCALE = 45  # 8-bit levels per unit of structure, for OpenCV's detector and tracker

KEYPOINT_COUNT, MIN_INLIER_COUNT = 900, 10
MAX_DISTANCE_RATIO = 0.85  # of the best match to the second best
MATCH_TOLERANCE_PX, TRACK_TOLERANCE_PX = 3.0, 1.0
MAX_SCALE_RATIO = 5.0
MIN_OVERLAP = 0.08  # of the source's area

# Correlations of structure. Two people photographed in one pose against one backdrop stay below the lower value.
EXACT_CORRELATION, MIN_CORRELATION = 0.9, 0.62
AGREEMENT_RANGE = 0.5, 0.8  # the local similarity of structure over which a pixel's weight fades in
FLAT_ENERGY = 0.15  # the squared structure below which two regions agree because both are flat
EDGE_GRADIENT = 5.0  # in 8-bit levels a pixel; resampling and chroma subsampling mix the colours at a steeper edge
MIN_EDGE_WEIGHT = 0.03  # small objects have only edge pixels
MAX_PAIR_COUNT = 20_000


@dataclass(frozen=True)
class MatchImage:
    """A photo at up to `WORKING_EDGE_PX`, with the features that align it to another."""

    pixels: NDArray[np.uint8]  # (h, w, 4)

    @classmethod
    def from_photo(cls, photo: Photo) -> MatchImage:
        """Return the reduced copy of `photo`."""
        return cls(shrink_photo(photo, WORKING_EDGE_PX).pixels)

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @functools.cached_property
    def structure(self) -> Floats:
        """The detail divided by its local contrast, (h, w), which a grade leaves nearly unchanged."""
        grey = cv2.cvtColor(self.pixels, cv2.COLOR_RGBA2GRAY).astype(f32)
        detail = cv2.GaussianBlur(grey, (5, 5), DETAIL_SIGMA_PX) - _average_locally(grey, BACKGROUND_WIDTH_PX)
        energy = _average_locally(detail * detail, CONTRAST_WIDTH_PX)
        floor = max(CONTRAST_FLOOR_RATIO**2 * float(energy.mean()), MIN_CONTRAST_FLOOR**2)
        return np.asarray(detail / np.sqrt(np.abs(energy) + f32(floor)), f32)

    @functools.cached_property
    def structure_bytes(self) -> NDArray[np.uint8]:
        """`structure` as an 8-bit image."""
        return (128 + STRUCTURE_SCALE * self.structure).clip(0, 255).astype(np.uint8)

    @functools.cached_property
    def keypoints(self) -> tuple[Floats, NDArray[np.uint8]]:
        """The positions, (n, 2), and the descriptors, (n, 32), of ORB keypoints."""
        detector = cv2.ORB.create(KEYPOINT_COUNT, edgeThreshold=16, scoreType=cv2.ORB_FAST_SCORE)
        keypoints, descriptors = detector.detectAndCompute(self.structure_bytes, None)
        return np.array([keypoint.pt for keypoint in keypoints], f32), np.asarray(descriptors)


def find_shared_colours(source: MatchImage, target: MatchImage) -> ColourPairs | None:
    """Return the colours of the same points in both images, or None if they share no content."""
    if min(*source.size, *target.size) < MIN_EDGE_PX:
        return None
    best, best_correlation = None, MIN_CORRELATION
    for estimate_homography in _align_frames, _align_keypoints:
        if best_correlation < EXACT_CORRELATION and (homography := estimate_homography(source, target)) is not None:
            overlap = _Overlap.from_homography(source, target, homography)
            if overlap.is_valid.mean() >= MIN_OVERLAP and (correlation := overlap.correlate()) > best_correlation:
                best, best_correlation = overlap, correlation
    return best.sample_colours(best.measure_agreement()) if best else None


def pair_whole_frames(source: MatchImage, target: MatchImage) -> ColourPairs | None:
    """Return the colours at equal positions, without comparing content, or None if the aspect ratios differ."""
    if (homography := _align_frames(source, target)) is None:
        return None
    overlap = _Overlap.from_homography(source, target, homography)
    return overlap.sample_colours(np.ones(overlap.is_valid.shape, f32))


def _average_locally(image: NDArray[np.generic], width_px: int) -> Floats:
    return np.asarray(cv2.blur(np.asarray(image, f32), (width_px, width_px)), f32)


def _create_resize_matrix(old_size: tuple[int, int], new_size: tuple[int, int]) -> Doubles:
    """Return the homography between the pixel centres of an image before and after resizing."""
    x, y = new_size[0] / old_size[0], new_size[1] / old_size[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _align_frames(source: MatchImage, target: MatchImage) -> Doubles | None:
    """Return the homography that maps the whole source to the whole target, if their aspect ratios are equal."""
    (width, height), (other_width, other_height) = sorted([source.size, target.size])
    scale = max(width, height) / max(other_width, other_height)
    if max(abs(other_width * scale - width), abs(other_height * scale - height)) > MAX_ASPECT_ERROR_PX:
        return None
    return _create_resize_matrix(source.size, target.size)


def _align_keypoints(source: MatchImage, target: MatchImage) -> Doubles | None:
    """Return the homography from source to target that matched keypoints support, refined by tracking them."""
    (source_points, source_descriptors), (target_points, target_descriptors) = source.keypoints, target.keypoints
    if min(len(source_points), len(target_points)) < MIN_INLIER_COUNT:
        return None
    candidates = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(source_descriptors, target_descriptors, k=2)
    matches = {
        best.trainIdx: best.queryIdx
        for best, second in candidates
        if best.distance < MAX_DISTANCE_RATIO * second.distance
    }
    points = source_points[list(matches.values())]
    homography = _estimate_homography(points, target_points[list(matches)], MATCH_TOLERANCE_PX)
    if homography is None:
        return None
    warped = cv2.warpPerspective(target.structure_bytes, homography, source.size, flags=_WARP_FLAGS, borderValue=128)
    tracked, is_found, _ = cv2.calcOpticalFlowPyrLK(
        source.structure_bytes, warped, points, points.copy(), winSize=(15, 15), maxLevel=1
    )
    is_tracked = is_found.ravel() > 0
    refinement = _estimate_homography(points[is_tracked], np.asarray(tracked, f32)[is_tracked], TRACK_TOLERANCE_PX)
    return homography if refinement is None else homography @ refinement


def _estimate_homography(points: Floats, target_points: Floats, tolerance_px: float) -> Doubles | None:
    if len(points) < MIN_INLIER_COUNT:
        return None
    homography, is_inlier = cv2.findHomography(points, target_points, cv2.USAC_MAGSAC, tolerance_px, maxIters=1500)
    if homography is None or is_inlier.sum() < MIN_INLIER_COUNT:
        return None
    is_plausible = MAX_SCALE_RATIO**-2 < np.linalg.det(homography[:2, :2]) < MAX_SCALE_RATIO**2
    return np.asarray(homography, np.float64) if is_plausible else None


_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True)
class _Overlap:
    """Both images in the source's frame, at the lower of their resolutions."""

    source: MatchImage
    target: MatchImage
    is_valid: Flags  # (h, w) where both are opaque and the target is defined

    @classmethod
    def from_homography(cls, source: MatchImage, target: MatchImage, homography: Doubles) -> _Overlap:
        scale = float(np.sqrt(abs(np.linalg.det(homography[:2, :2])))) / abs(homography[2, 2])
        reduced_source, reduced_target = _reduce_image(source, scale), _reduce_image(target, 1 / scale)
        homography = (
            _create_resize_matrix(target.size, reduced_target.size)
            @ homography
            @ _create_resize_matrix(reduced_source.size, source.size)
        )
        warp = functools.partial(cv2.warpPerspective, M=homography, dsize=reduced_source.size, flags=_WARP_FLAGS)
        warped = MatchImage(np.asarray(warp(reduced_target.pixels, borderMode=cv2.BORDER_REPLICATE), np.uint8))
        is_valid = (warp(reduced_target.pixels[..., 3]) > 128) & (reduced_source.pixels[..., 3] > 128)
        return cls(reduced_source, warped, is_valid)

    def correlate(self) -> float:
        """Return the correlation of the two structures over the valid pixels."""
        first, second = self.source.structure[self.is_valid], self.target.structure[self.is_valid]
        return float((first * second).sum() / np.sqrt(np.square(first).sum() * np.square(second).sum() + 1))

    def measure_agreement(self) -> Floats:
        """Return weights, (h, w) in 0..1, that are 0 where an object has moved or is in only one image."""
        first, second = self.source.structure, self.target.structure
        similarity = (_average_locally(2 * first * second, CONTRAST_WIDTH_PX) + FLAT_ENERGY) / (
            _average_locally(first * first + second * second, CONTRAST_WIDTH_PX) + FLAT_ENERGY
        )
        low, high = AGREEMENT_RANGE
        return np.asarray(((similarity - low) / (high - low)).clip(0, 1), f32)

    def sample_colours(self, weights: Floats) -> ColourPairs | None:
        """Return up to `MAX_PAIR_COUNT` evenly spread pairs among the valid pixels with nonzero `weights`."""
        indices = np.flatnonzero(self.is_valid & (weights > 0))
        if not len(indices):
            return None
        indices = indices[np.linspace(0, len(indices) - 1, min(len(indices), MAX_PAIR_COUNT)).astype(np.intp)]

        def sample_image(image: NDArray[np.generic]) -> Floats:
            return image.reshape(-1, 4).take(indices, axis=0)[:, :3].T.astype(f32, order="C")

        ranges = cv2.morphologyEx(self.source.pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        gradients = sample_image(ranges).max(axis=0) / 2
        edge_weights = np.maximum(1 / (1 + np.square(gradients / EDGE_GRADIENT)), MIN_EDGE_WEIGHT)
        source, target = (sample_image(cv2.blur(image.pixels, (3, 3))) for image in (self.source, self.target))
        return ColourPairs(source / f32(255), target / f32(255), np.asarray(weights.take(indices) * edge_weights, f32))


def _reduce_image(image: MatchImage, scale: float) -> MatchImage:
    """Return `image` reduced by `scale`, or itself if that would not make it noticeably smaller."""
    if scale > 0.9:
        return image
    size = max(1, round(image.size[0] * scale)), max(1, round(image.size[1] * scale))
    return MatchImage(np.asarray(cv2.resize(image.pixels, size, interpolation=cv2.INTER_AREA), np.uint8))
