"""Trains a network apart from the displayed run, and records how well it fits at checkpoints."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gdtui.engine.tasks import CHUNK_BUDGET_US, Computation
from gdtui.engine.trainer import Trainer, TrainingState
from gdtui.engine.vectors import Array
from gdtui.models.network.model import Network

MAX_TRIAL_ROWS = 1_000
MIN_CHECKPOINT_INTERVAL, MAX_CHECKPOINT_INTERVAL = 1, 100
MIN_TRIAL_STEPS = 16  # a run that starts from a good fit may still lose it
AVERAGED_STEPS = 2  # at a checkpoint, so that one phase of an oscillation does not decide
MAX_ACCURATE_RELATIVE_LOSS = 0.5  # above this, a high accuracy may only reflect a rare class


class Checkpoint(NamedTuple):
    step: int
    parameters: Array
    relative_loss: float  # without the penalty, as a fraction of the best constant's loss
    accuracy: float | None


class FitCriterion(NamedTuple):
    """A network has learned its data if it meets either bound."""

    max_relative_loss: float
    min_accuracy: float

    def is_met(self, checkpoint: Checkpoint) -> bool:
        is_accurate = (checkpoint.accuracy or 0) >= self.min_accuracy
        max_loss = max(self.max_relative_loss, MAX_ACCURATE_RELATIVE_LOSS if is_accurate else 0)
        return checkpoint.relative_loss <= max_loss


def get_network(trainer: Trainer) -> Network:
    assert isinstance(trainer.objective, Network)
    return trainer.objective


def get_loss_scale(network: Network) -> float:
    """Return the best constant's loss, or a positive substitute if the targets are constant."""
    return network.constant_loss or network.value_scale * (float(network.training_data.means[-1]) ** 2 or 1.0)


def create_sample_network(network: Network, max_row_count: int) -> Network:
    """Return `network` on a fixed sample of its rows, with the penalty in the same proportion."""
    if network.row_count <= max_row_count:
        return network
    spec = network.spec.scale_penalties(max_row_count / network.row_count)
    return network.create_similar(network.training_data.sample_rows(max_row_count), spec, network.standardizer)


def create_sample_trainer(trainer: Trainer, max_row_count: int) -> Trainer:
    """Return a trainer whose steps are like those of `trainer`, and read at most `max_row_count` rows."""
    step_row_count = trainer.sampler.batch_size if trainer.sampler else get_network(trainer).row_count
    if step_row_count <= max_row_count:
        return trainer
    sample = create_sample_network(get_network(trainer), max_row_count)
    factor = step_row_count / max_row_count if sample.is_summed and not trainer.optimizer.is_adaptive else 1
    return replace(trainer, objective=sample, learning_rate=trainer.learning_rate * factor, sampler=None)


class Trial:
    """With at most MAX_TRIAL_ROWS rows in a step, its states are exactly those of `trainer`."""

    def __init__(self, trainer: Trainer, state: TrainingState) -> None:
        self._trainer, self._state = create_sample_trainer(trainer, MAX_TRIAL_ROWS), state
        self.network = create_sample_network(get_network(self._trainer), MAX_TRIAL_ROWS)
        self.checkpoints = [self._create_checkpoint(np.array([state.parameters]))]
        self.has_overflowed = self.is_stationary = False

    @property
    def step_count(self) -> int:
        return self.checkpoints[-1].step - self.checkpoints[0].step

    def has_met(self, criterion: FitCriterion) -> bool:
        return not self.has_overflowed and all(map(criterion.is_met, self.checkpoints[-2:]))

    def run_until(self, criterion: FitCriterion | None, max_steps: int, budget_us: float) -> Computation[None]:
        """Train until `criterion` is met, or the whole trial has used `max_steps` or `budget_us`."""
        max_steps = min(max_steps, self._trainer.count_steps_within(budget_us))
        while self.step_count < max_steps and not (self.has_overflowed or self.is_stationary):
            if criterion and self.step_count >= MIN_TRIAL_STEPS and self.has_met(criterion):
                return
            interval = min(max(self.step_count // 4, MIN_CHECKPOINT_INTERVAL), MAX_CHECKPOINT_INTERVAL)
            yield from self._run_to_checkpoint(self._state.step + interval)

    def _run_to_checkpoint(self, step: int) -> Computation[None]:
        trainer, parameter_count = self._trainer, len(self._state.parameters)
        points = np.empty((0, parameter_count))
        while self._state.step < step:
            count = min(step - self._state.step, trainer.count_steps_within(CHUNK_BUDGET_US))
            with np.errstate(all="ignore"):
                rows = trainer.run_steps(self._state, count)
            self._state = TrainingState.from_row(self._state.step + count, rows[-1].tolist(), parameter_count)
            points = np.vstack((points, rows[-AVERAGED_STEPS:, :parameter_count]))[-AVERAGED_STEPS:]
            yield count * trainer.step_microseconds
        checkpoint = self._create_checkpoint(points)
        self.has_overflowed = not math.isfinite(checkpoint.relative_loss)
        if not self.has_overflowed:
            is_unchanged = bool((points == self.checkpoints[-1].parameters).all())
            self.is_stationary = is_unchanged and not trainer.sampler
            self.checkpoints.append(checkpoint)
        yield AVERAGED_STEPS * self.network.step_microseconds

    @np.errstate(all="ignore")
    def _create_checkpoint(self, points: Array) -> Checkpoint:
        network = self.network
        data_loss = float(np.mean(network.compute_loss(points) - network.compute_penalty(points)))
        accuracy = network.compute_accuracy(tuple(points[-1]))
        return Checkpoint(self._state.step, points[-1], data_loss / get_loss_scale(network), accuracy)
