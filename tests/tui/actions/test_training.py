"""The race menu."""

from tests.harness import AppDriver


def test_added_rate_keeps_the_selected_optimizer():
    runs = AppDriver("--optimizer adam --lr 0.1").press_keys("k enter 0.3 enter").session.simulation.runs
    assert [(run.trainer.optimizer.name, run.trainer.learning_rate) for run in runs] == [("adam", 0.1), ("adam", 0.3)]
