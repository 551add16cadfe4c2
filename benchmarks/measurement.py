"""Timers for functions, commands and key presses, and virtual environments for the reference programs."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.terminal import GDTUI, STEP_PATTERN, Terminal, TerminalEmulator

BENCHMARKS_DIRECTORY = Path(__file__).parent
UP, LEFT, RIGHT = "\x1b[A", "\x1b[D", "\x1b[C"
SLOW_LINK_BYTES_PER_SECOND = 256_000 // 8
RESPONSE_TIMEOUT_SECONDS = 60
STEP_COUNTER_WIDTH = 40  # the step number is within this many columns of the first line


class Response(NamedTuple):
    """The output that follows one input event."""

    first_byte_ms: float
    last_byte_ms: float
    byte_count: int


class PlaybackStats(NamedTuple):
    frames_per_second: float
    cpu_percent: float
    steps_per_second: float


def time_call(function, repeat_count=1):
    """Return the shortest duration of `repeat_count` calls of `function`, in seconds."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def run_process(command, expected_exit_code=0):
    """Run `command` and return its stdout; raise RuntimeError unless it exits with `expected_exit_code`."""
    process = subprocess.run(command, capture_output=True, check=False)
    if process.returncode != expected_exit_code:
        output = (process.stdout + process.stderr).decode(errors="replace")
        raise RuntimeError(f"{command} exited with {process.returncode}, expected {expected_exit_code}:\n{output}")
    return process.stdout


def time_gdtui_command(*arguments, expected_exit_code=0, repeat_count=1):
    """Return the seconds from start to exit of `gdtui` with `arguments`."""
    return time_call(lambda: run_process([GDTUI, *arguments], expected_exit_code), repeat_count)


def count_bytes(chunks):
    return sum(len(chunk.data) for chunk in chunks)


def measure_response(terminal, event, idle_timeout=0.15):
    """Send `event`, which is keys or a new (columns, rows), and read until `idle_timeout` seconds have no output."""
    if isinstance(event, str):
        send_time = terminal.send_keys(event)
    else:
        send_time = time.perf_counter()
        terminal.resize(*event)
    chunks = terminal.read_chunks(RESPONSE_TIMEOUT_SECONDS, idle_timeout)
    if not chunks:
        raise TimeoutError(
            f"no output within {RESPONSE_TIMEOUT_SECONDS} s of {event!r}; screen:\n{terminal.get_text()}"
        )
    first_byte_ms, last_byte_ms = ((chunk.arrival_time - send_time) * 1e3 for chunk in (chunks[0], chunks[-1]))
    return Response(first_byte_ms, last_byte_ms, count_bytes(chunks))


def measure_playback(command, speed, duration_seconds=4, first_step=0):
    """Play at `speed` steps a second from `first_step`. A frame counts only if it shows a new step number."""
    with Terminal([*command, "--speed", str(speed)]) as terminal:
        terminal.wait_until_ready()
        if first_step:
            terminal.send_keys(f"g{first_step}\r")
            terminal.read_chunks(RESPONSE_TIMEOUT_SECONDS, idle_timeout=0.5)
        emulator = TerminalEmulator((terminal.screen.columns, terminal.screen.lines))
        emulator.feed_bytes(terminal.get_output())
        initial_cpu_seconds = terminal.get_cpu_seconds()
        terminal.send_keys(" ")
        chunks = terminal.read_chunks(duration_seconds)
        cpu_seconds = terminal.get_cpu_seconds() - initial_cpu_seconds
    displayed_steps = set()
    for chunk in chunks:
        emulator.feed_bytes(chunk.data)
        header = "".join(emulator.screen.buffer[0][column].data for column in range(STEP_COUNTER_WIDTH))
        displayed_steps.update(STEP_PATTERN.findall(header))
    later_steps = {int(step.replace(",", "")) for step in displayed_steps} - {first_step}
    totals = len(later_steps), cpu_seconds * 100, max(later_steps) - first_step
    return PlaybackStats(*(total / duration_seconds for total in totals))


def prepare_virtual_environment(name, requirements):
    """Install `requirements` in the virtual environment `name` on first use, and return its Python executable."""
    directory = BENCHMARKS_DIRECTORY / ".venv" / name
    marker_file = directory / "ready"
    if not marker_file.exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin/pip", "install", "--quiet", *requirements], check=True)
        marker_file.touch()
    return str(directory / "bin/python")
