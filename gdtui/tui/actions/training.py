"""Actions that change the optimizer, its settings, the feature scaling and the runs of a race."""

from functools import partial

from gdtui.config.experiment import MAX_RUNS, Experiment, RunConfig
from gdtui.config.setting import Options, SettingGroup
from gdtui.config.settings import SETTINGS
from gdtui.config.value_parsers import parse_learning_rate
from gdtui.diagnosis.round_rates import get_adjacent_rate
from gdtui.engine.optimizers import OPTIMIZERS
from gdtui.messages.formatting import format_rate
from gdtui.simulation.run_view import RUN_LABELS
from gdtui.tui.actions.dialogs import MenuItem
from gdtui.tui.actions.settings import SettingEditor, create_setting_items, get_edited_index, restart_and_report_rate
from gdtui.tui.session import Session
lazy from gdtui.config.race_spec import format_race_label
lazy from gdtui.tui.actions import racing

COMMON_OPTIMIZER_NAMES = ("gd", "momentum", "adam")  # first in the menus


def _get_training_value(session: Session, name: str) -> object:
    return getattr(session.simulation.experiment.config, name)


def _apply_training_options(session: Session, options: Options) -> None:
    simulation = session.simulation

    def edit_experiment(experiment: Experiment) -> Experiment:
        is_start_seeded = "seed" in options and experiment.config.hidden  # it replaces a moved start
        return (experiment.with_default_start() if is_start_seeded else experiment).with_options(**options)

    session.apply_and_pause(lambda: simulation.edit_runs(edit_experiment, get_edited_index(session, options)))


TRAINING_EDITOR = SettingEditor(_get_training_value, _apply_training_options)


def _get_optimizer_names() -> list[str]:
    return list(dict.fromkeys([*COMMON_OPTIMIZER_NAMES, *OPTIMIZERS]))


def toggle_scaling(session: Session, precondition: bool = False) -> None:
    restart_and_report_rate(session, partial(session.simulation.toggle_scaling, precondition))


def open_optimizer_menu(session: Session) -> None:
    def set_optimizer(name: str) -> None:
        restart_and_report_rate(session, partial(session.simulation.set_optimizer, name))

    names = _get_optimizer_names()
    items = [MenuItem(name, OPTIMIZERS[name].summary, partial(set_optimizer, name)) for name in names]
    items += create_setting_items(session, SettingGroup.TRAINING, TRAINING_EDITOR)
    current_index = names.index(session.simulation.run.trainer.optimizer.name)
    session.open_menu("Optimizer: the update rule", items, current_index)


def select_run(session: Session, index: int) -> None:
    if index < len(session.simulation.runs):
        session.simulation.selected_index = index


def open_race_menu(session: Session) -> None:
    simulation = session.simulation
    items = _create_add_run_items(session) if len(simulation.runs) < MAX_RUNS else []
    open_setting_menu = partial(racing.open_setting_menu, session)
    items.insert(1, MenuItem("Race a setting…", "batch size, L2, degree or another", open_setting_menu))
    if simulation.is_race:
        selected_label = RUN_LABELS[simulation.selected_index]
        items.append(MenuItem(f"Remove {selected_label}", "the selected run", simulation.remove_run))
        for index, run in enumerate(simulation.runs):
            label, trainer, experiment = RUN_LABELS[index], run.trainer, simulation.get_experiment(run)
            subject = format_race_label(experiment) if experiment.raced_name else trainer.optimizer.name
            description = f"{subject} at {format_rate(trainer.learning_rate)} (or press Shift+{label})"
            items.append(MenuItem(f"Select {label}", description, partial(select_run, session, index)))
    session.open_menu("Race: runs side by side", items)


def _create_add_run_items(session: Session) -> list[MenuItem]:
    trainer = session.simulation.run.trainer

    def add_run(optimizer_name: str, learning_rate: float | None = None) -> None:
        session.apply_and_pause(lambda: session.simulation.add_run(RunConfig(optimizer_name, learning_rate)))

    def open_rate_prompt() -> None:
        default_text = format_rate(get_adjacent_rate(trainer.learning_rate, 1))
        session.open_prompt(
            "Rate of the new run", default_text, lambda text: add_run(trainer.optimizer.name, parse_learning_rate(text))
        )

    if raced_name := session.simulation.initial_experiment.raced_name:
        description = f"race another {SETTINGS[raced_name].key}"
        return [MenuItem("Add a value…", description, partial(racing.open_value_prompt, session))]
    return [
        MenuItem("Add a rate…", "race the same optimizer at another rate", open_rate_prompt),
        *(MenuItem(f"Add {name}", OPTIMIZERS[name].summary, partial(add_run, name)) for name in _get_optimizer_names()),
    ]
