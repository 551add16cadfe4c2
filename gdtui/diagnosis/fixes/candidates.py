"""Generates the untested changes to a failing run, from the smallest to the largest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gdtui.diagnosis.forecast import HORIZON_STEPS
from gdtui.diagnosis.learning_rate import estimate_gd_steps, suggest_learning_rate
from gdtui.diagnosis.round_rates import round_rate_down
from gdtui.diagnosis.verdict import Cause, Diagnosis, Verdict
from gdtui.engine.objective import Geometry, Objective
from gdtui.engine.optimizers import GradientDescent, Momentum
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Parameters, to_parameters

MAX_LIMIT_FRACTION = 0.9  # the highest learning rate of a fix, over the stability limit
DECAYS = (0.001, 0.01, 0.1, 1.0)
DECAY_SCHEDULES = ((20, 0.01), (100, 0.1), (30, 0.1), (100, 0.01))  # (rate over the default rate, decay)
BATCH_SIZE_FACTORS = (4, 16)
MAX_CONDITION_NUMBER = 1_000  # above it, an adaptive optimizer's first candidate is scaling


class FailureMode(NamedTuple):
    """The properties of a diagnosis that determine its fix."""

    is_overshooting: bool  # so a higher learning rate is no fix
    is_zigzagging: bool
    has_no_minimum: bool
    is_oscillating: bool

    @classmethod
    def from_diagnosis(cls, diagnosis: Diagnosis) -> FailureMode:
        is_zigzagging = diagnosis.verdict is Verdict.ZIGZAGGING
        is_oscillating = diagnosis.cause in (Cause.OSCILLATING, Cause.NOISE)
        is_unstable = diagnosis.cause in (
            Cause.ABOVE_STABILITY_LIMIT,
            Cause.AT_LIMIT,
            Cause.EXPLODING,
            Cause.RECOVERING,
        )
        has_no_minimum = diagnosis.cause in (Cause.UNBOUNDED, Cause.LEAVES_DOMAIN)
        return cls(is_zigzagging or is_oscillating or is_unstable, is_zigzagging, has_no_minimum, is_oscillating)


class FixCandidate(NamedTuple):
    trainer: Trainer
    start: Parameters
    keeps_learning_rate: bool = False  # otherwise a rate is searched for


def generate_candidates(
    trainer: Trainer, start: Parameters, failure_mode: FailureMode, is_nonsmooth: bool
) -> Iterator[FixCandidate]:
    """Yield changes to `trainer` that keep `start`. `is_nonsmooth` means that the minimum is not differentiable."""
    scaled = create_scaled_candidate(trainer, start)
    if scaled and _is_slow_at_every_rate(trainer, start):
        yield scaled  # first, since a search for a rate would exhaust the budget
    if is_nonsmooth and failure_mode.is_oscillating:  # no constant rate converges to a non-differentiable minimum
        yield from _generate_higher_decays(trainer, start)
    if scaled and trainer.optimizer.is_adaptive and _is_ill_conditioned(trainer):
        yield scaled  # any rate that converged on the raw features would be extreme
    yield FixCandidate(trainer, start)
    if trainer.sampler and failure_mode.is_oscillating:
        yield from _generate_larger_batches(trainer, start)
        yield from _generate_higher_decays(trainer, start)
    if is_nonsmooth:
        yield FixCandidate(replace(trainer, decay=0.1), start)
    without_decay = replace(trainer, decay=0.0)
    if trainer.decay and not failure_mode.is_overshooting:
        yield FixCandidate(without_decay, start, keeps_learning_rate=True)
    full_batch = replace(without_decay, sampler=None)
    beta, beta2 = trainer.optimizer.beta, trainer.optimizer.beta2
    with_gd = replace(full_batch, optimizer=GradientDescent(beta, beta2))
    with_momentum = replace(full_batch, optimizer=Momentum(beta, beta2))
    for variant in (trainer, without_decay, full_batch, with_gd, with_momentum):
        yield FixCandidate(variant, start)
        if scaled:
            yield FixCandidate(replace(variant, objective=scaled.trainer.objective), scaled.start)


def generate_decay_candidates(trainer: Trainer, start: Parameters) -> Iterator[FixCandidate]:
    """Yield gradient descent on scaled features, with a rate that starts above the default and ends below it."""
    base = create_scaled_candidate(trainer, start) or FixCandidate(trainer, start)
    optimizer = GradientDescent(trainer.optimizer.beta, trainer.optimizer.beta2)
    vanilla = replace(base.trainer, optimizer=optimizer, decay=0.0, sampler=None)
    default_rate = suggest_learning_rate(vanilla, base.start)
    for factor, decay in DECAY_SCHEDULES:
        decaying = replace(vanilla, learning_rate=round_rate_down(factor * default_rate, 1), decay=decay)
        yield FixCandidate(decaying, base.start, keeps_learning_rate=True)


def create_scaled_candidate(trainer: Trainer, start: Parameters) -> FixCandidate | None:
    """Return `trainer` on preconditioned features; None if there are no unscaled features."""
    data = trainer.objective.data
    objective = data.create_standardized_objective(trainer.frozen_indices, penalizes_raw_weights=True) if data else None
    return replace_objective(trainer, start, objective) if objective else None


def replace_objective(trainer: Trainer, start: Parameters, objective: Objective) -> FixCandidate:
    """Return `trainer` on `objective`, with `start` converted to that objective's scale."""
    original_start = trainer.objective.standardizer.to_original_scale(start)
    new_start = to_parameters(objective.standardizer.to_standardized_scale(original_start))
    return FixCandidate(replace(trainer, objective=objective), new_start)


def _is_slow_at_every_rate(trainer: Trainer, start: Parameters) -> bool:
    """Return True if gradient descent on a CONVEX loss exceeds HORIZON_STEPS even near the stability limit."""
    if trainer.objective.geometry is not Geometry.CONVEX or not trainer.is_vanilla_gd:
        return False
    optimum = trainer.objective.optimum
    limit = trainer.get_stability_limit(optimum.spectrum.max_eigenvalue) if optimum else None
    if limit is None:
        return False
    return (estimate_gd_steps(replace(trainer, learning_rate=MAX_LIMIT_FRACTION * limit), start) or 0) > HORIZON_STEPS


def _is_ill_conditioned(trainer: Trainer) -> bool:
    quadratic = trainer.objective.quadratic
    if quadratic is None or trainer.frozen_indices:
        return False
    return quadratic.spectrum.max_eigenvalue > MAX_CONDITION_NUMBER * quadratic.spectrum.min_eigenvalue


def _generate_higher_decays(trainer: Trainer, start: Parameters) -> Iterator[FixCandidate]:
    for decay in DECAYS:
        if decay > trainer.decay:
            yield FixCandidate(replace(trainer, decay=decay), start, keeps_learning_rate=True)


def _generate_larger_batches(trainer: Trainer, start: Parameters) -> Iterator[FixCandidate]:
    assert trainer.sampler
    for factor in BATCH_SIZE_FACTORS:
        batch_size = trainer.sampler.batch_size * factor
        if batch_size < trainer.sampler.row_count:
            sampler = replace(trainer.sampler, batch_size=batch_size)
            yield FixCandidate(replace(trainer, sampler=sampler), start, keeps_learning_rate=True)
