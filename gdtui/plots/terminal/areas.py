"""Draws the layers of the map, the surface and the weights: shading, bars and arrowheads."""

import math

import numpy as np

from gdtui.plots.description import Arrow, Shading
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.shading import get_band_styles

ARROWHEADS = "▶↘▼↙◀↖▲↗"  # clockwise


def draw_shading(canvas: Canvas, shading: Shading) -> None:
    half_cells = (np.arange(2 * size) / 2 - 0.25 for size in (canvas.width, canvas.height))
    values = shading.compute_values(*canvas.cell_to_value(*half_cells))
    styles = get_band_styles(shading.ramp, canvas.buffer.is_light_background)
    grids = values.reshape(-1, *values.shape[-2:])
    indices = [
        np.round(np.nan_to_num(grid) * (size - 1)).astype(np.intp)
        for grid, size in zip(grids, styles.shape, strict=True)
    ]
    canvas.draw_shading(np.where(np.isnan(grids[0]), np.uint64(0), styles[*indices]))


def draw_arrowhead(canvas: Canvas, arrow: Arrow) -> None:
    (start_x, start_y), (end_x, end_y) = canvas.to_dots(*arrow.start), canvas.to_dots(*arrow.end)
    octant = round(math.atan2(end_y - start_y, end_x - start_x) / math.tau * 8) % 8
    canvas.draw_marker(*arrow.end, ARROWHEADS[octant], arrow.style)
