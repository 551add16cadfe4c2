"""Draws any number of points, at a cost and a file size that do not grow with their count."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from gdtui.engine.vectors import Array

MAX_VECTOR_POINT_COUNT = 3_000
DENSITY_GRID_SHAPE = (190, 250)  # rows and columns; a bin is about as large as the smallest marker
ZORDER = 1.8  # under all lines
MIN_OPACITY = 0.4  # of a bin with one point, so that an outlier stays visible


def draw_points(axes: Axes, x: Array, y: Array, color: str) -> None:
    """Draw a marker for each point; above MAX_VECTOR_POINT_COUNT, an image whose opacity grows with their density."""
    if len(x) <= MAX_VECTOR_POINT_COUNT:
        size = float(np.interp(np.log10(max(len(x), 1)), [1, 2, 3.5], [6.5, 4.2, 2]))
        axes.plot(
            x,
            y,
            linestyle="none",
            marker="o",
            markersize=size,
            markeredgewidth=0,
            color=color,
            alpha=0.8,
            zorder=ZORDER,
        )
        return
    left, right, bottom, top = axes.axis()
    row_count, column_count = DENSITY_GRID_SHAPE
    rows, columns = (top - y) / (top - bottom) * row_count, (x - left) / (right - left) * column_count
    is_inside = (rows >= 0) & (rows < row_count) & (columns >= 0) & (columns < column_count)
    bin_indices = rows[is_inside].astype(np.intp) * column_count + columns[is_inside].astype(np.intp)
    counts = np.bincount(bin_indices, minlength=row_count * column_count).reshape(DENSITY_GRID_SHAPE)
    densities = np.log(np.maximum(counts, 1)) / np.log(counts.max(initial=2))
    image = np.empty((*DENSITY_GRID_SHAPE, 4))
    image[..., :3] = to_rgb(color)
    image[..., 3] = np.where(counts, MIN_OPACITY + (1 - MIN_OPACITY) * densities, 0)
    axes.imshow(
        image, extent=(left, right, bottom, top), origin="upper", aspect="auto", interpolation="none", zorder=ZORDER
    )
