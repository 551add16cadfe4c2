"""Selects the default learning rate, and estimates step counts. It runs within a key press, so trials are short."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gdtui.diagnosis.dynamics.closed_form import count_gd_steps, estimate_linear_update_steps
from gdtui.diagnosis.dynamics.convergence import TOLERANCE, QuadraticCriterion
from gdtui.diagnosis.limit_points import LimitPointType, classify_stationary_point
from gdtui.diagnosis.robust_rate import has_bounded_errors, suggest_robust_rate
from gdtui.diagnosis.round_rates import ROUND_MANTISSAS, get_adjacent_rate, round_rate_down
from gdtui.engine.objective import Geometry
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory
from gdtui.engine.vectors import Parameters, compute_norms, get_search_radii
lazy from gdtui.diagnosis.network.learning_rate import suggest_network_rate

PREFERRED_STEPS = 80  # long enough to watch, and soon finished
SHORT_TRIAL_STEPS, LONG_TRIAL_STEPS = 400, 2_000
TRIAL_CONFIRMATION_STEPS = 50  # a trial has converged only if it remains within tolerance for this long
TRIAL_BUDGET_US = 4_000  # for each candidate rate
NONSMOOTH_TOLERANCE = 1e-6  # of the suboptimality, relative to a constant fit's loss


class TrialScore(NamedTuple):
    """The result of one learning rate's trial. Lower is better."""

    convergence_step: float
    final_loss: float


def suggest_learning_rate(trainer: Trainer, start: Parameters) -> float:
    """Return a rate at which `trainer` converges from `start` at a watchable speed, if any stable rate does."""
    if trainer.objective.geometry is Geometry.NETWORK:
        return suggest_network_rate(trainer, start)
    full_batch = replace(trainer, decay=0.0, sampler=None)
    objective, quadratic = trainer.objective, full_batch.get_quadratic(start)
    if quadratic and full_batch.is_vanilla_gd:
        learning_rate = _select_closed_form_rate(QuadraticCriterion.from_start(quadratic, start), start)
    elif has_bounded_errors(objective) and (optimum := trainer.get_optimum(start)):
        return suggest_robust_rate(trainer, start, optimum, _get_max_batch_rate(trainer))
    elif trainer.optimizer.is_adaptive and not objective.is_hessian_affordable:
        return suggest_network_rate(trainer, start)
    elif objective.curvature and (full_batch.is_vanilla_gd or not objective.is_hessian_affordable):
        learning_rate = round_rate_down(1 / objective.curvature.lipschitz_constant)  # no step can overshoot
    else:
        learning_rate = _select_rate_by_trial(
            replace(full_batch, objective=objective.create_local_approximation(start)), start
        )
    return min(learning_rate, _get_max_batch_rate(trainer))


def count_closed_form_steps(trainer: Trainer, start: Parameters) -> float | None:
    """Return the steps from `start` to convergence; None unless `trainer` is gradient descent on a quadratic."""
    quadratic = trainer.get_quadratic(start)
    if quadratic is None or not trainer.is_vanilla_gd:
        return None
    return count_gd_steps(QuadraticCriterion.from_start(quadratic, start), start, trainer.learning_rate)


def estimate_gd_steps(trainer: Trainer, start: Parameters) -> float | None:
    """Extend `count_closed_form_steps` to any objective with a curvature, by the quadratic model at its optimum."""
    objective = trainer.objective
    if objective.quadratic or not objective.curvature or not trainer.is_vanilla_gd:
        return count_closed_form_steps(trainer, start)
    if objective.optimum is None:  # it never converges, so the measure is the speedup from standardizing
        scaled = (objective.data and objective.data.create_standardized_objective(trainer.frozen_indices)) or objective
        assert objective.curvature and scaled.curvature
        return PREFERRED_STEPS * objective.curvature.lipschitz_constant / scaled.curvature.lipschitz_constant
    criterion = QuadraticCriterion.from_start(objective.optimum, start)
    if objective.geometry is Geometry.NONSMOOTH:  # it converges by the loss, to a looser tolerance
        criterion = replace(criterion, max_suboptimality=NONSMOOTH_TOLERANCE * objective.optimum.loss_scale)
    return count_gd_steps(criterion, start, trainer.learning_rate)


def estimate_linearized_steps(trainer: Trainer, start: Parameters) -> float | None:
    """Estimate the steps from `start` by the quadratic model at the optimum; None if the update is not linear."""
    is_linear = trainer.is_constant_full_batch and not trainer.optimizer.is_adaptive
    is_smooth = trainer.objective.geometry is not Geometry.NONSMOOTH
    optimum = trainer.get_optimum(start) if is_linear and is_smooth else None
    if optimum is None:
        return None
    criterion = QuadraticCriterion.from_start(optimum, start)
    return estimate_linear_update_steps(criterion, start, trainer.optimizer, trainer.learning_rate)


