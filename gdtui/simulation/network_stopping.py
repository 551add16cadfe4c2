"""The stopping rule of a headless run of a network with hidden layers."""

from gdtui.diagnosis.network.analyzer import NetworkDiagnosis, round_to_judged_count
from gdtui.diagnosis.verdict import Verdict
from gdtui.simulation.run import SimulatedRun

MAX_NETWORK_STEPS, NETWORK_BUDGET_US = 30_000, 4e6
MIN_FAILED_STEPS = 100
MAX_LOSS_EVALUATION_US = 15e6  # a mini-batch step also records the loss on all rows


def get_network_step_limit(run: SimulatedRun) -> int:
    trainer = run.trainer
    recordable_steps = int(MAX_LOSS_EVALUATION_US / trainer.objective.step_microseconds)
    step_limit = min(MAX_NETWORK_STEPS, trainer.count_steps_within(NETWORK_BUDGET_US), recordable_steps)
    diagnosis = run.diagnosis
    assert isinstance(diagnosis, NetworkDiagnosis)
    return max(step_limit, min(diagnosis.assessment.learned_step or 1, recordable_steps), 1)


def get_next_judged_step(step: int) -> int:
    """Return the first step after `step` at which the verdict can change."""
    return next(later for later in range(step + 1, 2 * step + 2) if round_to_judged_count(later) == later)


def has_final_verdict(run: SimulatedRun) -> bool:
    """Return True if `run` has a level loss, or has shown every cause and is stuck or at its assessment's end."""
    diagnosis = run.diagnosis
    assert isinstance(diagnosis, NetworkDiagnosis)
    assessment = diagnosis.assessment
    if not diagnosis.needs_fix or diagnosis.symptoms != assessment.symptoms or run.step < MIN_FAILED_STEPS:
        return diagnosis.verdict is Verdict.CONVERGED or diagnosis.midpoint_loss is not None
    has_reached_end = run.step >= assessment.end.step
    if diagnosis.verdict is Verdict.STUCK:
        return has_reached_end or bool(diagnosis.causes)
    return has_reached_end and (bool(diagnosis.causes) or diagnosis.verdict in (Verdict.DIVERGING, Verdict.ZIGZAGGING))
