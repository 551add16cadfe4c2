import numpy as np
import pytest

from gdtui.plots.description import Bars, Markers
from gdtui.plots.panes.base import PaneView, ViewOptions, render_panes
from gdtui.plots.panes.weights import WeightsPane
from gdtui.plots.terminal.bars import LEFT_EIGHTHS
from gdtui.plots.terminal.glyphs import ASCII
from tests.harness import create_simulation
from tests.plots.pane_reader import render_pane


def render_weights(arguments, step=0, size=(40, 12), **options):
    simulation = create_simulation(arguments)
    simulation.seek(step)
    return simulation.run, render_pane(WeightsPane(), simulation, ViewOptions(**options), *size)


def get_layer(view, layer_type):
    return next(layer for layer in view.figure.plot.layers if isinstance(layer, layer_type))


def get_bar_rows(view):
    """Return the text of the plot's row for each bar, and the column of 0."""
    area = view.figure.plot.area
    lines = view.buffer.get_region(*area.box).to_text().split("\n")
    return [lines[area.to_cell(0, y)[1]] for y in get_layer(view, Bars).y], area.to_cell(0, 0)[0]


def measure_bar(row, zero_column):
    """Return the signed length of the bar in `row`, in cells."""
    if row[zero_column] == "▐":
        return 0.5 + sum(LEFT_EIGHTHS.index(character) for character in row[zero_column + 1 :]) / 8
    if row[zero_column] == "▌":  # the tip is in reverse video
        blocks = [character for character in row[:zero_column] if character in LEFT_EIGHTHS[1:]]
        return -0.5 - sum(1 - LEFT_EIGHTHS.index(character) % 8 / 8 for character in blocks)
    return 0


@pytest.mark.parametrize("seed", range(6))
def test_bars_are_signed_and_on_the_scale_of_the_ticks(seed):
    rng = np.random.default_rng(seed)
    start = ",".join(map(str, rng.normal(size=4) * 10.0 ** rng.integers(-3, 4)))
    size = [(40, 12), (70, 8)][seed % 2]
    run, view = render_weights(f"--preset curve --start={start}", seed, size, show_optimum=False, show_next_step=False)
    assert get_layer(view, Bars).values == run.parameters
    rows, zero_column = get_bar_rows(view)
    area = view.figure.plot.area
    tick_value, tick_label = max(area.x_ticks, key=lambda tick: abs(tick[0]))
    assert float(tick_label) == pytest.approx(tick_value) and f" {tick_label} " in view.buffer.to_text()
    cells_per_unit = (area.to_dots(tick_value, 0)[0] - area.to_dots(0, 0)[0]) / 2 / tick_value
    for row, value in zip(rows, run.parameters, strict=True):
        expected_length = value * cells_per_unit
        if abs(expected_length) < 0.5:
            assert row[zero_column] == ("├" if value > 0 else "┤")
        else:
            assert measure_bar(row, zero_column) == pytest.approx(expected_length, abs=1 / 16)


def test_features_lesson_shows_one_long_bar_and_two_short_ones():
    _, view = render_weights("--preset features", 100, show_optimum=False, show_next_step=False)
    rows, zero_column = get_bar_rows(view)
    size, bedrooms, bias = (measure_bar(row, zero_column) for row in rows)
    assert size > 20 and 2 > bedrooms > bias
    text = view.buffer.to_text()
    assert all(word in text for word in ("w1 size", "2.273", "w2 bedrooms", "0.1454", "0.04254"))
    assert not any(word in text for word in ("best", "+", "▶", "◀"))


@pytest.mark.parametrize("arguments", ["--preset features", "--preset curve --standardize"])
def test_best_values_and_descent_directions_are_marked(arguments):
    run, view = render_weights(arguments, 2, (70, 12))
    assert get_layer(view, Markers).x == run.optimum.minimizer
    rows, _ = get_bar_rows(view)
    for row, optimal, slope in zip(rows, run.optimum.minimizer, run.compute_step_gradient(), strict=True):
        assert row.index("+") == view.figure.plot.area.to_cell(optimal, 0)[0]
        assert ("◀" if slope < 0 else "▶") not in row
    assert any("▶" in row or "◀" in row for row in rows)


def test_scale_changes_only_in_jumps():
    simulation, view, axes = create_simulation("--preset curve"), PaneView(WeightsPane()), []
    for step in range(1, 200, 2):
        simulation.seek(step)
        render_panes(simulation, ViewOptions(show_optimum=False), {view: (40, 12)})
        axes.append(view.figure.plot.area.x)
        assert all(map(axes[-1].contains, simulation.run.parameters))
    assert 1 < len(set(axes)) < 15


def test_last_page_of_200_weights_shows_the_selected_one(write_table):
    columns = np.random.default_rng(0).normal(size=(201, 5))
    names = [f"x{index}" for index in range(200)]
    path = write_table(*columns, header=",".join([*names, "y"]))
    _, view = render_weights(f"{path} --x {','.join(names)} --y y --lr 0.001", 3, slice_index=199, show_optimum=False)
    assert "w200 x199" in view.buffer.to_text() and "193-201 of 201" in view.buffer.to_text()


@pytest.mark.parametrize("size", [(20, 5), (30, 7), (100, 32)])
def test_overflowed_run_is_drawn_in_ascii(size):
    _, view = render_weights("--preset features --lr 1", 1000, size, glyphs=ASCII)
    assert view.buffer.to_text().isascii() and "w1" in view.buffer.to_text()


def test_exported_chart_labels_every_bar_of_30_features(write_table):
    names = [f"x{index}" for index in range(30)]
    path = write_table(*np.random.default_rng(0).normal(size=(31, 5)), header=",".join([*names, "y"]))
    simulation = create_simulation(f"{path} --x {','.join(names)} --y y")
    figure = WeightsPane().describe(simulation, ViewOptions(is_exported=True), 100, 32)
    assert len(figure.plot.area.y_ticks) == 31
