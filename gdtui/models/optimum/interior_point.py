"""Mehrotra's predictor-corrector method for a quadratic plus a sum of absolute or Huber terms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gdtui.engine.tasks import Computation
from gdtui.engine.vectors import Array, Indices

MAX_ITERATIONS = 150
GAP_REDUCTION = 1e-20  # of the duality gap; a degenerate solution is accurate to its square root
MAX_DUAL_RESIDUAL = 1e-7  # relative to the terms of the gradient
BOUNDARY_FRACTION = 0.9995
MIN_RELATIVE_PIVOT = 1e-15
CHUNK_FLOPS = 40_000_000


@dataclass(frozen=True)
class PiecewiseProblem:
    """Minimize xᵀ hessian x / 2 + gradient · x + Σ max over |u| ≤ bound of (u × residual − smoothing × u² / 2).

    The residuals are those of `rows` and then of the coordinates at `indices`: `transform(x)` − `targets`.
    A term with no smoothing is bound × |residual|.
    """

    hessian: Array
    gradient: Array
    rows: Array
    indices: Indices
    targets: Array
    bounds: Array
    smoothings: Array

    def transform(self, x: Array) -> Array:
        return np.concatenate((self.rows @ x, x[self.indices]))

    def transform_back(self, values: Array) -> Array:
        """Apply the transpose of `transform`."""
        result = values[: len(self.rows)] @ self.rows
        result[self.indices] += values[len(self.rows) :]
        return np.asarray(result)


class _Iterate(NamedTuple):
    x: Array
    duals: Array  # u
    slacks: Array  # two rows: bound − u and bound + u
    multipliers: Array  # of the slacks: the residual's positive and negative parts


@np.errstate(all="ignore")
def _get_max_step(point: _Iterate, direction: _Iterate) -> float:
    steepest_decrease = -min((direction.slacks / point.slacks).min(), (direction.multipliers / point.multipliers).min())
    return BOUNDARY_FRACTION / max(float(steepest_decrease), BOUNDARY_FRACTION)


def solve_piecewise_problem(
    problem: PiecewiseProblem, initial_gap: float, resolution: float
) -> Computation[Array | None]:
    """Return a minimizer, in the relative interior of the set of them; None if the method fails.

    `initial_gap` is about the objective's suboptimality at x = 0. A residual of 0 ends well below `resolution`.
    """
    bounds, term_count = problem.bounds, len(problem.bounds)
    multipliers = np.maximum([-problem.targets, problem.targets], 0) + initial_gap / term_count / bounds
    point = _Iterate(np.zeros(len(problem.gradient)), np.zeros(term_count), np.array([bounds, bounds]), multipliers)
    final_gap = min(GAP_REDUCTION * initial_gap, bounds.min() * resolution / 1_000)
    for _ in range(MAX_ITERATIONS):
        gap = float(np.vdot(point.slacks, point.multipliers))
        if not final_gap < gap < np.inf:
            break
        weights = 1 / (problem.smoothings + (point.multipliers / point.slacks).sum(axis=0))
        normal_matrix = yield from _compute_normal_matrix(problem, weights)
        if not np.isfinite(normal_matrix).all():
            return None
        point = _take_step(problem, point, weights, _invert_semidefinite(normal_matrix), resolution)
        yield 150 + term_count * (0.1 + len(point.x) / 200) + len(point.x) ** 3 / 2_000
    dual_size = np.abs(point.duals).sum() + bounds.min()
    term_sizes = np.abs(problem.gradient) + np.abs(problem.hessian) @ np.abs(point.x) + dual_size
    dual_residuals = np.abs(_compute_dual_residuals(problem, point))
    is_solved = gap <= GAP_REDUCTION**0.5 * initial_gap and dual_residuals.max() <= MAX_DUAL_RESIDUAL * term_sizes.max()
    return point.x if is_solved else None


def _invert_semidefinite(matrix: Array) -> tuple[Array, Array]:
    """Return a pseudo-inverse as factors: matrix⁺ = basis × diag(reciprocals) × basisᵀ."""
    scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    eigenvalues, eigenvectors = np.linalg.eigh(matrix / scales / scales[:, None])
    is_kept = eigenvalues > MIN_RELATIVE_PIVOT * eigenvalues.max()
    return eigenvectors[:, is_kept] / scales[:, None], 1 / eigenvalues[is_kept]


def _compute_normal_matrix(problem: PiecewiseProblem, weights: Array) -> Computation[Array]:
    matrix, row_count = problem.hessian.copy(), len(problem.rows)
    matrix[problem.indices, problem.indices] += weights[row_count:]
    chunk_size = CHUNK_FLOPS // max(matrix.size, 400) + 1
    for start in range(0, row_count, chunk_size):
        chunk = slice(start, min(start + chunk_size, row_count))
        weighted_rows = problem.rows[chunk] * np.sqrt(weights[chunk, None])
        matrix += weighted_rows.T @ weighted_rows
        yield weighted_rows.size * (1 + len(matrix) / 50) / 300
    return matrix


def _compute_dual_residuals(problem: PiecewiseProblem, point: _Iterate) -> Array:
    return np.asarray(problem.hessian @ point.x + problem.gradient + problem.transform_back(point.duals))


def _take_step(
    problem: PiecewiseProblem, point: _Iterate, weights: Array, inverse: tuple[Array, Array], resolution: float
) -> _Iterate:
    gap = float(np.vdot(point.slacks, point.multipliers))
    # A residual equals smoothing × u plus its multipliers' difference. Correcting mere rounding would stall the steps.
    drifts = problem.transform(point.x) - problem.targets - problem.smoothings * point.duals
    drifts -= point.multipliers[0] - point.multipliers[1]
    drifts[np.abs(drifts) < resolution / 100 + 1e-14 * np.abs(problem.targets)] = 0
    (basis, reciprocals), dual_residuals = inverse, _compute_dual_residuals(problem, point)

    def solve_direction(target_products: Array | float) -> _Iterate:
        """Return Newton's step toward slacks × multipliers = `target_products`."""
        changes = target_products / point.slacks - point.multipliers
        offsets = changes[0] - changes[1] - drifts
        x_step = basis @ ((problem.transform_back(weights * offsets) - dual_residuals) @ basis * reciprocals)
        dual_step = weights * (problem.transform(x_step) - offsets)
        slack_step = np.array([-dual_step, dual_step])
        return _Iterate(x_step, dual_step, slack_step, changes - point.multipliers / point.slacks * slack_step)

    def advance_point(direction: _Iterate) -> _Iterate:
        length = _get_max_step(point, direction)
        return _Iterate(*(value + length * change for value, change in zip(point, direction, strict=True)))

    predictor = solve_direction(0.0)
    predicted = advance_point(predictor)
    centering = min(float(np.vdot(predicted.slacks, predicted.multipliers)) / gap, 1.0) ** 3
    second_order = (predicted.slacks - point.slacks) * predictor.multipliers
    return advance_point(solve_direction(centering * gap / point.slacks.size - second_order))
