"""The logged parameters and a correct loop's, as runs that the fit, slope and map panes can draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gdtui.config.experiment import Experiment
from gdtui.config.frontend_settings import MAX_STEPS
from gdtui.diagnosis.verdict import Diagnosis, Verdict
from gdtui.engine.objective import Objective
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory
from gdtui.engine.vectors import Array, Indices, Parameters, to_parameters
from gdtui.simulation.run_view import ParameterRunView, PreviousLossCurve, RunView
from gdtui.tui.watch.series import LossSeries

LOSS_CACHE_SIZE = 1_024
CHUNK_BUDGET_US = 10_000  # for the correct run's steps in one frame
DIVERGING_LOSS_RATIO = 10  # over the initial loss; such a run no longer sets the panes' axes


class ComparedRun(ParameterRunView):
    """A run on `objective` whose only diagnosis is that it diverges."""

    def __init__(self, objective: Objective, start: Parameters) -> None:
        self._objective, self.start = objective, start
        self.step = self.max_step = 0

    @property
    def objective(self) -> Objective:
        return self._objective

    @property
    def last_known_step(self) -> int:
        return self.max_step

    @property
    def parameters(self) -> Parameters:
        return to_parameters(self.get_parameters(self.step, self.step)[0])

    @property
    def next_parameters(self) -> Parameters | None:
        is_known = self.has_consecutive_steps and self.step < self.max_step
        return to_parameters(self.get_parameters(self.step + 1, self.step + 1)[0]) if is_known else None

    def get_parameters(self, first_step: int, last_step: int) -> Array:
        return self.get_parameters_at(np.arange(first_step, last_step + 1))

    @property
    def diagnosis(self) -> Diagnosis:
        initial_loss = self.get_loss(0)
        is_bounded = self.loss - initial_loss <= (DIVERGING_LOSS_RATIO - 1) * (abs(initial_loss) or 1.0)
        return Diagnosis(None if is_bounded else Verdict.DIVERGING)


class LoggedRun(ComparedRun):
    """Its `step` is a row of `series`. Its losses are the objective's, since the logged ones may have another scale."""

    name, symbol = "yours", "●"

    def __init__(self, series: LossSeries, objective: Objective, columns: Sequence[int] = ()) -> None:
        """`columns` selects the objective's parameters from those of `series`; by default they are in its order."""
        self._series, self._columns = series, list(columns or range(len(objective.parameter_names)))
        super().__init__(objective, to_parameters(self.get_parameters(0, 0)[0]))
        self._compute_loss = lru_cache(LOSS_CACHE_SIZE)(objective.compute_loss)

    def seek(self, row: int, has_consecutive_steps: bool) -> None:
        self.step, self.max_step, self.has_consecutive_steps = row, len(self._series) - 1, has_consecutive_steps
        self.revision = self._series.revision

    def get_parameters_at(self, steps: Indices) -> Array:
        return np.asarray(self._series.rows["parameters"][steps][:, self._columns])

    @np.errstate(all="ignore")
    def get_losses(self, first_step: int, last_step: int) -> Array:
        return np.array([self._compute_loss(tuple(row)) for row in self.get_parameters(first_step, last_step).tolist()])


class CorrectRun(ComparedRun):
    name, symbol = "correct", "◆"

    def __init__(self, trainer: Trainer, start: Parameters) -> None:
        super().__init__(trainer.objective, start)
        self._trajectory = Trajectory(trainer, trainer.create_initial_state(start))

    @property
    def has_terminated(self) -> bool:
        """True if no step can follow `max_step`."""
        return self._trajectory.termination_reason is not None or self.max_step >= MAX_STEPS

    def advance_toward(self, step: int) -> None:
        """Move the cursor to `step`, or as near as CHUNK_BUDGET_US of new steps allows."""
        trajectory = self._trajectory
        chunk_end = trajectory.last_step + trajectory.trainer.count_steps_within(CHUNK_BUDGET_US)
        trajectory.extend_to(min(step, chunk_end, MAX_STEPS))
        self.step, self.max_step = min(step, trajectory.last_step), trajectory.last_step

    def get_parameters_at(self, steps: Indices) -> Array:
        return self._trajectory.get_parameters_at(steps)

    def snap_to_checkpoints(self, steps: Indices) -> Indices:
        return self._trajectory.snap_to_checkpoints(steps)

    def get_losses(self, first_step: int, last_step: int) -> Array:
        return self._trajectory.get_losses(first_step, last_step)


@dataclass(frozen=True)
class ComparedRuns:
    """A `ParameterRunSet`, whose first run is the logged one."""

    runs: Sequence[ParameterRunView]
    initial_experiment: Experiment
    selected_index: int = 0
    previous_curves: Sequence[PreviousLossCurve] = ()

    @property
    def run(self) -> ParameterRunView:
        return self.runs[self.selected_index]

    def get_experiment(self, run: RunView) -> Experiment:
        return self.initial_experiment
