"""Projects a height map orthographically, with hidden-surface removal by the floating horizon algorithm.

x and y range from −1 to 1, and heights from 0 to 1. Each screen column is scanned from front to back: a point is
visible if it projects above everything in front of it, or below everything, where the underside shows.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gdtui.engine.vectors import Array, Indices

HEIGHT_SCALE = 1.15  # of height 1, where the base is 2 wide
CHECKER_COUNT = 10  # per side; the checkerboard shows the shape where the lighting is uniform
HALF_DIAGONAL = math.sqrt(2)
LIGHT_DIRECTION = np.array([-0.55, -0.35, 0.76])  # from the front left, relative to the camera
BASE_CORNERS = np.array([[-1.0, 1, 1, -1], [-1, -1, 1, 1]])


class Camera:
    """An orthographic projection. `azimuth` and `elevation` are in degrees."""

    def __init__(self, azimuth: float, elevation: float) -> None:
        self.azimuth, self.elevation = azimuth, elevation
        self.cos, self.sin = math.cos(math.radians(azimuth)), math.sin(math.radians(azimuth))
        self.depth_scale = math.sin(math.radians(elevation))
        self.height_scale = HEIGHT_SCALE * math.cos(math.radians(elevation))
        self.half_width = abs(self.cos) + abs(self.sin)

    def project_points(self, x: Array, y: Array, height: Array) -> tuple[Array, Array]:
        """Project (`x`, `y`, `height`) and return (screen_x, screen_y)."""
        return x * self.cos + y * self.sin, self.compute_depths(x, y) * self.depth_scale + height * self.height_scale

    def compute_depths(self, x: Array, y: Array) -> Array:
        return y * self.cos - x * self.sin


def interpolate_heights(heights: Array, x: Array, y: Array) -> Array:
    """Interpolate the grid `heights` bilinearly at (`x`, `y`); NaN outside it."""
    last_index = len(heights) - 1
    columns, rows = ((np.clip(values, -1, 1) + 1) / 2 * last_index for values in (x, y))
    left, near = (np.minimum(values.astype(np.intp), last_index - 1) for values in (columns, rows))
    x_weight, y_weight = columns - left, rows - near
    front = heights[near, left] * (1 - x_weight) + heights[near, left + 1] * x_weight
    back = heights[near + 1, left] * (1 - x_weight) + heights[near + 1, left + 1] * x_weight
    return np.where(np.maximum(abs(x), abs(y)) <= 1 + 1e-9, front * (1 - y_weight) + back * y_weight, np.nan)


class SurfaceRenderer:
    def __init__(self, heights: Array, camera: Camera, column_count: int, depth_count: int) -> None:
        """`heights` has a row for each y sample, and NaN where it is undefined."""
        self._heights, self.camera = heights, camera
        screen_x = np.linspace(-camera.half_width, camera.half_width, column_count)[:, None]
        self._depths = np.linspace(-HALF_DIAGONAL, HALF_DIAGONAL, depth_count)
        self._x = screen_x * camera.cos - self._depths * camera.sin
        self._y = screen_x * camera.sin + self._depths * camera.cos
        self._sampled_heights = interpolate_heights(heights, self._x, self._y)
        self._screen_ys = self._depths * camera.depth_scale + self._sampled_heights * camera.height_scale
        self._upper_horizon = np.fmax.accumulate(self._screen_ys, axis=1)
        self._lower_horizon = np.fmin.accumulate(self._screen_ys, axis=1)

    def is_visible(self, x: Array, y: Array, height: Array) -> NDArray[np.bool]:
        screen_x, screen_y = self.camera.project_points(x, y, height)
        column = self._to_columns(screen_x)
        depths = self.camera.compute_depths(x, y)
        depth_index = np.searchsorted(self._depths, depths - 0.08).clip(0, len(self._depths) - 1)
        return np.asarray(~(screen_y < self._upper_horizon[column, depth_index] - 0.015) & np.isfinite(screen_y))

    def is_outside_silhouette(self, x: Array, y: Array) -> NDArray[np.bool]:
        """Return True where (`x`, `y`) at height 0 projects outside the surface's silhouette."""
        screen_x, screen_y = self.camera.project_points(x, y, np.zeros_like(x))
        return np.asarray(~(screen_y > self._lower_horizon[self._to_columns(screen_x), -1]))

    def _to_columns(self, screen_x: Array) -> Indices:
        last_index = len(self._screen_ys) - 1
        return np.round((screen_x / self.camera.half_width + 1) / 2 * last_index).astype(np.intp).clip(0, last_index)

    @np.errstate(all="ignore")
    def render_pixels(self, screen_x: Array, screen_ys: Array, level_count: int) -> tuple[Array, Indices]:
        """Return each pixel's surface height (NaN for background) and its light level, below `level_count`."""
        columns = self._to_columns(screen_x)[:, None]
        from_above = _find_first_crossings(self._upper_horizon[columns[:, 0]], screen_ys)
        from_below = _find_first_crossings(-self._lower_horizon[columns[:, 0]], -screen_ys)
        # A ray first hits the surface at the depth where both horizons have reached it.
        hit_indices = np.maximum(from_above, from_below)
        is_background = (hit_indices == len(self._depths)) | (abs(screen_x) > self.camera.half_width)[:, None]
        hit_indices[is_background] = 0
        x, y = self._x[columns, hit_indices], self._y[columns, hit_indices]
        is_dark_checker = (np.floor(x * CHECKER_COUNT / 2) + np.floor(y * CHECKER_COUNT / 2)) % 2 == 0
        lights = np.round(self._compute_lighting(x, y) * (level_count - 1)).astype(np.intp)
        lights[is_dark_checker] -= 1
        lights[from_below > from_above] = 0
        return np.where(is_background, np.nan, self._sampled_heights[columns, hit_indices]).T, lights.T

    def _compute_lighting(self, x: Array, y: Array) -> Array:
        slope_y, slope_x = (_compute_partial_derivatives(self._heights * HEIGHT_SCALE, axis) for axis in (0, 1))
        slope_right = slope_x * self.camera.cos + slope_y * self.camera.sin
        slope_depth = self.camera.compute_depths(slope_x, slope_y)
        light_x, light_y, light_z = LIGHT_DIRECTION
        normal_length = np.sqrt(1 + slope_right**2 + slope_depth**2)
        intensity = (light_z - light_x * slope_right - light_y * slope_depth) / normal_length
        rows, columns = (
            np.round((values.clip(-1, 1) + 1) / 2 * (len(intensity) - 1)).astype(np.intp) for values in (y, x)
        )
        return np.asarray(0.2 + 0.8 * intensity.clip(0, 1)[rows, columns])


def _compute_partial_derivatives(heights: Array, axis: int) -> Array:
    """Return backward differences of `heights` along `axis`, and forward ones at an edge."""
    slopes = np.diff(heights, axis=axis, prepend=np.nan, append=np.nan) * (len(heights) - 1) / 2
    before, after = np.delete(slopes, -1, axis), np.delete(slopes, 0, axis)
    return np.nan_to_num(np.where(np.isnan(before), after, before))


def _find_first_crossings(sorted_rows: Array, thresholds: Array) -> Indices:
    """Return, for each of `sorted_rows`, the first index at which it reaches each of `thresholds`."""
    return np.array([np.searchsorted(row, thresholds) for row in np.nan_to_num(sorted_rows, nan=-9.0)])
