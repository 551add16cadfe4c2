"""Describes the loss over a rectangle as labeled contours, for terminals that cannot shade."""

from itertools import pairwise

import numpy as np
lazy import contourpy

from gdtui.engine.vectors import Array
from gdtui.messages.formatting import count_distinguishing_digits, format_number
from gdtui.plots.description import Curve, Layer, Text
from gdtui.plots.panes.map.bands import LossGrid, compute_band_edges
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import LineStyle
from gdtui.plots.terminal.styles import StyleId


@np.errstate(all="ignore")
def describe_contours(grid: LossGrid, area: PlotArea, line_style: LineStyle) -> list[Layer]:
    column_count, row_count = min(2 * area.width, 140), min(4 * area.height, 90)
    x_values = np.linspace(area.x.low, area.x.high, column_count)
    y_values = np.linspace(area.y.low, area.y.high, row_count)
    losses = grid.loss_slice.compute_losses(x_values, y_values)
    edges = np.unique(compute_band_edges(grid.losses, min(6, 1 + area.height // 4)))
    if not len(edges) or np.isnan(losses).all():
        return []
    min_loss = np.nanmin(losses)
    heights = np.ma.masked_invalid(np.sqrt(losses - min_loss))  # linear near a minimum, so it interpolates better
    generator = contourpy.contour_generator(x_values, y_values, heights, line_type="Separate")
    digits = max((count_distinguishing_digits(low, high, 2) for low, high in pairwise(edges)), default=2)
    levels = [float(f"{edge:.{digits}g}") for edge in edges.tolist()]
    contours = [
        (level, np.asarray(line))
        for level in levels
        if level > min_loss
        for line in generator.lines(np.sqrt(level - min_loss))
    ]
    separator = np.full((1, 2), np.nan)
    parts = [part for _, line in contours for part in (_simplify_contour(area, line), separator)]
    x, y = np.concatenate([separator, *parts]).T
    return [Curve(x, y, StyleId.FRAME, line_style, label="equal loss"), *_label_contours(area, contours, digits)]


def _label_contours(area: PlotArea, contours: list[tuple[float, Array]], digits: int) -> list[Text]:
    """Label the longest of `contours` with their levels, where no other label is adjacent."""
    is_occupied = np.zeros((area.height, area.width), bool)
    labels = []
    for level, line in sorted(contours, key=lambda contour: -len(contour[1]))[:10]:
        text = format_number(level, digits)
        for position in line[[len(line) * eighth // 8 for eighth in (4, 2, 6, 1, 7, 3, 5)]].tolist():
            column, row = area.to_cell(*position)
            left = column - round((len(text) - 1) / 2)
            neighborhood = is_occupied[max(0, row - 1) : row + 2, max(0, left - 1) : left + len(text) + 1]
            if 0 <= left <= area.width - len(text) and not neighborhood.any():
                is_occupied[row, left : left + len(text)] = True
                labels.append(Text(position, text, StyleId.PLAIN, alignment=0.5))
                break
    return labels


def _simplify_contour(area: PlotArea, line: Array) -> Array:
    """Keep one vertex of `line` for about every ten degrees of turning on the screen."""
    dot_x, dot_y = area.to_dots(*line.T)
    turn_angles = np.diff(np.arctan2(np.diff(dot_y), np.diff(dot_x)))
    angle_bins = np.cumsum(np.abs((turn_angles + np.pi) % (2 * np.pi) - np.pi)) // 0.17
    return np.concatenate((line[:1], line[1:-1][np.diff(angle_bins, prepend=0) > 0], line[-1:]))
