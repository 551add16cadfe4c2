"""Per-unit and per-layer statistics of a network at one point, from one forward and backward pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdtui.engine.vectors import Array, Indices
from gdtui.models.network.activations import ReLU
from gdtui.models.network.model import LayerTrace, Network

MAX_SAMPLE_ROWS = 1_000
SATURATION_MARGIN = 0.005  # of the output range: tanh beyond ±0.99, where the derivative is 2% of its maximum
MIN_SATURATED_ROW_FRACTION = 0.9

type UnitMask = NDArray[np.bool]


class LayerStatistics(NamedTuple):
    """Each mask has an entry for each unit. No output unit is dead or saturated."""

    is_dead: UnitMask  # a ReLU that is 0 for every row
    is_saturated: UnitMask  # within SATURATION_MARGIN of a bound for MIN_SATURATED_ROW_FRACTION of the rows
    activation_rms: float  # over the units and the rows
    gradient_rms: float  # over the layer's weights, of the loss without its penalty
    error_rms: float  # of the backpropagated derivative of a row's loss in z, over the units and the rows
    saturated_fraction: float = 0.0  # of the activations, over the units and the rows

    @property
    def unit_count(self) -> int:
        return len(self.is_dead)


class NetworkStatistics(NamedTuple):
    layers: list[LayerStatistics]  # the hidden layers, and then the output layer
    row_count: int
    is_sampled: bool  # True if `row_count` is fewer than the training rows

    @property
    def hidden_layers(self) -> list[LayerStatistics]:
        return self.layers[:-1]


def select_sample_rows(row_count: int) -> Indices:
    """Return the indices of all rows, or of a fixed random sample of MAX_SAMPLE_ROWS."""
    if row_count <= MAX_SAMPLE_ROWS:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, MAX_SAMPLE_ROWS, replace=False))


@np.errstate(all="ignore")
def compute_unit_statistics(network: Network, parameters: ArrayLike) -> NetworkStatistics:
    """Return the statistics at `parameters`, which are on the optimizer's scale."""
    row_indices = select_sample_rows(network.row_count)
    traces = network.trace_rows(parameters, row_indices)
    layers = [_summarize_layer(network, trace, is_hidden=trace is not traces[-1]) for trace in traces]
    return NetworkStatistics(layers, len(row_indices), len(row_indices) < network.row_count)


def _summarize_layer(network: Network, trace: LayerTrace, is_hidden: bool) -> LayerStatistics:
    activations, activation = trace.activations, network.activation
    unit_count, row_count = activations.shape
    is_dead = is_saturated = np.zeros(unit_count, np.bool)
    saturated_fraction = 0.0
    if is_hidden and isinstance(activation, ReLU):
        is_dead = np.asarray(~activations.any(axis=1))
    if is_hidden and activation.output_range:
        low, high = activation.output_range
        is_near_bound = np.abs(activations - (low + high) / 2) > (0.5 - SATURATION_MARGIN) * (high - low)
        is_saturated = is_near_bound.mean(axis=1) >= MIN_SATURATED_ROW_FRACTION
        saturated_fraction = float(is_near_bound.mean())
    gradient = trace.errors @ trace.inputs.T * (network.gradient_scale / row_count)
    activation_rms, gradient_rms, error_rms = map(_compute_rms, (activations, gradient, trace.errors))
    return LayerStatistics(is_dead, is_saturated, activation_rms, gradient_rms, error_rms, saturated_fraction)


def _compute_rms(values: Array) -> float:
    scale = float(np.abs(values).max())  # divided out before squaring, which could overflow or underflow
    return scale * float(np.sqrt(np.square(values / scale).mean())) if 0 < scale < np.inf else scale
