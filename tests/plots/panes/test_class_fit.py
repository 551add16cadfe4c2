import numpy as np
import pytest

from gdtui.plots.description import Curve, Shading, Text
from gdtui.plots.panes.base import ViewOptions
from gdtui.plots.panes.fit.classes import create_class_key
from gdtui.plots.panes.fit.pane import FitPane
from gdtui.plots.panes.weights import WeightsPane
from gdtui.plots.terminal.glyphs import ASCII
from gdtui.plots.terminal.shading import CLASS_STYLES
from gdtui.report.figure import FigureSource
from tests.harness import create_simulation
from tests.plots.pane_reader import render_pane


def create_table(tmp_path, input_count, class_count, options=""):
    rng = np.random.default_rng(0)
    classes = np.arange(20 * class_count) % class_count
    inputs = rng.normal(size=(class_count, input_count))[classes] + rng.normal(0, 0.7, (len(classes), input_count))
    rows = [",".join([*map(str, row.round(3)), f"k{index:02}"]) for row, index in zip(inputs, classes, strict=True)]
    header = ",".join([*(f"in{index}" for index in range(input_count)), "kind"])
    (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
    return f"{tmp_path}/t.csv --x all --y kind --lr 0.5 {options}"


def render_fit(arguments, step=20, size=(80, 24), pane=None, **options):
    simulation = create_simulation(arguments)
    simulation.seek(step)
    simulation.timeout.reset_timeout(0)  # no pane needs the verdict
    return simulation, render_pane(pane or FitPane(), simulation, ViewOptions(**options), *size)


def compute_logits(simulation, inputs):
    """Run a tanh network on the rows of `inputs`, independently of the model's code."""
    values, parameters = inputs, list(simulation.run.original_parameters)
    sizes = simulation.objective.architecture.sizes
    for layer, unit_count in enumerate(sizes[1:]):
        units = np.array([[parameters.pop(0) for _ in range(sizes[layer] + 1)] for _ in range(unit_count)])
        values = (np.tanh(values) if layer else values) @ units[:, :-1].T + units[:, -1]
    return values if values.shape[1] > 1 else np.hstack((0 * values, values))


@pytest.mark.parametrize("arguments", ["--preset xor --lr 0.5", "--preset three-classes"])
def test_regions_and_boundaries_follow_the_predictions(arguments):
    simulation, view = render_fit(arguments, 150, use_shading=True)
    x, y = np.linspace(-1.4, 1.4, 23), np.linspace(1.3, -1.3, 17)
    logits = compute_logits(simulation, np.dstack(np.meshgrid(x, y)).reshape(-1, 2))
    shading = next(layer for layer in view.figure.plot.layers if isinstance(layer, Shading))
    shown_classes = (shading.compute_values(x, y)[0] * (len(CLASS_STYLES) - 1)).round().ravel()
    is_clear = np.diff(np.sort(logits))[:, -1] > 0.1
    assert (shown_classes == logits.argmax(axis=1))[is_clear].all() and len(set(shown_classes)) == logits.shape[1]

    _, view = render_fit(arguments, 150, show_optimum=False, glyphs=ASCII)
    boundary = next(layer for layer in view.figure.plot.layers if isinstance(layer, Curve))
    vertices = np.column_stack((boundary.x, boundary.y))[np.isfinite(boundary.x)]
    assert len(vertices) > 20 and np.median(np.diff(np.sort(compute_logits(simulation, vertices)))[:, -1]) < 0.05
    texts = [layer for layer in view.figure.plot.layers if isinstance(layer, Text)]
    assert [text.text for text in texts] == list(simulation.initial_experiment.class_names)
    positions = np.array([text.position for text in texts])
    assert compute_logits(simulation, positions).argmax(axis=1).tolist() == list(range(len(texts)))


def test_a_tie_has_no_color():
    _, view = render_fit("--preset three-classes", 0, use_shading=True)
    assert np.isnan(view.figure.plot.layers[0].compute_values(np.zeros(1), np.zeros(1))[0]).all()


def test_key_names_twenty_classes(tmp_path):
    _, view = render_fit(create_table(tmp_path, 2, 20), use_shading=True, show_optimum=False)
    assert all(f"{chr(97 + index)} k{index:02}" in view.buffer.to_text() for index in range(20))


def test_symbols_are_initials_only_if_they_differ():
    assert create_class_key(tuple("0123"), False).symbols == "0123"
    assert create_class_key(tuple("0123"), True)[1:] == ("abcd", "ABCD")
    assert create_class_key(("North", "south", "east", "west"), False).symbols == "nsew"
    assert create_class_key(("North", "new", "east", "west"), False).symbols == "abcd"


def test_one_input_shows_each_probability(tmp_path):
    simulation, view = render_fit(create_table(tmp_path, 1, 3))
    curves = [layer for layer in view.figure.plot.layers if isinstance(layer, Curve)]
    weights = np.exp(compute_logits(simulation, curves[0].x[:, None]))
    assert np.array([curve.y for curve in curves]) == pytest.approx(weights.T / weights.sum(axis=1))


def test_confusion_matrix_counts_true_against_predicted(tmp_path):
    simulation, view = render_fit(create_table(tmp_path, 3, 3, "--holdout 0.3"), 3, use_shading=True)
    matrices = np.zeros((2, 3, 3), int)
    for matrix, model in zip(matrices, (simulation.objective, simulation.objective.validation_model), strict=True):
        data = model.training_data
        np.add.at(matrix, (data.targets.astype(int), compute_logits(simulation, data.features.T).argmax(axis=1)), 1)
    rows = [line.strip("│").split() for line in view.buffer.to_text().splitlines()]
    counts = [list(map(int, row[1:])) for row in rows if row[:1] in (["k00"], ["k01"], ["k02"])]
    assert counts == np.hstack(matrices).tolist() and (matrices[0] != matrices[0].T).any()


def test_small_pane_lists_the_largest_confusions(tmp_path):
    simulation, view = render_fit(create_table(tmp_path, 3, 20), size=(40, 9))
    data = simulation.objective.training_data
    pairs = list(zip(data.targets.astype(int), compute_logits(simulation, data.features.T).argmax(axis=1), strict=True))
    actual, _, predicted, count = view.buffer.to_text().splitlines()[2].strip("│").split()
    largest_count = max(pairs.count(pair) for pair in pairs if pair[0] != pair[1])
    assert int(count) == pairs.count((int(actual[1:]), int(predicted[1:]))) == largest_count


@pytest.mark.parametrize("input_count", [1, 2, 3])
def test_small_panes_survive_huge_parameters(tmp_path, input_count):
    arguments = create_table(tmp_path, input_count, 5, "--hidden 3 --activation linear --holdout 0.2 --lr 1e9")
    for size in ((30, 4), (24, 7)):
        _, view = render_fit(arguments, 99, size, use_shading=True)
        assert "Fit" in view.buffer.to_text()


def test_figure_has_a_letter_for_each_class(tmp_path):
    simulation, _ = render_fit(create_table(tmp_path, 2, 4))
    axes = FigureSource(simulation, ["fit"]).create_figure().axes[0]
    assert {rf"$\mathrm{{{letter}}}$" for letter in "abcd"} <= {line.get_marker() for line in axes.lines}
    assert axes.images[0].get_array()[..., 3].all()


def test_weights_name_the_class_and_the_feature(tmp_path):
    simulation, view = render_fit(create_table(tmp_path, 2, 3), pane=WeightsPane())
    line = next(line for line in view.buffer.to_text().splitlines() if "k01: in1" in line)
    assert float(line.split()[3]) == pytest.approx(simulation.run.original_parameters[4], rel=1e-2)


def test_weights_that_are_exactly_zero_are_marked():
    _, view = render_fit("--preset curve --start 1,0,1,0 --l1 2", 200, pane=WeightsPane())
    rows = [line.split() for line in view.buffer.to_text().splitlines()[2:-1] if "w" in line]
    assert [row[3] == "0" for row in rows] == ["○" in "".join(row) for row in rows]
    assert "○ exactly 0" in view.buffer.to_text()
