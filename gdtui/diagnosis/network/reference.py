"""Defines "learns the data", by the cross-validated loss of a reference network.

Its loss on rows that it did not train on includes the data's noise, so a network is never asked to fit noise.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gdtui.diagnosis.network.trial import MAX_TRIAL_ROWS, FitCriterion, Trial, create_sample_network, get_loss_scale
from gdtui.engine.optimizers import Adam
from gdtui.engine.tasks import Computation
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Array
from gdtui.models.data_model import LossSpec
from gdtui.models.losses import MeanSquaredError
from gdtui.models.network.architecture import MAX_PARAMETERS, NetworkSpec
from gdtui.models.network.model import Network
from gdtui.models.preprocessing import TrainingData

NEAR_PERFECT_FIT = FitCriterion(0.03, 0.98)  # needs no reference
MIN_HEALTHY_ACCURACY = 0.97
CURE_TOLERANCE, HEALTH_TOLERANCE = 0.03, 0.1  # the fraction of the reference's gain that may be missing
MIN_SIGNIFICANT_GAIN, MAX_MISSING_GAIN = 2, 0.5  # in standard errors; as a fraction of the gain
FOLD_COUNT, MIN_CROSS_VALIDATED_ROWS = 3, 16  # with fewer rows, as in a truth table, the training loss is used
REFERENCE_WIDTH, REFERENCE_RATE = 16, 0.02
FOLD_STEPS, FOLD_BUDGET_US = 500, 200_000


class FitCriteria(NamedTuple):
    """A cure must fit better than a healthy run, so that the cured run is never borderline."""

    cure: FitCriterion
    health: FitCriterion


_criteria_cache = WeakKeyDictionary[TrainingData, dict[object, FitCriteria]]()


def compute_fit_criteria(network: Network) -> Computation[FitCriteria]:
    cache = _criteria_cache.setdefault(network.training_data, {})
    penalizes_raw_weights = network.standardizer.penalizes_raw_weights or not network.standardizer.is_active
    key = network.spec, network.has_penalty and penalizes_raw_weights
    if key not in cache:
        row_losses = yield from _cross_validate(create_sample_network(network, MAX_TRIAL_ROWS), key[1])
        loss = min(float(row_losses.mean()), 1.0)
        standard_error = min(float(row_losses.std()) / math.sqrt(len(row_losses)), 0.1)
        cure_loss = loss + CURE_TOLERANCE * (1 - loss) + standard_error / 2
        health_loss = loss + HEALTH_TOLERANCE * (1 - loss) + 1.5 * standard_error
        if 1 - loss > MIN_SIGNIFICANT_GAIN * standard_error:  # on few rows, the margin could cover most of the gain
            health_loss = min(health_loss, loss + MAX_MISSING_GAIN * (1 - loss))
        cure_criterion = NEAR_PERFECT_FIT._replace(max_relative_loss=cure_loss)
        cache[key] = FitCriteria(cure_criterion, FitCriterion(health_loss, MIN_HEALTHY_ACCURACY))
    return cache[key]


def _cross_validate(network: Network, penalizes_raw_weights: bool) -> Computation[Array]:
    """Return each row's held-out loss relative to the best constant's, at the best number of training steps."""
    data = network.training_data
    shift, scale, spec = 0.0, 1.0, network.spec._replace(is_summed=False)
    if not network.is_classification:
        shift, scale = float(data.means[-1]), float(data.standard_deviations[-1]) or 1.0
        spec = spec._replace(loss=MeanSquaredError()).scale_penalties(min(1, 1 / scale))
    folds = np.random.default_rng(0).permutation(data.row_count) % FOLD_COUNT
    is_cross_validated = data.row_count >= MIN_CROSS_VALIDATED_ROWS
    fold_losses = []
    for fold in range(FOLD_COUNT if is_cross_validated else 1):
        is_training = (folds != fold) | (not is_cross_validated)
        is_scored = ~is_training if is_cross_validated else is_training
        fold_data = TrainingData(data.features[:, is_training], (data.targets[is_training] - shift) / scale)
        reference = _create_reference(fold_data, spec.scale_penalties(is_training.mean()), penalizes_raw_weights)
        trainer = Trainer(reference, REFERENCE_RATE, Adam())
        trial = Trial(trainer, trainer.create_initial_state(reference.create_initial_parameters()))
        yield from trial.run_until(None, FOLD_STEPS, FOLD_BUDGET_US)
        features, targets = data.features[:, is_scored], network.loss.encode_targets(data.targets[is_scored])
        checkpoint_losses = []
        for checkpoint in trial.checkpoints:
            outputs = reference.compute_unit_values(checkpoint.parameters, features)[-1] * scale + shift
            checkpoint_losses.append(network.loss.compute_values(outputs, targets)[0])
            yield reference.step_microseconds
        fold_losses.append(checkpoint_losses)
    row_losses: Array = min(map(np.concatenate, zip(*fold_losses, strict=False)), key=np.sum)
    return row_losses * (network.value_scale / get_loss_scale(network))


def _create_reference(data: TrainingData, spec: LossSpec, penalizes_raw_weights: bool) -> Network:
    max_width = MAX_PARAMETERS // (len(data.features) + spec.loss.output_count + 2 * REFERENCE_WIDTH)
    reference = Network(data, spec, NetworkSpec((min(REFERENCE_WIDTH, max_width),) * 2))
    return reference.create_standardized_objective(frozenset(), penalizes_raw_weights) or reference
