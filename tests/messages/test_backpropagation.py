"""Checks the page of `e` as a student would: with a calculator, and against finite differences."""

import math
import re

import numpy as np
import pytest

from gdtui.messages.backpropagation import page
from gdtui.messages.explanation import explain_gradient
from tests.harness import create_simulation

ACTIVATIONS = {
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "linear": lambda z: z,
}
ROW_LOSSES = {
    "mse": lambda z, y: (z[0] - y) ** 2,
    "half-mse": lambda z, y: (z[0] - y) ** 2 / 2,
    "mae": lambda z, y: abs(z[0] - y),
    "huber": lambda z, y: (z[0] - y) ** 2 / 2 if abs(z[0] - y) < 2 else 2 * abs(z[0] - y) - 2,
    "log": lambda z, y: np.log(np.exp(z).sum()) - z[int(y)] if len(z) > 1 else np.log1p(np.exp(-z[0] if y else z[0])),
}
CASES = [
    "--preset circles",
    "--preset xor --hidden 6,5,3 --activation relu --l2 3 --sum --lr 0.001 --batch-size 7",
    "--preset three-classes --l2 2",
    "--preset three-classes --hidden 3 --activation sigmoid --standardize --batch-size 10 --l1 0.1",
    "--hidden 2 --activation linear --loss mse --lr 0.001",
    "--hidden 2 --loss half-mse --degree 2 --standardize --holdout 0.2",
    "--hidden 2 --loss mae",
    "--hidden 2 --loss huber --delta 2",
]
NUMBER = r"-?\d[\d.]*(?:e-?\d+)?"


def read_page(simulation, index, width=75):
    derivation, result = explain_gradient(simulation.initial_experiment, simulation.run, index, 9, width)
    return [*derivation, *result]


def calculate(expression):
    """Return the value of `expression`; None if it has a name or is a list."""
    expression = re.sub(r" \[.*?\]", "", expression).replace(",", "").replace("−", "-").replace("×", "*")
    expression = re.sub(r"(.*) clipped to ±(.*)", r"max(-\2, min(\2, \1))", expression).replace("²", "**2")
    try:
        return float(eval(expression, {"sign": np.sign}))
    except NameError, SyntaxError, TypeError:
        return None


def compute_row_loss(experiment, parameters, row_index):
    network, offset = experiment.network, 0
    values = (network.training_data.features[:, row_index] - network.standardizer.shift) / network.standardizer.scale
    for unit_count in network.architecture.sizes[1:]:
        layer = parameters[offset : offset + unit_count * (len(values) + 1)].reshape(unit_count, -1)
        z, offset = layer @ np.append(values, 1), offset + layer.size
        values = ACTIVATIONS[experiment.config.activation](z)
    return ROW_LOSSES[experiment.config.loss](z, network.training_data.targets[row_index])


def differentiate_row(simulation, name, row_index):
    experiment, parameters = simulation.initial_experiment, np.array(simulation.run.parameters)
    step = 1e-6 * (np.array(experiment.network.parameter_names) == name)
    lower, upper = (compute_row_loss(experiment, parameters + sign * step, row_index) for sign in (-1, 1))
    return (upper - lower) / 2e-6


@pytest.mark.parametrize("arguments", CASES)
def test_printed_numbers_match_a_calculator_and_finite_differences(arguments):
    simulation = create_simulation(arguments)
    simulation.seek(3)
    run, names = simulation.run, simulation.objective.parameter_names
    for index in sorted({*range(0, len(names), len(names) // 4), len(names) - 2, len(names) - 1}):
        lines = read_page(simulation, index, width=1000)
        row_index = int(re.search(r"row (\d+)", lines[1])[1]) - 1
        checked_count = 0
        for line in lines[2:]:
            name, *expressions = line.strip().split(" = ")
            values = [value for value in map(calculate, expressions) if value is not None]
            if len(values) > 1 and ", so" not in line:
                assert values[0] == pytest.approx(values[-1], rel=5e-3, abs=2e-4), line
                checked_count += 1
            if name.startswith(("δ", "dL/dw", "dL/db")):  # a unit's δ is the derivative in its bias
                expected = differentiate_row(simulation, name.replace("δ", "b").removeprefix("dL/d"), row_index)
                assert values[-1] == pytest.approx(expected, rel=1e-3, abs=1e-8), line
        assert checked_count >= 3
        update = run.parameters[index] - run.next_parameters[index]
        slope = float(next(line for line in lines if line.startswith("slope in")).split()[-1])
        assert slope == pytest.approx(update / run.trainer.learning_rate, rel=1e-3, abs=1e-12)


@pytest.mark.parametrize(("arguments", "max_traced_rows"), [(CASES[1], 1000), ("--preset xor --l2 5", 20)])
def test_table_adds_up_to_the_sum_over_the_rows(arguments, max_traced_rows, monkeypatch):
    monkeypatch.setattr(page, "MAX_TRACED_ROWS", max_traced_rows)
    simulation = create_simulation(arguments)
    simulation.seek(5)
    sampler, text = simulation.run.trainer.sampler, "\n".join(read_page(simulation, 1, width=1000))
    row_indices = sampler.get_row_indices(5) if sampler else range(simulation.objective.row_count)
    expected = sum(differentiate_row(simulation, "w1_1_2", row_index) for row_index in row_indices)
    terms = re.findall(rf"^  (?:row \d+|\d+ more rows?) .* ({NUMBER})$", text, re.MULTILINE)
    assert f"N = {len(row_indices)} rows" in text
    assert math.fsum(map(float, terms)) == pytest.approx(expected, rel=2e-3)


def test_page_of_circles_fits_80_by_24():
    simulation = create_simulation("--preset circles")
    simulation.seek(30)
    for index in range(len(simulation.run.parameters)):
        lines = read_page(simulation, index)
        assert max(map(len, lines)) <= 75
        assert len(lines) <= 22


def test_saturated_activation_has_the_digits_for_its_derivative():
    lines = read_page(create_simulation("--preset xor --hidden 1 --start 0,0,7,1,0"), 0)
    *_, expression, result = next(line for line in lines if "da1_1/dz1_1 = 1" in line).split(" = ")
    assert calculate(expression) == pytest.approx(float(result), rel=2e-3)
    assert float(result) == pytest.approx(1 / math.cosh(7) ** 2, rel=1e-3)
