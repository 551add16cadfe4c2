"""The magnified view of a step that is too small to see on the whole curve.

Its x values are offsets from the current position, and its y values are offsets from the current loss, so that they
keep their precision at any magnification. The magnification is that of x; y is scaled to fit the curve.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gdtui.messages.direction import count_crawl_steps
from gdtui.messages.formatting import format_approximate, format_number
from gdtui.plots.description import Curve, Inset, Layer, Markers, Plot, Position, StepArrow
from gdtui.plots.panes.slope.curve import get_unit_samples
from gdtui.plots.panes.slope.loss_slice import LossSlice
from gdtui.plots.panes.slope.placement import Box
from gdtui.plots.panes.slope.tangent import describe_tangent
from gdtui.plots.panes.slope.trail import RECENT_STEP_COUNT, Trail
from gdtui.plots.terminal.axis import Axis, round_up
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.plots.terminal.styles import StyleId
from gdtui.simulation.run_view import ParameterRunView

MIN_VISIBLE_STEP_CELLS = 1.0
MIN_MAGNIFICATION = 5
EDGE_SHIFT_FRACTION = 0.002  # keeps vertices off the edges of dots, where rounding error would make them flicker
MIN_STEP_ULPS = 16  # a smaller step is mostly rounding error
MIN_STEP_SIZE = 1e-140  # the square of a smaller step would underflow
MAX_MINIMIZER_DISTANCE_STEPS = 6  # a nearer minimizer is kept in view
MIN_SPAN_STEPS = 4
MIN_SLIDING_SPAN_STEPS = 6  # a point that follows a sliding minimum must not seem to arrive in one long step
MAX_CRAWL_STEP_CELLS = 2.5  # a crawl must look like one, in a magnifier of any width
MOMENTUM_STEP_COUNT = 4


class MagnifiedStep(NamedTuple):
    size: float  # the typical size of the current steps
    update: float | None  # the next step; None if it is unknown or hidden
    minimizer_offset: float | None  # None unless the minimizer is near
    minimizer_shift: float  # in the next step; 0 unless that is comparable to `update`
    is_crawling: bool


def measure_small_step(
    run: ParameterRunView, loss_slice: LossSlice, trail: Trail, next_position: float | None, area: PlotArea
) -> MagnifiedStep | None:
    """Return the step to magnify; None if it is visible in `area`, or too small for floats to resolve."""
    update = None if next_position is None else next_position - loss_slice.position
    size = _compute_typical_step_size(run, trail, update)
    min_size = max(MIN_STEP_ULPS * math.ulp(loss_slice.position), MIN_STEP_SIZE)
    if not min_size <= size < MIN_VISIBLE_STEP_CELLS * 2 / area.dots_per_x or not math.isfinite(loss_slice.slope):
        return None
    minimizer, is_crawling = loss_slice.minimizer, count_crawl_steps(run, loss_slice.index) is not None
    if minimizer is None or not abs(minimizer - loss_slice.position) <= MAX_MINIMIZER_DISTANCE_STEPS * size:
        return MagnifiedStep(size, update, None, 0.0, is_crawling)
    shift = 0.0
    if len(run.trainable_indices) > 1 and run.next_parameters and run.has_next_step:
        next_minimizer = LossSlice(run.objective, run.next_parameters, loss_slice.index, area.x.span).minimizer
        shift = 0.0 if next_minimizer is None else next_minimizer - minimizer
    significant_shift = shift if abs(shift) >= size / 2 else 0.0
    return MagnifiedStep(size, update, minimizer - loss_slice.position, significant_shift, is_crawling)


def describe_magnifier(
    step: MagnifiedStep,
    loss_slice: LossSlice,
    trail: Trail,
    outer_area: PlotArea,
    box: Box,
    style: StyleId,
    glyphs: GlyphSet,
    is_curve_fixed: bool,
) -> Inset | None:
    """Return the magnifier in `box` of `outer_area`; None below MIN_MAGNIFICATION."""
    width, height = box[2:]
    unmagnified_span = (width - 1) * 2 / outer_area.dots_per_x
    magnification = _round_down(unmagnified_span / _compute_min_span(step, width))
    if magnification < MIN_MAGNIFICATION:
        return None
    x = _choose_x_axis(step, unmagnified_span / magnification)
    offsets = x.low + x.span * get_unit_samples(17 if height < 10 else 33)
    changes = loss_slice.compute_loss_changes(offsets)
    finite_changes = changes[np.isfinite(changes)].tolist() or [0.0]
    y = Axis.from_range(min(finite_changes), max(finite_changes))
    y = Axis(y.low - y.span / (height - 2), y.high)  # the bottom row is the arrow's
    area = PlotArea(_shift_off_dot_edges(x), _shift_off_dot_edges(y), box)

    def describe_marks(mark_offsets: list[float], symbol: str, is_on_curve: bool = True) -> Markers:
        heights = np.interp(mark_offsets, offsets, changes).tolist() if is_on_curve else [y.low] * len(mark_offsets)
        return Markers(mark_offsets, heights, symbol, style)

    # On a moving curve the earlier losses are out of view, so the marks show only positions, in the arrow's row.
    earlier_offsets = (position - loss_slice.position for position, _ in trail.recent_points[:-1])
    layers: list[Layer] = [
        Curve(offsets, changes, StyleId.PLAIN),
        *describe_tangent(area, (offsets, changes), (0.0, 0.0), loss_slice.slope, glyphs),
        describe_marks(list(filter(x.contains, earlier_offsets)), "•", is_curve_fixed),
    ]
    if step.update:
        layers += [StepArrow((0.0, 0.0), step.update, style), describe_marks([step.update], "○")]
    layers.append(Markers([0.0], [0.0], "●", style))
    anchor: Position = trail.recent_points[-1]
    return Inset(Plot(area, layers), _format_title(magnification, width, glyphs), anchor)


def _compute_typical_step_size(run: ParameterRunView, trail: Trail, update: float | None) -> float:
    """Return the size of `update`, or the largest of the last few if they fluctuate, which keeps the view steady."""
    trainer = run.trainer
    if trainer and trainer.sampler:
        step_count = RECENT_STEP_COUNT
    elif trainer and not trainer.is_vanilla_gd:
        step_count = MOMENTUM_STEP_COUNT
    else:
        step_count = int(update is None)
    positions = [position for position, _ in trail.recent_points[-step_count - 1 :]]
    return max([abs(update or 0.0), *(abs(new - old) for old, new in pairwise(positions))])


def _compute_min_span(step: MagnifiedStep, width: int) -> float:
    min_span = step.size * (MIN_SLIDING_SPAN_STEPS if step.minimizer_shift else MIN_SPAN_STEPS)
    if step.is_crawling:
        min_span = max(min_span, step.size * (width - 1) / MAX_CRAWL_STEP_CELLS)
    if step.minimizer_offset is None:
        return min_span
    return max(min_span, _get_max_minimizer_distance(step, step.minimizer_offset) / 0.7)


def _get_max_minimizer_distance(step: MagnifiedStep, minimizer_offset: float) -> float:
    return max(abs(minimizer_offset), abs(minimizer_offset - (step.update or 0.0)))


def _choose_x_axis(step: MagnifiedStep, span: float) -> Axis:
    """Fix a near minimizer in the view, so that the point moves and the curve does not. Otherwise fix the point."""
    center = step.minimizer_offset or 0.0
    if step.minimizer_offset and _get_max_minimizer_distance(step, center) > 0.45 * span:
        center -= math.copysign(0.25 * span, center)
    return Axis(center - span / 2, center + span / 2)


def _shift_off_dot_edges(axis: Axis) -> Axis:
    shift = EDGE_SHIFT_FRACTION * axis.span
    return Axis(axis.low + shift, axis.high + shift)


def _round_down(value: float) -> float:
    """Round `value` down to 1, 2 or 5 times a power of ten."""
    return float(f"{1 / round_up(1 / value):.0e}") if value < 1e300 else 1e300


def _format_title(magnification: float, width: int, glyphs: GlyphSet) -> str:
    exponent_text = format_number(magnification, 1)
    factor_text = format_approximate(magnification) if magnification < 1e15 else exponent_text
    titles = f"zoom ×{factor_text}", f"zoom ×{exponent_text}"
    return next((title for title in titles if len(glyphs.transliterate(title)) <= width - 2), f"×{exponent_text}")
