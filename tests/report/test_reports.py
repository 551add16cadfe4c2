"""Every column and field that gdtui writes, compared with the reference implementation."""

import csv
import re

import numpy as np
import pytest

from tests.engine import oracle

X = np.array([20.0, 43, 63, 26, 53, 31, 58, 46, 58, 70])
Y = 110 + X / 2 + np.cos(X) * 4
X_STANDARDIZED = (X - X.mean()) / X.std()


def parse_csv_columns(text):
    rows = list(csv.DictReader(text.splitlines()))
    return {name: [float(row[name]) if row[name] else None for row in rows] for name in rows[0]}


def compute_expected_trajectory(x, start, learning_rate, step_count, factor=2, **settings):
    return oracle.compute_trajectory(
        lambda parameters, _: oracle.compute_gradient(x, Y, *parameters, factor),
        start,
        learning_rate,
        step_count,
        **settings,
    )


def to_original_scale(trajectory):
    w = trajectory[:, 0] / X.std()
    return np.column_stack((w, trajectory[:, 1] - w * X.mean()))


def compute_expected_columns(trajectory, factor):
    gradients = np.array([oracle.compute_gradient(X, Y, *parameters, factor) for parameters in trajectory])
    losses = [oracle.compute_loss(X, Y, *parameters, factor) for parameters in trajectory]
    return {
        "w": trajectory[:, 0],
        "b": trajectory[:, 1],
        "loss": losses,
        "slope_w": gradients[:, 0],
        "slope_b": gradients[:, 1],
    }


def assert_csv_equals(text, expected):
    actual = parse_csv_columns(text)
    assert list(actual) == list(expected)
    for name, values in expected.items():
        assert actual[name] == pytest.approx(list(values)), name


def test_csv_columns_match_reference(run_gdtui, write_table):
    flags = "--lr 1e-4 --loss half-mse --start 1,2 --steps 7 --every 3 --format csv"
    text = run_gdtui(f"run {write_table(X, Y)} {flags}")[1]
    trajectory = compute_expected_trajectory(X, (1, 2), 1e-4, 7, factor=1)[[0, 3, 6, 7]]
    assert_csv_equals(text, {"step": [0, 3, 6, 7], **compute_expected_columns(trajectory, 1), "lr": [1e-4] * 4})


def test_standardized_csv_has_scaled_columns(run_gdtui, write_table):
    text = run_gdtui(f"run {write_table(X, Y)} --lr 0.1 --standardize --start 1,2 --steps 2 --format csv")[1]
    scaled = compute_expected_trajectory(X_STANDARDIZED, (X.std(), 2 + X.mean()), 0.1, 2)
    gradients = np.array([oracle.compute_gradient(X_STANDARDIZED, Y, *parameters) for parameters in scaled])
    expected = {"step": range(3), **compute_expected_columns(to_original_scale(scaled), 2), "lr": [0.1] * 3}
    expected |= {"scaled_w": scaled[:, 0], "scaled_b": scaled[:, 1]}
    assert_csv_equals(text, expected | {"scaled_slope_w": gradients[:, 0], "scaled_slope_b": gradients[:, 1]})


def test_csv_of_one_variable_has_empty_b_columns(run_gdtui):
    text = run_gdtui("run --cost θ^2 --start 3 --lr 0.25 --steps 1 --format csv")[1]
    assert text == "step,w,b,loss,slope_w,slope_b,lr\n0,3.0,,9.0,6.0,,0.25\n1,1.5,,2.25,3.0,,0.25\n"


def test_json_fields_match_reference(run_json, write_table):
    report = run_json(f"{write_table([*X, 5], [*Y, 'NA'], header='age,pressure')} --standardize --lr 0.2,1.5 --steps 4")
    converging, diverging = report.pop("runs")
    w, b = np.polyfit(X, Y, 1)
    assert report["optimum"].pop("layers") == [{"weights": [[pytest.approx(w)]], "biases": [pytest.approx(b)]}]
    assert report["optimum"].pop("weights") == pytest.approx([w])
    assert report.pop("optimum") == pytest.approx({"w": w, "b": b, "loss": oracle.compute_loss(X, Y, w, b)})
    assert report == {
        "rows": 10,
        "rows_skipped": 1,
        "first_skipped_line": 12,
        "columns": {"x": "age", "y": "pressure"},
        "features": ["age"],
        "classes": None,
        "race": None,
        "cost": None,
        "parameters": ["w", "b"],
        "loss": "mse",
        "standardized": True,
    }
    scaled = compute_expected_trajectory(X_STANDARDIZED, (0, 0), 0.2, 100)
    unscaled = to_original_scale(scaled)
    rms_errors = np.sqrt(np.mean(((unscaled - (w, b)) @ [X, np.ones_like(X)]) ** 2, axis=1))
    convergence_step = int(np.argmax(rms_errors <= 1e-6 * Y.std()))
    for fields, (w, b) in ((converging, unscaled[4]), (converging["scaled"], scaled[4])):
        assert fields.pop("layers") == [{"weights": [[pytest.approx(w)]], "biases": [pytest.approx(b)]}]
    assert (converging.pop("causes"), converging.pop("data_loss")) == ([], converging["loss"])
    assert converging["scaled"].pop("weights") == pytest.approx([scaled[4, 0]])
    assert converging.pop("weights") == pytest.approx([unscaled[4, 0]])
    assert converging.pop("scaled") == pytest.approx({"w": scaled[4, 0], "b": scaled[4, 1]})
    assert converging == pytest.approx(
        {
            "optimizer": "gd",
            "w": unscaled[4, 0],
            "b": unscaled[4, 1],
            "loss": oracle.compute_loss(X, Y, *unscaled[4]),
            "steps": 4,
        }
        | {"lr": 0.2, "lr_limit": 1, "lr_limit_is_local": False, "verdict": "descending", "cure": None}
        | {"advice": f"Descending: about {convergence_step - 4} steps to go.", "steps_to_go": convergence_step - 4}
        | {"accuracy": None, "holdout_loss": None, "prediction": None}
    )
    command = "gdtui run data.csv --lr 0.1 --standardize"
    fix_step_count = run_json(command.removeprefix("gdtui run"))["runs"][0]["steps"]
    assert diverging["cure"] == {
        "lr": 0.1,
        "standardize": True,
        "precondition": False,
        "steps": fix_step_count,
        "command": command,
    }
    assert (diverging["verdict"], diverging["steps_to_go"]) == ("diverging", None)


