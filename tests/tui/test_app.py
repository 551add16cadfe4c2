"""Input is resolved against the current state, whatever the last frame showed."""

import pytest

from tests.harness import AppDriver, encode_click, encode_keys, encode_mouse_event

SIZE = (80, 24)
LEFT_BUTTON, LEFT_DRAG, MOVE_WITHOUT_BUTTON = 0, 32, 35
SLOPE_PANE = (60, 10)


def draw_after_keys(arguments, keys, size=SIZE):
    driver = AppDriver(arguments, size).press_keys(keys)
    driver.get_cell_buffer()
    return driver


@pytest.mark.parametrize(
    ("arguments", "drawn_keys", "burst_keys", "target"),
    [
        pytest.param("--preset features", "vv p line", "enter", SLOPE_PANE, id="slope-of-a-removed-parameter"),
        pytest.param("", "4", "p parabola enter", (30, 10), id="removed-map"),
        pytest.param("", "", "v", SLOPE_PANE, id="slope-of-another-parameter"),
        pytest.param("", "", "4", (20, 8), id="zoomed-map"),
        pytest.param("", "2", "2", "3 Slope", id="pane-title"),
        pytest.param("", "", "ffff", "0.01", id="header-rate"),
        pytest.param("", "", "m", "m Mirror", id="footer"),
        pytest.param("", "", "t slope enter", "   2 ", id="lesson-answer"),
        pytest.param("", "t slope enter", "escape", (5, 21), id="answer-of-a-closed-lesson"),
        pytest.param("", "", "w", (40, 10), id="sweep"),
        pytest.param("data.csv", "", "c", "third", id="column-picker"),
        pytest.param("", "", "p hou", "houses", id="filtered-menu"),
    ],
)
def test_click_in_a_burst_equals_a_click_after_a_frame(write_table, arguments, drawn_keys, burst_keys, target):
    write_table([1, 2, 4], [3, 5, 8], [2, 7, 1], [9, 4, 6], header="first,second,third,fourth")
    reference = draw_after_keys(arguments, drawn_keys).press_keys(burst_keys)
    position = reference.find_text(target) if isinstance(target, str) else target
    reference.click(*position)
    expected = reference.simulation.experiment.config.start, reference.get_text().splitlines()
    AppDriver.close_all()

    driver = draw_after_keys(arguments, drawn_keys).send(*encode_keys(burst_keys), encode_click(*position))
    assert (driver.simulation.experiment.config.start, driver.get_text().splitlines()) == expected


def test_click_before_the_first_frame_moves_the_point():
    assert AppDriver(size=SIZE).send(encode_click(*SLOPE_PANE)).simulation.initial_experiment.config.start[0] > 0


def test_click_on_a_pane_title_in_move_mode_zooms_the_pane():
    session = AppDriver().press_keys("m").click_on("3 Slope").session
    assert (session.zoomed_pane, session.dialog, session.mode) == ("slope", None, None)


def test_hidden_footer_of_a_tiny_window_ignores_clicks():
    driver = AppDriver(size=(50, 10)).press_keys("escape").click(3, 9)
    assert not driver.session.playback.is_playing


@pytest.mark.parametrize(
    "packets",
    [
        pytest.param([encode_click(50, 20), encode_mouse_event(MOVE_WITHOUT_BUTTON, 60, 22)], id="after-release"),
        pytest.param(
            [encode_mouse_event(LEFT_BUTTON, 50, 20), encode_mouse_event(MOVE_WITHOUT_BUTTON, 60, 22)],
            id="release-not-reported",
        ),
        pytest.param(
            [encode_click(50, 20), encode_click(118, 39), encode_mouse_event(LEFT_DRAG, 60, 22)], id="drag-from-footer"
        ),
        pytest.param(
            [encode_mouse_event(LEFT_BUTTON, 50, 20), "w", encode_mouse_event(LEFT_DRAG, 60, 22)], id="under-the-sweep"
        ),
    ],
)
def test_only_a_drag_on_the_visible_surface_rotates_it(packets):
    view = draw_after_keys("", "5", (120, 40)).send(*packets).session.view
    assert (view.azimuth_offset, view.elevation_offset) == (0, 0)


@pytest.mark.parametrize(
    ("keys_during_job", "keys_after_job", "expected"),
    [
        (": move space to enter", "1,2,3 enter", "has 3 values, for w and b"),
        (": pair enter", "w2,b enter", "two different parameters, such as w, b"),
        (": plot space against enter", "bedrooms enter", "has no input"),
    ],
)
def test_dialog_is_validated_against_the_problem_that_a_job_loaded(
    write_table, keys_during_job, keys_after_job, expected
):
    driver = AppDriver("--preset features").defer_jobs()
    driver.press_keys(f"o {write_table([1, 2, 4], [3, 5, 8])} enter {keys_during_job}").finish_jobs()
    assert expected in driver.press_keys(keys_after_job).get_unwrapped_text()
    assert (
        driver.simulation.initial_experiment.config.start,
        driver.session.view.parameter_pair,
        driver.session.view.x_input_index,
    ) == ((0, 0), None, None)


def test_answer_is_not_graded_after_a_job_has_ended_the_lesson(write_table):
    driver = AppDriver().press_keys("t by-hand enter").defer_jobs()
    player = driver.session.lesson_player
    driver.press_keys(f"escape o {write_table([1, 2, 4], [3, 5, 8])} enter t enter 1").finish_jobs()
    results = player.results.format_counts()
    assert "lesson has ended" in driver.press_keys("enter").get_unwrapped_text()
    assert (player.results.format_counts(), driver.session.dialog) == (results, None)
