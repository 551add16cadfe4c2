"""The rendered screen, at several sizes and with each glyph set."""

import os
import re
from collections import defaultdict
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pytest

from gdtui.messages.verdict import format_verdict
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.glyphs import BRAILLE, CONSOLE
from gdtui.plots.terminal.rasterizer import get_patterns
from gdtui.plots.terminal.styles import RUN_STYLES, STYLES, StyleId
from tests.harness import AppDriver

CONSOLE_FONT_CHARACTERS = set("█░▒▶◀▲▼♦•·■←→↑↓²─│┌┐└┘┼┴┬├┤")
SNAPSHOTS = {
    "start": ("", (120, 40), "n"),
    "diverging": ("--lr 0.04", (80, 24), "nnnnnn"),
    "parabola": ("--preset parabola --lr 0.9", (80, 24), "nnn"),
    "race": ("--preset rates", (80, 24), "g30 enter D"),
    "ascii": ("--preset houses --lr 0.3", (60, 16), "nn ii escape"),
}


def render_style_map(buffer):
    """Return a letter for each cell's style, followed by a legend."""
    letters = defaultdict(lambda: "~")  # shading, and the styles drawn over it
    letters |= {
        style_id: style_id.name[-1] if style_id in RUN_STYLES else ascii_lowercase[style_id] for style_id in StyleId
    }
    rows = (
        "".join(re.sub(r"\S", letters[style_id], text) for text, style_id, _ in buffer.iterate_runs(row)).rstrip()
        for row in range(buffer.height)
    )
    return "\n".join(
        [*rows, "", *(f"{letters[style_id]} {style_id.name} {STYLES[style_id].color}" for style_id in StyleId)]
    )


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_snapshot(name):
    """GDTUI_SNAPSHOTS=update rewrites the snapshot files."""
    arguments, size, keys = SNAPSHOTS[name]
    buffer = AppDriver(arguments, size).press_keys(keys).get_cell_buffer()
    path = Path(__file__).with_name("snapshots") / f"{name}.txt"
    text = f"{buffer.to_text()}\n\n{render_style_map(buffer)}\n"
    if os.environ.get("GDTUI_SNAPSHOTS") == "update":
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "arguments", ["", "--preset years --lr 0.01", "--optimizer adam --standardize", "--preset rates"]
)
def test_verdict_and_update_are_complete_or_one_named_key_away(arguments):
    driver = AppDriver(arguments).press_keys("nnn")
    verdict = format_verdict(driver.simulation.run, driver.simulation.initial_experiment)
    for size in [(60, 16), (70, 20), (80, 24), (100, 28), (120, 40), (300, 90), (60, 90), (300, 16)]:
        driver.size = size
        screen = driver.get_unwrapped_text()
        assert "q Quit" in screen and (driver.simulation.is_race or "3 Slope" in screen)
        if "Enter More" in screen:
            assert size[1] < 28
            screen = " ".join(driver.press_keys("enter").get_text().replace("│", " ").split())
            driver.press_keys("enter")
        assert verdict in screen
        assert driver.simulation.is_race or re.search(r"w = \S+ − .* = \S+ .*b = \S+ − .* = \S+", screen)


def test_three_core_panes_fit_80_by_24_beside_every_notice(write_table):
    name = write_table(range(1990, 1999), [5, 1] * 4 + [3], [1, 2, "NA", 4, 6, 6, 7, 9, 9], header="year,other,sales")
    screen = AppDriver(name, (80, 24)).get_unwrapped_text()
    assert all(text in screen for text in ("1 Fit", "2 Loss", "3 Slope", "line 4", "NaN", "standardized", "your units"))


def test_small_window_shows_the_minimum_size_and_keeps_the_run():
    driver = AppDriver(size=(30, 5)).press_keys("nnn")
    assert "60x16" in driver.get_text()
    driver.size = (80, 24)
    assert "step 3" in driver.get_text()


def test_tiny_update_is_shown_with_enough_digits():
    assert "= -3.99992" in AppDriver("--preset parabola --lr 0.00001").get_text()


def test_fit_and_map_axes_are_constant_during_playback():
    driver, borders = AppDriver(), set()
    for _ in range(100):
        fit_border, map_border = (
            row for row in driver.press_keys("nnn").get_text().splitlines() if row.startswith("╰")
        )
        borders.add((fit_border[:60], map_border[60:]))
    assert len(borders) == 1


def test_panes_name_the_direction_of_an_off_screen_point():
    screen = AppDriver("--preset houses --lr 10").press_keys("nnn").get_text()
    assert (screen.count("point is off the top"), screen.count("line is off the top")) == (1, 1)


def test_momentum_is_named_when_it_goes_uphill():
    assert "yet momentum carries w uphill" in AppDriver("--optimizer momentum").press_keys("nn").get_text()


