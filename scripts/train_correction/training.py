"""Fits the ensemble of perceptrons with AdamW."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from tinct.runtime.array_types import Floats, f32
from tinct_transfer.fitting.correction_network import Layers, Output

NETWORK_COUNT = 3  # Their false alarms differ, so the mean has fewer. Three fit in 1 MB as float16.
HIDDEN_SIZES = (256, 96)
EPOCH_COUNT = 9
BATCH_SIZE = 512
PEAK_LEARNING_RATE = 2e-3
WARMUP_FRACTION = 0.04
WEIGHT_DECAY = 0.15  # High, because every example derives from one of only 13,000 photos.
MOMENTUM_DECAY, VARIANCE_DECAY, ADAM_EPSILON = 0.9, 0.99, 1e-8
MIN_FEATURE_DEVIATION = 0.02  # keeps standardization from amplifying the noise of nearly empty bins
INPUT_NOISE = 0.2  # In standard deviations. It reduces overfitting, and sensitivity to JPEG quality.
HUBER_WIDTH = 0.05  # Beyond this error the loss is linear, so estimates are medians and mislabelled photos count less.
LOGIT_COUNT = 4
# Each regression: the logit of the damage that it is conditional on, its outputs, and its weight in the loss.
REGRESSIONS = (
    (Output.UNDEREXPOSURE_LOGIT, [Output.BRIGHTENING_STOPS], 2.0),
    (Output.OVEREXPOSURE_LOGIT, [Output.DARKENING_STOPS], 1.0),
    (Output.CAST_LOGIT, [Output.RED_GAIN_STOPS, Output.BLUE_GAIN_STOPS], 3.0),
    (Output.VEIL_LOGIT, [Output.VEIL_FRACTION], 4.0),
)


def train_ensemble(
    features: NDArray[np.float16], targets: Floats, generator: np.random.Generator
) -> dict[str, NDArray[np.floating]]:
    """Return the arrays of the weights file, fitted to the arrays from `build_dataset`."""
    inputs = features.astype(f32)
    mean = inputs.mean(axis=0, dtype=np.float64).astype(f32)
    inputs -= mean
    variance = np.einsum("ij,ij->j", inputs, inputs) / len(inputs)
    deviation = np.maximum(np.sqrt(variance), MIN_FEATURE_DEVIATION)
    inputs /= deviation
    networks = [train_network(inputs, targets, generator) for _ in range(NETWORK_COUNT)]
    arrays: dict[str, NDArray[np.floating]] = {}
    for index, layers in enumerate(zip(*networks, strict=True)):
        weights, biases = map(np.array, zip(*layers, strict=True))
        if index == 0:  # Fold the standardization in. The biases use the rounded weights, which cancels most error.
            weights = (weights / deviation).astype(np.float16)
            biases -= weights.astype(f32) @ mean
        arrays |= {f"weights_{index}": weights.astype(np.float16), f"biases_{index}": biases}
    return arrays


def train_network(inputs: Floats, targets: Floats, generator: np.random.Generator) -> Layers:
    """Return the layers of one network, fitted to standardized (example_count, feature_count) `inputs`."""
    layers = [
        (generator.standard_normal((output_count, count), f32) / math.sqrt(count), np.zeros(output_count, f32))
        for count, output_count in itertools.pairwise((inputs.shape[1], *HIDDEN_SIZES, len(Output)))
    ]
    parameters = list(itertools.chain(*layers))
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]
    batch_count = math.ceil(len(inputs) / BATCH_SIZE)
    noise = INPUT_NOISE * generator.standard_normal((32 * BATCH_SIZE, inputs.shape[1]), f32)  # reused, for speed
    step = 0
    for _ in range(EPOCH_COUNT):
        for batch in np.array_split(generator.permutation(len(inputs)), batch_count):
            step += 1
            progress = step / (EPOCH_COUNT * batch_count)
            learning_rate = PEAK_LEARNING_RATE * min(progress / WARMUP_FRACTION, 1 - progress)
            offset = generator.integers(len(noise) - BATCH_SIZE)
            gradients = compute_gradients(layers, inputs[batch] + noise[offset : offset + len(batch)], targets[batch])
            for parameter, gradient, moment in zip(parameters, gradients, moments, strict=True):
                update_parameter(parameter, gradient, *moment, learning_rate, step)
    return layers


def compute_gradients(layers: Layers, inputs: Floats, targets: Floats) -> list[Floats]:
    """Return the gradient of the mean loss of one batch, for the weights and then the biases of each layer."""
    activations = [inputs]
    for weights, biases in layers[:-1]:
        activations.append(np.maximum(activations[-1] @ weights.T + biases, 0))
    outputs = activations[-1] @ layers[-1][0].T + layers[-1][1]
    delta = np.asarray(compute_loss_gradient(outputs, targets) / len(inputs), f32)
    gradients: list[Floats] = []
    for index in reversed(range(len(layers))):
        gradients = [delta.T @ activations[index], delta.sum(axis=0), *gradients]
        if index:
            delta = (delta @ layers[index][0]) * (activations[index] > 0)
    return gradients


def compute_loss_gradient(outputs: Floats, targets: Floats) -> Floats:
    """Return the derivative, by `outputs`, of cross-entropy on the logits plus pseudo-Huber loss on the regressions."""
    gradient = np.empty_like(outputs)
    gradient[:, :LOGIT_COUNT] = 0.5 + 0.5 * np.tanh(outputs[:, :LOGIT_COUNT] / 2) - targets[:, :LOGIT_COUNT]
    for logit, columns, weight in REGRESSIONS:
        error = outputs[:, columns] - targets[:, columns]
        distance = np.sqrt((error**2).sum(axis=1, keepdims=True) + HUBER_WIDTH**2)
        gradient[:, columns] = weight * targets[:, [logit]] * error / distance
    return gradient


def update_parameter(
    parameter: Floats, gradient: Floats, momentum: Floats, variance: Floats, learning_rate: float, step: int
) -> None:
    """Apply AdamW step number `step`, from 1, to `parameter`, `momentum` and `variance` in place."""
    momentum += (1 - MOMENTUM_DECAY) * (gradient - momentum)
    variance += (1 - VARIANCE_DECAY) * (gradient * gradient + ADAM_EPSILON**2 - variance)
    if parameter.ndim == 2:
        parameter *= 1 - learning_rate * WEIGHT_DECAY
    bias_correction = math.sqrt(1 - VARIANCE_DECAY**step) / (1 - MOMENTUM_DECAY**step)
    parameter -= learning_rate * bias_correction * momentum / np.sqrt(variance)
