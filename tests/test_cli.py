"""`gdtui run` and the validation of arguments, through `main`."""

import csv
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.terminal import GDTUI
from tests.engine import oracle

AGES = np.array([20.0, 43, 63, 26, 53, 31, 58, 46, 58, 70])
PRESSURES = 110 + AGES / 2 + np.cos(AGES) * 4


def test_run_matches_a_diverging_reference_loop(run_json, write_table):
    run = run_json(f"{write_table(AGES, PRESSURES)} --lr 0.0005 --steps 200")["runs"][0]
    expected = oracle.compute_final_parameters(
        lambda parameters, _: oracle.compute_gradient(AGES, PRESSURES, *parameters), (0, 0), 0.0005, 200
    )
    assert (run["w"], run["b"]) == pytest.approx(expected, rel=1e-10)
    assert (run["steps"], run["verdict"]) == (200, "diverging")


def test_run_matches_a_published_course_example(run_json):
    converging = run_json("--preset houses --steps 10000")["runs"][0]
    assert (converging["w"], converging["b"]) == pytest.approx((199.9929, 100.0116), abs=1e-4)
    diverging = run_json("--preset houses --lr 0.8 --steps 10")["runs"][0]
    actual = diverging["w"], diverging["b"], diverging["lr_limit"]
    assert actual == pytest.approx((-48453.65, -29956.67, 0.583592), rel=1e-6)


@pytest.mark.parametrize("x", [AGES, AGES + 1950, AGES * 3600 + 1.7e9, AGES * 1e-9, AGES / 40 - 1, AGES * 1e120])
def test_default_settings_converge_at_any_feature_scale(run_json, write_table, x):
    report = run_json(write_table(x, PRESSURES))
    run = report["runs"][0]
    assert run["verdict"] == "converged"
    assert 10 < run["steps"] <= 300
    least_squares_fit = np.polynomial.Polynomial.fit(x, PRESSURES, 1)
    assert run["w"] * x + run["b"] == pytest.approx(least_squares_fit(x), abs=1e-4)
    assert report["standardized"] == (abs(x.mean()) > 2 or x.std() < 0.1)


@pytest.mark.parametrize("learning_rate", ["0.01", "0.0005", "0.0004", "1e-9", "1e300"])
def test_fix_command_and_numpy_snippet_converge(run_gdtui, run_json, write_table, learning_rate):
    file_name = write_table(AGES, PRESSURES)
    command = run_json(f"{file_name} --lr {learning_rate} --steps 50")["runs"][0]["cure"]["command"]
    assert run_json(command.removeprefix("gdtui run"))["runs"][0]["verdict"] == "converged"
    # Run the numpy snippet around the reference loop.
    stdout = run_gdtui(f"run {file_name} --lr {learning_rate} --steps 50")[1]
    prologue, epilogue = stdout.split("numpy code:\n")[1].replace("\n  ", "\n").strip().split("# after")
    namespace = {"np": np, "x": AGES, "y": PRESSURES}
    exec(prologue, namespace)
    namespace["w"], namespace["b"] = oracle.compute_final_parameters(
        lambda parameters, _: oracle.compute_gradient(namespace["x"], PRESSURES, *parameters),
        (0, 0),
        namespace["lr"],
        200,
    )
    exec("#" + epilogue, namespace)
    assert (namespace["w"], namespace["b"]) == pytest.approx(np.polyfit(AGES, PRESSURES, 1))


@pytest.mark.parametrize(
    ("arguments", "verdict", "steps"),
    [
        ("", "converged", 2655),
        ("--steps 3000", "converged", 3000),
        ("--steps 0", "descending", 0),
        ("--lr 0.05", "diverging", 8),
        ("--lr 0.05 --steps 1000", "diverging", 397),
        ("--lr 1e-9", "crawling", 100_000),
        ("--cost w^2-b^2 --start 1,0 --lr 0.1", "stuck", 62),
        ("--cost -w^2", "diverging", 100),
        ("--cost exp(-w)", "descending", 1000),
        ("--preset saddle --optimizer adam --lr 0.1 --start 2,0", "stuck", 263),
        ("--cost log(w) --start 1 --lr 0.5", "diverging", 1),
    ],
)
def test_final_verdict_and_step_count(run_json, arguments, verdict, steps):
    run = run_json(arguments)["runs"][0]
    assert (run["verdict"], run["steps"]) == (verdict, steps)


