"""The slice of a network's loss along one parameter, and axes that suit it."""

import math
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.vectors import Array, Indices, Parameters
from gdtui.models.network.model import Network
from gdtui.plots.panes.slope.curve import get_unit_samples
from gdtui.plots.panes.slope.loss_slice import LossSlice
from gdtui.plots.panes.slope.trail import Trail
from gdtui.plots.panes.slope.viewport import SliceViewport
from gdtui.plots.terminal.axis import Axis
from gdtui.simulation.run_view import ParameterRunView

MAX_ACTIVATIONS_PER_POINT = 12_000  # in the layers that the parameter affects; beyond this, the rows are sampled
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 128, 1_000
RADIUS = 2.5  # of the x axis, as a change in z: an activation goes from its center to its bound
X_MARGIN_FRACTION = 0.08
Y_SAMPLE_COUNT = 9
Y_HEADROOM, MIN_Y_FILL = 1.6, 0.2


class NetworkSlice(LossSlice):
    """Recomputes only the parameter's unit and the layers after it.

    On a sample of the rows, the curve is corrected to have the true loss and slope at `position`.
    """

    @np.errstate(all="ignore")
    def __init__(self, network: Network, parameters: Parameters, index: int) -> None:
        self.parameters, self.index, self.position, self.second_derivative = parameters, index, parameters[index], None
        self._network = self._objective = network
        self._point = np.array(parameters)
        self.slope = network.compute_slopes(parameters)[index]
        layer, self._unit, source = network.architecture.locate_parameter(index)
        affected_count = 1 + sum(network.architecture.sizes[min(layer + 2, len(network.architecture.shapes)) :])
        max_row_count = min(max(MAX_ACTIVATIONS_PER_POINT // affected_count, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS)
        row_indices = _select_rows(network.row_count, max_row_count)
        self.is_estimated = len(row_indices) < network.row_count
        self._targets = network.loss.encode_targets(network.training_data.targets[row_indices])
        self._trace = network.trace_rows(self._point, row_indices)[layer]
        self.inputs = np.ones(len(row_indices)) if source is None else self._trace.inputs[source]
        own_layer, *self._later_layers = network.architecture.split_layers(self._point)[layer:]
        self._z = own_layer[self._unit, :-1] @ self._trace.inputs + own_layer[self._unit, -1]

    @cached_property
    def minimizer(self) -> float | None:
        """Unknown: a search would cost a hundred gradients in each frame."""
        return None

    @np.errstate(all="ignore")
    def compute_losses(self, positions: ArrayLike) -> Array:
        offsets = np.ravel(positions) - self.position
        losses = self._compute_data_losses(offsets)
        if self.is_estimated:
            losses += self._correction[0] + self._correction[1] * offsets
        if self._network.has_penalty:
            points = np.tile(self._point, (len(offsets), 1))
            points[:, self.index] += offsets
            losses += self._network.compute_penalty(points)
        return losses.reshape(np.shape(positions))

    def _compute_slopes(self, positions: Array) -> Array:
        """Extrapolate `slope` linearly. The caller's `positions` are too near for the loss to differ."""
        step = 1e-4 * max(1.0, abs(self.position))
        before, center, after = self.compute_losses(self.position + step * np.array([-1, 0, 1]))
        return np.asarray(self.slope + (before - 2 * center + after) / step**2 * (positions - self.position))

    def _compute_data_losses(self, offsets: Array) -> Array:
        network, activations = self._network, self._trace.activations
        z = self._z + offsets[:, None] * self.inputs
        if self._later_layers:
            network.activation.apply_in_place(z)
            next_layer, *other_layers = self._later_layers
            changes = next_layer[:, self._unit, None] * (z - activations[self._unit])[:, None]
            z = next_layer[:, :-1] @ activations + next_layer[:, -1:] + changes
            for layer in other_layers:
                network.activation.apply_in_place(z)
                z = layer[:, :-1] @ z + layer[:, -1:]
        else:
            z = np.where(np.arange(len(activations))[:, None] == self._unit, z[:, None], activations)
        return np.asarray(network.value_scale * network.loss.compute_values(z, self._targets).mean(axis=(1, 2)))

    @cached_property
    def _correction(self) -> tuple[float, float]:
        """The data loss and its slope on all rows, minus those on the sample."""
        network, point = self._network, self._point
        loss = network.compute_path_losses(point[None])[0] - network.compute_penalty(point)
        slope = (network.compute_gradients(point) - network.compute_penalty_gradient(point))[self.index]
        sample_slope = network.gradient_scale * np.mean(self._trace.errors[self._unit] * self.inputs)
        return loss - self._compute_data_losses(np.zeros(1))[0], slope - sample_slope


class NetworkViewport(SliceViewport):
    """Follows the weight in jumps, and zooms in as the loss falls. Early steps may then be outside the axes."""

    def create_slice(self, run: ParameterRunView, trail: Trail) -> LossSlice:
        network = run.objective
        assert isinstance(network, Network)
        loss_slice = NetworkSlice(network, run.parameters, self.index)
        must_refit = run.start != self._start or run.step < self._last_jump_step
        positions = [position for position, _ in trail.recent_points[-2:]]
        x = self.x
        margin = X_MARGIN_FRACTION * x.span
        if must_refit or not x.low + margin <= loss_slice.position <= x.high - margin:
            radius = max(_compute_radius(network, loss_slice), 2 * abs(positions[-1] - positions[0]))
            x = Axis.from_range(loss_slice.position - radius, loss_slice.position + radius)
        losses = np.sort(loss_slice.compute_losses(x.low + x.span * get_unit_samples(Y_SAMPLE_COUNT)))
        typical_loss = float(losses[Y_SAMPLE_COUNT // 2])  # the steep ends must not flatten the rest
        height = max(run.loss, typical_loss if math.isfinite(typical_loss) else 0.0)
        y = self.y
        if must_refit or run.loss > y.high or not MIN_Y_FILL * y.high <= height <= 2 * y.high:
            y = Axis.from_range(0, Y_HEADROOM * height or 1.0)
        if must_refit or (x, y) != (self.x, self.y):
            self.x, self.y, self._start, self._last_jump_step = x, y, run.start, run.step
        return loss_slice


def _compute_radius(network: Network, loss_slice: NetworkSlice) -> float:
    """Return the change in the parameter that changes its unit's z by RADIUS, or a predicted y by its deviation."""
    layer = network.architecture.locate_parameter(loss_slice.index).layer
    is_prediction = layer == len(network.network_spec.hidden_sizes) and not network.is_classification
    z_radius = RADIUS * (network.training_data.standard_deviations[-1] or 1 if is_prediction else 1)
    input_size = float(np.abs(loss_slice.inputs).mean())
    if layer or not 0 < input_size < math.inf:  # a unit that is nearly off now may not stay so
        input_size = max(1.0, input_size if math.isfinite(input_size) else 1.0)
    return max(float(z_radius) / input_size, abs(loss_slice.position) / 2)


@lru_cache(maxsize=4)
def _select_rows(row_count: int, max_count: int) -> Indices:
    return np.sort(np.random.default_rng(0).choice(row_count, min(row_count, max_count), replace=False))
