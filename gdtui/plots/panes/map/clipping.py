"""Clips a path to the viewport, in normalized coordinates, which range from −1 to 1 along each axis."""

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.vectors import Array
from gdtui.plots.description import Curve, Position
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.clipping import clip_polyline

DOT_COUNT = 2048  # per axis, of the virtual canvas on which a path is clipped
MIN_EDGE_COORDINATE = 1 - 4 / DOT_COUNT


@np.errstate(all="ignore")
def normalize_points(x_values: ArrayLike, y_values: ArrayLike, axes: tuple[Axis, Axis]) -> Array:
    """Return an (x, y) row in normalized coordinates for each point."""
    x, y = axes
    return np.asarray((np.column_stack((x_values, y_values)) - (x.center, y.center)) / (x.span, y.span) * 2)


@np.errstate(all="ignore")
def clip_path(points: Array) -> list[Array]:
    """Return the connected parts of the path through `points` that are in the viewport. Segments keep their slope."""
    if np.abs(points).max() <= 1:
        return [points]
    parts = clip_polyline((points + 1) / 2 * DOT_COUNT, DOT_COUNT // 2, DOT_COUNT // 4)
    return [(np.frombuffer(part, np.int64).reshape(-1, 2) + 0.5) / DOT_COUNT * 2 - 1 for part in parts]


def compute_exit_position(path: Curve, position: Position, axes: tuple[Axis, Axis]) -> Position:
    """Return a position that clamps to where `path` last leaves `axes`. `position` is the run's, outside `axes`.

    If `path` is truncated or leaves by an edge that `position` is not beyond, use the ray from the center instead.
    """
    (point,) = normalize_points(*position, axes)
    if not np.isfinite(point).all():
        return position
    exit_point = point / np.abs(point).max()
    if parts := clip_path(normalize_points(path.x, path.y, axes)):
        last_vertex = parts[-1][-1]
        index = np.abs(last_vertex).argmax()
        if abs(last_vertex[index]) >= MIN_EDGE_COORDINATE and point[index] * np.sign(last_vertex[index]) > 1:
            exit_point = last_vertex
    exit_point[np.abs(exit_point).argmax()] *= 2  # beyond that edge only, which selects the arrow's direction
    x, y = (axis.center + value * axis.span / 2 for axis, value in zip(axes, exit_point.tolist(), strict=True))
    return x, y
