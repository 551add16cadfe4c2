"""The installed command, on a real pseudo-terminal."""

import os
import re
import signal
import subprocess
import sys
import termios

import pytest

from benchmarks.terminal import GDTUI, Terminal

SHELL = ["bash", "--norc", "--noprofile", "-i"]
SHELL_ENV = {"PS1": "prompt> ", "HISTFILE": "/dev/null"}


def start_app(*arguments, command=(GDTUI,), size=(80, 24), **options):
    terminal = Terminal([*command, *arguments], size, **options)
    terminal.wait_for_text("q Quit")
    return terminal


def assert_restored(terminal):
    modes = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", terminal.get_output()))
    assert modes == {b"1049": b"l", b"25": b"h", b"7": b"h", b"1000": b"l", b"1002": b"l", b"1006": b"l", b"2004": b"l"}
    assert termios.tcgetattr(terminal.fd) == terminal.initial_attributes


def test_burst_is_processed_in_order_and_output_stops_when_idle():
    with start_app() as terminal:
        initial_frame_count = terminal.get_output().count(b"\x1b[6n")
        terminal.send_keys("n" * 200 + "l0.05\x7f2\rnn\x1b[D")
        terminal.wait_for_text("step 201 ")
        terminal.read_chunks(0.3)
        assert "rate 0.02 " in terminal.get_text()
        assert terminal.get_output().count(b"\x1b[6n") - initial_frame_count <= 2
        assert terminal.read_chunks(0.5) == []


@pytest.mark.parametrize("keys", ["q", "\x03", "l\x03", "\x1b\x03", "l\x1b\x03"])
def test_quitting_restores_the_terminal_and_prints_the_result(keys):
    with start_app() as terminal:
        terminal.send_keys("n" + keys)
        assert terminal.wait_for_exit() == 0
        assert_restored(terminal)
        assert "After 1 step: w = 1.02797, b = 0.170966" in terminal.get_text()


def test_sigterm_restores_the_terminal():
    with start_app() as terminal:
        terminal.send_keys(" ")
        terminal.process.terminate()
        assert terminal.wait_for_exit() == 128 + signal.SIGTERM
        assert_restored(terminal)


def test_unhandled_exception_restores_the_terminal():
    script = "import gdtui.simulation.simulation as s, gdtui.cli as c; s.Simulation.advance = None; exit(c.main([]))"
    with start_app(command=(sys.executable, "-c", script)) as terminal:
        terminal.send_keys(" ")
        assert terminal.wait_for_exit() == 1
        assert_restored(terminal)
        assert b"TypeError" in terminal.get_output()


@pytest.mark.parametrize("keys", ["", " "])
@pytest.mark.parametrize("shell_prefix", ["", "trap '' HUP;"])
def test_hang_up_ends_the_process(shell_prefix, keys):
    # With SIGHUP ignored, the parent shell survives and gdtui may receive no signal.
    with start_app(
        command=("sh", "-c", f"{shell_prefix} '{GDTUI}'; exit 7" if shell_prefix else f"exec '{GDTUI}'")
    ) as terminal:
        terminal.send_keys(keys)
        terminal.hang_up()
        assert terminal.process.wait(30) == (7 if shell_prefix else 128 + signal.SIGHUP)


def test_suspend_and_resume():
    with Terminal(SHELL, (80, 24), SHELL_ENV) as terminal:
        terminal.send_keys(f"'{GDTUI}'\r")
        terminal.wait_for_text("q Quit")
        terminal.send_keys("nn\x1a")
        terminal.wait_for_text("Stopped")
        assert "q Quit" not in terminal.get_text()
        terminal.send_keys("fg\r")
        terminal.wait_for_text("step 2 ")
        terminal.send_keys("nq")
        terminal.wait_for_text("After 3 steps")


def test_in_flight_responses_do_not_reach_the_shell():
    with Terminal(SHELL, (80, 24), SHELL_ENV, round_trip_seconds=0.3) as terminal:
        terminal.send_keys(f"'{GDTUI}' --speed 30\r")
        terminal.wait_for_text("q Quit")
        terminal.send_keys(" ")
        terminal.wait_until(lambda: terminal.get_step() > 10)
        terminal.send_keys("q")
        terminal.wait_for_text("prompt>")
        terminal.read_chunks(1)
        assert terminal.get_text().rstrip().endswith("prompt>")
        assert "1R" not in terminal.get_text()


@pytest.mark.parametrize("split_index", [1, 2])
def test_arrow_key_split_across_packets_is_decoded(split_index):
    with start_app() as terminal:
        terminal.send_keys("l0.02" + "\x1b[D"[:split_index])
        terminal.read_chunks(0.25)
        terminal.send_keys("\x1b[D"[split_index:] + "1\rn")
        terminal.wait_for_text("step 1 ")
        assert "rate 0.012 " in terminal.get_text()


@pytest.mark.parametrize("arguments", [["--speed", "10000", "--lr", "1e-5"], ["--speed", "100", "--lr", "0.03"]])
def test_slow_link_drops_frames_and_keeps_few_bytes_in_flight(arguments):
    with start_app(*arguments, size=(120, 40), bytes_per_second=8_000, round_trip_seconds=0.1) as terminal:
        terminal.send_keys(" ")
        terminal.wait_until(lambda: terminal.get_step() > 200)
        packet_count = len(terminal.received_chunks)
        terminal.send_keys(" ")
        terminal.wait_for_text("paused")
        assert terminal.get_output().count(b"\x1b[6n") < terminal.get_step() / 2
        assert len(terminal.get_output(packet_count)) < 8_000


