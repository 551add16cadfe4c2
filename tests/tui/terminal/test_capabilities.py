"""Terminals, locales, systems and shells. Windows and macOS are mocked."""

import os
import re
import subprocess
import sys
import unicodedata
from types import SimpleNamespace

import pytest

from benchmarks.terminal import GDTUI, Terminal
from gdtui import cli
from gdtui.config.shells import get_quote_function
from gdtui.plots.terminal import glyphs
from gdtui.tui.terminal import capabilities
from gdtui.tui.terminal.display import Display
from tests.harness import AppDriver


@pytest.mark.parametrize(
    ("term", "colorterm", "color_count"),
    [
        ("alacritty", "", 256),
        ("foot", "", 256),
        ("xterm-ghostty", "", 256),
        ("xterm", "", 16),
        ("xterm", "truecolor", 1 << 24),
    ],
)
def test_color_count_follows_the_environment(monkeypatch, term, colorterm, color_count):
    monkeypatch.setenv("TERM", term)
    monkeypatch.setenv("COLORTERM", colorterm)
    assert capabilities.get_color_count() == color_count


@pytest.mark.parametrize(
    ("locale", "encoding", "name"),
    [
        ("en_IN", "utf-8", "braille"),
        ("en_US", "iso8859-1", "ascii"),
        ("de_DE.ISO-8859-1", "utf-8", "ascii"),
        ("", "cp1252", "ascii"),
    ],
)
def test_glyph_set_follows_the_encoding(monkeypatch, locale, encoding, name):
    monkeypatch.setattr(os, "environ", {"LANG": locale})
    monkeypatch.setattr("locale.getencoding", lambda: encoding)
    assert glyphs.choose_glyph_set("auto").name == name


def test_ambiguous_width_characters_are_avoided_when_wide():
    with Terminal([GDTUI], (80, 24), answers_queries=False) as terminal:
        terminal.wait_for_text("q Quit")
        terminal.send_keys("\x1b[1;3R")
        terminal.wait_for_text("+ 1 Fit")
        terminal.send_keys("n\x1b[1;1R\x1b[1;1R")
        terminal.wait_until(lambda: terminal.send_keys("\x1b[1;1R") and not terminal.get_text().isascii())
        assert "A" not in map(unicodedata.east_asian_width, terminal.get_text())


def test_synchronized_output_is_used_only_when_supported():
    with Terminal([GDTUI], (80, 24)) as terminal:
        terminal.wait_for_text("q Quit")
        assert b"2026h" not in terminal.get_output()
        terminal.send_keys("\x1b[?2026;2$yn")
        terminal.wait_for_text("step 1 ")
        terminal.read_chunks(0.2)
        assert terminal.get_output().count(b"2026h") == terminal.get_output().count(b"2026l") > 0


def test_app_runs_without_the_default_selector():
    script = "import selectors, gdtui.cli as c; selectors.DefaultSelector.register = None; exit(c.main([]))"
    with Terminal([sys.executable, "-c", script], (80, 24)) as terminal:
        terminal.wait_for_text("q Quit")
        terminal.send_keys("nq")
        assert terminal.wait_for_exit() == 0


def test_windows_gets_no_queries_and_reads_keys_from_the_console(monkeypatch):
    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os, "open", lambda name, _: name)
        patch.setattr(os, "dup2", lambda *handles: calls.append(handles))
        cli.attach_stdin_to_terminal()
        display = Display()
        display.query_capabilities(SimpleNamespace(write=calls.append), 0.0, should_probe_width=True)
    assert (calls, display.flow_controller.register_frame("frame", 0.0)) == ([("CONIN$", 0)], "frame")


@pytest.mark.parametrize(
    ("environment", "platform", "expected"),
    [
        ({"SHELL": "/usr/bin/fish"}, "linux", """'it'"'"'s 5% $a\\\\'"""),
        ({}, "win32", "'it''s 5% $a\\'"),
        ({"PROMPT": "$P$G"}, "win32", '"it\'s 5"^%" $a\\\\"'),
    ],
)
def test_commands_are_quoted_for_the_users_shell(monkeypatch, environment, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment)
        patch.setattr(sys, "platform", platform)
        quote = get_quote_function()
    assert (quote("it's 5% $a\\"), quote("--lr")) == (expected, "--lr")


@pytest.mark.parametrize("argument", ["it's 5% $a\\", "a\x1b[2J`b`\n"])
def test_quoted_argument_round_trips_through_bash(argument):
    assert subprocess.check_output(["bash", "-c", f"printf %s {get_quote_function()(argument)}"], text=True) == argument


def test_command_is_printed_again_on_quitting():
    with Terminal([GDTUI, "--lr", "0.02"], (80, 24)) as terminal:
        terminal.wait_for_text("q Quit")
        terminal.send_keys("xcopy\rq")
        terminal.wait_for_exit()
        assert re.search(r"\ngdtui .*--lr 0.02 ", terminal.get_text())


@pytest.mark.parametrize(
    ("value", "expected"), [("0;15", True), ("0;default;7", True), ("15;0", False), ("7;8", False), ("", False)]
)
def test_initial_background_follows_colorfgbg(monkeypatch, value, expected):
    monkeypatch.setenv("COLORFGBG", value)
    assert capabilities.has_light_background() is expected


def test_background_query_precedes_the_cursor_query_that_exit_waits_for():
    writes = []
    Display().query_capabilities(SimpleNamespace(write=writes.append, flush=list), 0.0, should_probe_width=False)
    assert "".join(writes).endswith("\x1b]11;?\x1b\\\x1b[6n")


def test_reported_background_survives_other_data_and_lessons():
    driver = AppDriver().send("\x1b]11;rgb:ffff/ffff/ffff\x1b\\")
    for keys in ("", "p classes enter", "t enter", "escape"):
        assert driver.press_keys(keys).session.view.is_light_background
    assert not driver.send("\x1b]11;rgb:0000/0000/0000\x07").session.view.is_light_background
