"""From the options of `gdtui watch` to its session."""

import os
import stat

from gdtui.api import pipeline
from gdtui.config.frontend_settings import ScreenConfig
from gdtui.config.setting import Options, create_config
from gdtui.errors import UserError, sanitize_text
from gdtui.tui.watch.followed_file import FileSource, open_log
from gdtui.tui.watch.live_session import Source, WatchSession
from gdtui.tui.watch.pipe import STDIN_FD, PipeGuard, PipeSource
lazy from gdtui.report.headless import show_progress
lazy from gdtui.tui.watch.inference import ReferenceFinder

STDIN_NAMES = ("-", "/dev/stdin")
DATA_OPTION_NAMES = {"file", "preset", "cost"}
DATA_FREE_OPTION_NAMES = {"log", "glyphs"}


def create_watch_session(options: Options, guard: PipeGuard) -> WatchSession:
    """Open the log, whose pipe `guard` then owns, and load the data if `options` name any."""
    options = {name: value for name, value in options.items() if value is not False or name == "standardize"}
    if "log" not in options:  # a single path is the log
        options["log"] = options.pop("file", "-")
    source = _open_source(options["log"], guard)
    _validate_options(options)
    title = "standard input" if options["log"] in STDIN_NAMES else os.path.basename(options["log"])
    view, finder = pipeline.create_view_options(create_config(ScreenConfig, options)), None
    if options.keys() & DATA_OPTION_NAMES:
        with show_progress("Reading") as report_progress:
            finder = ReferenceFinder(pipeline.create_experiment(options, report_progress=report_progress), options)
    return WatchSession(source, title, view, finder)


def _open_source(path: str, guard: PipeGuard) -> Source:
    if path in STDIN_NAMES:
        if os.isatty(STDIN_FD):
            raise UserError("give a log, as in: python -u train.py 2>&1 | gdtui watch, or: gdtui watch train.log")
        descriptor = None if guard.source else os.dup(STDIN_FD)
    elif guard.source:
        name = sanitize_text(path, 80)
        raise UserError(f"the log is both {name} and a pipe: if {name} is the data, add - after it")
    else:
        guard.may_read_stdin = False
        descriptor = open_log(path)
    if descriptor is not None and stat.S_ISREG(os.fstat(descriptor).st_mode):
        return FileSource(descriptor, None if path in STDIN_NAMES else path)
    if descriptor is not None:
        guard.source = PipeSource(descriptor)
        os.close(descriptor)
    assert guard.source
    return guard.source


def _validate_options(options: Options) -> None:
    if options.get("file") in (*STDIN_NAMES, options["log"]):
        raise UserError("the data must be a file, and another one than the log")
    has_data = bool(options.keys() & DATA_OPTION_NAMES)
    for name in options:
        flag = f"--{name.replace('_', '-')}"
        if name in ("speed", "predict"):
            raise UserError(f"{flag} does nothing in gdtui watch: leave it out")
        if not has_data and name not in DATA_FREE_OPTION_NAMES:
            raise UserError(f"{flag} needs the data before the log, as in: gdtui watch data.csv train.log")
