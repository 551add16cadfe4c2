"""Fixes for an ill-conditioned convex objective: scaling, momentum and beta together, chosen from the curvature."""

from collections.abc import Iterator
from dataclasses import replace

from gdtui.diagnosis.dynamics.convergence import QuadraticCriterion, find_last_unconverged_step
from gdtui.diagnosis.fixes.candidates import FixCandidate
from gdtui.diagnosis.fixes.validation import Fix, get_max_transient_loss
from gdtui.diagnosis.forecast import CONFIRMATION_STEPS, HORIZON_STEPS
from gdtui.diagnosis.learning_rate import estimate_linearized_steps
from gdtui.diagnosis.round_rates import round_rate_down
from gdtui.engine.optimizers import GradientDescent, Momentum
from gdtui.engine.tasks import Computation, ComputeBudget
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory, extend_in_chunks
from gdtui.engine.vectors import Parameters

MAX_FIX_STEPS = 100_000
MOMENTUM_BETAS = (0.9, 0.99, 0.999)
LIMIT_FRACTIONS = (0.5, 0.1, 0.02)  # of the stability limit at the optimum; the curvature may be higher elsewhere
MIN_SPEEDUP = 2  # over the failing run's estimated steps


def find_combined_fix(
    bases: list[FixCandidate], current_steps: float, budget: ComputeBudget
) -> Computation[Fix | None]:
    """Return a verified variant of one of `bases`, within HORIZON_STEPS if possible, or else within MAX_FIX_STEPS."""
    max_steps = min(MAX_FIX_STEPS, current_steps / MIN_SPEEDUP)
    candidates = [
        (estimate_linearized_steps(trainer, base.start) or 0, trainer, base.start)
        for base in bases
        for trainer in _generate_trainers(base.trainer, base.start)
    ]
    yield 0.0
    # Within the horizon, the smallest change has priority; beyond it, the fewest steps.
    candidates.sort(key=lambda candidate: max(candidate[0], HORIZON_STEPS))
    best_fix = None
    for estimated_steps, trainer, start in candidates:
        estimated_us = (estimated_steps + CONFIRMATION_STEPS) * trainer.step_microseconds
        if estimated_steps > max_steps or estimated_us > budget.remaining_us:
            continue
        step_limit = int(min(max_steps, 3 * estimated_steps + CONFIRMATION_STEPS))
        if fix := (yield from budget.charge(_verify_convergence(trainer, start, step_limit))):
            if fix.steps <= HORIZON_STEPS:
                return fix
            best_fix, max_steps = fix, fix.steps / MIN_SPEEDUP
    return best_fix


def _generate_trainers(base: Trainer, start: Parameters) -> Iterator[Trainer]:
    optimum = base.get_optimum(start)
    if optimum is None:
        return
    beta, beta2 = base.optimizer.beta, base.optimizer.beta2
    optimizers = [GradientDescent(beta, beta2), *(Momentum(beta, beta2) for beta in MOMENTUM_BETAS)]
    for optimizer in optimizers:
        trainer = replace(base, optimizer=optimizer, decay=0.0, sampler=None)
        if limit := trainer.get_stability_limit(optimum.spectrum.max_eigenvalue):
            fractions = LIMIT_FRACTIONS[:1] if base.objective.quadratic else LIMIT_FRACTIONS
            yield from (replace(trainer, learning_rate=round_rate_down(fraction * limit)) for fraction in fractions)


def _verify_convergence(trainer: Trainer, start: Parameters, max_steps: int) -> Computation[Fix | None]:
    """Run `trainer` from `start`, and return it as a fix if it converges within `max_steps` with no loss spike."""
    optimum = trainer.get_optimum(start)
    assert optimum
    criterion = QuadraticCriterion.from_start(optimum, start)
    trajectory = Trajectory(trainer, trainer.create_initial_state(start))
    max_loss = get_max_transient_loss(trainer, start)
    convergence_step = first_step = 0
    while first_step < convergence_step + CONFIRMATION_STEPS:
        last_step = first_step + CONFIRMATION_STEPS
        yield from extend_in_chunks(trajectory, last_step)
        if trajectory.termination_reason or convergence_step > max_steps:
            return None
        if trajectory.get_losses(first_step, last_step).max() > max_loss:
            return None
        if (unconverged_step := find_last_unconverged_step(criterion, trajectory, first_step, last_step)) is not None:
            convergence_step = unconverged_step + 1
        first_step = last_step
    return Fix(trainer, start, convergence_step, optimum.min_loss)
