"""The plane of a path's two principal directions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gdtui.engine.vectors import Array, Indices, compute_norms
from gdtui.simulation.downsampling import get_sampled_steps
from gdtui.simulation.run_view import ParameterRunView

MAX_FITTED_POINTS = 120  # of all runs together
MIN_VARIANCE_SHARE = 1e-12  # a direction with less is rounding error
MAX_REPLAY_US = 20_000


class Plane(NamedTuple):
    """The points `origin` + x·`directions[0]` + y·`directions[1]`. The directions are orthonormal."""

    origin: Array
    directions: Array
    names: tuple[str, str]
    variance_shares: tuple[float, ...]  # of the principal directions; fewer than 2 if the path spans no plane

    @np.errstate(all="ignore")
    def project_points(self, points: Array) -> Array:
        """Return the (x, y) of each row of `points`."""
        return np.asarray(np.nan_to_num((points - self.origin) @ self.directions.T))


def select_path_steps(run: ParameterRunView, last_step: int) -> Indices:
    """Return log-spaced steps from 0 to `last_step`, without those that would take long to replay."""
    sampled_steps = get_sampled_steps(last_step)
    steps = np.append(run.snap_to_checkpoints(sampled_steps[:-1]), last_step)
    checkpoint_steps = steps[steps != sampled_steps]  # if there are any, the steps before the first are evicted too
    if len(checkpoint_steps) and checkpoint_steps[0] * (run.trainer or run.objective).step_microseconds > MAX_REPLAY_US:
        steps = steps[(steps == 0) | (steps >= checkpoint_steps[0])]
    return steps[np.append(True, np.diff(steps) > 0)]


@np.errstate(all="ignore")
def fit_plane(runs: Sequence[ParameterRunView], selected_run: ParameterRunView) -> Plane:
    """Return the plane through `selected_run`'s parameters that holds the most variance of the paths of `runs`.

    If the paths span no plane, the descent direction and then a seeded random one complete it.
    """
    point_parts, weight_parts = zip(*(_sample_path(run, MAX_FITTED_POINTS // len(runs)) for run in runs), strict=True)
    origin = np.array(selected_run.parameters)
    directions, shares = compute_principal_directions(np.vstack(point_parts) - origin, np.concatenate(weight_parts))
    names = [f"PC{number}" for number in range(1, len(shares) + 1)]
    if not directions:
        downhill = _restrict_to_trainable(selected_run, -np.array(selected_run.compute_step_gradient()))
        if 0 < (norm := compute_norms(downhill)) < np.inf:
            directions, names = [downhill / norm], ["downhill"]
    rng = np.random.default_rng([len(origin), 1])  # not a seed of --init, whose weights it would repeat
    while len(directions) < 2:
        direction = _restrict_to_trainable(selected_run, rng.standard_normal(len(origin)))
        direction -= sum((direction @ other) * other for other in directions)
        directions, names = [*directions, direction / compute_norms(direction)], [*names, "random"]
    return Plane(origin, np.array(directions), (names[0], names[1]), tuple(shares))


def compute_principal_directions(points: Array, weights: Array) -> tuple[list[Array], list[float]]:
    """Return up to two principal directions of the rows of `points`, and each one's share of the variance.

    The first point lies left of the mean and above it, so that a longer path keeps its orientation.
    """
    scale = np.abs(points).max()
    if not 0 < scale < np.inf:
        return [], []
    points = points / scale  # so that no square overflows
    deviations = (points - np.average(points, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    variances, vectors = np.linalg.eigh(deviations @ deviations.T)  # a path has fewer samples than parameters
    directions, shares = [], []
    for variance, vector, sign in zip(variances[::-1], vectors.T[::-1], (-1, 1), strict=False):
        if variance > MIN_VARIANCE_SHARE * variances.sum():
            direction = vector @ deviations * (sign if vector[0] > 0 else -sign)
            directions.append(direction / compute_norms(direction))
            shares.append(float(variance / variances.sum()))
    return directions, shares


def _sample_path(run: ParameterRunView, max_count: int) -> tuple[Array, Array]:
    """Return up to `max_count` points of the path, and the number of steps for which each one stands."""
    steps = select_path_steps(run, run.step)
    steps = steps[np.linspace(0, len(steps) - 1, min(max_count, len(steps))).round().astype(np.intp)]
    edges = np.concatenate(([-0.5], (steps[1:] + steps[:-1]) / 2, [run.step + 0.5]))
    return run.get_parameters_at(steps), np.diff(edges)


def _restrict_to_trainable(run: ParameterRunView, vector: Array) -> Array:
    restricted = np.zeros(len(vector))
    restricted[run.trainable_indices] = vector[run.trainable_indices]
    return restricted
