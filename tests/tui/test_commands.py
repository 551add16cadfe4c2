"""Every key, from the bytes that a terminal sends to the screen."""

import pytest

from gdtui.tui.app import GdtuiApp
from gdtui.tui.commands import ACTIONS_BY_KEY
from tests.harness import AppDriver

# The keys, then the expected texts on the screen. A text with a leading ! must be absent.
CASES = [
    ("M down", "edited data", "Moved to"),
    ("", "step 0 ", "paused", "1 Fit", "2 Loss", "3 Slope", "4 Map", "t Lessons"),
    ("n right", "step 2 "),
    ("n", "w = 1.028 − 0.01 × (-32.21) = 1.35", "slope -32.21 < 0, so w increases", "10.57 "),
    ("n n left left left", "step 0 "),
    ("g 4 0 enter", "step 40 ", "as b moves, the curve slides"),
    ("space", "playing"),
    ("space space", "paused"),
    ("n up r", "step 0 ", "rate 0.015"),
    ("l 0 , 0 2 enter", "rate 0.02 "),
    ("l 5 escape", "rate 0.01 "),
    ("l q enter", "'q' is not a number"),
    ("l left backspace right 2 enter", "rate 0.12 "),
    ("n n up n left", "rate 0.015 (was 0.01)", "▲"),
    ("+ = down -", "rate 0.01 "),
    ("l 1 enter n a", "step 0 ", "rate 0.014", "Descending"),
    ("m right up enter", "y = 0.05x + 0.2"),
    ("m m", "so w decreases"),
    ("m 2 , 3 enter", "y = 2x + 3"),
    ("m r", "!y = 0x"),
    ("f f s", " 5/s"),
    ("1", "1 Fit", "!2 Loss"),
    ("2", "2 Loss", "!1 Fit"),
    ("3 3", "1 Fit", "3 Slope"),
    ("4", "4 Map", "!3 Slope"),
    ("5", "5 Surface", "!4 Map"),
    ("p x o r enter 6", "6 Network", "!2 Loss"),
    ("6", "needs hidden layers"),
    ("< > [ ]", "5 Surface"),
    ("tab tab", "2 Loss", "!1 Fit"),
    ("?", "Help", "guided lessons", "tangent"),
    ("e n", "step 1 ", "error × x", "= -32.21"),
    ("h n", "(held)", "!b = 0 −"),
    ("v", "J(b)", "so b increases"),
    ("d", "⡇"),
    ("y", "!log, by step"),
    ("p h o u enter", "houses", "half-MSE"),
    ("o", "Open file"),
    ("c", "Holdout…"),
    ("z", "x is standardized", "your units"),
    ("j w ^ 4 enter", "J = w^4", "!1 Fit"),
    ("u down enter n", "momentum", "v_w = 0.9 ×"),
    ("k enter enter A", "▶A 0.01", " B 0.015"),
    ("w b enter", "rate 0.028"),
    ("x", "Save CSV"),
    ("t enter", "page 1 of"),
    ("i i", "Glyphs: ascii", "!│"),
    ("ctrl+p l o s s enter", "half-MSE"),
    (": s t e p enter", "step 1 "),
]


def start_app_with_keys(keys, arguments=""):
    driver = AppDriver(arguments)
    for key in keys.split():
        driver.press_keys(key)
        if driver.session.mode:
            driver.advance_time()
    return driver


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_keys_produce_the_expected_screen(case):
    keys, *expected_texts = case
    screen = start_app_with_keys(keys).get_text()
    for text in expected_texts:
        assert (text.removeprefix("!") in screen) != text.startswith("!"), screen


@pytest.mark.parametrize("keys", ["q", "ctrl+c", "l ctrl+c", "? q", "p q"])
def test_quit_keys_exit_with_code_zero(keys):
    assert start_app_with_keys(keys).app.return_code == 0


@pytest.mark.parametrize("keys", ["ctrl+z", "l ctrl+z"])
def test_ctrl_z_suspends_the_app(keys, monkeypatch):
    suspended_steps = []
    monkeypatch.setattr(GdtuiApp, "suspend_to_shell", lambda app: suspended_steps.append(app.session.simulation.step))
    start_app_with_keys(f"n {keys}")
    assert suspended_steps == [1]


def test_cases_cover_every_bound_key():
    tested_keys = {" " if key == "space" else key for case in CASES for key in case[0].split()}
    assert set(ACTIONS_BY_KEY) - tested_keys == {
        *"BCDEF",
        "ctrl+z",
        *(f"shift+{direction}" for direction in ("left", "right", "up", "down")),
    }
