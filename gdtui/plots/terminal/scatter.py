"""Rasterizes scatter plots into braille dots."""

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.rasterizer import BRAILLE_BITS, DotPatterns

POINT_CHUNK_SIZE = 1 << 15
DITHER_THRESHOLDS = np.array([[1, 5], [7, 3], [2, 6], [8, 4]]) / 9
MIN_DOTS_PER_LARGE_POINT = 60  # with this many canvas dots per point, a point is drawn as 2×2 dots
MAX_UNDITHERED_COUNT = 3  # points per dot


def rasterize_points(canvas: Canvas, x: Array, y: Array) -> DotPatterns:
    width, height = 2 * canvas.width, 4 * canvas.height
    use_large_points = canvas.buffer.glyphs.name == "braille" and len(x) * MIN_DOTS_PER_LARGE_POINT <= width * height
    axis_offsets = (-1, 0, 1) if len(x) * 8 * MIN_DOTS_PER_LARGE_POINT <= width * height else (-0.5, 0.5)
    offsets = np.array(axis_offsets if use_large_points else (0,))[:, None]
    counts = np.zeros(width * height, np.intp)
    for start in range(0, len(x), POINT_CHUNK_SIZE):
        dot_x, dot_y = canvas.to_dots(x[start : start + POINT_CHUNK_SIZE], y[start : start + POINT_CHUNK_SIZE])
        columns = (dot_x + offsets).clip(0, width - 1).astype(np.intp)
        rows = (dot_y + offsets).clip(0, height - 1).astype(np.intp)
        counts += np.bincount((rows[:, None] * width + columns).ravel(), minlength=len(counts))
    counts_by_cell = counts.reshape(height // 4, 4, width // 2, 2).swapaxes(1, 2)
    return np.asarray((_dither_counts(counts_by_cell) * BRAILLE_BITS).sum(axis=(2, 3), dtype=np.uint8))


def _dither_counts(counts: np.typing.NDArray[np.intp]) -> np.typing.NDArray[np.bool]:
    """Return the dots to set: by ordered dithering if `counts` are dense, with at least one per occupied cell."""
    if counts.max() <= MAX_UNDITHERED_COUNT:
        return counts > 0
    high_count = float(np.quantile(counts[counts > 0], 0.9))
    if high_count <= MAX_UNDITHERED_COUNT or (counts > 0).mean() < 0.05:
        return counts > 0
    ranked = counts + (1 - DITHER_THRESHOLDS)  # breaks ties
    is_cell_maximum = ranked == ranked.max(axis=(2, 3), keepdims=True)
    return np.asarray((counts > 0) & (is_cell_maximum | (counts / high_count > DITHER_THRESHOLDS)))
