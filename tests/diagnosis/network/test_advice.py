"""The verdict names the true fault of a network, and its sentence agrees with the run."""

import re

import numpy as np
import pytest

from gdtui.config.resolution import resolve_experiment
from gdtui.diagnosis.network import reference
from gdtui.engine.tasks import ResumableTask, Timeout


@pytest.fixture
def run_network(run_json):
    return lambda arguments: run_json(arguments)["runs"][0]


@pytest.fixture
def noisy_disc_table(write_table):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (2, 60))
    is_inside = np.hypot(*points) + rng.normal(0, 0.2, 60) < 0.8
    return f"{write_table(*points, is_inside * 1, header='a,b,y')} --x all --loss log"


def test_poor_start_is_not_too_few_units(run_network):
    run = run_network("--preset xor --hidden 2 --seed 2 --steps 300")
    assert run["causes"] == []
    assert "it will have 96% accuracy at step 5,057, while seed 3's start learns" in run["advice"]


def test_alternating_parameters_with_a_level_loss_are_zigzagging(run_network, noisy_disc_table):
    run = run_network(f"{noisy_disc_table} --hidden 3 --lr 2")
    assert run["verdict"] == "zigzagging"
    assert "each step reverses the last" in run["advice"]


def test_default_rate_is_lower_for_overlapping_classes(noisy_disc_table, run_gdtui):
    assert "gd, rate 0.2\n" in run_gdtui(f"run {noisy_disc_table} --hidden 3 --steps 0")[1]


@pytest.mark.parametrize(("reference_loss", "expected_max_loss"), [(0.75, 0.875), (0.9, 1.06)])
def test_noise_margin_leaves_half_of_a_significant_gain(monkeypatch, reference_loss, expected_max_loss):
    def cross_validate(*_):
        yield 0
        return reference_loss + np.tile([-1.0, 1.0], 50)  # a standard error of 0.1

    monkeypatch.setattr(reference, "_cross_validate", cross_validate)
    monkeypatch.setattr(reference, "_criteria_cache", {})
    task = ResumableTask(reference.compute_fit_criteria(resolve_experiment({"preset": "xor"}).network))
    assert Timeout().run_task(task).health.max_relative_loss == pytest.approx(expected_max_loss)


def test_forecast_step_is_never_in_the_past(run_network):
    arguments = "--preset xor --steps"
    learned_step = int(re.search(r"by about step (\d+)", run_network(f"{arguments} 0")["advice"])[1])
    assert "it has learned the data" in run_network(f"{arguments} {learned_step}")["advice"]


def test_strong_penalty_is_named(run_network):
    assert run_network("--preset xor --l2 100")["advice"].endswith("Try a lower --l2.")
    run = run_network("--preset xor --l1 30 --degree 2 --steps 50")
    assert "the penalty is too strong" in run["advice"]
    assert "--l1 3 " in run["cure"]["command"]


def test_diverging_rate_is_named_beside_unscaled_inputs(run_network, write_table):
    x = np.linspace(50, 200, 12)
    advice = run_network(f"{write_table(x, x / 10)} --hidden 4 --lr 1")["advice"]
    assert re.search("x is unscaled .*, and at rate 1 the gradient", advice)


def test_converged_sentence_quotes_the_remaining_decrease(run_network):
    run = run_network("--preset xor")
    first_loss, last_loss = map(float, re.search(r"slowly: (\S+) at step \S+ (\S+) at", run["advice"]).groups())
    assert first_loss > last_loss == pytest.approx(run["loss"], rel=0.01)


def test_large_targets_are_named_for_bounded_units(run_network, write_table):
    x = np.linspace(40, 200, 12)
    run = run_network(f"{write_table(x, 1_500 * x)} --hidden 4 --steps 200")
    assert run["verdict"] == "crawling"
    assert "y (180000 ± 75000) is far from the initial outputs' scale" in run["advice"]
