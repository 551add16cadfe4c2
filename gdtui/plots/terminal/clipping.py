"""Clips polylines to a canvas."""

import math
from array import array
from itertools import pairwise

import numpy as np

from gdtui.engine.vectors import Array

type Polyline = tuple[bytes, ...]  # paths of connected (x, y) vertices, as int64 dots inside the canvas
type Point = tuple[float, float]

MAX_DOT_COORDINATE = 1e6  # a more distant point is scaled down, which preserves its direction


def clip_polyline(dots: Array, width: int, height: int) -> Polyline:
    """Clip the (x, y) rows of `dots` to `width` × `height` cells. NaN leaves a gap.

    plotext aborts the process on NaN or a distant point.
    """
    size = 2 * width, 4 * height
    if len(dots) < 2:
        return ()
    if dots.min() >= 0 and (dots < size).all():
        return (dots.astype(np.int64).tobytes(),)
    return clip_points(dots.tolist(), *size)


def clip_points(points: list[Point], width: int, height: int) -> Polyline:
    """Clip to `width` × `height` dots, on Python floats: few segments cross an edge."""
    paths: list[list[int]] = []
    for start, end in pairwise(points):
        if not (0 <= start[0] < width and 0 <= start[1] < height and 0 <= end[0] < width and 0 <= end[1] < height):
            if not (segment := _clip_segment(start, end, width, height)):
                continue
            start, end = segment
        first_vertex = [int(start[0]), int(start[1])]
        if not paths or paths[-1][-2:] != first_vertex:
            paths.append(first_vertex)
        paths[-1] += int(end[0]), int(end[1])
    return tuple(array("q", path).tobytes() for path in paths)


def _clip_segment(start: Point, end: Point, width: int, height: int) -> tuple[Point, Point] | None:
    """Return the ends of the visible part (Liang-Barsky); None if there is none, or both ends are distant."""
    if any(map(math.isnan, (*start, *end))):
        return None
    near_start, near_end = _limit_distance(start), _limit_distance(end)
    if near_start is not start and near_end is not end:
        return None
    (x, y), delta_x, delta_y = near_start, near_end[0] - near_start[0], near_end[1] - near_start[1]
    t_enter, t_leave = 0.0, 1.0
    for origin, delta, size in ((x, delta_x, width), (y, delta_y, height)):
        low, high = sorted((-origin / (delta or 1e-12), (size - 1e-6 - origin) / (delta or 1e-12)))
        t_enter, t_leave = max(t_enter, low), min(t_leave, high)
    if t_enter > t_leave:
        return None
    first, last = (
        (min(max(x + t * delta_x, 0), width - 1), min(max(y + t * delta_y, 0), height - 1)) for t in (t_enter, t_leave)
    )
    return first, last


def _limit_distance(point: Point) -> Point:
    """Return `point` itself if it is within MAX_DOT_COORDINATE, and otherwise a nearer one in its direction."""
    if max(abs(point[0]), abs(point[1])) <= MAX_DOT_COORDINATE:
        return point
    x, y = (min(max(coordinate, -1e300), 1e300) for coordinate in point)
    scale = MAX_DOT_COORDINATE / max(abs(x), abs(y))
    return x * scale, y * scale
