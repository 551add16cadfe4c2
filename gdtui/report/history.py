"""Every step of every run, as arrays and as CSV."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdtui.engine.objective import Objective
from gdtui.engine.tasks import CHUNK_BUDGET_US
from gdtui.engine.vectors import Array, Indices
from gdtui.simulation.data_loss import excludes_penalties
from gdtui.simulation.pacing import count_steps_per_epoch
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.run_view import RUN_LABELS
from gdtui.simulation.simulation import Simulation
lazy from gdtui.config.race_spec import format_race_value, get_race_value

MAX_CHUNK_CELL_COUNT = 14_000
DEFAULT_FIELD_NAMES = ("w", "b")

type Columns = dict[str, Array | Indices | None]  # None is an empty column


def get_field_names(objective: Objective) -> tuple[str, ...]:
    """Return the parameters' names in CSV and JSON. One parameter, or a weight and a bias, are always w and b."""
    has_default_names = len(objective.parameter_groups.weights) == 1
    return DEFAULT_FIELD_NAMES if has_default_names else objective.parameter_names


def select_steps(last_step: int, interval: int) -> Indices:
    """Return the multiples of `interval` below `last_step`, and `last_step`."""
    return np.append(np.arange(0, last_step, interval), last_step)


class StepValues(NamedTuple):
    """A row for each step. The `scaled_` arrays are on the optimizer's scale, and the others on the original one."""

    parameters: Array
    losses: Array
    gradients: Array
    learning_rates: Array  # of the update that led to each step
    scaled_parameters: Array
    scaled_gradients: Array


class RunSnapshot:
    """A copy of a run's trajectory, which can be read while the run continues."""

    def __init__(self, run: SimulatedRun) -> None:
        self.objective, self.last_step = run.trainer.objective, run.max_step
        self._segments = list(run.segments)
        self._trajectory = run.trajectory.copy(0, self.last_step, run.trainer)

    @np.errstate(all="ignore")
    def compute_values(self, steps: Indices) -> StepValues:
        standardizer = self.objective.standardizer
        parameters = self._trajectory.get_parameters_at(steps)
        gradients = self.objective.compute_subgradients(parameters)
        return StepValues(
            parameters=standardizer.to_original_scale(parameters),
            losses=self._trajectory.get_losses(0, self.last_step)[steps],
            gradients=standardizer.gradients_to_original_scale(gradients),
            learning_rates=self._compute_learning_rates(steps),
            scaled_parameters=parameters,
            scaled_gradients=gradients,
        )

    def _compute_learning_rates(self, steps: Indices) -> Array:
        previous_steps = np.maximum(steps - 1, 0)
        learning_rates = np.empty(len(steps))
        for segment in self._segments:
            has_started = previous_steps >= segment.first_step
            learning_rates[has_started] = segment.trainer.get_learning_rate(previous_steps[has_started])
        return learning_rates


class RunTable:
    """The columns of one run."""

    def __init__(self, simulation: Simulation, run: SimulatedRun, field_names: tuple[str, ...]) -> None:
        self.snapshot, self._field_names = RunSnapshot(run), field_names
        self._experiment = experiment = simulation.get_experiment(run)
        self._validation_model = experiment.model and experiment.model.validation_model
        self._steps_per_epoch = count_steps_per_epoch(run) if simulation.pacing.is_by_epoch else None
        self._has_data_loss = excludes_penalties(simulation)
        self._own_names = get_field_names(run.objective)
        if self._own_names[0] not in field_names:  # w is w1 beside a run with several weights
            self._own_names = ("w1", *self._own_names[1:])
        self._has_scaled_columns = any(simulation.get_experiment(other).is_scaled for other in simulation.runs)
        self.labels = {"run": RUN_LABELS[simulation.runs.index(run)]} if simulation.is_race else {}
        if name := experiment.raced_name:
            self.labels[name] = format_race_value(name, get_race_value(experiment))

    @np.errstate(all="ignore")
    def compute_columns(self, steps: Indices) -> Columns:
        values, model = self.snapshot.compute_values(steps), self._experiment.model
        columns: Columns = {
            "step": steps,
            **self._split_by_parameter("", values.parameters),
            "loss": values.losses,
            **self._split_by_parameter("slope_", values.gradients),
            "lr": values.learning_rates,
        }
        if self._steps_per_epoch:
            columns["epoch"] = steps / self._steps_per_epoch
        if model and self._has_data_loss:
            columns["data_loss"] = np.maximum(values.losses - model.compute_penalty(values.scaled_parameters), 0)
        if self._validation_model:
            columns["holdout_loss"] = self._validation_model.compute_loss(values.scaled_parameters)
        if self._has_scaled_columns:
            scaled_columns = self._split_by_parameter("scaled_", values.scaled_parameters)
            scaled_columns |= self._split_by_parameter("scaled_slope_", values.scaled_gradients)
            columns |= scaled_columns if self._experiment.is_scaled else dict.fromkeys(scaled_columns)
        return columns

    def _split_by_parameter(self, prefix: str, matrix: Array) -> Columns:
        """Name each column of `matrix` with `prefix` and its parameter. A parameter that the run lacks is None."""
        own_columns = dict(zip(self._own_names, matrix.T, strict=False))
        return {prefix + name: own_columns.get(name) for name in self._field_names}


