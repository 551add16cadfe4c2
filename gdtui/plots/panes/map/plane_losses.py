"""A network's loss over a plane of its parameters, at a bounded cost: a coarse grid, on a sample of the rows."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.models.data_model import DataModel
from gdtui.plots.terminal.axis import Axis

MIN_GRID_SIZE, PREFERRED_GRID_SIZE, MAX_GRID_SIZE = 9, 15, 61  # samples per axis
MIN_SAMPLE_ROWS = 40
LOG_OFFSET = 1e-12  # keeps the logarithm of a loss of 0 finite


class GridPlan(NamedTuple):
    """`multiplier` times the loss of `model` estimates the loss on all rows. The grid has `size`² points."""

    model: DataModel
    multiplier: float
    size: int


@lru_cache(maxsize=2)
def plan_grid(model: DataModel, budget_us: float) -> GridPlan:
    """Return the finest grid within `budget_us`. Rows are sampled before the grid falls below its preferred size."""
    row_microseconds = 0.03 + 0.008 * len(model.parameter_groups.biases) + 0.0001 * len(model.parameter_names)
    evaluation_count = budget_us / row_microseconds
    row_count = min(model.row_count, max(MIN_SAMPLE_ROWS, int(evaluation_count / PREFERRED_GRID_SIZE**2)))
    size = min(max(int(math.sqrt(evaluation_count / row_count)), MIN_GRID_SIZE), MAX_GRID_SIZE)
    if row_count == model.row_count:
        return GridPlan(model, 1.0, size)
    spec = model.spec._replace(is_summed=False).scale_penalties(row_count / model.row_count)
    sample_model = model.create_similar(model.training_data.sample_rows(row_count), spec, model.standardizer)
    return GridPlan(sample_model, model.row_count if model.is_summed else 1.0, size)


class PlaneLosses:
    """The loss at `origin` + x·`directions[0]` + y·`directions[1]`. Where `axes` contain (0, 0), it is a grid point."""

    is_interpolated = False  # in the sense of `LossField`: any number of values costs little

    @np.errstate(all="ignore")
    def __init__(self, plan: GridPlan, origin: Array, directions: Array, axes: tuple[Axis, Axis]) -> None:
        self._x, self._y = (_place_samples(axis, plan.size) for axis in axes)
        row_origins = origin + self._x[:, None] * directions[0]
        losses = plan.multiplier * plan.model.compute_loss(row_origins + self._y[:, None, None] * directions[1])
        self._is_undefined = ~np.isfinite(losses)
        self._log_losses = np.log(np.where(self._is_undefined, 0, losses) + LOG_OFFSET)

    @np.errstate(all="ignore")
    def compute_losses(self, x_values: Array, y_values: Array) -> Array:
        """Return a row of losses for each of `y_values`, with NaN near a grid point where the loss is not finite."""
        x_weights, y_weights = _compute_cubic_weights(self._x, x_values), _compute_cubic_weights(self._y, y_values)
        log_losses = np.clip(y_weights @ self._log_losses @ x_weights.T, self._log_losses.min(), self._log_losses.max())
        is_undefined = np.abs(y_weights) @ self._is_undefined @ np.abs(x_weights.T) > 0
        return np.asarray(np.where(is_undefined, np.nan, np.maximum(np.exp(log_losses) - LOG_OFFSET, 0)))


def _place_samples(axis: Axis, count: int) -> Array:
    """Return `count` consecutive multiples of a spacing that cover `axis`."""
    spacing = axis.span / (count - 2)
    return np.asarray((np.floor(axis.low / spacing) + np.arange(count)) * spacing)


def _compute_cubic_weights(samples: Array, values: Array) -> Array:
    """Return the Catmull-Rom matrix that interpolates from the evenly spaced `samples` to `values`."""
    positions = np.clip((values - samples[0]) / (samples[1] - samples[0]), 0, len(samples) - 1)
    distances = np.minimum(np.abs(positions[:, None] - np.arange(-1, len(samples) + 1)), 2)
    near_weights = (1.5 * distances - 2.5) * distances**2 + 1
    far_weights = ((2.5 - 0.5 * distances) * distances - 4) * distances + 2
    weights = np.where(distances <= 1, near_weights, far_weights)
    weights[:, [1, -2]] += 2 * weights[:, [0, -1]]  # the sample beyond each end is extrapolated linearly
    weights[:, [2, -3]] -= weights[:, [0, -1]]
    return np.asarray(weights[:, 1:-1])
