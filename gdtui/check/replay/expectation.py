"""The values that a loop would print at given parameters, with tolerances for floating-point error."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from gdtui.check.replay.loop import HyperparameterBatch, Mask, TrainingLoop
from gdtui.check.replay.model import ReplayModel
from gdtui.engine.vectors import Array, Indices

LOGIT_CHUNK_SIZE = 100_000  # array elements
FULL_TERM_COUNT = 4  # the loss terms that are computed on all rows
PERTURBATION_SAFETY_FACTOR = 10
MAX_FLOAT = np.finfo(np.float64).max


class FloatPrecision(NamedTuple):
    """A model of the checked program's floating-point arithmetic."""

    machine_epsilon: float  # the relative error of one operation
    overflow_threshold: float  # above it, a sum of squares may have overflowed
    log_epsilon: float  # the maximum that the program adds to a probability to keep its logarithm finite
    saturation_logit: float  # the z at which a probability rounds to 1

    def estimate_pass_error(self, model: ReplayModel) -> float:
        """Return the relative error of one pass over the rows of `model`."""
        return self.machine_epsilon * (16 + math.sqrt(model.row_count))

    @property
    def is_float32(self) -> bool:
        return self.machine_epsilon > FLOAT64.machine_epsilon

    def without_log_epsilon(self) -> FloatPrecision:
        return self._replace(log_epsilon=self.machine_epsilon)


FLOAT64 = FloatPrecision(1e-14, 1e290, 1e-7, 36.0)  # the epsilon has a wide margin, which loses no evidence
FLOAT32 = FloatPrecision(6e-8, 1e33, 1e-5, 16.0)


class Expectation(NamedTuple):
    """Each array has the axes (runs, steps); the first four have a third axis."""

    parameters: Array
    parameter_tolerances: Array
    loss_terms: Array  # in the order of `LoggedLoss.get_coefficients`
    loss_term_tolerances: Array
    has_overflowed: Mask
    is_saturated: Mask  # a naive log loss may be inf or NaN


def compute_expectation(
    loop: TrainingLoop,
    batch: HyperparameterBatch,
    states: Array,
    steps: Indices,
    precision: FloatPrecision,
    has_perturbed_run: bool,
) -> Expectation:
    """Return what `loop` prints at `states`, the result of `replay_states` for `batch` and `steps`.

    The first axis of `states` has the run itself, then its replicas from offset starts, and last, if
    `has_perturbed_run`, a replica that differs by a rounding error. In a chaotic run that replica diverges, which
    widens the tolerances.
    """
    points = states[..., : loop.model.parameter_count]
    model, parameters = loop.model, points[0]
    pass_error = precision.estimate_pass_error(model)
    update_counts = steps * loop.updates_per_step
    relative_error = (pass_error + precision.machine_epsilon * update_counts)[:, None]
    term_magnitude = np.abs(parameters) @ model.input_rms[:, None] + model.target_rms  # in one prediction's error
    printed_parameters, loss_terms = model.to_printed_scale(points), _compute_loss_terms(model, points)
    if model.batch_size:
        state = tuple(np.split(states, loop.state_size, axis=-1))
        step_batch = HyperparameterBatch(*(column[..., None] for column in batch))
        epoch_losses = loop.compute_epoch_losses(state, step_batch, steps[:, None].astype(np.float64))
        loss_terms = np.concatenate((loss_terms, epoch_losses), axis=-1)

    max_parameter = _reduce_last_axis(np.maximum, np.abs(printed_parameters[0]))
    max_scale = term_magnitude / model.input_rms
    if model.prints_original_scale:  # `input_rms` is in the standardized scale, so it gives no bound
        max_scale = np.full_like(max_scale, np.inf)
    scale = np.minimum(max_parameter, max_scale)
    parameter_tolerances = relative_error * np.fmax.accumulate(scale, axis=1)
    parameter_tolerances = parameter_tolerances + _compute_spread(printed_parameters, max_parameter, has_perturbed_run)

    loss = np.abs(loss_terms[0, ..., :1])
    sensitivity = _reduce_last_axis(np.add, np.abs(parameters * model.objective.compute_gradients(parameters)))
    term_tolerances = 2 * relative_error * np.abs(loss_terms[0]) + _compute_spread(loss_terms, loss, has_perturbed_run)
    rms_error = 1.0 if model.row_count and not model.objective.quadratic else np.sqrt(2 * loss)
    term_tolerances[..., :1] += (
        pass_error * term_magnitude * rms_error + relative_error * sensitivity + (relative_error * term_magnitude) ** 2
    )

    is_saturated = np.zeros(parameters.shape[:2], bool)
    if model.batch_size:  # an epoch's loss has the rounding errors of the full loss, once for each batch if summed
        term_tolerances[..., FULL_TERM_COUNT:] += term_tolerances[..., :1] * [1, 1, loop.updates_per_step, 1]
    if model.is_softmax:
        term_tolerances[..., 0] += precision.log_epsilon * model.parameter_count
    elif model.is_classifier:
        log_epsilon_error, is_saturated = _analyze_saturation(model, parameters, precision)
        term_tolerances[..., 0] += log_epsilon_error
        is_saturated |= term_tolerances[..., 0] > loss[..., 0] / 2
    max_sum = np.maximum(loss[..., 0], max_parameter[..., 0]) * max(model.row_count, 1)
    has_overflowed = ~(max_sum < precision.overflow_threshold)
    return Expectation(
        printed_parameters[0], parameter_tolerances, loss_terms[0], term_tolerances, has_overflowed, is_saturated
    )


