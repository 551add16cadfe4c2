"""Input fields, menus, the palette, the footer and the mouse."""

import pytest

from gdtui.config.presets import PRESETS
from gdtui.plots.terminal.styles import STYLES
from tests.harness import AppDriver

ALT_BACKSPACE, ALT_LEFT, OPTION_LEFT, OPTION_RIGHT = "\x1b\x7f", "\x1b[1;3D", "\x1bb", "\x1bf"


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("\x17", "w + sin "),
        (ALT_BACKSPACE, "w + sin "),
        (ALT_LEFT + "\x0b", "w + sin "),
        (OPTION_LEFT * 2 + "a", "w + asin b"),
        ("\x1b\x1b[D2", "w + sin 2b"),
        ("\x01" + OPTION_RIGHT + "\x0b", "w + "),
        ("\x15x", "x"),
        ("\x1bq", "w + sin b"),
    ],
)
def test_input_field_supports_shell_editing_keys(keys, text):
    driver = AppDriver().send("jw + sin b" + keys)
    assert driver.app.screen.field.value == text
    assert f"> {text.strip()}" in driver.get_text()


def test_option_left_does_not_end_a_lesson():
    assert AppDriver().press_keys("t enter").send(OPTION_LEFT).session.lesson_player


def test_burst_is_processed_in_order_across_dialogs():
    driver = AppDriver().send("phou\rl0.05\x7f2\rnn:step\rumom\rl1/4\rg7\rn")
    run = driver.simulation.run
    assert (run.step, run.trainer.learning_rate, run.trainer.optimizer.name) == (8, 0.25, "momentum")
    assert "houses" in driver.get_text()


def test_rate_prompt_is_in_the_header_and_does_not_pause_playback():
    driver = AppDriver().press_keys("space l 0.02").advance_time(2)
    assert driver.simulation.step > 3
    assert "playing  learning rate 0.02 " in driver.get_text().splitlines()[0]
    assert (driver.press_keys("enter").simulation.run.trainer.learning_rate, driver.session.playback.is_playing) == (
        0.02,
        True,
    )


def test_palette_searches_fuzzily():
    assert AppDriver().press_keys(": stdz enter").simulation.initial_experiment.is_scaled
    assert "no match" in AppDriver().press_keys(": qqq").get_text()


@pytest.mark.parametrize(("key", "title"), [("p", "Presets"), (":", "Commands")])
def test_click_on_a_title_or_outside_a_list_selects_nothing(key, title):
    driver = AppDriver().press_keys(f"nn {key}").click_on(title)
    assert (driver.simulation.step, title in driver.get_text()) == (2, True)
    driver.click(2, 6)
    assert (driver.simulation.step, driver.session.dialog, title in driver.get_text().splitlines()[2]) == (
        2,
        None,
        False,
    )


@pytest.mark.parametrize(
    ("keys", "target", "expected_text"),
    [
        ("", "n Step", "step 1 "),
        ("", "space Play", "space Pause"),
        ("", "0.01", "Apply from the next step"),
        ("", "step 0", "Go to step"),
        ("", "3 Slope", "Esc All panes"),
        ("p", "houses", "half-MSE"),
        (":", "Rate up", "rate 0.015"),
        ("n ?", "Esc Close", "Descending"),
        ("l 0.5", "Enter Apply", "Diverging"),
    ],
)
def test_click_activates_its_target(keys, target, expected_text):
    driver = AppDriver().press_keys(keys)
    assert expected_text not in driver.get_text()
    assert expected_text in driver.click_on(target).get_text()


def test_lesson_is_answered_by_a_click():
    for number in (1, 2):
        driver = AppDriver().press_keys("t slope enter")
        player = driver.session.lesson_player
        choice = player.page.choices[number - 1]
        driver.click_on(f" {number} {player.fill_template(choice.text)[:8]}")
        assert (player.is_page_done, bool(player.feedback)) == (True, bool(choice.feedback))


def test_tab_completes_a_path(write_table, tmp_path):
    (tmp_path / "course").mkdir()
    for name in ("rents1.csv", "rents2.csv"):
        write_table([1, 2], [3, 5], name=f"course/{name}")
    driver = AppDriver().press_keys("o c tab tab")
    assert "> course/rents" in driver.get_text() and "rents1.csv  rents2.csv" in driver.get_text()
    assert driver.press_keys("2 tab enter").simulation.initial_experiment.source.name == "rents2.csv"


def test_help_opens_on_one_short_page():
    driver = AppDriver(size=(80, 24)).press_keys("?")
    assert all(text in driver.get_text() for text in ("play or pause", "quit", "Mouse", "4 Map", "the other keys"))
    assert "Setting up" not in driver.get_text()
    assert "Setting up" in driver.press_keys("space").get_text()


def test_scrollable_page_has_a_scrollbar():
    buffer = AppDriver(size=(80, 24)).press_keys("?").get_cell_buffer()
    is_thumb = [
        STYLES[style_id].is_visible_on_spaces
        for row in (2, 20)
        for _, style_id, _ in buffer.get_region(78, row, 1, 1).iterate_runs(0)
    ]
    assert is_thumb == [True, False]


def test_menus_list_the_basic_items_first():
    assert [item.name for item in AppDriver().press_keys("u").session.dialog.items[:3]] == ["gd", "momentum", "adam"]
    assert list(PRESETS)[:3] == ["line", "parabola", "houses"]


def test_markup_in_a_file_error_is_not_interpreted(write_table):
    driver = AppDriver().press_keys("o " + write_table([1, 2, 3], [3, 5, 8], header="[bold]$x[/] id,y") + " enter")
    assert '"[bold]$x[/] id" only numbers the rows' in driver.get_unwrapped_text()


def test_palette_paging_works_at_zero_list_height():
    driver = AppDriver(size=(8, 3)).press_keys(": pagedown")
    driver.size = (80, 24)
    assert driver.press_keys("enter").session.mode  # the eleventh command moves a data point
