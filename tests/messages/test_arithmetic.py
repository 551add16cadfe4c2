"""Evaluates the displayed update equations in Python, and compares them with the engine and the oracle."""

import math
import re

import pytest

from gdtui.engine.optimizers import OPTIMIZERS, Optimizer
from gdtui.simulation.run import SimulatedRun
from tests.engine import oracle
from tests.harness import AppDriver

NUMBER_PATTERN = r"-?[\d.]+(?:e-?\d+)?"


def parse_equations(driver):
    """Map each name on the screen to its (expression, result)."""
    text = driver.get_unwrapped_text().split(" next", 1)[1]
    matches = re.findall(rf"(\w+) = ((?:{NUMBER_PATTERN}|[ ()+−×/√²^])+?) = ({NUMBER_PATTERN})", text)
    return {name: (expression, float(result)) for name, expression, result in matches}


def evaluate_expression(expression):
    source = re.sub(rf"√({NUMBER_PATTERN})", r"√(\1)", expression)
    for sign, replacement in {"−": "-", "×": "*", "²": "**2", "^": "**", "√": "sqrt"}.items():
        source = source.replace(sign, replacement)
    return eval(source, {"sqrt": math.sqrt})


def assert_equations_match_engine(driver):
    run, displayed = driver.simulation.run, parse_equations(driver)
    optimizer, state, next_state = run.trainer.optimizer, run.state, run.next_state
    assert len(displayed) == len(state.parameters) * (1 + len(optimizer.state_names))
    for index, name in enumerate(run.trainer.objective.parameter_names):
        expected = next_state.parameters[index]
        expected_update = expected - state.parameters[index]
        expression, result = displayed[name]
        assert (evaluate_expression(expression), result) == pytest.approx(
            (expected, expected), abs=abs(expected_update) / 10
        )
        old_value = float(expression.split()[0])
        assert evaluate_expression(expression) - old_value == pytest.approx(expected_update, rel=0.003)
        for state_name, value in zip(optimizer.state_names, next_state.optimizer_states[index], strict=True):
            expression, result = displayed[f"{state_name}_{name}"]
            assert (evaluate_expression(expression), result) == pytest.approx((value, value), rel=0.005)


@pytest.mark.parametrize("extra_arguments", ["", "--decay 0.3", "--batch-size 7", "--cost θ^4+m^2*θ --start 1,2"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_equations_match_engine_for_every_optimizer(name, extra_arguments, monkeypatch):
    monkeypatch.setattr(SimulatedRun, "fix_search_result", None)  # the search is slow, and affects no equation
    driver = AppDriver(f"--optimizer {name} --lr 0.004 --beta 0.8 --beta2 0.95 {extra_arguments}", (200, 40))
    for _ in range(4):
        assert_equations_match_engine(driver)
        driver.press_keys("n")


@pytest.fixture
def custom_optimizer_class():
    class DampedOptimizer(Optimizer):
        name, summary, state_names = "damped", "a custom update rule", ("d",)

        def update(self, w, slope, optimizer_state, learning_rate, step):
            accumulator = optimizer_state[0] / 2 + slope * slope
            return w - learning_rate * slope / (1 + accumulator**0.5), (accumulator,)

    yield DampedOptimizer
    del OPTIMIZERS["damped"]


def test_new_optimizer_needs_only_one_class(custom_optimizer_class, run_json):
    driver = AppDriver(size=(200, 40)).press_keys("u damped enter nnn")
    assert isinstance(driver.simulation.run.trainer.optimizer, custom_optimizer_class)
    assert_equations_match_engine(driver)
    assert run_json("--optimizer damped --standardize")["runs"][0]["verdict"] == "converged"


def test_caption_slope_matches_oracle():
    driver = AppDriver("--start 2,-1").press_keys("nn")
    dataset = driver.simulation.initial_experiment.source.dataset
    gradient = oracle.compute_gradient(dataset.x, dataset.y, *driver.simulation.run.parameters)
    for slope, name in zip(gradient, "wb", strict=True):
        pattern = rf"slope ({NUMBER_PATTERN}) ([<>]) 0, so {name} (\w+)"
        displayed, sign, direction = re.search(pattern, driver.get_unwrapped_text()).groups()
        assert float(displayed) == pytest.approx(slope, rel=1e-3)
        assert (sign, direction) == (("<", "increases") if slope < 0 else (">", "decreases"))
        driver.press_keys("v")


def test_redraw_does_not_duplicate_wrapped_equations():
    driver = AppDriver("--preset curve --degree 9 --standardize", (80, 40)).press_keys("g3000 enter").advance_time()
    assert [driver.get_text().count("next, scaled") for _ in range(3)] == [1, 1, 1]