def clip_to_finite(values: Array) -> Array:
    """Replace NaN with 0 and inf with MAX_FLOAT in nonnegative `values`; faster than `np.nan_to_num`."""
    return np.asarray(np.minimum(np.fmax(values, 0), MAX_FLOAT))


def _reduce_last_axis(operation: np.ufunc, values: Array) -> Array:
    """Reduce the last axis of `values` to length 1. On a short axis this is faster than `operation.reduce`."""
    return np.asarray(reduce(operation, values.T).T[..., None])


def _compute_loss_terms(model: ReplayModel, points: Array) -> Array:
    terms = np.zeros((*points.shape[:-1], FULL_TERM_COUNT))
    terms[..., 0] = model.objective.compute_loss(points)
    if model.has_penalty:
        penalties = model.penalty_strength * np.square(points) / 2 + model.l1_strength * np.abs(points)
        for index, parameter_indices in enumerate(model.objective.parameter_groups, 1):
            terms[..., index] = penalties[..., parameter_indices].sum(axis=-1) / model.row_count
    if model.row_count and not model.is_softmax:
        terms[..., 3] = points @ model.target_covariances
    return terms


def _compute_spread(values: Array, magnitude: Array, has_perturbed_run: bool) -> Array | float:
    """Return the total deviation of the replicas in `values` from the first one."""
    if len(values) == 1:
        return 0.0
    deviations = np.abs(values[1:] - values[0])
    if not has_perturbed_run:
        return np.asarray(deviations.sum(axis=0))
    running_max = clip_to_finite(np.fmax.accumulate(deviations[-1] / magnitude, axis=1))
    return np.asarray(deviations[:-1].sum(axis=0) + PERTURBATION_SAFETY_FACTOR * running_max * magnitude)


def _analyze_saturation(model: ReplayModel, points: Array, precision: FloatPrecision) -> tuple[Array, Mask]:
    """Return how much `precision.log_epsilon` can lower the log loss at `points`, and where log(0) is possible."""
    flat_points, signs = points.reshape(-1, points.shape[-1]), 2 * model.linear_model.training_data.targets - 1
    errors, is_saturated = [], []
    for chunk in np.array_split(flat_points, len(flat_points) * model.row_count // LOGIT_CHUNK_SIZE + 1):
        logits = chunk @ model.design_matrix.T
        inverse_probabilities = 1 + np.exp(np.minimum(-signs * logits, 700))
        errors.append(np.log1p(precision.log_epsilon * inverse_probabilities).mean(axis=1))
        threshold = precision.saturation_logit
        is_saturated.append((logits.max(axis=1) > threshold) | (logits.min(axis=1) < -5 * threshold))
    return np.concatenate(errors).reshape(points.shape[:-1]), np.concatenate(is_saturated).reshape(points.shape[:-1])
