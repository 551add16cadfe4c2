"""Losses without their penalties, which is how the runs of a --race are compared."""

import numpy as np

from gdtui.engine.vectors import Array, Indices
from gdtui.models.data_model import DataModel
from gdtui.simulation.run_view import ParameterRunView, RunSet, RunView
from gdtui.simulation.step_cache import StepCache

_penalty_cache = StepCache()


def get_penalized_model(run: RunView) -> DataModel | None:
    objective = run.objective if isinstance(run, ParameterRunView) else None
    return objective if isinstance(objective, DataModel) and objective.has_penalty else None


def excludes_penalties(run_set: RunSet[RunView]) -> bool:
    """Return True for a --race in which some run has a penalty."""
    experiment = run_set.initial_experiment
    return bool(experiment and experiment.raced_name) and any(map(get_penalized_model, run_set.runs))


def compute_data_losses(run: RunView, steps: Indices) -> Array:
    """Return the loss without its penalty at each of `steps`, which must be ascending."""
    losses = run.get_losses(0, int(steps[-1]))[steps]
    if (model := get_penalized_model(run)) and isinstance(run, ParameterRunView):
        # Rounding can leave a negative difference where the penalty is nearly all of the loss.
        return np.maximum(losses - _penalty_cache.get_values(run, steps, model.compute_penalty), 0)
    return losses


def compute_data_loss(run: RunView) -> float:
    return float(compute_data_losses(run, np.array([run.step]))[0])
