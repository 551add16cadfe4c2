"""The default learning rate of a network: an estimate from its scales, lowered until a short trial is stable."""

import math

import numpy as np

from gdtui.diagnosis.network.reference import MIN_CROSS_VALIDATED_ROWS
from gdtui.diagnosis.network.trial import create_sample_network, get_loss_scale, get_network
from gdtui.diagnosis.round_rates import round_rate_down
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Array, Parameters
from gdtui.models.network.model import Network

SAMPLE_ROWS, TRIAL_STEPS, TRIAL_BUDGET_US = 200, 60, 4_000
MAX_TRIAL_COUNT, RATE_DIVISOR = 5, 2.5
ADAPTIVE_RATES = {"adagrad": 0.1, "rmsprop": 0.005}
DEFAULT_ADAPTIVE_RATE = 0.01
MAX_CLASSIFICATION_RATE, MAX_REGRESSION_RATE = 0.5, 0.2  # on a mean gradient with a factor of 1
# Between overlapping classes, the curvature keeps growing for thousands of steps after the trial has ended.
MAX_OVERLAPPING_CLASSES_RATE, MIN_OVERLAP_FRACTION = 0.2, 0.15
FULL_RATE_BATCH_SIZE = 32  # a smaller batch is noisier, and gets a lower rate
MAX_TRIAL_RISE = 0.01  # of the loss in one step, as a fraction of the best constant's loss


def suggest_network_rate(trainer: Trainer, start: Parameters) -> float:
    network, optimizer = get_network(trainer), trainer.optimizer
    batch_size = trainer.sampler.batch_size if trainer.sampler else network.row_count
    noise_factor = math.sqrt(min(1, batch_size / FULL_RATE_BATCH_SIZE)) if trainer.sampler else 1.0
    if optimizer.is_adaptive:
        rate = ADAPTIVE_RATES.get(optimizer.name, DEFAULT_ADAPTIVE_RATE)
        return round_rate_down(rate * _estimate_weight_scale(network) * noise_factor, 1)
    sample = create_sample_network(network, SAMPLE_ROWS)
    sample = sample.create_similar(sample.training_data, sample.spec._replace(is_summed=False), sample.standardizer)
    rate = _estimate_rate(sample, start)
    for _ in range(MAX_TRIAL_COUNT):
        if _is_stable(Trainer(sample, rate, frozen_indices=trainer.frozen_indices), start):
            break
        rate /= RATE_DIVISOR
    if optimizer.state_names:  # momentum accumulates 1 / (1 − beta) gradients
        rate *= min(1, (1 if trainer.sampler else 2) * (1 - optimizer.beta))
    if trainer.sampler:
        rate *= noise_factor / 2
    return round_rate_down(rate / (batch_size if network.is_summed else 1), 1)


def _estimate_weight_scale(network: Network) -> float:
    """Return the factor by which each layer must amplify its input, for the output to reach the targets."""
    if network.is_classification:
        return 1.0
    data = network.training_data
    target_rms = math.hypot(data.means[-1], data.standard_deviations[-1])
    return float(max(1.0, target_rms) ** (1 / len(network.architecture.shapes)))


@np.errstate(all="ignore")
def _estimate_rate(network: Network, start: Parameters) -> float:
    """Return a rate near 1 / curvature, from the output's sensitivity to the parameters now and after they grow."""
    traces = network.trace_rows(start, np.arange(network.row_count))
    output_errors = np.square(traces[-1].errors).sum()
    sensitivity = sum(
        (np.square(trace.errors).sum(axis=0) * (1 + np.square(trace.inputs).sum(axis=0))).sum() for trace in traces
    )
    sensitivity = float(np.nan_to_num(sensitivity / output_errors, nan=1.0))
    if network.is_classification:
        is_overlapping = _compute_class_overlap(traces[0].inputs, network.training_data.targets) > MIN_OVERLAP_FRACTION
        max_rate = MAX_OVERLAPPING_CLASSES_RATE if is_overlapping else MAX_CLASSIFICATION_RATE
        return min(max_rate, 4 / (network.loss.max_curvature * sensitivity))
    layer_count, deviation = len(traces), float(network.training_data.standard_deviations[-1])
    grown_sensitivity = layer_count * np.float64(_estimate_weight_scale(network)) ** (2 * (layer_count - 1))
    # The error of a robust loss is bounded, so its curvature falls as the residuals grow.
    unit_error = float(network.loss.compute_errors(np.array([[deviation]]), np.zeros((1, 1)))[0, 0])
    curvature = unit_error / deviation if deviation and unit_error else 1.0
    rate = min(MAX_REGRESSION_RATE, 2 / sensitivity, float(0.5 / grown_sensitivity))
    return rate / (curvature * network.loss.gradient_factor) / (1 if curvature == 1 else 2)


def _compute_class_overlap(inputs: Array, classes: Array) -> float:
    """Return the fraction of rows whose nearest neighbour has another class; 0 for few rows, as in a truth table."""
    if len(classes) < MIN_CROSS_VALIDATED_ROWS:
        return 0.0
    distances = np.square(inputs).sum(axis=0) - 2 * inputs.T @ inputs  # squared, less a constant in each row
    np.fill_diagonal(distances, np.inf)
    return float(np.mean(classes[distances.argmin(axis=1)] != classes))


@np.errstate(all="ignore")
def _is_stable(trainer: Trainer, start: Parameters) -> bool:
    """Return True if the loss never doubles, and has no large rise in the later half of a short trial."""
    network = get_network(trainer)
    step_count = max(4, min(TRIAL_STEPS, trainer.count_steps_within(TRIAL_BUDGET_US)))
    points = np.vstack((start, trainer.run_steps(trainer.create_initial_state(start), step_count)))
    losses = network.compute_path_losses(points)
    max_rise = np.diff(losses[step_count // 2 :]).max()
    return bool(losses.max() <= 2 * losses[0] and max_rise <= MAX_TRIAL_RISE * get_loss_scale(network))
