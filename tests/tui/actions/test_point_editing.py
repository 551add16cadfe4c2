import numpy as np
import pytest

from gdtui.report.figure import format_heading
from gdtui.tui.launch import format_closing_lines
from tests.harness import AppDriver, encode_mouse_event

PRESS, DRAG = 0, 32  # SGR button codes


def get_dataset(app):
    return app.simulation.initial_experiment.source.dataset


def select_point(app, row_index):
    """Select a row explicitly, since these tables have no single largest residual."""
    app.press_keys("M").session.mode.selected_row = row_index
    return app


def locate_plot(app):
    app.get_cell_buffer()
    area, left, top = app.app.screen_renderer._panes.locate_plot("fit")
    return area, left, top + app.app.screen_renderer._plot_box.top


def drag_point(app, row_index, *row_offsets, release=True):
    """Drag a point vertically through `row_offsets`, and return the screen cell where the pointer ends."""
    area, left, top = locate_plot(app)
    column, row = np.add(area.to_cell(get_dataset(app).x[row_index], get_dataset(app).y[row_index]), (left, top))
    app.send(encode_mouse_event(PRESS, column, row))
    for offset in row_offsets:
        app.send(encode_mouse_event(DRAG, column, row + offset))
        moved_area, *origin = locate_plot(app)
        assert (moved_area.key, origin) == (area.key, [left, top])
    if release:
        app.send(encode_mouse_event(PRESS, column, row + offset, is_release=True))
    return column, row + offset


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("x,y\n" + "".join(f"{x},{2 * x + 1}\n" for x in range(9)))
    return path


def test_dragged_outlier_pulls_mse_and_not_mae(path):
    content = path.read_bytes()
    app = AppDriver(f"{path} --lr 0.01")
    column, row = drag_point(app, 8, 3, 9)
    dataset = get_dataset(app)
    assert dataset.y[:8].tolist() == [1, 3, 5, 7, 9, 11, 13, 15] and dataset.y[8] < 9
    assert app.get_text().splitlines()[row][column] == "■"
    assert app.simulation.run.optimum.minimizer == pytest.approx(np.polyfit(dataset.x, dataset.y, 1))
    assert app.simulation.run.loss == pytest.approx(np.mean(dataset.y**2))
    assert "edited data" in app.get_text().splitlines()[0] and "restarts from its start" in app.get_text()
    app.simulation.restart(app.simulation.experiment.with_options(loss="mae"))
    assert app.simulation.run.optimum.minimizer == pytest.approx((2, 1), abs=1e-6)
    assert path.read_bytes() == content


def test_run_restarts_from_its_parameters_and_escape_undoes_the_drag(path):
    app = AppDriver(f"{path} --lr 0.01").press_keys("n n n")
    run, dataset = app.simulation.run, get_dataset(app)
    drag_point(app, 8, 2, 25)
    assert app.simulation.run.start == run.parameters and "restarts from where it was" in app.get_text()
    assert locate_plot(app)[0].y.low <= get_dataset(app).y[8] < 1
    app.press_keys("escape")
    assert (app.simulation.run, get_dataset(app), run.step) == (run, dataset, 3)
    assert "edited data" not in app.get_text()


def test_edited_data_has_no_command_until_escape_restores_it(path):
    app = select_point(AppDriver(f"{path} --lr 0.01 --start 1,2").press_keys("n"), 8).press_keys("down enter n")
    assert "edited data" in format_heading(app.simulation)[0]
    assert "on edited data" in format_closing_lines(app.simulation)[0]
    app.press_keys("x").click_on("Copy command")
    assert "No command reproduces" in app.get_text() and not app.session.command_to_print
    app.press_keys("escape x").click_on("Copy command")
    assert get_dataset(app).y.tolist() == list(range(1, 18, 2))
    assert "--start 1,2" in app.session.command_to_print


def test_first_selected_point_is_farthest_from_the_best_fit():
    assert AppDriver("--preset outlier").press_keys("M").session.mode.selected_row == 23


def test_keys_select_and_move_a_point(path):
    app = select_point(AppDriver(f"{path} --lr 0.01"), 8).press_keys("< < down down left")
    dataset = get_dataset(app)
    assert np.flatnonzero(dataset.y != 2 * np.arange(9) + 1).tolist() == [6]
    assert dataset.y[6] < 12 and 5 < dataset.x[6] < 6
    assert app.press_keys("escape").simulation.initial_experiment.source.edit is None


def test_escape_during_a_drag_ends_it(path):
    app = AppDriver(f"{path} --lr 0.01")
    column, row = drag_point(app, 8, 3, release=False)
    app.press_keys("escape").send(encode_mouse_event(DRAG, column, row + 1))
    assert app.simulation.initial_experiment.source.edit is None


def test_a_point_keeps_its_class(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,no\n2,yes\n3,no\n4,yes\n")
    dataset = get_dataset(select_point(AppDriver(f"{tmp_path}/t.csv --lr 0.1"), 0).press_keys("up right"))
    assert dataset.y.tolist() == [0, 1, 0, 1] and dataset.x[0] > 1


def test_every_run_of_a_race_gets_the_edit(path):
    app = AppDriver(f"{path} --race degree=1,2 --lr 1e-4").press_keys("n B")
    simulation = select_point(app, 8).press_keys("down").simulation
    assert [run.objective.training_data.targets[8] < 17 for run in simulation.runs] == [True, True]
    assert ([len(run.start) for run in simulation.runs], simulation.selected_index) == ([2, 3], 1)


def test_refusals_give_the_reason(tmp_path):
    assert "over one input" in AppDriver("--preset features").press_keys("M").get_text()
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{index % 97},{index % 89}\n" for index in range(4_000)))
    app = AppDriver(f"{tmp_path}/t.csv --degree 3").press_keys("M")
    assert "this has 12,000" in app.get_unwrapped_text() and app.session.mode is None
