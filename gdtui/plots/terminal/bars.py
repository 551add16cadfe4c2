"""Draws horizontal bars from x = 0, to an eighth of a cell if the glyph set has blocks."""

import math

from gdtui.plots.description import Bars
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.shading import get_swatch_style

LEFT_EIGHTHS = " ▏▎▍▌▋▊▉█"  # by the number of filled eighths


def draw_bars(canvas: Canvas, bars: Bars) -> None:
    """Draw `bars` from the center of the cell of x = 0. One that ends inside that cell shows only its sign."""
    zero_column = canvas.to_cell(0, 0)[0]
    for y, value in zip(bars.y, bars.values, strict=True):
        if value == 0 or math.isnan(value):
            continue
        row, is_positive = canvas.to_cell(0, y)[1], value > 0
        available_cells = canvas.width - 1 - zero_column if is_positive else zero_column
        length = min(abs(value) * canvas.dots_per_x / 2 - 0.5, available_cells)  # outside the cell of x = 0
        if not canvas.buffer.glyphs.has_blocks:
            cell_count = round(max(0, length))
            text = "│" + "■" * cell_count if is_positive else "■" * cell_count + "│"
            canvas.write_text(zero_column - (0 if is_positive else cell_count), row, text, bars.style)
        elif length < 0:
            canvas.write_text(zero_column, row, "├" if is_positive else "┤", bars.style)
        else:
            cell_count, eighths = divmod(round(8 * length), 8)
            if is_positive:
                canvas.write_text(zero_column, row, f"▐{'█' * cell_count}{LEFT_EIGHTHS[eighths]}".rstrip(), bars.style)
                continue
            canvas.write_text(zero_column - cell_count, row, f"{'█' * cell_count}▌", bars.style)
            if eighths:  # Unicode has no right-aligned eighths, so the complement is drawn in reverse video
                tip = LEFT_EIGHTHS[8 - eighths]
                canvas.write_text(zero_column - cell_count - 1, row, tip, get_swatch_style(bars.style))
