"""Runs, verdicts and cures under MAE, Huber loss and the L1 penalty, against an independent loop."""

import shlex

import numpy as np
import pytest

from gdtui.engine import trainer as trainer_module
from gdtui.engine.optimizers import OPTIMIZERS
from gdtui.messages.explanation import explain_gradient
from gdtui.messages.update import get_update_equations
from gdtui.simulation.simulation import Simulation
from tests.harness import create_experiment

RNG = np.random.default_rng(1)
X = RNG.normal(size=(40, 3))
Y = X @ [2, -1, 0] + 3 + RNG.standard_t(3, 40) / 2
ERROR_FUNCTIONS = {"half-mse": lambda r: r, "mae": np.sign, "huber": lambda r: np.clip(r, -1, 1)}


@pytest.fixture
def table(write_table):
    return f"{write_table(*X.T, Y, header='p,q,r,y')} --x all"


def run_ista(loss_name, l1, rate, step_count, decay=0.0, start=(0, 0, 0)):
    """Return the final weights, and the loss before each step."""
    w, b, losses = np.array(start, float), 0.0, []
    for step in range(step_count):
        residuals, step_size = X @ w + b - Y, rate / (1 + decay * step)
        errors = ERROR_FUNCTIONS[loss_name](residuals)
        losses.append((errors @ (residuals - (loss_name != "mae") * errors / 2) + l1 * np.abs(w).sum()) / 40)
        w, b = w - step_size * errors @ X / 40, b - step_size * errors.sum() / 40
        w = np.sign(w) * np.maximum(np.abs(w) - step_size * l1 / 40, 0)
    return w, np.array(losses)


@pytest.mark.parametrize("max_scalar_parameters", [0, 8])
@pytest.mark.parametrize("loss_name", ERROR_FUNCTIONS)
def test_gradient_descent_is_soft_thresholding(table, monkeypatch, loss_name, max_scalar_parameters):
    monkeypatch.setattr(trainer_module, "MAX_SCALAR_PARAMETERS", max_scalar_parameters)
    run = Simulation(create_experiment(f"{table} --loss {loss_name} --l1 5 --lr 0.3 --start=-1,1,1")).run
    run.seek(30)
    weights, losses = run_ista(loss_name, 5, 0.3, 30, start=(-1, 1, 1))
    assert run.parameters[:3] == pytest.approx(weights)
    assert run.trajectory.get_losses(0, 29) == pytest.approx(losses)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_weight_reaches_zero_and_stays_on_floats_and_arrays(table, monkeypatch, optimizer):
    rate = 0.5 if optimizer == "adagrad" else 0.02
    flags = f"--l1 15 --l2 1 --precondition --optimizer {optimizer} --start=-1,1,1 --lr {rate}"
    experiment = create_experiment(f"{table} {flags}")
    (trainer,) = experiment.create_trainers()
    state = trainer.create_initial_state(experiment.initial_parameters)
    rows = trainer.run_steps(state, 600)
    assert experiment.objective.optimum.zero_indices == (2,)
    assert not rows[400:, 2].any()
    assert rows[-1, :4] == pytest.approx(experiment.objective.optimum.minimizer, abs=0.03)
    monkeypatch.setattr(trainer_module, "MAX_SCALAR_PARAMETERS", 0)
    assert trainer.run_steps(state, 150) == pytest.approx(rows[:150])


def test_summed_batch_has_its_share_of_the_penalty(table):
    (trainer,) = create_experiment(f"{table} --loss mae --l1 8 --sum --batch-size 30 --lr 0.01").create_trainers()
    w, b = np.zeros(3), 0.0
    for step in range(9):
        rows = trainer.sampler.get_row_indices(step)
        errors = np.sign(X[rows] @ w + b - Y[rows])
        w, b = w - 0.01 * errors @ X[rows], b - 0.01 * errors.sum()
        w = np.sign(w) * np.maximum(np.abs(w) - 0.01 * 8 * len(rows) / 40, 0)
    assert trainer.run_steps(trainer.create_initial_state((0.0,) * 4), 9)[-1] == pytest.approx([*w, b])


@pytest.mark.parametrize("flags", ["--preset xor", "--preset three-classes"])
def test_network_weights_reach_zero_and_biases_do_not(flags):
    run = Simulation(create_experiment(f"{flags} --l1 10 --lr 0.5")).run
    run.seek(300)
    weights, biases = (np.take(run.parameters, indices) for indices in run.objective.parameter_groups)
    assert (weights == 0).any()
    assert biases.any()


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5])
def test_verdict_and_cure_hold_in_an_independent_loop(table, run_json, seed):
    rng, loss_name = np.random.default_rng(seed), list(ERROR_FUNCTIONS)[seed % 3]
    l1, rate = rng.choice([0, 4] if seed % 3 else [4]), float(f"{(4 if seed < 3 else 1e-4) * rng.uniform(1, 2):.2g}")
    summary = run_json(f"{table} --loss {loss_name} --l1 {l1} --lr {rate} --steps 100")
    (run,), min_loss = summary["runs"], summary["optimum"]["loss"]
    assert run["verdict"] == ("diverging" if seed == 0 else "stuck" if seed < 3 else "crawling")
    assert run_ista(loss_name, l1, rate, 100)[1][-10:].mean() > 1.01 * min_loss
    words = shlex.split(run["cure"]["command"])
    decay = float(words[words.index("--decay") + 1]) if "--decay" in words else 0.0
    losses = run_ista(loss_name, l1, run["cure"]["lr"], run["cure"]["steps"] + 200, decay)[1]
    assert losses[-200:] == pytest.approx(min_loss, rel=1e-3 if loss_name == "mae" else 1e-9)


@pytest.mark.parametrize(
    ("l1", "start", "expression", "result"),
    [
        (1, "0.2", "0.2 − 0.5 × (1.7 − 1)", "-0.15"),
        (4, "0.2", "max(0, 0.2 − 0.5 × 3.2)", "0"),
        (4, "0", "0 − 0.5 × 0", "0"),
        (1, "0", "0 − 0.5 × 0.5", "-0.25"),
    ],
)
def test_arithmetic_shows_the_l1_step(write_table, l1, start, expression, result):
    experiment = create_experiment(
        f"{write_table([-1, 1], [1, -1])} --loss half-mse --l1 {l1} --lr 0.5 --start {start}"
    )
    run = Simulation(experiment).run
    assert get_update_equations(run)[0] == [("w", expression, result)]
    if (l1, start) == (4, "0"):
        assert explain_gradient(experiment, run, 0, 5, 80).gradient_lines[0].endswith("2 / 2 + (-1) = 0")


def test_numpy_snippet_names_the_clipping_and_the_threshold(table, run_gdtui):
    output = run_gdtui(f"run {table} --loss huber --delta 2 --l1 4 --lr 1e-5 --steps 1")[1]
    assert "X.T @ np.clip(error, -2, 2) / len(y)" in output
    assert "np.maximum(abs(w) - lr * 4 / len(y), 0)" in output
