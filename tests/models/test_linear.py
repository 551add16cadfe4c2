"""Every loss, reduction and penalty, against per-row sums, finite differences and scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from gdtui.engine.trainer import Trainer
from gdtui.models.linear import LinearModel
from gdtui.simulation.run import SimulatedRun
from tests.engine import oracle
from tests.models.reference import (
    LOSS_CASES,
    compute_expected_gradient,
    compute_expected_loss,
    create_model,
    generate_data,
)

FINITE_DIFFERENCE_STEP = 1e-5


@pytest.mark.parametrize("case", LOSS_CASES, ids=str)
@pytest.mark.parametrize(("row_count", "feature_count"), [(40, 1), (40, 3), (800, 2), (9_500, 4)])
@pytest.mark.parametrize("is_standardized", [False, True])
def test_loss_and_gradient_match_row_sums_and_finite_differences(case, row_count, feature_count, is_standardized):
    x, y = generate_data(case, row_count, feature_count)
    model, parameters = create_model(x, y, case), np.linspace(-0.4, 0.7, feature_count + 1)
    if is_standardized:
        model, x = model.create_standardized_objective(frozenset()), (x - x.mean(axis=0)) / x.std(axis=0)
    assert model.compute_loss(parameters) == pytest.approx(compute_expected_loss(x, y, case, parameters), rel=1e-11)

    perturbations = FINITE_DIFFERENCE_STEP * np.eye(len(parameters))
    differences = model.compute_loss(parameters + perturbations) - model.compute_loss(parameters - perturbations)
    numerical_gradient = differences / (2 * FINITE_DIFFERENCE_STEP)
    assert model.compute_gradients(parameters) == pytest.approx(numerical_gradient, rel=1e-5, abs=1e-7)

    expected_gradient = compute_expected_gradient(x, y, case, parameters)
    assert model.compute_batch_gradient(tuple(parameters)) == pytest.approx(expected_gradient, rel=1e-10)


@pytest.mark.parametrize("case", LOSS_CASES, ids=str)
def test_general_implementation_matches_each_fast_path(case):
    fast_model = create_model(*generate_data(case), case)
    general_model = LinearModel(fast_model.training_data, fast_model.spec)
    points = np.linspace(-0.4, 0.7, 8).reshape(2, 4)
    assert type(fast_model) is not LinearModel
    assert general_model.compute_loss(points) == pytest.approx(fast_model.compute_loss(points))
    assert general_model.compute_gradients(points) == pytest.approx(fast_model.compute_gradients(points))
    assert general_model.optimum.minimizer == pytest.approx(fast_model.optimum.minimizer)
    assert general_model.curvature.lipschitz_constant == pytest.approx(fast_model.curvature.lipschitz_constant)


@pytest.mark.parametrize("case", LOSS_CASES, ids=str)
@pytest.mark.parametrize("row_count", [40, 21_000])
def test_optimum_matches_scikit_learn(case, row_count):
    x, y = generate_data(case, row_count)
    if case.name == "log":
        estimator = LogisticRegression(alpha=case.l2 or 1e-15, solver="newton-cholesky", tol=1e-12)
    else:
        estimator = Ridge(alpha=case.l2) if case.l2 else LinearRegression()
    estimator.fit(x, y)
    expected = np.append(estimator.coef_, estimator.intercept_)
    assert create_model(x, y, case).optimum.minimizer == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("case", LOSS_CASES, ids=str)
def test_stability_limit_separates_stable_from_unstable_learning_rates(case):
    x, y = generate_data(case)
    model = create_model(x, y, case)
    stability_limit = SimulatedRun(Trainer(model, 1e-3), (0.0,) * 4).diagnosis.stability_limit
    minimizer = np.array(model.optimum.minimizer)

    def compute_gradient(parameters, _step):
        return compute_expected_gradient(x, y, case, parameters)

    for multiplier, is_stable in ((0.99, True), (1.01, False)):
        learning_rate = multiplier * stability_limit
        final_parameters = oracle.compute_final_parameters(compute_gradient, minimizer + 1e-4, learning_rate, 1_500)
        assert (np.abs(final_parameters - minimizer).max() < 1e-4) == is_stable
