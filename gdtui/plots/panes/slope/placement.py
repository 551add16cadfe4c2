"""Finds a box for the magnifier that covers no marker, and as little of the curve as possible."""

from collections.abc import Collection, Hashable

import numpy as np
from numpy.typing import NDArray

from gdtui.engine.vectors import Array
from gdtui.plots.panes.slope.trail import Cell
from gdtui.plots.terminal.chart import PlotArea

type Box = tuple[int, int, int, int]  # left, top, width and height, inside the frame

MIN_WIDTH, MIN_HEIGHT = 12, 3
MAX_WIDTH, MAX_HEIGHT = 40, 12
SIZE_FRACTIONS = ((0.56, 0.46), (0.52, 0.4), (0.42, 0.4), (0.42, 0.3), (0.3, 0.3), (0.0, 0.0))  # of the area
# Costs, in units of one covered cell of the curve.
MARKER_COST, SIZE_RANK_COST, MOVE_COST, DISTANCE_COST = 1e6, 1.5, 3.0, 0.05
ANCHOR_MARGIN_COLUMNS = 3
MAX_COVERED_FRACTION = 0.25  # of the curve's cells


class InsetPlacer:
    """Keeps the previous box unless another one is clearly better."""

    def __init__(self) -> None:
        self._box: Box | None = None
        self._search_key: Hashable = None

    def choose_box(
        self, area: PlotArea, anchor: Cell, marker_cells: Collection[Cell], curve: tuple[Array, Array]
    ) -> Box | None:
        """Return a box in the cells of `area`, near `anchor`; None if each covers a marker or too much of `curve`."""
        search_key = area.key, anchor, frozenset(marker_cells)
        if search_key != self._search_key:
            self._search_key, self._box = search_key, self._search_box(area, anchor, marker_cells, curve)
        return self._box

    def _search_box(
        self, area: PlotArea, anchor: Cell, marker_cells: Collection[Cell], curve: tuple[Array, Array]
    ) -> Box | None:
        cell_costs = _mark_curve_cells(area, curve)
        max_covered_count = MAX_COVERED_FRACTION * cell_costs.sum()
        for column, row in marker_cells:
            cell_costs[row, column] = MARKER_COST
        column, row = anchor
        left_column = max(0, column - ANCHOR_MARGIN_COLUMNS)
        cell_costs[max(0, row - 1) : row + 2, left_column : column + ANCHOR_MARGIN_COLUMNS + 1] = MARKER_COST
        cell_costs[row:, column] = cell_costs[-1] = MARKER_COST  # the step arrow and its tie
        summed_costs = np.zeros((area.height + 1, area.width + 1))
        summed_costs[1:, 1:] = cell_costs.cumsum(axis=0).cumsum(axis=1)

        best_box, best_cost = None, np.inf
        for rank, (width_fraction, height_fraction) in enumerate(SIZE_FRACTIONS):
            width = min(max(round(width_fraction * area.width), MIN_WIDTH), MAX_WIDTH)
            height = min(max(round(height_fraction * area.height), MIN_HEIGHT), MAX_HEIGHT)
            if width + 2 > area.width or height + 2 > area.height:
                continue
            cover_costs = _sum_windows(summed_costs, width + 2, height + 2)
            costs = np.where(cover_costs <= max_covered_count, cover_costs + SIZE_RANK_COST * rank, np.inf)
            costs += DISTANCE_COST * np.abs(np.arange(costs.shape[1]) + (width + 1) / 2 - column)
            if self._box and self._box[2:] == (width, height):
                costs[self._box[1] - 1 : self._box[1], self._box[0] - 1 : self._box[0]] -= MOVE_COST
            top, left = divmod(int(costs.argmin()), costs.shape[1])
            if costs[top, left] < best_cost:
                best_box, best_cost = (left + 1, top + 1, width, height), costs[top, left]
        return best_box


@np.errstate(all="ignore")
def _mark_curve_cells(area: PlotArea, curve: tuple[Array, Array]) -> NDArray[np.float64]:
    """Return 1 for each cell of `area` that `curve` crosses, and 0 for the others."""
    dot_x, dot_y = area.to_dots(*curve)
    vertex_indices, sample_indices = np.arange(len(dot_x)), np.arange(0, len(dot_x) - 1, 0.125)
    columns, rows = (np.interp(sample_indices, vertex_indices, cells) for cells in (dot_x / 2, dot_y / 4))
    is_inside = (columns >= 0) & (columns < area.width) & (rows >= 0) & (rows < area.height)
    cell_costs = np.zeros((area.height, area.width))
    cell_costs[rows[is_inside].astype(np.intp), columns[is_inside].astype(np.intp)] = 1
    return cell_costs


def _sum_windows(summed: Array, width: int, height: int) -> Array:
    """Return the sum of each `width` × `height` window, from the summed-area table `summed`."""
    return summed[height:, width:] - summed[:-height, width:] - summed[height:, :-width] + summed[:-height, :-width]
