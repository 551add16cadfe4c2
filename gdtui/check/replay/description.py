"""Describes the loop that a search selected as a finding."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gdtui.check.bug_catalog import INTEGER_TRUNCATION, BugPattern
from gdtui.check.finding import CODE_INDENT, Finding, FirstDifference, LoopSettings, Outcome
from gdtui.check.log_parser.log import SUGGESTED_PRINT_STATEMENT
from gdtui.check.replay.agreement import get_agreement
from gdtui.check.replay.conventions import KnownSettings
from gdtui.check.replay.corrected_run import CorrectedRun
from gdtui.check.replay.formatting import describe_final_mismatch, describe_mismatch, describe_settings
from gdtui.check.replay.match import Match
from gdtui.check.replay.selection import Selection, has_few_distinct_rows
from gdtui.config.experiment import Experiment
from gdtui.messages.formatting import format_list
from gdtui.report.numpy_snippet import format_weight_gradient


def describe_selection(
    selection: Selection, experiment: Experiment, known: KnownSettings, undetectable_bugs: Sequence[BugPattern]
) -> Finding:
    """Return the finding for `selection`. If it is correct, `undetectable_bugs` would have printed the same."""
    match = selection.match
    if not selection.is_conclusive:
        rate_request = "" if known.learning_rate else ", and give --lr"
        advice = f"To settle it, print the first ten steps in full{rate_request}:"
        paragraphs = [_describe_ambiguity(selection), advice, CODE_INDENT + SUGGESTED_PRINT_STATEMENT]
        agrees = dict.fromkeys(get_agreement(match))
        return Finding(selection.outcome, paragraphs, len(match.log), candidates=selection.candidates, agrees=agrees)
    # A final value can show a bug, but many strides and gradient factors end there, so the settings are unknown.
    has_settings = match.log.steps is not None or known.stride or not has_few_distinct_rows(match.log)
    corrected_run = CorrectedRun.from_match(match, experiment, known) if has_settings else None
    position = _locate_first_mismatch(match) if has_settings else None
    if selection.outcome is Outcome.CORRECT:
        paragraphs = list(_describe_correct_loop(match, undetectable_bugs))
    else:
        corrected_experiment = corrected_run.simulation.initial_experiment if corrected_run else experiment
        paragraphs = list(_describe_bugs(match, corrected_experiment, position))
    finding = Finding(
        selection.outcome,
        paragraphs,
        len(match.log),
        bugs=match.bugs,
        undetectable_bugs=tuple(undetectable_bugs),
        agrees=get_agreement(match, undetectable_bugs),
        first_difference=_get_first_difference(match, *position) if position else None,
    )
    if not corrected_run:
        return finding
    settings, descriptions = _get_settings(match, corrected_run), describe_settings(match, corrected_run, known)
    if selection.has_unknown_ddof and settings.standardized:
        settings = settings._replace(ddof=None)
        descriptions["features"] = "standardized; the deviation may divide by N or by N − 1"
    return replace(
        finding,
        settings=settings,
        setting_descriptions=descriptions,
        # A simulation shuffles its batches, so its verdict would be another loop's.
        corrected_simulation=None if match.model.batch_size else corrected_run.simulation,
    )


def _describe_correct_loop(match: Match, undetectable_bugs: Sequence[BugPattern]) -> Iterator[str]:
    scope = _describe_scope(len(match.rows), len(match.log))
    start_text = " from some start" if match.is_start_fitted else ""
    yield f"Correct: every number that was read{scope} is what a right loop prints{start_text}, to the digits shown."
    if undetectable_bugs:
        names = format_list([bug.name for bug in undetectable_bugs])
        yield f"Not ruled out, since some form of each would print the same: {names}."
    yield from describe_final_mismatch(match)


def _describe_bugs(match: Match, experiment: Experiment, position: tuple[int, int] | None) -> Iterator[str]:
    for bug in match.bugs:
        yield f"Mistake: {bug.name}. Your loop {bug.description}."
        yield f"{CODE_INDENT}wrong: {_format_code(bug.incorrect_code, experiment)}"
        yield f"{CODE_INDENT}right: {_format_code(bug.correct_code, experiment)}"
    if position:
        yield describe_mismatch(match.corrected, *position)
    if INTEGER_TRUNCATION in match.bugs and match.log.is_constant:
        yield "Nothing ever moves. An update that never reaches the parameters would look the same."


def _format_code(template: str, experiment: Experiment) -> str:
    """Replace {dw} and {db} in `template` with numpy expressions for the partial derivatives."""
    if not experiment.linear_model:
        return template.format(dw="slope_w(w, b)", db="slope_b(w, b)")
    factor = experiment.loss.gradient_factor
    prefix, reduction = "" if factor == 1 else f"{factor:g} * ", "sum" if experiment.config.sum else "mean"
    return template.format(dw=format_weight_gradient(experiment), db=f"{prefix}np.{reduction}(error)")


def _describe_ambiguity(selection: Selection) -> str:
    names = [" + ".join(bug.name for bug in bugs) or "a right loop" for bugs in selection.candidates]
    if not names:
        suffix = " A rate past the limit is enough for NaN." if np.isnan(selection.match.log.values[-1]).all() else ""
        return f"Ambiguous: these numbers say too little, since right and wrong loops alike print them.{suffix}"
    scope = _describe_scope(selection.compared_row_count, len(selection.match.log))
    if len(names) == 1:
        return f"Ambiguous: the numbers{scope} agree with {names[0]}, but are too few or too short to rule out chance."
    return f"Ambiguous: the numbers{scope} agree with each of {format_list(names)}."


def _describe_scope(compared_row_count: int, log_row_count: int) -> str:
    return "" if compared_row_count == log_row_count else f" in the first {compared_row_count:,} rows"


def _locate_first_mismatch(match: Match) -> tuple[int, int] | None:
    """Return the row and column of the first value that a correct loop would not print."""
    if not match.bugs or match.is_start_fitted:  # a fitted start is one of several, with other correct losses
        return None
    positions = [match.corrected.first_mismatch]
    if match.comparison.is_log_of_zero.any():
        positions.append((int(match.comparison.is_log_of_zero.argmax()), match.log.values.shape[1] - 1))
    return min(filter(None, positions), default=None)


def _get_first_difference(match: Match, row: int, column: int) -> FirstDifference:
    log = match.log
    logged, expected = float(log.values[row, column]), float(match.corrected.comparison.expected[row, column])
    return FirstDifference(
        line=int(log.line_numbers[row]),
        step=None if log.steps is None else int(log.steps[row]),
        name=(*match.model.objective.parameter_names, "loss")[column],
        printed=logged if math.isfinite(logged) else None,
        right=expected if math.isfinite(expected) else None,
    )


def _get_settings(match: Match, corrected_run: CorrectedRun) -> LoopSettings:
    model, simulation, trainer = match.model, corrected_run.simulation, match.loop.trainer
    logged_scaling, mapping = match.conventions.logged_loss.scaling, match.conventions.step_mapping
    has_logged_loss = bool(model.row_count) and match.log.has_losses
    return LoopSettings(
        lr=corrected_run.learning_rate,
        lr_limit=simulation.run.diagnosis.stability_limit,
        loss=corrected_run.gradient_scaling.loss_name if model.row_count else None,
        sum=corrected_run.gradient_scaling.is_summed,
        printed_loss=logged_scaling.loss_name if has_logged_loss else None,
        printed_sum=logged_scaling.is_summed if has_logged_loss else None,
        standardized=model.ddof is not None,
        ddof=model.ddof,
        start=None if match.is_start_fitted else simulation.initial_experiment.config.start,
        start_step=None if match.is_start_fitted else corrected_run.start_step,
        first_row_step=int(mapping.get_steps(match.log, match.rows[:1])[0]),
        every=mapping.stride or None,
        loss_lag=mapping.loss_lag,
        float32=match.precision.is_float32,
        optimizer=trainer.optimizer.name,
        schedule="inverse-time decay" if trainer.decay else "constant",
    )
