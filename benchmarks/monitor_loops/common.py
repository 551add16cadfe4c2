"""Random data and settings for the loops, and the description of a loop family."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Family(NamedTuple):
    """`run(rng, bug)` trains, with no bug if it is None, and returns its Monitor.

    `bugs` maps each bug to the keys of `agrees` that it can make false. A bug that gdtui lists has its name.
    """

    run: Callable
    bugs: dict[str, str]


def choose(rng, *options):
    return options[rng.integers(len(options))]


def create_data(rng, feature_count, class_count=0, scalings=("none", "min-max", "standard")):
    """Return the training rows of a random table, scaled in one of the ways that `scalings` names."""
    row_count = choose(rng, 20, 50, 100, 240)
    z_scores = rng.normal(size=(row_count, feature_count))
    X = z_scores * rng.uniform(0.5, 4, feature_count) + rng.uniform(0.5, 6, feature_count)
    if class_count:
        scores = z_scores @ rng.normal(size=(feature_count, class_count)) + rng.gumbel(size=(row_count, class_count))
        y = scores.argmax(axis=1)
    else:
        y = X @ rng.normal(0, 2, feature_count) + rng.normal(0, 5) + rng.normal(size=row_count)
    scaling = choose(rng, *scalings)
    if scaling == "min-max":
        X = (X - X.min(axis=0)) / (X.max(axis=0) - X.min(axis=0))
    elif scaling == "standard":
        X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=choose(rng, 0, 1))
    rows = rng.permutation(row_count)[: int(row_count * choose(rng, 1, 0.8, 0.7))]
    X, y = X[rows], y[rows]
    if class_count:
        y[:class_count] = range(class_count)
    return X, y


def choose_rate(rng, X, curvature_factor=2.0):
    """Return a rate of one significant digit that is stable for a loss of that curvature in the prediction."""
    max_curvature = curvature_factor * (1 + np.mean(np.sum(np.square(X).reshape(len(X), -1), axis=1)))
    rate = choose(rng, 0.02, 0.1, 0.3, 0.8) / max_curvature
    return round(rate, -math.floor(math.log10(rate)))


def choose_rate_keyword(rng, rate):
    return {"lr": rate} if rng.random() < 0.3 else {}


def sigmoid(z):
    return 1 / (1 + np.exp(-z))
