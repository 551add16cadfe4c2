"""Detects a diverging loss, the step of its onset, and whether it recovers."""

import math
from dataclasses import dataclass

import numpy as np

from gdtui.engine.objective import Geometry, Objective
from gdtui.engine.vectors import Array, Parameters, compute_norms

DIVERGENCE_FACTOR = 1e3  # times the reference loss
TRANSIENT_DIVERGENCE_FACTOR = 1e6  # the same, for a run that converges afterwards
GRADIENT_PROBE_DISTANCES = (1e20, 1e40)
MAX_BOUNDED_GRADIENT_RATIO = 1e3  # between the gradient norms at those distances
MAX_PROBED_SOFTMAX_PARAMETERS = 50  # with more, the losses at all neighbors would delay a key


@dataclass(frozen=True)
class Divergence:
    onset_step: int | None  # of the lowest loss before it; None if that is beyond the forecast
    peak_step: float = math.inf  # after which the loss decreases again
    last_step: float = math.inf  # at which the loss exceeds the threshold


@np.errstate(all="ignore")
def compute_reference_loss(objective: Objective, start: Parameters, initial_loss: float) -> float:
    """Return the scale against which divergence is measured.

    `initial_loss` alone is too small if `start` is the minimizer: leaving it is no divergence.
    """
    quadratic = objective.quadratic
    if quadratic and quadratic.loss_scale:
        return max(initial_loss, quadratic.min_loss + quadratic.loss_scale)
    is_softmax = len(objective.parameter_groups.biases) > 1
    if is_softmax and len(start) > MAX_PROBED_SOFTMAX_PARAMETERS:  # equal probabilities set the scale instead
        return max(initial_loss, float(objective.compute_loss(np.zeros(len(start)))))
    unit_vectors = np.eye(len(start))
    neighbors = start + np.concatenate((unit_vectors, -unit_vectors))
    neighbor_losses = np.abs(objective.create_local_approximation(start).compute_loss(neighbors))
    return max(abs(initial_loss), float(neighbor_losses[np.isfinite(neighbor_losses)].max(initial=0.0)))


@np.errstate(all="ignore")
def can_diverge(objective: Objective) -> bool:
    """Return False if `objective` is convex with a bounded gradient, so that any learning rate only oscillates."""
    is_penalized = objective.data and objective.data.penalty_strength
    if objective.geometry in (Geometry.QUADRATIC, Geometry.NONCONVEX) or is_penalized:
        return True
    diagonal = np.ones(len(objective.parameter_names))
    probes = np.multiply.outer(GRADIENT_PROBE_DISTANCES, [diagonal, -diagonal])
    near_norm, far_norm = compute_norms(objective.compute_gradients(probes)).max(axis=1)
    return not far_norm <= MAX_BOUNDED_GRADIENT_RATIO * near_norm


def find_last_argmin(losses: Array) -> int:
    """Return the index of the minimum of `losses`; the last one, if there is a tie."""
    return len(losses) - 1 - int(losses[::-1].argmin())


def find_divergence(first_step: int, losses: Array, threshold: float) -> Divergence | None:
    """Locate where `losses`, which begin at `first_step`, exceed `threshold`; return None if they never do."""
    exceeding_indices = np.flatnonzero(losses > threshold)
    if not len(exceeding_indices):
        return None
    onset_step = first_step + find_last_argmin(losses[: exceeding_indices[0] + 1])
    peak_index, last_index = int(losses.argmax()), int(exceeding_indices[-1])
    if last_index == len(losses) - 1:
        is_recovering = losses[-1] < losses[peak_index] / DIVERGENCE_FACTOR
        return Divergence(onset_step, first_step + peak_index if is_recovering else math.inf)
    return Divergence(onset_step, first_step + peak_index, first_step + last_index)


@np.errstate(all="ignore")
def has_sustained_growth(losses: Array) -> bool:
    """Return True if each of `losses` exceeds the one two steps earlier, and the growth is not decelerating."""
    if len(losses) < 8 or not (losses[2:] > losses[:-2]).all():
        return False
    stride = (len(losses) - 1) // 4 * 2  # even, to stay in phase with an oscillation of period 2
    early_increase = losses[stride] - losses[0]
    late_increase = losses[2 * stride] - losses[stride]
    return bool(late_increase >= 0.99 * early_increase)
