"""The advice is correct, and applying it gives a run that converges."""

import re

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from gdtui.messages.cause import describe_cause
from gdtui.plots.terminal.styles import StyleId
from gdtui.tui.views.readout import get_verdict_style
from tests.harness import AppDriver, create_simulation

RNG = np.random.default_rng(7)
LEVEL = np.arange(1.0, 11.0)
SALARY = (40_000 * 1.35**LEVEL + RNG.normal(0, 9_000, 10)).round()
AGE, INCOME = RNG.uniform(18, 60, 120).round(), RNG.uniform(15, 150, 120).round() * 1_000
BOUGHT = (0.2 * AGE + 3e-5 * INCOME + RNG.logistic(size=120) > 10.5).astype(int)
# How each phrase of a fix's sentence changes a command line.
PHRASE_FLAGS = {
    r"add --l2 ([\d.e-]+)": r"--l2 \1",
    r"standardize (?:x|every feature)": "--standardize",
    r"with (--precondition|--standardize)": r"\1",
    r"switch to (\w+)": r"--optimizer \1",
    r"set beta to ([\d.]+\d)": r"--beta \1",
    r"drop the decay": "--decay 0",
    r"use rate ([\d.e-]+)": r"--lr \1",
}


@pytest.fixture
def data_files(write_table):
    write_table(LEVEL, SALARY, name="salaries.csv")
    write_table(AGE, INCOME, BOUGHT, header="age,income,y", name="ads.csv")
    write_table(AGE, INCOME, (AGE > 40).astype(int), header="age,income,y", name="separable.csv")
    write_table([0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0], header="a,b,y", name="xor.csv")


def apply_advice(arguments, advice):
    fix_text = advice.split("; ", 1)[1].split(" to arrive")[0]
    matches = ((re.search(phrase, fix_text), flag) for phrase, flag in PHRASE_FLAGS.items())
    return " ".join([arguments, *(match.expand(flag) for match, flag in matches if match)])


@pytest.mark.parametrize("flags", ["", "--precondition", "--precondition --lr 0.1", "--precondition --sum"])
def test_preconditioning_keeps_the_ridge_optimum(run_json, data_files, flags):
    output = run_json(f"ads.csv --x all --l2 5000 {flags}")
    ridge = Ridge(alpha=5000).fit(np.column_stack((AGE, INCOME)), BOUGHT)
    assert (output["standardized"], output["runs"][0]["verdict"]) == (True, "converged")
    assert output["optimum"]["weights"] == pytest.approx(ridge.coef_)
    assert output["runs"][0]["weights"] == pytest.approx(ridge.coef_, rel=1e-4)


def test_penalty_set_in_the_app_keeps_the_ridge_optimum(data_files):
    simulation = AppDriver("salaries.csv --degree 2").press_keys(": L2 enter ctrl+u 3 enter").simulation
    ridge = Ridge(alpha=3).fit(np.column_stack((LEVEL, LEVEL**2)), SALARY)
    minimizer = simulation.objective.standardizer.to_original_scale(simulation.run.optimum.minimizer)
    assert minimizer == pytest.approx([*ridge.coef_, ridge.intercept_])


def test_standardize_and_precondition_are_mutually_exclusive(run_gdtui):
    exit_code, _, errors = run_gdtui("run --standardize --precondition")
    assert (exit_code, "only one of" in errors) == (2, True)


@pytest.mark.parametrize(
    "arguments",
    [
        "separable.csv --x all --loss log",
        "xor.csv --x all --loss log --degree 2",
        "salaries.csv --degree 4 --l2 1",
        "salaries.csv --degree 4 --l2 1 --lr 1",
        "salaries.csv --degree 5",
        "ads.csv --x all --loss log --optimizer rmsprop --lr 0.3 --l2 10",
        "ads.csv --x all --loss log --lr 0.1 --decay 0.1",
    ],
)
def test_advice_and_fix_command_give_the_same_run(run_json, data_files, arguments):
    failing_output = run_json(f"{arguments} --steps 100")
    run = failing_output["runs"][0]
    fixed_run = run_json(run["cure"]["command"].removeprefix("gdtui run"))["runs"][0]
    assert run_json(apply_advice(arguments, run["advice"]))["runs"][0] == fixed_run
    assert (fixed_run["verdict"], fixed_run["steps"]) == ("converged", pytest.approx(run["cure"]["steps"], abs=1))
    assert ("slowly" in run["advice"]) == (fixed_run["steps"] > 10_000)
    if failing_output["optimum"]:
        assert fixed_run["loss"] == pytest.approx(failing_output["optimum"]["loss"], rel=1e-5)
    else:
        assert fixed_run["accuracy"] == 1


