"""Seeded mini-batches. A step's rows depend only on the seed and the step, so a rewind replays exactly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Batch, Indices

ROWS_PER_SHUFFLE = 1 << 16  # small data is shuffled for many epochs in one call
BATCH_MICROSECONDS, ROW_MICROSECONDS = 0.3, 0.03  # to summarize a batch; to shuffle and read one row


@dataclass(frozen=True)
class BatchSampler:
    row_count: int
    batch_size: int
    seed: int

    @property
    def batches_per_epoch(self) -> int:
        """The last batch of an epoch holds the remaining rows."""
        return math.ceil(self.row_count / self.batch_size)

    @property
    def has_short_last_batch(self) -> bool:
        """True if each epoch ends in a batch of under half the size, which is far noisier than the others."""
        return 0 < self.row_count % self.batch_size < self.batch_size / 2

    @property
    def step_microseconds(self) -> float:
        return BATCH_MICROSECONDS + ROW_MICROSECONDS * self.batch_size

    def get_row_indices(self, step: int) -> Indices:
        """Return the rows of the update from `step` to `step + 1`."""
        return self._slice_shuffle(step, 1)[0]

    def get_batch(self, objective: Objective, step: int) -> Batch:
        return _get_cached_batch(self, objective, step)

    def iterate_batches(self, objective: Objective, first_step: int, count: int) -> Iterator[Batch]:
        """Yield `count` batches from `first_step` on, for `objective.compute_batch_gradient`."""
        assert objective.data
        step = first_step
        while step < first_step + count:
            row_indices, boundaries = self._slice_shuffle(step, first_step + count - step)
            yield from objective.data.summarize_batches(row_indices, boundaries)
            step += len(boundaries) - 1

    def _slice_shuffle(self, step: int, max_count: int) -> tuple[Indices, Indices]:
        """Return the rows of up to `max_count` batches from one shuffle, and the batches' boundaries in them."""
        epoch_count = max(1, ROWS_PER_SHUFFLE // self.row_count)
        steps_per_shuffle = epoch_count * self.batches_per_epoch
        shuffle_index, first_batch = divmod(step, steps_per_shuffle)
        end_batch = min(first_batch + max_count, steps_per_shuffle)
        epochs, batch_indices = np.divmod(np.arange(first_batch, end_batch + 1), self.batches_per_epoch)
        boundaries = epochs * self.row_count + batch_indices * self.batch_size
        row_order = _shuffle_rows(self.row_count, epoch_count, self.seed, shuffle_index)
        return row_order[boundaries[0] : boundaries[-1]], boundaries - boundaries[0]


@lru_cache(maxsize=3)
def _shuffle_rows(row_count: int, epoch_count: int, seed: int, shuffle_index: int) -> Indices:
    row_order = np.tile(np.arange(row_count), (epoch_count, 1))
    return np.random.default_rng([seed, shuffle_index]).permuted(row_order, axis=1, out=row_order).ravel()


@lru_cache(maxsize=2)  # several parts of one frame request it
def _get_cached_batch(sampler: BatchSampler, objective: Objective, step: int) -> Batch:
    return next(sampler.iterate_batches(objective, step, 1))
