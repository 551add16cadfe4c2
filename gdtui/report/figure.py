"""A run's panes as a matplotlib figure, an image file or an animation."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gdtui.config.experiment import Experiment
from gdtui.config.frontend_settings import FigureConfig, parse_figure_format
from gdtui.config.sources import ProgressCallback
from gdtui.data.cells.dates import format_date
from gdtui.engine.tasks import Timeout
from gdtui.engine.trajectory import TerminationReason
from gdtui.errors import UserError, sanitize_text
from gdtui.messages.formatting import format_list
from gdtui.messages.race import describe_runs, format_run_prefix
from gdtui.plots.description import Figure
from gdtui.plots.layout import create_pane, resolve_pane_name
from gdtui.plots.panes.base import ViewOptions
from gdtui.plots.terminal.styles import RUN_STYLES
from gdtui.report.atomic_write import AtomicWrite, resolve_writable_path
from gdtui.report.table import format_run_settings
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.run_view import RUN_LABELS
from gdtui.simulation.simulation import Simulation
lazy from gdtui.plots.matplotlib.encoding import Frame, encode_animation, encode_image, render_frame
lazy from gdtui.plots.matplotlib.renderer import NotebookFigure

INSTALL_COMMAND = "pip install 'gdtui[figures]'"
DEFAULT_PANE_NAMES = ("network", "fit", "loss", "slope")
PANE_SIZE = (100, 34)  # in cells, with the aspect ratio of a panel
MAX_FRAME_COUNT, MIN_CONSECUTIVE_STEPS = 24, 8
FRAME_DURATION_MS, FIRST_FRAME_DURATION_MS, LAST_FRAME_DURATION_MS = 350, 1_000, 2_500
TERMINATION_PHRASES = {
    TerminationReason.OVERFLOW: "the next overflows",
    TerminationReason.UNDEFINED: "the next leaves the domain",
}
MISSING_PANE_REASONS = {
    "fit": "a formula has no data to fit",
    "network": "the model has no hidden layer",
    **dict.fromkeys(("map", "surface"), "it needs two parameters, and there is only one"),
}


def validate_matplotlib_installed() -> None:
    if find_spec("matplotlib") is None:
        raise UserError(f"figures need matplotlib; install it with: {INSTALL_COMMAND}", setting="figure")


def validate_not_input_file(path: Path, experiment: Experiment) -> None:
    """Raise UserError if `path` is the file, under any name, that `experiment` has read its data from."""
    input_name = experiment.source.options.get("file")
    with suppress(OSError):  # one of the files does not exist
        if input_name and path.samefile(os.path.expanduser(input_name)):
            raise UserError(f"{sanitize_text(path.name, 60)} is the input data file: give another name")


def select_pane_names(experiment: Experiment, requested_names: Sequence[str] | None) -> list[str]:
    """Return `requested_names`, or the default panes of `experiment`. Raise UserError for a pane that it lacks."""
    available_names = experiment.pane_names
    if requested_names is None:
        return [name for name in DEFAULT_PANE_NAMES if name in available_names]
    for name in requested_names:
        if name not in available_names:
            reason = f"{MISSING_PANE_REASONS[name]}; the panes are {format_list(available_names)}"
            raise UserError(f"--panes: there is no {name} pane, since {reason}", setting="panes")
    return list(dict.fromkeys(requested_names))


class FigureFile:
    """The file that `config.figure` names. It is validated on creation, so that a mistake costs no run."""

    def __init__(self, config: FigureConfig, experiment: Experiment) -> None:
        assert config.figure is not None
        self._format = parse_figure_format(config.figure)
        self._pane_names = select_pane_names(experiment, config.panes)
        try:
            self._path: Path = resolve_writable_path(config.figure)
            validate_not_input_file(self._path, experiment)
        except UserError as error:
            raise UserError(f"--figure: {error}", setting="figure") from None
        validate_matplotlib_installed()

    def save_run(self, simulation: Simulation, report_progress: ProgressCallback) -> None:
        content = FigureSource(simulation, self._pane_names).encode_file(self._format, report_progress)
        try:
            AtomicWrite(self._path, overwrite=True).write([content])
        except UserError as error:
            raise UserError(str(error), setting="figure") from None


class FigureSource:
    """Describes `simulation` up to its cursor, with panes of its own. Only an animation copies the runs."""

    def __init__(self, simulation: Simulation, pane_names: Sequence[str], view: ViewOptions | None = None) -> None:
        self._simulation, defaults = simulation, ViewOptions()
        self._view = replace(
            view or defaults, glyphs=defaults.glyphs, use_shading=True, is_light_background=True, is_exported=True
        )
        self._panes = [create_pane(resolve_pane_name(name, simulation, self._view)) for name in pane_names]

    @np.errstate(all="ignore")
    def create_figure(self) -> NotebookFigure:
        return render_frame(self._describe_frame(self._simulation)).figure

    @np.errstate(all="ignore")
    def encode_file(self, file_format: str, report_progress: ProgressCallback) -> bytes:
        if file_format != "gif":
            return encode_image(self._describe_frame(self._simulation), file_format)
        steps = select_frame_steps(self._simulation.step)
        durations_ms = [FRAME_DURATION_MS] * len(steps)
        durations_ms[0], durations_ms[-1] = FIRST_FRAME_DURATION_MS, LAST_FRAME_DURATION_MS
        return encode_animation(self._iterate_frames(steps, report_progress), durations_ms)

    def _iterate_frames(self, steps: Sequence[int], report_progress: ProgressCallback) -> Iterator[Frame]:
        replay = copy_simulation(self._simulation)
        for index, step in enumerate(steps):
            for run, original_run in zip(replay.runs, self._simulation.runs, strict=True):
                run.max_step = 0  # `seek` raises it to the cursor, so that no later step is drawn
                run.seek(min(replay.pacing.to_run_step(run, step), original_run.step))
            yield self._describe_frame(replay)
            report_progress((index + 1) / len(steps))

    def _describe_frame(self, simulation: Simulation) -> Frame:
        descriptions = [pane.describe(simulation, self._view, *PANE_SIZE) for pane in self._panes]
        return Frame([_name_selected_run(figure, simulation) for figure in descriptions], format_heading(simulation))


def _name_selected_run(figure: Figure, simulation: Simulation) -> Figure:
    """In a race, name the run whose numbers are in the title or captions; the terminal shows that by color."""
    index = simulation.selected_index
    has_run_style = any(style == RUN_STYLES[index] for title in figure.titles for _, style in title)
    return (
        figure._replace(name=f"{figure.name} of run {RUN_LABELS[index]}")
        if simulation.is_race and (has_run_style or figure.captions)
        else figure
    )


def format_heading(simulation: Simulation) -> list[str]:
    """Return a line with the experiment and the step, and lines with the settings of the runs, three to a line."""
    experiment, last_step = simulation.initial_experiment, max(run.step for run in simulation.runs)
    is_by_epoch = simulation.pacing.is_by_epoch
    settings = []
    for run in simulation.runs:
        stop = _format_stop(run, run.step if is_by_epoch else last_step)
        stop = stop or (f", step {run.step:,}" if is_by_epoch else "")
        settings.append(format_run_prefix(simulation, run) + format_run_settings(run, show_limit=False) + stop)
    scaled_labels = [
        label
        for label, run in zip(RUN_LABELS, simulation.runs, strict=False)
        if simulation.get_experiment(run).is_scaled
    ]
    scope = "" if len(scaled_labels) == len(settings) else f" in {', '.join(scaled_labels)}"
    scaling = [f"scaled features{scope}"] if scaled_labels else []  # the rates apply only to those
    phrases = [*describe_runs(simulation), *_describe_date_units(experiment), *scaling]
    phrases += ["edited data"] if experiment.source.edit else []
    title = " · ".join(phrases if is_by_epoch else [*phrases, f"step {last_step:,}"])
    return [title, *("     ".join(settings[index : index + 3]) for index in range(0, len(settings), 3))]


def _format_stop(run: SimulatedRun, last_step: int) -> str:
    """Return a clause if `run` ended before `last_step` or has no finite next step; otherwise an empty string."""
    clause = f", stopped at step {run.step:,}"
    if reason := run.termination_reason:
        return f"{clause} ({TERMINATION_PHRASES[reason]})"
    return clause if run.step < last_step else ""


def _describe_date_units(experiment: Experiment) -> list[str]:
    """Return the unit of each date column, whose axis and weight are otherwise bare numbers."""
    dataset = experiment.source.dataset
    return [
        f"{sanitize_text(column.name, 24)} in days since {format_date(column.first_date)}"
        for column in ((*dataset.columns, dataset.target) if dataset else ())
        if column.first_date is not None
    ]


def select_frame_steps(last_step: int) -> list[int]:
    """Return at most MAX_FRAME_COUNT steps from 0 to `last_step`: consecutive at first, and then ever sparser."""
    steps = [0]
    while steps[-1] < last_step:
        remaining_count = MAX_FRAME_COUNT - len(steps)
        ratio = (last_step / max(steps[-1], 1)) ** (1 / remaining_count)
        is_early = steps[-1] < MIN_CONSECUTIVE_STEPS
        steps.append(steps[-1] + 1 if is_early else max(steps[-1] + 1, round(steps[-1] * ratio)))
    return steps


def copy_simulation(simulation: Simulation) -> Simulation:
    """Return a copy of `simulation` up to its cursors, which another thread can read while the original continues."""
    duplicate = copy(simulation)
    duplicate.timeout = Timeout()
    duplicate.runs = [_copy_run(run) for run in simulation.runs]
    return duplicate


def _copy_run(run: SimulatedRun) -> SimulatedRun:
    duplicate = SimulatedRun(run.segments[0].trainer, run.start)
    duplicate.segments = [segment for segment in run.segments if segment.first_step <= run.step]
    duplicate.trajectory = run.trajectory.copy(0, run.step, run.trainer)
    duplicate.seek(run.step)
    return duplicate
