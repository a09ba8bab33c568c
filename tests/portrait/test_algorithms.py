"""Each algorithm against a known result or a brute-force reference."""

import itertools

import cv2
import numpy as np
import pytest
from scipy import ndimage

from tests.support.portrait_images import STUDIO_DIRECTORY
from tinct import photo
from tinct_portrait.alignment import dense_sift, patch_mrf, sift_flow
from tinct_portrait.alignment.correspondence import HEAD_REGION, WARP_STEP, compute_landmark_warps
from tinct_portrait.face.aligned_face import AlignedFace
from tinct_portrait.face.landmarks import locate_landmarks
from tinct_portrait.face.subject_detection import find_faces
from tinct_portrait.grading.laplacian_stack import LaplacianStack
from tinct_portrait.imaging.filters import blur_image, fit_guided_filter, resize_image
from tinct_portrait.imaging.geometry import ImagePyramid
from tinct_portrait.matting.closed_form import solve_alpha


@pytest.fixture(scope="module")
def detection():
    pyramid = ImagePyramid(photo.read_photo((STUDIO_DIRECTORY / "hopper.jpg").read_bytes()))
    return pyramid, find_faces(pyramid)[0].mesh_landmarks


@pytest.fixture(scope="module")
def aligned_face(detection):
    return AlignedFace.from_landmarks(detection[0], locate_landmarks(*detection, "dlib"))


def test_sift_flow_known_warp_has_subpixel_error(aligned_face):
    y, x = np.mgrid[:640, :480].astype(np.float32)
    true_flow = np.dstack([9 * np.sin(y / 55) + 3, 8 * np.cos(x / 45 + y / 140)])  # in frame pixels
    warped = cv2.remap(aligned_face.lab[0], np.dstack([x, y]) + true_flow / 2, None, cv2.INTER_CUBIC)
    exemplar_scales, input_scales = (
        dense_sift.build_head_scales(aligned_face.lab[0]),
        dense_sift.build_head_scales(0.7 * warped + 0.1),
    )
    basis = dense_sift.fit_basis([exemplar_scales])
    nodes = [dense_sift.compute_descriptors(image, basis, spacing=dense_sift.NODE_SPACING) for image in input_scales]
    expected = resize_image(true_flow, (120, 160))[HEAD_REGION]

    actual = sift_flow.compute_sift_flow(
        nodes, [dense_sift.compute_descriptors(image, basis) for image in exemplar_scales], np.zeros_like(expected)
    )

    is_face = aligned_face.draw_hull_mask(aligned_face.landmarks, step=8)[HEAD_REGION] > 0
    assert np.linalg.norm(expected, axis=2)[is_face].mean() > 7
    assert np.linalg.norm(actual - expected, axis=2)[is_face].mean() < 1


