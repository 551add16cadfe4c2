"""Generated tables for the network diagnosis. Thresholds may be tuned on DEVELOPMENT_GENERATORS only."""

from typing import NamedTuple

import numpy as np


class GeneratedData(NamedTuple):
    inputs: np.ndarray  # a row for each feature
    targets: np.ndarray
    noiseless_targets: np.ndarray
    is_classification: bool


def create_classification(rng, inputs, classes, flip_fraction=0.0):
    classes = np.asarray(classes, int)
    is_flipped = rng.random(len(classes)) < flip_fraction
    return GeneratedData(inputs, (classes + is_flipped) % (classes.max() + 1) * 1.0, classes, True)


def create_regression(rng, inputs, values, relative_noise):
    return GeneratedData(inputs, values + rng.normal(0, relative_noise * values.std(), len(values)), values, False)


def generate_quadrants(rng):
    inputs = rng.uniform(-1.5, 1.5, (2, 160))
    return create_classification(rng, inputs, inputs[0] * inputs[1] > 0)


def generate_noisy_disc(rng):
    inputs = rng.normal(size=(2, 200))
    return create_classification(rng, inputs, np.hypot(*inputs) > 1.18, 0.08)


def generate_three_rings(rng):
    inputs = rng.normal(size=(2, 180))
    return create_classification(rng, inputs, np.digitize(np.hypot(*inputs), (0.9, 1.5)))


def generate_sine(rng):
    inputs = rng.uniform(-2, 2, (1, 100))
    return create_regression(rng, inputs, np.sin(2.5 * inputs[0]), 0.2)


def generate_product(rng):
    inputs = rng.normal(size=(3, 200))
    return create_regression(rng, inputs, 20 + 10 * inputs[0] * inputs[1] + 3 * inputs[2], 0.4)


def generate_moons(rng):
    classes, angles = np.arange(200) % 2, rng.uniform(0, np.pi, 200)
    points = (1 - 2 * classes) * np.array([np.cos(angles) - 0.5, 1.6 * np.sin(angles) - 0.6])
    return create_classification(rng, points + rng.normal(0, 0.08, points.shape), classes)


def generate_noisy_stripe(rng):
    inputs = rng.normal(size=(3, 240))
    return create_classification(rng, inputs, np.abs(inputs[0] + 0.5 * inputs[1]) > 0.75, 0.05)


def generate_four_sectors(rng):
    inputs = rng.normal(size=(2, 200))
    return create_classification(rng, inputs, np.floor(np.arctan2(*inputs) * 4 / np.pi) % 4)


def generate_ball(rng):
    inputs = rng.uniform(-1.7, 1.7, (4, 300))
    return create_classification(rng, inputs, np.square(inputs).sum(axis=0) > 3.7)


def generate_bump(rng):
    inputs = rng.uniform(-2, 2, (2, 150))
    return create_regression(rng, inputs, 3 * np.exp(-np.square(inputs).sum(axis=0) / 2), 0.15)


def generate_noisy_valley(rng):
    inputs = rng.normal(size=(5, 250))
    return create_regression(rng, inputs, 50 + 30 * np.abs(inputs[0] - inputs[1]) + 5 * inputs[2], 0.5)


def generate_cubic(rng):
    inputs = rng.uniform(-2, 2, (1, 80))
    return create_regression(rng, inputs, inputs[0] ** 3 - 3 * inputs[0], 0.1)


DEVELOPMENT_GENERATORS = (
    generate_quadrants,
    generate_noisy_disc,
    generate_three_rings,
    generate_sine,
    generate_product,
)
EVALUATION_GENERATORS = (
    generate_moons,
    generate_noisy_stripe,
    generate_four_sectors,
    generate_ball,
    generate_bump,
    generate_noisy_valley,
    generate_cubic,
)
