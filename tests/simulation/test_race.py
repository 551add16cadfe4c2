"""--race: each run is its single command's run, and stays its own through reports, edits and panes."""

import csv
import io
import shlex

import numpy as np
import pytest

import gdtui
from gdtui.config.command import format_arguments
from gdtui.lessons.loader import load_lesson
from gdtui.plots.description import Curve
from gdtui.plots.layout import create_pane
from gdtui.plots.panes.base import ViewOptions, get_drawn_runs
from tests.harness import AppDriver, create_simulation

X = np.linspace(1, 4, 12)
Y = np.sin(2 * X) + X
RACES = [
    ("", "batch-size", "1,7,all"),
    ("", "l2", "0,5"),
    ("data.csv", "l2", "0,5"),
    ("data.csv", "degree", "1,3"),
    ("data.csv --no-standardize", "degree", "1,2"),
    ("--preset curve", "l1", "0,0.5"),
    ("--preset curve", "seed", "1,2"),
    ("--preset ravine --start random", "seed", "1,2"),
    ("--preset ravine --optimizer momentum", "beta", "0.5,0.9"),
    ("--preset parabola", "decay", "0,1"),
    ("--loss huber", "delta", "0.5,2"),
    ("--preset xor --lr 0.1", "activation", "tanh,relu"),
    ("--preset xor --lr 0.1", "init", "zeros,0.5"),
    ("--preset xor --lr 0.1", "hidden", "none,3-2"),
    ("", "lr", "0.01,0.001"),
    ("", "optimizer", "gd,adam"),
]


def describe_runs(simulation):
    """Return each run's rate, scaling, start and parameters after 5 of its own steps."""
    for run in simulation.runs:
        run.seek(5)
    return [
        (run.trainer.learning_rate, run.objective.standardizer.is_active, run.start, run.parameters)
        for run in simulation.runs
    ]


def copy_by_command(simulation):
    return create_simulation(shlex.join(format_arguments(simulation.experiment)))


def get_curves(simulation, pane_name):
    figure = create_pane(pane_name).describe(simulation, ViewOptions(use_log_axis=False), 80, 24)
    return {layer.label: layer for layer in figure.plot.layers if isinstance(layer, Curve)}


@pytest.mark.parametrize(("arguments", "key", "values"), RACES)
def test_each_run_is_that_of_its_single_command(write_table, arguments, key, values):
    write_table(X, Y)
    race = create_simulation(f"{arguments} --race {key}={values}")
    expected = [describe_runs(create_simulation(f"{arguments} --{key} {value}"))[0] for value in values.split(",")]
    assert describe_runs(race) == expected
    assert describe_runs(copy_by_command(race)) == expected


