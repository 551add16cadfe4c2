"""The prompt and the menu item of any row of the settings table that has a `prompt`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gdtui.config.setting import Options, SettingGroup
from gdtui.config.settings import SETTINGS, get_prompt_settings
from gdtui.errors import UserError
from gdtui.messages.formatting import format_rate
from gdtui.tui.actions.dialogs import MenuItem
from gdtui.tui.session import Session

# These settings are chosen from a menu, which describes each value.
CHOICE_DESCRIPTIONS = {
    "activation": {
        "tanh": "smooth, from −1 to 1",
        "relu": "max(0, z): a bend at 0",
        "sigmoid": "smooth, from 0 to 1",
        "linear": "none: the whole network stays linear",
    },
    "init": {
        "default": "he for relu, or else xavier",
        "xavier": "variance 2 / (inputs + units)",
        "he": "variance 2 / inputs",
        "zeros": "every weight 0, so the units stay alike",
    },
    "split": {
        "random": "rows drawn by the seed",
        "last": "the last rows, as for a time series",
        "sklearn": "those of train_test_split(random_state=seed)",
    },
}
PREREQUISITES = {
    "activation": "add Hidden layers (type :hidden)",
    "init": "add Hidden layers (type :hidden)",
    "delta": "choose Huber loss (type :huber)",
    "split": "hold out rows (type :holdout)",
}


class SettingEditor(NamedTuple):
    """How the settings of one group are read and changed. Both functions may raise UserError."""

    get_value: Callable[[Session, str], object]  # takes the setting's name
    apply_options: Callable[[Session, Options], None]


def open_setting_prompt(session: Session, name: str, editor: SettingEditor) -> None:
    """Open the prompt of the setting `name`, filled with its value. A switch is toggled without a prompt."""
    setting, value = SETTINGS[name], editor.get_value(session, name)
    assert setting.prompt
    if setting.requires_data and not session.simulation.initial_experiment.source.dataset:
        raise UserError(f"{setting.prompt.label} needs data, and a formula has none")
    if not is_setting_applicable(session, name):
        raise UserError(f"{setting.prompt.label} does nothing yet: first {PREREQUISITES[name]}")
    if setting.is_switch:
        editor.apply_options(session, {name: not value})
    elif name in CHOICE_DESCRIPTIONS:
        _open_choice_menu(session, name, editor)
    else:
        _open_text_prompt(session, name, editor)


def is_setting_applicable(session: Session, name: str) -> bool:
    """Return False if the setting `name` depends on another that is not set. A moved start does not count."""
    if name not in PREREQUISITES:
        return True
    return not SETTINGS[name].describe_no_effect(session.simulation.initial_experiment.with_options(start=()))


def _open_choice_menu(session: Session, name: str, editor: SettingEditor) -> None:
    setting, value = SETTINGS[name], editor.get_value(session, name)
    assert setting.prompt
    descriptions = CHOICE_DESCRIPTIONS[name]
    values = [None if choice == "default" else choice for choice in descriptions]
    items = [
        MenuItem(choice, descriptions[choice], partial(editor.apply_options, session, {name: choice_value}))
        for choice, choice_value in zip(descriptions, values, strict=True)
    ]
    if "NUMBER" in setting.metavar:
        open_prompt = partial(_open_text_prompt, session, name, editor)
        items.append(MenuItem("number…", "type the weights' standard deviation", open_prompt))
    session.open_menu(setting.prompt.label, items, values.index(value) if value in values else len(items) - 1)


def _open_text_prompt(session: Session, name: str, editor: SettingEditor) -> None:
    setting, value = SETTINGS[name], editor.get_value(session, name)
    assert setting.prompt

    def apply_text(text: str) -> None:
        editor.apply_options(session, {name: setting.parse_prompt_text(text)})

    session.open_prompt(setting.prompt.label, setting.format_value(value), apply_text, setting.prompt.note)


def create_setting_items(session: Session, group: SettingGroup, editor: SettingEditor) -> list[MenuItem]:
    """Return a menu item for each setting in `group` that has a prompt and is applicable."""
    return [
        MenuItem(f"{prompt.label}…", prompt.note, partial(open_setting_prompt, session, name, editor))
        for name, prompt in get_prompt_settings(group).items()
        if is_setting_applicable(session, name)
    ]


def get_edited_index(session: Session, options: Options) -> int | None:
    """Return the selected run's index if `options` change the raced setting; None if they apply to every run."""
    simulation = session.simulation
    return simulation.selected_index if simulation.initial_experiment.raced_name in options else None


def restart_and_report_rate(session: Session, restart: Callable[[], None]) -> None:
    """Call `restart`, which may choose the learning rate automatically, and show the rate if it changed."""
    previous_rate = session.simulation.run.trainer.learning_rate
    session.apply_and_pause(restart)
    learning_rate = session.simulation.run.trainer.learning_rate
    if learning_rate != previous_rate:
        session.show_message(f"Back at the start, with a rate that suits this: {format_rate(learning_rate)}.")
