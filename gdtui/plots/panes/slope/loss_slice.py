"""The loss as a function of one parameter, with the others fixed."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Array, Parameters, vary_parameters

SEARCH_FRACTIONS = np.geomspace(1e-15, 1, 76)  # of the search radius; probed for a sign change of the slope
REFINEMENT_FRACTIONS = np.linspace(0, 1, 33)
MIN_RELATIVE_LOSS_CHANGE = 1e-11
MIN_ABSOLUTE_LOSS_CHANGE = 1e-13  # a loss near 0 may be a difference of terms near 1, as in 1 - exp(-w^2)


class LossSlice:
    def __init__(self, objective: Objective, parameters: Parameters, index: int, search_radius: float) -> None:
        """Slice through `parameters` along `index`. The minimizer is searched for within `search_radius`."""
        self.parameters, self.index, self._search_radius = parameters, index, search_radius
        self._objective = objective.create_local_approximation(parameters)
        self.is_estimated = self._objective is not objective
        self.position, self.slope = parameters[index], objective.compute_slopes(parameters)[index]
        self.second_derivative = float(objective.quadratic.hessian[index, index]) if objective.quadratic else None

    @np.errstate(all="ignore")
    def compute_losses(self, positions: ArrayLike) -> Array:
        return self._objective.compute_loss(vary_parameters(self.parameters, {self.index: positions}))

    @np.errstate(all="ignore")
    def compute_loss_changes(self, offsets: Array) -> Array:
        """Return the loss at the ascending `offsets` from `position`, minus the loss at `position`.

        Where that subtraction would cancel, the slope is integrated instead.
        """
        if self.second_derivative is not None:
            return offsets * (self.slope + self.second_derivative / 2 * offsets)
        loss = float(self.compute_losses(self.position))
        changes = self.compute_losses(self.position + offsets) - loss
        if not np.abs(changes).max() <= max(MIN_RELATIVE_LOSS_CHANGE * abs(loss), MIN_ABSOLUTE_LOSS_CHANGE):
            return changes
        slopes = self._compute_slopes(self.position + offsets)
        integrals = np.append(0, np.cumsum(np.diff(offsets) * (slopes[1:] + slopes[:-1]) / 2))
        return np.asarray(integrals - np.interp(0, offsets, integrals))

    @cached_property
    @np.errstate(all="ignore")
    def minimizer(self) -> float | None:
        """The nearest downhill position at which the slope changes sign; None if there is none in range."""
        if self.second_derivative is not None:
            return self.position - self.slope / self.second_derivative if self.second_derivative else None
        if not self.slope:
            return None
        positions = self.position - np.sign(self.slope) * self._search_radius * np.append(0, SEARCH_FRACTIONS)
        for _ in range(3):
            slopes = self._compute_slopes(positions)
            crossing_index = int(np.argmin(slopes * np.sign(self.slope) > 0))
            if not crossing_index or not np.isfinite(slopes[crossing_index]):
                return None
            before, after = positions[crossing_index - 1], positions[crossing_index]
            positions = before + (after - before) * REFINEMENT_FRACTIONS
        return float(positions.mean())

    def _compute_slopes(self, positions: Array) -> Array:
        points = vary_parameters(self.parameters, {self.index: positions})
        return self._objective.compute_gradients(points)[:, self.index]
