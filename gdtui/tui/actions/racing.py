"""Actions that start a race of one setting, and add a value to it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gdtui.config.command import get_explicit_options
from gdtui.config.experiment import Experiment
from gdtui.config.race import resolve_explicit_options
from gdtui.config.race_spec import LIST_SETTING_NAMES, RACE_EXAMPLES, parse_race_text, parse_race_value
from gdtui.config.settings import SETTINGS
from gdtui.errors import UserError
from gdtui.tui.actions.dialogs import MenuItem
from gdtui.tui.actions.modelling import MAX_FOREGROUND_ELEMENTS
from gdtui.tui.session import Session

START_SETTING_NAMES = ("degree", "hidden", "init")  # each of their values has its own start


def open_setting_menu(session: Session) -> None:
    """List the settings that can change the selected run."""
    experiment = session.simulation.initial_experiment
    items = [
        MenuItem(f"{SETTINGS[name].key}…", f"such as {example}", partial(_open_values_prompt, session, name))
        for name, example in RACE_EXAMPLES.items()
        if _can_race(name, experiment)
    ]
    session.open_menu("Race a setting: a run for each value", items)


def _can_race(name: str, experiment: Experiment) -> bool:
    setting = SETTINGS[name]
    lacks_data = (setting.requires_data or name == "batch_size") and not experiment.source.dataset
    return not (name in LIST_SETTING_NAMES or lacks_data or setting.describe_no_effect(experiment))


def _open_values_prompt(session: Session, name: str) -> None:
    def start_race(text: str) -> None:
        spec = parse_race_text(f"{name}={text}")
        _resolve_and_apply(session, name, {"race": spec}, session.simulation.restart)

    session.open_prompt(f"Race {SETTINGS[name].key}", RACE_EXAMPLES[name], start_race, "from 2 to 6 values")


def open_value_prompt(session: Session) -> None:
    """Ask for the raced setting's value in a new run."""
    name = session.simulation.initial_experiment.raced_name

    def add_run(text: str) -> None:
        value = parse_race_value(SETTINGS[name], text)
        _resolve_and_apply(session, name, {name: value}, session.simulation.add_race_run)

    session.open_prompt(f"{SETTINGS[name].key} of the new run", "", add_run)


def _resolve_and_apply(
    session: Session, name: str, changes: dict[str, Any], apply_experiment: Callable[[Experiment], None]
) -> None:
    """Call `apply_experiment` with the selected run's options, after `changes` to the setting `name`."""
    simulation = session.simulation
    runs, current = simulation.runs, simulation.run.get_experiment(simulation.initial_experiment)

    def create_experiment() -> Experiment:
        options = _get_chosen_options(current)
        options.pop(name, None)
        if name in START_SETTING_NAMES or (name == "seed" and current.config.hidden):
            options.pop("start", None)
        experiment = resolve_explicit_options(options | changes, current.source).precompute()
        _ = experiment.trainers
        return experiment

    def apply_and_pause(experiment: Experiment) -> None:
        if simulation.runs is not runs:
            raise UserError("the runs changed while the race was being made: press k again")
        session.apply_and_pause(partial(apply_experiment, experiment))

    dataset = current.source.dataset
    is_large = dataset and dataset.inputs.size * (100 if name == "degree" else 1) > MAX_FOREGROUND_ELEMENTS
    if is_large or current.config.hidden or name == "hidden":
        session.start_job("Making the race", lambda _: create_experiment(), apply_and_pause)
    else:
        apply_and_pause(create_experiment())


def _get_chosen_options(experiment: Experiment) -> dict[str, Any]:
    """Return the explicit options, without a default rate or scaling, so that each run gets its own."""
    options = get_explicit_options(experiment)
    for automatic_names in (("lr", "standardize", "precondition"), ("lr",)):
        chosen_options = {name: value for name, value in options.items() if name not in automatic_names}
        default = resolve_explicit_options(chosen_options, experiment.source)
        has_same_rate = [trainer.learning_rate for trainer in default.trainers] == list(experiment.config.lr)
        if has_same_rate and default.scaling_flag == experiment.scaling_flag:
            return chosen_options
    return options
