"""The interactive app: the latency of each feature, latency over slow links, and resource use under sustained load."""

import time
from contextlib import ExitStack
from typing import NamedTuple

from benchmarks.measurement import (
    LEFT,
    RIGHT,
    SLOW_LINK_BYTES_PER_SECOND,
    UP,
    measure_playback,
    measure_response,
)
from benchmarks.terminal import GDTUI, Terminal
from gdtui.config.presets import PRESETS
from gdtui.engine.optimizers import OPTIMIZERS

STEP_KEYS = ("n", "n", UP, "n", LEFT)
LESSON_NAMES = ("rate", "by-hand", "overfitting", "beyond")
GO_TO_LAST_STEP = "g1000000\r"

LINK_OPTIONS = {
    "256 kbit/s": {"bytes_per_second": SLOW_LINK_BYTES_PER_SECOND},
    "256 kbit/s, terminal never answers": {"bytes_per_second": SLOW_LINK_BYTES_PER_SECOND, "answers_queries": False},
    "64 kbit/s, 300 ms round trip": {"bytes_per_second": 8_000, "round_trip_seconds": 0.3},
}
PLAYBACK_ARGUMENTS = {
    "30 steps a second": ["--speed", "30"],
    "top speed": ["--speed", "10000", "--lr", "0.0001"],
    "diverging": ["--speed", "30", "--lr", "0.031"],
    "a race of six": ["--speed", "30", "--preset", "rates"],
}
TYPED_LEARNING_RATE = "0.0123"

SESSION_COUNT = 30
SOAK_TEST_MINUTES = 10
SOAK_TEST_KEYS = (" ", f"g300\r{UP} ", "l0.04\r", "l0.001\rr")
SOAK_TEST_CYCLES_PER_MINUTE = 10
SOAK_TEST_KEY_INTERVAL_SECONDS = 60 / (SOAK_TEST_CYCLES_PER_MINUTE * len(SOAK_TEST_KEYS))


class Scenario(NamedTuple):
    """One launch of the app. Each of `events` is timed, and is keys or a new (columns, rows)."""

    arguments: list[str]
    events: tuple = STEP_KEYS
    setup_keys: tuple[str, ...] = ()  # sent first, and not timed
    size: tuple[int, int] = (120, 40)
    idle_timeout: float = 0.4


def create_feature_scenarios(inputs):
    """Return the scenarios of each table row, by its label."""
    large_csv = inputs.full_precision_csv
    return {
        "step, rate, back: every preset": [Scenario(["--preset", name]) for name in PRESETS],
        "the same: every optimizer": [Scenario(["--optimizer", name]) for name in OPTIMIZERS],
        "the same: blocks and ascii": [Scenario(["--glyphs", name]) for name in ("blocks", "ascii")],
        "the same: 80×24": [Scenario([], size=(80, 24))],
        "the same: 300×90": [Scenario([], size=(300, 90))],
        "the same: a typed formula": [Scenario(["--cost", "sin(w*b) + tanh(w - b)^2 + log(1 + w^2)"])],
        "the same: all six optimizers racing": [Scenario(["--optimizer", ",".join(OPTIMIZERS)], (*STEP_KEYS, *"rh"))],
        "the same: batches of 32 on a million rows": [Scenario([large_csv, "--batch-size", "32"])],
        "the same: batches of 100000 on a million rows": [Scenario([large_csv, "--batch-size", "100000"])],
        "diverging at rate 1e10, then the cure": [Scenario(["--lr", "1e10"], ("n", "n", "g99\r", "a"))],
        "200 steps in one burst": [Scenario([], ("n" * 200,))],
        "jump to step 1,000,000": [Scenario([], (GO_TO_LAST_STEP,))],
        "from there: back, jump back, branch, reset": [
            Scenario([], (LEFT, "g900000\r", UP, "r"), setup_keys=(GO_TO_LAST_STEP,))
        ],
        "zoom each pane": [Scenario([], tuple("123455"), setup_keys=("g300\r",))],
        "zoom each pane at 300×90, on `hills`": [Scenario(["--preset", "hills"], tuple("2344"), size=(300, 90))],
        "zoom, residuals, standardize: a million rows": [Scenario([large_csv], tuple("11dze"))],
        "turn the surface": [Scenario(["--preset", "hills"], tuple("<<>[]"), setup_keys=("5",))],
        "resize": [Scenario([], ((80, 24), (300, 90), (120, 40)), setup_keys=("g300\r",))],
        "move the point": [Scenario([], ("m", RIGHT, UP, "m", "r"))],
        "help, explain, palette, presets": [Scenario([], ("?", "?", "e", "e", ":", "pres", "\r"))],
        "the sweep": [Scenario([], ("w", RIGHT, "\r"))],
        "the sweep, batches of 1000 on a million rows": [Scenario([large_csv, "--batch-size", "1000"], ("w",))],
        "type the first formula": [Scenario([], ("\r",), setup_keys=("j", "w^4-w+b^2"))],
        "lessons: open, answer, turn pages": [
            Scenario([], tuple("\r1\r.."), setup_keys=("t", name)) for name in LESSON_NAMES
        ],
        "open a million rows": [Scenario([], ("\r",), setup_keys=("o", large_csv))],
        "open an xlsx of 100,000 rows": [Scenario([], ("\r",), setup_keys=("o", inputs.workbook), idle_timeout=2)],
        "save the screen; copy the command": [Scenario([], ("x", "svg", "\r", "\r", "xcopy\r"))],
        "save 1,000,000 steps as CSV": [Scenario([], ("\r",), setup_keys=(GO_TO_LAST_STEP, "x\r"))],
    }


