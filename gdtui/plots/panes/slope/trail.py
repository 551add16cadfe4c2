"""The earlier steps of a run, as points (parameter value, loss).

Each point has the loss of its own step. So it never moves, and lies off the current curve if other parameters have.
"""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from gdtui.plots.description import Curve, Overlap, Position
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import LineStyle
from gdtui.plots.terminal.styles import StyleId
from gdtui.simulation.run_view import ParameterRunView

type Cell = tuple[int, int]

RECENT_STEP_COUNT = 24
# Every step up to 50, then steps 4% apart: by then a smooth run moves by less than a cell between them.
SAMPLED_STEPS = sorted({*range(50), *(round(50 * 1.04**exponent) for exponent in range(500))})
MAX_CONNECTED_STEPS = 5
MIN_CONNECTED_STEP_CELLS = 3


class Trail(NamedTuple):
    recent_points: list[Position]  # of consecutive steps; the last is the current one
    position_range: tuple[float, float]  # of all points
    loss_range: tuple[float, float]


class TrailSampler:
    """Reads one run's trail, at a cost per frame that does not grow with the steps."""

    def __init__(self) -> None:
        self._run_key: Hashable = None
        self._sampled_points: list[Position] = []  # one for each of the first SAMPLED_STEPS
        self._sampled_extremes: list[Position] = []
        self._cells_key: Hashable = None
        self._sampled_points_by_cell: dict[Cell, Position] = {}

    def read_trail(self, run: ParameterRunView, index: int) -> Trail:
        """Return the trail of the parameter at `index`, up to the cursor of `run`."""
        first_step = max(0, run.step - RECENT_STEP_COUNT)
        self._update_samples(run, index, bisect_left(SAMPLED_STEPS, first_step))
        positions = run.get_parameters(first_step, run.step)[:, index].tolist()
        recent_points = list(zip(positions, run.get_losses(first_step, run.step).tolist(), strict=True))
        (min_position, min_loss), (max_position, max_loss) = (
            _find_extremes(recent_points + self._sampled_extremes) or [(0.0, 0.0)] * 2
        )
        return Trail(recent_points, (min_position, max_position), (min_loss, max_loss))

    def get_points_by_cell(self, trail: Trail, area: PlotArea) -> dict[Cell, Position]:
        """Return one earlier point for each cell of `area` that has any. `trail` is the last one read."""
        cells_key = self._run_key, len(self._sampled_points), area.key
        if cells_key != self._cells_key:
            self._cells_key, self._sampled_points_by_cell = cells_key, _group_by_cell(self._sampled_points, area)
        return _group_by_cell(trail.recent_points[:-1], area) | self._sampled_points_by_cell

    def _update_samples(self, run: ParameterRunView, index: int, sample_count: int) -> None:
        run_key, points = (run, run.revision, run.start, index), self._sampled_points
        if run_key == self._run_key and sample_count == len(points):
            return
        del points[sample_count if run_key == self._run_key else 0 :]
        if len(points) < sample_count:
            steps = run.snap_to_checkpoints(np.array(SAMPLED_STEPS[len(points) : sample_count]))
            positions = run.get_parameters_at(steps)[:, index].tolist()
            points += zip(positions, map(run.get_loss, steps.tolist()), strict=True)
        self._run_key, self._sampled_extremes = run_key, _find_extremes(points)


def describe_oscillation(trail: Trail, area: PlotArea, style: StyleId) -> list[Curve]:
    """Connect the last steps if they are long and reverse direction, since their order is otherwise unclear."""
    positions, losses = zip(*trail.recent_points[-MAX_CONNECTED_STEPS - 1 :], strict=True)
    if len(positions) < 3:
        return []
    previous_update, last_update = positions[-2] - positions[-3], positions[-1] - positions[-2]
    is_long = abs(last_update) * area.dots_per_x >= 2 * MIN_CONNECTED_STEP_CELLS
    if not is_long or (previous_update > 0) == (last_update > 0):
        return []
    return [Curve(positions, losses, style, LineStyle.FAINT, Overlap.UNDER)]


def _find_extremes(points: Iterable[Position]) -> list[Position]:
    """Return the lower left and upper right corners around the finite `points`; an empty list if there are none."""
    finite_points = [point for point in points if math.isfinite(point[0]) and math.isfinite(point[1])]
    if not finite_points:
        return []
    positions, losses = zip(*finite_points, strict=True)
    return [(min(positions), min(losses)), (max(positions), max(losses))]


def _group_by_cell(points: Iterable[Position], area: PlotArea) -> dict[Cell, Position]:
    points_by_cell = {}
    for point in points:
        dot_x, dot_y = area.to_dots(*point)
        if 0 <= dot_x < 2 * area.width and 0 <= dot_y < 4 * area.height:
            points_by_cell[int(dot_x / 2), int(dot_y / 4)] = point
    return points_by_cell
