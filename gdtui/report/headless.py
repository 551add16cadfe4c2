"""The output of `gdtui run` in each format, and its progress indicator."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gdtui.config.frontend_settings import HeadlessConfig
from gdtui.errors import print_to_stderr
from gdtui.messages.race import format_run_prefix, get_run_notices, get_shared_notices
from gdtui.messages.verdict import describe_termination, format_verdict
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.report.history import History
from gdtui.report.json_report import format_json
from gdtui.report.table import format_table
from gdtui.simulation.simulation import Simulation
lazy from gdtui.plots.layout import PaneLayout
lazy from gdtui.plots.panes.base import ViewOptions
lazy from gdtui.plots.terminal.cell_buffer import CellBuffer

PROGRESS_DELAY_SECONDS, PROGRESS_INTERVAL_SECONDS = 0.3, 0.1
MIN_PLOT_WIDTH, MAX_PLOT_WIDTH, PLOT_HEIGHT = 60, 160, 28


@contextmanager
def show_progress(label: str, is_enabled: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a callback that shows a percentage on stderr after PROGRESS_DELAY_SECONDS, if stderr is a terminal."""
    next_update_time, has_printed = time.monotonic() + PROGRESS_DELAY_SECONDS, False

    def report_progress(fraction: float) -> None:
        nonlocal next_update_time, has_printed
        if is_enabled and time.monotonic() > next_update_time and sys.stderr.isatty():
            next_update_time, has_printed = time.monotonic() + PROGRESS_INTERVAL_SECONDS, True
            print_to_stderr(f"\r{label} {fraction:4.0%}", end="")

    try:
        yield report_progress
    finally:
        if has_printed:
            print_to_stderr("\r" + " " * (len(label) + 5) + "\r", end="")


def iterate_report(
    simulation: Simulation, config: HeadlessConfig, glyphs: GlyphSet, report_progress: Callable[[float], None]
) -> Iterator[str]:
    """Yield the text for stdout in `config.format`, in chunks."""
    if config.format == "json":
        yield format_json(simulation)
    elif config.format == "csv":
        yield from History(simulation, config.every or 1).iterate_csv(report_progress)
    else:
        for line in format_table(simulation, config.every, lambda text: glyphs.transliterate(text.replace("−", "-"))):
            yield line + "\n"
        if config.plot:
            yield f"\n{_render_panes(simulation, glyphs)}\n"


def print_report(simulation: Simulation, config: HeadlessConfig, glyphs: GlyphSet) -> None:
    """Print the report to stdout. The notices and verdicts that CSV or JSON cannot hold go to stderr."""
    notices = []
    if config.format != "table":
        notices += get_shared_notices(simulation)
        for run in simulation.runs:
            notices += [format_run_prefix(simulation, run) + notice for notice in get_run_notices(simulation, run)]
    if config.format == "csv":
        for run in simulation.runs:
            notices += [describe_termination(run), format_verdict(run, simulation.get_experiment(run))]
    for notice in filter(None, notices):
        print_to_stderr(glyphs.transliterate(notice))
    with show_progress("Writing", is_enabled=not sys.stdout.isatty()) as report_progress:
        sys.stdout.writelines(iterate_report(simulation, config, glyphs, report_progress))


def _render_panes(simulation: Simulation, glyphs: GlyphSet) -> str:
    width = min(max(shutil.get_terminal_size((100, 30)).columns, MIN_PLOT_WIDTH), MAX_PLOT_WIDTH)
    buffer = CellBuffer.create_blank(width, PLOT_HEIGHT, glyphs)
    PaneLayout().draw(buffer, simulation, ViewOptions(glyphs))
    return buffer.to_text()