def test_csv_has_every_step_at_full_precision(run_gdtui, run_json):
    _, stdout, stderr = run_gdtui("run --steps 3 --decay 1 --format csv")
    rows = list(csv.DictReader(stdout.splitlines()))
    assert list(rows[0]) == ["step", "w", "b", "loss", "slope_w", "slope_b", "lr"]
    assert [float(row["lr"]) for row in rows] == [0.01, 0.01, 0.01 / 2, 0.01 / 3]
    assert float(rows[3]["w"]) == run_json("--steps 3 --decay 1")["runs"][0]["w"]
    assert "it will crawl" in stderr


def test_race_lists_runs_in_order(run_gdtui, run_json):
    runs = run_json("--lr 0.1,0.01 --optimizer gd,adam --steps 2")["runs"]
    assert [(run["optimizer"], run["lr"]) for run in runs] == [("gd", 0.1), ("adam", 0.01)]
    stdout = run_gdtui("run --lr 0.1,0.01 --steps 1 --format csv")[1]
    assert [line[:4] for line in stdout.splitlines()] == ["run,", "A,0,", "A,1,", "B,0,", "B,1,"]


def test_skipped_rows_and_columns_are_reported(run_gdtui, run_json, write_table):
    file_name = write_table([1, 2, 4, 7], [5, 3, 1, 1], [2, "?", 9, 15], header="=1+1,other,[red]\x1b[31m")
    report, stdout = run_json(file_name), run_gdtui(f"run {file_name} --plot")[1]
    assert (report["rows"], report["rows_skipped"], report["columns"]["x"]) == (3, 1, "=1+1")
    assert all(text in stdout for text in ("line 3", "NaN", "one feature", "[red]", "3 Slope"))
    assert "\x1b" not in stdout


def test_unlabeled_row_equal_to_the_column_sums_is_kept(run_json, write_table):
    assert run_json(write_table([1, 2, 3, 4, 10], [2, 4, 6, 8, 20]))["rows"] == 5


def test_constant_x_converges_with_a_notice(run_gdtui, run_json, write_table):
    file_name = write_table([0.1] * 3, [1, 2, 6])
    report = run_json(f"{file_name} --standardize")
    assert (report["standardized"], report["runs"][0]["verdict"]) == (False, "converged")
    assert "cannot be told apart" in run_gdtui(f"run {file_name}")[1]


@pytest.mark.parametrize("command", ["", "run"])
@pytest.mark.parametrize(
    "arguments",
    [
        *("--lr 0", "--lr -1", "--lr fast", "--lr", "--lr 1,2,3,4,5,6,7", "--lr 1,2 --optimizer gd,adam,adam"),
        *(
            "--preset nope",
            "--start 1,2,3",
            "--start 1e200",
            "--cost w^",
            "--cost w --preset line",
            "--x 1",
            "--beta 1",
        ),
        *("--cost w --batch-size 2", "--cost w --standardize", "--seed -1", "--speed 0", "missing.csv", "--what", "''"),
    ],
)
def test_invalid_arguments_print_one_line_and_exit_with_2(run_gdtui, command, arguments):
    exit_code, stdout, stderr = run_gdtui(f"{command} {arguments}")
    assert (exit_code, stdout, stderr.count("\n")) == (2, "", 1)
    assert "no terminal" not in stderr


def test_run_reads_stdin_without_importing_textual():
    script = (
        "import sys; from gdtui.cli import main; main(['run', '-', '--plot']); "
        "assert not {'textual', 'matplotlib'} & sys.modules.keys()"
    )
    process = subprocess.run([sys.executable, "-c", script], input=b"1,3\n2,5\n4,9\n", capture_output=True, check=True)
    assert b"y = 2x + 1 " in process.stdout


def test_broken_pipe_prints_no_error():
    process = subprocess.run(f"'{GDTUI}' run --steps 99999 --every 1 | head -1", shell=True, capture_output=True)
    assert (process.stdout.count(b"\n"), process.stderr) == (1, b"")


def test_unused_columns_are_listed(write_table, run_gdtui):
    _, stdout, _ = run_gdtui("run " + write_table([1, 2], [3, 4], [5, 7], [6, 9], header="OrderId,a,b,c"))
    assert '--x and --y can also choose "b".' in " ".join(stdout.split())
