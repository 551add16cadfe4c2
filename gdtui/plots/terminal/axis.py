"""An axis range, and round tick values that align with its cells."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.vectors import Array
from gdtui.messages.formatting import count_distinguishing_digits, format_number

MAX_MAGNITUDE = 1e305
TICK_TOLERANCE_CELLS = 0.499  # a value this far beyond an axis's end is still in its outer cell
LOG_TICK_MANTISSAS = ((1, 2, 3, 5), (1, 2, 5), (1, 3), (1,))  # densest first
Tick = tuple[float, str]


class Axis(NamedTuple):
    """If `is_logarithmic`, then `low`, `high` and all drawn values are base-10 logarithms."""

    low: float
    high: float
    is_logarithmic: bool = False
    has_integer_ticks: bool = False
    has_negative_ticks: bool = True
    name: str = ""
    has_zero_break: bool = False  # logarithmic, except that `compute_ticks` extends `low` to a tick that stands for 0
    anchor: float | None = None  # a coordinate to put at the center of a cell, in preference to the ticks
    max_narrow_span: float = 1.5  # in decades; up to this, a logarithmic axis has ticks between the powers of ten

    @classmethod
    def from_range(cls, low: float, high: float, margin: float = 0.0) -> Axis:
        low, high = (min(max(float(end), -MAX_MAGNITUDE), MAX_MAGNITUDE) for end in (low, high))
        size = max(abs(low), abs(high))
        if high - low <= max(1e-14 * size, 1e-300):
            half_span = size / 2 if size > 1e-300 else 1.0
            return cls(low - half_span, high + half_span)
        return cls(low - margin * (high - low), high + margin * (high - low))

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def center(self) -> float:
        return self.low / 2 + self.high / 2

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    @np.errstate(divide="ignore", invalid="ignore")
    def to_coordinates(self, values: ArrayLike) -> Array:
        """Convert `values` to coordinates. One that a logarithmic axis cannot show is placed beyond `low`."""
        array = np.asarray(values, np.float64)
        if not self.is_logarithmic:
            return array
        coordinates = np.maximum(np.log10(np.maximum(array, 0)), self.low - 10 * self.span)
        return np.where(array == 0, self.low, coordinates) if self.has_zero_break else coordinates

    def widen(self, factor: float) -> Axis:
        return Axis.from_range(self.center - self.span * factor / 2, self.center + self.span * factor / 2)


def round_up(value: float) -> float:
    """Round `value` up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(mantissa * power for mantissa in (1, 2, 5, 10) if mantissa * power >= value * (1 - 1e-9))


@lru_cache(maxsize=64)
def compute_ticks(axis: Axis, cell_count: int, min_spacing: int) -> tuple[Axis, list[Tick]]:
    """Return `axis`, minimally widened so that its ticks are a whole number of cells apart, and those ticks.

    `min_spacing` is in cells.
    """
    if axis.has_zero_break:
        return _compute_ticks_with_zero_break(axis, cell_count, min_spacing)
    has_two_powers = axis.is_logarithmic and math.floor(axis.high) > math.ceil(axis.low)
    if axis.is_logarithmic and not (axis.span > axis.max_narrow_span and has_two_powers):
        return _compute_narrow_log_ticks(axis, cell_count, min_spacing)
    best_spacing = _choose_spacing(axis, cell_count, min_spacing)
    if best_spacing is None:
        return axis, []
    widened, values = _place_ticks(axis, cell_count, *best_spacing)
    return widened, [(value, _format_tick(widened, value, best_spacing[0])) for value in values]


