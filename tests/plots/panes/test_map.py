import math
import re
from itertools import product

import numpy as np
import pytest

from gdtui.plots.description import Arrow, Curve, Markers, Ramp, Text
from gdtui.plots.panes.base import ViewOptions
from gdtui.plots.panes.map.captions import format_loss_range
from gdtui.plots.panes.map.pane import MapPane
from gdtui.plots.panes.slope.pane import SlopePane
from gdtui.plots.panes.surface.pane import SurfacePane
from gdtui.plots.terminal.areas import ARROWHEADS
from gdtui.plots.terminal.cell_buffer import BACKGROUND_SHIFT, STYLE_SHIFT
from gdtui.plots.terminal.shading import get_band_styles
from gdtui.plots.terminal.styles import STYLES
from tests.harness import create_simulation
from tests.plots.pane_reader import X_AXIS, Y_AXIS, PaneReader, read_pane, render_pane

SHADED = ViewOptions(use_shading=True)


def test_brightness_follows_loss_and_arrow_opposes_gradient():
    simulation = create_simulation("--preset hills")
    objective, parameters = simulation.objective, simulation.run.parameters
    reader = read_pane(MapPane(), simulation, (80, 30), use_shading=True)
    points = np.random.default_rng(0).uniform(-3, 3, (80, 2))
    columns, rows = (np.round(reader.get_position(axis, points[:, axis])).astype(int) for axis in (X_AXIS, Y_AXIS))
    brightness = [sum(STYLES[int(cell >> BACKGROUND_SHIFT)].rgb) for cell in reader.cells[rows, columns]]
    assert np.corrcoef(brightness, objective.compute_loss(points))[0, 1] > 0.9

    (column, row), (tip_column, tip_row) = reader.find_glyph("●"), reader.find_glyph("▶↘▼↙◀↖▲↗")
    expected_position = [reader.get_position(axis, parameters[axis]) for axis in (X_AXIS, Y_AXIS)]
    assert (column, row) == pytest.approx(expected_position, abs=1)
    expected_direction = -np.sign(objective.compute_batch_gradient(parameters))
    assert np.sign([tip_column - column, row - tip_row]).tolist() == expected_direction.tolist()