def test_json_fields_of_a_formula(run_json):
    report = run_json("--cost cosh(θ) --start 1 --lr 0.5 --steps 0")
    run = report["runs"][0]
    assert (report["cost"], report["parameters"], report["optimum"], report["rows"]) == ("cosh(θ)", ["θ"], None, None)
    assert (run["w"], run["b"], run["lr_limit_is_local"]) == (1, None, True)
    assert run["lr_limit"] == pytest.approx(2 / np.cosh(1))
    assert run_json("--cost θ^2")["runs"][0]["steps_to_go"] == 0


def test_table_rows_match_reference(run_gdtui, write_table):
    text = run_gdtui(f"run {write_table(X, Y)} --standardize --optimizer momentum --beta 0.5 --lr 0.2 --steps 12")[1]
    rows = np.array([line.split() for line in text.splitlines() if re.match(r" +\d", line)], float)
    scaled = compute_expected_trajectory(X_STANDARDIZED, (0, 0), 0.2, 12, optimizer="momentum", beta=0.5)[
        [0, 1, 2, 3, 10, 12]
    ]
    unscaled = to_original_scale(scaled)
    losses = [oracle.compute_loss(X, Y, *parameters) for parameters in unscaled]
    assert rows == pytest.approx(np.column_stack(([0, 1, 2, 3, 10, 12], unscaled, losses, scaled)))
    assert "momentum, rate 0.2, beta 0.5, limit 1.5\n" in text
    fitted, optimum = np.array(re.findall(r"y = (\S+)x \+ (\S+) +loss (\S+)", text), float)
    assert fitted == pytest.approx(rows[-1, 1:4])
    assert optimum == pytest.approx((*np.polyfit(X, Y, 1), oracle.compute_loss(X, Y, *np.polyfit(X, Y, 1))))


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ("--optimizer sgd", "gd, rate 0.01, limit 0.0291941"),
        ("--optimizer adam --lr 0.1 --beta2 0.9", "adam, rate 0.1, beta 0.9, beta2 0.9"),
        ("--batch-size 5 --decay 0.5 --hold-b", "gd, rate 0.01, batches of 5, decay 0.5, b held"),
        ("--cost cosh(w) --start 0 --lr 1", "gd, rate 1, local limit 2"),
    ],
)
def test_table_lists_the_run_settings(run_gdtui, flags, line):
    assert line in run_gdtui(f"run {flags} --steps 0")[1].splitlines()


@pytest.mark.parametrize(
    "flags",
    [
        *("--beta 0.5", "--beta2 0.5 --optimizer momentum", "--seed 1", "--loss mse --cost w^2", "--hold-b --cost w^2"),
        *("--speed 5", "--every 2 --format json"),
    ],
)
def test_flag_without_effect_is_refused(run_gdtui, flags):
    exit_code, _, stderr = run_gdtui(f"run {flags}")
    assert exit_code == 2
    assert f"{flags.split()[0]} does nothing" in stderr


@pytest.mark.parametrize(
    "flags",
    ["--start 3,-40", "--hold-b --start 0,90", "--loss half-mse", "--optimizer momentum", "--standardize --start 1,1"],
)
def test_numpy_snippet_makes_a_vanilla_loop_converge(run_gdtui, write_table, flags):
    text = run_gdtui(f"run {write_table(X, Y)} --lr 5 --steps 3 {flags}")[1]
    if "momentum" in flags:
        assert "To cure it" in text and "numpy" not in text
        return
    prologue, _, epilogue = text.split("numpy code:\n")[1].replace("\n  ", "\n").strip().partition("# after")
    start = re.search(r"--start (\S+)", flags)
    namespace = dict(zip("wb", map(float, start[1].split(",")) if start else (0, 0), strict=True), np=np, x=X)
    exec(prologue, namespace)
    weight_gradient = re.search("with dw = (.*)", prologue)[1]
    for _ in range(10_000):
        namespace["error"] = namespace["w"] * namespace["x"] + namespace["b"] - Y
        namespace["w"] -= namespace["lr"] * eval(weight_gradient, namespace)
        namespace["b"] -= (
            0 if "hold" in flags else namespace["lr"] * eval(weight_gradient.replace(" * x", ""), namespace)
        )
    exec("#" + epilogue, namespace)
    optimum = (X @ (Y - 90) / (X @ X), 90) if "hold" in flags else np.polyfit(X, Y, 1)
    assert (namespace["w"], namespace["b"]) == pytest.approx(optimum)
