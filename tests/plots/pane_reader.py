"""Reads positions from a rendered pane, using only its cells."""

import re

import numpy as np

from gdtui.plots.panes.base import PaneView, ViewOptions, render_panes
from gdtui.plots.terminal.cell_buffer import BACKGROUND_MASK, CHARACTER_MASK, STYLE_SHIFT

TICK_PATTERN = r"\+?-?\d[\d.]*(?:e-?\d+)?[kM]?|bottom"
DOT_ROW_MASKS = np.array([0x09, 0x12, 0x24, 0xC0], np.uint64)
X_AXIS, Y_AXIS = 0, 1


def parse_tick_label(label):
    return 0.0 if label == "bottom" else float(label.replace("k", "e3").replace("M", "e6"))


def read_pane(pane, run_set, size, **options):
    """Render `pane` at `size` with the ViewOptions fields `options`."""
    return PaneReader(render_pane(pane, run_set, ViewOptions(**options), *size).buffer)


class PaneReader:
    """`ticks` has a (cell positions, values) pair for X_AXIS and for Y_AXIS."""

    def __init__(self, buffer):
        self.cells, self.text = buffer.cells, buffer.to_text()
        self.lines = self.text.splitlines()
        x_matches = re.finditer(TICK_PATTERN, self.lines[-1])
        x_ticks = [((match.start() + match.end()) // 2, parse_tick_label(match[0])) for match in x_matches]
        y_matches = (re.match(rf". +({TICK_PATTERN})(?: |$)", line) for line in self.lines[1:-1])
        y_ticks = [(row, parse_tick_label(match[1])) for row, match in enumerate(y_matches, 1) if match]
        self.ticks = np.array(x_ticks).T, np.array(y_ticks).T

    def get_position(self, axis, value):
        """Return the column or row of `value`, interpolated between the outermost ticks of `axis`."""
        (first, *_, last), (first_value, *_, last_value) = self.ticks[axis]
        return first + (value - first_value) / (last_value - first_value) * (last - first)

    def find_glyph(self, glyphs):
        """Return the (column, row) of the first of `glyphs` below the title."""
        rows = enumerate(self.lines[1:], 1)
        return next((line.index(glyph), row) for row, line in rows for glyph in glyphs if glyph in line)

    def find_dots(self, style):
        """Return the (columns, rows) of the braille dots in `style`; rows have a resolution of 0.25."""
        has_style = (self.cells & ~np.uint64(BACKGROUND_MASK)) >> STYLE_SHIFT == style
        is_braille = (self.cells & CHARACTER_MASK) >> 8 == 0x28
        rows, columns = np.nonzero(has_style & is_braille)
        indices, dot_rows = np.nonzero(self.cells[rows, columns, None] & DOT_ROW_MASKS)
        return np.array([columns[indices], rows[indices] + (dot_rows - 1.5) / 4])


def render_pane(pane, run_set, options, width, height):
    """Describe and draw `pane` once, and return its view."""
    view = PaneView(pane)
    render_panes(run_set, options, {view: (width, height)})
    return view
