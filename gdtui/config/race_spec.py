"""The value of --race: a setting, and the value that it has in each run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gdtui.config.experiment import MAX_RUNS, Experiment
from gdtui.config.setting import Setting, list_items
from gdtui.config.settings import SETTINGS
from gdtui.config.value_parsers import MAX_NUMBER_LENGTH, quote_input, split_items
from gdtui.errors import UserError

LIST_SETTING_NAMES = ("lr", "optimizer")  # their own flags take a list
# The losses of the other settings' values cannot be compared, or the setting is a switch.
RACE_EXAMPLES = {
    "batch_size": "1,10,all",
    "l2": "0,1,10",
    "l1": "0,1,10",
    "degree": "1,3,9",
    "hidden": "2,4,4-2",
    "activation": "tanh,relu,sigmoid",
    "init": "xavier,zeros,0.01",
    "seed": "0,1,2",
    "beta": "0.5,0.9,0.99",
    "beta2": "0.9,0.999",
    "decay": "0,0.01,0.1",
    "delta": "0.1,1,10",
    "lr": "0.01,0.001",
    "optimizer": "gd,adam",
}


@dataclass(frozen=True)
class RaceSpec:
    name: str  # of the setting
    values: tuple[Any, ...]

    def __str__(self) -> str:
        values = ",".join(format_race_value(self.name, value) for value in self.values)
        return f"{SETTINGS[self.name].key}={values}"


def parse_race_text(text: str) -> RaceSpec:
    """Parse `SETTING=A,B,C`."""
    key, separator, values_text = text.partition("=")
    if not separator:
        raise UserError(f"{quote_input(text)} is not SETTING=A,B,C: write it like l2=0,1,10")
    setting = _find_setting(key)
    items = split_items(values_text, MAX_NUMBER_LENGTH * MAX_RUNS) if values_text.strip() else []
    return _create_spec(setting, items)


def parse_race_mapping(mapping: Mapping[object, object]) -> RaceSpec:
    """Parse a dict or a TOML table with one entry, such as {"l2": [0, 1]}."""
    if len(mapping) != 1:
        raise UserError(f"a race varies 1 setting, not {len(mapping):,}")
    [(key, values)] = mapping.items()
    if isinstance(values, str):
        return parse_race_text(f"{key}={values}")
    return _create_spec(_find_setting(str(key)), list_items(values))


def _find_setting(key: str) -> Setting:
    name = key.strip().lower().removeprefix("--").replace("-", "_")
    if name not in RACE_EXAMPLES or name not in SETTINGS:
        keys = ", ".join(SETTINGS[name].key for name in RACE_EXAMPLES if name in SETTINGS)
        reason = "cannot be raced" if name in SETTINGS else "is not a setting"
        raise UserError(f"{quote_input(key)} {reason}: choose from {keys}")
    return SETTINGS[name]


def _create_spec(setting: Setting, items: Sequence[object]) -> RaceSpec:
    if not 2 <= len(items) <= MAX_RUNS:
        example = f"{setting.key}={RACE_EXAMPLES[setting.name]}"
        raise UserError(f"a race needs from 2 to {MAX_RUNS} values, as in {example}, not {len(items):,}")
    values = tuple(parse_race_value(setting, item) for item in items)
    for index, value in enumerate(values):
        if value in values[:index]:
            raise UserError(f"{setting.key} has the value {format_race_value(setting.name, value)} twice")
    return RaceSpec(setting.name, values)


def parse_race_value(setting: Setting, item: object) -> Any:
    """Parse one run's value with the parser of `setting`."""
    if item is None and setting.name == "batch_size":
        return None
    try:
        value = setting.parse_value(item)
    except UserError as error:
        raise UserError(f"{setting.key}: {error}") from None
    if setting.name not in LIST_SETTING_NAMES:
        return value
    if len(value) > 1:
        raise UserError(f"{setting.key}: each run takes 1 value, not {len(value):,}")
    return value[0]


def format_race_value(name: str, value: object) -> str:
    """Return text that `parse_race_value` turns back into `value`. It has no comma, which separates the runs."""
    if value is None:
        return "all" if name == "batch_size" else "default"
    return SETTINGS[name].format_value(value).replace(",", "-")


def get_race_value(experiment: Experiment) -> Any:
    """Return the value of the raced setting in one run's `experiment`."""
    return getattr(experiment.config, experiment.raced_name)


def format_race_label(experiment: Experiment) -> str:
    """Return the raced setting of one run's `experiment` with its value, such as `l2=0.1`."""
    name = experiment.raced_name
    return f"{SETTINGS[name].key}={format_race_value(name, get_race_value(experiment))}"