def _get_max_batch_rate(trainer: Trainer) -> float:
    """Return a stable rate for mini-batches. A smaller batch is closer to the curvature of the worst row."""
    objective, optimizer = trainer.objective, trainer.optimizer
    if not trainer.sampler or optimizer.is_adaptive or not (objective.data and objective.curvature):
        return math.inf
    mean_curvature = objective.curvature.lipschitz_constant
    max_row_curvature = objective.data.compute_max_row_curvature() or mean_curvature
    batch_curvature = mean_curvature + (max_row_curvature - mean_curvature) / trainer.sampler.batch_size
    damping = 1 - optimizer.beta if optimizer.state_names else 1.0  # momentum accumulates 1 / (1 − beta) gradients
    return round_rate_down(0.5 * damping / batch_curvature, 1)


def _select_closed_form_rate(criterion: QuadraticCriterion, start: Parameters) -> float:
    """Return half the stability limit, where no step overshoots, or less if that needs under PREFERRED_STEPS."""
    max_eigenvalue = criterion.quadratic.spectrum.max_eigenvalue
    learning_rate = round_rate_down(1 / max_eigenvalue) if max_eigenvalue else 0.1
    for _ in ROUND_MANTISSAS:
        lower_rate = get_adjacent_rate(learning_rate, -1)
        if count_gd_steps(criterion, start, lower_rate) > PREFERRED_STEPS:
            break
        learning_rate = lower_rate
    return learning_rate


def _select_rate_by_trial(trainer: Trainer, start: Parameters) -> float:
    """Return the first candidate rate that converges in SHORT_TRIAL_STEPS, or else the best in a longer trial."""
    max_steps = trainer.count_steps_within(TRIAL_BUDGET_US)
    short_steps = min(max_steps, SHORT_TRIAL_STEPS + TRIAL_CONFIRMATION_STEPS)
    trials = []
    for learning_rate in _list_candidate_rates(trainer, start):
        trial = Trajectory(replace(trainer, learning_rate=learning_rate), trainer.create_initial_state(start))
        if score_trial(trial, short_steps).convergence_step <= SHORT_TRIAL_STEPS:
            return learning_rate
        trials.append(trial)
    best_trial = min(trials, key=lambda trial: score_trial(trial, min(max_steps, LONG_TRIAL_STEPS)))
    return best_trial.trainer.learning_rate


@np.errstate(all="ignore")
def score_trial(trial: Trajectory, step_count: int) -> TrialScore:
    """Extend `trial` to `step_count` steps, and score them."""
    trial.extend_to(step_count)
    if trial.last_step < step_count:
        return TrialScore(math.inf, math.inf)
    points, losses = trial.get_parameters(0, step_count), trial.get_losses(0, step_count)
    start, end = trial.get_state(0).parameters, trial.get_state(step_count).parameters
    quadratic = trial.trainer.get_quadratic(start)
    if quadratic:
        is_unconverged = QuadraticCriterion.from_start(quadratic, start).compute_errors(points, losses) > 1
    else:
        is_unconverged = compute_norms(points - end) > TOLERANCE * compute_norms(points[0] - end)
    convergence_step = int(np.flatnonzero(is_unconverged).max(initial=-1)) + 1
    is_confirmed = convergence_step <= step_count - TRIAL_CONFIRMATION_STEPS
    if is_confirmed and (quadratic or classify_stationary_point(trial.trainer, end).type is LimitPointType.MINIMUM):
        return TrialScore(convergence_step, float(losses[-1]))
    return TrialScore(math.inf, float(losses[-TRIAL_CONFIRMATION_STEPS:].mean()))


def _list_candidate_rates(trainer: Trainer, start: Parameters) -> list[float]:
    quadratic, optimizer = trainer.get_quadratic(start), trainer.optimizer
    distance = (math.dist(start, quadratic.minimizer) if quadratic else get_search_radii(start)[0]) or 1.0
    if optimizer.is_adaptive:  # its step size is independent of the gradient's, so the rate scales with `distance`
        fractions = (0.3, 1.0, 0.1) if optimizer.has_vanishing_steps else (0.03, 0.1, 0.01, 0.002)
        return [round_rate_down(distance * fraction, 1) for fraction in fractions]
    if quadratic:
        curvature = quadratic.spectrum.max_eigenvalue
    else:
        gradient_norm = math.hypot(*trainer.objective.compute_batch_gradient(start))
        curvatures = np.abs(trainer.compute_spectrum(start).eigenvalues)
        curvature = max(gradient_norm / distance, float(curvatures[np.isfinite(curvatures)].max(initial=0.0)))
    multipliers = (0.05, 0.2, 1.0, 0.01) if optimizer.state_names else (0.2, 0.5, 1.0, 0.05, 0.01)
    return [round_rate_down(multiplier / (curvature or 1.0), 1) for multiplier in multipliers]