def test_explanation_rows_sum_to_the_gradient():
    text = AppDriver("--preset houses").press_keys("ne").get_text()
    assert re.search(r"1 +300 +10.5 +-289.5 +83810 +-289.5 .*\n.*2 +500 +17 +-483 +233289 +-966 ", text)
    assert re.search(r"sum +-772.5 +317099 +-1255.5", text)
    assert "0.5 × (sum of error²) / N = 0.5 × 317099 / 2 = 79275" in text
    assert "(sum of error × x) / N = (-1255.5) / 2 = -627.8" in text


@pytest.mark.parametrize(("column", "row", "should_move_b"), [(40, 28, False), (100, 25, True)])
def test_click_moves_the_point_there(column, row, should_move_b):
    driver = AppDriver().press_keys("n")
    b = driver.simulation.run.state.parameters[1]
    driver.click(column, row)
    assert (driver.simulation.step, driver.simulation.run.state.parameters[1] != b) == (0, should_move_b)
    assert "●" in [line[column] for line in driver.get_text().splitlines()[18:35]]


@pytest.mark.parametrize("keys", ["", "?", "e", ":", "w", "k", "t", "m", "l", "d", "t enter", "5", "g300 enter"])
def test_limited_glyph_sets_use_only_supported_characters(keys):
    ascii_driver = AppDriver("--batch-size 5 --optimizer adam", glyph_set="ascii")
    console_driver = AppDriver("--batch-size 5 --optimizer adam")
    console_driver.session.update_view(glyphs=CONSOLE)
    assert ascii_driver.press_keys(f"nn {keys}").advance_time().get_text().isascii()
    assert not re.search(r"\?\w|\w\?\w", ascii_driver.get_text())
    console_driver.press_keys(f"nn {keys}").advance_time()
    assert {character for character in console_driver.get_text() if not character.isascii()} <= CONSOLE_FONT_CHARACTERS


def create_blank_canvas():
    return Canvas(CellBuffer.create_blank(20, 5, BRAILLE), Axis(0, 1), Axis(0, 1))


@pytest.mark.parametrize("far_value", [2, 1e8, 1e308, np.inf])
def test_line_to_a_far_point_is_clipped(far_value):
    canvas = create_blank_canvas()
    polyline = canvas.clip_polyline([0.51, 0.51, np.nan, 7], [0.5, far_value, np.nan, 7])
    canvas.draw_patterns(get_patterns(polyline, canvas.width, canvas.height), StyleId.PLAIN)
    assert [len(row) for row in canvas.buffer.to_text().split("\n")] == [11, 11, 11, 0, 0]


def test_rewound_step_uses_the_settings_before_b_was_frozen():
    driver = AppDriver().press_keys("g40 enter")
    assert "as b moves" in driver.get_text()
    assert "as b moves" in driver.press_keys("n h nn left left left").get_text()


def test_notices_collapse_into_the_header_after_a_key(write_table):
    driver = AppDriver(write_table([1, 2, 3, 4], [1, "NA", 4, 6]), (80, 24))
    assert "Skipped 1 row" in driver.get_text()
    assert "Skipped" not in driver.press_keys("n").get_text() and "1 skipped" in driver.get_text().splitlines()[0]


@pytest.mark.parametrize("keys", ["c", "g", "g x enter", "l x enter", "o", "i i i"])
def test_no_message_or_field_covers_an_axis(keys):
    bottom_borders = re.findall(r"╰[^╯\n]*\d[^╯\n]*╯", AppDriver(size=(80, 24)).press_keys(keys).get_text())
    assert len(bottom_borders) >= (2 if keys == "c" else 3)  # a menu lies over the fit pane


def test_race_of_six_gives_most_of_a_small_screen_to_the_loss():
    rows = AppDriver("--preset rates", (80, 24)).get_text().splitlines()
    assert "2 Loss" in rows[1] and "Fit" not in rows[1]
    assert next(row for row, line in enumerate(rows) if line.startswith("╰")) > 14


def test_compared_numbers_have_the_same_digits():
    driver = AppDriver("--loss half-mse --lr 0.02")
    for step in (300, 1200, 1500, 3000):
        loss, min_loss = re.search(
            r"Loss  (\S+) \(best (\S+)\)", driver.press_keys(f"g{step} enter").get_text()
        ).groups()
        assert float(loss) >= float(min_loss)


@pytest.mark.parametrize("keys", ["", "w", "5", "k enter enter"])
def test_answers_can_be_hidden(keys):
    driver = AppDriver("--lr 0.03").press_keys(f"nn : Hide enter {keys}").advance_time()
    assert not re.search(r"[⠒~] best|\(best|limit|minimum|[dD]iverging|cure|0\.089|╌", driver.get_text())
    assert "limit" in driver.press_keys("escape : Hide enter").get_text()