def _compute_ticks_with_zero_break(axis: Axis, cell_count: int, min_spacing: int) -> tuple[Axis, list[Tick]]:
    gap_cell_count = 1 if cell_count < 7 else max(2, cell_count // 10)
    log_cell_count = max(2, cell_count - gap_cell_count)
    log_axis, ticks = compute_ticks(axis._replace(has_zero_break=False), log_cell_count, min_spacing)
    zero = log_axis.low - gap_cell_count * log_axis.span / (log_cell_count - 1)
    return log_axis._replace(low=zero, has_zero_break=True), [(zero, "0"), *ticks]


def _compute_narrow_log_ticks(axis: Axis, cell_count: int, min_spacing: int) -> tuple[Axis, list[Tick]]:
    """Return round ticks for an axis too short for ticks at powers of ten. Each is drawn in its nearest cell."""
    cell_size = axis.span / max(cell_count - 1, 1)
    if axis.anchor is not None:
        axis = _align_to_cells(axis, max(cell_count, 2), cell_size)
    low, high = axis.low - TICK_TOLERANCE_CELLS * cell_size, axis.high + TICK_TOLERANCE_CELLS * cell_size
    exponent, penalties = math.floor(low), {}
    for multiples in _get_round_multiples(10 ** (low - exponent), 10 ** (high - exponent)):
        values = (float(f"{multiple:.15f}e{exponent}") for multiple in multiples)
        visible = tuple(value for value in values if 0 < value < math.inf and low <= math.log10(value) <= high)
        cells = [round((math.log10(value) - axis.low) / cell_size) for value in visible]
        spacing = min((second - first for first, second in pairwise(cells)), default=math.inf)
        if spacing >= 1:
            penalties[visible] = len(visible) < 2, max(0, min_spacing - spacing), -len(visible)
    tick_values = min(penalties, key=penalties.__getitem__, default=())
    return axis, [(math.log10(value), _format_log_tick(value)) for value in tick_values]


def _get_round_multiples(low: float, high: float) -> list[list[float]]:
    """Return alternative ascending lists of round numbers that cover `low` to `high`, where 1 ≤ `low` < 10."""
    alternatives: list[list[float]] = [
        [mantissa * 10**exponent for exponent in range(4) for mantissa in mantissas] for mantissas in LOG_TICK_MANTISSAS
    ]
    if low < high < 4 * low:
        for interval in {round_up((high - low) / interval_count) for interval_count in (2, 4, 8)}:
            indices = range(math.ceil(low / interval), math.floor(high / interval) + 1)
            alternatives.append([float(f"{index * interval:.15g}") for index in indices])
    return alternatives


@lru_cache(maxsize=64)
def _choose_spacing(axis: Axis, cell_count: int, min_spacing: int) -> tuple[float, int] | None:
    """Return the best distance between ticks, as (value interval, cells); None if no interval fits."""
    penalties = {}
    for interval in _get_round_intervals(axis, axis.span / max(cell_count, 2)):
        spacing = math.floor(interval / axis.span * (cell_count - 1) + 1e-9)
        if spacing < 1:
            continue
        widened, values = _place_ticks(axis, cell_count, interval, spacing)
        crowding_penalty = 10 * max(0, min_spacing - spacing) + (100 if len(values) < 2 else 0)
        padding, sparsity_penalty = widened.span / axis.span - 1, 0.06 * spacing / min_spacing
        if axis.is_logarithmic and len(values) < 3:
            sparsity_penalty += 0.4  # a reader cannot interpolate between two distant powers of ten
        penalties[interval, spacing] = crowding_penalty + padding + sparsity_penalty
    return min(penalties, key=penalties.__getitem__, default=None)


def _place_ticks(axis: Axis, cell_count: int, interval: float, spacing: int) -> tuple[Axis, list[float]]:
    widened = _align_to_cells(axis, cell_count, interval / spacing)
    tolerance = 1e-6 if axis.anchor is None else TICK_TOLERANCE_CELLS / spacing
    first_index = math.ceil(widened.low / interval - tolerance)
    last_index = math.floor(widened.high / interval + tolerance)
    if not axis.has_negative_ticks:
        first_index = max(first_index, 0)
    return widened, [index * interval for index in range(first_index, last_index + 1)]


def _get_round_intervals(axis: Axis, min_interval: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10(min_interval))
    mantissas: tuple[float, ...] = (1, 2, 2.5, 5)
    if axis.is_logarithmic:
        mantissas = (1, 2, 3, 4, 5)
    elif axis.has_integer_ticks:
        mantissas = (1, 2, 5)
    intervals = [mantissa * power * 10**exponent for exponent in range(4) for mantissa in mantissas]
    lower_bound = 1 if axis.has_integer_ticks or axis.is_logarithmic else 0
    upper_bound = max(axis.span * 1.3, lower_bound)
    return [interval for interval in intervals if lower_bound <= interval <= upper_bound and interval < MAX_MAGNITUDE]


def _align_to_cells(axis: Axis, cell_count: int, cell_size: float) -> Axis:
    span = cell_size * (cell_count - 1)
    low = axis.low if axis.has_integer_ticks else axis.center - span / 2
    anchor = axis.anchor or 0.0
    low = anchor + round((low - anchor) / cell_size) * cell_size
    return axis._replace(low=low, high=low + span)


def _format_tick(axis: Axis, value: float, interval: float) -> str:
    if axis.is_logarithmic:
        if axis.has_integer_ticks and 3 <= value < 9:
            return f"{10 ** (value % 3):.0f}{'k' if value < 6 else 'M'}"
        return format_number(10.0**value) if -3 <= value <= 4 else f"1e{value:.0f}"
    magnitude = max(abs(axis.low), abs(axis.high))
    digits = count_distinguishing_digits(magnitude, magnitude - interval, 2) + 1
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value and size <= interval * (5 if suffix == "M" else 0.5) and abs(value) < 1e9:
            return format_number(value / size, digits) + suffix
    return format_number(value, digits)


def _format_log_tick(value: float) -> str:
    digits = next(digits for digits in range(1, 18) if float(f"{value:.{digits}g}") == value)
    return format_number(value, digits)
