import random
import re
from itertools import pairwise

import numpy as np
import pytest

from gdtui.plots.description import Curve, Inset, Markers, StepArrow, Text
from gdtui.plots.panes.base import PaneView, ViewOptions, render_panes
from gdtui.plots.panes.slope.pane import SlopePane
from gdtui.plots.terminal.styles import StyleId
from tests.harness import AppDriver, create_simulation
from tests.plots.pane_reader import X_AXIS, PaneReader

SMALL_SIZE, MEDIUM_SIZE, LESSON_SIZE = (40, 20), (60, 18), (80, 14)
MAX_RATE_BY_PRESET = {"line": 0.04, "houses": 0.7, "parabola": 1.2, "ravine": 0.4, "double-well": 0.05, "classes": 2}


class SlopeDriver:
    """One slope pane on one simulation. `render_step` sets `plot`, `inset` and `reader`."""

    def __init__(self, arguments="", size=SMALL_SIZE, **options):
        self.simulation, self.view = create_simulation(arguments), PaneView(SlopePane())
        self.size, self.options = size, ViewOptions(**options)

    def render_step(self, step):
        self.simulation.seek(step)
        render_panes(self.simulation, self.options, {self.view: self.size})
        self.run, self.plot, self.reader = self.simulation.run, self.view.figure.plot, PaneReader(self.view.buffer)
        self.inset = next(iter(find_layers(self.plot, Inset)), None)
        return self

    def get_character(self, x, y, in_inset=False):
        outer = self.plot.area
        column, row = (self.inset.plot.area if in_inset else outer).to_cell(x, y)
        left, top = self.inset.plot.area.box[:2] if in_inset else (0, 0)
        return self.reader.lines[outer.top + top + row][outer.left + left + column]

    def get_magnification(self):
        return self.inset.plot.area.dots_per_x / self.plot.area.dots_per_x

    def compute_slice_losses(self, positions):
        points = [(position, *self.run.parameters[1:]) for position in positions]
        return self.run.objective.compute_loss(points)


def find_layers(plot, layer_type, **fields):
    layers = [layer for layer in plot.layers if isinstance(layer, layer_type)]
    return [layer for layer in layers if all(getattr(layer, name) == value for name, value in fields.items())]


def get_marker_points(plot, symbol):
    return [
        point for layer in find_layers(plot, Markers, symbol=symbol) for point in zip(layer.x, layer.y, strict=True)
    ]


def get_tangent_slope(plot):
    (tangent,) = find_layers(plot, Curve, style=StyleId.TANGENT)
    return (tangent.y[1] - tangent.y[0]) / (tangent.x[1] - tangent.x[0])


def assert_whole_curve_matches_run(driver):
    run, plot, area = driver.run, driver.plot, driver.plot.area
    point = run.parameters[0], run.loss
    assert get_marker_points(plot, "●") == [point] and driver.get_character(*point) == "●"
    assert abs(driver.reader.get_position(X_AXIS, point[0]) - area.left - area.to_cell(*point)[0]) <= 1
    (curve,) = find_layers(plot, Curve, style=StyleId.PLAIN)
    shifted_losses = [driver.compute_slice_losses(curve.x + dots / area.dots_per_x) for dots in (-0.3, 0, 0.3)]
    tolerance = 0.3 / area.dots_per_y
    assert (np.min(shifted_losses, 0) - tolerance <= curve.y).all()
    assert (curve.y <= np.max(shifted_losses, 0) + tolerance).all()

    history = list(zip(run.get_parameters(0, run.step)[:, 0], run.get_losses(0, run.step), strict=True))
    assert set(get_marker_points(plot, "•")) <= set(history)
    assert all(driver.get_character(*earlier_point) in "•●○" for earlier_point in history[:50])
    if run.diagnosis.is_at_minimum:
        assert "the slope is flat" in driver.reader.text and not re.search("[▶◀○]", driver.reader.text)
        return
    assert get_tangent_slope(plot) == pytest.approx(run.objective.compute_batch_gradient(run.parameters)[0], rel=1e-3)
    next_position = run.next_parameters[0]
    if next_position != point[0]:
        assert [arrow.end_x for arrow in find_layers(plot, StepArrow)] == [next_position]
        assert driver.get_character(next_position, area.y.low) == ("▶" if next_position > point[0] else "◀")


