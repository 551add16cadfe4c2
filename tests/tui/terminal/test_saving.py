"""A save is atomic under any interruption, and closed standard streams are handled."""

import json
import signal
import subprocess
import sys
import time

import pytest

from benchmarks.terminal import GDTUI, Terminal
from tests.lessons.test_results import read_page_results

STEP_COUNT = 300_000
ENDLESS_SAVE_SCRIPT = """
import time
from gdtui import cli
from gdtui.report.history import History
History.iterate_csv = lambda *arguments: iter(lambda: time.sleep(0.005) or "row", None)
exit(cli.main([]))
"""


def start_app_and_save(directory, command=(sys.executable, "-c", ENDLESS_SAVE_SCRIPT), step_count=1):
    terminal = Terminal(command, (80, 24), cwd=directory)
    terminal.wait_for_text("q Quit")
    terminal.send_keys(f"g{step_count}\r")
    terminal.wait_until(lambda: terminal.get_step() == step_count)
    terminal.send_keys("x\r\r")
    terminal.wait_until(lambda: any(directory.iterdir()))
    return terminal


def test_quitting_waits_for_the_save(tmp_path):
    with start_app_and_save(tmp_path, [GDTUI], STEP_COUNT) as terminal:
        terminal.send_keys("q")
        terminal.wait_for_text("Waiting for gdtui-history.csv")
        assert terminal.wait_for_exit() == 0
    assert [path.read_text().count("\n") for path in tmp_path.iterdir()] == [STEP_COUNT + 2]


@pytest.mark.parametrize("has_quit", [False, True])
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupted_save_leaves_no_file(tmp_path, signal_number, has_quit):
    with start_app_and_save(tmp_path) as terminal:
        if has_quit:
            terminal.send_keys("\x03")
            terminal.wait_for_text("Waiting for")
        terminal.process.send_signal(signal_number)
        assert terminal.wait_for_exit() == 128 + signal_number
        assert "could not save gdtui-history.csv: it was cut short" in terminal.get_text()
        assert b"Traceback" not in terminal.get_output()
    assert list(tmp_path.iterdir()) == []


def test_hang_up_during_a_save_leaves_no_file(tmp_path):
    with start_app_and_save(tmp_path) as terminal:
        terminal.hang_up()
        assert terminal.process.wait(30) == 128 + signal.SIGHUP
    assert list(tmp_path.iterdir()) == []


def test_full_disk_is_reported_even_after_q(tmp_path):
    with Terminal(["bash", "-c", 'ulimit -f 1; exec "$0"', GDTUI], (80, 24), cwd=tmp_path) as terminal:
        terminal.wait_for_text("q Quit")
        terminal.send_keys("n" * 100 + "x\r\rq")
        assert terminal.wait_for_exit() == 1
        assert "could not save gdtui-history.csv: file too large" in terminal.get_text()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["", "run", "run --format csv", "lesson --list", "--help"])
def test_closed_stdout_gives_a_one_line_error(command):
    with Terminal(["bash", "-c", f'exec "$0" {command} >&-', GDTUI]) as terminal:
        assert terminal.wait_for_exit() == 1
        assert terminal.get_text().strip() == "gdtui: standard output is closed, so the results have nowhere to go"


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_unusable_stderr_does_not_affect_stdout(redirection):
    command = ["bash", "-c", f'exec "$0" run - --format json {redirection}', GDTUI]
    result = subprocess.run(command, input="a,b\n1,2\n2,?\n3,7\n", capture_output=True, text=True)
    assert (result.returncode, json.loads(result.stdout)["rows_skipped"]) == (0, 1)
    failed_result = subprocess.run(command, input="", capture_output=True, text=True)
    assert (failed_result.returncode, failed_result.stdout) == (2, "")


def test_app_runs_without_stderr():
    with Terminal(["bash", "-c", 'exec "$0" 2>&-', GDTUI], (80, 24)) as terminal:
        terminal.wait_for_text("q Quit")
        terminal.send_keys("nq")
        assert terminal.wait_for_exit() == 0
        assert "After 1 step" in terminal.get_text()


def start_lesson_with_report(report_path):
    terminal = Terminal([GDTUI, "lesson", "steps", "--report", str(report_path)], (80, 24))
    terminal.wait_for_text("q Quit")
    return terminal


def quit_lesson(terminal):
    terminal.send_keys("q")
    assert terminal.wait_for_exit() == 0
    assert "(not finished): 1 right at first try, 0 right later" in terminal.get_text()


def hang_up_repeatedly(terminal):
    """A shell forwards its own SIGHUP after the kernel's. Repeating it hits every phase of the shutdown."""
    terminal.hang_up()
    while terminal.process.poll() is None:
        terminal.process.send_signal(signal.SIGHUP)
        time.sleep(0.001)


def kill_process(terminal):
    terminal.process.kill()


@pytest.mark.parametrize("end_process", [quit_lesson, Terminal.hang_up, hang_up_repeatedly, kill_process])
def test_report_survives_any_exit(tmp_path, end_process):
    report_path = tmp_path / "me.json"
    with start_lesson_with_report(report_path) as terminal:
        terminal.send_keys("3\r.")
        terminal.wait_for_text("page 3 of")
        end_process(terminal)
        terminal.process.wait(30)
    assert list(tmp_path.iterdir()) == [report_path]
    assert read_page_results(report_path) == ["right_first", "skipped", "not_tried"]


@pytest.mark.parametrize("is_conflict_resolved", [False, True])
def test_failed_report_write_is_shown_and_retried_on_exit(tmp_path, is_conflict_resolved):
    report_path = tmp_path / "me.json"
    with start_lesson_with_report(report_path) as terminal:
        report_path.write_text("another program's text")
        terminal.send_keys("3")
        terminal.wait_for_text("Could not save me.json")
        if is_conflict_resolved:
            report_path.unlink()
        terminal.send_keys("q")
        exit_code = terminal.wait_for_exit()
    if is_conflict_resolved:
        assert (exit_code, read_page_results(report_path)[0]) == (0, "right_first")
    else:
        assert (exit_code, report_path.read_text()) == (1, "another program's text")
        assert "gdtui: could not save me.json" in terminal.get_text()
