"""The map's arrow against the gradient, whose length shows the gradient's magnitude."""

import math

import numpy as np

from gdtui.engine.vectors import vary_parameters
from gdtui.plots.description import Arrow, Position
from gdtui.plots.panes.map.bands import LossGrid
from gdtui.plots.panes.map.loss_slice import LossSlice2D
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.styles import StyleId

MAX_LENGTH_FRACTION = 0.22  # of the area's shorter side
MIN_MAX_LENGTH_DOTS = 12
LENGTH_EXPONENT = 1 / 3  # a linear length would vanish within a few steps of a descent
MIN_RELATIVE_SLOPE = 2e-3  # a smaller fraction of the reference slope gets no arrow
_SAMPLE_FRACTIONS = np.linspace(0, 1, 9)  # of the arrow, at which the loss must fall


@np.errstate(all="ignore")
def compute_reference_slope(grid: LossGrid, area: PlotArea) -> float:
    """Return the gradient norm that gets a full-length arrow: the median over `grid`."""
    row_count, column_count = grid.losses.shape
    x_slopes = np.diff(grid.losses, axis=1)[1:] * ((column_count - 1) / area.x.span)
    y_slopes = np.diff(grid.losses, axis=0)[:, 1:] * ((row_count - 1) / area.y.span)
    norms = np.hypot(x_slopes, y_slopes)
    norms = norms[np.isfinite(norms) & (norms > 0)]
    return float(np.sort(norms)[len(norms) // 2]) if len(norms) else math.inf  # np.median would import numpy.ma


def describe_descent_arrow(
    area: PlotArea, loss_slice: LossSlice2D, position: Position, gradient: Position, reference_slope: float
) -> Arrow | None:
    """Return an arrow from `position` against `gradient`; None where the loss is nearly flat."""
    slope = math.hypot(*gradient)
    if not MIN_RELATIVE_SLOPE < slope / reference_slope < math.inf:
        return None
    dot_dx, dot_dy = gradient[0] / slope * area.dots_per_x, gradient[1] / slope * area.dots_per_y
    dots_per_unit = math.hypot(dot_dx, dot_dy)
    if not 0 < dots_per_unit < math.inf:
        return None
    max_dots = max(MIN_MAX_LENGTH_DOTS, MAX_LENGTH_FRACTION * min(2 * area.width, 4 * area.height))
    length = max_dots * min(slope / reference_slope, 1) ** LENGTH_EXPONENT / dots_per_unit
    direction = -gradient[0] / slope, -gradient[1] / slope
    min_length = 1 / max(abs(dot_dx) / 2, abs(dot_dy) / 4)  # one cell, so that the point cannot hide the head
    if length > min_length:
        length *= _find_descending_fraction(loss_slice, position, (length * direction[0], length * direction[1]))
    length = max(length, min_length)
    end = position[0] + length * direction[0], position[1] + length * direction[1]
    return Arrow(position, end, StyleId.TANGENT, label="downhill")


@np.errstate(all="ignore")
def _find_descending_fraction(loss_slice: LossSlice2D, position: Position, offset: Position) -> float:
    """Return the fraction of `offset` from `position` over which the loss falls."""
    x_values, y_values = position[0] + offset[0] * _SAMPLE_FRACTIONS, position[1] + offset[1] * _SAMPLE_FRACTIONS
    points = vary_parameters(loss_slice.parameters, {loss_slice.pair[0]: x_values, loss_slice.pair[1]: y_values})
    losses = loss_slice.objective.create_local_approximation(loss_slice.anchor).compute_loss(points).tolist()
    last_index = len(losses) - 1
    return (
        next((index for index in range(last_index) if not losses[index + 1] <= losses[index]), last_index) / last_index
    )
