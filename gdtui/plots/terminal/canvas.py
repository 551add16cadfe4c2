"""Draws lines, markers and shading in data coordinates."""

from functools import lru_cache

import numpy as np

from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.cell_buffer import (
    BACKGROUND_MASK,
    BACKGROUND_SHIFT,
    BLANK,
    CHARACTER_MASK,
    STYLE_SHIFT,
    CellBuffer,
    Cells,
    encode_text,
)
from gdtui.plots.terminal.glyphs import QUADRANTS, GlyphSet, LineStyle
from gdtui.plots.terminal.projection import Projection
from gdtui.plots.terminal.rasterizer import DotPatterns
from gdtui.plots.terminal.shading import StyleIds, get_style_on_shading, get_swatch_style
from gdtui.plots.terminal.styles import RUN_STYLES, StyleId

SHADING_CHARACTERS = set(map(ord, QUADRANTS))


class Canvas(Projection):
    """Draws into `buffer`, in the coordinates of the axes `x` and `y`."""

    def __init__(self, buffer: CellBuffer, x: Axis, y: Axis) -> None:
        super().__init__(x, y, buffer.width, buffer.height)
        self.buffer = buffer
        self.dots: DotPatterns = np.zeros(buffer.cells.shape, np.uint8)  # of the curves and points drawn so far
        self.round_robin_layers: tuple[tuple[bytes, StyleId], ...] = ()  # dots, column by column
        self._label_cells: set[tuple[int, int]] = set()

    def write_text(self, column: int, row: int, text: str, style: int) -> None:
        """Write `text` at (`column`, `row`), preserving the background."""
        if 0 <= row < self.buffer.height and 0 <= column < self.buffer.width:
            cells = self.buffer.cells[row, column:]
            if cells[0] & BACKGROUND_MASK:
                style = get_style_on_shading(style, self.buffer.is_light_background)
            text_cells = encode_text(text, style, self.buffer.glyphs)[: len(cells)]
            cells[: len(text_cells)] = cells[: len(text_cells)] & BACKGROUND_MASK | text_cells

    def is_blank(self, column: int, row: int, width: int) -> bool:
        """Return True if `width` cells from (`column`, `row`) have no character, or only shading."""
        if column < 0 or column + width > self.width:
            return False
        characters = set((self.buffer.cells[row, column : column + width] & CHARACTER_MASK).tolist())
        return characters <= {BLANK} or (
            bool(self.buffer.cells[row, column] & BACKGROUND_MASK) and characters <= SHADING_CHARACTERS
        )

    def draw_rule(self, style: StyleId, glyph: str, x: float | None = None, y: float | None = None) -> None:
        """Fill the blank cells of the column at `x`, or of the row at `y`, with `glyph`."""
        position = self.x.center if x is None else x, self.y.center if y is None else y
        if not self.get_exit_arrow(*position):
            column, row = self.to_cell(*position)
            cells = self.buffer.cells[row] if x is None else self.buffer.cells[:, column]
            cells[cells == BLANK] = encode_text(glyph, style, self.buffer.glyphs)[0]

    def draw_shading(self, styles: StyleIds) -> None:
        """Shade from `styles`, which has 2×2 entries per cell and 0 for none. A cell shows its two most frequent."""
        quadrants = np.stack((styles[::2, ::2], styles[::2, 1::2], styles[1::2, ::2], styles[1::2, 1::2]))
        votes = (quadrants[:, None] == quadrants).sum(axis=0)
        background = np.take_along_axis(quadrants, votes.argmax(axis=0)[None], 0)[0]
        if not self.buffer.glyphs.has_blocks:
            self.buffer.cells[:] = background << BACKGROUND_SHIFT | BLANK
            return
        background[(quadrants == 0).any(axis=0)] = 0  # the default background cannot be a foreground color
        differs = quadrants != background
        runner_up = np.take_along_axis(quadrants, (votes * differs).argmax(axis=0)[None], 0)[0]
        style = runner_up * differs.any(axis=0)
        is_foreground = differs & ((quadrants == runner_up) | (background == 0))  # a third color joins the background
        blocks = np.array(list(map(ord, QUADRANTS)), np.uint64)[np.tensordot([1, 2, 4, 8], is_foreground, 1)]
        self.buffer.cells[:] = background << BACKGROUND_SHIFT | style << STYLE_SHIFT | blocks

    def draw_marker(self, x: float, y: float, glyph: str, style: StyleId) -> None:
        """Draw the one-cell `glyph` at (`x`, `y`), if that is inside the canvas."""
        dot_x, dot_y = self.to_dots(x, y)
        if 0 <= dot_x <= 2 * self.width and 0 <= dot_y <= 4 * self.height:
            buffer, index = self.buffer, (min(int(dot_y / 4), self.height - 1), min(int(dot_x / 2), self.width - 1))
            old_cell = buffer.cells.item(index)
            buffer.cells[index] = _encode_marker(glyph, style, old_cell, buffer.glyphs, buffer.is_light_background)

    def draw_clamped_marker(self, x: float, y: float, glyph: str, style: StyleId) -> None:
        """Draw `glyph` at (`x`, `y`), or an arrow at the nearest edge if that is outside the canvas."""
        arrow, (column, row) = self.get_exit_arrow(x, y), self.to_cell(x, y)
        text = glyph + arrow if glyph.isalpha() else arrow or glyph
        direction = 1 if column < self.buffer.width - 12 else -1
        column = min(column, self.buffer.width - len(text))
        for _ in range(2 * len(self._label_cells)):  # shift sideways, so that no run's label hides another's
            if {(column, row), (column + len(text) - 1, row)} & self._label_cells:
                column += direction
        self._label_cells |= {(column, row), (column + len(text) - 1, row)}
        self.write_text(column, row, text, style)

    def draw_patterns(
        self, patterns: DotPatterns, style: int, line_style: LineStyle = LineStyle.FINE, is_underlay: bool = False
    ) -> None:
        """Overwrite each cell that has dots in `patterns`; only blank cells if `is_underlay`."""
        cells, glyphs = self.buffer.cells, self.buffer.glyphs
        styled_cells, backgrounds = _get_cell_table(glyphs, line_style, style).take(patterns), cells & BACKGROUND_MASK
        if np.count_nonzero(backgrounds):
            shaded_style = get_style_on_shading(style, self.buffer.is_light_background)
            shaded_cells = _get_cell_table(glyphs, line_style, shaded_style).take(patterns) | backgrounds
            styled_cells = np.where(backgrounds, shaded_cells, styled_cells)
        np.copyto(cells, styled_cells, where=(patterns != 0) & (cells == BLANK) if is_underlay else patterns != 0)


@lru_cache(maxsize=256)
def _get_cell_table(glyphs: GlyphSet, line_style: LineStyle, style: int) -> Cells:
    """Return the encoded cell for each of the 256 dot patterns."""
    return glyphs.code_point_tables[line_style] | np.uint64(style << STYLE_SHIFT)


@lru_cache(maxsize=1024)
def _encode_marker(glyph: str, style: int, old_cell: int, glyphs: GlyphSet, is_light_background: bool) -> int:
    """Return the cell that shows `glyph` on the background of `old_cell`."""
    old_style, old_character = divmod(old_cell, 1 << STYLE_SHIFT)
    if old_character == ord("█") and old_style in RUN_STYLES:
        style = get_swatch_style(old_style)  # reverse video keeps a bar unbroken
    if background := old_cell & BACKGROUND_MASK:
        style = get_style_on_shading(style, is_light_background)
    return background | int(encode_text(glyph, style, glyphs)[0])
