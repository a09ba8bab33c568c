"""Adaptation of SAM's mask to one photo, by self-training on the pixels where two networks agree.

SAM's mask is a linear classifier of its decoder's pixel features. At a reduced input size, that classifier leaves large
regions undecided although the features separate them, so a correction is fitted by regularised logistic regression.
"""

import numpy as np

from tinct.runtime.array_types import Flags, Floats, f32
from tinct_portrait.imaging.filters import to_float32
from tinct_portrait.matting.masks import compute_signed_distance

LOGIT_SCALE = 3.0  # calibrates SAM's logits, which at a reduced input size are about a third as large as they should be
LABEL_MARGIN = 1.5  # mask pixels; nearer to its boundary, the reference mask is too imprecise to be a label
# Both networks include shadows, but SAM only weakly, so a positive label needs this logit. In a mask that is weak
# everywhere, it needs this fraction of the median.
MIN_POSITIVE_LOGIT, MIN_POSITIVE_FRACTION = 1.0, 0.5
SAMPLE_STRIDE = 2  # adjacent pixels are redundant
L2_PENALTY = 1e-3  # of standardised features; a smaller one also fits the mislabelled pixels
NEWTON_STEP_COUNT = 4  # further steps do not move the boundary
STEP_LENGTHS = (1, 0.3, 0.1, 0)  # of the line search; full Newton steps can diverge
MIN_FEATURE_DEVIATION = 1e-4  # keeps a constant feature finite


def _combine_features(weights: Floats, features: Floats) -> Floats:
    """Return `weights` (k,) times `features` (k, n). A matrix product would wake the spinning threads of BLAS."""
    return to_float32(np.einsum("k,kn->n", weights, features))


def _fit_logistic_regression(samples: Floats, labels: Flags, offsets: Floats) -> Floats:
    """Return the weights, (k,), of `samples`, (k, n), that added to the logits `offsets` best predict `labels`."""
    signs = np.where(labels, f32(1), f32(-1))

    def compute_loss(weights: Floats) -> float:
        margins = signs * (offsets + _combine_features(weights, samples))
        return float(np.logaddexp(0, -margins).mean() + L2_PENALTY / 2 * weights @ weights)

    weights = np.zeros(len(samples), f32)
    for _ in range(NEWTON_STEP_COUNT):
        probability = (1 + np.tanh((offsets + _combine_features(weights, samples)) / 2)) / 2
        gradient = np.einsum("kn,n->k", samples, probability - labels) / len(labels) + L2_PENALTY * weights
        hessian = np.einsum("in,jn->ij", samples * (probability * (1 - probability)), samples) / len(labels)
        step = np.linalg.solve(hessian + L2_PENALTY * np.eye(len(weights)), gradient)
        weights = min((to_float32(weights - length * step) for length in STEP_LENGTHS), key=compute_loss)
    return weights


def adapt_logits(logits: Floats, features: Floats, reference_mask: Flags) -> Floats:
    """Return `logits`, (h, w), plus the linear function of `features`, (h, w, channels), that best fits the labels.

    A pixel is labelled where the sign of `logits` agrees with `reference_mask`. Without labels of both classes,
    `logits` is returned unchanged.
    """
    depth = compute_signed_distance(reference_mask)
    median = float(np.median(logits[reference_mask])) if reference_mask.any() else 0.0
    threshold = np.clip(MIN_POSITIVE_FRACTION * median, 0, MIN_POSITIVE_LOGIT)
    positive, negative = (depth > LABEL_MARGIN) & (logits > threshold), (depth < -LABEL_MARGIN) & (logits < 0)
    if not (positive.any() and negative.any()):
        return logits
    indices = np.flatnonzero(positive | negative)[::SAMPLE_STRIDE]
    pixels = features.reshape(logits.size, -1)
    standardised = (pixels - pixels[indices].mean(axis=0)) / (pixels[indices].std(axis=0) + f32(MIN_FEATURE_DEVIATION))
    design = to_float32(np.vstack([standardised.T, np.ones(logits.size, f32)]))
    labels, offsets = positive.ravel()[indices], LOGIT_SCALE * logits.ravel()[indices]
    weights = _fit_logistic_regression(to_float32(design[:, indices]), labels, offsets)
    return to_float32(logits + _combine_features(weights, design).reshape(logits.shape) / LOGIT_SCALE)
