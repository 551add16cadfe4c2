"""The evidence of a match: the digits that agree, and that neither the preceding rows nor a fit could have supplied."""

from typing import TYPE_CHECKING

import numpy as np

from gdtui.check.bug_catalog import INTEGER_TRUNCATION
from gdtui.engine.vectors import Array

if TYPE_CHECKING:
    from gdtui.check.replay.match import Match

MIN_EVIDENCE_DIGITS = (2, 3.5, 6)  # by bug count: the more loops are tried, the likelier a coincidence
DECISIVE_DIGITS = 4  # a match with this much less evidence than another is discarded
MIN_MATCHED_DIGITS = 1.5  # a match with fewer has low evidence
MAX_DIGITS_PER_VALUE = 12
DIGITS_PER_CHANGE = 0.2  # even a value that follows the trend could have deviated from it


def is_significant(match: Match) -> bool:
    return match.evidence_digits >= MIN_EVIDENCE_DIGITS[match.bug_count]


@np.errstate(all="ignore")
def count_matched_digits(match: Match, tolerances: Array) -> float:
    """Return the decimal digits of the log, down to `tolerances`, that only the loop of `match` predicts."""
    parameter_steps, loss_steps = match.get_replay_steps(match.rows)
    log, initial_point = match.log, match.hypotheses.initial_point
    values = log.values[match.rows]
    if initial_point.fitted_count:
        first_row, loss_steps = 0, loss_steps + 1  # the loss at step 0 takes part in the fit
        innovations = _compute_innovations(values)
    elif initial_point.row is None:  # all loops agree at step 0, so it is no evidence
        first_row = int(np.searchsorted(parameter_steps if log.has_parameters else loss_steps, 1))
        innovations = _compute_innovations(values[first_row:])
    else:
        first_row = initial_point.row + 1
        innovations = _compute_innovations(values)[first_row:]
    # Reaching the optimum is no evidence for a bug, and staying at the start is none for a correct loop.
    if match.bug_count or not initial_point.fitted_count:
        trivial_row = match.compute_resting_row(match.model.minimizer if match.bug_count else initial_point.points[0])
        innovations = np.fmin(innovations, np.abs(values[first_row:] - trivial_row))
    digits = np.log10(innovations / (2 * tolerances[first_row:]))
    digits = np.clip(np.where(np.isfinite(innovations), np.nan_to_num(digits), 0), 0, MAX_DIGITS_PER_VALUE)
    digits[loss_steps[first_row:] < 1, -1] = 0
    # The loss is a function of the parameters, so their digits are not independent.
    row_digits = np.maximum(digits[:, :-1].sum(axis=1), digits[:, -1])
    total_digits = float(np.sort(row_digits)[::-1][initial_point.fitted_count :].sum())
    has_changed = np.abs(np.diff(values[first_row:], axis=0)) > 2 * tolerances[first_row + 1 :]
    change_count = max(int(has_changed.any(axis=1).sum()) - initial_point.fitted_count, 0)
    total_digits += DIGITS_PER_CHANGE * min(change_count, 10)
    if log.is_constant and INTEGER_TRUNCATION in match.bugs:  # staying exactly at the start is evidence
        total_digits += 4 if (log.precisions[:, :-1] == 0.5).all() else 2
    return total_digits + min(int(match.comparison.is_log_of_zero.sum()), 2)


def _compute_innovations(values: Array) -> Array:
    """Return the distance of each of `values` from its best extrapolation from the three preceding rows."""
    padded = np.vstack((np.zeros_like(values[:1]).repeat(3, axis=0), values))
    third_last, second_last, last = padded[:-3], padded[1:-2], padded[2:-1]
    delta, previous_delta = last - second_last, second_last - third_last
    linear, geometric = last + delta, last * (last / second_last)
    extrapolations = np.zeros_like(last), last, linear, geometric, last + delta * (delta / previous_delta)
    innovations = np.asarray(np.fmin.reduce(np.abs(values - np.array(extrapolations)), axis=0))
    if len(values):  # for a parameter that is still 0, use the magnitude of the other parameters
        parameters = np.nan_to_num(values[0, :-1], posinf=0, neginf=0)
        innovations[0, :-1][values[0, :-1] == 0] = np.abs(parameters).max()
    return innovations
