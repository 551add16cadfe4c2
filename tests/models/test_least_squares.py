"""The closed form of squared error, against per-row sums, numpy, exact arithmetic and a published run."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdtui.engine.trainer import Trainer
from gdtui.models.preprocessing import expand_features
from gdtui.simulation.run import SimulatedRun
from tests.engine import oracle
from tests.models.reference import LossCase, create_model

GRADIENT_FACTORS = {"mse": 2, "half-mse": 1}
LOSS_NAMES = st.sampled_from(list(GRADIENT_FACTORS))
COEFFICIENTS = st.floats(-50, 50)


@st.composite
def draw_dataset(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    x = rng.normal(draw(COEFFICIENTS), draw(st.floats(0.1, 20)), draw(st.integers(2, 40)))
    return x, draw(COEFFICIENTS) * x + rng.normal(draw(COEFFICIENTS), 3, len(x))


@given(draw_dataset(), COEFFICIENTS, COEFFICIENTS, LOSS_NAMES)
def test_loss_and_gradient_match_row_sums_and_finite_differences(dataset, w, b, loss_name):
    model, factor = create_model(*dataset, LossCase(loss_name)), GRADIENT_FACTORS[loss_name]
    gradient = model.compute_batch_gradient((w, b))
    assert model.compute_loss((w, b)) == pytest.approx(oracle.compute_loss(*dataset, w, b, factor), rel=1e-9, abs=1e-9)
    assert gradient == pytest.approx(oracle.compute_gradient(*dataset, w, b, factor), rel=1e-9, abs=1e-7)

    perturbations = np.eye(2) / 10  # a central difference is exact on a quadratic
    differences = model.compute_loss(np.add((w, b), perturbations)) - model.compute_loss(
        np.subtract((w, b), perturbations)
    )
    assert gradient == pytest.approx(differences / 0.2, rel=1e-6, abs=1e-5)


@given(draw_dataset())
def test_minimizer_and_eigenvalues_match_numpy(dataset):
    x, y = dataset
    quadratic = create_model(x, y).quadratic
    design_matrix = np.column_stack((x, np.ones_like(x)))
    assert quadratic.minimizer == pytest.approx(np.linalg.lstsq(design_matrix, y)[0], rel=1e-6, abs=1e-6)

    eigenvalues = quadratic.spectrum.min_eigenvalue, quadratic.spectrum.max_eigenvalue
    assert eigenvalues == pytest.approx(np.linalg.eigvalsh(2 * design_matrix.T @ design_matrix / len(x)), abs=1e-8)


@given(draw_dataset(), COEFFICIENTS)
def test_frozen_bias_changes_minimizer_and_max_eigenvalue(dataset, b):
    x, y = dataset
    quadratic = create_model(x, y).quadratic.restrict_to_indices((0.0, b), [0])
    assert quadratic.minimizer == pytest.approx((np.sum(x * (y - b)) / np.sum(x * x), b), abs=1e-9)
    assert quadratic.spectrum.max_eigenvalue == pytest.approx(2 * np.mean(x * x))


@given(draw_dataset(), COEFFICIENTS, COEFFICIENTS, st.booleans())
def test_standardization_preserves_parameters_loss_and_gradient(dataset, w, b, is_bias_frozen):
    unscaled_model = create_model(*dataset)
    scaled_model = unscaled_model.data.create_standardized_objective(frozenset({1} if is_bias_frozen else ()))
    standardizer = scaled_model.standardizer
    parameters = standardizer.to_standardized_scale((w, b))
    assert standardizer.to_original_scale(parameters) == pytest.approx((w, b), abs=1e-9)
    expected_loss = unscaled_model.compute_loss((w, b))
    assert scaled_model.compute_loss(parameters) == pytest.approx(expected_loss, rel=1e-8, abs=1e-8)

    gradient = standardizer.gradients_to_original_scale(scaled_model.compute_gradients(parameters))
    assert gradient == pytest.approx(unscaled_model.compute_batch_gradient((w, b)), rel=1e-8, abs=1e-6)


def test_timestamps_as_x_lose_no_precision():
    x = 1.7e9 + 60.0 * np.arange(50)
    y = 20 + np.arange(50) / 7 + np.sin(np.arange(50))
    model = create_model(x, y)
    w, b = map(Fraction, model.quadratic.minimizer)
    residuals = [w * Fraction(value) + b - Fraction(target) for value, target in zip(x, y, strict=True)]
    exact_loss = sum(residual**2 for residual in residuals) / len(residuals)
    assert model.compute_loss(model.quadratic.minimizer) == pytest.approx(float(exact_loss), rel=1e-9)
    assert model.quadratic.spectrum.min_eigenvalue == pytest.approx(2 * x.var() / np.mean(x * x), rel=1e-6)


def test_minimizer_is_recovered_from_nearly_collinear_powers():
    x, weights = np.linspace(-9, -3, 80), np.arange(1.0, 9)
    features = expand_features(x[None], 8)
    model = create_model(features.T, weights @ features + 5)
    assert model.optimum.minimizer == pytest.approx([*weights, 5], rel=1e-3)


# Printed every 20 steps by a published notebook: MSE, learning rate 0.01, from (0, 0).
PUBLISHED_LOSSES = """
10.555032679051148 2.310796035090503 1.9087972406483862 1.5793568720457842 1.3093785587634366
1.0881297483885783 0.9068150513036444 0.7582265941575854 0.6364574824859369 0.5366669816482634
0.4548880812298567 0.3878697929408484 0.3329479128200721 0.28793911010352097 0.2510541324311872
0.22082667700526815 0.19605510008734917 0.17575464758964404 0.1591183077644841 0.14548472975387144
0.13431193265277144 0.1251557599323617 0.11765222271358215 0.11150302997630385 0.10646373048091924
0.10233399500357193 0.09894965257096182 0.09617616410808294 0.09390327405428577 0.09204062733128923
0.0905141774227714 0.08926324277453858 0.08823809449720738 0.08739797947441223 0.086709500288393
0.08614528755951621 0.08568291192072999 0.08530399237425228 0.08499346558464933 0.08473898706023052
0.08453044041769076 0.084359535221608 0.0842194774115547 0.08410469921518313 0.08401063781041529
0.08393355393781071 0.08387038325233774 0.08381861450527982 0.0837761897135923 0.0837414223481059
"""


def test_published_run_is_reproduced():
    # The trajectory depends on y only through the minimizer and the minimum loss, so any noise with these values works.
    x = np.linspace(0, 10, 100)
    noise = np.cos(7 * x)
    noise -= np.polyval(np.polyfit(x, noise, 1), x)
    y = 0.9994646659594557 * x + 3.5132306522267616 + noise * np.sqrt(0.08358356647446122 / np.mean(noise**2))
    run = SimulatedRun(Trainer(create_model(x, y), 0.01), (0.0, 0.0))
    run.seek(1000)
    expected = [float(loss) for loss in PUBLISHED_LOSSES.split()]
    assert [run.trajectory.get_loss(step) for step in range(1, 1000, 20)] == pytest.approx(expected, abs=1e-9)
    assert run.parameters == pytest.approx((1.0028761687323586, 3.49054178136775), abs=1e-9)
