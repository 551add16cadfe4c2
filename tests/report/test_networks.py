"""The reports of networks and softmax, compared with a forward pass on the raw inputs."""

import csv

import numpy as np
import pytest

import gdtui
from gdtui.report.numpy_snippet import format_numpy_snippet
from tests.harness import create_simulation

ROW_INDICES = np.arange(30)
X = np.column_stack((ROW_INDICES % 5 - 7.0, 100 + ROW_INDICES * 7 % 11 * 30.0))
LABELS = np.array(["pear", "apple", "fig"])[ROW_INDICES % 3]
ACTIVATIONS = {"tanh": np.tanh, "relu": lambda z: np.maximum(z, 0), "sigmoid": lambda z: 1 / (1 + np.exp(-z))}


def compute_outputs(layers, inputs, activation_name):
    for layer in layers[:-1]:
        inputs = ACTIVATIONS[activation_name](inputs @ np.transpose(layer["weights"]) + layer["biases"])
    return inputs @ np.transpose(layers[-1]["weights"]) + layers[-1]["biases"]


def compute_probabilities(outputs):
    if outputs.shape[1] == 1:
        outputs = np.column_stack((0 * outputs, outputs))
    return np.exp(outputs) / np.exp(outputs).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("labels", "flags", "activation_name"),
    [
        (LABELS, "", None),
        (LABELS, "--hidden 4,2", "tanh"),
        (LABELS == "fig", "--hidden 3 --activation relu", "relu"),
        (LABELS == "fig", "", None),
    ],
)
def test_classifier_layers_reproduce_the_reported_values(run_json, write_table, labels, flags, activation_name):
    path = write_table(*X.T, labels, header="u,v,y")
    report = run_json(f"{path} --x u,v --y y {flags} --standardize --lr 0.3 --steps 9 --predict -5,200")
    run, (classes, class_indices) = report["runs"][0], np.unique(labels, return_inverse=True)
    probabilities = compute_probabilities(compute_outputs(run["layers"], X, activation_name))
    prediction = compute_probabilities(compute_outputs(run["layers"], np.array([[-5, 200]]), activation_name))[0]
    assert report["classes"] == list(map(str, classes))
    assert run["loss"] == pytest.approx(-np.log(probabilities[ROW_INDICES, class_indices]).mean())
    assert run["accuracy"] == np.mean(probabilities.argmax(axis=1) == class_indices)
    assert run["prediction"] == pytest.approx(prediction if len(classes) > 2 else prediction[1])
    scaled_outputs = compute_outputs(run["scaled"]["layers"], (X - X.mean(axis=0)) / X.std(axis=0), activation_name)
    assert compute_probabilities(scaled_outputs) == pytest.approx(probabilities)
    assert (run["weights"] is None) == (run["b"] is None) == (bool(flags) or len(classes) > 2)


def test_regression_layers_reproduce_the_loss_and_the_history():
    y = np.cos(ROW_INDICES)
    result = gdtui.fit(X, y, hidden=[3, 2], activation="sigmoid", loss="mae", standardize=True, lr=0.1, steps=5)
    assert result.loss == pytest.approx(np.abs(compute_outputs(result.layers, X, "sigmoid")[:, 0] - y).mean())
    assert (result.classes, result.optimum) == (None, None)
    assert result.history["w2_1_3"][-1] == result.layers[1].weights[0][2]
    assert result.history["b1_2"][-1] == pytest.approx(result.layers[0].biases[1])
    assert "layers[1]  2 units on 3 inputs" in repr(result)


def test_softmax_optimum_has_layers():
    optimum = gdtui.fit(X, LABELS, steps=0).optimum
    probabilities = compute_probabilities(compute_outputs(optimum.layers, X, None))
    errors = probabilities - (LABELS[:, None] == np.unique(LABELS))
    assert X.T @ errors == pytest.approx(0, abs=1e-4)
    assert len(optimum.layers[0].biases) == 3


def test_table_shows_the_losses_of_the_csv_and_the_layers_of_the_json(run_gdtui, run_json):
    arguments = "--preset xor --lr 0.5 --steps 3"
    rows = [line.split() for line in run_gdtui(f"run {arguments}")[1].splitlines()]
    history = list(csv.DictReader(run_gdtui(f"run {arguments} --format csv")[1].splitlines()))
    run = run_json(arguments)["runs"][0]
    step_row = next(row for row in rows if row[:1] == ["3"])
    gradient = [float(value) for name, value in history[3].items() if name.startswith("slope_")]
    assert step_row[2] == f"{run['accuracy']:.2%}"
    assert [float(step_row[1]), float(step_row[3])] == pytest.approx([run["loss"], np.linalg.norm(gradient)], rel=1e-3)
    unit_row = next(row for row in rows if row[:2] == ["unit", "2"])
    expected_values = [*run["layers"][0]["weights"][1], run["layers"][0]["biases"][1]]
    assert list(map(float, unit_row[2:])) == pytest.approx(expected_values, rel=1e-3)


def test_table_summarizes_large_layers(run_gdtui):
    output = run_gdtui("run --preset xor --hidden 20,10 --lr 0.1 --steps 1")[1]
    assert "Layer 2, 10 tanh units: 200 weights from -" in output
    assert len(output.splitlines()) < 25


def test_network_cure_has_no_numpy_lines():
    simulation = create_simulation("--preset houses --lr 1")
    fixed_experiment = simulation.get_fixed_experiment(0)
    assert format_numpy_snippet(simulation.run, fixed_experiment)
    assert format_numpy_snippet(simulation.run, fixed_experiment.with_options(hidden=(2,))) == []


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("run missing.csv --hidden 50,50", "--hidden: these layers have at least 2,701 parameters"),
        ("run --preset xor --hidden 600", "--hidden: a 2-600-1 network has 2,401 parameters"),
        ("run --preset xor --hidden 1 --start 1,2,3", "has 3 values, for the 5 parameters w1_1_1 to"),
        ("run --preset xor --hidden 1 --start 1,2,3,4,5 --init he", "--init does nothing once --start"),
        ("run --preset xor --init zeros --start random", "no start is random"),
        ("check --preset line log --race l2=0,1", "one log is one run"),
    ],
)
def test_invalid_command_is_refused_in_one_line(run_gdtui, arguments, expected_error):
    exit_code, _, errors = run_gdtui(arguments)
    assert (exit_code, errors.count("\n")) == (2, 1)
    assert expected_error in errors


def test_long_matrix_cells_stay_apart(run_gdtui):
    output = run_gdtui("run --preset three-classes --steps 0 --start=-1.234e-5,-1.234e-5,0,0,0,0,0,0,0")[1]
    assert "a -0.00001234 -0.00001234 " in output


def test_prediction_names_the_positive_class(run_gdtui):
    assert 'the probability of "same" at' in run_gdtui("run --preset xor --predict 1,-1 --steps 0")[1]


def test_regression_on_a_presets_labels_says_so(run_gdtui):
    assert "The labels count as 0 to 2" in run_gdtui("run --preset three-classes --loss mse --steps 0")[1]
