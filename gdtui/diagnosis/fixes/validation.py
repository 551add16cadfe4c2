"""Runs a candidate fix from its start: it converges, or its learning rate is too high or too low."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from gdtui.diagnosis.classification import classify_forecast
from gdtui.diagnosis.dynamics.convergence import MAX_NEAR_ERROR, compute_step_errors
from gdtui.diagnosis.dynamics.noise_floor import NOISE_TOLERANCE
from gdtui.diagnosis.dynamics.zigzag import is_zigzagging
from gdtui.diagnosis.forecast import (
    CONFIRMATION_STEPS,
    HORIZON_STEPS,
    LOSS_INCREASE_FACTOR,
    MAX_SPAN_STEPS,
    Forecast,
    compute_forecast,
    exceeds_stability_limit,
    get_forecast_span,
)
from gdtui.diagnosis.learning_rate import count_closed_form_steps, estimate_gd_steps, estimate_linearized_steps
from gdtui.diagnosis.limit_points import LimitPointType
from gdtui.diagnosis.local_search import is_classifier
from gdtui.diagnosis.verdict import Verdict
from gdtui.engine.objective import Geometry
from gdtui.engine.tasks import Computation, ComputeBudget
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory, extend_in_chunks
from gdtui.engine.vectors import Parameters

NEIGHBOR_RATE_FACTORS = (1.07, 0.93)  # a fix that fails at these multiples of its rate is not robust
RELATIVE_PERTURBATION = 1e-12  # of each parameter: the effect of another summation order
MAX_ESTIMATED_STEPS = 3 * HORIZON_STEPS  # a candidate with a higher estimate is not run
NOISE_SAFETY_FACTOR = 0.8  # times NOISE_TOLERANCE, so that another shuffle converges too
MIN_NONCONVEX_SPAN_STEPS = 400


class TrialFailure(Enum):
    RATE_TOO_HIGH = auto()
    RATE_TOO_LOW = auto()
    OVER_BUDGET = auto()


@dataclass(frozen=True)
class Fix:
    """`trainer` converges from `start` to `loss` in `steps` steps."""

    trainer: Trainer
    start: Parameters
    steps: int
    loss: float

    @cached_property
    def accuracy(self) -> float:
        """A classifier's accuracy at the optimum; 0 for any other objective."""
        optimum, data = self.trainer.get_optimum(self.start), self.trainer.objective.data
        return (optimum and data and data.compute_accuracy(optimum.minimizer)) or 0.0

    def reaches_loss(self, max_loss: float) -> bool:
        return self.loss <= max_loss + 1e-9 * abs(max_loss)


type TrialResult = Fix | TrialFailure


