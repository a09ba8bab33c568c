"""The ensemble of perceptrons that detects each kind of damage, and estimates its size given that it is present."""

import functools
from enum import IntEnum
from pathlib import Path

import numpy as np

from tinct.runtime.array_types import Floats, f32
from tinct.runtime.jit import compile_kernel

WEIGHTS_PATH = Path(__file__).with_name("correction_weights.npz")
LAYER_COUNT = 3

type Layers = list[tuple[Floats, Floats]]  # (output_count, input_count) weights and (output_count,) biases


class Output(IntEnum):
    """The index of each output. A logit is the log odds of one kind of damage; the others are conditional on it."""

    UNDEREXPOSURE_LOGIT = 0
    OVEREXPOSURE_LOGIT = 1
    CAST_LOGIT = 2
    VEIL_LOGIT = 3
    BRIGHTENING_STOPS = 4
    DARKENING_STOPS = 5
    RED_GAIN_STOPS = 6
    BLUE_GAIN_STOPS = 7
    VEIL_FRACTION = 8  # of the photo's black level


@functools.cache
def load_networks() -> tuple[Layers, ...]:
    """Return the networks of the ensemble. The file has one array for each layer, with the network on axis 0."""
    with np.load(WEIGHTS_PATH, allow_pickle=False) as archive:
        layers = [
            zip(archive[f"weights_{index}"].astype(f32), archive[f"biases_{index}"], strict=True)
            for index in range(LAYER_COUNT)
        ]
    return tuple(list(network) for network in zip(*layers, strict=True))


def run_networks(features: Floats) -> Floats:
    """Return the ensemble's mean outputs, (len(Output),), for one vector from `compute_features`."""
    networks = load_networks()
    expected_shape = networks[0][0][0].shape[1:]
    if features.shape != expected_shape:
        raise ValueError(f"features has shape {features.shape}; expected {expected_shape}")
    total = np.zeros(len(Output), f32)
    for *hidden_layers, output_layer in networks:
        activations = features
        for weights, biases in hidden_layers:
            activations = np.maximum(_apply_layer(weights, biases, activations), 0)
        total += _apply_layer(*output_layer, activations)
    return total / f32(len(networks))


@compile_kernel
def _apply_layer(weights: Floats, biases: Floats, inputs: Floats) -> Floats:
    """Return `weights @ inputs + biases` without BLAS, whose threads would compete with the service's."""
    outputs = np.empty(len(biases), f32)
    for row in range(len(biases)):
        total = biases[row]
        for column in range(len(inputs)):
            total += weights[row, column] * inputs[column]
        outputs[row] = total
    return outputs
