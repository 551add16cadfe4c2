"""Combines layers of dots that share a cell, which has only one foreground color."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import compress, cycle

import numpy as np

from gdtui.engine.vectors import Indices
from gdtui.plots.description import Overlap
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.cell_buffer import BACKGROUND_MASK, CHARACTER_MASK, STYLE_SHIFT, Cells
from gdtui.plots.terminal.glyphs import DOT_ROW_MASKS, LineStyle
from gdtui.plots.terminal.rasterizer import DotPatterns
from gdtui.plots.terminal.styles import RUN_STYLES, StyleId

DASH_PERIOD = 4  # in columns
MAX_STEEP_COLUMNS_PER_ROW = 2  # 45° on the screen
IS_STEEP = np.array([all(dots & mask for mask in DOT_ROW_MASKS) for dots in range(256)])  # for each dot pattern


def draw_dots(
    canvas: Canvas,
    patterns: DotPatterns,
    style: StyleId,
    line_style: LineStyle = LineStyle.FINE,
    overlap: Overlap = Overlap.REPLACE,
) -> None:
    if overlap is Overlap.ROUND_ROBIN:
        _draw_round_robin(canvas, patterns, style)
        return
    if line_style is LineStyle.DASHED:
        patterns = np.where(_compute_phases(patterns) < DASH_PERIOD // 2, patterns, 0)
    if overlap is Overlap.INTERLEAVE:
        patterns = _interleave_patterns(canvas, patterns, style)
    elif overlap in (Overlap.SHIFT_LEFT, Overlap.SHIFT_RIGHT):
        patterns = _shift_steep_line(canvas, patterns, -1 if overlap is Overlap.SHIFT_LEFT else 1)
    elif overlap is Overlap.MAJORITY:
        patterns = _merge_by_majority(canvas, patterns)
    elif overlap is Overlap.UNDER:
        patterns = np.where(canvas.dots, 0, patterns)
    elif overlap is not Overlap.REPLACE:
        is_shared = np.logical_and(patterns, canvas.dots)
        patterns = np.where(is_shared, patterns | canvas.dots, patterns)
        if overlap is Overlap.ALTERNATE:
            is_shared[:, ::2] = False
        _replace_dots(canvas, np.where(is_shared, patterns, 0))
        patterns = np.where(is_shared, 0, patterns)
    canvas.draw_patterns(patterns, style, line_style, is_underlay=overlap is Overlap.UNDER)
    np.copyto(canvas.dots, patterns, where=patterns != 0)


def _draw_round_robin(canvas: Canvas, patterns: DotPatterns, style: StyleId) -> None:
    canvas.round_robin_layers += ((patterns.T.tobytes(), style),)
    indices, dots, style_bits = _merge_round_robin_layers(canvas.round_robin_layers, canvas.height)
    canvas.buffer.cells[indices] = canvas.buffer.glyphs.code_point_tables[LineStyle.FINE][dots] | style_bits
    canvas.dots[indices] = dots


@lru_cache(maxsize=16)
def _merge_round_robin_layers(
    layers: tuple[tuple[bytes, StyleId], ...], height: int
) -> tuple[tuple[Indices, Indices], DotPatterns, Cells]:
    """Return the (rows, columns), merged dots and style bits of the cells of the last of `layers`.

    Each set of layers that shares cells takes turns from the left, so a growing curve recolors no earlier cell.
    """
    indices = np.flatnonzero(np.frombuffer(layers[-1][0], np.uint8))
    turns: dict[tuple[StyleId, ...], Iterator[StyleId]] = {}
    layer_dots = np.array([np.frombuffer(dots, np.uint8)[indices] for dots, _ in layers])
    layer_styles, cell_styles = [style for _, style in layers], []
    for cell_dots in layer_dots.T.tolist():
        styles = tuple(compress(layer_styles, cell_dots))
        if styles not in turns:
            turns[styles] = cycle(styles)
        cell_styles.append(next(turns[styles]) << STYLE_SHIFT)
    columns, rows = np.divmod(indices, height)
    return (rows, columns), np.bitwise_or.reduce(layer_dots), np.array(cell_styles, np.uint64)


def _compute_phases(patterns: DotPatterns) -> Indices:
    """Return each cell's position in the dash period, which runs along columns, or along rows for a steep line."""
    height, width = patterns.shape
    return np.asarray(np.where(IS_STEEP[patterns], 2 * np.arange(height)[:, None], np.arange(width)) % DASH_PERIOD)


