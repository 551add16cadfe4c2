"""Moving the start, and undoing the move."""

import pytest

from tests.harness import AppDriver


@pytest.mark.parametrize("move_keys", ["m right up m", "m t 2,3 enter", ": mirror enter", None])
def test_escape_restores_the_run_after_a_move(move_keys):
    driver = AppDriver().press_keys("nnn")
    previous_run = driver.simulation.run
    if move_keys:
        driver.press_keys(move_keys)
    else:
        assert "The start is now w = " in driver.click(40, 28).click(45, 28).get_text()
    assert driver.simulation.step == 0
    assert (driver.press_keys("escape").simulation.run, driver.simulation.step) == (previous_run, 3)


def test_escape_keeps_a_confirmed_move():
    assert AppDriver().press_keys("m right enter escape").simulation.initial_experiment.config.start != (0, 0)


def test_arrow_keys_move_the_sliced_weight_and_the_bias():
    driver = AppDriver("--preset features --no-standardize").press_keys("v m right up")
    start = zip(driver.simulation.objective.parameter_names, driver.simulation.run.start, strict=True)
    assert [name for name, value in start if value] == ["w2", "b"]