class History:
    """A table with a row for every `interval`-th step of each run of `simulation`."""

    def __init__(self, simulation: Simulation, interval: int = 1) -> None:
        self._field_names, self._interval = _merge_field_names(simulation), interval
        self._tables = [RunTable(simulation, run, self._field_names) for run in simulation.runs]

    def iterate_csv(self, report_progress: Callable[[float], None]) -> Iterator[str]:
        """Yield the CSV in chunks. It holds only numbers and fixed names, so nothing needs quoting."""
        names = list(self._tables[0].compute_columns(np.array([0])))
        yield ",".join([*self._tables[0].labels, *names]) + "\n"
        for labels, row_count, columns, progress in self._iterate_chunks(len(names)):
            cells = [[label] * row_count for label in labels.values()]
            cells += [[""] * row_count if column is None else _format_column(column) for column in columns.values()]
            yield "\n".join(map(",".join, zip(*cells, strict=True))) + "\n"
            report_progress(progress)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the CSV's columns by name, with NaN for an empty cell. The run and its raced value are text."""
        chunks = []
        for labels, row_count, columns, _ in self._iterate_chunks(len(self._field_names)):
            chunk: dict[str, NDArray[Any]] = {name: np.full(row_count, label) for name, label in labels.items()}
            for name, column in columns.items():
                chunk[name] = np.full(row_count, np.nan) if column is None else column
            chunks.append(chunk)
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def _iterate_chunks(self, column_count: int) -> Iterator[tuple[dict[str, str], int, Columns, float]]:
        """Yield each chunk's run labels, row count and columns, and the fraction of the table that precedes it."""
        for run_index, table in enumerate(self._tables):
            steps = select_steps(table.snapshot.last_step, self._interval)
            max_step_count = int(CHUNK_BUDGET_US / table.snapshot.objective.step_microseconds)
            chunk_size = max(1, min(MAX_CHUNK_CELL_COUNT // column_count, max_step_count))
            for offset in range(0, len(steps), chunk_size):
                chunk_steps = steps[offset : offset + chunk_size]
                progress = (run_index + offset / len(steps)) / len(self._tables)
                yield table.labels, len(chunk_steps), table.compute_columns(chunk_steps), progress


def _merge_field_names(simulation: Simulation) -> tuple[str, ...]:
    """Return the parameters of all runs, beginning with those of the run that has most."""
    name_lists = sorted((get_field_names(run.objective) for run in simulation.runs), key=len, reverse=True)
    names = dict.fromkeys(name for name_list in name_lists for name in name_list)
    return tuple(name for name in names if name != "w" or "w1" not in names)


def _format_column(column: Array | Indices) -> list[str]:
    """Format each distinct value once: `repr` dominates the cost, and learning rates and converged values repeat."""
    _, first_indices, inverse_indices = np.unique(column.view(np.int64), return_index=True, return_inverse=True)
    if len(first_indices) == len(column):
        return list(map(repr, column.tolist()))
    texts = np.array(list(map(repr, column[first_indices].tolist())), object)
    return list(texts[inverse_indices])
