"""Divides the visible losses into bands, and describes them as shading."""

from typing import NamedTuple

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.plots.description import Ramp, Shading
from gdtui.plots.panes.map.loss_slice import COARSE_GRID_SIZE, LossField
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.shading import BAND_COUNT

QUANTILE_EXPONENT = 2.2  # above 1, so that the bands are narrower at low losses
MAX_LOWEST_BAND_FRACTION = 0.25  # of the visible area


class LossGrid(NamedTuple):
    """A slice's losses over a plot area, at the resolution at which the area can show them."""

    loss_slice: LossField
    losses: Array

    @classmethod
    def from_area(cls, loss_slice: LossField, area: PlotArea) -> LossGrid:
        counts = max(area.width, 2), max(2 * area.height, 2)  # a cell is twice as high as it is wide
        if loss_slice.is_interpolated:
            counts = COARSE_GRID_SIZE, COARSE_GRID_SIZE
        samples = (
            np.linspace(axis.low, axis.high, count) for axis, count in zip((area.x, area.y), counts, strict=True)
        )
        return cls(loss_slice, loss_slice.compute_losses(*samples))


def compute_band_edges(losses: Array, count: int) -> Array:
    """Return `count` quantiles of the grid `losses`, which spread the bands well at any scale of the loss.

    The lowest band includes the samples next to the minimum. A narrower one would alias a valley into separate pits.
    """
    finite = np.sort(losses[np.isfinite(losses)])
    if not len(finite):
        return finite
    row, column = np.unravel_index(np.nanargmin(losses), losses.shape)
    neighbors = np.append(losses[max(row - 1, 0) : row + 2, column], losses[row, max(column - 1, 0) : column + 2])
    lowest_fraction = min(np.searchsorted(finite, np.nanmax(neighbors)) / len(finite), MAX_LOWEST_BAND_FRACTION)
    first_position = max(1 / (count + 0.7), lowest_fraction ** (1 / QUANTILE_EXPONENT))
    quantiles = np.linspace(first_position, count / (count + 0.7), count) ** QUANTILE_EXPONENT
    return np.asarray(finite[(quantiles * (len(finite) - 1)).astype(int)])


def to_band_values(losses: Array, edges: Array) -> Array:
    """Return the band of each of `losses` as a shading value from 0 to 1; NaN stays NaN."""
    return np.where(np.isnan(losses), np.nan, np.searchsorted(edges, losses) / (BAND_COUNT - 1))


def describe_shading(grid: LossGrid) -> Shading:
    edges = compute_band_edges(grid.losses, BAND_COUNT - 1)
    return Shading(lambda x, y: to_band_values(grid.loss_slice.compute_losses(x, y), edges), Ramp.LOSS)
