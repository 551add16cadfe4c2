"""The loss over the viewport, normalized for `SurfaceRenderer`."""

from typing import NamedTuple

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.plots.description import Position
from gdtui.plots.panes.map.loss_slice import LossField
from gdtui.plots.terminal.axis import Axis

GRID_SIZE = 129  # loss samples per axis
OFF_SURFACE = 9.0  # a normalized coordinate far outside the surface


class HeightMap(NamedTuple):
    axes: tuple[Axis, Axis]
    heights: Array  # from 0 at `min_loss` to 1 at `max_loss`; NaN above that, and where the loss is undefined
    min_loss: float
    max_loss: float

    @classmethod
    @np.errstate(all="ignore")
    def from_slice(cls, loss_slice: LossField, axes: tuple[Axis, Axis], start: Position) -> HeightMap:
        """Sample the heights, cutting off losses far above the one at `start`, which would flatten the rest."""
        losses = loss_slice.compute_losses(*(np.linspace(axis.low, axis.high, GRID_SIZE) for axis in axes))
        start_loss = float(loss_slice.compute_losses(*np.array(start)[:, None])[0, 0])
        finite = np.append(losses[np.isfinite(losses)], start_loss)
        low, typical_loss, high = np.quantile(finite, [0, 0.7, 1]).tolist()
        cutoff = max(typical_loss, start_loss + 0.25 * (start_loss - low))
        max_loss = cutoff if high - low > 2 * (cutoff - low) else high
        return cls(axes, np.where(losses <= max_loss, (losses - low) / (max_loss - low or 1), np.nan), low, max_loss)

    @np.errstate(all="ignore")
    def normalize_coordinates(self, x_values: Array, y_values: Array) -> tuple[Array, Array]:
        """Convert parameter values to coordinates that range from −1 to 1 over the surface.

        Each is clamped separately, which changes a segment's direction: draw a path with `clip_path` instead.
        """
        x, y = (
            np.fmax(np.fmin((values - axis.center) / axis.span * 2, OFF_SURFACE), -OFF_SURFACE)
            for values, axis in zip((x_values, y_values), self.axes, strict=True)
        )
        return x, y
