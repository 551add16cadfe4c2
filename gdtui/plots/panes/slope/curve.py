"""Samples the whole curve of a loss slice."""

import math
from functools import lru_cache

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.plots.panes.slope.loss_slice import LossSlice
from gdtui.plots.terminal.chart import PlotArea

FIT_VERTEX_COUNT, FORMULA_VERTEX_COUNT = 41, 161
SNAP_DOTS = 0.5  # a sliding parabola moves in increments of this size, so that most frames reuse its dots


def sample_curve(loss_slice: LossSlice, area: PlotArea, has_data: bool, is_fixed: bool) -> tuple[Array, Array]:
    """Return (positions, losses) over `area`. `is_fixed` is True if no other parameter can move the curve."""
    if loss_slice.second_derivative and loss_slice.minimizer is not None:
        minimizer, min_loss = loss_slice.minimizer, float(loss_slice.compute_losses(loss_slice.minimizer))
        if area.x.contains(minimizer) and area.y.contains(min_loss):
            if not is_fixed:
                minimizer = _snap_to_grid(minimizer, area.x.low, SNAP_DOTS / area.dots_per_x)
                min_loss = _snap_to_grid(min_loss, area.y.low, SNAP_DOTS / (area.dots_per_y or math.inf))
            return _sample_parabola(minimizer, min_loss, loss_slice.second_derivative, area)
    vertex_count = min(FIT_VERTEX_COUNT if has_data else FORMULA_VERTEX_COUNT, 2 * area.width + 1)
    positions = area.x.low + area.x.span * get_unit_samples(vertex_count)
    if not has_data and area.x.contains(loss_slice.position):  # the point may be in a valley between two samples
        positions[np.abs(positions - loss_slice.position).argmin()] = loss_slice.position
    return positions, loss_slice.compute_losses(positions)


@lru_cache(maxsize=8)
def get_unit_samples(count: int) -> Array:
    return np.linspace(0, 1, count)


def _snap_to_grid(value: float, origin: float, interval: float) -> float:
    return origin + round((value - origin) / interval) * interval if interval else value


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _sample_parabola(
    minimizer: float, min_loss: float, second_derivative: float, area: PlotArea
) -> tuple[Array, Array]:
    """Sample only the part below the top of `area`, so that a narrow parabola is as smooth as a wide one."""
    visible_radius = math.sqrt(2 * max(0.0, area.y.high - min_loss)) / math.sqrt(second_derivative)
    radius = min(visible_radius, max(area.x.high - minimizer, minimizer - area.x.low))
    offsets = radius * (2 * get_unit_samples(25 if area.height < 24 else 65) - 1)
    return minimizer + offsets, min_loss + second_derivative / 2 * offsets * offsets