def test_json_runs_stop_where_single_commands_do_and_match_ridge(run_json, write_table):
    write_table(X, Y)
    report = run_json("data.csv --race l2=0,5")
    assert report["race"] == "l2"
    for run, strength in zip(report["runs"], (0, 5), strict=True):
        single = run_json(f"data.csv --l2 {strength}")
        assert run == single["runs"][0] | {"race_value": strength} | {
            name: single[name] for name in ("features", "parameters", "standardized", "optimum")
        }
        assert run["optimum"]["w"] == pytest.approx((X - X.mean()) @ Y / (np.sum((X - X.mean()) ** 2) + strength))
        assert run["data_loss"] == pytest.approx(np.mean((run["w"] * X + run["b"] - Y) ** 2))
        assert run["loss"] == pytest.approx(run["data_loss"] + strength * run["w"] ** 2 / len(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--race l2", "not SETTING=A,B,C"),
        ("--race depth=1,2", "'depth' is not a setting: choose from batch-size, l2"),
        ("--race loss=mse,mae", "'loss' cannot be raced"),
        ("--race l2=1", "from 2 to 6 values, as in l2=0,1,10, not 1"),
        ("--race l2=1,2,3,4,5,6,7", "not 7"),
        ("--race l2=1,1.0", "the value 1 twice"),
        ("--race l2=0,05,1", "ambiguous"),
        ("--race degree=1,2.5", "degree must be a whole number"),
        ("--race beta=0.5,0.9", "beta does nothing with gd"),
        ("--race seed=1,2", "seed does nothing"),
        ("--preset xor --hidden 1 --start 1,1,1,1,1 --race init=he,zeros", "init does nothing once --start"),
        ("--preset xor --hidden 1 --start 1,1,1,1,1 --race seed=1,2", "seed does nothing"),
        ("--race l2=0,1 --l2 0", "--l2 conflicts"),
        ("--race l2=0,1 --lr 0.1,0.2", "--lr has a list too"),
        ("--race l2=0,1 --optimizer gd,adam", "--optimizer has a list too"),
        ("--race l2=0,1 --preset rates", "give one --lr"),
        ("--race l2=0,1 --preset ravine", "with l2=0, --l2 needs data"),
        ("--race degree=1,3 --start 1,1", "with degree=3, --start"),
    ],
)
def test_invalid_race_is_refused(run_gdtui, arguments, message):
    exit_code, _, errors = run_gdtui(f"run {arguments}")
    assert exit_code == 2
    assert message in errors


def test_csv_has_the_parameters_of_every_degree(run_gdtui):
    _, output, _ = run_gdtui("run --preset curve --race degree=1,2 --steps 1 --format csv")
    rows = list(csv.DictReader(io.StringIO(output), strict=True))
    assert [(row["run"], row["degree"], bool(row["w1"]), bool(row["w2"])) for row in rows[1::2]] == [
        ("A", "1", True, False),
        ("B", "2", True, True),
    ]
    assert float(rows[1]["b"]) == pytest.approx(-float(rows[0]["lr"]) * float(rows[0]["slope_b"]))


def test_table_ends_with_losses_without_penalties(run_gdtui, run_json):
    arguments = "--preset curve --race l2=0,1 --steps 20"
    lines, run = run_gdtui(f"run {arguments}")[1].splitlines(), run_json(arguments)["runs"][1]
    assert lines[0].endswith("race of l2")
    assert "loss without penalty  held-out loss" in lines[-3]
    assert list(map(float, lines[-1].split()[4:6])) == pytest.approx([run["data_loss"], run["holdout_loss"]])


def test_api_and_lessons_take_text_or_a_mapping(tmp_path):
    expected = gdtui.fit(X, Y, race="batch-size=4,all", steps=3).to_dict()
    assert gdtui.fit(X, Y, race={"batch_size": [4, None]}, steps=3).to_dict() == expected
    assert [run["race_value"] for run in expected["runs"]] == [4, "all"]
    with pytest.raises(ValueError, match=r"race=.*1 setting, not 2"):
        gdtui.fit(X, Y, race={"l2": [0, 1], "l1": [0, 1]})
    for value in ('"l2=0,1"', "{ l2 = [0, 1] }"):
        path = tmp_path / "race.toml"
        path.write_text(f'version = 2\ntitle = "Race"\n[[page]]\ntext = "Race."\nsetup = {{ race = {value} }}\n')
        assert [run.config.l2 for run in load_lesson(str(path)).pages[0].experiment.run_experiments] == [0, 1]


def test_batch_sizes_advance_by_epoch_and_keys_step_the_selected_run():
    driver = AppDriver("--race batch-size=1,30,all", (80, 24))
    simulation = driver.simulation
    for keys, expected_steps in (("g 250 enter", [250, 10, 2]), ("C n", [300, 12, 3]), ("B left", [275, 11, 2])):
        driver.press_keys(keys).advance_time()
        assert [run.step for run in simulation.runs] == expected_steps
    assert driver.get_text().startswith(" step 11 ")
    assert get_curves(simulation, "loss")["B: batch-size=30"].x[-1] == 2.75