def assert_magnifier_matches_run(driver):
    run, plot = driver.run, driver.inset.plot
    position, update = run.parameters[0], run.next_parameters[0] - run.parameters[0]
    assert driver.inset.anchor == (position, run.loss) and driver.get_character(0, 0, in_inset=True) == "●"
    assert re.fullmatch(r"[125]\.000e\+\d+", f"{driver.get_magnification():.3e}")
    assert get_tangent_slope(plot) == pytest.approx(run.objective.compute_batch_gradient(run.parameters)[0])
    (curve,) = find_layers(plot, Curve, style=StyleId.PLAIN)
    expected_changes = driver.compute_slice_losses(position + curve.x) - run.loss
    assert curve.y == pytest.approx(expected_changes, rel=1e-6, abs=1e-12 * (1 + abs(run.loss)))
    assert [x for x, _ in get_marker_points(plot, "○")] == [update] and plot.area.x.contains(update)
    assert driver.get_character(update, plot.area.y.low, in_inset=True) == ("▶" if update > 0 else "◀")
    assert not plot.area.x_ticks and not plot.area.y_ticks


def assert_pane_matches_run(driver):
    assert_whole_curve_matches_run(driver)
    if driver.inset:
        assert_magnifier_matches_run(driver)


@pytest.mark.parametrize("seed", range(14))
def test_pane_matches_random_runs(seed):
    rng = random.Random(seed)
    preset, max_rate = rng.choice(list(MAX_RATE_BY_PRESET.items()))
    optimizer = rng.choice(["gd", "gd", "momentum", "adam"])
    arguments = f"--preset {preset} --lr {max_rate * rng.uniform(0.1, 1)} --optimizer {optimizer}"
    driver = SlopeDriver(arguments, rng.choice([SMALL_SIZE, MEDIUM_SIZE, LESSON_SIZE, (120, 36)]))
    for step in (*range(12), 30, 70, 5):
        assert_pane_matches_run(driver.render_step(step))


def test_default_run_keeps_its_axes_and_magnifies_in_few_jumps():
    driver, areas, titles = SlopeDriver(), set(), []
    for step in (*range(20), *range(20, 2700, 20)):
        assert_pane_matches_run(driver.render_step(step))
        areas.add(driver.plot.area.key)
        titles.append(driver.inset and driver.inset.title)
    assert len(areas) == 1 and titles[0] is None and titles[-1] is None
    assert 5 < sum(old != new for old, new in pairwise(titles)) < 30


def test_late_steps_change_few_cells():
    driver = SlopeDriver(size=MEDIUM_SIZE)
    frames = [driver.render_step(step).reader.cells[2:] for step in range(300, 330)]
    assert np.mean([np.count_nonzero(old != new) for old, new in pairwise(frames)]) < 6


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [("--lr 0.05", (2, 3, 10, 100)), ("--lr 0.03", range(40)), ("--preset parabola --lr 2", (1, 2, 3, 300))],
)
def test_diverging_point_is_high_on_the_wall_above_its_trail(arguments, steps):
    driver = SlopeDriver(arguments)
    for step in steps:
        area = driver.render_step(step).plot.area
        assert 0.5 < (driver.run.loss - area.y.low) / area.y.span <= 1
        assert all(loss < driver.run.loss for _, loss in get_marker_points(driver.plot, "•"))
        assert driver.reader.text.count("●") == 1 and ("•" in driver.reader.text) == (step > 0)


def test_slow_divergence_changes_the_axes_only_in_jumps():
    driver = SlopeDriver("--preset parabola --lr 1.01")
    assert 2 <= len({driver.render_step(step).plot.area.key for step in range(40)}) <= 4


def test_arrow_that_leaves_the_pane_has_two_heads():
    assert "▶▶" in SlopeDriver("--lr 0.05").render_step(10).reader.text


