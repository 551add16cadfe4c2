"""The layers of a network, their positions in its parameter vector, and its initial weights."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

import numpy as np

from gdtui.engine.objective import ParameterGroups
from gdtui.engine.vectors import Array, Parameters, to_parameters
from gdtui.errors import UserError
from gdtui.models.network.activations import ACTIVATIONS, Activation

MAX_HIDDEN_LAYERS, MAX_PARAMETERS = 8, 2_000
INIT_NAMES = ("xavier", "he", "zeros")

type Init = str | float  # one of INIT_NAMES, or the weights' standard deviation


class NetworkSpec(NamedTuple):
    """The settings of the hidden layers. An `init` of None is the activation's default."""

    hidden_sizes: tuple[int, ...] = ()
    activation_name: str = "tanh"
    init: Init | None = None
    seed: int = 0

    @property
    def activation(self) -> Activation:
        return ACTIVATIONS[self.activation_name]

    @property
    def effective_init(self) -> Init:
        return self.activation.default_init if self.init is None else self.init


class ParameterLocation(NamedTuple):
    """Indices from 0. Layer 0 reads the features, and the last layer is the output."""

    layer: int
    unit: int
    source: int | None  # the unit or feature that the weight multiplies; None for the bias


@dataclass(frozen=True)
class Architecture:
    """The parameter vector holds each layer's units in turn: a unit's weights, and then its bias."""

    sizes: tuple[int, ...]  # the number of features, and of the units in each layer

    def __post_init__(self) -> None:
        if self.parameter_count > MAX_PARAMETERS and len(self.sizes) > 2:
            message = f"a {self.label} network has {self.parameter_count:,} parameters"
            raise UserError(f"{message}; the maximum is {MAX_PARAMETERS:,}", setting="hidden")

    @property
    def label(self) -> str:
        return "-".join(map(str, self.sizes))

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """For each layer, its units and the parameters of each unit."""
        return [(unit_count, input_count + 1) for input_count, unit_count in pairwise(self.sizes)]

    @cached_property
    def offsets(self) -> list[int]:
        """The index of each layer's first parameter, and then the number of parameters."""
        return list(accumulate(map(math.prod, self.shapes), initial=0))

    @property
    def parameter_count(self) -> int:
        return self.offsets[-1]

    def split_layers(self, points: Array) -> list[Array]:
        """Return a matrix for each layer of `points`, with a row for each unit. They are views where possible."""
        bounds = zip(pairwise(self.offsets), self.shapes, strict=True)
        return [points[..., start:end].reshape(*points.shape[:-1], *shape) for (start, end), shape in bounds]

    def locate_parameter(self, index: int) -> ParameterLocation:
        layer = bisect_right(self.offsets, index) - 1
        unit, source = divmod(index - self.offsets[layer], self.shapes[layer][1])
        return ParameterLocation(layer, unit, source if source < self.sizes[layer] else None)

    def get_parameter_index(self, location: ParameterLocation) -> int:
        layer, unit, source = location
        return self.offsets[layer] + unit * self.shapes[layer][1] + (self.sizes[layer] if source is None else source)

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        """w2_3_1 is in layer 2, unit 3, from source 1, and b2_3 is that unit's bias. A single layer has no number."""
        names = []
        for layer, unit, source in map(self.locate_parameter, range(self.parameter_count)):
            unit_name = f"{layer + 1}_{unit + 1}" if len(self.shapes) > 1 else f"{unit + 1}"
            names.append(f"b{unit_name}" if source is None else f"w{unit_name}_{source + 1}")
        return tuple(names)

    @cached_property
    def parameter_groups(self) -> ParameterGroups:
        indices = range(self.parameter_count)
        is_bias = [self.locate_parameter(index).source is None for index in indices]
        return ParameterGroups(
            tuple(index for index in indices if not is_bias[index]), tuple(compress(indices, is_bias))
        )

    def create_initial_parameters(self, init: Init, seed: int) -> Parameters:
        """Return normally distributed weights, and biases of 0."""
        # He has its own stream only for seed 0 of `circles` with ReLU: in the other, layer 2 starts with no live unit.
        rng, parameters = np.random.default_rng([seed, int(init == "he")]), np.zeros(self.parameter_count)
        for layer in self.split_layers(parameters):
            weights = layer[:, :-1]
            weights += _get_standard_deviation(init, *weights.shape) * rng.standard_normal(weights.shape)
        return to_parameters(parameters)


def _get_standard_deviation(init: Init, unit_count: int, input_count: int) -> float:
    match init:
        case "xavier":  # Glorot and Bengio, 2010
            return math.sqrt(2 / (input_count + unit_count))
        case "he":  # He and others, 2015
            return math.sqrt(2 / input_count)
        case "zeros":
            return 0.0
    return float(init)
