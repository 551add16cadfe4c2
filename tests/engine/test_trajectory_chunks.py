import pytest

from gdtui.engine.tasks import CHUNK_BUDGET_US
from gdtui.engine.trajectory import extend_in_chunks
from tests.harness import create_simulation


def test_copy_of_a_step_range_keeps_absolute_step_numbers():
    run = create_simulation().run
    run.seek(30)
    copy = run.trajectory.copy(10, 30, run.trainer)
    assert (copy.get_loss(17), copy.get_state(17)) == (run.trajectory.get_loss(17), run.trajectory.get_state(17))


def test_chunk_costs_are_within_budget_and_sum_to_the_total():
    run = create_simulation().run
    run.seek(1000)
    step_count = 30_000 - run.trajectory.last_step
    costs_us = list(extend_in_chunks(run.trajectory, 30_000))
    assert max(costs_us) <= CHUNK_BUDGET_US
    assert sum(costs_us) == pytest.approx(step_count * run.trainer.step_microseconds)
