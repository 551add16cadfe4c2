"""Validates candidate fixes in order, with a search for each one's learning rate, and returns the first valid one."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from gdtui.diagnosis.fixes import FixSearchResult
from gdtui.diagnosis.fixes.candidates import (
    MAX_LIMIT_FRACTION,
    FailureMode,
    FixCandidate,
    create_scaled_candidate,
    generate_candidates,
    generate_decay_candidates,
    replace_objective,
)
from gdtui.diagnosis.fixes.combined import find_combined_fix
from gdtui.diagnosis.fixes.validation import Fix, FixValidator, TrialFailure, TrialResult
from gdtui.diagnosis.grid_search import find_lowest_minimum
from gdtui.diagnosis.learning_rate import count_closed_form_steps, estimate_linearized_steps, suggest_learning_rate
from gdtui.diagnosis.limit_points import GrowthOrder, LimitPointType
from gdtui.diagnosis.local_search import find_limit_point
from gdtui.diagnosis.round_rates import round_rate_down
from gdtui.engine.objective import Geometry
from gdtui.engine.optimizers import GradientDescent
from gdtui.engine.tasks import Computation, ComputeBudget
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Parameters, get_search_radii

FIX_BUDGET_US = 1_500_000  # for all trials; those with a closed form are free
COMBINED_FIX_BUDGET_US = 5_000_000  # for the trials of combined changes, if no small change works
MAX_RATE_TRIALS = 6  # for each candidate
RATE_SEARCH_FACTOR = 4
PENALTY_STRENGTHS = tuple(10.0**-exponent for exponent in range(11))  # descending from scikit-learn's default


def find_fix(
    trainer: Trainer, start: Parameters, failure_mode: FailureMode, max_loss: float, min_accuracy: float
) -> Computation[FixSearchResult]:
    """Search for a fix whose final loss is at most `max_loss`. A new penalty must keep `min_accuracy`."""
    validator = FixValidator(ComputeBudget(FIX_BUDGET_US), max_loss, rejects_zigzag=failure_mode.is_zigzagging)
    geometry, unchanged = trainer.objective.geometry, FixCandidate(trainer, start)
    if geometry is Geometry.QUADRATIC:
        fix = yield from _find_smooth_convex_fix(trainer, unchanged, failure_mode, validator)
        half_rate_steps = yield from _count_half_rate_steps(trainer, start, failure_mode)
        return FixSearchResult(fix, half_rate_steps=half_rate_steps)
    if not trainer.objective.is_hessian_affordable:
        return FixSearchResult()
    limit_point = yield from find_limit_point(trainer, np.array(start))
    if geometry is Geometry.CONVEX and limit_point and limit_point.type is LimitPointType.ASYMPTOTE:
        for penalized in (yield from _select_penalties(trainer, start, min_accuracy)):
            validator = replace(validator, budget=ComputeBudget(FIX_BUDGET_US))
            if fix := (yield from _find_smooth_convex_fix(trainer, penalized, failure_mode, validator)):
                return FixSearchResult(fix, has_minimum_downhill=False)
        return FixSearchResult(has_minimum_downhill=False)
    if geometry is Geometry.CONVEX:
        return FixSearchResult((yield from _find_smooth_convex_fix(trainer, unchanged, failure_mode, validator)))
    has_minimum_downhill = limit_point is None or limit_point.type is LimitPointType.MINIMUM
    fix = None
    if has_minimum_downhill and (limit_point is None or limit_point.loss <= max_loss):
        is_nonsmooth = limit_point is not None and limit_point.growth_order is GrowthOrder.LINEAR
        candidates = generate_candidates(trainer, start, failure_mode, is_nonsmooth)
        fix = yield from _find_first_valid_fix(candidates, trainer, failure_mode, validator)
    if fix is None and geometry is Geometry.NONSMOOTH and trainer.objective.curvature:
        validator = replace(validator, budget=ComputeBudget(FIX_BUDGET_US))
        fix = yield from _find_first_valid_fix(
            generate_decay_candidates(trainer, start), trainer, failure_mode, validator
        )
    if fix is None and not failure_mode.is_zigzagging and not trainer.objective.data:
        fix = yield from _find_restart_fix(trainer, start, replace(validator, budget=ComputeBudget(FIX_BUDGET_US / 3)))
    return FixSearchResult(fix, has_minimum_downhill)


def _find_smooth_convex_fix(
    trainer: Trainer, base: FixCandidate, failure_mode: FailureMode, validator: FixValidator
) -> Computation[Fix | None]:
    """Try small changes to `base`, which is `trainer` or has a new penalty, and then combined ones."""
    has_new_penalty = base.trainer is not trainer
    penalty_only = [base._replace(keeps_learning_rate=True)] if has_new_penalty else []
    candidates = chain(penalty_only, generate_candidates(base.trainer, base.start, failure_mode, is_nonsmooth=False))
    if fix := (yield from _find_first_valid_fix(candidates, trainer, failure_mode, validator)):
        return fix
    bases = [candidate for candidate in (create_scaled_candidate(base.trainer, base.start), base) if candidate]
    current_steps = None if has_new_penalty else estimate_linearized_steps(trainer, base.start)
    return (yield from find_combined_fix(bases, current_steps or math.inf, ComputeBudget(COMBINED_FIX_BUDGET_US)))


def _select_penalties(trainer: Trainer, start: Parameters, min_accuracy: float) -> Computation[list[FixCandidate]]:
    """Return `trainer` with the largest penalty that keeps the best accuracy, and then `min_accuracy`."""
    assert trainer.objective.data
    accuracies: dict[FixCandidate, float] = {}
    for strength in PENALTY_STRENGTHS:
        objective = trainer.objective.data.create_with_penalty(strength, trainer.frozen_indices)
        assert objective.data
        penalized = replace_objective(trainer, start, objective)
        minimum = yield from find_limit_point(penalized.trainer, np.array(penalized.start))
        if minimum and minimum.quadratic_model:
            accuracies[penalized] = objective.data.compute_accuracy(minimum.parameters) or 0.0
        if accuracies.get(penalized) == 1:
            break
    acceptable = [penalized for penalized, accuracy in accuracies.items() if accuracy >= min_accuracy]
    if not acceptable:
        return []
    return list(dict.fromkeys([max(acceptable, key=accuracies.__getitem__), acceptable[0]]))


def _count_half_rate_steps(trainer: Trainer, start: Parameters, failure_mode: FailureMode) -> Computation[float | None]:
    """Return the steps to convergence at half the rate, which for a non-adaptive optimizer equals halving the loss."""
    is_unstable = failure_mode.is_overshooting and not failure_mode.is_zigzagging
    if not is_unstable or trainer.optimizer.is_adaptive or not trainer.objective.data:
        return None
    halved = replace(trainer, learning_rate=trainer.learning_rate / 2)
    if (steps := count_closed_form_steps(halved, start)) is not None:
        return steps if steps < math.inf else None
    validator = FixValidator(ComputeBudget(FIX_BUDGET_US), allows_loss_increase=True)
    result = yield from validator.validate_candidate(halved, start)
    return result.steps if isinstance(result, Fix) else None


def _find_first_valid_fix(
    candidates: Iterable[FixCandidate], trainer: Trainer, failure_mode: FailureMode, validator: FixValidator
) -> Computation[Fix | None]:
    """Return the first of `candidates` that passes `validator` and differs from the failing `trainer`."""
    visited = set()
    for candidate in candidates:
        if candidate in visited:
            continue
        visited.add(candidate)
        result: TrialResult | None
        if candidate.keeps_learning_rate:
            result = yield from validator.validate_candidate(candidate.trainer, candidate.start)
        else:
            is_rate_too_high = failure_mode.is_overshooting and candidate.trainer == trainer
            upper_bound = trainer.learning_rate if is_rate_too_high else math.inf
            result = yield from _search_learning_rate(candidate.trainer, candidate.start, validator, upper_bound)
        if isinstance(result, Fix) and result.trainer != trainer:
            return result
    return None


def _search_learning_rate(
    trainer: Trainer, start: Parameters, validator: FixValidator, upper_bound: float = math.inf
) -> Computation[Fix | None]:
    """Bisect for a valid learning rate below `upper_bound`, beginning at the default rate for `trainer`."""
    quadratic = trainer.get_quadratic(start)
    has_closed_form = quadratic is not None and trainer.is_vanilla_gd
    if not has_closed_form and validator.budget.remaining_us <= 0:
        return None
    optimum = None if trainer.objective.geometry is Geometry.NONSMOOTH else quadratic or trainer.objective.optimum
    limit = trainer.get_stability_limit(optimum.spectrum.max_eigenvalue) if optimum else None
    max_rate = round_rate_down(MAX_LIMIT_FRACTION * limit) if limit else math.inf
    learning_rate = suggest_learning_rate(trainer, start)
    yield 0.0
    if learning_rate >= upper_bound:
        learning_rate = round_rate_down(upper_bound / 2, 1)
    lower_bound = 0.0
    for _ in range(MAX_RATE_TRIALS):
        result = yield from validator.validate_candidate(replace(trainer, learning_rate=learning_rate), start)
        if isinstance(result, Fix):
            return result
        if result is TrialFailure.OVER_BUDGET or (has_closed_form and validator.rejects_zigzag):
            return None
        if result is TrialFailure.RATE_TOO_HIGH:
            upper_bound = learning_rate
        else:
            lower_bound = learning_rate
        learning_rate = max_rate if has_closed_form else min(_bisect_rates(lower_bound, upper_bound), max_rate)
        if not lower_bound < learning_rate < upper_bound:
            return None
    return None


def _bisect_rates(lower_bound: float, upper_bound: float) -> float:
    """Return the rounded geometric mean of the bounds, or a step of RATE_SEARCH_FACTOR if one is still open."""
    if upper_bound == math.inf:
        return round_rate_down(lower_bound * RATE_SEARCH_FACTOR, 1)
    if not lower_bound:
        return round_rate_down(upper_bound / RATE_SEARCH_FACTOR, 1)
    return round_rate_down(math.sqrt(lower_bound) * math.sqrt(upper_bound), 1)


def _find_restart_fix(trainer: Trainer, start: Parameters, validator: FixValidator) -> Computation[Fix | None]:
    """Try an offset from `start`, which escapes a maximum or a saddle, and then from the lowest local minimum."""
    minimum = find_lowest_minimum(trainer.objective, start, trainer.frozen_indices)
    yield 0.0
    without_decay = replace(trainer, decay=0.0)
    variants = dict.fromkeys((trainer, without_decay, replace(without_decay, optimizer=GradientDescent())))
    for center in (start, minimum.parameters) if minimum else (start,):
        for sign in (1, -1):
            new_start = _offset_parameters(center, sign, trainer.trainable_indices)
            if not trainer.objective.is_defined(new_start):
                continue
            limit_point = yield from find_limit_point(trainer, np.array(new_start))
            if limit_point is None or limit_point.type is not LimitPointType.MINIMUM:
                continue
            if limit_point.loss > validator.max_final_loss:
                continue
            for variant in variants:
                if fix := (yield from _search_learning_rate(variant, new_start, validator)):
                    return fix
            break  # the opposite offset leads to an equivalent minimum
    return None


def _offset_parameters(parameters: Parameters, sign: int, trainable_indices: list[int]) -> Parameters:
    """Shift each of `trainable_indices` by `sign` × a twentieth of its search radius, rounded to three digits."""
    shifted, radii = list(parameters), get_search_radii(parameters)
    for index in trainable_indices:
        shifted[index] = float(f"{parameters[index] + sign * radii[index] / 20:.3g}")
    return tuple(shifted)