def test_early_and_late_steps_of_parabola_look_different():
    driver = SlopeDriver("--preset parabola")
    early_row = driver.render_step(2).plot.area.to_cell(0, driver.run.loss)[1]
    assert driver.inset is None
    assert driver.render_step(30).plot.area.to_cell(0, driver.run.loss)[1] >= early_row + 3
    assert f"zoom ×{driver.get_magnification():,.0f} " in driver.reader.text


def test_crawl_has_short_equal_steps_and_a_distant_optimum():
    driver = SlopeDriver("--preset years", MEDIUM_SIZE).render_step(30)
    offsets = [x for x, _ in get_marker_points(driver.inset.plot, "•")]
    update = driver.run.next_parameters[0] - driver.run.parameters[0]
    assert len(offsets) >= 2 and np.diff(offsets) == pytest.approx(update, rel=0.01)
    assert 1 <= update * driver.inset.plot.area.dots_per_x / 2 <= 2.5
    assert "must slide 150 billion" in driver.reader.text
    assert f"best {driver.run.optimum.minimizer[0]:.3g} →" in driver.reader.text


@pytest.mark.parametrize("option", ["show_optimum", "show_next_step"])
def test_optimum_of_crawl_can_be_hidden(option):
    assert "best" not in SlopeDriver("--preset years", **{option: False}).render_step(30).reader.text


def test_hidden_next_step_is_in_neither_view():
    driver = SlopeDriver(show_next_step=False).render_step(300)
    assert driver.inset and not re.search("[▶◀○←]|creases", driver.reader.text)


def test_magnifier_is_tied_to_the_point():
    driver = SlopeDriver().render_step(300)
    area, (_, top, _, height) = driver.plot.area, driver.inset.plot.area.box
    column, row = area.to_cell(*driver.inset.anchor)
    tie = [line[area.left + column] for line in driver.reader.lines[area.top + top + height : area.top + row + 1]]
    assert re.fullmatch("─┊+•?●", "".join(tie))
    assert "as b moves, the curve slides" in driver.reader.text and "e-" not in driver.reader.text


def test_magnifier_stays_closed_where_it_would_cover_much_of_the_curve():
    assert SlopeDriver("--preset hills", (40, 9)).render_step(30).inset is None
    assert SlopeDriver("--preset hills", (80, 20)).render_step(30).inset


def test_palette_switches_the_magnifier():
    driver = AppDriver().press_keys("g300 enter")
    assert driver.get_text().count("●") > driver.press_keys(": Fix enter").get_text().count("●")
    assert "magnifier is off" in driver.get_text()


def test_click_in_magnifier_selects_the_magnified_position():
    driver = SlopeDriver().render_step(300)
    left, top, _, _ = driver.inset.plot.area.box
    parameters = driver.view.pane.get_parameters_at(driver.simulation, *driver.plot.area.cell_to_value(left, top))
    assert parameters[0] == pytest.approx(driver.run.parameters[0] + driver.inset.plot.area.x.low)


@pytest.mark.parametrize("start", [3, -4])
def test_large_pane_shows_rise_over_run(start):
    driver = SlopeDriver(f"--preset parabola --start={start}", LESSON_SIZE, show_next_step=False).render_step(0)
    assert f"rise {2 * start} " in driver.reader.text and "run 1 " in driver.reader.text
    (legs,) = find_layers(driver.plot, Curve, style=StyleId.MUTED)
    assert (legs.y[-1] - legs.y[0], abs(legs.x[-1] - legs.x[0])) == (abs(2 * start), 1)
    assert not find_layers(SlopeDriver(f"--preset parabola --start={start}").render_step(0).plot, Text)


def test_gaps_of_trail_shrink():
    driver = SlopeDriver("--preset parabola --lr 0.2", LESSON_SIZE).render_step(8)
    columns = sorted(driver.plot.area.to_cell(*point)[0] for point in get_marker_points(driver.plot, "•"))
    gaps = np.diff(columns).tolist()
    assert len(columns) >= 6 and gaps == sorted(gaps, reverse=True) and gaps[0] >= 8


