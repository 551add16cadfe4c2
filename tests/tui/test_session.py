"""A diagnosis that exceeds the timeout of a frame continues in later frames, and does not block input."""

import pytest

from tests.harness import AppDriver


def create_app_with_zero_timeout(arguments):
    driver = AppDriver(arguments)
    driver.simulation.restart()  # discards the diagnosis that was computed during start-up
    driver.simulation.timeout.reset_timeout(0)
    return driver


def run_until_idle(driver):
    """Run one chunk per frame until the session is idle, and return the number of frames."""
    frame_count = 0
    while driver.session.get_wait_seconds(0) is not None:
        driver.simulation.timeout.reset_timeout(1e-9)
        driver.session.run_due_work(0)
        driver.get_text()
        frame_count += 1
    return frame_count


def test_deferred_verdict_equals_the_immediate_one():
    driver = create_app_with_zero_timeout("--preset hills --optimizer adam").press_keys("nn")
    assert "step 2" in driver.get_text()
    assert "Looking ahead…" in driver.get_text()
    assert run_until_idle(driver) > 5
    assert driver.get_text() == AppDriver("--preset hills --optimizer adam").press_keys("nn").get_text()


def test_pending_fix_is_applied_when_the_search_ends():
    driver = create_app_with_zero_timeout("--preset rosenbrock --lr 0.1").press_keys("na")
    assert "Looking for a cure" in driver.get_text()
    run_until_idle(driver)
    assert (driver.simulation.step, driver.simulation.run.diagnosis.is_successful) == (0, True)


def test_key_press_cancels_the_pending_fix():
    driver = create_app_with_zero_timeout("--preset rosenbrock --lr 0.1").press_keys("an")
    driver.get_text()
    run_until_idle(driver)
    assert (driver.simulation.step, driver.simulation.run.trainer.learning_rate) == (1, 0.1)


@pytest.mark.parametrize("load_keys", ["p curve enter", "o data.csv enter escape"])
@pytest.mark.parametrize(
    ("view_keys", "option", "value"),
    [
        (": pair enter w2,b enter", "parameter_pair", (1, 2)),
        (": plot space against enter bedrooms enter", "x_input_index", 1),
        ("v", "slice_index", 1),
    ],
)
def test_plot_choice_does_not_carry_over_to_the_next_dataset(write_table, load_keys, view_keys, option, value):
    write_table([1, 2, 4], [3, 5, 8])
    driver = AppDriver("--preset features")
    default_view = driver.session.view
    assert getattr(driver.press_keys(view_keys).session.view, option) == value
    driver.press_keys(load_keys)
    assert driver.simulation.initial_experiment.source.name != "features"
    assert driver.session.view == default_view