@dataclass(frozen=True)
class FixValidator:
    budget: ComputeBudget
    max_final_loss: float = math.inf
    rejects_zigzag: bool = False
    allows_loss_increase: bool = False  # above LOSS_INCREASE_FACTOR times the initial loss, before convergence

    def validate_candidate(self, trainer: Trainer, start: Parameters) -> Computation[TrialResult]:
        """Run `trainer` from `start`. A non-quadratic formula must also converge at the neighboring rates."""
        result = yield from self._run_trial(trainer, start)
        if isinstance(result, TrialFailure) or trainer.objective.data or trainer.objective.quadratic:
            return result
        for factor in NEIGHBOR_RATE_FACTORS:
            neighbor = replace(trainer, learning_rate=trainer.learning_rate * factor)
            if isinstance(neighbor_result := (yield from self._run_trial(neighbor, start)), TrialFailure):
                return neighbor_result
        return result

    def _run_trial(self, trainer: Trainer, start: Parameters) -> Computation[TrialResult]:
        if result := _predict_result(trainer, start):
            return result
        # A NONSMOOTH objective has no estimate to fall back on, so any span that covers the horizon is used.
        is_nonsmooth = trainer.objective.geometry is Geometry.NONSMOOTH
        min_span = HORIZON_STEPS + CONFIRMATION_STEPS if is_nonsmooth else MAX_SPAN_STEPS
        # On a costly function or a large regression, a short trial can still converge.
        is_regression = trainer.objective.curvature and not (
            is_classifier(trainer.objective) or trainer.objective.quadratic
        )
        if trainer.objective.geometry is Geometry.NONCONVEX or is_regression:
            min_span = MIN_NONCONVEX_SPAN_STEPS
        if get_forecast_span(trainer) < min_span or self.budget.remaining_us <= 0:
            return TrialFailure.OVER_BUDGET
        trajectory = Trajectory(trainer, trainer.create_initial_state(start))
        forecast = yield from self.budget.charge(compute_forecast(trajectory, start, 0, 0))
        result = self._evaluate_forecast(trajectory, forecast, start)
        if isinstance(result, Fix) and trainer.optimizer.is_adaptive and not trainer.sampler:
            for offset in (CONFIRMATION_STEPS // 4, CONFIRMATION_STEPS):
                stability_test = _is_stable_under_perturbation(trajectory, forecast, result.steps + offset)
                if not (yield from self.budget.charge(stability_test)):
                    return TrialFailure.RATE_TOO_HIGH
        return result

    def _evaluate_forecast(self, trajectory: Trajectory, forecast: Forecast, start: Parameters) -> TrialResult:
        trainer, limit_point = trajectory.trainer, forecast.limit_point
        if forecast.divergence:
            return TrialFailure.RATE_TOO_HIGH
        if limit_point is None:
            return TrialFailure.RATE_TOO_LOW
        if limit_point.type is not LimitPointType.MINIMUM or limit_point.loss > self.max_final_loss:
            return TrialFailure.RATE_TOO_HIGH
        initial = classify_forecast(trajectory, forecast, 0)
        convergence_step = 0 if initial.verdict is Verdict.CONVERGED else initial.steps
        if convergence_step is None or convergence_step > HORIZON_STEPS:
            is_still_converging = trainer.sampler and forecast.noise_floor is None
            is_noisy = forecast.is_oscillating and not (is_still_converging or _has_low_noise_floor(forecast))
            return TrialFailure.RATE_TOO_HIGH if is_noisy else TrialFailure.RATE_TOO_LOW
        steps = int(convergence_step)
        if steps > forecast.last_step:  # it was extrapolated
            return TrialFailure.RATE_TOO_LOW
        final = classify_forecast(trajectory, forecast, steps)
        if final.verdict is not Verdict.CONVERGED or final.escape_step or (final.is_nearly_converged and final.cause):
            return TrialFailure.RATE_TOO_HIGH
        if final.floor_loss is not None and not _has_low_noise_floor(forecast):
            return TrialFailure.RATE_TOO_HIGH
        if not self.allows_loss_increase and forecast.losses.max() > get_max_transient_loss(trainer, start):
            return TrialFailure.RATE_TOO_HIGH
        if self.rejects_zigzag and any(is_zigzagging(trajectory, step) for step in (0, steps // 2)):
            return TrialFailure.RATE_TOO_HIGH
        return Fix(trainer, start, steps, trajectory.get_loss(steps) if final.floor_loss is None else final.floor_loss)


def get_max_transient_loss(trainer: Trainer, start: Parameters) -> float:
    """Return the highest loss that a fix for a fit may pass through. Convergence after a higher one is not robust."""
    optimum = trainer.get_optimum(start) if trainer.objective.data else None
    if optimum is None:
        return math.inf
    initial_loss = float(trainer.objective.compute_loss(start))
    return LOSS_INCREASE_FACTOR * max(initial_loss, optimum.min_loss + optimum.loss_scale)


def _predict_result(trainer: Trainer, start: Parameters) -> TrialResult | None:
    """Return the result of a trial from the curvature alone; None if it has to be run."""

    def create_result(steps: float, loss: float) -> TrialResult:
        return Fix(trainer, start, math.ceil(steps), loss) if steps <= HORIZON_STEPS else TrialFailure.RATE_TOO_LOW

    if exceeds_stability_limit(trainer, start):
        return TrialFailure.RATE_TOO_HIGH
    objective, quadratic = trainer.objective, trainer.get_quadratic(start)
    if quadratic and (steps := count_closed_form_steps(trainer, start)) is not None:
        return create_result(steps, quadratic.min_loss)
    if objective.curvature and objective.optimum and _uses_step_estimate(trainer):
        # Below the stability limit for its Lipschitz constant, a convex loss decreases at every step.
        if trainer.learning_rate * objective.curvature.lipschitz_constant >= 2:
            return TrialFailure.RATE_TOO_HIGH
        return create_result(estimate_gd_steps(trainer, start) or 0, objective.optimum.min_loss)
    if MAX_ESTIMATED_STEPS < (estimate_linearized_steps(trainer, start) or 0) < math.inf:
        return TrialFailure.RATE_TOO_LOW
    return None


def _uses_step_estimate(trainer: Trainer) -> bool:
    """Return True if a trial costs too much, and the quadratic model at the optimum can replace it.

    That holds only for a classifier: a regression's targets can put the start arbitrarily far from that model's range.
    """
    is_full_gd = trainer.is_vanilla_gd and not trainer.frozen_indices
    if trainer.objective.geometry is not Geometry.CONVEX or not is_full_gd:
        return False
    return get_forecast_span(trainer) < MAX_SPAN_STEPS and is_classifier(trainer.objective)


def _has_low_noise_floor(forecast: Forecast) -> bool:
    if forecast.noise_floor is None or forecast.limit_point is None:
        return False
    min_loss = forecast.limit_point.loss
    return forecast.noise_floor.loss - min_loss <= NOISE_SAFETY_FACTOR * NOISE_TOLERANCE * abs(min_loss)


def _is_stable_under_perturbation(trajectory: Trajectory, forecast: Forecast, step: int) -> Computation[bool]:
    """Return True if the run remains near the minimum after its parameters at `step` are perturbed.

    An adaptive optimizer amplifies small gradients, so it may be stationary only because they round to exactly 0.
    """
    assert forecast.criterion
    state = trajectory.get_state(min(step, forecast.last_step))
    perturbed = tuple(value + RELATIVE_PERTURBATION * (abs(value) or 1.0) for value in state.parameters)
    trial = Trajectory(trajectory.trainer, state._replace(parameters=perturbed))
    yield from extend_in_chunks(trial, trial.first_step + CONFIRMATION_STEPS)
    errors = compute_step_errors(forecast.criterion, trial, trial.first_step, trial.last_step)
    return not trial.termination_reason and bool((errors <= MAX_NEAR_ERROR).all())
