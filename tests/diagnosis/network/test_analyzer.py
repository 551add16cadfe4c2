import numpy as np
import pytest

from gdtui.config.resolution import resolve_experiment
from gdtui.diagnosis.network.unit_statistics import compute_unit_statistics
from gdtui.simulation.simulation import Simulation


@pytest.fixture
def run_network(run_json):
    return lambda arguments: run_json(arguments)["runs"][0]


@pytest.mark.parametrize(
    "arguments", ["xor", "circles", "spiral", "circles --batch-size 10", "circles --activation relu"]
)
def test_preset_learns_with_no_cause(run_network, arguments):
    run = run_network(f"--preset {arguments}")
    assert (run["verdict"], run["causes"], run["cure"]) == ("converged", [], None)
    assert run["accuracy"] >= 0.97


@pytest.mark.parametrize(
    ("arguments", "expected_causes", "expected_evidence"),
    [
        ("--init zeros", ["symmetric-init"], "the 4 units in layer 1 start equal"),
        ("--activation linear", ["linear-activation"], "switch to tanh"),
        ("--hidden 1", ["too-few-units"], "with 1 hidden unit"),
        ("--init 50", ["saturated-units"], "are saturated"),
        ("--activation relu --lr 50", ["exploding-gradient", "dead-units"], "off for every row"),
        ("--activation sigmoid --hidden 4,4,4,4,4,4,4,4", ["vanishing-gradient"], "times smaller in layer 1"),
        ("--lr 0.0001", [], "at rate 0.0001"),
    ],
)
def test_cause_is_named_and_its_cure_learns(run_network, arguments, expected_causes, expected_evidence):
    run = run_network(f"--preset circles {arguments} --steps 100")
    assert (run["causes"], run["steps_to_go"]) == (expected_causes, None)
    assert expected_evidence in run["advice"]
    cured_run = run_network(run["cure"]["command"].removeprefix("gdtui run "))
    assert cured_run["causes"] == []
    assert cured_run["accuracy"] >= 0.97


def test_large_inputs_are_scaled_unless_a_rate_is_given(run_network, write_table):
    x = np.linspace(1_000, 5_000, 40)
    arguments = f"{write_table(x, np.cos(x / 1_000))} --hidden 4"
    assert run_network(arguments)["loss"] < 0.02
    run = run_network(f"{arguments} --lr 0.05")
    assert run["causes"][0] == "unscaled-inputs"
    assert run["cure"]["standardize"]


@pytest.mark.parametrize("options", ["", "--optimizer adam", "--optimizer momentum --sum --batch-size 8"])
def test_default_rate_suits_large_targets(run_network, write_table, options):
    x = np.linspace(-2, 2, 40)
    y = 300_000 + 100_000 * x
    run = run_network(f"{write_table(x, y)} --hidden 8 --activation relu {options}")
    assert run["loss"] < 0.05 * y.var() * (40 if "--sum" in options else 1)


def test_noise_does_not_count_as_too_few_units(run_network, write_table):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    assert run_network(f"{write_table(x, x + noise)} --hidden 1 --steps 50")["causes"] == []


def test_diagnosis_does_not_depend_on_the_steps_visited():
    experiment = resolve_experiment({"preset": "xor"})
    stepped_run, jumped_run = Simulation(experiment).run, Simulation(experiment).run
    verdicts = []
    for step in range(0, 3_001, 20):
        stepped_run.seek(step)
        verdicts.append(stepped_run.diagnosis.verdict)
    jumped_run.seek(3_000)
    assert jumped_run.diagnosis.steps == stepped_run.diagnosis.steps
    assert verdicts == sorted(verdicts, key=["descending", "converged"].index)
    assert verdicts[-1] == "converged"


def test_dead_unit_is_off_for_every_row():
    network = resolve_experiment({"preset": "xor", "hidden": (2,), "activation": "relu"}).network
    parameters = [1, 0, -2, 1, 0, -1.4, 1, 1, 0]  # x1 is at most 1.5
    assert compute_unit_statistics(network, parameters).layers[0].is_dead.tolist() == [True, False]


def test_rate_raised_after_learning_is_diagnosed_before_the_next_step():
    simulation = Simulation(resolve_experiment({"preset": "circles", "activation": "relu"}))
    simulation.seek(300)
    simulation.set_learning_rate(500.0)
    assert simulation.run.diagnosis.causes == ("exploding-gradient",)
    simulation.seek(100)
    assert simulation.run.diagnosis.causes == ()