def test_fix_names_the_flags_that_become_unused(run_json):
    advice = run_json("--preset years --optimizer rmsprop --beta 0.8 --lr 1 --steps 3000")["runs"][0]["advice"]
    assert "switch to gd, drop --beta" in advice


def test_numpy_snippet_of_a_preconditioned_fix_reaches_the_ridge_optimum(run_gdtui, data_files):
    output = run_gdtui("run ads.csv --x all --l2 5000 --lr 1")[1]
    setup_code, final_code = re.split("  # after.*", output.split("numpy code:\n")[1])
    features = np.column_stack((AGE, INCOME))
    namespace = {"np": np, "X": features, "y": BOUGHT, "w": np.zeros(2), "b": 0.0}
    exec(re.sub("(?m)^ +", "", setup_code), namespace)
    update = (
        f"error = X @ w + b - y; w, b = w - lr * ({setup_code.split('dw = ')[1].strip()}), b - lr * 2 * error.mean()"
    )
    for _ in range(300):
        exec(update, namespace)
    exec(final_code.strip(), namespace)
    assert namespace["w"] == pytest.approx(Ridge(alpha=5000).fit(features, BOUGHT).coef_)


@pytest.mark.parametrize("flags", ["--optimizer rmsprop --lr 0.3 --l2 10", "--lr 0.1 --decay 0.1"])
def test_large_loss_increase_is_not_reported_as_progress(data_files, flags):
    run = create_simulation(f"ads.csv --x all --loss log {flags}").run
    run.seek(100)
    assert run.loss > 100
    assert run.diagnosis.verdict in ("stuck", "diverging")
    assert "has risen from 0.693" in describe_cause(run)


def test_transient_divergence_reports_its_convergence_step_and_no_slower_fix(run_json):
    arguments = "--lr 0.035 --decay 0.001"
    run = run_json(f"{arguments} --steps 300")["runs"][0]
    verdicts = [
        run_json(f"{arguments} --steps {300 + run['steps_to_go'] - offset}")["runs"][0]["verdict"] for offset in (1, 0)
    ]
    assert (run["cure"], verdicts) == (None, ["descending", "converged"])


def test_near_convergence_requires_a_near_minimal_loss(run_json, write_table):
    x = RNG.uniform(-3, 3, 50)
    output = run_json(f"{write_table(x, x * x + RNG.normal(size=50))} --degree 90 --standardize --steps 500")
    assert output["runs"][0]["loss"] > 2 * output["optimum"]["loss"]
    assert "as good as done" not in output["runs"][0]["advice"]


def test_noise_in_a_small_holdout_set_is_not_overfitting(run_json):
    advice = [run_json(f"--preset curve --seed {seed}")["runs"][0]["advice"] for seed in range(40)]
    assert sum("overfitting" in sentence for sentence in advice) <= 1


def test_fit_with_no_gain_over_a_constant_is_reported(run_json, data_files):
    advice = run_json("xor.csv --x all --loss log")["runs"][0]["advice"]
    assert "no better than a constant: no line separates these classes. Try a higher --degree" in advice
    assert "constant" not in run_json("ads.csv --x all --loss log")["runs"][0]["advice"]
    assert get_verdict_style(AppDriver("xor.csv --x all --loss log").simulation.run.diagnosis) is StyleId.WARNING


def test_scale_remark_omits_a_frozen_bias(run_json, data_files):
    arguments = "salaries.csv --degree 2 --lr 10 --steps 10"
    assert "b multiplies" in run_json(arguments)["runs"][0]["advice"]
    assert "b multiplies" not in run_json(f"{arguments} --hold-b")["runs"][0]["advice"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("separable.csv --x all --loss log", "set L2 to"),
        ("xor.csv --x all --loss log", "degree (type :degree)"),
        ("ads.csv --x all --l2 1 --lr 1", "precondition every feature"),
        ("--preset curve --degree 9 --standardize", "L2 (type :l2)"),
    ],
)
def test_advice_in_the_app_names_no_flag(data_files, arguments, expected):
    screen = AppDriver(arguments).press_keys("g 3000 enter").advance_time().get_unwrapped_text()
    assert expected in screen
    assert not re.search("--[a-z]", screen)
