"""--split and --epochs."""

import numpy as np
import pytest
from sklearn.model_selection import train_test_split

import gdtui
from gdtui.config.command import format_arguments
from gdtui.models.preprocessing import select_holdout_rows
from tests.harness import AppDriver, create_experiment


@pytest.mark.parametrize("seed", [0, 42, 2**32 - 1])
@pytest.mark.parametrize(("row_count", "fraction"), [(150, 0.25), (100, 0.07), (11, 0.2), (1_000, 1 / 3)])
def test_sklearn_split_takes_the_rows_of_train_test_split(row_count, fraction, seed):
    _, expected = train_test_split(range(row_count), test_size=fraction, random_state=seed)
    assert np.flatnonzero(select_holdout_rows(row_count, fraction, seed, "sklearn")).tolist() == sorted(expected)


def test_last_split_holds_out_the_end_and_is_printed(write_table):
    experiment = create_experiment(f"{write_table(range(10), range(10, 20))} --holdout 0.3 --split last")
    assert experiment.model.validation_model.training_data.targets.tolist() == [17, 18, 19]
    assert "--split last" in " ".join(format_arguments(experiment))


@pytest.mark.parametrize(
    ("flags", "expected_counts"),
    [("", [3]), ("--batch-size 30 --holdout 0.1", [9]), ("--race batch-size=7,50,all", [45, 6, 3])],
)
def test_each_run_makes_its_own_batches_in_an_epoch(run_json, flags, expected_counts):
    assert [run["steps"] for run in run_json(f"--epochs 3 {flags}")["runs"]] == expected_counts


def test_api_and_step_prompt_accept_epochs():
    assert gdtui.fit(preset="line", batch_size=30, epochs=2).runs[0].steps == 8
    assert AppDriver("--batch-size 30").press_keys("g 5 space epochs enter").simulation.step == 20


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--split last", "--split does nothing without --holdout"),
        ("--holdout 0.2 --split last --seed 1", "--seed does nothing with --split last"),
        ("--holdout 0.2 --split sklearn --seed 4294967296", "a seed up to 4294967295"),
        ("data.csv --holdout 0.3 --split last", 'every row of class "c" is held out'),
        ("--epochs 1 --steps 1", "only one of --steps and --epochs"),
        ("--epochs 10001 --batch-size 1", "10,001 epochs are 1,000,100 steps; the maximum is 1,000,000"),
        ("--preset parabola --epochs 1", "--epochs needs data"),
    ],
)
def test_invalid_settings_are_rejected(run_gdtui, write_table, flags, expected_message):
    write_table(range(6), "ababcc")
    exit_code, _, stderr = run_gdtui(f"run {flags}")
    assert exit_code == 2 and expected_message in stderr
