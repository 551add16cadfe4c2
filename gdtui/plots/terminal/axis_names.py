"""Places the names of the axes inside a plot, where they hide nothing."""

from collections.abc import Hashable
from functools import lru_cache

from gdtui.errors import sanitize_text
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.cell_buffer import encode_text
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.plots.terminal.styles import StyleId

type Cell = tuple[int, int]  # column and row

ROW_DISTANCE_IN_COLUMNS = 20  # a name stays near its edge of the plot


class AxisNames:
    """Keeps each name at its position until something is drawn there or the axes change."""

    def __init__(self) -> None:
        self._key: Hashable = None
        self._positions: dict[bool, Cell] = {}  # by `is_vertical`

    def draw_names(self, canvas: Canvas, figure_name: str) -> None:
        """Write the names of `canvas`'s axes, except a y axis name that repeats `figure_name` just above it."""
        key = canvas.x, canvas.y, canvas.width, canvas.height
        if key != self._key:
            self._key, self._positions = key, {}
        if canvas.y.name and canvas.y.name != figure_name.lower():
            self._draw_name(canvas, canvas.y.name, is_vertical=True)
        if canvas.x.name:
            self._draw_name(canvas, canvas.x.name, is_vertical=False)

    def _draw_name(self, canvas: Canvas, name: str, is_vertical: bool) -> None:
        text, width = _format_name(name, is_vertical, canvas.width // 2, canvas.buffer.glyphs)
        position = self._positions.get(is_vertical)
        if position is None or not _is_clear(canvas, position, width):
            candidates = _list_positions(canvas.width - width, canvas.height - 1, is_vertical)
            position = next((cell for cell in candidates if _is_clear(canvas, cell, width)), None)
        if position is not None:
            self._positions[is_vertical] = position
            canvas.write_text(*position, text, StyleId.MUTED)


def _is_clear(canvas: Canvas, position: Cell, width: int) -> bool:
    """Return True if `width` cells from `position` are blank, and so is the cell on each side within `canvas`."""
    column, row = position
    left, right = max(0, column - 1), min(canvas.width, column + width + 1)
    return canvas.is_blank(left, row, right - left)


@lru_cache(maxsize=32)
def _format_name(name: str, is_vertical: bool, max_length: int, glyphs: GlyphSet) -> tuple[str, int]:
    """Return `name` with its axis's arrow, and the width in cells."""
    text = ("↑ {}" if is_vertical else "{} →").format(sanitize_text(name, max_length))
    return text, len(encode_text(text, StyleId.MUTED, glyphs))


@lru_cache(maxsize=32)
def _list_positions(max_column: int, max_row: int, is_vertical: bool) -> list[Cell]:
    """Return positions by distance from the top left corner if `is_vertical`, otherwise from the bottom right."""
    offsets = [(column, row) for row in range(max_row + 1) for column in range(0, max_column + 1, 3)]
    offsets.sort(key=lambda offset: offset[0] + ROW_DISTANCE_IN_COLUMNS * offset[1])
    return offsets if is_vertical else [(max_column - column, max_row - row) for column, row in offsets]