@pytest.mark.parametrize("step", [0, 1, 2, 300])
def test_tangent_is_short_and_colors_only_its_own_dots(step):
    driver = SlopeDriver(size=MEDIUM_SIZE, use_magnifier=False).render_step(step)
    area, (tangent,) = driver.plot.area, find_layers(driver.plot, Curve, style=StyleId.TANGENT)
    width, height = (abs(np.diff(dots)[0]) for dots in area.to_dots(np.array(tangent.x), np.array(tangent.y)))
    assert np.hypot(width, height) < 0.3 * 2 * area.width
    cells = driver.reader.cells
    dot_counts = [
        (int(cell) & 0xFF).bit_count() for cell in cells.flat if int(cell) >> 8 == StyleId.TANGENT << 16 | 0x28
    ]
    assert 6 <= sum(dot_counts) <= max(width, height) + 2


@pytest.mark.parametrize(
    ("arguments", "step", "expected_side"),
    [
        ("", 0, -1),
        ("--lr 0.03", 30, -1),
        ("--preset parabola --start 4", 0, 1),
        ("--preset plateau --start 0.9", 0, -1),
    ],
)
def test_steep_tangent_is_beside_the_curve_on_its_own_side(arguments, step, expected_side):
    reader = SlopeDriver(arguments, use_magnifier=False).render_step(step).reader
    (point_column, _), (columns, rows) = reader.find_glyph("●"), reader.find_dots(StyleId.TANGENT)
    curve_columns, curve_rows = reader.find_dots(StyleId.PLAIN)
    offsets = []
    for column, row in zip(columns, rows, strict=True):
        is_near = (curve_rows == row) & (abs(curve_columns - point_column) <= 3)
        offsets += (column - curve_columns[is_near]).tolist()
    assert len(offsets) >= 4 and set(np.sign(offsets)) == {expected_side}


@pytest.mark.parametrize("size", [SMALL_SIZE, MEDIUM_SIZE, (120, 36)])
def test_magnifier_has_one_name_at_every_size(size):
    for arguments in ("", "--preset years"):
        driver = SlopeDriver(arguments, size).render_step(30)
        factor_text = re.search(r" zoom ×([\de,]+) ", driver.reader.text)[1]
        assert float(factor_text.replace(",", "")) == pytest.approx(driver.get_magnification())


def test_zero_slope_has_a_level_tangent_and_no_arrow():
    driver = SlopeDriver("--cost w^2-b^2 --start 0,1").render_step(3)
    assert get_tangent_slope(driver.plot) == 0 and driver.inset is None
    assert "slope = 0, so w stays" in driver.reader.text and not re.search("[▶◀○]", driver.reader.text)


def test_curve_is_said_to_move_only_if_b_has_moved():
    assert "earlier curves" in SlopeDriver().render_step(1).reader.text
    assert "earlier curves" not in SlopeDriver("--preset saddle").render_step(3).reader.text


def test_magnified_curve_is_smooth_where_losses_cancel():
    driver = SlopeDriver("--cost 1e12+w^4+w^2-b --start 1,1 --lr 0.1").render_step(40)
    (curve,) = find_layers(driver.inset.plot, Curve, style=StyleId.PLAIN)
    assert curve.y == pytest.approx(curve.x * (2 * driver.run.parameters[0] + curve.x), abs=0.002 * np.ptp(curve.y))


@pytest.mark.parametrize(
    "arguments",
    [
        "--lr 1000",
        "--batch-size 5",
        "--preset parabola --lr 0.1,0.9,1.1",
        "--preset parabola --start 1e150",
        "--cost abs(w) --start 1 --lr 0.003",
        "--cost sqrt(w) --start 1",
        "--cost w^3 --start=-1",
    ],
)
def test_extreme_runs_show_the_point(arguments):
    for size in (SMALL_SIZE, (30, 7)):
        driver = SlopeDriver(arguments, size)
        for step in (0, 3, 400, 4000):
            assert re.search("[●A]|off ", driver.render_step(step).reader.text)
