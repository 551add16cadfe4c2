"""The stopping rule of a headless run: the first step at which its verdict is final."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from gdtui.config.frontend_settings import MAX_STEPS
from gdtui.diagnosis.classification import OSCILLATION_WINDOW_STEPS
from gdtui.diagnosis.forecast import get_forecast_span
from gdtui.diagnosis.verdict import Cause, Verdict
from gdtui.engine.objective import Geometry
from gdtui.engine.trajectory import extend_in_chunks
from gdtui.simulation.run import SimulatedRun
lazy from gdtui.simulation.network_stopping import get_network_step_limit, get_next_judged_step, has_final_verdict

DIVERGED_LOSS_FACTOR = 1e6  # relative to the initial loss
# Runs with these causes never reach a final verdict, so they stop at a fixed step.
STOP_STEP_BY_CAUSE = {Cause.UNBOUNDED: 100, Cause.LEAVES_DOMAIN: 10_000, Cause.ASYMPTOTE: 1_000, Cause.SEPARABLE: 1_000}
RUN_BUDGET_US = 30e6  # only many rows or weights exhaust this before MAX_STEPS
MAX_SLOW_RUN_STEPS, SLOW_RUN_BUDGET_US = 100_000, 1e6  # for a run that cannot converge within MAX_STEPS


def run_to_step(run: SimulatedRun, step: int, report_progress: Callable[[float], None]) -> None:
    for _ in extend_in_chunks(run.trajectory, step):
        report_progress(run.trajectory.last_step / step)
    run.seek(step)


def run_until_stop_criterion(run: SimulatedRun, report_progress: Callable[[float], None]) -> None:
    """Advance `run` in large strides, then bisect the last stride for the first settled step."""
    if run.objective.geometry is Geometry.NETWORK:
        _run_network_until_final_verdict(run, report_progress)
        return
    previous_step, step_limit = 0, MAX_STEPS

    def report_total_progress(_: float) -> None:
        report_progress(run.trajectory.last_step / step_limit)

    while not _meets_stop_criterion(run, run.step):
        step_limit = _get_step_limit(run)
        if run.step >= step_limit or run.termination_reason:
            return
        previous_step = run.step
        run_to_step(run, min(step_limit, previous_step + _choose_stride(run)), report_total_progress)
    last_stride = range(previous_step, run.step)
    first_settled_step = previous_step + bisect_left(last_stride, True, key=partial(_meets_stop_criterion, run))
    run.seek(first_settled_step)
    run.max_step = first_settled_step


def _run_network_until_final_verdict(run: SimulatedRun, report_progress: Callable[[float], None]) -> None:
    step_limit = get_network_step_limit(run)
    while run.step < step_limit and not (run.termination_reason or has_final_verdict(run)):
        next_step = min(step_limit, get_next_judged_step(run.step))
        run_to_step(run, next_step, lambda _: report_progress(run.trajectory.last_step / step_limit))


def _get_step_limit(run: SimulatedRun) -> int:
    diagnosis = run.diagnosis
    if diagnosis.is_slow and (diagnosis.steps or 0) > MAX_STEPS:
        return min(MAX_SLOW_RUN_STEPS, run.trainer.count_steps_within(SLOW_RUN_BUDGET_US))
    return min(MAX_STEPS, run.trainer.count_steps_within(RUN_BUDGET_US))


def _choose_stride(run: SimulatedRun) -> int:
    diagnosis = run.diagnosis
    default_stride = max(get_forecast_span(run.trainer) // 4, run.step // 2)
    if diagnosis.verdict is Verdict.DIVERGING:
        return max(1, min(default_stride, run.step))  # doubling, since the divergence may be transient
    if diagnosis.steps and (run.quadratic or diagnosis.steps <= get_forecast_span(run.trainer)):
        return max(1, int(min(diagnosis.steps, MAX_STEPS)))
    return default_stride


def _meets_stop_criterion(run: SimulatedRun, step: int) -> bool:
    diagnosis = run.get_diagnosis(step)
    if diagnosis.cause in STOP_STEP_BY_CAUSE:
        return step >= STOP_STEP_BY_CAUSE[diagnosis.cause]
    is_nonmonotonic = diagnosis.loss_range or diagnosis.loss_increase
    if is_nonmonotonic and not diagnosis.will_recover and diagnosis.cause is not Cause.EXPLODING:
        return step >= OSCILLATION_WINDOW_STEPS
    if diagnosis.verdict is Verdict.DIVERGING:
        return run.get_loss(step) > DIVERGED_LOSS_FACTOR * (abs(run.get_loss(0)) or 1)
    return diagnosis.verdict in (Verdict.CONVERGED, Verdict.STUCK)
