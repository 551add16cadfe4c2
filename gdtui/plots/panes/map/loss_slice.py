"""The loss over two parameters, with the others held constant."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

import numpy as np

from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Array, Parameters, vary_parameters
from gdtui.models.data_model import DataModel
from gdtui.plots.terminal.axis import Axis
lazy from gdtui.plots.panes.map.plane_losses import GridPlan, PlaneLosses, plan_grid

MAX_FULL_GRID_STEP_US, COARSE_GRID_SIZE = 6, 27  # a more expensive loss is interpolated from a coarse grid
NETWORK_GRID_BUDGET_US = 4_000  # the slice moves at every step


class LossField(Hashable, Protocol):
    """A loss over a plane. Equal fields have equal losses."""

    @property
    def is_interpolated(self) -> bool:
        """True if more than COARSE_GRID_SIZE values per axis add no detail."""

    def compute_losses(self, x_values: Array, y_values: Array) -> Array:
        """Return a row of losses for each of `y_values`, with NaN where the loss is undefined."""


def plan_network_grid(objective: Objective) -> GridPlan | None:
    """Return the grid of a slice of `objective`, if that is a network or softmax."""
    is_network = len(objective.parameter_groups.biases) > 1
    return plan_grid(objective, NETWORK_GRID_BUDGET_US) if is_network and isinstance(objective, DataModel) else None


class LossSlice2D(NamedTuple):
    """The loss over the two parameters at the indices `pair`, with the others fixed at `parameters`."""

    objective: Objective
    parameters: Parameters
    pair: tuple[int, int]
    anchor: Parameters  # a subsampled loss is exact here

    @property
    def is_interpolated(self) -> bool:
        if plan_network_grid(self.objective):
            return True
        objective = self.objective.create_local_approximation(self.anchor)
        return bool(self.objective.data) and objective.step_microseconds > MAX_FULL_GRID_STEP_US

    @np.errstate(all="ignore")
    def compute_losses(self, x_values: Array, y_values: Array) -> Array:
        """Return a row of losses for each of `y_values`, with NaN where the loss is undefined."""
        if plan := plan_network_grid(self.objective):
            directions = vary_parameters((0.0,) * len(self.parameters), {self.pair[0]: (1, 0), self.pair[1]: (0, 1)})
            axes = Axis.from_range(x_values.min(), x_values.max()), Axis.from_range(y_values.min(), y_values.max())
            return PlaneLosses(plan, np.array(self.parameters), directions, axes).compute_losses(x_values, y_values)
        objective = self.objective.create_local_approximation(self.anchor)
        is_expensive = len(x_values) * len(y_values) > COARSE_GRID_SIZE**2 and self.is_interpolated
        x, y = x_values, y_values
        if is_expensive:
            x, y = np.linspace(x[0], x[-1], COARSE_GRID_SIZE), np.linspace(y[0], y[-1], COARSE_GRID_SIZE)
        losses = objective.compute_loss(vary_parameters(self.parameters, {self.pair[0]: x, self.pair[1]: y[:, None]}))
        if is_expensive:
            x_matrix, y_matrix = (_create_interpolation_matrix(len(values)) for values in (x_values, y_values))
            losses = y_matrix @ losses @ x_matrix.T
        return np.where(np.isfinite(losses), losses, np.nan)


def _create_interpolation_matrix(count: int) -> Array:
    """Return the matrix that interpolates linearly from the coarse grid to `count` positions."""
    positions = np.linspace(0, COARSE_GRID_SIZE - 1, count)
    return np.asarray(np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(COARSE_GRID_SIZE))))
