"""Configuring a network from the menus, and the modes and exports under one."""

import shlex

import pytest

from gdtui.config.presets import PRESETS
from gdtui.tui.modes import sweep
from tests.harness import AppDriver, create_experiment


def get_item_names(driver):
    return {item.name for item in driver.session.dialog.items}


def get_copied_experiment(driver):
    driver.press_keys("x copy enter escape")
    return create_experiment(shlex.join(shlex.split(driver.clipboard)[1:]))


def test_menus_add_configure_and_remove_layers():
    driver = AppDriver("--preset classes").press_keys("c")
    assert not {"Activation…", "Init…", "Delta…", "Split…"} & get_item_names(driver)
    assert "first add Hidden layers" in driver.press_keys("escape : activation enter").get_text()
    driver.press_keys("b network enter down enter c activation enter relu enter")
    driver.press_keys("m right enter c init enter number enter 0.5 enter")  # it replaces the moved start
    expected = create_experiment("--preset classes --hidden 4,2 --activation relu --init 0.5")
    assert driver.simulation.run.start == expected.initial_parameters
    driver.press_keys("vvv 6 b network enter back enter")
    assert (driver.simulation.run.start, driver.session.view.slice_index) == ((0, 0, 0), 0)
    assert driver.session.zoomed_pane is None


def test_loss_change_resizes_the_start_and_chooses_a_rate():
    driver = AppDriver("--preset three-classes --lr 1e-9").press_keys(": mse enter")
    assert len(driver.simulation.run.start) == 3
    assert driver.simulation.run.trainer.learning_rate > 1e-6


@pytest.mark.parametrize("flags", ["", "--holdout 0.2 --standardize"])
def test_random_start_keeps_the_rows_and_is_reproduced_by_the_command(flags):
    driver = AppDriver(f"--preset xor {flags}")
    start, targets = driver.simulation.run.start, driver.simulation.objective.training_data.targets
    driver.press_keys("m r enter")
    assert driver.simulation.run.start != start
    assert list(driver.simulation.objective.training_data.targets) == list(targets)
    assert get_copied_experiment(driver).initial_parameters == driver.simulation.run.start


@pytest.mark.parametrize("race", ["hidden=none,4", "init=zeros,he"])
def test_random_start_skips_a_raced_run_with_no_random_weights(race):
    driver = AppDriver(f"--preset xor --lr 0.5 --race {race}")
    start = driver.simulation.runs[1].start
    first_run, second_run = driver.press_keys("B m r").simulation.runs
    assert not any(first_run.start) and second_run.start != start


def test_move_mode_changes_the_selected_weight_and_its_bias():
    driver = AppDriver("--preset xor")
    driver.session.update_view(slice_index=4)
    start = driver.simulation.run.start
    driver.press_keys("m up t 7 enter")
    moved = driver.simulation.run.start
    assert ([index for index in range(len(start)) if moved[index] != start[index]], moved[4]) == ([4, 5], 7)
    assert "no known minimum" in driver.press_keys("m m").get_text()
    assert "with the biases held" in driver.press_keys("escape h x copy enter").get_unwrapped_text()


def test_costly_sweep_is_refused(monkeypatch):
    monkeypatch.setattr(sweep, "MAX_NETWORK_SWEEP_US", 1)
    driver = AppDriver("--preset xor").press_keys("w")
    assert "would take minutes" in driver.get_text() and driver.session.mode is None


def test_presets_and_footer_fit_in_24_rows():
    text = AppDriver(size=(80, 24)).press_keys("p").get_text()
    assert all(f" {name} " in text for name in PRESETS) and "Esc Close" in text


def test_race_of_models_names_the_run_whose_best_loss_is_shown():
    assert "(A's best 0.69" in AppDriver("--preset xor --race hidden=none,4").press_keys("2").get_text()