def test_clock_continues_after_the_smallest_batch_overflows():
    simulation = create_simulation("--race batch-size=1,all --lr 0.02")
    simulation.set_learning_rate(1e6)
    for _ in range(20):
        assert simulation.advance(10)
    assert simulation.runs[0].termination_reason
    assert simulation.runs[1].step == 2


def test_panes_draw_each_run_through_its_own_model(write_table):
    write_table(X, Y)
    simulation = create_simulation("data.csv --race degree=1,3 --l2 2")
    simulation.seek(30)
    *weights, bias = simulation.runs[1].original_parameters
    coefficients, curve = [*weights[::-1], bias], get_curves(simulation, "fit")["B"]
    assert curve.y == pytest.approx(np.polyval(coefficients, curve.x))
    expected_loss = np.mean((np.polyval(coefficients, X) - Y) ** 2)
    assert get_curves(simulation, "loss")["B: degree=3"].y[-1] == pytest.approx(expected_loss)
    assert get_drawn_runs(simulation) == simulation.runs[:1]
    assert len(get_drawn_runs(create_simulation("--race batch-size=5,all"))) == 2


def test_cure_and_rate_change_only_the_selected_run():
    driver = AppDriver("--race degree=1,2 --lr 0.01", (80, 24))
    simulation = driver.simulation
    first, second = describe_runs(simulation)
    driver.press_keys("B a").advance_time()
    assert describe_runs(simulation)[0] == first
    assert simulation.run.trainer.learning_rate != second[0]
    assert simulation.run.diagnosis.is_successful
    assert describe_runs(copy_by_command(simulation)) == describe_runs(simulation)[1:]
    assert "The runs now differ" in driver.press_keys(": command enter").get_text()


def test_edits_apply_to_every_run_and_can_be_undone():
    simulation = create_simulation("--preset curve --race degree=1,3")
    simulation.toggle_hold_b()
    snapshot, original = simulation.create_snapshot(), describe_runs(simulation)
    assert [run.trainer.frozen_indices for run in simulation.runs] == [{1}, {3}]
    simulation.toggle_scaling()
    assert describe_runs(simulation) == describe_runs(
        create_simulation("--preset curve --race degree=1,3 --hold-b --standardize")
    )
    simulation.set_start((1.0, 2.0))
    assert [simulation.get_experiment(run).config.start for run in simulation.runs] == [(1, 2), (0, 0, 0, 0)]
    simulation.restore_snapshot(snapshot)
    simulation.restart()
    assert describe_runs(simulation) == original


def test_menu_starts_extends_and_ends_a_race():
    driver = AppDriver("--preset curve", (80, 24))
    simulation = driver.simulation
    driver.press_keys("k setting enter l2 enter ctrl+u 0,1 enter k value enter 10 enter")
    assert describe_runs(simulation) == describe_runs(create_simulation("--preset curve --race l2=0,1,10"))
    assert "loss without penalty" in driver.get_text()
    driver.press_keys("A k remove enter k remove enter")
    assert describe_runs(simulation) == describe_runs(create_simulation("--preset curve --l2 10"))
    assert not simulation.initial_experiment.raced_name


def test_command_of_one_raced_run_keeps_its_automatic_rate():
    simulation = create_simulation("--preset curve --race degree=3,5")
    simulation.set_start((1.0, 0.0, 0.0, 0.0))
    assert describe_runs(copy_by_command(simulation)) == describe_runs(simulation)[:1]


@pytest.mark.parametrize("race", ["hidden=3,none", "init=he,zeros"])
def test_new_initial_weights_skip_a_run_that_has_no_random_ones(race):
    driver = AppDriver(f"--preset xor --lr 0.1 --race {race}", (80, 24))
    starts = [run.start for run in driver.simulation.runs]
    driver.press_keys("m r")
    assert [run.start == start for run, start in zip(driver.simulation.runs, starts, strict=True)] == [False, True]
