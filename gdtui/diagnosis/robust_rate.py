"""The default learning rate for MAE and Huber loss, whose gradient does not grow with the distance to the optimum.

A rate must cover that distance at a constant speed, and still be low enough to settle. Where no rate does both, the
run arrives first, and its verdict then offers a decay.
"""

import math

import numpy as np

from gdtui.diagnosis.round_rates import round_rate_down
from gdtui.engine.objective import Geometry, Objective
from gdtui.engine.quadratic import QuadraticModel
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Parameters

PREFERRED_TRAVEL_STEPS, MAX_TRAVEL_STEPS = 50, 3_000  # to cover the distance to the optimum
SETTLING_FACTOR = 5e-4  # times (rows per parameter)²: the fraction of 1 / curvature at which MAE bounces within 0.1%
ADAPTIVE_TRAVEL_STEPS, VANISHING_TRAVEL_STEPS = 500, 10
MOMENTUM_FRACTION = 0.2  # of gradient descent's rate


def has_bounded_errors(objective: Objective) -> bool:
    return objective.data is not None and objective.data.max_error < math.inf


def suggest_robust_rate(trainer: Trainer, start: Parameters, optimum: QuadraticModel, max_batch_rate: float) -> float:
    """Return a round rate. `max_batch_rate` is stable for the trainer's mini-batches under squared error."""
    objective, optimizer = trainer.objective, trainer.optimizer
    assert objective.data and objective.curvature
    offsets = np.subtract(optimum.minimizer, start)
    if optimizer.is_adaptive:  # each parameter moves by about the rate
        step_count = VANISHING_TRAVEL_STEPS if optimizer.has_vanishing_steps else ADAPTIVE_TRAVEL_STEPS
        return round_rate_down((float(np.abs(offsets).max()) or 1.0) / step_count, 1)
    lipschitz_constant = objective.curvature.lipschitz_constant
    # On the straight path, the mean slope is the suboptimality over the distance, and a step is the rate times that.
    suboptimality = float(objective.compute_loss(start)) - optimum.min_loss
    single_step_rate = float(offsets @ offsets) / suboptimality if suboptimality > 0 and offsets.any() else math.inf
    settling_rate = 1 / (optimum.spectrum.max_eigenvalue or lipschitz_constant)
    if objective.geometry is Geometry.NONSMOOTH:
        rows_per_parameter = objective.data.row_count / len(trainer.trainable_indices)
        settling_rate *= min(1.0, SETTLING_FACTOR * rows_per_parameter**2)
        rate = min(settling_rate, single_step_rate / PREFERRED_TRAVEL_STEPS)
        if single_step_rate < math.inf:
            rate = max(rate, min(single_step_rate / MAX_TRAVEL_STEPS, _get_calm_rate(objective, start, optimum)))
    else:  # no step overshoots at 1 / the Lipschitz constant
        rate = max(1 / lipschitz_constant, min(settling_rate, single_step_rate / PREFERRED_TRAVEL_STEPS))
    if trainer.sampler:
        rate *= min(1.0, max_batch_rate * lipschitz_constant)
    elif optimizer.state_names and objective.geometry is Geometry.NONSMOOTH:
        rate *= 1 - optimizer.beta  # momentum accumulates 1 / (1 − beta) gradients
    elif optimizer.state_names:
        rate *= MOMENTUM_FRACTION
    return round_rate_down(rate, 1)


def _get_calm_rate(objective: Objective, start: Parameters, optimum: QuadraticModel) -> float:
    """Return a rate at which a step changes the loss by a small fraction of its initial suboptimality."""
    gradient = np.array(objective.compute_slopes(start))
    suboptimality = float(objective.compute_loss(start)) - optimum.min_loss
    return suboptimality / (float(gradient @ gradient) or math.inf) / PREFERRED_TRAVEL_STEPS
