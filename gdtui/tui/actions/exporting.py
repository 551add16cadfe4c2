"""Actions that export a run: its history, a figure, a screenshot, or the command that recreates it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from gdtui.config.command import format_command, get_explicit_options
from gdtui.config.frontend_settings import parse_figure_format
from gdtui.config.sources import ProgressCallback
from gdtui.errors import UserError, sanitize_text
from gdtui.lessons.schema import HideableElement
from gdtui.messages.formatting import format_list, format_number, format_rate
from gdtui.plots.terminal.cell_buffer import Line
from gdtui.plots.terminal.styles import StyleId
from gdtui.report.atomic_write import AtomicWrite, resolve_output_path
from gdtui.report.history import History
from gdtui.report.reproduction import format_python_call, is_in_memory
from gdtui.simulation.run_view import RUN_LABELS
from gdtui.simulation.simulation import Simulation
from gdtui.tui.actions.dialogs import MenuItem, Prompt, TextPage
from gdtui.tui.actions.paths import parse_path
from gdtui.tui.session import Session
lazy from gdtui.report.figure import (
    FigureSource,
    copy_simulation,
    select_pane_names,
    validate_matplotlib_installed,
    validate_not_input_file,
)

type ChunkGenerator = Callable[[ProgressCallback], Iterable[str | bytes]]  # yields a file's content

CLIPBOARD_NOTE = "It is on the clipboard, if the terminal allows that, and is printed again when you quit."


def open_export_menu(session: Session) -> None:
    items = [MenuItem(name, description, partial(action, session)) for name, description, action in EXPORTS]
    session.open_menu("Export", items)


def save_history(session: Session) -> None:
    _open_save_prompt(session, "gdtui-history.csv", lambda _: History(session.simulation).iterate_csv)


def save_screenshot(session: Session) -> None:
    def capture_screenshot() -> None:
        svg = session.host.export_screenshot()
        _open_save_prompt(session, "gdtui-screen.svg", lambda _: lambda _: [svg])

    session.host.schedule_action(capture_screenshot)  # after the menu has closed


def open_figure_menu(session: Session, default_path: str) -> None:
    """Offer the default panes, all panes, and each pane alone, and then prompt for a path."""
    validate_matplotlib_installed()
    experiment = session.simulation.initial_experiment
    default_names, all_names = select_pane_names(experiment, None), experiment.pane_names
    choices = [(format_list(default_names).capitalize(), default_names)]
    choices += [("All panes", all_names)] if all_names != default_names else []
    choices += [(f"Only {name}", [name]) for name in all_names]
    items = [MenuItem(label, "", partial(save_figure, session, default_path, names)) for label, names in choices]
    session.open_menu("Which panes?", items)


def save_figure(session: Session, default_path: str, pane_names: Sequence[str]) -> None:
    def capture_run(file_name: str) -> ChunkGenerator:
        file_format, hidden_elements = parse_figure_format(file_name), session.get_hidden_elements()
        view = replace(
            session.view,
            show_next_step=not (session.lesson_player and HideableElement.ARITHMETIC in hidden_elements),
            show_optimum=HideableElement.OPTIMUM not in hidden_elements,
        )
        valid_names = select_pane_names(session.simulation.initial_experiment, pane_names)  # a job may load other data
        source = FigureSource(copy_simulation(session.simulation), valid_names, view)

        def generate_chunks(report_progress: ProgressCallback) -> Iterator[bytes]:
            yield source.encode_file(file_format, report_progress)  # lazily, so that a bad directory fails first

        return generate_chunks

    _open_save_prompt(session, default_path, capture_run)


def copy_command(session: Session) -> None:
    experiment = session.simulation.experiment
    if experiment.source.edit:
        raise UserError("no command reproduces a run on edited data; Esc restores the data")
    command = (
        format_python_call(experiment, "show") if is_in_memory(experiment) else format_command(experiment, "gdtui")
    )
    session.host.copy_to_clipboard(command)
    session.command_to_print = command
    lines: list[Line] = [
        [(command, StyleId.STRONG)],
        [],
        [(_describe_command_start(session.simulation), StyleId.PLAIN)],
        [(_describe_edits(session.simulation), StyleId.WARNING)],
        [(CLIPBOARD_NOTE, StyleId.MUTED)],
    ]
    session.dialog = TextPage("Command", lambda _: lines, "x")


def _describe_command_start(simulation: Simulation) -> str:
    experiment = simulation.experiment
    if experiment.run_experiments:
        if "race" in get_explicit_options(experiment):
            return "This command starts every run from step 0."
        label = RUN_LABELS[simulation.selected_index]
        return f"The runs now differ in more than one setting, so this command starts only run {label}, from step 0."
    learning_rates = format_list([format_rate(run.trainer.learning_rate) for run in simulation.runs])
    clauses = [f"the current {'rates' if simulation.is_race else 'rate'}", learning_rates]
    if experiment.config.decay:
        clauses.append("before decay")
    if len(experiment.frozen_indices) > 1:
        clauses.append("and with the biases held")
    elif experiment.frozen_indices:
        (index,) = experiment.frozen_indices
        name, value = simulation.objective.parameter_names[index], experiment.config.start[index]
        clauses.append(f"and with {name} held at {format_number(value, 6)}")
    return f"This command starts from step 0 with {', '.join(clauses)}."


def _describe_edits(simulation: Simulation) -> str:
    """Return a warning if a run was edited after step 0, which no flag can express; otherwise an empty string."""
    edited_steps = [segment.first_step for run in simulation.runs for segment in run.segments[1:]]
    if not edited_steps:
        return ""
    return f"The run on screen was first edited at step {min(edited_steps):,}. The command does not replay edits."


def _open_save_prompt(session: Session, default_path: str, capture_content: Callable[[str], ChunkGenerator]) -> None:
    """Prompt for a path. `capture_content` gets the typed name on the event loop; its result runs in the background."""

    def start_save(file_name: str, path: Path, overwrite: bool) -> None:
        generate_chunks, save = capture_content(file_name), AtomicWrite(path, overwrite)
        session.start_job(
            "Saving",
            lambda report_progress: save.write(generate_chunks(report_progress)),
            lambda _: session.show_message(f"Saved {sanitize_text(str(path))}"),
        )
        session.last_save = save

    def submit_path(text: str) -> None:
        file_name = parse_path(text)
        path = resolve_output_path(file_name)
        validate_not_input_file(path, session.simulation.initial_experiment)
        if not os.path.lexists(path):
            start_save(file_name, path, overwrite=False)
            return
        items = [
            MenuItem("Keep it", "choose another name", partial(_open_save_prompt, session, text, capture_content)),
            MenuItem("Overwrite", "replace the file", partial(start_save, file_name, path, overwrite=True)),
        ]
        session.open_menu("That file already exists", items, note=sanitize_text(str(path)))

    note = "in the current folder, unless you give another"
    session.dialog = Prompt("Save as", default_path, submit_path, note, has_path_completion=True)


EXPORTS = (
    ("Save CSV", "the history: every step, at full precision", save_history),
    ("Save SVG", "a picture of the screen", save_screenshot),
    ("Copy command", "the command line that recreates this set-up", copy_command),
    ("Save figure", "the panes for print: PNG, SVG or PDF", partial(open_figure_menu, default_path="gdtui-figure.png")),
    ("Save animation", "the run so far, as a GIF", partial(open_figure_menu, default_path="gdtui-run.gif")),
)
