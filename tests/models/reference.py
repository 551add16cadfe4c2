"""Seeded data sets, and a linear model's loss and gradient computed row by row with no gdtui code."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gdtui.models.data_model import LossSpec
from gdtui.models.factory import create_linear_model
from gdtui.models.losses import LOSSES
from gdtui.models.preprocessing import TrainingData
from gdtui.models.regularizers import L2Regularizer


class LossCase(NamedTuple):
    """A `LossSpec` as plain values, so that the expected results do not depend on a `Loss` object."""

    name: str = "mse"
    is_summed: bool = False
    l2: float = 0.0

    def to_spec(self):
        return LossSpec(LOSSES[self.name](), self.is_summed, L2Regularizer(self.l2))


LOSS_CASES = [LossCase(*values) for values in itertools.product(("mse", "half-mse", "log"), (False, True), (0.0, 2.5))]


def generate_data(case, row_count=40, feature_count=3):
    """Return a feature matrix with a column for each feature, and targets that suit the loss of `case`."""
    rng = np.random.default_rng(row_count + feature_count)
    x = rng.normal(1, 2, (row_count, feature_count)) * rng.uniform(0.3, 2, feature_count)
    z = x @ rng.normal(0, 0.5, feature_count) + rng.logistic(size=row_count)
    return x, (z > np.median(z)).astype(float) if case.name == "log" else z


def create_training_data(x, y):
    """Convert `x`, a single feature or a matrix with a column for each feature, and the targets `y`."""
    features = np.asarray(x, float).reshape(len(y), -1).T
    return TrainingData(np.ascontiguousarray(features), np.asarray(y, float))


def create_model(x, y, case=None):
    return create_linear_model(create_training_data(x, y), (case or LossCase()).to_spec())


def compute_expected_loss(x, y, case, parameters):
    *weights, bias = map(float, parameters)
    square_factor = 1 if case.name == "mse" else 0.5
    total = square_factor * case.l2 * sum(weight**2 for weight in weights)
    for row, target in zip(x.tolist(), y.tolist(), strict=True):
        z = bias + math.sumprod(weights, row)
        if case.name == "log":
            total += math.log1p(math.exp(-z if target else z))
        else:
            total += square_factor * (z - target) ** 2
    return total if case.is_summed else total / len(y)


def compute_expected_gradient(x, y, case, parameters):
    weights, bias = parameters[:-1], parameters[-1]
    z = x @ weights + bias
    errors = (1 / (1 + np.exp(-z)) if case.name == "log" else z) - y
    gradient = np.append(x.T @ errors + case.l2 * weights, errors.sum()) * (2 if case.name == "mse" else 1)
    return gradient if case.is_summed else gradient / len(y)
