"""Draws the slope pane's step arrow, and the frame of its magnifier."""

from functools import lru_cache

from gdtui.plots.description import Inset, StepArrow
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.cell_buffer import BLANK, CellBuffer, Cells, encode_text
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.plots.terminal.styles import StyleId


def draw_step_arrow(canvas: Canvas, arrow: StepArrow) -> None:
    """Draw `arrow` in the bottom row. It has only a head if it is within one cell, and two if it leaves the canvas."""
    (start_x, start_y), end_x = arrow.start, arrow.end_x
    if canvas.get_exit_arrow(start_x, start_y) or not (end_x > start_x or end_x < start_x):
        return
    (column, row), bottom_row = canvas.to_cell(start_x, start_y), canvas.height - 1
    _fill_blank_cells(canvas, canvas.buffer.cells[row + 1 : bottom_row, column], "┊")
    end_column = canvas.to_cell(end_x, start_y)[0]
    length = abs(end_column - column)
    head_count = 2 if length > 1 and canvas.get_exit_arrow(end_x, start_y) else 1
    shaft = "─" * (length - head_count)
    text = f"╰{shaft}{'▶' * head_count}" if end_x > start_x else f"{'◀' * head_count}{shaft}╯"
    canvas.write_text(min(column, end_column), bottom_row, text if length else text.strip("╰╯"), arrow.style)


def draw_inset_frame(canvas: Canvas, inset: Inset) -> None:
    """Clear the inset's box, draw its border and title in the cells around it, and tie it to its anchor."""
    left, top, width, height = inset.plot.area.box
    frame_slices = slice(top - 1, top + height + 1), slice(left - 1, left + width + 1)
    canvas.buffer.cells[frame_slices] = _create_frame(width + 2, height + 2, inset.title, canvas.buffer.glyphs)
    canvas.dots[frame_slices] = 0
    _draw_tie(canvas, inset)


@lru_cache(maxsize=4)
def _create_frame(width: int, height: int, title: str, glyphs: GlyphSet) -> Cells:
    frame = CellBuffer.create_blank(width, height, glyphs)
    frame.draw_border()
    frame.write_line(1, 0, [(f" {title} ", StyleId.PLAIN)], width - 1)
    return frame.cells


def _draw_tie(canvas: Canvas, inset: Inset) -> None:
    """Draw a line from the frame to the anchor: vertically to the anchor's row, and then horizontally."""
    left, top, width, height = inset.plot.area.box
    (column, row), cells = canvas.to_cell(*inset.anchor), canvas.buffer.cells
    tie_column = min(max(column, left), left + width - 1)
    if row > top + height:
        _fill_blank_cells(canvas, cells[top + height + 1 : row, tie_column], "┊")
        corner = "╰" if column > tie_column else "╯"
    elif row < top - 1:
        _fill_blank_cells(canvas, cells[row + 1 : top - 1, tie_column], "┊")
        corner = "╭" if column > tie_column else "╮"
    else:
        corner = ""
    if column != tie_column:
        if corner:
            _fill_blank_cells(canvas, cells[row, tie_column : tie_column + 1], corner)
        _fill_blank_cells(canvas, cells[row, min(column, tie_column) + 1 : max(column, tie_column)], "╌")


def _fill_blank_cells(canvas: Canvas, cells: Cells, glyph: str) -> None:
    cells[cells == BLANK] = encode_text(glyph, StyleId.MUTED, canvas.buffer.glyphs)[0]
