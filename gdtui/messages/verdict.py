"""Assembles a verdict's text from its headline, cause, fix and remarks."""

from collections.abc import Iterator

from gdtui.config.experiment import Experiment
from gdtui.config.frontend_settings import MAX_STEPS
from gdtui.diagnosis.verdict import Diagnosis
from gdtui.engine.trajectory import TerminationReason
from gdtui.messages.cause import describe_cause
from gdtui.messages.controls import FLAG_LABELS, ControlLabels
from gdtui.messages.features import describe_constant_fit, describe_feature_problems, describe_overfitting
from gdtui.messages.fix import describe_fix, describe_fix_changes, describe_fix_search, get_half_mse_hint
from gdtui.messages.formatting import format_parameters
from gdtui.simulation.run import SimulatedRun
lazy from gdtui.messages.network_verdict import describe_network_cause


def format_headline(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.verdict.capitalize()}:" if diagnosis.verdict else "Looking ahead…"


def format_advice(run: SimulatedRun, experiment: Experiment, labels: ControlLabels, include_fix: bool = True) -> str:
    """Return the text after the headline: the cause, and with `include_fix` also the fix and remarks."""
    if run.diagnosis.verdict is None:
        return ""
    cause = _describe_any_cause(run, experiment)
    if not include_fix:
        return f"{cause}."
    if overfitting := describe_overfitting(run, experiment, labels):
        fix_suffix = f" For the minimum all the same, {describe_fix(run, experiment, labels)}." if run.fix else ""
        return f"{cause}. {overfitting}{fix_suffix}"
    sentences = (
        "; ".join(filter(None, (cause, describe_fix_search(run, experiment, labels)))) + ".",
        describe_constant_fit(run, experiment, labels),
        "" if experiment.config.hidden else describe_feature_problems(run, experiment, labels),
        get_half_mse_hint(run, experiment),
    )
    return " ".join(filter(None, sentences))


def iterate_shorter_advice(run: SimulatedRun, experiment: Experiment, labels: ControlLabels) -> Iterator[str]:
    """Yield abridged forms of `format_advice`, the longest first, and then its full text for the caller to truncate."""
    if run.fix and not describe_overfitting(run, experiment, labels):  # there the fix is not what to do next
        cause, changes = _describe_any_cause(run, experiment), describe_fix_changes(run, experiment, labels)
        yield f"{cause}; {describe_fix_search(run, experiment, labels)}."
        yield f"{cause}; {changes}."
        yield f"{cause.partition(', so ')[0]}; {changes}."
    yield format_advice(run, experiment, labels)


def _describe_any_cause(run: SimulatedRun, experiment: Experiment) -> str:
    return describe_network_cause(run, experiment) if experiment.config.hidden else describe_cause(run)


def format_verdict(run: SimulatedRun, experiment: Experiment) -> str:
    """Return the headline and the advice for `run`, with settings named by their command-line flags."""
    return f"{format_headline(run.diagnosis)} {format_advice(run, experiment, FLAG_LABELS)}".strip()


def describe_termination(run: SimulatedRun) -> str:
    """Return why `run` has no next step, or an empty string if it has one."""
    names = run.trainer.objective.parameter_names
    if run.termination_reason is TerminationReason.OVERFLOW and run.quadratic:
        consequence = f"Soon {names[0]} does, and inf − inf is NaN."
        return f"Stopped at the last finite step: next the loss overflows to inf. {consequence}"
    if run.termination_reason is TerminationReason.OVERFLOW:
        return "Stopped at the last finite step: next the numbers overflow to inf."
    if run.termination_reason is TerminationReason.UNDEFINED:
        location = format_parameters(names, run.next_state.parameters)
        return f"Stopped: the next step lands at {location}, outside the formula's domain."
    return f"Stopped at the cap of {MAX_STEPS:,} steps." if run.step == MAX_STEPS else ""
