"""Non-negative least squares."""

import numpy as np

from gdtui.engine.vectors import Array


def solve_nonnegative(matrix: Array, targets: Array) -> Array:
    """Return the x ≥ 0 that minimizes |`matrix` @ x − `targets`|, by Lawson and Hanson's active-set method."""
    column_count = matrix.shape[1]
    solution, is_active = np.zeros(column_count), np.zeros(column_count, bool)
    residual_norm = np.linalg.norm(targets)
    for _ in range(3 * column_count):
        # The gradient's sign is lost in rounding if columns are nearly collinear, so the active ones are projected out.
        basis = np.linalg.qr(matrix[:, is_active]).Q
        remainders = matrix - basis @ (basis.T @ matrix)
        gains = (targets - matrix @ solution) @ remainders / (np.linalg.norm(remainders, axis=0) + 1e-13)
        gains[is_active] = 0
        if not gains.max() > 0:
            break
        is_active[gains.argmax()] = True
        trial, is_active = _solve_active_set(matrix, targets, solution, is_active)
        if not (trial_norm := np.linalg.norm(targets - matrix @ trial)) < residual_norm:
            break
        solution, residual_norm = trial, trial_norm
    return solution


def _solve_active_set(
    matrix: Array, targets: Array, solution: Array, is_active: np.ndarray
) -> tuple[Array, np.ndarray]:
    """Move from `solution` to the least-squares solution on `is_active`, and deactivate each column that reaches 0."""
    while True:
        trial = np.zeros_like(solution)
        trial[is_active] = np.linalg.lstsq(matrix[:, is_active], targets, rcond=1e-15)[0]
        if not len(negative_indices := np.flatnonzero(trial < 0)):
            return trial, is_active
        fractions = solution[negative_indices] / (solution - trial)[negative_indices]
        solution = np.maximum(solution + fractions.min() * (trial - solution), 0)
        is_active = is_active & (np.arange(len(solution)) != negative_indices[fractions.argmin()])
