"""Convergence criteria. A normalized error is a distance to the limit point in tolerances, so at most 1 converges."""

import math
import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gdtui.diagnosis.limit_points import GrowthOrder, LimitPoint, LimitPointType
from gdtui.engine.objective import Geometry, Objective
from gdtui.engine.quadratic import PiecewiseModel, QuadraticModel
from gdtui.engine.trajectory import Trajectory
from gdtui.engine.vectors import Array, Parameters, compute_norms

TOLERANCE = 1e-6
MAX_NEAR_ERROR = 1_000  # a normalized error up to this is nearly converged, if the loss is near the minimum too
NEAR_LOSS_FRACTION = 0.01  # of a fit's minimum loss


@dataclass(frozen=True)
class QuadraticCriterion:
    """The error is the RMS distance to the optimal predictions."""

    quadratic: QuadraticModel
    max_suboptimality: float  # at a normalized error of 1
    max_error = 1.0

    @classmethod
    def from_start(cls, quadratic: QuadraticModel, start: Parameters) -> QuadraticCriterion:
        """Scale the tolerance by the targets' variance, or else by the suboptimality at `start`.

        It is never below the rounding error of the minimizer.
        """
        scale = quadratic.loss_scale or float(quadratic.compute_suboptimality(start))
        parameter_errors = 16 * sys.float_info.epsilon * np.abs(quadratic.minimizer)
        with np.errstate(over="ignore"):
            projected_errors = np.abs(quadratic.directions) @ parameter_errors
            rounding_error = float((quadratic.coefficients * projected_errors) @ projected_errors / 2)
        return cls(quadratic, max(TOLERANCE**2 * scale, rounding_error))

    @property
    def max_near_loss(self) -> float:
        """The highest nearly converged loss. The error alone is misleading at an ill-conditioned optimum."""
        min_loss, scale = self.quadratic.min_loss, self.quadratic.loss_scale
        if not scale:  # a formula's constant term is arbitrary
            return math.inf
        suboptimality = (MAX_NEAR_ERROR * TOLERANCE) ** 2 * scale
        is_exact_fit = min_loss <= TOLERANCE**2 * scale
        return min_loss + (suboptimality if is_exact_fit else min(suboptimality, NEAR_LOSS_FRACTION * min_loss))

    @property
    def limit_point(self) -> LimitPoint:
        return LimitPoint.from_quadratic(self.quadratic)

    def compute_errors(self, points: ArrayLike, losses: ArrayLike) -> Array:
        suboptimalities = self.quadratic.compute_suboptimality(points)
        if isinstance(self.quadratic, PiecewiseModel):  # the loss may rise where the quadratic is flat
            excesses = np.asarray(losses) - self.quadratic.min_loss
            is_far = excesses > MAX_NEAR_ERROR**2 * self.max_suboptimality
            suboptimalities = np.where(is_far, np.maximum(excesses, suboptimalities), suboptimalities)
        with np.errstate(all="ignore"):
            return np.where(suboptimalities > 0, np.sqrt(suboptimalities / self.max_suboptimality), 0.0)


@dataclass(frozen=True)
class NumericalCriterion:
    """For a limit point with no quadratic model: the error is relative to `distance_scale` and `loss_scale`."""

    limit_point: LimitPoint
    distance_scale: float
    loss_scale: float
    max_near_loss = math.inf  # the error already includes the loss

    @classmethod
    def from_start(cls, limit_point: LimitPoint, objective: Objective, start: Parameters) -> NumericalCriterion:
        initial_suboptimality = float(objective.compute_loss(start)) - limit_point.loss
        # A millionth of the suboptimality at a distant `start` is still large, so a local scale caps it.
        if objective.geometry is Geometry.NONCONVEX:
            distance_scale = float(compute_norms(np.subtract(start, limit_point.parameters))) or 1.0
            local_scale = limit_point.min_unit_increase
        else:  # the minimum is global, and the minimizer need not be unique, so only the loss counts
            distance_scale, local_scale = math.inf, abs(limit_point.loss)
        loss_scales = [scale for scale in (initial_suboptimality, local_scale) if scale > limit_point.loss_tolerance]
        return cls(limit_point, distance_scale, min(loss_scales, default=1.0))

    @property
    def max_error(self) -> float:
        """Looser at a degenerate or nonsmooth minimum, where no learning rate converges linearly."""
        return 1.0 if self.limit_point.growth_order is GrowthOrder.QUADRATIC else MAX_NEAR_ERROR

    @np.errstate(all="ignore")
    def compute_errors(self, points: ArrayLike, losses: ArrayLike) -> Array:
        limit_point = self.limit_point
        relative_distances = compute_norms(np.asarray(points) - limit_point.parameters) / self.distance_scale
        if limit_point.type is not LimitPointType.MINIMUM:
            return relative_distances / TOLERANCE
        suboptimalities = np.abs(np.asarray(losses) - limit_point.loss)
        relative_suboptimalities = suboptimalities / self.loss_scale
        if limit_point.growth_order is GrowthOrder.HIGHER:
            relative_errors = np.sqrt(relative_suboptimalities)
        else:
            relative_errors = np.maximum(relative_distances, relative_suboptimalities)
        return np.asarray(np.where(suboptimalities <= limit_point.loss_tolerance, 0.0, relative_errors / TOLERANCE))


type ConvergenceCriterion = QuadraticCriterion | NumericalCriterion


def create_criterion(limit_point: LimitPoint, objective: Objective, start: Parameters) -> ConvergenceCriterion:
    if limit_point.quadratic_model and limit_point.growth_order is GrowthOrder.QUADRATIC:
        return QuadraticCriterion.from_start(limit_point.quadratic_model, start)
    return NumericalCriterion.from_start(limit_point, objective, start)


def compute_step_errors(
    criterion: ConvergenceCriterion, trajectory: Trajectory, first_step: int, last_step: int
) -> Array:
    """Return the normalized error at each step from `first_step` to `last_step`, inclusive."""
    points = trajectory.get_parameters(first_step, last_step)
    return criterion.compute_errors(points, trajectory.get_losses(first_step, last_step))


def find_last_unconverged_step(
    criterion: ConvergenceCriterion, trajectory: Trajectory, first_step: int, last_step: int
) -> int | None:
    """Return the last step from `first_step` to `last_step` at which `criterion` fails; None if it always holds."""
    errors = compute_step_errors(criterion, trajectory, first_step, last_step)
    unconverged_indices = np.flatnonzero(~(errors <= criterion.max_error))
    return first_step + int(unconverged_indices[-1]) if len(unconverged_indices) else None
