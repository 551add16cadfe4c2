"""End-to-end tests of the options and the report of `gdtui check`."""

import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.check.log_parser.test_log import LOG_TOKENS
from tests.check.loops import CORRECT_SCRIPT, X, Y


def test_correct_loop_passes_and_its_rate_is_inferred(check_log):
    exit_code, output = check_log(CORRECT_SCRIPT)
    assert exit_code == 0
    assert "Read 11 rows: line 2: step 0, w = " in output
    assert "Correct: every number that was read is what a right loop prints" in output
    assert "rate 0.01 (worked out)" in output


@pytest.mark.parametrize(
    ("overrides", "expected_settings"),
    [
        ({}, {"loss": "mse", "sum": False, "standardized": False, "float32": False, "first_row_step": 1}),
        ({"loss_name": "half-mse"}, {"loss": "half-mse", "printed_loss": "half-mse"}),
        ({"logged_loss_name": "half-mse"}, {"loss": "mse", "printed_loss": "half-mse"}),
        ({"is_summed": True}, {"sum": True, "printed_sum": True}),
        ({"ddof": 0}, {"standardized": True, "ddof": 0}),
        ({"ddof": 1}, {"standardized": True, "ddof": 1}),
        ({"logs_loss_before_update": True}, {"loss_lag": 1}),
        ({"dtype": np.float32}, {"float32": True}),
        ({"stride": 20, "line_template": "Loss : {loss}"}, {"every": 20, "first_row_step": 1}),
        ({"start": [0.4, -0.7]}, {"start_step": 1}),
    ],
)
def test_convention_is_inferred_and_not_reported_as_a_bug(check_log, overrides, expected_settings):
    exit_code, report = check_log(replace(CORRECT_SCRIPT, **overrides), "--lr 0.01 --format json")
    assert (exit_code, report["result"], report["mistakes"]) == (0, "correct", [])
    assert {name: report["settings"][name] for name in expected_settings} == expected_settings


def test_bug_is_reported_at_its_first_mismatch(check_log):
    script = replace(CORRECT_SCRIPT, bugs=("not-simultaneous",))
    exit_code, report = check_log(script, "--format json")
    w = 0.01 * 2 * np.mean(X[:, 0] * Y)
    logged_bias, expected_bias = 0.01 * 2 * np.mean(Y - w * X[:, 0]), 0.01 * 2 * np.mean(Y)
    assert (exit_code, report["result"], report["mistakes"]) == (1, "mistake", ["not-simultaneous"])
    assert report["first_difference"] == pytest.approx(
        {"line": 2, "step": 0, "name": "b", "printed": logged_bias, "right": expected_bias}
    )
    output = check_log(script)[1]
    assert "wrong: w = w - lr * slope_w(w, b); b =" in output
    assert "right: w, b = " in output


def test_corrected_loop_can_still_diverge(check_log, write_table):
    """With the sign corrected, the learning rate is still above the summed loss's stability limit."""
    write_table([1, 5, 6], [0, 16, 20])
    log = "i = 0, cost = 68.0\ni = 10, cost = 1.1268304493e+19\ni = 100, cost = 7.57855254577e+175"
    report = check_log(log, "--lr 0.05 --start 2,2 --format json")[1]
    assert (report["mistakes"], report["verdict"], report["settings"]["sum"]) == (["flipped-sign"], "diverging", True)
    assert report["settings"]["lr_limit"] == pytest.approx(0.01554, rel=1e-3)
    assert report["cure"]["lr"] < 0.01554


def test_unlisted_bug_in_a_log_with_parameters_is_located(check_log):
    report = check_log(replace(CORRECT_SCRIPT, bugs=("b-twice",), ddof=0), "--lr 0.01 --format json")[1]
    assert (report["result"], report["agrees"]) == ("unexplained", {"loss": True, "w": True, "b": False})
    assert (report["first_difference"]["name"], report["settings"]) == ("b", None)


def test_unexplained_log_has_its_curve_and_no_guess(check_log):
    script = replace(CORRECT_SCRIPT, x=X[:4], y=Y[:4], line_template="{i} {loss}", log_row_count=30)
    exit_code, report = check_log(script, "--lr 0.01 --no-standardize --format json")
    assert (exit_code, report["result"], report["curve"]["shape"]) == (1, "unexplained", "flat")
    assert [report[name] for name in ("first_difference", "settings", "verdict", "advice", "cure")] == [None] * 5
    assert "--split" in report["message"]
    assert "Monitor" in report["message"]
    assert check_log(script, "--lr 0.01 --holdout 0.2 --split last")[0] == 0


