"""A small training loop that shares no code with gdtui, and the step check on its records."""

import numpy as np

from gdtui.check.replay.conventions import KnownSettings
from gdtui.check.steps.checker import check_linear_steps
from gdtui.check.steps.records import StepRecords
from gdtui.config.resolution import resolve_experiment
from gdtui.config.sources import ProblemSource
from gdtui.data import arrays
from gdtui.models.preprocessing import TrainingData

GENERATOR = np.random.default_rng(3)
X = GENERATOR.uniform(0, 2, (14, 2))
Y = X @ [2.0, -1.0] + 3 + GENERATOR.normal(0, 0.3, 14)
START = np.array([0.3, -0.7, 0.4])
IS_WEIGHT = np.array([1.0, 1.0, 0.0])


def compute_gradient(theta, rows=slice(None)):
    errors = X[rows] @ theta[:2] + theta[2] - Y[rows]
    return 2 * np.append(errors @ X[rows], errors.sum()) / len(errors)


def compute_mse(theta, rows=slice(None)):
    return np.mean((X[rows] @ theta[:2] + theta[2] - Y[rows]) ** 2)


def descend(theta, gradient, state, step):
    return theta - 0.03 * gradient


def create_records(parameters, losses, array_slices, batches=(), steps=None):
    parameters, losses = np.array(parameters), np.array(losses)
    steps = np.arange(len(losses)) if steps is None else steps
    parameter_tolerances = np.finfo(parameters.dtype).eps * np.abs(parameters.astype(float))
    return StepRecords(
        steps, parameters.astype(float), parameter_tolerances, losses, 1e-16 * losses, array_slices, batches
    )


@np.errstate(all="ignore")
def record_loop(
    update=descend, loss=compute_mse, count=24, is_after=False, batch_size=None, has_batches=True, dtype=float
):
    """`update` takes the parameters, their gradient, a dict for its state, and the step."""
    theta, state, generator = START.astype(dtype), {}, np.random.default_rng(0)
    parameters, losses, batches = [], [], []
    for step in range(count):
        rows = generator.permutation(len(Y))[:batch_size] if batch_size else slice(None)
        updated = update(theta, compute_gradient(theta, rows), state, step).astype(dtype)
        parameters.append(updated if is_after else theta)
        losses.append(loss(theta, rows))
        batches += [TrainingData(X[rows].T, Y[rows])] if batch_size and has_batches else []
        theta = updated
    return create_records(parameters, losses, {"w": slice(0, 2), "b": slice(2, 3)}, batches)


def check_records(records, learning_rate=None, **options):
    dataset = arrays.create_dataset(arrays.split_columns(X, "X"), arrays.split_columns(Y, "y")[0])
    experiment = resolve_experiment({**options, "standardize": False}, None, ProblemSource("X", {}, dataset))
    return check_linear_steps(records, experiment, KnownSettings(learning_rate))


def get_bug_names(finding):
    return [bug.name for bug in finding.bugs]