def run_scenario(scenario, working_directory):
    """Return the response to each event of `scenario`. The app saves its files in `working_directory`."""
    with Terminal([GDTUI, *scenario.arguments], scenario.size, cwd=working_directory) as terminal:
        terminal.wait_until_ready()
        for keys in scenario.setup_keys:
            terminal.send_keys(keys)
            terminal.read_chunks(30, idle_timeout=0.3)
        return [measure_response(terminal, event, scenario.idle_timeout) for event in scenario.events]


def measure_features(inputs):
    yield "feature (its slowest key)", "first shows, ms", "finished, ms"
    for label, scenarios in create_feature_scenarios(inputs).items():
        responses = [response for scenario in scenarios for response in run_scenario(scenario, inputs.directory)]
        max_first_byte_ms = max(response.first_byte_ms for response in responses)
        yield label, max_first_byte_ms, max(response.last_byte_ms for response in responses)
    playback = measure_playback([GDTUI, "--preset", "rates"], speed=30)
    yield "frames a second in a race of six, at 30 steps a second", playback.frames_per_second, ""


def measure_playback_latencies(arguments, link_options):
    """Return the maximum latency in ms of a pause, and of a character typed during playback."""
    with Terminal([GDTUI, *arguments], **link_options) as terminal:
        terminal.wait_until_ready()
        pause_latencies, typing_latencies = [], []
        for playback_seconds in (0.4, 0.7, 1.1):
            terminal.send_keys(" ")
            terminal.read_chunks(playback_seconds)
            pause_latencies.append(measure_response(terminal, " ", idle_timeout=0.8).last_byte_ms)
        terminal.send_keys(" l")
        for length, character in enumerate(TYPED_LEARNING_RATE, 1):
            terminal.read_chunks(0.13)
            send_time = terminal.send_keys(character)
            terminal.wait_for_text(f"rate {TYPED_LEARNING_RATE[:length]} ")
            typing_latencies.append((time.perf_counter() - send_time) * 1e3)
        return max(pause_latencies), max(typing_latencies)


def measure_slow_links(_inputs):
    yield "link", "run", "slowest pause, ms", "slowest typed character, ms"
    for link_label, link_options in LINK_OPTIONS.items():
        for run_label, arguments in PLAYBACK_ARGUMENTS.items():
            yield link_label, run_label, *measure_playback_latencies(arguments, link_options)


def measure_cpu_percent(terminals, duration_seconds):
    """Return the total CPU use of `terminals` over `duration_seconds`, as a percentage of one core."""
    initial_cpu_seconds = sum(terminal.get_cpu_seconds() for terminal in terminals)
    start_time = time.perf_counter()
    while time.perf_counter() - start_time < duration_seconds:
        for terminal in terminals:
            terminal.read_chunks(0.0005)
    cpu_seconds = sum(terminal.get_cpu_seconds() for terminal in terminals) - initial_cpu_seconds
    return cpu_seconds / (time.perf_counter() - start_time) * 100


def measure_concurrent_sessions():
    with ExitStack() as stack:
        terminals = []
        for _ in range(SESSION_COUNT):
            terminals.append(stack.enter_context(Terminal([GDTUI, "--speed", "30"], (80, 24))))
            terminals[-1].wait_until_ready()
        yield f"{SESSION_COUNT} idle, CPU in % of one core", measure_cpu_percent(terminals, 5)
        for terminal in terminals:
            terminal.send_keys(" ")
        yield f"{SESSION_COUNT} playing at 30 steps a second, CPU in % of one core", measure_cpu_percent(terminals, 10)
        yield "fewest steps made in those 10 s", min(terminal.get_step() for terminal in terminals)
        memory_mb = sum(terminal.get_memory_mb("Pss", "smaps_rollup") for terminal in terminals)
        yield f"memory of all {SESSION_COUNT} (proportional set size), MB", memory_mb


def run_soak_test():
    with Terminal([GDTUI, "--speed", "1000", "--lr", "0.001"]) as terminal:
        terminal.wait_until_ready()
        for minute in range(1, SOAK_TEST_MINUTES + 1):
            for _ in range(SOAK_TEST_CYCLES_PER_MINUTE):
                for keys in SOAK_TEST_KEYS:
                    terminal.send_keys(keys)
                    terminal.read_chunks(SOAK_TEST_KEY_INTERVAL_SECONDS)
                terminal.received_chunks.clear()
            if minute in (1, SOAK_TEST_MINUTES // 2, SOAK_TEST_MINUTES):
                yield f"memory after {minute} min of play, branches and resets, MB", terminal.get_memory_mb("VmRSS")


def measure_sustained_load(_inputs):
    yield "figure", "measured"
    yield from measure_concurrent_sessions()
    yield from run_soak_test()
