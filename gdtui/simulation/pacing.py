"""The clock of a race of batch sizes, in which every run has seen the same number of rows after each epoch."""

from collections.abc import Sequence

from gdtui.simulation.run_view import ParameterRunView, RunView


def count_steps_per_epoch(run: RunView) -> int:
    trainer = run.trainer if isinstance(run, ParameterRunView) else None
    return trainer.sampler.batches_per_epoch if trainer and trainer.sampler else 1


class Pacing:
    """Converts between a run's steps and the clock, which counts the steps of the run with the smallest batch."""

    def __init__(self, runs: Sequence[RunView]) -> None:
        step_counts = set(map(count_steps_per_epoch, runs))
        self.is_by_epoch = len(step_counts) > 1  # otherwise the clock is every run's step
        self.clock_steps_per_epoch = max(step_counts, default=1)

    def get_steps_per_unit(self, run: RunView) -> int:
        """Return the steps of `run` in the unit by which the runs are compared: an epoch, or else a step."""
        return count_steps_per_epoch(run) if self.is_by_epoch else 1

    def to_run_step(self, run: RunView, clock_step: int) -> int:
        """Return the last step that `run` has completed at `clock_step`."""
        return clock_step * count_steps_per_epoch(run) // self.clock_steps_per_epoch if self.is_by_epoch else clock_step

    def to_clock_step(self, run: RunView, run_step: int) -> int:
        """Return the clock step at which `run` completes `run_step`."""
        if not self.is_by_epoch:
            return run_step
        return -(-run_step * self.clock_steps_per_epoch // count_steps_per_epoch(run))
