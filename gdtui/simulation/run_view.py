"""The interfaces through which panes read runs, whether simulated or recorded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from gdtui.config.experiment import Experiment
from gdtui.diagnosis.verdict import Diagnosis
from gdtui.engine.objective import Objective
from gdtui.engine.quadratic import QuadraticModel
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Array, Indices, Parameters, to_parameters

RUN_LABELS = "ABCDEF"


class RunView(ABC):
    """The loss at each step from 0, and a cursor at `step`. The defaults of the optional members mean "unknown"."""

    step: int
    max_step: int  # the last step to draw
    revision = 0  # incremented whenever existing steps change, which invalidates caches
    name = symbol = ""  # if set, these replace the run's letter in a race
    has_consecutive_steps = True  # False if several updates may lie between two steps

    @property
    @abstractmethod
    def last_known_step(self) -> int:
        """The last step that can be read; at least `max_step`."""

    @abstractmethod
    def get_losses(self, first_step: int, last_step: int) -> Array:
        """Return the losses from `first_step` to `last_step`, inclusive."""

    def get_loss(self, step: int) -> float:
        return float(self.get_losses(step, step)[0])

    @property
    def loss(self) -> float:
        return self.get_loss(self.step)

    def precompute_steps(self, max_step_count: int) -> int:
        """Return the last readable step among the next `max_step_count`; `step` itself if none is available."""
        return min(self.step + max_step_count, self.last_known_step)

    @property
    def edit_steps(self) -> Sequence[int]:
        """The steps at which the hyperparameters were changed."""
        return ()

    @property
    def diagnosis(self) -> Diagnosis:
        """The diagnosis at the cursor. Its verdict is None if unknown."""
        return Diagnosis()

    @property
    def optimum(self) -> QuadraticModel | None:
        """The quadratic model at the minimum over the trainable parameters, if known."""
        return None


class ParameterRunView(RunView):
    """A run whose objective and parameters are known too. Parameters are on the optimizer's scale."""

    start: Parameters

    @property
    @abstractmethod
    def objective(self) -> Objective: ...

    @property
    @abstractmethod
    def parameters(self) -> Parameters: ...

    @property
    @abstractmethod
    def next_parameters(self) -> Parameters | None:
        """The result of the next update, which may be non-finite; None if unknown."""

    @abstractmethod
    def get_parameters_at(self, steps: Indices) -> Array:
        """Return a row of parameters for each of `steps`, which must be ascending."""

    @abstractmethod
    def get_parameters(self, first_step: int, last_step: int) -> Array:
        """Return a row of parameters for each step from `first_step` to `last_step`, inclusive."""

    def snap_to_checkpoints(self, steps: Indices) -> Indices:
        """Return `steps`, with each one that is expensive to read rounded down to a stored one."""
        return steps

    @property
    def original_parameters(self) -> Parameters:
        return to_parameters(self.objective.standardizer.to_original_scale(self.parameters))

    @property
    def has_next_step(self) -> bool:
        """True if the next step is known and finite."""
        return self.precompute_steps(1) > self.step

    @property
    def trainer(self) -> Trainer | None:
        """The hyperparameters of the next update, if known."""
        return None

    @property
    def trainable_indices(self) -> list[int]:
        trainer = self.trainer
        return trainer.trainable_indices if trainer else list(range(len(self.start)))

    @property
    def quadratic(self) -> QuadraticModel | None:
        """The closed form over the trainable parameters, if the objective is quadratic."""
        return self.objective.quadratic

    @property
    def optimum(self) -> QuadraticModel | None:
        return self.objective.optimum

    def compute_step_gradient(self) -> Sequence[float]:
        """Return the gradient at the cursor: over the next mini-batch if that is known, otherwise over all rows."""
        return self.objective.compute_slopes(self.parameters)


@dataclass(frozen=True, eq=False)
class PreviousLossCurve:
    """The downsampled losses of steps that a restart or a branch discarded."""

    steps: Array
    losses: Array


class RunSet[R: RunView](Protocol):
    """The runs that are drawn together. `run` is the one at `selected_index`."""

    @property
    def runs(self) -> Sequence[R]: ...

    @property
    def selected_index(self) -> int: ...

    @property
    def run(self) -> R: ...

    @property
    def previous_curves(self) -> Sequence[PreviousLossCurve]: ...

    @property
    def initial_experiment(self) -> Experiment | None: ...


class ParameterRunSet(RunSet[ParameterRunView], Protocol):
    """Runs with parameters. In a --race, each has its own experiment, and so can have its own objective."""

    @property
    def initial_experiment(self) -> Experiment:
        """The experiment of the selected run."""

    def get_experiment(self, run: RunView) -> Experiment:
        """Return the experiment of `run` at step 0."""
