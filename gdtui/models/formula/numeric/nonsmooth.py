"""Estimates derivatives from one-sided limits where the symbolic rule gives 0/0, as for sqrt(w^2) at 0."""

from collections.abc import Callable

import numpy as np

from gdtui.engine.vectors import Array

# With a smaller step, w^2 − 6w + 9 rounds to 0 near w = 3. A power of two keeps the perturbed points symmetric.
FINITE_DIFFERENCE_STEP = 2.0**-20
MIN_STEP_ULPS = 2.0**12  # for parameters so large that FINITE_DIFFERENCE_STEP is lost to rounding
CANCELLATION_TOLERANCE = 1e-8  # a mean below this fraction of its terms is rounding error

type VectorizedFunction = Callable[[Array], Array]


def estimate_partial_derivative(
    compute_loss: VectorizedFunction, compute_gradients: VectorizedFunction, points: Array, index: int
) -> Array:
    """Return the derivative in parameter `index` at each of `points`; NaN unless inside the loss's domain."""
    perturbations = _create_perturbations(points, index)
    left, right = points - perturbations, points + perturbations
    mean = average_one_sided_limits(compute_gradients, points, index)[..., index]

    # The rule can give 0/0 on a whole interval, as for sqrt(relu(w)) below 0, which needs differences of the loss.
    are_both_undefined = np.isnan(compute_gradients(left)[..., index]) & np.isnan(compute_gradients(right)[..., index])
    central_difference = (compute_loss(right) - compute_loss(left)) / (2 * perturbations[..., index])
    derivative = np.where(are_both_undefined, central_difference, mean)
    return np.where(is_inside_domain(compute_loss, points, index), derivative, np.nan)


def is_inside_domain(compute_loss: VectorizedFunction, points: Array, index: int) -> Array:
    perturbations = _create_perturbations(points, index)
    losses = [compute_loss(points - perturbations), compute_loss(points), compute_loss(points + perturbations)]
    return np.asarray(np.isfinite(np.array(losses)).all(axis=0))


def average_one_sided_limits(compute_derivatives: VectorizedFunction, points: Array, index: int) -> Array:
    perturbations = _create_perturbations(points, index)
    left = compute_derivatives(points - perturbations)
    right = compute_derivatives(points + perturbations)
    near_mean = (left + right) / 2
    far_mean = (compute_derivatives(points - 2 * perturbations) + compute_derivatives(points + 2 * perturbations)) / 2
    mean = 2 * near_mean - far_mean  # linear extrapolation to a step of 0
    return np.where(np.abs(mean) < CANCELLATION_TOLERANCE * np.abs(left), 0.0, mean)


def _create_perturbations(points: Array, index: int) -> Array:
    ulp = np.spacing(np.abs(points[..., index]))
    perturbations = np.zeros_like(points)
    perturbations[..., index] = np.maximum(FINITE_DIFFERENCE_STEP, MIN_STEP_ULPS * ulp)
    return perturbations
