"""Grid search for the lowest local minimum of a formula, within the plotted range."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Array, Parameters, get_search_radii, to_parameters, vary_parameters

COARSE_GRID_SIZE, FINE_GRID_SIZE = 26_000, 1_700  # total points, for any number of parameters
MAX_POINTS_PER_AXIS = 161
MIN_POINTS_PER_AXIS = 11  # a coarser grid resolves no minimum
MAX_CANDIDATES = 20
MAX_STEP_US = 100  # a costlier objective would take seconds for each grid


class LocalMinimum(NamedTuple):
    parameters: Parameters
    loss: float


@lru_cache(maxsize=8)
@np.errstate(all="ignore")
def find_lowest_minimum(
    objective: Objective, start: Parameters, frozen_indices: frozenset[int] = frozenset()
) -> LocalMinimum | None:
    """Search a grid around the origin, with the parameters at `frozen_indices` fixed at `start`.

    Return None for a fit to data, where each grid point would read all rows.
    """
    radii = {index: radius for index, radius in enumerate(get_search_radii(start)) if index not in frozen_indices}
    points_per_axis = _count_points_per_axis(COARSE_GRID_SIZE, len(radii))
    if points_per_axis < MIN_POINTS_PER_AXIS or objective.data or objective.step_microseconds > MAX_STEP_US:
        return None
    center = tuple(value if index in frozen_indices else 0.0 for index, value in enumerate(start))
    points = _create_grid(center, radii, points_per_axis)
    losses = objective.compute_loss(points)
    is_minimum = _find_discrete_minima(losses)
    spacings = _compute_spacings(radii, points_per_axis)
    for candidate in points[is_minimum][np.argsort(losses[is_minimum], kind="stable")[:MAX_CANDIDATES]]:
        if minimum := _refine_minimum(objective, to_parameters(candidate), spacings):
            return minimum
    return None


def _count_points_per_axis(grid_size: int, axis_count: int) -> int:
    """Return an odd count, so that the center is a grid point."""
    count = min(int(grid_size ** (1 / axis_count)), MAX_POINTS_PER_AXIS)
    return count if count % 2 else count - 1


def _compute_spacings(radii: dict[int, float], points_per_axis: int) -> dict[int, float]:
    return {index: 2 * radius / (points_per_axis - 1) for index, radius in radii.items()}


def _create_grid(center: Parameters, radii: dict[int, float], points_per_axis: int) -> Array:
    offsets = np.linspace(-1, 1, points_per_axis)
    coordinates = [center[index] + offsets * radius for index, radius in radii.items()]
    return vary_parameters(center, dict(zip(radii, np.meshgrid(*coordinates, sparse=True), strict=True)))


def _find_discrete_minima(losses: Array) -> np.typing.NDArray[np.bool_]:
    """Return a mask of the interior `losses` that are below their neighbors along every axis."""
    is_minimum = np.isfinite(losses)
    for axis in range(losses.ndim):
        differences = np.diff(losses, axis=axis, prepend=np.nan, append=np.nan)
        is_below_previous = np.delete(differences, -1, axis) < 0
        is_at_most_next = np.delete(differences, 0, axis) >= 0
        is_minimum &= is_below_previous & is_at_most_next
    return is_minimum


def _refine_minimum(objective: Objective, center: Parameters, radii: dict[int, float]) -> LocalMinimum | None:
    """Refine the grid twice around `center`. Return None at a pole like 1/w, where the loss range stays large."""
    points_per_axis = _count_points_per_axis(FINE_GRID_SIZE, len(radii))
    loss_ranges = []
    for _ in range(2):
        points = _create_grid(center, radii, points_per_axis).reshape(-1, len(center))
        losses = objective.compute_loss(points)
        loss_ranges.append(losses.max() - losses.min())
        center = to_parameters(points[losses.argmin()])
        radii = _compute_spacings(radii, points_per_axis)
    return LocalMinimum(center, float(losses.min())) if loss_ranges[1] < loss_ranges[0] / 2 else None
