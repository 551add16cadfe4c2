"""The limit point of a classifier's convex loss whose Hessian is too large to compute, by L-BFGS."""

import math
from collections import deque
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gdtui.diagnosis.limit_points import GrowthOrder, LimitPoint, LimitPointType
from gdtui.engine.objective import Objective
from gdtui.engine.tasks import Computation
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Array, to_parameters

BUDGET_US, HISTORY_US = 1_500_000, 100  # in all; for the history's part of one iteration
HISTORY_LENGTH = 10
MAX_GRADIENT_NORM = 1e-7  # at the minimum, for a mean loss on scaled features
MIN_DECREASE_FRACTION = 1e-4  # Armijo's condition

_limit_points = WeakKeyDictionary[Objective, dict[bytes, LimitPoint | None]]()  # by the frozen values


def find_limit_by_lbfgs(trainer: Trainer, point: Array) -> Computation[LimitPoint | None]:
    """Return None under an L1 penalty, or if the gradient does not vanish within BUDGET_US."""
    objective = trainer.objective
    if objective.l1_thresholds is not None:
        return None
    is_frozen = np.isin(np.arange(len(point)), list(trainer.frozen_indices))
    limit_points, key = _limit_points.setdefault(objective, {}), point[is_frozen].tobytes()
    if key not in limit_points:
        limit_points[key] = yield from _run_lbfgs(trainer, np.where(is_frozen, point, 0.0), is_frozen)
    return limit_points[key]


def _run_lbfgs(trainer: Trainer, point: Array, is_frozen: NDArray[np.bool]) -> Computation[LimitPoint | None]:
    data = trainer.objective.data
    assert data
    scaled = data.create_standardized_objective(trainer.frozen_indices, penalizes_raw_weights=True)
    objective, loss_factor = scaled or trainer.objective, data.row_count if data.is_summed else 1
    # Below this loss every row is classified correctly, so larger weights always lower it.
    max_separable_loss = 0 if data.penalty_strength or is_frozen.any() else loss_factor * math.log(2) / data.row_count
    history = deque[tuple[Array, Array]](maxlen=HISTORY_LENGTH)
    loss, gradient, step = math.inf, np.zeros_like(point), np.zeros_like(point)
    iteration_us = objective.step_microseconds + HISTORY_US
    for _ in range(int(BUDGET_US / iteration_us)):
        yield iteration_us
        with np.errstate(all="ignore"):
            new_gradient = np.where(is_frozen, 0.0, objective.compute_gradients(point + step))
            new_loss = float(objective.compute_path_losses((point + step)[None])[0])
        if not new_loss <= loss + MIN_DECREASE_FRACTION * float(gradient @ step):
            step = step / 2
            continue
        if (new_gradient - gradient) @ step > 0:
            history.append((step, new_gradient - gradient))
        point, loss, gradient = point + step, new_loss, new_gradient
        if loss < max_separable_loss:
            return LimitPoint(LimitPointType.ASYMPTOTE, to_parameters(point), 0.0)
        if np.linalg.norm(gradient) <= MAX_GRADIENT_NORM * loss_factor:
            minimizer = scaled.standardizer.to_original_scale(point) if scaled else point
            return LimitPoint(LimitPointType.MINIMUM, to_parameters(minimizer), loss, GrowthOrder.LINEAR)
        step = _apply_inverse_hessian(-gradient, history) if history else -gradient / loss_factor
    return None


def _apply_inverse_hessian(vector: Array, history: Sequence[tuple[Array, Array]]) -> Array:
    """Run the two-loop recursion. `history` has each step and its change of the gradient, oldest first."""
    coefficients = []
    for step, change in reversed(history):
        coefficients.append(step @ vector / (step @ change))
        vector = vector - coefficients[-1] * change
    step, change = history[-1]
    vector = vector * (step @ change / (change @ change))
    for (step, change), coefficient in zip(history, reversed(coefficients), strict=True):
        vector = vector + (coefficient - change @ vector / (step @ change)) * step
    return np.asarray(vector)
