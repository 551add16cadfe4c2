"""Sets the limits, ticks and names of matplotlib axes from a plot's area, and converts its coordinates."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gdtui.engine.vectors import Array
from gdtui.errors import sanitize_text
from gdtui.plots.matplotlib.palette import FRAME_COLOR, GRID_COLOR
from gdtui.plots.matplotlib.text import FONT_SIZE, SMALL_FONT_SIZE, get_text_properties, measure_text
from gdtui.plots.terminal.axis import Axis, Tick, compute_ticks
from gdtui.plots.terminal.chart import PlotArea

MIN_SPAN, MAX_SPAN, MIN_RELATIVE_SPAN = 1e-100, 1e100, 1e-9  # beyond these, matplotlib's transforms lose precision
MAX_DISTANCE_IN_SPANS = 1e100  # a vertex further away could overflow in pixels
MAX_NAME_LENGTH = 48
MIN_TICK_GAP_INCHES = 0.15
BREAK_HEIGHT_CELLS = 1.7
MIN_Y_TICK_COUNT = 4
FINE_CELL_COUNT = 600  # so many that aligning ticks to cells does not constrain their interval


def convert_coordinates(axis: Axis, values: ArrayLike) -> Array:
    """Return `values` for matplotlib: unchanged, or as fractions of `axis` if its range is extreme."""
    coordinates = np.asarray(values, np.float64)
    if not (MIN_SPAN < axis.span < MAX_SPAN and axis.span > MIN_RELATIVE_SPAN * abs(axis.center)):
        coordinates, axis = (coordinates - axis.low) / axis.span, Axis(0.0, 1.0)
    max_distance = MAX_DISTANCE_IN_SPANS * axis.span
    return np.clip(coordinates, axis.low - max_distance, axis.high + max_distance)


def convert_position(area: PlotArea, x: float, y: float) -> tuple[float, float]:
    return float(convert_coordinates(area.x, x)), float(convert_coordinates(area.y, y))


def get_limits(area: PlotArea) -> tuple[float, float, float, float]:
    """Return (left, right, bottom, top). As on the terminal, they lie half a cell beyond the ends of the axes."""
    left, top = convert_position(area, *area.cell_to_value(-0.5, -0.5))
    right, bottom = convert_position(area, *area.cell_to_value(area.width - 0.5, area.height - 0.5))
    return left, right, bottom, top


def get_size_inches(axes: Axes) -> tuple[float, float]:
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def select_y_ticks(area: PlotArea) -> list[Tick]:
    """Return the y ticks of `area`, or denser ones if a named, linear axis has fewer than MIN_Y_TICK_COUNT."""
    ticks = [tick for tick in area.y_ticks if _is_inside(area.y, area.height, tick)]
    is_linear_quantity = area.y.name and not area.y.is_logarithmic  # the ticks of an unnamed axis are categories
    if is_linear_quantity and 0 < len(ticks) < MIN_Y_TICK_COUNT:
        _, dense_ticks = compute_ticks(area.y, FINE_CELL_COUNT, FINE_CELL_COUNT // (2 * MIN_Y_TICK_COUNT))
        return max(ticks, [tick for tick in dense_ticks if _is_inside(area.y, area.height, tick)], key=len)
    return ticks


def configure_axes(axes: Axes, area: PlotArea) -> None:
    """Apply the limits, ticks and names of `area`. An area with no ticks, such as the surface's, gets no frame."""
    x_ticks = _thin_ticks(
        area.x, [tick for tick in area.x_ticks if _is_inside(area.x, area.width, tick)], get_size_inches(axes)[0]
    )
    y_ticks = select_y_ticks(area)
    axes.set_facecolor("white")
    axes.set_axisbelow(True)
    axes.tick_params(color=FRAME_COLOR, length=3, direction="out")
    axes.grid(True, color=GRID_COLOR, linewidth=0.6, linestyle="-")
    for side, spine in axes.spines.items():
        spine.set(color=FRAME_COLOR, linewidth=0.8, visible=bool(x_ticks or y_ticks) and side in ("left", "bottom"))
    for target, axis, ticks in ((axes.xaxis, area.x, x_ticks), (axes.yaxis, area.y, y_ticks)):
        labels = [_format_tick_label(label) for _, label in ticks]
        positions = convert_coordinates(axis, [value for value, _ in ticks])
        target.set_ticks(positions, labels, **get_text_properties("".join(labels), SMALL_FONT_SIZE))
        name = _format_axis_name(axis)
        target.set_label_text(name, **get_text_properties(name, FONT_SIZE))
    axes.axis(get_limits(area))


def draw_axis_break(axes: Axes, area: PlotArea) -> None:
    """Mark the gap between the y tick for 0 and the logarithmic range above it with two slashes."""
    y = [BREAK_HEIGHT_CELLS / area.height + offset for offset in (-0.007, 0.007)]
    slash = [(-1, -0.5), (1, 0.5)]
    axes.plot([0, 0], y, ls="none", marker=slash, ms=10, mew=1, c=FRAME_COLOR, transform=axes.transAxes, clip_on=False)


def _is_inside(axis: Axis, cell_count: int, tick: Tick) -> bool:
    return abs(tick[0] - axis.center) <= axis.span / 2 * cell_count / max(cell_count - 1, 1)


def _thin_ticks(axis: Axis, ticks: Sequence[Tick], width_inches: float) -> Sequence[Tick]:
    """Drop every other one of `ticks` until their labels are MIN_TICK_GAP_INCHES apart."""

    def measure_gap(first: Tick, second: Tick) -> float:
        label_width = (measure_text(first[1], SMALL_FONT_SIZE) + measure_text(second[1], SMALL_FONT_SIZE)) / 2
        return abs(second[0] - first[0]) / axis.span * width_inches - label_width

    while any(measure_gap(*pair) < MIN_TICK_GAP_INCHES for pair in pairwise(ticks)):
        zero_index = next((index for index, (value, _) in enumerate(ticks) if value == 0), 0)
        ticks = ticks[zero_index % 2 :: 2]
    return ticks


def _format_tick_label(label: str) -> str:
    return "−" + label[1:] if label.startswith("-") else label


def _format_axis_name(axis: Axis) -> str:
    name = sanitize_text(axis.name, MAX_NAME_LENGTH)
    return f"{name} (log scale)" if name and axis.is_logarithmic and "log" not in name else name
