"""Adapts any update rule to an L1 penalty, so that weights reach exactly 0. For gradient descent it is ISTA.

`gradient` includes threshold × sign(w), where the threshold is the penalty's slope.
- At 0, the rule gets the minimum-norm subgradient, and the weight moves only against that.
- A step across 0 is repeated with the slope of the other side. Unless that slope carries it across, it stops at 0.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.optimizers import OptimizerState, Update, Value
from gdtui.engine.vectors import Array

type UpdateRule = Callable[[Value, Value, OptimizerState, Value, int], Update]


def select_subgradients(points: ArrayLike, gradients: ArrayLike, thresholds: Array) -> Array:
    """Return the minimum-norm subgradients: at a weight of 0, the penalty cancels up to its threshold."""
    values = np.asarray(gradients, np.float64)
    return values - np.where(np.asarray(points) == 0, values.clip(-thresholds, thresholds), 0.0)


def create_update(update: UpdateRule, thresholds: Array) -> UpdateRule:
    """Return `update` for the weights that have `thresholds`, which may be a scalar."""
    if thresholds.ndim:
        return _create_vector_update(update, thresholds)
    return _create_scalar_update(update, float(thresholds))


def _create_scalar_update(update: UpdateRule, threshold: float) -> UpdateRule:
    def update_weight(w: float, gradient: float, state: OptimizerState, learning_rate: float, step: int) -> Update:
        if w:
            result = update(w, gradient, state, learning_rate, step)
            if result[0] > 0 < w or result[0] < 0 > w:  # the common case
                return result
        slope, is_clipped = trace_step(update, threshold, w, gradient, state, learning_rate, step)
        new_w, new_state = update(w, slope, state, learning_rate, step)
        return 0.0 if is_clipped else new_w, new_state

    return update_weight


def trace_step(
    update: UpdateRule, threshold: float, w: float, gradient: float, state: OptimizerState, rate: float, step: int
) -> tuple[float, bool]:
    """Return the slope that `update` is given for `w`, and whether its result is replaced by 0."""
    if not w:
        if -threshold <= gradient <= threshold:
            return 0.0, True
        slope = gradient - threshold if gradient > 0 else gradient + threshold
        return slope, update(w, slope, state, rate, step)[0] * slope > 0
    sign = 1.0 if w > 0 else -1.0
    if not update(w, gradient, state, rate, step)[0] * sign < 0:
        return gradient, False
    far_slope = gradient - 2 * threshold * sign
    if far_slope * sign > 0 and update(w, far_slope, state, rate, step)[0] * sign < 0:
        return far_slope, False
    return gradient, True


def _create_vector_update(update: UpdateRule, thresholds: Array) -> UpdateRule:
    """Return `update` for all parameters at once, with the results of `trace_step`. A bias has a threshold of 0."""
    is_penalized, negative_thresholds = thresholds > 0, -thresholds

    def update_weights(w: Array, gradient: Array, state: OptimizerState, learning_rate: float, step: int) -> Update:
        signs = np.sign(w)
        slopes = gradient
        if np.count_nonzero(signs) < len(signs):
            cancelled = np.minimum(np.maximum(gradient, negative_thresholds), thresholds)
            slopes = np.where(signs, gradient, gradient - cancelled)
        new_w, new_state = update(w, slopes, state, learning_rate, step)
        if np.sign(new_w).tobytes() == signs.tobytes():  # the common case
            return new_w, new_state
        orthant = np.where(signs, signs, -np.sign(slopes))
        is_clipped = is_penalized & (new_w * orthant <= 0)
        far_slopes = gradient - 2 * thresholds * signs
        if (may_cross := is_clipped & (far_slopes * signs > 0)).any():
            crosses = may_cross & (update(w, far_slopes, state, learning_rate, step)[0] * signs < 0)
            new_w, new_state = update(w, np.where(crosses, far_slopes, slopes), state, learning_rate, step)
            is_clipped &= ~crosses
        return np.where(is_clipped, 0.0, new_w), new_state

    return update_weights
