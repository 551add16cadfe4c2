"""The border, title, ticks and axis names around a plot."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from gdtui.plots.terminal.axis import Axis, Tick, compute_ticks
from gdtui.plots.terminal.cell_buffer import CellBuffer, Line
from gdtui.plots.terminal.projection import Projection
from gdtui.plots.terminal.styles import StyleId


class PlotArea(Projection):
    """The cells that hold a plot's data, at (`left`, `top`) in its pane, and the ticks of its axes."""

    def __init__(
        self,
        x: Axis,
        y: Axis,
        box: tuple[int, int, int, int],
        x_ticks: Sequence[Tick] = (),
        y_ticks: Sequence[Tick] = (),
    ) -> None:
        self.left, self.top, width, height = self.box = box
        super().__init__(x, y, width, height)
        self.x_ticks, self.y_ticks = x_ticks, y_ticks
        self.key = x, y, box

    def get_clicked_value(self, column: int, row: int) -> tuple[float, float] | None:
        """Return the data coordinates of the pane's cell at (`column`, `row`); None outside the area."""
        column, row = column - self.left, row - self.top
        return self.cell_to_value(column, row) if 0 <= column < self.width and 0 <= row < self.height else None


@lru_cache(maxsize=16)
def layout_plot(x: Axis, y: Axis, pane_width: int, pane_height: int, caption_row_count: int = 0) -> PlotArea:
    """Return the area for a pane of this size. The axes are widened until their ticks fall on whole cells."""
    height = max(1, pane_height - 2 - caption_row_count)
    y, y_ticks = compute_ticks(y, height, max(2, height // 5))
    label_width = min(max((len(label) for _, label in y_ticks), default=0), pane_width // 3)
    left, width = label_width + 3, pane_width - label_width - 5
    max_label_width = max((len(label) for _, label in compute_ticks(x, width, 10)[1]), default=0)
    label_gap = 3 if max_label_width > 5 or x.is_logarithmic else 5
    x, x_ticks = compute_ticks(x, width, max_label_width + label_gap)
    return PlotArea(x, y, (left, 1 + caption_row_count, width, height), x_ticks, y_ticks)


def draw_frame(buffer: CellBuffer, area: PlotArea) -> None:
    """Draw the border, with the x ticks in its bottom edge, and the y ticks."""
    buffer.draw_border()
    label_width = area.left - 3
    for value, label in area.y_ticks:
        if len(label) <= label_width:
            row = area.top + area.to_cell(area.x.low, value)[1]
            buffer.write_line(2, row, [(label.rjust(label_width), StyleId.MUTED)])
    if area.y.has_zero_break and area.height >= 7:
        buffer.write_line(area.left - 2, area.top + area.height - 2, [("┊", StyleId.MUTED)])
    labels = [
        (area.left + math.floor(area.to_dots(value, 0)[0] / 2) - len(label) // 2 - 1, f" {label} ")
        for value, label in area.x_ticks
    ]
    labels = [(start, text) for start, text in labels if start >= 0 and start + len(text) <= buffer.width]
    while any(start + len(text) - 1 > next_start for (start, text), (next_start, _) in pairwise(labels)):
        labels = labels[::2]  # a truncated label would read as another number
    for start, text in labels:
        line = [(text if start else text[1:], StyleId.MUTED)]
        buffer.write_line(max(1, start), buffer.height - 1, line, buffer.width - 1)


def draw_title(buffer: CellBuffer, name: str, details: Sequence[Line], legends: Sequence[Line]) -> None:
    """Write `name` into the top border, then the first of `details` that fits, then the first legend that fits."""
    column = buffer.write_line(1, 0, [(f" {name} ", StyleId.STRONG)], buffer.width - 1)
    for detail in details:
        if column + buffer.measure_line(detail) + 2 < buffer.width:
            column = buffer.write_line(column, 0, [(" ", StyleId.PLAIN), *detail, (" ", StyleId.PLAIN)])
            break
    for candidate in filter(None, legends):
        start = buffer.width - buffer.measure_line(candidate) - 3
        if start >= column - 1:
            buffer.write_line(start, 0, [(" ", StyleId.PLAIN), *candidate, (" ", StyleId.PLAIN)])
            break