def test_playback_works_without_query_responses():
    with start_app("--speed", "3000", answers_queries=False) as terminal:
        terminal.send_keys(" ")
        terminal.wait_for_text("Converged")
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0


def test_click_and_a_paste_arrive():
    with start_app() as terminal:
        terminal.send_keys("\x1b[<0;72;10M\x1b[<0;72;10m")
        terminal.wait_for_text("so w decreases")
        terminal.send_keys("l\x1b[200~0.007\n\x1b[201~\rn")
        terminal.wait_for_text("− 0.007 ×")


def test_click_in_the_burst_that_loads_a_preset_uses_that_preset():
    with start_app("--preset", "features") as terminal:
        terminal.send_keys("vv")
        terminal.wait_for_text("J(b)")
        terminal.send_keys("pline\r\x1b[<0;61;11M\x1b[<0;61;11m")
        terminal.wait_until(lambda: re.search(r"The start is now w = \S+, b = 0\.", terminal.get_text()), 20)
        assert terminal.process.poll() is None


ENDLESS_FORECAST_SCRIPT = """
import time
from gdtui import cli
from gdtui.engine.tasks import ResumableTask, Timeout
run_task = Timeout.run_task
Timeout.run_task = lambda timeout, task: run_task(timeout, ResumableTask(iter(lambda: time.sleep(0.002) or 0.0, None)))
exit(cli.main(["--preset", "classes", "--batch-size", "8"]))
"""


@pytest.mark.parametrize(("keys", "expected_step"), [("", 0), ("l0.3\rnnn", 3)])
def test_neither_the_first_frame_nor_quitting_waits_for_the_forecast(keys, expected_step):
    with Terminal([sys.executable, "-c", ENDLESS_FORECAST_SCRIPT], (80, 24)) as terminal:
        terminal.send_keys(keys)
        terminal.wait_for_text("Looking ahead", 20)
        terminal.wait_until(lambda: terminal.get_step() == expected_step, 20)
        assert terminal.process.poll() is None
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0
        assert terminal.get_text().count(f"After {expected_step} steps") == 1
        assert "Looking ahead" not in terminal.get_text()


def test_resizing_keeps_the_run():
    with start_app() as terminal:
        terminal.send_keys("nnn")
        for size, expected_text in (((8, 3), "60x16"), ((300, 90), "4 Map"), ((60, 16), "q Quit")):
            terminal.screen.reset()
            terminal.resize(*size)
            terminal.wait_for_text(expected_text)
        terminal.wait_for_text("step 3 ")


@pytest.mark.parametrize(
    ("env", "expected", "unexpected"),
    [
        ({}, r"38;5;.*[⠀-⣿]", r"38;2;|[\[;]4[0-8][;m]"),
        ({"TERM": "xterm", "COLORTERM": ""}, r"\[31m", r"38;"),
        ({"NO_COLOR": "1"}, r"[▀▄▚]", r"[\[;](3[0-8]|9\d)(;5;\d+)?m"),
        ({"LC_ALL": "C"}, r"@", r"[^\x00-\x7f]"),
        ({"LANG": "C"}, r"@", r"[^\x00-\x7f]"),
        ({"TERM": "linux", "COLORTERM": ""}, r"┌", r"[⠀-⣿╭▘▀▄►◄○]"),
    ],
)
def test_colors_and_glyphs_follow_the_environment(env, expected, unexpected):
    with start_app(env=env) as terminal:
        terminal.send_keys("n")
        # A frame is sent in chunks with the footer first, so the panes must arrive before the help covers them.
        terminal.wait_until(lambda: re.search(expected, terminal.get_output().decode(errors="replace")), 20)
        terminal.send_keys("?")
        terminal.wait_for_text("Scroll")
        assert not re.search(unexpected, terminal.get_output().decode(errors="replace"))


def test_missing_terminal_error_names_the_alternative():
    result = subprocess.run([GDTUI], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, b"")
    assert b"ssh -t" in result.stderr
    with Terminal([GDTUI], env={"TERM": "dumb"}) as terminal:
        assert terminal.wait_for_exit() == 2
        assert "gdtui run" in terminal.get_text()


def test_data_is_read_from_a_pipe_and_keys_from_the_terminal():
    with start_app(command=("sh", "-c", f"printf '1,3\\n2,5\\n4,9\\n' | '{GDTUI}' -")) as terminal:
        terminal.send_keys("g999\rq")
        terminal.wait_for_text("w = 2, b = 1")


def test_quitting_does_not_wait_for_a_file(tmp_path):
    os.mkfifo(tmp_path / "slow.csv")
    with start_app(cwd=tmp_path) as terminal:
        terminal.send_keys("oslow.csv\rn")
        terminal.wait_for_text("Reading the file")
        assert terminal.get_step() == 1
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0


def test_quitting_lets_a_save_finish(tmp_path):
    with start_app(cwd=tmp_path) as terminal:
        terminal.send_keys("g100000\r")
        terminal.wait_for_text("step 100,000")
        terminal.send_keys("x\r\rq")
        assert terminal.wait_for_exit() == 0
        assert (tmp_path / "gdtui-history.csv").read_text().count("\n") == 100_002