@pytest.mark.parametrize("shape", [(1, 4), (4, 1)])
def test_min_marginals_on_chain_match_brute_force(shape):
    rng = np.random.default_rng(1)
    cost, centre = rng.uniform(0, 400, (4, 9)), rng.uniform(-2, 2, (4, 2))
    expected_marginals = np.full((4, 9), np.inf)
    for labels in itertools.product(range(9), repeat=4):
        displacements = centre + [(label % 3, label // 3) for label in labels]
        smoothness = np.minimum(
            sift_flow.SMOOTHNESS_WEIGHT * abs(np.diff(displacements, axis=0)), sift_flow.MAX_SMOOTHNESS_COST
        ).sum()
        expected_marginals[range(4), labels] = np.minimum(
            expected_marginals[range(4), labels], cost[range(4), labels].sum() + smoothness
        )

    def reshape_to_grid(values):
        return np.ascontiguousarray(values.reshape(*shape, -1).transpose(0, 2, 1), np.float32)

    actual = (
        sift_flow.compute_min_marginals(reshape_to_grid(cost), reshape_to_grid(centre), 3)
        .transpose(0, 2, 1)
        .reshape(4, 9)
    )

    np.testing.assert_allclose(
        actual - actual.min(axis=1, keepdims=True), expected_marginals - expected_marginals.min(), atol=0.01
    )


@pytest.mark.parametrize("shape", [(1, 5), (5, 1)])
def test_patch_marginals_on_chain_match_brute_force(shape):
    rng = np.random.default_rng(2)
    likelihood, pairs = rng.random((5, 3), np.float32), rng.random((5, 3, 3), np.float32)
    expected = np.zeros((5, 3))
    for labels in itertools.product(range(3), repeat=5):
        expected[range(5), labels] += (
            likelihood[range(5), labels].prod() * pairs[range(4), labels[:-1], labels[1:]].prod()
        )

    table = pairs.reshape(*shape, 3, 3)
    actual = patch_mrf.compute_marginals(likelihood.reshape(*shape, 3), table, table)

    np.testing.assert_allclose(actual.reshape(5, 3), expected / expected.sum(axis=1, keepdims=True), atol=1e-5)


def test_select_patches_chooses_locally_matching_exemplar():
    rng = np.random.default_rng(3)
    input_thumbnail, *exemplars = rng.integers(0, 256, (4, 320, 240), np.uint8)
    exemplars[2][:160], exemplars[0][160:] = input_thumbnail[:160], input_thumbnail[160:]
    zero_flow = np.zeros((3, 160, 120, 2), np.float32)

    beliefs = patch_mrf.select_patches(
        input_thumbnail, np.ones((640, 480), np.float32), np.array(exemplars), zero_flow, sigma_c=1.0
    )

    assert (beliefs.get_best_exemplars()[:30] == 2).all()
    assert (beliefs.get_best_exemplars()[33:] == 0).all()


def test_landmark_warp_maps_landmarks_to_targets(aligned_face):
    points = aligned_face.landmarks
    target = (points - (480, 640)) * (1.15, 0.9) + (480, 640) + 12 * np.sin(points[:, ::-1] / 90)

    (warp,) = compute_landmark_warps(points, target[None].astype(np.float32))

    sample_coordinates = (points / WARP_STEP - 0.5).T[::-1]
    warped_points = points + np.column_stack(
        [ndimage.map_coordinates(warp[..., i], sample_coordinates, order=1) for i in (0, 1)]
    )
    assert np.linalg.norm(warped_points - target, axis=1).max() < 1.5


def test_mediapipe_landmarks_approximate_dlib_landmarks(detection):
    distances = np.linalg.norm(locate_landmarks(*detection, "dlib") - locate_landmarks(*detection, "mediapipe"), axis=1)
    eye_distance = np.linalg.norm(detection[1][36:42].mean(axis=0) - detection[1][42:48].mean(axis=0))
    assert 0 < np.median(distances) < 0.07 * eye_distance
    assert distances[27:].max() < 0.15 * eye_distance


@pytest.mark.parametrize("sigma", [1, 4, 16, 32])
def test_blur_image_matches_scipy_gaussian_filter(aligned_face, sigma):
    expected = ndimage.gaussian_filter(aligned_face.lab[0], sigma, mode="nearest")
    assert abs(blur_image(aligned_face.lab[0], sigma) - expected)[64:-64, 64:-64].max() < 0.012


def test_laplacian_stack_reconstructs_input_and_ignores_background(aligned_face):
    person_mask = aligned_face.draw_hull_mask(aligned_face.landmarks)
    stack, other_stack = (
        LaplacianStack.from_plane(aligned_face.lab[0], person_mask),
        LaplacianStack.from_plane(np.where(person_mask, aligned_face.lab[0], 1), person_mask),
    )
    np.testing.assert_allclose(sum(stack.bands) + stack.residual, aligned_face.lab[0], atol=1e-5)
    assert abs(stack.residual - other_stack.residual)[person_mask > 0].max() < 1e-3


def test_guided_filter_preserves_only_guidance_edges():
    guidance = np.tile(np.repeat(np.float32([0.2, 0.8]), 50), (100, 1))
    checkerboard = np.kron(np.indices((20, 20)).sum(axis=0) % 2 - 0.5, np.ones((5, 5))).astype(np.float32)
    slope, offset = fit_guided_filter(
        guidance, 0.5 * guidance + 0.2 * checkerboard, np.ones_like(guidance), radius=15, epsilon=1e-4
    )
    assert abs(slope * guidance + offset - 0.5 * guidance).max() < 0.012


def test_solve_alpha_recovers_soft_edge_from_binary_estimate():
    y, x = np.mgrid[:40, :40]
    alpha = np.clip((x - 20 - 3 * np.sin(y / 3)) / 4 + 0.5, 0, 1)
    image = (alpha[..., None] * (0.8, 0.3, 0.1, 1) + (1 - alpha[..., None]) * (0.1, 0.5, 0.9, 1)).astype(np.float32)
    actual = solve_alpha(image, np.float32(x > 20), abs(x - 20) < 7, data_weight=1e-4, sweep_count=200)
    # the initial error reaches 1, and the padding fixes it at the top and bottom rows
    assert abs(actual - alpha)[10:-10].max() < 0.05
