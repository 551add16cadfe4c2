"""The axes of the whole curve. They change only in jumps, when the point would leave them."""

import math

import numpy as np

from gdtui.engine.objective import Geometry, Objective
from gdtui.engine.vectors import Parameters, get_search_radii
from gdtui.models.linear import LinearModel
from gdtui.plots.panes.base import needs_refit
from gdtui.plots.panes.slope.loss_slice import LossSlice
from gdtui.plots.panes.slope.trail import Trail
from gdtui.plots.terminal.axis import Axis
from gdtui.simulation.run_view import ParameterRunView

INITIAL_HEADROOM = 1.55  # the y span, as a multiple of the initial point's height
# After a jump, likewise. A larger factor would draw a diverging point low on the wall.
Y_GROWTH_FACTOR = 1.7
X_GROWTH_FACTOR = 1.35
MINIMIZER_RANGE_FRACTION = 0.6  # a parabola's minimizer stays within this central fraction of the x axis
Y_RANGE_SAMPLE_COUNT = 41


class SliceViewport:
    """The ranges `x` and `y` for the parameter at `index`."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.x = self.y = Axis(0, 1)
        self._initial_axes = self.x, self.y
        self._start: Parameters | None = None
        self._last_jump_step = 0

    def create_slice(self, run: ParameterRunView, trail: Trail) -> LossSlice:
        """Return the slice through the parameters of `run`, and update the axes for it."""
        self._update_start(run)
        loss_slice = LossSlice(run.objective, run.parameters, self.index, self.x.span)
        self._update_axes(run, loss_slice, trail)
        return loss_slice

    def _update_start(self, run: ParameterRunView) -> None:
        """Return to the axes of step 0 if `run` has a new start, or was rewound to before the last jump."""
        if run.start != self._start:
            self._fit_initial_axes(run)
            self._last_jump_step = run.step + 1
        if run.step < self._last_jump_step:
            (self.x, self.y), self._last_jump_step = self._initial_axes, 0

    def _update_axes(self, run: ParameterRunView, loss_slice: LossSlice, trail: Trail) -> None:
        """Make the axes contain `trail`, which ends at the cursor of `run`, and the bottom of `loss_slice`."""
        x = self._fit_x_axis(loss_slice, trail)
        y = self._fit_y_axis(run, loss_slice, trail, x)
        if (x, y) != (self.x, self.y):
            self.x, self.y, self._last_jump_step = x, y, run.step or 1

    def _fit_initial_axes(self, run: ParameterRunView) -> None:
        """Fit the axes of step 0. They stay fixed while the user moves the start within them."""
        x, previous_y = self._initial_axes
        default_x = _compute_default_range(run.objective, run.start, self.index)
        must_refit = self._start is None or needs_refit(x, default_x, run.start[self.index], is_extended=False)
        x = default_x if must_refit else x
        start_slice, start_loss = LossSlice(run.objective, run.start, self.index, x.span), run.get_loss(0)
        low, high = _compute_loss_range(run, start_slice, x)
        if math.isfinite(start_loss):
            low = min(low, start_loss)
            headroom = INITIAL_HEADROOM if run.objective.quadratic else 1.15
            high = max(high, low + headroom * (start_loss - low))
        y = Axis.from_range(low, high)
        is_reusable = previous_y.contains(start_loss) and abs(y.low - previous_y.low) < 0.05 * previous_y.span
        keeps_y = not must_refit and is_reusable and y.span > 0.35 * previous_y.span
        self._initial_axes, self._start = (x, previous_y if keeps_y else y), run.start

    def _fit_x_axis(self, loss_slice: LossSlice, trail: Trail) -> Axis:
        x, (low, high) = self.x, trail.position_range
        minimizer = loss_slice.minimizer if loss_slice.second_derivative else None
        if minimizer is not None and not math.isfinite(minimizer):
            minimizer = None
        is_centered = minimizer is None or abs(minimizer - x.center) <= MINIMIZER_RANGE_FRACTION * x.span / 2
        if is_centered and x.contains(low) and x.contains(high):
            return x
        center = self._initial_axes[0].center if minimizer is None else minimizer
        radius = max(self._initial_axes[0].span / 2, X_GROWTH_FACTOR * max(high - center, center - low))
        return Axis.from_range(center - radius, center + radius)

    def _fit_y_axis(self, run: ParameterRunView, loss_slice: LossSlice, trail: Trail, x: Axis) -> Axis:
        (low, high), (min_loss, max_loss) = self.y[:2], trail.loss_range
        tolerance = 0.03 * self.y.span  # the pane pads the bottom by more than this
        has_moving_bottom = not run.optimum and len(run.trainable_indices) > 1
        if x != self.x or has_moving_bottom:
            min_loss = min(min_loss, _compute_loss_range(run, loss_slice, x)[0])
        if min_loss < low - tolerance:
            low = min_loss - 0.25 * (high - min_loss)
            low = max(low, 0.0) if run.objective.data else low
        # Both axes jump together, so that the point stays at about the same height.
        if max_loss > high or x != self.x:
            high = max(high, low + Y_GROWTH_FACTOR * (max_loss - low))
        return Axis.from_range(low, high)


def _compute_loss_range(run: ParameterRunView, loss_slice: LossSlice, x: Axis) -> tuple[float, float]:
    """Return the range of the lowest known loss and most of `loss_slice` over `x`, without its steepest ends."""
    losses = np.sort(loss_slice.compute_losses(np.linspace(x.low, x.high, Y_RANGE_SAMPLE_COUNT)))
    finite_losses = losses[np.isfinite(losses)].tolist() or [0.0]
    near_lowest, high = finite_losses[len(finite_losses) // 20], finite_losses[len(finite_losses) * 4 // 5]
    low = max(finite_losses[0], near_lowest - (high - near_lowest))  # a pole must not flatten the rest
    if run.optimum:
        return min(low, run.optimum.min_loss), high
    return (0.0 if run.objective.data else low), high


def _compute_default_range(objective: Objective, start: Parameters, index: int) -> Axis:
    """Return the initial x range. A parabola is centered, and rises to the loss at `start` within the range."""
    if objective.geometry in (Geometry.CONVEX, Geometry.NONSMOOTH):
        return _compute_convex_default_range(objective, start[index], index)
    quadratic = objective.quadratic
    second_derivative = float(quadratic.hessian[index, index]) if quadratic else 0.0
    if not quadratic or not second_derivative:
        return Axis.from_range(-get_search_radii(start)[index], get_search_radii(start)[index])
    minimizer = start[index] - objective.compute_batch_gradient(start)[index] / second_derivative
    radius = math.sqrt(2 * float(quadratic.compute_suboptimality(start)) / second_derivative)
    radius = radius if radius > 1e-9 * abs(minimizer) else abs(minimizer) / 2
    return Axis.from_range(minimizer - 1.25 * radius, minimizer + 1.25 * radius)


def _compute_convex_default_range(objective: Objective, start: float, index: int) -> Axis:
    """Return a range that contains `start` and the optimum, and changes a typical row's z by a few units."""
    feature_scale = 1.0
    if isinstance(objective, LinearModel) and index in objective.parameter_groups.weights:
        feature_scale = math.hypot(*objective.z_score_transform[[index, *objective.parameter_groups.biases], index])
    optimal = objective.optimum.minimizer[index] if objective.optimum else start
    margin = 2.5 / feature_scale
    if isinstance(objective, LinearModel) and not objective.is_classification:  # z is in the units of y
        target_deviation = float(objective.training_data.standard_deviations[-1]) or 1.0
        margin = max(target_deviation / feature_scale, abs(optimal - start) / 2)
    return Axis.from_range(min(start, optimal) - margin, max(start, optimal) + margin)
