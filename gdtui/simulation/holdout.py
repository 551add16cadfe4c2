"""The hold-out loss along a run, and the test for overfitting."""

import math
from typing import NamedTuple

import numpy as np

from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Array, Indices
from gdtui.models.data_model import DataModel
from gdtui.simulation.run_view import ParameterRunView
from gdtui.simulation.step_cache import StepCache, select_curve_steps

MIN_RISE_FACTOR = 1.03  # relative to the minimum hold-out loss
MIN_STANDARD_ERRORS = 2.5
MIN_RATIO_TO_MINIMUM, MIN_RATIO_TO_TRAINING = 3, 7
MIN_HOLDOUT_ROWS = 3
_loss_cache = StepCache()


class HoldoutCurve(NamedTuple):
    steps: Indices  # log-spaced, and ending at the cursor
    losses: Array

    @property
    def current_loss(self) -> float:
        return float(self.losses[-1])

    @property
    def minimum(self) -> tuple[int, float]:
        """(step, loss) at the lowest loss."""
        index = int(self.losses.argmin())
        return int(self.steps[index]), float(self.losses[index])


def compute_holdout_curve(run: ParameterRunView, validation_objective: Objective) -> HoldoutCurve:
    steps = select_curve_steps(run, run.step)
    return HoldoutCurve(steps, _loss_cache.get_values(run, steps, validation_objective.compute_loss))


def compute_holdout_loss(run: ParameterRunView, validation_objective: Objective) -> float:
    return float(_loss_cache.get_values(run, np.array([run.step]), validation_objective.compute_loss)[0])


def is_overfitting(run: ParameterRunView, model: DataModel, curve: HoldoutCurve) -> bool:
    """Return True if the hold-out loss in `curve` has risen significantly while the training loss fell."""
    validation_model = model.validation_model
    assert validation_model
    step, min_loss = curve.minimum
    recent_losses = curve.losses[curve.steps >= (step + run.step) / 2]
    if not (step > 0 and recent_losses.min() > MIN_RISE_FACTOR * min_loss and run.loss < run.get_loss(step)):
        return False
    if run.optimum and validation_model.compute_loss(run.optimum.minimizer) <= min_loss:
        return False  # more steps would lower it again
    row_losses = validation_model.compute_row_losses(run.parameters)
    row_mean_factor = float(row_losses.mean()) / curve.current_loss  # converts a loss to a row mean
    data_loss = model.compute_data_loss(run.parameters, run.loss)
    training_loss = data_loss * validation_model.gradient_scale / model.gradient_scale
    return _is_rise_significant(row_losses, min_loss * row_mean_factor, training_loss * row_mean_factor)


@np.errstate(all="ignore")
def _is_rise_significant(row_losses: Array, min_loss: float, training_loss: float) -> bool:
    loss, row_count = float(row_losses.mean()), len(row_losses)
    if row_count < MIN_HOLDOUT_ROWS or loss <= training_loss:
        return False
    # Few rows can underestimate the standard deviation, so its lower bound is that of squared normal errors.
    deviation = max(float(row_losses.std(ddof=1)), math.sqrt(2) * min_loss)
    if loss - min_loss > MIN_STANDARD_ERRORS * deviation / math.sqrt(row_count):
        return True
    # With few rows, noise can make min_loss tiny, so the loss must also be far above training_loss.
    return loss > max(MIN_RATIO_TO_MINIMUM * min_loss, MIN_RATIO_TO_TRAINING * training_loss)