def test_final_value_names_its_bug_and_no_settings(check_log):
    fixed_point = Y.mean() / (X.mean() + 1)
    report = check_log(f"w = {fixed_point:.6f}, b = {fixed_point:.6f}", "--lr 0.01 --no-standardize --format json")[1]
    assert (report["mistakes"], report["settings"], report["verdict"]) == (["missing-x"], None, None)


def test_incorrect_lr_flag_reports_the_matching_rate(check_log):
    exit_code, output = check_log(CORRECT_SCRIPT, "--lr 0.007 --no-standardize")
    assert exit_code == 1
    assert "They would be right for rate 0.01" in output


@pytest.mark.parametrize("flags", ["", "--degree 2 --standardize", "--optimizer adam --l2 3", "--decay 0.1"])
@pytest.mark.parametrize("output_format", ["csv", "table"])
def test_output_of_gdtui_run_is_correct(check_log, run_gdtui, flags, output_format):
    log = run_gdtui(f"run data.csv {flags} --lr 0.01 --steps 30 --format {output_format}")[1]
    assert check_log(log, f"{flags} --lr 0.01")[0] == 0


def test_formula_log_is_read_from_stdin(run_gdtui, monkeypatch):
    w, lines = 1.0, []
    for _ in range(8):
        w = w + 0.1 * math.cos(w)
        lines.append(f"w = {w}")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    assert json.loads(run_gdtui("check --cost sin(w) - --format json")[1])["mistakes"] == ["flipped-sign"]


def test_plot_has_logged_markers_and_the_expected_curve(check_log, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    output = check_log(replace(CORRECT_SCRIPT, bugs=("flipped-sign",)), "--plot --glyphs braille")[1]
    assert output.count("● yours") == 3
    assert output.count("●") > 3 * 8
    assert any("⠁" <= character <= "⣿" for character in output)


@pytest.mark.parametrize(
    ("log", "flags", "expected_message"),
    [
        ("hello", "", "In your loop, add: print("),
        ("1", "--lr 1,2", "--lr has 2 values, but one log is one run"),
        ("1", "--plot --format=csv", "table"),
    ],
)
def test_invalid_input_exits_with_2(check_log, log, flags, expected_message):
    exit_code, output = check_log(log, flags)
    assert exit_code == 2
    assert expected_message in output


@settings(max_examples=settings().max_examples // 8, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(LOG_TOKENS, max_size=20).map(" ".join))
def test_arbitrary_log_does_not_crash(check_log, text):
    assert check_log(f"{text}\nstep 3 loss 2.5", "--lr 0.01 --no-standardize --start 0,0 --plot")[0] in (1, 2)


@pytest.mark.parametrize("theta", ["[0.4 -0.7]", "[-0.7 0.4]"])
def test_initial_parameter_array_is_used_in_either_order(check_log, theta):
    log = replace(CORRECT_SCRIPT, start=[0.4, -0.7], line_template="cost {loss}").generate_log()
    assert check_log(f"Initial theta: {theta}\n{log}", "--start random")[0] == 0


def test_final_parameters_are_compared_with_the_replay(check_log):
    log = replace(CORRECT_SCRIPT, line_template="i = {i}, cost = {loss}", stride=5).generate_log()
    w, b = replace(CORRECT_SCRIPT, line_template="{w} {b}", log_row_count=55).generate_log().split()[-2:]
    assert "But below the rows" not in check_log(f"{log}Final: w = {w}, b = {b}")[1]
    assert "But below the rows" in check_log(f"{log}Final: w = {b}, b = {w}")[1]


def test_parameters_are_checked_alone_if_the_loss_is_unknown(check_log):
    script = replace(CORRECT_SCRIPT, line_template="epoch {i}: loss = 7{i}.5, w = {w}, b = {b}")
    assert check_log(replace(script, bugs=("row-by-row",)), "--no-standardize --format json")[1]["mistakes"] == [
        "row-by-row"
    ]
    exit_code, output = check_log(script, "--lr 0.01 --no-standardize")
    assert exit_code == 1
    assert "look at how the loss is worked out" in output.lower()
    assert "float32" not in output
