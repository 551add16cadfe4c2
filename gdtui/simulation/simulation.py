"""The runs of one experiment and the user actions on them. Independent of the display and of time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gdtui.config.experiment import MAX_RUNS, Experiment, RunConfig
from gdtui.config.fixes import create_fixed_experiment
from gdtui.config.frontend_settings import MAX_STEPS
from gdtui.config.starts import choose_random_start
from gdtui.diagnosis.grid_search import find_lowest_minimum
from gdtui.diagnosis.limit_points import LimitPointType
from gdtui.diagnosis.verdict import Verdict
from gdtui.engine.objective import Objective
from gdtui.engine.tasks import Timeout
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Parameters, to_parameters
from gdtui.errors import UserError
from gdtui.simulation.downsampling import get_sampled_steps
from gdtui.simulation.pacing import Pacing
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.run_view import PreviousLossCurve, RunView

MAX_PREVIOUS_CURVES = 3


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The state needed to undo a restart, which creates new runs and does not modify the old ones."""

    experiments: list[Experiment]
    runs: list[SimulatedRun]
    previous_curves: list[PreviousLossCurve]
    selected_index: int


class Simulation:
    """Implements `ParameterRunSet` over simulated runs."""

    def __init__(self, experiment: Experiment) -> None:
        self.runs: list[SimulatedRun] = []
        self.previous_curves: list[PreviousLossCurve] = []
        self.selected_index = 0
        self.timeout = Timeout()
        self.pacing = Pacing([])
        self._experiments = [experiment]  # of each run at step 0; they differ only in a --race
        self._clock_step = 0
        self.restart(experiment)

    @property
    def initial_experiment(self) -> Experiment:
        """The selected run's experiment at step 0; `experiment` includes the later edits."""
        return self._experiments[self.selected_index]

    def get_experiment(self, run: RunView) -> Experiment:
        """Return the experiment of `run` at step 0."""
        return next(item for other, item in zip(self.runs, self._experiments, strict=True) if other is run)

    @property
    def run(self) -> SimulatedRun:
        return self.runs[self.selected_index]

    @property
    def objective(self) -> Objective:
        return self.run.objective

    @property
    def step(self) -> int:
        """The furthest cursor, on the clock of `pacing`; a run that overflowed stays at its last finite step."""
        if not self.pacing.is_by_epoch:
            return max(run.step for run in self.runs)
        return max(self._clock_step, *(self.pacing.to_clock_step(run, run.step) for run in self.runs))

    @property
    def max_step(self) -> int:
        """The furthest value that `step` has had."""
        return max(self.step, *(self.pacing.to_clock_step(run, run.max_step) for run in self.runs))

    @property
    def is_race(self) -> bool:
        return len(self.runs) > 1

    @property
    def step_microseconds(self) -> float:
        return sum(run.trainer.step_microseconds for run in self.runs)

    @property
    def experiment(self) -> Experiment:
        """The experiment with the hyperparameters at the cursor. Edit it with `map_runs`, since it may be a --race."""
        if self.initial_experiment.raced_name:
            return Experiment.from_runs(self._get_current_experiments(), self.selected_index)
        experiment = self.initial_experiment.with_run_configs([run.run_config for run in self.runs])
        return experiment.with_options(hold_b=bool(self.run.trainer.frozen_indices))

    @property
    def can_advance(self) -> bool:
        return self.step < MAX_STEPS and not all(run.termination_reason for run in self.runs)

    def update_diagnoses(self) -> None:
        """Advance the diagnoses, and then the selected run's fix search, until `timeout` expires."""
        self.timeout.has_expired = False
        for run in (self.run, *self.runs):
            _ = run.diagnosis
        _ = self.run.fix_search_result

    def restart(self, experiment: Experiment | None = None) -> None:
        """Restart at step 0. If `experiment` raises a UserError, the simulation is unchanged."""
        experiment = experiment or self.experiment
        trainers = experiment.trainers
        if experiment.raced_name and not experiment.run_experiments:
            experiment = Experiment.from_runs([experiment])
        experiments = list(experiment.run_experiments) or [experiment] * len(trainers)
        runs = [
            SimulatedRun(trainer, run_experiment.initial_parameters, self.timeout)
            for trainer, run_experiment in zip(trainers, experiments, strict=True)
        ]
        previous = self.initial_experiment
        if experiment.raced_name or previous.raced_name:
            self.previous_curves = []
            self.selected_index = self.selected_index if experiment.raced_name == previous.raced_name else 0
        elif experiment.loss_key != previous.loss_key:
            self.previous_curves, self.selected_index = [], 0  # their losses are not comparable
        elif self.runs:
            self._save_loss_curve(self.run, 0)
        self._set_runs(runs, experiments)

    def edit_runs(self, edit: Callable[[Experiment], Experiment], index: int | None = None) -> None:
        """Restart with `edit` applied to the experiment: in a --race, to every run's or to the one at `index`."""
        self.restart(self.experiment.map_runs(edit, index))

    def set_prediction_inputs(self, text: str | None) -> None:
        self._experiments = [experiment.with_options(predict=text) for experiment in self._experiments]

    def create_snapshot(self) -> Snapshot:
        return Snapshot(self._experiments, list(self.runs), self.previous_curves, self.selected_index)

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        self.previous_curves, self.selected_index = snapshot.previous_curves, snapshot.selected_index
        self._set_runs(list(snapshot.runs), snapshot.experiments)

    def seek(self, step: int) -> None:
        """Move every run to `step` on the clock of `pacing`."""
        for run in self.runs:
            run.seek(self.pacing.to_run_step(run, step))
        if self.pacing.is_by_epoch:  # the clock can be between two steps of every run that has not overflowed
            self._clock_step = 0 if all(run.termination_reason for run in self.runs) else step

    def advance(self, step_count: int) -> bool:
        """Run up to `step_count` steps; return False on convergence, overflow or MAX_STEPS."""
        target_step = min(self.step + step_count, MAX_STEPS)
        end_step = max(_find_end_step(run, self.pacing, target_step) for run in self.runs)
        has_ended = self.step < end_step <= target_step
        self.seek(int(end_step) if has_ended else target_step)
        return not has_ended and self.can_advance

    def set_learning_rate(self, learning_rate: float) -> None:
        self._branch_run(self.run, replace(self.run.trainer, learning_rate=learning_rate))
        self.seek(self.step)  # in a race, a run that had overflowed may now catch up

    def toggle_hold_b(self) -> None:
        if not self.initial_experiment.freezable_indices:
            raise UserError("--hold-b needs at least 2 parameters, and this formula has only one parameter")
        hold_b = not self.run.trainer.frozen_indices
        if any(experiment.is_scaled for experiment in self._experiments):  # x is scaled differently with b held
            starts = (
                run.original_parameters for run in (self.runs if self.initial_experiment.raced_name else [self.run])
            )
            self.edit_runs(lambda item: item.with_options(hold_b=hold_b, start=next(starts)).with_automatic_rates())
            return
        for run, experiment in zip(self.runs, self._experiments, strict=True):
            frozen_indices = experiment.freezable_indices if hold_b else frozenset()
            self._branch_run(run, replace(run.trainer, frozen_indices=frozen_indices))

    def toggle_scaling(self, precondition: bool = False) -> None:
        """Standardize or precondition the features; if they are already scaled, restore the raw ones."""
        experiment = self.initial_experiment
        if not experiment.source.dataset:
            raise UserError("--standardize needs data: a formula has no x to standardize")
        if not experiment.with_scaling(standardize=True).is_scaled:
            raise UserError("x is constant, so it cannot be standardized")
        turns_off = experiment.config.precondition if precondition else experiment.is_scaled
        scaling = (False, False) if turns_off else (not precondition, precondition)
        self.edit_runs(lambda item: item.with_scaling(*scaling).with_automatic_rates())

    def set_optimizer(self, name: str) -> None:
        """Change the selected run's optimizer; in a --race, which varies another setting, that of every run."""
        self.edit_runs(lambda item: item.with_run_config(self._config_index, RunConfig(name)))

    def set_start(self, start: Parameters) -> None:
        """Restart from `start`, in the original units. In a --race, a run that had another start keeps it."""
        selected = self.initial_experiment
        self.edit_runs(lambda item: item.with_options(start=start) if item.has_same_start(selected) else item)

    def randomize_start(self) -> None:
        self.set_start(choose_random_start(self.objective, None))

    def mirror_start(self) -> None:
        """Restart from the current parameters, reflected through the minimizer."""
        run = self.run
        limit_point = run.diagnosis.limit_point
        if run.optimum:
            center = run.optimum.minimizer
        elif limit_point and limit_point.type is LimitPointType.MINIMUM:
            center = limit_point.parameters
        elif local_minimum := find_lowest_minimum(self.objective, run.start, run.trainer.frozen_indices):
            center = local_minimum.parameters
        else:
            raise UserError("cannot mirror the start: no minimum was found in the search range")
        mirrored = np.array(run.parameters)
        indices = run.trainer.trainable_indices
        mirrored[indices] = 2 * np.array(center)[indices] - mirrored[indices]
        self.set_start(to_parameters(self.objective.standardizer.to_original_scale(mirrored)))

    def get_fixed_experiment(self, index: int) -> Experiment | None:
        return self.runs[index].get_fixed_experiment(self._experiments[index])

    def apply_fix(self) -> None:
        if fix := self.run.fix:
            self.edit_runs(lambda item: create_fixed_experiment(item, self._config_index, fix), self.selected_index)
        elif self.run.diagnosis.is_successful or self.run.diagnosis.will_recover:
            raise UserError("this run needs no cure")
        else:
            raise UserError("no change of settings was found that converges sooner")

    def add_run(self, run_config: RunConfig) -> None:
        """Add a run like the selected one, with `run_config`."""
        if self.initial_experiment.raced_name:
            self.add_race_run(self.experiment.with_run_configs([run_config]))
        else:
            self._restart_with_added_run(self.experiment.with_run_config(len(self.runs), run_config))

    def add_race_run(self, experiment: Experiment) -> None:
        """Add a run of `experiment` to the --race."""
        added = replace(experiment, raced_name=self.initial_experiment.raced_name)
        self._restart_with_added_run(Experiment.from_runs([*self._get_current_experiments(), added]))

    def remove_run(self) -> None:
        if not self.is_race:
            raise UserError("the only run cannot be removed")
        runs, experiments = list(self.runs), list(self._experiments)
        del runs[self.selected_index], experiments[self.selected_index]
        self._set_runs(runs, experiments if len(runs) > 1 else [Experiment.from_runs(experiments)])
        self.seek(self.step)

    @property
    def _config_index(self) -> int:
        """The selected run's index in its experiment's `run_configs`."""
        return 0 if self.initial_experiment.raced_name else self.selected_index

    def _get_current_experiments(self) -> list[Experiment]:
        """Return the experiment of each run of a --race at its cursor. An unedited run keeps its automatic rate."""
        return [
            run.get_experiment(experiment) if run.revision else experiment
            for run, experiment in zip(self.runs, self._experiments, strict=True)
        ]

    def _restart_with_added_run(self, experiment: Experiment) -> None:
        if len(self.runs) == MAX_RUNS:
            raise UserError(f"a race holds at most {MAX_RUNS} runs")
        self.restart(experiment)
        self.selected_index = len(self.runs) - 1

    def _set_runs(self, runs: list[SimulatedRun], experiments: list[Experiment]) -> None:
        self.runs, self._experiments, self.pacing, self._clock_step = runs, experiments, Pacing(runs), 0
        self.selected_index = min(self.selected_index, len(runs) - 1)

    def _branch_run(self, run: SimulatedRun, trainer: Trainer) -> None:
        if trainer != run.trainer:
            self._save_loss_curve(run, run.step)
            run.branch(trainer)

    def _save_loss_curve(self, run: SimulatedRun, first_step: int) -> None:
        if run.max_step > first_step and not self.initial_experiment.raced_name:
            steps = first_step + get_sampled_steps(run.max_step - first_step)
            curve = PreviousLossCurve(steps.astype(np.float64), run.get_losses(0, run.max_step)[steps])
            self.previous_curves = [*self.previous_curves, curve][-MAX_PREVIOUS_CURVES:]


def _find_end_step(run: SimulatedRun, pacing: Pacing, clock_step: int) -> float:
    """Return the clock step at which `run` converged or terminated; inf if it does neither by `clock_step`."""
    trajectory, target_step = run.trajectory, pacing.to_run_step(run, clock_step)
    trajectory.extend_to(target_step + 1)
    if trajectory.last_step <= target_step:
        return pacing.to_clock_step(run, trajectory.last_step)
    diagnosis = run.get_diagnosis(target_step)
    if diagnosis.verdict is Verdict.CONVERGED:
        return pacing.to_clock_step(run, int(diagnosis.steps or 0))
    return math.inf