def test_contour_labels_match_loss_without_shading():
    simulation = create_simulation("--preset ravine")
    reader = read_pane(MapPane(), simulation, (80, 30))
    labels = [
        (match, row)
        for row, line in enumerate(reader.lines[1:-1], 1)
        for match in re.finditer(r"\d[\d.]*", line)
        if match.start() > 6
    ]
    assert len(labels) > 3
    row_to_value, max_x_tick = np.poly1d(np.polyfit(*reader.ticks[Y_AXIS], 1)), reader.ticks[X_AXIS][1][-1]
    for match, row in labels:
        w = np.interp((match.start() + match.end()) // 2, *reader.ticks[X_AXIS])
        neighbors = [(w + dw, row_to_value(row + row_offset)) for dw in (-0.4, 0, 0.4) for row_offset in (-1, 0, 1)]
        losses = simulation.objective.compute_loss(neighbors)
        assert losses.min() <= float(match[0]) <= losses.max() or abs(w) >= max_x_tick


def create_random_simulation(seed):
    """Return a convergent run on a random tilted bowl."""
    rng = np.random.default_rng(seed)
    w, b, start_w, start_b = rng.uniform(-5, 5, 4).round(2)
    tilt, curvature = rng.uniform(-1, 1), rng.uniform(0.05, 1)
    cost = f"(w-({w})+({tilt:.2f})*(b-({b})))^2+{curvature:.2f}*(b-({b}))^2"
    return create_simulation(f"--cost {cost} --start={start_w},{start_b} --lr 0.1")


def get_layers(figure, layer_type):
    return [layer for layer in figure.plot.layers if isinstance(layer, layer_type)]


def count_regions(mask):
    """Count the 8-connected regions of `mask`."""
    remaining_cells, region_count = set(map(tuple, np.argwhere(mask).tolist())), 0
    while remaining_cells:
        stack, region_count = [remaining_cells.pop()], region_count + 1
        while stack:
            row, column = stack.pop()
            neighbors = remaining_cells & set(product(range(row - 1, row + 2), range(column - 1, column + 2)))
            remaining_cells -= neighbors
            stack += neighbors
    return region_count


@pytest.mark.parametrize("seed", range(3))
def test_path_marker_and_arrow_match_engine(seed):
    simulation, pane = create_random_simulation(seed), MapPane()
    for step in (0, 2, 7):
        simulation.seek(step)
        run, view = simulation.run, render_pane(pane, simulation, SHADED, 70, 24)
        (path,), (arrow,) = get_layers(view.figure, Curve), get_layers(view.figure, Arrow)
        assert np.transpose([path.x, path.y]) == pytest.approx(run.get_parameters(0, step))
        offset, gradient = np.subtract(arrow.end, run.parameters), run.objective.compute_gradients(run.parameters)
        assert offset / np.hypot(*offset) == pytest.approx(-gradient / np.hypot(*gradient))
        reader = PaneReader(view.buffer)
        expected_cell = [reader.get_position(axis, run.parameters[axis]) for axis in (X_AXIS, Y_AXIS)]
        assert reader.find_glyph("●") == pytest.approx(expected_cell, abs=0.51)
        assert reader.find_glyph(ARROWHEADS) != reader.find_glyph("●")


@pytest.mark.parametrize("size", [(60, 18), (48, 17), (80, 20), (38, 12), (120, 36)])
def test_thin_valley_is_one_region_that_spans_map(size):
    simulation = create_simulation("--preset years")
    simulation.seek(30)
    cells = render_pane(MapPane(), simulation, SHADED, *size).buffer.cells[1:-1]
    lowest_style = get_band_styles(Ramp.LOSS, False)[0]
    is_lowest = (cells >> BACKGROUND_SHIFT == lowest_style) | ((cells >> STYLE_SHIFT) & 0xFFFF == lowest_style)
    assert count_regions(is_lowest) == 1
    assert is_lowest.any(axis=1).mean() > 0.9 and is_lowest.mean() < 0.2


def test_arrow_shrinks_with_slope():
    simulation, pane, lengths = create_simulation("--cost exp(-w)+exp(-b) --start=-1,-1 --lr 0.1"), MapPane(), []
    for step in (0, 10, 30):
        simulation.seek(step)
        (arrow,) = get_layers(pane.describe(simulation, SHADED, 120, 36), Arrow)
        lengths.append(math.dist(arrow.start, arrow.end))
    assert lengths[0] > 1.2 * lengths[1] > 1.44 * lengths[2]


def test_arrow_stops_before_far_wall_and_vanishes_at_minimum():
    simulation, pane = create_simulation("--preset hills"), MapPane()
    for step in range(6, 10):
        simulation.seek(step)
        figure = pane.describe(simulation, SHADED, 120, 36)
        (arrow,), area = get_layers(figure, Arrow), figure.plot.area
        losses = simulation.objective.compute_loss(np.linspace(arrow.start, arrow.end, 5))
        is_one_cell = math.dist(area.to_dots(*arrow.start), area.to_dots(*arrow.end)) < 4.5
        assert is_one_cell or (np.diff(losses) < 0).all()
    simulation.seek(30)
    assert not set(ARROWHEADS) & set(read_pane(pane, simulation, (80, 20), use_shading=True).text)


def test_arrow_ignores_frozen_parameter():
    (arrow,) = get_layers(MapPane().describe(create_simulation("--hold-b"), SHADED, 80, 20), Arrow)
    assert arrow.end[0] > arrow.start[0] and arrow.end[1] == arrow.start[1]


def test_hidden_answers_show_no_arrow_minimum_or_loss():
    options = {"use_shading": True, "show_next_step": False, "show_optimum": False}
    reader = read_pane(MapPane(), create_simulation(), (80, 20), **options)
    assert not set(ARROWHEADS + "+") & set(reader.text) and "0.089" not in reader.text


def test_axes_contain_every_step_of_growing_path():
    simulation, pane, x_axes = create_simulation("--cost log(1+(w-20)^2)+b^2 --start 0,1 --lr 0.7"), MapPane(), set()
    for step in range(0, 160, 4):
        simulation.seek(step)
        area = pane.describe(simulation, SHADED, 60, 18).plot.area
        assert not area.get_exit_arrow(*simulation.run.parameters)
        x_axes.add(area.x)
    assert 1 < len(x_axes) < 12


@pytest.mark.parametrize("pane_class", [MapPane, SurfacePane])
def test_caption_states_held_parameter(pane_class):
    simulation = create_simulation("--preset features")
    simulation.seek(30)
    caption = read_pane(pane_class(), simulation, (80, 20), parameter_pair=(0, 2)).lines[1]
    assert float(re.search(r"w2 = (\S+)", caption)[1]) == pytest.approx(simulation.run.parameters[1], rel=0.01)


@pytest.mark.parametrize("pane_class", [MapPane, SurfacePane])
@pytest.mark.parametrize("arguments", ["--lr 1e30", "--cost sqrt(w)+abs(b) --start 0.5,1 --lr 0.4", "--preset rates"])
def test_extreme_runs_render_in_small_pane(pane_class, arguments):
    simulation, pane = create_simulation(arguments), pane_class()
    for step, use_shading in product((0, 12), (True, False)):
        simulation.seek(step)
        assert len(read_pane(pane, simulation, (30, 9), use_shading=use_shading).lines) == 9


def test_exit_arrow_is_where_path_leaves_map():
    simulation = create_simulation("--lr 0.01,5")
    simulation.seek(1)
    figure, run = MapPane().describe(simulation, SHADED, 100, 32), simulation.runs[1]
    (marker,) = (layer for layer in get_layers(figure, Markers) if layer.symbol == "B")
    area = figure.plot.area
    assert area.get_exit_arrow(*marker.x, *marker.y)
    clamped = np.clip([*marker.x, *marker.y], (area.x.low, area.y.low), (area.x.high, area.y.high))
    x_fraction, y_fraction = (clamped - run.start) / np.subtract(run.parameters, run.start)
    assert x_fraction == pytest.approx(y_fraction, rel=0.02)


@pytest.mark.parametrize(("arguments", "prefix"), [("", ""), ("--standardize", "scaled ")])
def test_exported_axes_name_scaled_parameters(arguments, prefix):
    simulation, options = create_simulation(arguments), ViewOptions(use_shading=True, is_exported=True)
    slope_plot, map_plot, surface_plot = (
        pane.describe(simulation, options, 100, 32).plot for pane in (SlopePane(), MapPane(), SurfacePane())
    )
    assert (slope_plot.area.x.name, map_plot.area.x.name, map_plot.area.y.name) == tuple(
        prefix + name for name in "wwb"
    )
    surface_labels = {layer.text for layer in surface_plot.static_layers.create_layers() if isinstance(layer, Text)}
    assert {f"{prefix}w", f"{prefix}b"} < surface_labels


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0, 3960, ("0", "4000")),
        (0.0891, 7788640, ("0.089", "7.8e6")),
        (1001, 1004, ("1001", "1004")),
        (0, math.inf, ("0", "inf")),
    ],
)
def test_color_key_ends_are_rounded_and_distinct(low, high, expected):
    assert format_loss_range(low, high) == expected


def test_title_names_color_key():
    title = read_pane(MapPane(), create_simulation(), (80, 20), use_shading=True).lines[0]
    assert re.search(r"key: loss 0\.089 +\d\d0 ", title)
