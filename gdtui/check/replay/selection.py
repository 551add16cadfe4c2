"""Selection of one result from the loops that match a log. A false positive is worse than no diagnosis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gdtui.check.bug_catalog import BugPattern
from gdtui.check.finding import Outcome
from gdtui.check.log_parser.log import TrainingLog
from gdtui.check.replay.evidence import DECISIVE_DIGITS, is_significant
from gdtui.check.replay.match import Match

MIN_DISTINCT_ROWS = 3  # with fewer, a correct loop is only one candidate if a bug matches too
MIN_CANDIDATE_DIGITS = 1  # with less evidence, loops outside the catalog would match as well
ADAPTIVE_DECISIVE_DIGITS = 8  # a normalized gradient hides most of a bug, so unrelated bugs print similar numbers
TIE_DIGITS = 0.5  # a smaller difference in evidence is a tie, which the simpler loop wins


class Selection(NamedTuple):
    outcome: Outcome
    match: Match
    candidates: tuple[tuple[BugPattern, ...], ...] = ()  # an empty tuple is a correct loop
    has_unknown_ddof: bool = False  # the loop matches with either standard deviation
    compared_row_count: int = 0  # the log rows with which all of `candidates` agree

    @property
    def is_conclusive(self) -> bool:
        return self.outcome is not Outcome.AMBIGUOUS


def select_match(matches: Sequence[Match]) -> Selection | None:
    """Select the loop with the fewest bugs, among the `matches` within DECISIVE_DIGITS of the best evidence.

    It is conclusive if it is significant, and no other set of bugs is as small or has more evidence.
    """
    if not matches:
        return None
    margin_digits = ADAPTIVE_DECISIVE_DIGITS if matches[0].has_adaptive_optimizer else DECISIVE_DIGITS
    contenders = _filter_best_supported(matches, margin_digits)
    min_bug_count = min(match.bug_count for match in contenders)
    best = _filter_best_supported([match for match in contenders if match.bug_count == min_bug_count], TIE_DIGITS)[0]
    lists_all_rivals = not is_significant(best) or (not best.bug_count and has_few_distinct_rows(best.log))
    rivals = [
        match
        for match in contenders
        if set(match.bugs) != set(best.bugs)
        and not _is_inexact_rival(match, best)
        and (lists_all_rivals or match.bug_count == min_bug_count or _has_more_evidence(match, best))
    ]
    if is_significant(best) and not rivals:
        ddofs = {match.model.ddof for match in contenders if set(match.bugs) == set(best.bugs)}
        return Selection(Outcome.MISTAKE if best.bugs else Outcome.CORRECT, best, has_unknown_ddof={0, 1} <= ddofs)
    reportable = [match for match in (best, *rivals) if not match.bugs or match.evidence_digits >= MIN_CANDIDATE_DIGITS]
    candidates = {frozenset(match.bugs): match.bugs for match in reportable}
    row_count = min(len(match.rows) for match in reportable or [best])
    return Selection(Outcome.AMBIGUOUS, best, tuple(candidates.values()), compared_row_count=row_count)


def has_few_distinct_rows(log: TrainingLog) -> bool:
    return len(np.unique(np.nan_to_num(log.values[:1_000], posinf=0, neginf=0), axis=0)) < MIN_DISTINCT_ROWS


def _is_inexact_rival(match: Match, best: Match) -> bool:
    """Return True if `match` is a bug that misses digits of the log, whereas `best` prints every one."""
    needs_float32_tolerances = match.precision.is_float32 and not match.matches_printed_digits
    is_best_exact = best.matches_printed_digits and not best.is_start_fitted and len(best.rows) >= len(match.rows)
    return bool(match.bugs) and needs_float32_tolerances and is_best_exact and _has_more_evidence(best, match)


def _has_more_evidence(match: Match, other: Match) -> bool:
    return match.evidence_digits > other.evidence_digits + TIE_DIGITS


def _filter_best_supported(matches: Sequence[Match], margin_digits: float) -> list[Match]:
    max_digits = max(match.evidence_digits for match in matches)
    return [match for match in matches if match.evidence_digits > max_digits - margin_digits]
