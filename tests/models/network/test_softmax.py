"""Softmax regression's loss, optimum and diagnosis, against scikit-learn and published results."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import gdtui
from gdtui.models.network import softmax
from tests.harness import create_experiment

IRIS = load_iris()
PETALS, SPECIES = IRIS.data[:, 2:], IRIS.target_names[IRIS.target]


@pytest.fixture
def iris_arguments(write_table):
    return write_table(*PETALS.T, SPECIES, header="length,width,species") + " --x all"


@pytest.mark.parametrize("scale", [0.1, 3, 1e3])
@pytest.mark.parametrize(("flags", "factor"), [("", 1 / 150), ("--sum", 1)])
def test_loss_and_gradient_match_the_formula_at_any_magnitude(iris_arguments, scale, flags, factor):
    model = create_experiment(f"{iris_arguments} --l2 2 --lr 1 {flags}").objective
    parameters = scale * np.random.default_rng(0).normal(size=(3, 3))
    design, weights = np.column_stack((PETALS, np.ones(150))), parameters * [1, 1, 0]
    log_probabilities = log_softmax(design @ parameters.T, axis=1)
    expected_loss = np.square(weights).sum() - log_probabilities[range(150), IRIS.target].sum()
    expected_gradient = (np.exp(log_probabilities) - np.eye(3)[IRIS.target]).T @ design + 2 * weights
    assert model.compute_path_losses(parameters.reshape(1, 9)) == pytest.approx(factor * expected_loss, rel=1e-12)
    assert model.compute_gradients(parameters.ravel()) == pytest.approx(factor * expected_gradient.ravel(), rel=1e-9)


def test_optimum_matches_scikit_learn_and_has_the_exact_hessian(iris_arguments):
    model = create_experiment(f"{iris_arguments} --l2 1 --lr 1").objective
    expected = LogisticRegression(solver="newton-cg", tol=1e-10).fit(PETALS, SPECIES)
    optimum = model.optimum
    assert optimum.minimizer == pytest.approx(np.column_stack((expected.coef_, expected.intercept_)).ravel(), abs=1e-5)
    assert optimum.min_loss == pytest.approx(0.20335378, abs=1e-8)
    assert model.compute_accuracy(optimum.minimizer) == pytest.approx(0.9667, abs=1e-4)
    assert optimum.hessian == pytest.approx(model.compute_hessian(optimum.minimizer), abs=1e-7)


def test_prediction_matches_the_published_probabilities(iris_arguments):
    experiment = create_experiment(f"{iris_arguments} --l2 1/30 --holdout 0.25 --split sklearn --seed 42 --predict 5,2")
    probabilities = experiment.compute_prediction(experiment.objective.optimum.minimizer)
    assert probabilities == pytest.approx([0, 0.04, 0.96], abs=0.005)


@pytest.mark.parametrize("gap", [1, 1e-4])
def test_one_separable_class_leaves_no_optimum(write_table, gap):
    x = [-2, -1, -gap, 0, 0, 1, 1, 2, 2, 3]
    assert create_experiment(write_table(x, "aaabcbbccb")).objective.optimum is None


def test_nearly_collinear_features_are_not_taken_for_separable_classes(write_table):
    rng = np.random.default_rng(1)
    x = rng.normal(size=90)
    y = (np.outer(x, [-3, 0, 3]) + rng.gumbel(size=(90, 3))).argmax(axis=1)
    centered, shifted = (create_experiment(f"{write_table(x + b, y)} --loss log --degree 3 --lr 1") for b in (0, 150))
    assert shifted.objective.optimum.min_loss == pytest.approx(centered.objective.optimum.min_loss, rel=1e-6)


def test_preset_converges_to_a_minimum(run_json):
    (run,) = run_json("--preset three-classes")["runs"]
    assert run["verdict"] == "converged" and run["steps"] < 1_000 and run["accuracy"] >= 0.97


@pytest.mark.parametrize(
    ("row_step", "options", "expected_advice"),
    [(1, {"l2": 30}, "Converged"), (1, {"l2": 30, "hold_b": True}, "Converged"), (30, {"steps": 1}, "separable")],
)
def test_model_without_a_hessian_is_judged_by_its_best_loss(monkeypatch, row_step, options, expected_advice):
    arguments = PETALS[::row_step], SPECIES[::row_step]
    optimum = gdtui.fit(*arguments, **options | {"steps": 0, "l2": 30}).optimum
    monkeypatch.setattr(softmax, "MAX_HESSIAN_PARAMETERS", 0)
    monkeypatch.setattr("gdtui.diagnosis.forecast.FORECAST_BUDGET_US", 20_000)
    result = gdtui.fit(*arguments, **options)
    assert result.optimum is None and expected_advice in result.runs[0].advice
    if "l2" in options:
        assert optimum.loss < result.runs[0].loss < 1.001 * optimum.loss
