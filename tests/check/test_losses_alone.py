"""Logs with losses alone: any start, other losses, batches in file order, and what a result may claim."""

from dataclasses import replace

import numpy as np
import pytest

from gdtui.check.replay.nonnegative import solve_nonnegative
from tests.check.loops import CORRECT_SCRIPT, X, Y

RANDOM_START_SCRIPT = replace(CORRECT_SCRIPT, start=[-0.83, 1.91], line_template="epoch {i}: loss {loss}")
DESIGN_MATRIX = np.column_stack((X, np.ones(len(X))))
JSON_FLAGS = "--lr 0.01 --no-standardize --format json"


def format_losses(losses):
    return "\n".join(f"epoch {step}: loss {loss}" for step, loss in enumerate(losses))


def test_nonnegative_solution_has_zero_where_least_squares_is_negative():
    matrix = np.array([[1.0, 0.9], [0.0, 0.5], [0.0, 0.0]])
    assert solve_nonnegative(matrix, np.array([2.0, -1.0, 1.0])) == pytest.approx([2, 0])
    assert solve_nonnegative(matrix, matrix @ [3, 4]) == pytest.approx([3, 4])


@pytest.mark.parametrize(
    ("overrides", "flags"),
    [
        ({"learning_rate": 0.0137}, ""),
        ({"stride": 5, "line_template": "{loss}"}, "--lr 0.01"),
        ({"optimizer": "momentum", "l2": 2.0}, "--lr 0.01 --optimizer momentum --l2 2"),
    ],
)
def test_correct_loop_from_any_start_has_no_invented_start(check_log, overrides, flags):
    script = replace(RANDOM_START_SCRIPT, **overrides)
    report = check_log(script, f"{flags} --no-standardize --format json")[1]
    assert (report["result"], report["settings"]["start"]) == ("correct", None)
    assert report["settings"]["lr"] == pytest.approx(script.learning_rate)


def test_ddof_is_null_if_both_deviations_match(check_log, write_table):
    *features, y = np.random.default_rng(0).normal(size=(3, 200)).round(3)
    write_table(*features, y, header="x1,x2,y")
    script = replace(RANDOM_START_SCRIPT, x=np.transpose(features), y=y, start=[1, -2, 3], ddof=1, format_spec=".4g")
    report = check_log(replace(script, log_row_count=40), "--x all --standardize --lr 0.01 --format json")[1]
    settings = report["settings"]
    assert (settings["standardized"], settings["ddof"]) == (True, None)


def test_bug_from_any_start_is_located_and_has_no_right_number(check_log):
    report = check_log(replace(RANDOM_START_SCRIPT, bugs=("b-not-updated",)), JSON_FLAGS)[1]
    assert (report["mistakes"], report["first_difference"]) == (["b-not-updated"], None)
    assert report["agrees"] == {"loss": True, "w": True, "b": False}


def test_higher_final_loss_on_centred_features_is_no_evidence_for_a_fixed_bias(check_log):
    script = replace(RANDOM_START_SCRIPT, y=3 * Y, ddof=0, learning_rate=0.1)
    assert check_log(script, "--lr 0.1 --standardize --format json")[1]["result"] == "unexplained"


@pytest.mark.parametrize(("is_converged", "expected_mistakes"), [(False, ["no-update"]), (True, [])])
def test_constant_loss_is_no_update_unless_it_may_have_converged(check_log, is_converged, expected_mistakes):
    log = "\n".join(f"epoch {step}000: loss {0.4321 if is_converged else 44.3773}" for step in range(1, 6))
    report = check_log(log, f"{JSON_FLAGS} --start 0,0")[1]
    assert (report["mistakes"], report["curve"]["shape"], report["cure"]) == (expected_mistakes, "constant", None)


