"""The row order of mini-batches, on the default data set of 100 rows."""

import numpy as np

from gdtui.engine.sampler import ROWS_PER_SHUFFLE
from tests.harness import create_simulation

ROW_COUNT, BATCHES_PER_EPOCH = 100, 4
EPOCHS_PER_SHUFFLE = ROWS_PER_SHUFFLE // ROW_COUNT


def create_trainer(flags=""):
    return create_simulation(f"--batch-size 30 {flags}").run.trainer


def get_epoch_rows(sampler, epoch):
    steps = range(BATCHES_PER_EPOCH * epoch, BATCHES_PER_EPOCH * (epoch + 1))
    return tuple(np.concatenate([sampler.get_row_indices(step) for step in steps]).tolist())


def test_each_epoch_is_a_new_permutation_of_the_rows():
    sampler = create_trainer().sampler
    row_orders = [get_epoch_rows(sampler, epoch) for epoch in (0, 1, EPOCHS_PER_SHUFFLE - 1, EPOCHS_PER_SHUFFLE)]
    assert all(sorted(row_order) == list(range(ROW_COUNT)) for row_order in row_orders)
    assert len(set(row_orders)) == len(row_orders)


def test_seed_changes_the_first_batch():
    default_rows, seeded_rows = (create_trainer(flags).sampler.get_row_indices(0) for flags in ("", "--seed 1"))
    assert seeded_rows.tolist() != default_rows.tolist()


def test_iteration_matches_random_access_across_a_shuffle_boundary():
    trainer = create_trainer()
    sampler, objective = trainer.sampler, trainer.objective
    first_step = EPOCHS_PER_SHUFFLE * BATCHES_PER_EPOCH - 10
    expected = [sampler.get_batch(objective, step) for step in range(first_step, first_step + 20)]
    assert list(sampler.iterate_batches(objective, first_step, 20)) == expected
