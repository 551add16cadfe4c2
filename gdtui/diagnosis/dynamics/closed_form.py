"""Step counts on a quadratic, where each step multiplies an offset by 1 − learning rate × its eigenvalue."""

import math
from bisect import bisect_left

import numpy as np

from gdtui.diagnosis.dynamics.convergence import QuadraticCriterion
from gdtui.engine.optimizers import Optimizer
from gdtui.engine.vectors import Parameters

MAX_EXACT_STEPS = 1e15  # a float cannot distinguish larger consecutive integers


def count_gd_steps(criterion: QuadraticCriterion, parameters: Parameters, learning_rate: float) -> float:
    """Return the gradient descent steps from `parameters` until `criterion` holds; inf if it never does."""
    eigenvalues = criterion.quadratic.spectrum.eigenvalues.tolist()
    log_contractions = [_compute_log_contraction(learning_rate * eigenvalue) for eigenvalue in eigenvalues]
    return _count_steps(criterion, parameters, log_contractions)


def estimate_linear_update_steps(
    criterion: QuadraticCriterion, parameters: Parameters, optimizer: Optimizer, learning_rate: float
) -> float:
    """Estimate the same count for a linear `optimizer`, from its spectral radius along each eigenvector."""
    eigenvalues = criterion.quadratic.spectrum.eigenvalues
    transition_columns = []
    for offset, *state in np.eye(1 + len(optimizer.state_names)):
        with np.errstate(all="ignore"):
            new_offset, new_state = optimizer.update(offset, eigenvalues * offset, tuple(state), learning_rate, 0)
        transition_columns.append([new_offset, *new_state])
    if not np.isfinite(transition_columns).all():
        return math.inf
    spectral_radii = np.abs(np.linalg.eigvals(np.transpose(transition_columns))).max(axis=1)
    log_contractions = np.log(np.maximum(spectral_radii, 1e-300))
    return _count_steps(criterion, parameters, log_contractions.tolist())


def _count_steps(criterion: QuadraticCriterion, parameters: Parameters, log_contractions: list[float]) -> float:
    # The logarithm of each eigenvector's component of the suboptimality is linear in the step count.
    components = criterion.quadratic.decompose_suboptimality(parameters).tolist()
    log_lines = [
        (math.log(component), 2 * log_contraction)
        for component, log_contraction in zip(components, log_contractions, strict=True)
        if component > 0
    ]
    tolerance = criterion.max_suboptimality
    if not log_lines:
        return 0
    if tolerance <= 0:
        return math.inf
    log_tolerance = math.log(tolerance)
    if any(slope >= 0 and intercept > log_tolerance for intercept, slope in log_lines):
        return math.inf

    def count_steps_to_threshold(log_threshold: float) -> float:
        return max([0.0, *((log_threshold - intercept) / slope for intercept, slope in log_lines if slope < 0)])

    def is_converged(step_count: int) -> bool:
        return sum(math.exp(intercept + min(slope, 0) * step_count) for intercept, slope in log_lines) <= tolerance

    lower_bound = count_steps_to_threshold(log_tolerance)
    upper_bound = count_steps_to_threshold(log_tolerance - math.log(len(log_lines)))
    if upper_bound > MAX_EXACT_STEPS:
        return lower_bound
    step_counts = range(math.ceil(lower_bound), math.ceil(upper_bound))
    return step_counts.start + bisect_left(step_counts, True, key=is_converged)


def _compute_log_contraction(normalized_rate: float) -> float:
    """Return log |1 − normalized_rate|, accurately also where `normalized_rate` is below machine epsilon."""
    if normalized_rate < 1:
        return math.log1p(-normalized_rate)
    return math.log(max(normalized_rate - 1, 1e-300))
