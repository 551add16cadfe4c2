"""Moves a data point of a fit over one input, with the mouse or with keys."""

from dataclasses import replace

import numpy as np

from gdtui.config.data_edits import create_edited_source
from gdtui.config.experiment import Experiment
from gdtui.engine.vectors import Array
from gdtui.errors import UserError
from gdtui.messages.formatting import format_number
from gdtui.plots.description import Position
from gdtui.plots.layout import Box
from gdtui.plots.panes.base import is_diverging
from gdtui.plots.panes.fit.data_points import compute_data_axes, get_plotted_points
from gdtui.plots.terminal.chart import PlotArea
from gdtui.tui.session import Session

# Each move fits the model to all rows again, which must take under 100 ms.
MAX_FEATURE_VALUES, MAX_STEP_US = 10_000, 3_000
GRAB_COLUMNS, GRAB_ROWS = 2.0, 1.0  # the distance from a point within which a press grabs it


class PointDrag:
    """A drag in the fit pane. `area` is at `origin` on the screen, and the panes keep `plot_box` meanwhile."""

    def __init__(
        self, session: Session, row_index: int, area: PlotArea, origin: tuple[int, int], plot_box: Box
    ) -> None:
        self._session, self.row_index, self._area, self._origin = session, row_index, area, origin
        self.plot_box, self._has_moved = plot_box, False
        self._source = session.simulation.initial_experiment.source

    def move_to(self, column: int, row: int) -> None:
        session = self._session
        if session.simulation.initial_experiment.source is self._source:  # Esc or a job may have replaced it
            position = self._area.cell_to_value(column - self._origin[0], row - self._origin[1])
            self._has_moved |= move_point(session, self.row_index, position)
            self._source = session.simulation.initial_experiment.source

    def finish(self) -> None:
        session = self._session
        if self._has_moved and session.simulation.initial_experiment.source is self._source and not session.message:
            session.show_message(describe_move(session, self.row_index))


def find_point_at(experiment: Experiment, area: PlotArea, column: int, row: int) -> int | None:
    """Return the index of the dataset's row that is drawn at or next to the cell (`column`, `row`) of `area`."""
    if not has_movable_points(experiment):
        return None
    dot_x, dot_y = area.to_dots(*get_plotted_points(experiment))
    distances: Array = np.hypot((dot_x / 2 - 0.5 - column) / GRAB_COLUMNS, (dot_y / 4 - 0.5 - row) / GRAB_ROWS)
    return int(distances.argmin()) if distances.min() <= 1 else None


def has_movable_points(experiment: Experiment) -> bool:
    dataset = experiment.source.dataset
    return bool(dataset and len(dataset.inputs) == 1 and experiment.loss.output_count == 1)


def validate_points_movable(session: Session) -> None:
    simulation = session.simulation
    if not has_movable_points(simulation.initial_experiment):
        raise UserError("a point can be moved only in a fit over one input, with a numeric y or two classes")
    if session.lesson_player:
        raise UserError("a lesson's data cannot be edited; Esc leaves the lesson")
    models = {simulation.get_experiment(run).model for run in simulation.runs}
    value_count = sum(model.training_data.features.size for model in models if model)
    if value_count > MAX_FEATURE_VALUES:
        limit = f"the maximum is {MAX_FEATURE_VALUES:,} rows × features, and this has {value_count:,}"
        raise UserError(f"cannot move a point, since each move fits all rows again: {limit}")
    if sum(run.objective.step_microseconds for run in simulation.runs) > MAX_STEP_US:
        raise UserError("cannot move a point: this model is too slow to follow it; use fewer rows or units")


def move_point(session: Session, row_index: int, position: Position) -> bool:
    """Move the row at `row_index` toward `position`, within the axes, and restart the runs. Escape undoes that.

    Return False, and keep the runs, if the row cannot move that way.
    """
    validate_points_movable(session)
    simulation, experiment = session.simulation, session.simulation.initial_experiment
    dataset = experiment.source.dataset
    assert dataset
    x, y = (
        min(max(value, axis.low), axis.high)
        for value, axis in zip(position, compute_data_axes(experiment), strict=True)
    )
    if dataset.columns[0].labels:  # a label has no values between its own
        x = dataset.x[row_index]
    if experiment.loss.is_classification or dataset.target.labels:
        y = dataset.y[row_index]
    if (x, y) == (dataset.x[row_index], dataset.y[row_index]):
        return False
    source = create_edited_source(experiment, row_index, x, y)
    # Runs that race by rate or optimizer share one start, which they keep.
    shares_start = simulation.is_race and not experiment.raced_name
    starts = (
        simulation.get_experiment(run).config.start
        if shares_start or is_diverging(run) or not run.step
        else run.original_parameters
        for run in simulation.runs
    )
    snapshot, selected_index = session.snapshot_before_move or simulation.create_snapshot(), simulation.selected_index
    simulation.edit_runs(lambda item: replace(item, source=source).with_options(start=next(starts)))
    simulation.selected_index, session.snapshot_before_move = selected_index, snapshot
    session.playback.target_step = None  # a seek belongs to the replaced runs, but playing continues
    return True


def describe_move(session: Session, row_index: int) -> str:
    experiment, snapshot = session.simulation.initial_experiment, session.snapshot_before_move
    dataset = experiment.source.dataset
    assert dataset
    position = ", ".join(format_number(float(values[row_index]), 3) for values in (dataset.x, dataset.y))
    has_same_start = snapshot and any(item.config.start == experiment.config.start for item in snapshot.experiments)
    origin = "its start" if has_same_start else "where it was"
    return f"Moved to ({position}). The run restarts from {origin}. Esc undoes it."
