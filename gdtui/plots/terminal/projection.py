"""Conversion between data coordinates, braille dots and cells."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.vectors import Array
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.clipping import Polyline, clip_points, clip_polyline


class Projection:
    """Maps the ends of the axes `x` and `y` to the centers of the outer cells of a `width` × `height` area."""

    def __init__(self, x: Axis, y: Axis, width: int, height: int) -> None:
        self.x, self.y, self.width, self.height = x, y, width, height
        self.dots_per_x = (2 * width - 2) / x.span
        self.dots_per_y = (4 * height - 4) / y.span

    def to_dots(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Convert (`x`, `y`) to dots from the left and from the top."""
        return 1 + (x - self.x.low) * self.dots_per_x, 2 + (self.y.high - y) * self.dots_per_y

    def to_cell(self, x: float, y: float) -> tuple[int, int]:
        """Return the (column, row) nearest to (`x`, `y`), clamped to the area."""
        dot_x, dot_y = self.to_dots(x, y)
        return int(min(max(0, dot_x / 2), self.width - 1)), int(min(max(0, dot_y / 4), self.height - 1))

    def cell_to_value(self, column: Any, row: Any) -> tuple[Any, Any]:
        return self.x.low + 2 * column / (self.dots_per_x or 1), self.y.high - 4 * row / (self.dots_per_y or 1)

    def get_exit_arrow(self, x: float, y: float) -> str:
        """Return an arrow toward (`x`, `y`) if it is outside the area, otherwise an empty string."""
        dot_x, dot_y = self.to_dots(x, y)
        if dot_x < 0 or dot_x > 2 * self.width:
            return "◀" if dot_x < 0 else "▶"
        return "▲" if dot_y < 0 else "▼" if dot_y > 4 * self.height else ""

    def clip_polyline(self, x: ArrayLike, y: ArrayLike, marker_index: int | None = None) -> Polyline:
        if isinstance(x, list | tuple) and isinstance(y, list | tuple) and marker_index is None:  # faster than numpy
            points = [self.to_dots(float(x_value), float(y_value)) for x_value, y_value in zip(x, y, strict=True)]
            return clip_points(points, 2 * self.width, 4 * self.height)
        with np.errstate(all="ignore"):
            dot_x, dot_y = self.to_dots(np.asarray(x, np.float64), np.asarray(y, np.float64))
            if marker_index is not None:
                _shift_toward_marker(dot_y, marker_index)
            return clip_polyline(np.array((dot_x, dot_y)).T, self.width, self.height)


def _shift_toward_marker(dot_y: Array, marker_index: int) -> None:
    """If the vertex at `marker_index` is in a cell's top or bottom dot row, move its level stretch one dot inward."""
    marker_row = float(dot_y[marker_index]) // 1
    if shift := {0.0: 1, 3.0: -1}.get(marker_row % 4):
        stretch_ids = np.cumsum(np.floor(dot_y) != marker_row)
        dot_y[(stretch_ids == stretch_ids[marker_index]) & (np.floor(dot_y) == marker_row)] += shift
