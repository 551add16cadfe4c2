import pytest

from gdtui.simulation.sweep import LearningRateSweep
from tests.harness import create_simulation


@pytest.mark.parametrize("arguments", ["", "--lr 0.001", "--preset double-well", "--preset double-well --lr 0.004"])
def test_sweep_extends_beyond_the_stability_limit_or_the_learning_rate(arguments):
    run = create_simulation(arguments).run
    limit = run.diagnosis.stability_limit if run.quadratic else None
    lower_bound = limit * 1.5 if limit else run.trainer.learning_rate * 20
    assert LearningRateSweep(run.trainer, run.start, 10, limit).learning_rates[-1] > lower_bound


def test_sweep_extends_beyond_a_limit_just_above_a_power_of_ten():
    run = create_simulation().run
    assert LearningRateSweep(run.trainer, run.start, 10, 0.011).learning_rates[-1] > 0.02
