"""`gdtui watch` on a pipe: its throughput, its memory, and its response to keys under load."""

import math
import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

from benchmarks.terminal import GDTUI, Terminal

LINE_COUNT, PACED_LINES_PER_SECOND, KEY_COUNT = 1_000_000, 10_000, 20
PACED_WRITER = """
import itertools, sys, time
start_time = time.monotonic()
for index, lines in enumerate(itertools.batched(open(sys.argv[1]), int(sys.argv[2]) // 100)):
    time.sleep(max(0, start_time + index / 100 - time.monotonic()))
    print("".join(lines), end="", flush=True)
"""


@contextmanager
def watch_writer(directory, command):
    """Yield a terminal whose process is the viewer alone, reading what `command` prints."""
    fifo_path = directory / "log.fifo"
    os.mkfifo(fifo_path)
    writer = subprocess.Popen(["sh", "-c", 'exec "$@" > "$0"', fifo_path, *command])
    try:
        with Terminal([GDTUI, "watch", str(fifo_path)]) as terminal:
            terminal.wait_for_text("Rewind")
            yield terminal
    finally:
        writer.kill()
        writer.wait()
        fifo_path.unlink()


def measure_key_latencies(terminal):
    """Return the milliseconds from each press of y until the frame that shows the other axis arrives."""
    latencies = []
    for _ in range(KEY_COUNT):
        terminal.read_chunks(0.13)
        was_logarithmic = "log scale" in terminal.get_text()
        send_time = terminal.send_keys("y")
        while ("log scale" in terminal.get_text()) == was_logarithmic:
            terminal.read_chunks(0.003)
        latencies.append((terminal.received_chunks[-1].arrival_time - send_time) * 1e3)
    return latencies


def measure_watching(inputs):
    generator = random.Random(0)
    losses = ((1 + step / 500) ** -0.4 * math.exp(generator.gauss(0, 0.2)) for step in range(LINE_COUNT))
    path = inputs.write_lines("watch.log", (f"step {step} loss {loss:.4f}" for step, loss in enumerate(losses)))
    yield "`gdtui watch` at 120×40, on a noisy loss", "value"
    with watch_writer(inputs.directory, ["cat", path]) as terminal:
        start_time, initial_memory_mb = time.perf_counter(), terminal.get_memory_mb("VmRSS")
        terminal.wait_for_text("input ended", 600)
        yield "a million lines at once: lines a second", LINE_COUNT / (time.perf_counter() - start_time)
        yield "… lines a CPU second", LINE_COUNT / terminal.get_cpu_seconds()
        yield "… MB at the first frame, with the backlog", initial_memory_mb
        yield "… MB at the peak", terminal.get_memory_mb()
        yield "… MB at the end", terminal.get_memory_mb("VmRSS")
        terminal.read_chunks(1)
        cpu_seconds = terminal.get_cpu_seconds()
        terminal.read_chunks(2)
        yield "… CPU % while idle", (terminal.get_cpu_seconds() - cpu_seconds) / 2 * 100
    with watch_writer(
        inputs.directory, [sys.executable, "-c", PACED_WRITER, path, str(PACED_LINES_PER_SECOND)]
    ) as terminal:
        terminal.read_chunks(2)
        cpu_seconds = terminal.get_cpu_seconds()
        terminal.read_chunks(3)
        yield f"{PACED_LINES_PER_SECOND:,} lines a second: CPU %", (terminal.get_cpu_seconds() - cpu_seconds) / 3 * 100
        latencies = measure_key_latencies(terminal)
        yield "… key to frame, median ms", statistics.median(latencies)
        yield "… key to frame, maximum ms", max(latencies)