def test_correct_names_what_it_could_not_rule_out_and_what_it_ignored(check_log, write_table):
    write_table(1_000 * X[:, 0], Y)
    script = replace(CORRECT_SCRIPT, x=1_000 * X, learning_rate=1e-8, format_spec=".4g")
    script = replace(script, line_template="epoch {i}: loss {loss}, val_loss 3.5")
    report = check_log(script, "--lr 1e-8 --format json")[1]
    assert (report["result"], report["agrees"]["b"], len(report["ignored"])) == ("correct", None, 1)
    assert "b-not-updated" in report["not_ruled_out"]
    assert "gradient-not-reset" not in report["not_ruled_out"]


@pytest.mark.parametrize(("sign", "expected_mistakes"), [(1, []), (-1, ["flipped-sign"])])
def test_batches_in_file_order_are_replayed_with_their_running_mean(check_log, sign, expected_mistakes):
    theta, epoch_losses = np.zeros(2), []
    for _ in range(8):
        batch_losses = []
        for rows in (slice(0, 2), slice(2, 4), slice(4, 5)):
            errors = DESIGN_MATRIX[rows] @ theta - Y[rows]
            batch_losses.append(np.mean(errors**2))
            theta = theta - sign * 0.01 * 2 * errors @ DESIGN_MATRIX[rows] / len(errors)
        epoch_losses.append(np.mean(batch_losses))
    exit_code, report = check_log(format_losses(epoch_losses), f"{JSON_FLAGS} --batch-size 2")
    assert (exit_code, report["mistakes"]) == (len(expected_mistakes), expected_mistakes)


@pytest.mark.parametrize("flags", ["--loss mae", "--loss huber --delta 4", "--l1 3", "--loss log"])
def test_other_losses_are_replayed(check_log, run_gdtui, write_table, flags):
    if "log" in flags:  # three classes select softmax
        write_table(X[:, 0], [0, 1, 0, 2, 1])
    flags += " --lr 0.03 --no-standardize"
    header, *rows = (line.split(",") for line in run_gdtui(f"run data.csv {flags} --steps 20 --format csv")[1].split())
    assert check_log(format_losses(row[header.index("loss")] for row in rows), flags)[0] == 0


def test_network_log_has_only_its_curve_and_plot(check_log):
    log = format_losses(f"{0.5 * 1.2**step}, w [1.5 2.5 3.5], b 0.5" for step in range(9))
    exit_code, output = check_log(log, "--hidden 4 --plot")
    assert exit_code == 1
    assert all(text in output for text in ("step 0, loss = 0.5", "climbs from 0.5", "Monitor(loss_", "● yours"))
    assert "─ right" not in output


def test_keras_backspaces_are_not_binary(check_log):
    losses = replace(CORRECT_SCRIPT, line_template="{loss}", format_spec=".4f").generate_log().split()[1:]
    bar = "\b" * 60 + "\r1/1 [======] - 0s 2ms/step - loss: "
    log = "".join(f"Epoch {epoch}/11\n{bar}{loss}\n" for epoch, loss in enumerate(losses, 1))
    assert check_log(log, JSON_FLAGS)[1]["result"] == "correct"


def test_exact_fit_is_at_the_best_loss_to_within_rounding(check_log, write_table):
    y = 2 * X[:, 0] + 3
    write_table(X[:, 0], y)
    script = replace(CORRECT_SCRIPT, y=y, learning_rate=0.03, stride=300)
    curve = check_log(script, "--lr 0.03 --format json")[1]["curve"]
    assert (curve["level"], curve["text"].endswith("to within rounding.")) == ("at", True)


def test_float32_loop_that_converges_in_few_rows_is_correct_from_any_start(check_log, write_table):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2)).round(3)
    y = (x @ [3, -2] + rng.normal(4, 0.2, 200)).round(3)
    write_table(*x.T, y, header="x1,x2,y")
    script = replace(RANDOM_START_SCRIPT, x=x, y=y, start=[0.3, 0.2, -0.4], learning_rate=0.05, dtype=np.float32)
    log = replace(script, stride=20, format_spec=".17g")
    assert check_log(log, "--x all --lr 0.05 --no-standardize --format json")[1]["result"] == "correct"
