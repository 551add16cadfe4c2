"""Chooses the angles from which a path is visible, and moves down the screen as its loss falls."""

from itertools import product

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.plots.panes.surface.renderer import Camera, SurfaceRenderer, interpolate_heights

# In order of preference. An azimuth near a multiple of 90° would show one axis end-on.
CANDIDATE_AZIMUTHS = (30, -30, 60, -60, 120, -120, 150, -150, 15, -15, 75, -75, 105, -105, 165, -165)
CANDIDATE_ELEVATIONS = (40, 52, 28, 64, 76)
CLIMB_PENALTY = 12  # for each unit of screen height; a path that is wholly hidden costs 3
LEVEL_PENALTY = 3  # for each unit of screen height by which a step falls short of MIN_SCREEN_SLOPE
MIN_SCREEN_SLOPE = 0.5
HEIGHT_TOLERANCE = 1e-3  # the interpolation error along a valley's floor
SCORE_TOLERANCE = 0.1  # a view must be better by this much to replace a preferred one


def choose_initial_camera(heights: Array, x: Array, y: Array) -> Camera:
    """Return the best camera for the path through the normalized coordinates (`x`, `y`)."""
    path_heights = interpolate_heights(heights, x, y)
    cameras = [Camera(azimuth, elevation) for elevation, azimuth in product(CANDIDATE_ELEVATIONS, CANDIDATE_AZIMUTHS)]
    climb_costs = [_compute_climb_cost(camera, x, y, path_heights) for camera in cameras]
    best_camera, best_cost = cameras[0], np.inf
    # Visibility is expensive, so it is computed only for a camera that can still win.
    for index in sorted(range(len(cameras)), key=lambda index: climb_costs[index] // SCORE_TOLERANCE):
        if climb_costs[index] < best_cost - SCORE_TOLERANCE:
            is_hidden = ~SurfaceRenderer(heights, cameras[index], 40, 50).is_visible(x, y, path_heights)
            is_hidden &= np.isfinite(path_heights)
            cost = climb_costs[index] + float(is_hidden[[0, -1]].sum() + is_hidden.mean())
            if cost < best_cost - SCORE_TOLERANCE:
                best_camera, best_cost = cameras[index], cost
    return best_camera


def extend_along_valley(heights: Array, x: Array, y: Array, end: Array) -> tuple[Array, Array]:
    """Append an estimate of the later steps: the line to `end`, with each point moved sideways to the lowest height."""
    start = np.array([x[-1], y[-1]])
    delta_x, delta_y = end - start
    sideways_offsets = np.linspace(-0.6, 0.6, 61)[:, None] * np.array([-delta_y, delta_x])
    candidates = np.linspace(start, end, 10)[1:-1, None] + sideways_offsets
    candidate_heights = np.nan_to_num(interpolate_heights(heights, candidates[..., 0], candidates[..., 1]), nan=np.inf)
    later_x, later_y = np.vstack((candidates[np.arange(len(candidates)), candidate_heights.argmin(axis=1)], end)).T
    return np.append(x, later_x), np.append(y, later_y)


def _compute_climb_cost(camera: Camera, x: Array, y: Array, path_heights: Array) -> float:
    """Return the cost of the steps that lower the height, but move up the screen or look level."""
    shifts, rises = np.diff(camera.project_points(x, y, path_heights))[:, np.diff(path_heights) <= HEIGHT_TOLERANCE]
    missing_drops = rises + MIN_SCREEN_SLOPE * np.abs(shifts)
    return float(CLIMB_PENALTY * rises.clip(0).sum() + LEVEL_PENALTY * missing_drops.clip(0).sum())