def _shift_steep_line(canvas: Canvas, patterns: DotPatterns, column_shift: int) -> DotPatterns:
    """Return the straight line `patterns`, moved by `column_shift` if it is steep and shares over half of its cells.

    A steep line omits the cells that it still shares. A shallow one is unchanged, since a row is too large a shift.
    """
    rows, columns = np.nonzero(patterns)
    if not len(rows) or MAX_STEEP_COLUMNS_PER_ROW * (rows[-1] - rows[0]) < columns.max() - columns.min():
        return patterns
    if 2 * np.count_nonzero(canvas.dots[rows, columns]) > len(rows):
        padded = np.zeros((canvas.height, canvas.width + 2), np.uint8)  # with a column beyond each edge
        padded[rows, columns + 1 + column_shift] = patterns[rows, columns]
        patterns = padded[:, 1:-1]
    return np.where(canvas.dots, 0, patterns)


def _interleave_patterns(canvas: Canvas, patterns: DotPatterns, style: StyleId) -> DotPatterns:
    """Return `patterns` without the cells in odd columns that have the only dots of their color in that column.

    Over a dashed line and points, this gives the sequence: this layer, the dash, this layer, the points.
    """
    dot_bytes, cell_bytes = canvas.dots.tobytes(), canvas.buffer.cells.tobytes()
    return _interleave_encoded(patterns.tobytes(), dot_bytes, cell_bytes, canvas.width, style)


@lru_cache(maxsize=8)
def _interleave_encoded(
    pattern_bytes: bytes, dot_bytes: bytes, cell_bytes: bytes, width: int, style: StyleId
) -> DotPatterns:
    """Compute `_interleave_patterns` from hashable copies of its arrays, so that an unmoved line is cached."""
    patterns, dots = (np.frombuffer(data, np.uint8).reshape(-1, width) for data in (pattern_bytes, dot_bytes))
    rows, columns = np.nonzero(np.logical_and(patterns, dots))
    if not len(rows):
        return patterns
    cells = np.frombuffer(cell_bytes, np.uint64).reshape(-1, width)
    styles = (cells & ~np.uint64(BACKGROUND_MASK)) >> STYLE_SHIFT
    covered_styles, uncovered_styles = styles[rows, columns].astype(np.intp), np.where(patterns, 0, styles)
    would_vanish = (uncovered_styles[:, columns] != covered_styles).all(axis=0)
    # A steep line is dashed in even rows, and stays in one column.
    is_steep = IS_STEEP[patterns[rows, columns]]
    is_omitted = np.where(is_steep, rows % 4 == 0, columns % 2 == 1)
    if covered_styles.max() >= RUN_STYLES[0]:
        # Of two runs, the one with the higher index n gets every (n + 1)th pair of columns, or row if steep.
        run_indices, own_index = covered_styles - RUN_STYLES[0], style - RUN_STYLES[0]
        higher_indices = np.maximum(run_indices, max(own_index, 0))
        is_higher_shown = np.where(is_steep, rows, columns // 2) % (higher_indices + 1) == higher_indices
        is_run = (run_indices >= 0) & (run_indices < len(RUN_STYLES))
        is_omitted = np.where(is_run, is_higher_shown == (run_indices > own_index), is_omitted)
    is_omitted &= would_vanish
    patterns = patterns.copy()
    patterns[rows[is_omitted], columns[is_omitted]] = 0
    return patterns


def _merge_by_majority(canvas: Canvas, patterns: DotPatterns) -> DotPatterns:
    """Add `patterns` to the cells that have more dots, and return the other cells merged. Ties form a checkerboard."""
    surplus = np.bitwise_count(patterns).astype(np.intp) - np.bitwise_count(canvas.dots)
    is_majority = (surplus + np.indices(surplus.shape).sum(axis=0) % 2 > 0) & (patterns != 0)
    merged = patterns | canvas.dots
    _replace_dots(canvas, np.where((patterns != 0) & ~is_majority, merged, 0), LineStyle.POINTS)
    return np.where(is_majority, merged, 0)


def _replace_dots(canvas: Canvas, patterns: DotPatterns, line_style: LineStyle = LineStyle.FINE) -> None:
    """Write `patterns` into their cells, and keep those cells' colors."""
    cells, has_dots = canvas.buffer.cells, patterns != 0
    characters = canvas.buffer.glyphs.code_point_tables[line_style][patterns[has_dots]]
    cells[has_dots] = cells[has_dots] & ~np.uint64(CHARACTER_MASK) | characters
    canvas.dots[has_dots] = patterns[has_dots]
