"""A model's parameters as layers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gdtui.config.experiment import Experiment
from gdtui.engine.vectors import Array


class Layer(NamedTuple):
    """The parameters of one layer, which computes `inputs @ weights.T + biases` before any activation."""

    weights: Array  # a row for each unit, and a column for each input
    biases: Array


def split_into_layers(experiment: Experiment, parameters: ArrayLike) -> list[Layer] | None:
    """Return the layers of `parameters`, from the features to the output; None if `experiment` fits no data."""
    if not experiment.model:
        return None
    values = np.array(parameters, np.float64)
    matrices = experiment.network.architecture.split_layers(values) if experiment.network else [values[None]]
    return [Layer(matrix[:, :-1], matrix[:, -1]) for matrix in matrices]
