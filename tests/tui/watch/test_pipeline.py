"""`gdtui watch` as a process, on real pipes and pseudo-terminals."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from benchmarks.terminal import GDTUI, Terminal
from tests.tui.terminal.test_pty import SHELL, SHELL_ENV, assert_restored

FALLING_LOG = "".join(f"step {step} loss {0.9**step:.5f}\n" for step in range(30))
RAW_BYTES = b"\x1b[31mred \xff\x00 a\rb"
# It prints FALLING_LOG, and after the file "gate" appears, more than a pipe holds. It then waits for "end".
TRAINER = """cat train.log; until [ -e gate ]; do sleep 0.02; done
cat rest.bin && touch written; until [ -e end ]; do sleep 0.02; done; echo last words"""
CRASHING_VIEWER = "import gdtui.cli as c, gdtui.tui.watch.commands as k; k.handle_key = None; exit(c.main(['watch']))"


@pytest.fixture(autouse=True)
def training_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.log").write_text(FALLING_LOG)
    (tmp_path / "rest.bin").write_bytes((b"." * 999 + b"\n") * 80 + RAW_BYTES + b"\n")
    (tmp_path / "train.sh").write_text(TRAINER)
    yield
    for name in ("gate", "end"):
        (tmp_path / name).touch()


@contextmanager
def start_pipeline(viewer):
    with Terminal(["bash", "-c", f"set -o pipefail; trap : INT; sh train.sh | {viewer}"], (80, 24)) as terminal:
        try:
            yield terminal
        finally:
            with suppress(ProcessLookupError):
                os.killpg(terminal.process.pid, signal.SIGKILL)


def test_pipe_is_drained_under_a_dialog_and_passes_through_after_quitting(tmp_path):
    with start_pipeline(f"'{GDTUI}' watch") as terminal:
        terminal.wait_for_text("step 29 ")
        terminal.send_keys("g5\r")
        terminal.wait_for_text("step 5     rewound")
        terminal.send_keys(" g")
        terminal.wait_for_text("Go to step")
        (tmp_path / "gate").touch()
        terminal.wait_until((tmp_path / "written").exists)
        terminal.send_keys("\x03")
        terminal.wait_until(lambda: b"the training continues" in terminal.get_output())
        assert_restored(terminal)
        (tmp_path / "end").touch()
        assert terminal.wait_for_exit() == 0
        assert "At step 29: Descending." in terminal.get_text()
        assert b"last words" in terminal.get_output()


def test_pipe_passes_through_after_a_crash_and_survives_an_interrupt(tmp_path):
    (tmp_path / "train.sh").write_text(f"trap 'sleep 0.1; cat rest.bin; exit' INT; {TRAINER}")
    with start_pipeline(f"'{sys.executable}' -c \"{CRASHING_VIEWER}\"") as terminal:
        terminal.wait_for_text("step 29 ")
        terminal.send_keys("y")
        terminal.wait_until(lambda: b"TypeError" in terminal.get_output())
        terminal.send_keys("\x03")
        terminal.wait_for_exit()
        assert RAW_BYTES in terminal.get_output()
        assert_restored(terminal)


def test_training_continues_in_the_background(tmp_path):
    with Terminal(SHELL, (80, 24), SHELL_ENV) as terminal:
        terminal.send_keys(f"sh train.sh | '{GDTUI}' watch\r")
        terminal.wait_for_text("step 29 ")
        terminal.send_keys("\x1a")
        terminal.wait_for_text("Stopped")
        terminal.send_keys("bg; sleep 0.1; touch gate\r")
        terminal.wait_until((tmp_path / "written").exists, 20)
        terminal.send_keys("touch end; fg\r")
        terminal.wait_for_text("input ended")
        terminal.send_keys("o")
        terminal.wait_for_text("last words")
        terminal.send_keys("q")
        terminal.wait_for_text("At step 29")


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [([], 0, b"At step 29: Descending."), (["missing.csv", "-"], 2, b"missing.csv")],
)
def test_every_byte_passes_through_without_a_terminal(arguments, exit_code, message):
    data = FALLING_LOG.encode() + RAW_BYTES + b"." * 200_000
    process = subprocess.run([GDTUI, "watch", *arguments], input=data, capture_output=True, check=False)
    assert (process.returncode, process.stdout) == (exit_code, data)
    assert message in process.stderr
