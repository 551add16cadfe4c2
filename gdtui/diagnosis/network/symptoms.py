"""Observable faults of a network. A symptom is a cause only if the run also fails to learn."""

from typing import NamedTuple

import numpy as np

from gdtui.diagnosis.network.trial import Checkpoint, Trial, get_loss_scale
from gdtui.diagnosis.network.unit_statistics import NetworkStatistics, compute_unit_statistics
from gdtui.diagnosis.verdict import NetworkCause
from gdtui.engine.tasks import Computation
from gdtui.engine.vectors import Array
from gdtui.models.network.model import Network
from gdtui.models.preprocessing import TrainingData

MIN_DEAD_FRACTION, MIN_SATURATED_FRACTION = 0.5, 0.5  # in one layer
MAX_VANISHING_RATIO, MIN_EXPLODING_RATIO = 0.01, 30  # of the first layer's backpropagated error to the output's
MIN_LOSS_GROWTH, MIN_GRADIENT_GROWTH = 4, 3
MIN_EXPLODED_INITIAL_LOSS = 30  # times the loss of an output of 0
MAX_SCALE_ERROR = 10  # features beyond this factor are a symptom
MAX_AUTOMATIC_SCALE_ERROR = 3  # features beyond this factor are scaled automatically


class Symptom(NamedTuple):
    cause: NetworkCause
    onset_step: int
    values: tuple[float, ...] = ()  # the measurements that the sentence quotes


def compute_scale_errors(data: TrainingData) -> Array:
    """Return the factor by which each feature is too large, too small or too far from 0; 1 if it is standardized."""
    deviations = data.standard_deviations[:-1]
    magnitudes = np.hypot(data.means[:-1], deviations)
    with np.errstate(all="ignore"):
        return np.where(deviations, np.maximum(magnitudes, np.maximum(magnitudes, 1) / deviations), 1.0)


def find_symmetric_layer(network: Network, parameters: Array) -> int | None:
    """Return the first hidden layer whose units have equal weights in and out, or a single unit's are all 0."""
    layers = network.architecture.split_layers(parameters)
    for index, layer in enumerate(layers[:-1]):
        unit_weights = np.hstack((layer, layers[index + 1][:, :-1].T))
        if (unit_weights == (unit_weights[0] if len(layer) > 1 else 0)).all():
            return index
    return None


def compute_error_ratio(statistics: NetworkStatistics) -> float:
    """Return the factor by which backpropagation scales the error, from the output to the first layer."""
    output_error = statistics.layers[-1].error_rms
    return statistics.layers[0].error_rms / output_error if output_error else 1.0


def find_initial_symptoms(network: Network, start: Checkpoint) -> list[Symptom]:
    """Return the symptoms that need no training, with the root cause first."""
    statistics, symptoms = compute_unit_statistics(network, start.parameters), []
    scale_error = float(compute_scale_errors(network.training_data).max())
    is_unscaled = not network.standardizer.is_active and scale_error > MAX_SCALE_ERROR
    if is_unscaled:
        symptoms.append(Symptom(NetworkCause.UNSCALED_INPUTS, start.step))
    if (layer_index := find_symmetric_layer(network, start.parameters)) is not None:
        return [Symptom(NetworkCause.SYMMETRIC_INIT, start.step, (layer_index,)), *symptoms]
    if _has_saturated_layer(statistics):
        return [*symptoms, Symptom(NetworkCause.SATURATED_UNITS, start.step)]
    ratio = compute_error_ratio(statistics)
    zero_output_loss = float(network.compute_loss(np.zeros_like(start.parameters))) / get_loss_scale(network)
    has_exploded_output = not is_unscaled and start.relative_loss > MIN_EXPLODED_INITIAL_LOSS * zero_output_loss > 0
    if ratio > MIN_EXPLODING_RATIO or has_exploded_output:
        symptoms.append(Symptom(NetworkCause.EXPLODING_GRADIENT, start.step, (statistics.layers[0].gradient_rms,)))
    elif 0 < ratio < MAX_VANISHING_RATIO:
        symptoms.append(Symptom(NetworkCause.VANISHING_GRADIENT, start.step, (ratio,)))
    return symptoms


def find_training_symptoms(trial: Trial) -> Computation[list[Symptom]]:
    """Return the symptoms that arose in `trial`. Dead or saturated units must remain until its end."""
    symptoms = _find_explosion(trial)
    for cause, has_symptom in (
        (NetworkCause.DEAD_UNITS, _has_dead_layer),
        (NetworkCause.SATURATED_UNITS, _has_saturated_layer),
    ):
        onset_step = None
        for checkpoint in reversed(trial.checkpoints):
            if not has_symptom(compute_unit_statistics(trial.network, checkpoint.parameters)):
                break
            onset_step = checkpoint.step
            yield 3 * trial.network.step_microseconds
        if onset_step is not None:
            symptoms.append(Symptom(cause, onset_step))
    return symptoms


@np.errstate(all="ignore")
def _find_explosion(trial: Trial) -> list[Symptom]:
    """The symptom's values are the initial gradient norm, a much larger one, and the step of that."""
    start = trial.checkpoints[0]
    min_loss = MIN_LOSS_GROWTH * max(start.relative_loss, 1.0)
    peaks = [checkpoint for checkpoint in trial.checkpoints if checkpoint.relative_loss > min_loss]
    if peaks or trial.has_overflowed:
        compared = [start, *(peaks[:8] or trial.checkpoints[-1:])]
        norms = [float(np.hypot.reduce(trial.network.compute_gradients(point.parameters))) for point in compared]
        peak_index = int(np.nanargmax([0.0, *norms[1:]]))
        if trial.has_overflowed or norms[peak_index] > MIN_GRADIENT_GROWTH * norms[0]:
            values = norms[0], norms[peak_index], compared[peak_index].step
            return [Symptom(NetworkCause.EXPLODING_GRADIENT, start.step, values)]
    return []


def _has_dead_layer(statistics: NetworkStatistics) -> bool:
    return any(layer.is_dead.mean() >= MIN_DEAD_FRACTION for layer in statistics.hidden_layers)


def _has_saturated_layer(statistics: NetworkStatistics) -> bool:
    return any(layer.saturated_fraction >= MIN_SATURATED_FRACTION for layer in statistics.hidden_layers)
