"""The optima of MAE, Huber loss and the L1 penalty, against published values and optimality conditions."""

import numpy as np
import pytest
from scipy.optimize import linprog

from gdtui.engine.trainer import Trainer
from gdtui.models.data_model import LossSpec
from gdtui.models.factory import create_linear_model
from gdtui.models.losses import HalfMeanSquaredError, HuberLoss, LogLoss, MeanAbsoluteError
from gdtui.models.preprocessing import TrainingData
from gdtui.models.regularizers import L1Regularizer, L2Regularizer


def generate_data(row_count):
    rng = np.random.default_rng(row_count)
    x = rng.normal(1, 1, (row_count, 4)) * [1, 30, 1, 0.1]
    return x, x @ [2, 0.1, 0, 0] + 3 + rng.standard_t(2, row_count)


def find_minimizer(x, y, loss, l1, l2=0.0, holds_bias=False):
    model = create_linear_model(
        TrainingData(x.T.copy(), y), LossSpec(loss, False, L2Regularizer(l2), L1Regularizer(l1))
    )
    trainer = Trainer(model, 1.0, frozen_indices=frozenset({4} if holds_bias else ()))
    return np.array(trainer.get_optimum((0.0, 0.0, 0.0, 0.0, 0.5)).minimizer)


@pytest.mark.parametrize(("row_count", "l1"), [(41, 0), (41, 6), (12_001, 300)])
def test_mae_optimum_solves_the_linear_program(row_count, l1):
    x, y = generate_data(row_count)
    design = np.vstack((np.column_stack((x, np.ones(row_count))), l1 * np.eye(5)[:4]))
    dual = linprog(-np.append(y, np.zeros(4)), A_eq=design.T, b_eq=np.zeros(5), bounds=(-1, 1))
    minimizer = find_minimizer(x, y, MeanAbsoluteError(), l1)
    assert minimizer == pytest.approx(-dual.eqlin.marginals, abs=1e-8)
    assert (minimizer[3] == 0) == bool(l1)


@pytest.mark.parametrize("holds_bias", [False, True])
@pytest.mark.parametrize(
    ("loss", "row_count", "l1", "l2"),
    [
        (HuberLoss(0.5), 40, 0, 0),
        (HuberLoss(1e-3), 41, 0, 0),
        (HuberLoss(2), 40, 8, 3),
        (HuberLoss(1), 12_000, 500, 0),
        (HalfMeanSquaredError(), 40, 20, 3),
        (HalfMeanSquaredError(), 3, 0.5, 0),
        (LogLoss(), 40, 2, 0),
    ],
)
def test_zero_is_a_subgradient_at_the_optimum(loss, row_count, l1, l2, holds_bias):
    x, y = generate_data(row_count)
    y = (y > np.median(y)) * 1.0 if loss.is_classification else y
    *weights, bias = find_minimizer(x, y, loss, l1, l2, holds_bias)
    z, delta = x @ weights + bias, getattr(loss, "delta", np.inf)
    errors = 1 / (1 + np.exp(-z)) - y if loss.is_classification else np.clip(z - y, -delta, delta)
    gradient, is_zero = errors @ x + l2 * np.array(weights), np.equal(weights, 0)
    assert gradient[~is_zero] == pytest.approx(-l1 * np.sign(weights)[~is_zero], abs=1e-8 * row_count)
    assert (np.abs(gradient[is_zero]) <= l1).all()
    assert is_zero.any() == bool(l1)
    assert bias == 0.5 if holds_bias else abs(errors.sum()) < 1e-9 * row_count


def test_lasso_reproduces_the_prediction_in_hands_on_machine_learning(run_json, write_table):
    rng = np.random.RandomState(42)
    x = 3 * rng.rand(20)
    path = write_table(x, 1 + 0.5 * x + rng.randn(20) / 1.5)
    optimum = run_json(f"{path} --loss half-mse --l1 2 --steps 1")["optimum"]
    assert 1.5 * optimum["w"] + optimum["b"] == pytest.approx(1.53788174, abs=1e-8)


def test_tied_mae_optimum_is_labelled_as_one_of_many(run_gdtui, write_table):
    path = write_table([0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, 1], [1, 2, 4, 6, 3, 8], header="p,q,y")
    assert "one best" in run_gdtui(f"run {path} --x all --loss mae --steps 1")[1]


def test_outliers_pull_only_squared_loss(run_json):
    slopes = [run_json(f"--preset outlier --loss {name} --steps 1")["optimum"]["w"] for name in ("mse", "mae", "huber")]
    assert slopes == pytest.approx([1, 2, 2], abs=0.05)
