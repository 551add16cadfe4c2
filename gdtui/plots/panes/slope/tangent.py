"""The tangent at the current point, and the rise over run that gives its slope."""

import math

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.messages.formatting import format_number
from gdtui.plots.description import Curve, Layer, Overlap, Position, Text
from gdtui.plots.terminal.axis import round_up
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import MONOCHROME, GlyphSet, LineStyle
from gdtui.plots.terminal.styles import StyleId

HALF_LENGTH_FRACTION = 0.11  # of the area's width
MAX_HALF_HEIGHT_FRACTION = 0.3  # of its height
MIN_HALF_LENGTH_DOTS = 7
MIN_RUN_DOTS, MIN_RISE_DOTS = 5, 5
MAX_RUN_FRACTION = 0.15  # of the x axis


def compute_screen_slope(area: PlotArea, slope: float) -> float:
    """Return the magnitude of `slope` in vertical dots per horizontal dot."""
    return abs(slope) * area.dots_per_y / area.dots_per_x


def describe_tangent(
    area: PlotArea,
    curve: tuple[Array, Array],
    point: Position,
    slope: float,
    glyphs: GlyphSet,
    min_uphill_width: float = 0.0,
) -> list[Layer]:
    """Return the line through `point` of `curve` with `slope`, which crosses about as many cells for any `slope`."""
    max_height_dots = max(MIN_HALF_LENGTH_DOTS, MAX_HALF_HEIGHT_FRACTION * 4 * area.height)
    width_dots = max(MIN_HALF_LENGTH_DOTS, min(HALF_LENGTH_FRACTION * 2 * area.width, max_height_dots))
    height_dots = min(2 * width_dots, max_height_dots)  # a cell is twice as many dots high as wide
    half_width = 1 / math.hypot(1 / width_dots, compute_screen_slope(area, slope) / height_dots) / area.dots_per_x
    uphill_width = max(half_width, min_uphill_width)
    (x, y), offsets = point, (-half_width, uphill_width) if slope > 0 else (-uphill_width, half_width)
    # Without color or fine dots, only its shape distinguishes the tangent from the curve.
    line_style = LineStyle.HEAVY if glyphs is MONOCHROME or glyphs.name != "braille" else LineStyle.FINE
    ends = [x + offset for offset in offsets], [y + slope * offset for offset in offsets]
    # A shifted tangent stays on its own side: under a convex curve, and over a concave one.
    left_loss, loss, right_loss = np.interp((x - half_width, x, x + half_width), *curve).tolist()
    is_concave = left_loss + right_loss < 2 * loss
    overlap = Overlap.SHIFT_LEFT if (slope > 0) == is_concave else Overlap.SHIFT_RIGHT
    return [Curve(*ends, StyleId.TANGENT, line_style, overlap, label="tangent")]


def choose_run_length(area: PlotArea, point: Position, slope: float) -> float:
    """Return the longest round run whose triangle, uphill of `point`, is legible inside `area`; 0 if none is."""
    longest = round_up(MAX_RUN_FRACTION * area.x.span)
    for run_length in (longest, round_up(longest / 2.6), round_up(longest / 5.1), longest / 10):
        rise = abs(slope) * run_length
        is_legible = run_length * area.dots_per_x >= MIN_RUN_DOTS and rise * area.dots_per_y >= MIN_RISE_DOTS
        if not is_legible or run_length > MAX_RUN_FRACTION * area.x.span:
            continue
        label_width = 2 * (len(_format_rise(slope, run_length)) + 1) / area.dots_per_x
        label_end = point[0] + math.copysign(run_length + label_width, slope)
        if not area.get_exit_arrow(label_end, point[1] + rise):
            return run_length
    return 0.0


def describe_rise_over_run(area: PlotArea, point: Position, slope: float, run_length: float) -> list[Layer]:
    """Return the two labeled legs of the right triangle under the tangent, uphill of `point`."""
    (x, y), rise = point, abs(slope) * run_length
    corner_x = x + math.copysign(run_length, slope)
    gap = math.copysign(4 / area.dots_per_x, slope)
    row_height, alignment = 4 / area.dots_per_y, 0.0 if slope > 0 else 1.0
    return [
        Curve([x, corner_x, corner_x], [y, y, y + rise], StyleId.MUTED, overlap=Overlap.UNDER),
        Text((corner_x + gap, y + rise / 2), _format_rise(slope, run_length), StyleId.TANGENT, alignment),
        Text((x + gap, y - row_height), f"run {format_number(run_length)}", StyleId.TANGENT, alignment),
    ]


def _format_rise(slope: float, run_length: float) -> str:
    return f"rise {format_number(slope * run_length)}"
