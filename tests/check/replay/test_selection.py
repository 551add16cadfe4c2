"""Logs that several loops match, or that a loop matches without evidence."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gdtui.check.bug_catalog import BIAS_NOT_UPDATED, MISSING_X
from gdtui.check.finding import Outcome
from gdtui.check.replay import search
from gdtui.check.replay.expectation import FLOAT32, FLOAT64
from gdtui.check.replay.selection import select_match
from tests.check.loops import CORRECT_SCRIPT, TrainingScript, X, Y


def test_single_step_from_zero_is_ambiguous(check_log):
    exit_code, report = check_log(replace(CORRECT_SCRIPT, log_row_count=1), "--lr 0.01 --format json")
    assert (exit_code, report["result"], report["mistakes"]) == (1, "ambiguous", [])
    assert [] in report["candidates"]
    assert ["gradient-not-reset"] in report["candidates"]
    assert "print the first ten steps" in report["message"]


@pytest.mark.parametrize(("format_spec", "expected_result"), [(".7g", "mistake"), (".3g", "ambiguous")])
def test_ascent_is_not_classified_as_overshooting_at_an_unround_rate(
    check_log, write_table, format_spec, expected_result
):
    """Far from the minimum, both multiply the loss by a constant factor at each step."""
    x, y = np.array([[35.0], [48], [62], [75], [90]]), np.array([520.0, 640, 790, 905, 1100])
    write_table(x[:, 0], y)
    script = TrainingScript(x, y, 0.0001, ("flipped-sign",), log_row_count=4, line_template="{loss}")
    report = check_log(replace(script, format_spec=format_spec), "--every 1 --format json")[1]
    assert report["result"] == expected_result
    assert ["flipped-sign"] in [report["mistakes"], *report["candidates"]]


def test_ascent_and_overshooting_with_identical_losses_are_both_candidates(check_log):
    script = TrainingScript(X, Y, 0.4, ("flipped-sign",), loss_name="half-mse", ddof=0, line_template="{i} {loss}")
    assert check_log(script, "--format json")[1]["candidates"] == [[], ["flipped-sign"]]


@pytest.mark.parametrize("stride", [60, 100])
def test_converged_log_reports_no_bug(check_log, stride):
    """Every bug that still converges prints such a log at some learning rate."""
    script = TrainingScript(X, Y, 0.0531, ddof=0, first_step=1, format_spec=".6f", line_template="{i} {loss}")
    script = replace(script, stride=stride, log_row_count=4)
    assert check_log(script, "--standardize --start 0,0 --format json")[1]["mistakes"] == []


def test_bias_printed_as_zero_among_full_precision_values_is_exact(check_log):
    script = replace(CORRECT_SCRIPT, bugs=("b-not-updated",), learning_rate=0.00001, first_step=1, stride=10)
    assert check_log(script, "--lr 0.00001 --format json")[1]["mistakes"] == ["b-not-updated"]


def test_nan_is_not_evidence_for_a_bug(check_log, write_table):
    write_table([1, 2, 3, 4, 90], [0, 1, 0, 1, 1])
    flags = "--loss log --every 1 --no-standardize --format json"
    assert check_log("inf\ninf\n1.5113\nnan\nnan\nnan", flags)[1]["result"] != "mistake"


def test_arbitrary_values_do_not_match_a_diverging_loop(check_log):
    log = "step 0 w 1.5 b 2.5\nstep 1 w 7.5 b -3.5\nstep 2 w 4.5 b 9.5"
    report = check_log(log, "--lr 500 --format json")[1]
    assert report["result"] == "unexplained"


def test_immediate_nan_lists_no_bug_without_the_correct_loop(check_log):
    report = check_log(replace(CORRECT_SCRIPT, learning_rate=50.0, stride=100), "--format json")[1]
    assert report["result"] == "ambiguous"
    assert not report["candidates"] or [] in report["candidates"]


def test_overflow_does_not_match_large_finite_values(check_log):
    log = "step 0 loss 109.542 w 0 b 0\nstep 100 loss 2.9e27 w 78.8 b -7.6e13\nstep 200 loss 1.8e50 w -3.1e8 b -1.9e25"
    assert check_log(log, "--no-standardize --format json")[1]["result"] == "unexplained"


def test_summed_bias_gradient_is_named_from_a_diverging_log(check_log):
    """The bias gradient is summed and the weight gradient averaged: only the bias diverges."""
    x, w, b, lines = (X[:, 0] - X.mean()) / X.std(), 0.0, 0.0, []
    for step in range(301):
        errors = w * x + b - Y
        lines += [] if step % 100 else [f"step {step}: cost {np.mean(errors**2):.2f}, w = {w:.8f}, b = {b:.4f}"]
        w, b = w - 0.23 * 2 * np.mean(errors * x), b - 0.23 * 2 * np.sum(errors)
    assert check_log("\n".join(lines), "--format json")[1]["mistakes"] == ["mixed-reduction"]


@pytest.mark.parametrize(("budget_us", "expected_mistakes"), [(0, []), (search.EXTENSION_BUDGET_US, ["b-not-updated"])])
def test_partial_matches_are_extended_or_state_their_rows(
    check_log, write_table, monkeypatch, budget_us, expected_mistakes
):
    """In the first rows of this slow loop, `b = -lr * db` prints the same as a fixed b."""
    monkeypatch.setattr(search, "EXTENSION_BUDGET_US", budget_us)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 1)).round(3)
    y = 1.0 * (2 * x[:, 0] + rng.normal(size=300) > 0.7)
    write_table(x[:, 0], y)
    script = TrainingScript(x, y, 0.001, ("b-not-updated",), loss_name="log", logs_loss_before_update=True)
    script = replace(script, stride=40, log_row_count=8, format_spec=".4f", line_template="epoch {i}: loss {loss}")
    report = check_log(script, "--loss log --lr 0.001 --no-standardize --start 0,0 --format json")[1]
    assert report["mistakes"] == expected_mistakes
    assert ("in the first 4 rows" in report["message"]) == (not expected_mistakes)


def create_match_stub(bugs, evidence_digits, is_exact=True, is_adaptive=False):
    return SimpleNamespace(
        bugs=bugs,
        bug_count=len(bugs),
        evidence_digits=evidence_digits,
        precision=FLOAT64 if is_exact else FLOAT32,
        matches_printed_digits=is_exact,
        has_adaptive_optimizer=is_adaptive,
        is_start_fitted=False,
        rows=range(5),
        log=SimpleNamespace(values=np.eye(5)),
        model=SimpleNamespace(ddof=None),
    )


@pytest.mark.parametrize(("is_rival_exact", "expected_outcome"), [(False, Outcome.MISTAKE), (True, Outcome.AMBIGUOUS)])
def test_bug_that_misses_printed_digits_is_no_rival_to_an_exact_one(is_rival_exact, expected_outcome):
    matches = [create_match_stub((BIAS_NOT_UPDATED,), 5.5), create_match_stub((MISSING_X,), 3.7, is_rival_exact)]
    assert select_match(matches).outcome is expected_outcome


@pytest.mark.parametrize(("is_adaptive", "expected_outcome"), [(False, Outcome.MISTAKE), (True, Outcome.AMBIGUOUS)])
def test_adaptive_optimizer_needs_a_wider_margin_over_the_correct_loop(is_adaptive, expected_outcome):
    matches = [
        create_match_stub(bugs, digits, is_adaptive=is_adaptive) for bugs, digits in [((), 5), ((MISSING_X,), 10)]
    ]
    assert select_match(matches).outcome is expected_outcome
