"""Actions that load another problem: a preset, a formula, a table, or other columns of the table."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gdtui.config.experiment import Experiment
from gdtui.config.presets import PRESETS
from gdtui.config.scaling import apply_automatic_scaling
from gdtui.config.setting import Options, SettingGroup
from gdtui.config.settings import SETTINGS, get_prompt_settings
from gdtui.config.sources import (
    ProblemSource,
    ProgressCallback,
    create_formula_source,
    create_table_source,
    get_class_values,
)
from gdtui.data.dataset import ColumnSelection
from gdtui.data.options import AmbiguousTableError, ReadOptions, Resolution
from gdtui.errors import UserError
from gdtui.messages.formatting import format_sentence
from gdtui.models.losses import LOSSES
from gdtui.tui.actions.dialogs import MenuItem, Prompt
from gdtui.tui.actions.modelling import open_model_menu
from gdtui.tui.actions.paths import parse_path
from gdtui.tui.actions.settings import SettingEditor, create_setting_items
from gdtui.tui.modes.column_picker import ColumnPicker
from gdtui.tui.session import Session
from gdtui.tui.views.errors import FlagRequiredError, replace_flags
lazy from gdtui.data.table import Table, read_table

STDIN_PATH = "-"


def open_preset_menu(session: Session) -> None:
    def load_preset(name: str) -> None:
        if PRESETS[name].needs_sympy:
            session.start_job(f"Opening {name}", lambda _: Experiment.from_preset(name), session.load_experiment)
        else:
            session.load_experiment(Experiment.from_preset(name))

    items = [MenuItem(name, preset.summary, partial(load_preset, name)) for name, preset in PRESETS.items()]
    session.open_menu("Presets", items)


def open_formula_prompt(session: Session, invalid_formula: str | None = None) -> None:
    """Open the prompt with the current formula selected, or with the cursor at the end of `invalid_formula`."""

    def load_formula(formula: str) -> None:
        def reopen_prompt(error: UserError) -> None:
            if not session.dialog:
                open_formula_prompt(session, formula)
            raise error

        session.start_job(
            "Reading the formula",
            lambda _: Experiment.from_source(create_formula_source(formula)),
            session.load_experiment,
            reopen_prompt,
        )

    note = "in one or two variables: 0.1w^2 + 2b^2, or theta*cos(theta)"
    if invalid_formula is None:
        session.open_prompt("Cost J", session.simulation.initial_experiment.source.formula, load_formula, note)
    else:
        session.dialog = Prompt("Cost J", invalid_formula, load_formula, note, cursor_position=len(invalid_formula))
    session.host.run_in_background(_preload_sympy)


def _preload_sympy() -> Callable[[], None]:
    """Import sympy, which takes a third of a second, while the user types the formula."""
    create_formula_source("w^3")
    return lambda: None


def open_file_prompt(session: Session) -> None:
    def load_file(text: str) -> None:
        path = parse_path(text)
        if os.path.exists(path) and Path(path).is_char_device():  # reading the terminal would consume the keys
            raise UserError("that is a device, not a file")
        _load_table(session, ReadOptions(path))

    note = "a CSV, TSV or text table, or a workbook"
    session.dialog = Prompt("Open file", "", load_file, note, has_path_completion=True)


def open_column_picker(session: Session) -> None:
    """Open the column picker; or the model menu, for a dataset that has no table."""
    source = session.simulation.initial_experiment.source
    if source.dataset and not source.table:
        open_model_menu(session)
        return
    table = _get_open_table(session)
    assert source.selection

    def apply_selection(selection: ColumnSelection, should_open_model_menu: bool) -> None:
        session.mode = None
        on_loaded = open_model_menu if should_open_model_menu else None
        if selection != source.selection:
            _load_table(session, table.options, table, selection, on_loaded=on_loaded)
        elif on_loaded:
            on_loaded(session)

    session.mode = ColumnPicker(table, source.selection, apply_selection)


def _get_open_table(session: Session) -> Table:
    if table := session.simulation.initial_experiment.source.table:
        return table
    raise UserError("no file is open: o opens one")


def _create_table_editor(get_read_options: Callable[[Session], ReadOptions]) -> SettingEditor:
    """Return an editor that reads the file of `get_read_options` again, with the changed options."""

    def get_value(session: Session, name: str) -> object:
        read_options = get_read_options(session)
        if read_options.path == STDIN_PATH:
            raise FlagRequiredError(f"standard input cannot be read again: start with {SETTINGS[name].flag}")
        return getattr(read_options, name)

    def apply_options(session: Session, options: Options) -> None:
        _load_table(session, replace(get_read_options(session), **options))

    return SettingEditor(get_value, apply_options)


TABLE_EDITOR = _create_table_editor(lambda session: _get_open_table(session).options)


def _load_table(
    session: Session,
    read_options: ReadOptions,
    cached_table: Table | None = None,
    selection: ColumnSelection | None = None,
    x_selector: str | None = None,
    on_loaded: Callable[[Session], None] | None = None,
) -> None:
    """Load a table in a background job. With a `selection` of columns, the current settings are kept."""

    def create_experiment(report_progress: ProgressCallback) -> Experiment:
        table = cached_table or read_table(read_options, lambda progress: report_progress(progress / 4))
        columns = selection or table.select_columns(x_selector, None)
        source = create_table_source(table, columns, lambda progress: report_progress(0.25 + 0.6 * progress))
        if selection:
            return _transfer_settings(session, source).precompute()
        return apply_automatic_scaling(Experiment.from_source(source)).precompute()

    def show_experiment(experiment: Experiment) -> None:
        session.load_experiment(experiment)
        if on_loaded:
            on_loaded(session)
        if not selection:
            session.given_option_names.clear()
            if experiment.source.unused_columns:
                open_column_picker(session)

    def apply_resolution(resolution: Resolution) -> None:
        if resolution.flag in ("x", "y"):
            _load_table(session, read_options, x_selector=resolution.value)
            return
        may_change_columns = resolution.flag in get_prompt_settings(SettingGroup.TABLE)
        changes: dict[str, Any] = {resolution.flag: resolution.value}
        _load_table(
            session, replace(read_options, **changes), None, None if may_change_columns else selection, x_selector
        )

    def open_resolution_menu(error: UserError) -> None:
        if not isinstance(error, AmbiguousTableError):
            raise error
        if read_options.path == STDIN_PATH:
            raise FlagRequiredError(str(error))
        items = [
            MenuItem(
                f"{resolution.flag} {resolution.value}", resolution.description, partial(apply_resolution, resolution)
            )
            for resolution in error.resolutions
        ]
        items += create_setting_items(session, SettingGroup.TABLE, _create_table_editor(lambda _: read_options))
        session.open_menu("How should it be read?", items, note=format_sentence(replace_flags(error.cause)))

    session.start_job("Reading the file", create_experiment, show_experiment, open_resolution_menu)


def _transfer_settings(session: Session, source: ProblemSource) -> Experiment:
    """Return an experiment on `source` with the current settings. Automatic values are chosen again."""
    return session.simulation.experiment.map_runs(partial(_transfer_run_settings, session, source))


def _transfer_run_settings(session: Session, source: ProblemSource, previous: Experiment) -> Experiment:
    assert source.dataset
    if previous.loss.is_classification:  # several numbers are classes only if they are still the chosen y
        class_count = len(get_class_values(source.dataset) or ())
        has_same_target = source.options.get("y") == previous.source.options.get("y")
        is_loss_applicable = class_count == 2 or (class_count > 2 and has_same_target)
    else:
        is_loss_applicable = not LOSSES[source.default_loss_name].is_classification
    experiment = previous.with_source(source, previous.config.loss if is_loss_applicable else source.default_loss_name)
    if "start" in session.given_option_names and len(previous.config.start) == len(experiment.config.start):
        experiment = experiment.with_options(start=previous.config.start)
    if "lr" in session.given_option_names:
        return experiment
    is_scaling_explicit = not session.given_option_names.isdisjoint(("standardize", "precondition"))
    return (experiment if is_scaling_explicit else apply_automatic_scaling(experiment)).with_automatic_rates()
