"""Finds the limit point of a monotone descent, independently of the learning rate, by a method for each geometry."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gdtui.diagnosis.limit_points import (
    GrowthOrder,
    LimitPoint,
    LimitPointType,
    classify_stationary_point,
    estimate_loss_tolerance,
    get_magnitude,
)
from gdtui.engine.objective import Geometry, Objective
from gdtui.engine.tasks import Computation
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Array, compute_norms, to_parameters
lazy from gdtui.diagnosis.lbfgs import find_limit_by_lbfgs

MAX_LINE_SEARCHES = 100
MAX_EIGEN_DIRECTIONS = 3  # in each line search
ESCAPE_FACTOR = 1e9  # times the magnitude of the initial point
LINE_SEARCH_US = 300  # for an objective whose step costs up to 3 microseconds
LINE_SEARCH_BUDGET_US = 10_000_000  # for all of them; only a costly Python function exhausts it
# The step lengths sampled along a direction, as fractions of the maximum: geometrically spaced, then linearly.
STEP_FRACTIONS = np.concatenate((2.0 ** np.arange(-52, -6, 0.5), np.arange(1, 49) / 48))
MAX_NEWTON_STEP_FACTOR = 1.5  # times the distance to the minimizer of the local parabola

ELLIPSOID_RADIUS_FACTOR = 1e6  # times the magnitude of the initial point
ELLIPSOID_BUDGET_US = 400_000
ELLIPSOID_TOLERANCE = 1e-9  # relative to the minimum loss


class Evaluation(NamedTuple):
    point: Array
    loss: float


def find_limit_point(trainer: Trainer, point: Array) -> Computation[LimitPoint | None]:
    """Return the limit of a monotone descent from `point`; None if the search is inconclusive."""
    objective, parameters = trainer.objective, to_parameters(point)
    if objective.geometry is Geometry.NONCONVEX:
        return (yield from _run_line_searches(trainer, point))
    if not objective.is_hessian_affordable:
        return (yield from find_limit_by_lbfgs(trainer, point))
    if objective.curvature:
        if optimum := (yield from objective.curvature.find_minimum(parameters, trainer.trainable_indices)):
            limit_point = LimitPoint.from_quadratic(optimum)
            if objective.geometry is not Geometry.NONSMOOTH:
                return limit_point
            tolerance = ELLIPSOID_TOLERANCE * optimum.loss_scale
            return replace(limit_point, growth_order=GrowthOrder.LINEAR, loss_tolerance=tolerance)
        if is_classifier(objective) and objective.l1_thresholds is None:  # the classes are separable
            return LimitPoint(LimitPointType.ASYMPTOTE, parameters, 0.0)
    return (yield from _run_ellipsoid_method(trainer, point))


def is_classifier(objective: Objective) -> bool:
    return objective.data is not None and objective.data.is_classification


def _run_ellipsoid_method(trainer: Trainer, initial_point: Array) -> Computation[LimitPoint | None]:
    """Minimize a convex loss; return None unless a lower bound certifies the minimum.

    A line search is no alternative, since it can stall at a non-differentiable point that is not a minimizer.
    """
    objective, indices = trainer.objective, trainer.trainable_indices
    best = Evaluation(initial_point, float(objective.compute_loss(initial_point)))
    rounding_error = 100 * estimate_loss_tolerance(trainer, initial_point, 0.0)
    radius = ELLIPSOID_RADIUS_FACTOR * get_magnitude(initial_point)
    center, semi_axes = initial_point, radius * np.eye(len(initial_point))[:, indices]
    dimension = max(2, len(indices))  # the update is singular in one dimension, where that for two is valid too
    expansion = dimension / math.sqrt(dimension**2 - 1)
    contraction = 1 - math.sqrt((dimension - 1) / (dimension + 1))
    iteration_us = 3 * objective.step_microseconds
    for _ in range(int(ELLIPSOID_BUDGET_US / iteration_us) + 1):
        with np.errstate(all="ignore"):
            loss = float(objective.compute_loss(center))
            scaled_gradient = objective.compute_gradients(center) @ semi_axes
        max_decrease = float(compute_norms(scaled_gradient))  # from `loss`, anywhere in the ellipsoid
        if not math.isfinite(loss + max_decrease):
            return None
        if loss < best.loss:
            best = Evaluation(center, loss)
        tolerance = max(ELLIPSOID_TOLERANCE * abs(best.loss), rounding_error)
        if best.loss - (loss - max_decrease) <= tolerance:
            if max_decrease and compute_norms(best.point - initial_point) > radius / 2:
                return None  # the minimizer may be outside the initial ball
            minimizer = to_parameters(best.point)
            return LimitPoint(LimitPointType.MINIMUM, minimizer, best.loss, GrowthOrder.LINEAR, tolerance)
        cut_normal = scaled_gradient / max_decrease
        cut_axis = semi_axes @ cut_normal
        center = center - cut_axis / (dimension + 1)
        semi_axes = expansion * (semi_axes - contraction * np.outer(cut_axis, cut_normal))
        yield iteration_us
    return None


def _run_line_searches(trainer: Trainer, initial_point: Array) -> Computation[LimitPoint | None]:
    """Descend from `initial_point` with steps that never cross a local maximum or an inflection point."""
    path = [Evaluation(initial_point, float(trainer.objective.compute_loss(initial_point)))]
    escape_magnitude = min(ESCAPE_FACTOR * get_magnitude(initial_point), 1e300)
    search_us = LINE_SEARCH_US * max(1.0, trainer.objective.step_microseconds / 3)
    while len(path) <= MAX_LINE_SEARCHES:
        if (len(path) - 1) * search_us > LINE_SEARCH_BUDGET_US:
            return None
        evaluation = _find_lower_point(trainer, path[-1])
        yield search_us
        if evaluation is None:
            return classify_stationary_point(trainer, to_parameters(path[-1].point))
        path.append(evaluation)
        if get_magnitude(evaluation.point) > escape_magnitude or evaluation.loss < -1e300:
            return _classify_unbounded_path(path)
    return (
        _classify_unbounded_path(path) if _is_ray_monotone(trainer.objective, path[-2].point, path[-1].point) else None
    )


@np.errstate(all="ignore")
def _find_lower_point(trainer: Trainer, current: Evaluation) -> Evaluation | None:
    """Return the best result of line searches from `current`; None if its decrease is within rounding error."""
    gradient = _compute_trainable_gradient(trainer, current.point)
    if not np.isfinite(gradient).all() or not gradient.any():
        return None
    tolerance = estimate_loss_tolerance(trainer, current.point, current.loss)
    eigenvalues, eigenvectors = trainer.compute_spectrum(to_parameters(current.point))
    eigenvalues = np.nan_to_num(eigenvalues)

    def search_directions(directions: Array) -> tuple[Evaluation, Array]:
        """Return the best sample along `directions`, and the next point on its ray."""
        directions = directions / compute_norms(directions)[:, None]
        directions = directions[np.isfinite(directions).all(axis=1)]
        descent_rates, curvatures = -(directions @ gradient), np.square(directions @ eigenvectors.T) @ eigenvalues
        newton_lengths = np.where(curvatures > 0, MAX_NEWTON_STEP_FACTOR * descent_rates / curvatures, np.inf)
        max_lengths = np.minimum(newton_lengths, get_magnitude(current.point))
        points = current.point + (max_lengths[:, None] * STEP_FRACTIONS)[..., None] * directions[:, None, :]
        losses = _mask_after_increase(trainer.objective.compute_loss(points), current.loss, tolerance)
        ray_index, index = divmod(int(losses.argmin()), len(STEP_FRACTIONS))
        next_index = min(index + 1, len(STEP_FRACTIONS) - 1)
        return Evaluation(points[ray_index, index], float(losses[ray_index, index])), points[ray_index, next_index]

    steepest_result, next_point = search_directions(-gradient[None])
    derivatives = eigenvectors @ gradient
    is_nonzero = np.abs(derivatives) > 1e-9 * compute_norms(gradient)  # gradient descent never moves along the others
    newton_direction = -(derivatives[is_nonzero] / np.abs(eigenvalues[is_nonzero])) @ eigenvectors[is_nonzero]
    eigen_directions = -np.sign(derivatives[is_nonzero, None]) * eigenvectors[is_nonzero]
    if len(eigen_directions) > MAX_EIGEN_DIRECTIONS:  # keep those with the largest decrease under the quadratic model
        decreases = np.square(derivatives[is_nonzero]) / np.abs(eigenvalues[is_nonzero])
        eigen_directions = eigen_directions[np.argsort(decreases)[-MAX_EIGEN_DIRECTIONS:]]
    subgradient = _compute_min_norm_subgradient(gradient, _compute_trainable_gradient(trainer, next_point))
    other_result, _ = search_directions(np.array([-gradient, newton_direction, -subgradient, *eigen_directions]))
    best = min(steepest_result, other_result, key=lambda evaluation: evaluation.loss)
    return best if best.loss < current.loss - tolerance else None


def _compute_trainable_gradient(trainer: Trainer, point: Array) -> Array:
    gradient = np.zeros_like(point)
    gradient[trainer.trainable_indices] = trainer.objective.compute_gradients(point)[trainer.trainable_indices]
    return gradient


def _compute_min_norm_subgradient(gradient: Array, opposite_gradient: Array) -> Array:
    """Return the shortest convex combination of the gradients on the two sides of a kink; it is tangent to the kink."""
    difference = opposite_gradient - gradient
    weight = np.clip(-(gradient @ difference) / (difference @ difference), 0, 1)
    return np.asarray(gradient + weight * difference)


def _mask_after_increase(losses: Array, initial_loss: float, tolerance: float) -> Array:
    """Set each row of `losses` to inf from its first value that is not finite, or increases by over `tolerance`."""
    running_minima = np.fmin.accumulate(np.minimum(losses, initial_loss), axis=1)
    is_monotone = np.isfinite(losses) & (losses <= running_minima + tolerance)
    return np.where(np.logical_and.accumulate(is_monotone, axis=1), losses, np.inf)


@np.errstate(all="ignore")
def _is_ray_monotone(objective: Objective, previous_point: Array, point: Array) -> bool:
    """Return True if the loss never increases on the ray from `point` that leads away from `previous_point`."""
    direction = (point - previous_point) / compute_norms(point - previous_point)
    distances = get_magnitude(point) * np.geomspace(1e-6, ESCAPE_FACTOR, 300)
    losses = objective.compute_loss(point + distances[:, None] * direction)
    return bool((losses[1:] <= losses[:-1]).all())


def _classify_unbounded_path(path: list[Evaluation]) -> LimitPoint:
    """Return an asymptote if the loss's decrease along `path` is decaying, and otherwise an unbounded limit."""
    quarter = len(path) // 4
    early_decrease = path[quarter].loss - path[2 * quarter].loss
    late_decrease = path[-1 - quarter].loss - path[-1].loss
    point_type = LimitPointType.ASYMPTOTE if late_decrease < 0.3 * early_decrease else LimitPointType.UNBOUNDED
    return LimitPoint(point_type, to_parameters(path[-1].point), path[-1].loss)
