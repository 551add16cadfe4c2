"""gdtui compared with a conventional Textual and plotext app, both on a 120×40 pseudo-terminal."""

from statistics import mean, median

from benchmarks.measurement import (
    BENCHMARKS_DIRECTORY,
    SLOW_LINK_BYTES_PER_SECOND,
    count_bytes,
    measure_playback,
    measure_response,
    prepare_virtual_environment,
)
from benchmarks.terminal import GDTUI, Terminal

# textual-plotext pins plotext 5, so the baseline needs a separate virtual environment.
BASELINE_REQUIREMENTS = ("numpy", "textual==8.2.8", "textual-plotext==1.0.1")
ROUND_COUNT = 5
KEY_PRESS_COUNT = 30
IDLE_SECONDS = 2
FRAME_RATE_METRIC, STEP_COUNT_METRIC = "frames a second at --speed 60", "steps in those 3 s"
HIGHER_IS_BETTER = (FRAME_RATE_METRIC, STEP_COUNT_METRIC)
MIN_RATIO_DENOMINATOR = 0.05  # a ratio to a smaller value is noise


def measure_single_steps(command):
    with Terminal(command) as terminal:
        startup_seconds = terminal.wait_until_ready()
        cpu_before_idle = terminal.get_cpu_seconds()
        idle_byte_count = count_bytes(terminal.read_chunks(IDLE_SECONDS))
        cpu_before_steps = terminal.get_cpu_seconds()
        responses = [measure_response(terminal, "n") for _ in range(KEY_PRESS_COUNT)]
        assert terminal.get_step() == KEY_PRESS_COUNT
        return {
            "key to finished screen, ms": median(response.last_byte_ms for response in responses),
            "CPU per step, ms": (terminal.get_cpu_seconds() - cpu_before_steps) / KEY_PRESS_COUNT * 1e3,
            "bytes per step": mean(response.byte_count for response in responses),
            "start to first screen, ms": startup_seconds * 1e3,
            "peak memory, MB": terminal.get_memory_mb(),
            "idle output, bytes": idle_byte_count,
            "idle CPU, %": (cpu_before_steps - cpu_before_idle) / IDLE_SECONDS * 100,
        }


def measure_slow_link_pause(command):
    with Terminal([*command, "--speed", "30"], bytes_per_second=SLOW_LINK_BYTES_PER_SECOND) as terminal:
        terminal.wait_until_ready()
        terminal.send_keys(" ")
        terminal.read_chunks(3)
        response = measure_response(terminal, " ", idle_timeout=0.5)
        return {"pause over 256 kbit/s, ms": response.last_byte_ms, STEP_COUNT_METRIC: terminal.get_step()}


def collect_metrics(command, rounds):
    """Return the medians of `rounds`, the results of `measure_single_steps`, and the playback metrics of `command`."""
    medians = {name: median(metrics[name] for metrics in rounds) for name in rounds[0]}
    playback = measure_playback(command, speed=60)
    playback_metrics = {FRAME_RATE_METRIC: playback.frames_per_second, "CPU at --speed 60, %": playback.cpu_percent}
    return medians | playback_metrics | measure_slow_link_pause(command)


def compare_with_baseline(_inputs):
    baseline_python = prepare_virtual_environment("baseline", BASELINE_REQUIREMENTS)
    gdtui_command, baseline_command = [GDTUI], [baseline_python, str(BENCHMARKS_DIRECTORY / "baseline_app.py")]
    gdtui_rounds, baseline_rounds = [], []
    for _ in range(ROUND_COUNT):  # interleaved, so that a change in system load affects both
        gdtui_rounds.append(measure_single_steps(gdtui_command))
        baseline_rounds.append(measure_single_steps(baseline_command))
    gdtui_metrics = collect_metrics(gdtui_command, gdtui_rounds)
    baseline_metrics = collect_metrics(baseline_command, baseline_rounds)

    yield "figure", "gdtui", "baseline", "times better"
    for name, gdtui_value in gdtui_metrics.items():
        values = gdtui_value, baseline_metrics[name]
        numerator, denominator = values if name in HIGHER_IS_BETTER else reversed(values)
        yield name, *values, f"{numerator / denominator:,.2f}×" if denominator > MIN_RATIO_DENOMINATOR else ""
