"""The description of one option, from which its flag, lesson key, API keyword, prompt and printed form derive."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from numbers import Integral, Real
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np

from gdtui.errors import UserError, sanitize_text
lazy from gdtui.config.experiment import Experiment

type Options = Mapping[str, Any]  # parsed values by setting name, for the options that were given

MAX_ITEM_COUNT = 5_000


class SettingGroup(Enum):
    """A heading of --help."""

    SOURCE = "what to descend (default: --preset line)"
    TABLE = "reading FILE"
    MODEL = "the model"
    TRAINING = "how to descend"
    LOG = "the log"
    OUTPUT = "output"
    SCREEN = "the screen"


class Arity(Enum):
    VALUE = auto()
    LIST = auto()  # `parse` returns a tuple, and a sequence of values concatenates their tuples
    REPEATED = auto()  # a LIST whose flag may also be given several times
    POSITIONAL = auto()
    SWITCH = auto()
    NEGATABLE_SWITCH = auto()  # it also has a --no- flag


class PromptText(NamedTuple):
    """The label and the note of the app's input field. The setting's group selects the menu that lists it."""

    label: str
    note: str


@dataclass(frozen=True)
class Setting:
    default: Any
    group: SettingGroup
    help: str
    parse: Callable[[str], Any] = str
    parse_mapping: Callable[[Mapping[object, object]], Any] | None = None  # for a dict or a TOML table
    metavar: str = ""
    arity: Arity = Arity.VALUE
    prompt: PromptText | None = None
    requires_data: bool = False  # refused for a formula
    allows_empty: bool = False  # an empty list is a value
    describe_no_effect: Callable[[Experiment], str] = lambda experiment: ""  # the reason, if it has no effect
    name: str = ""  # the field's, which is also the API keyword

    @property
    def key(self) -> str:
        """The key in a lesson's setup table."""
        return self.name.replace("_", "-")

    @property
    def flag(self) -> str:
        return self.metavar if self.arity is Arity.POSITIONAL else f"--{self.key}"

    @property
    def is_switch(self) -> bool:
        return self.arity in (Arity.SWITCH, Arity.NEGATABLE_SWITCH)

    def parse_text(self, text: str) -> Any:
        """Parse typed text; an error is attributed to this setting."""
        try:
            return self.parse(text)
        except UserError as error:
            raise UserError(str(error), setting=self.name) from None

    def parse_prompt_text(self, text: str) -> Any:
        """Parse an input field. Empty text clears a setting whose default is None."""
        return None if self.default is None and not text.strip() else self.parse_text(text.strip())

    def parse_value(self, value: object) -> Any:
        """Parse a Python or TOML value: a boolean for a switch, and otherwise text, a number or a list of them."""
        if self.is_switch:
            if not isinstance(value, bool | np.bool):
                raise UserError("must be true or false", setting=self.name)
            return bool(value)
        if self.parse_mapping and isinstance(value, Mapping):
            try:
                return self.parse_mapping(value)
            except UserError as error:
                raise UserError(str(error), setting=self.name) from None
        texts = [self._to_text(item) for item in list_items(value)]
        if not (texts or self.allows_empty) or len(texts) > MAX_ITEM_COUNT:
            raise UserError(f"must have from 1 to {MAX_ITEM_COUNT:,} values", setting=self.name)
        if self.arity in (Arity.LIST, Arity.REPEATED):
            return tuple(item for text in texts for item in self.parse_text(text))
        return self.parse_text(";".join(texts))  # a comma could be a decimal mark

    def _to_text(self, item: object) -> str:
        if isinstance(item, str | PathLike):
            return str(fspath(item))
        if isinstance(item, bool) or not isinstance(item, Real):
            raise UserError("must be text, a number, or a list of them", setting=self.name)
        if isinstance(item, Integral):
            return str(int(item)) if abs(int(item)) < 10**400 else "inf"
        return re.sub(r"^-?[1-9]\d*\.\d{3}$", r"\g<0>0", repr(float(item)))  # 1.500 could be grouped thousands

    def format_value(self, value: Any) -> str:
        """Return text that `parse_text` turns back into `value`."""
        if isinstance(value, tuple):
            return ",".join(map(self.format_value, value)) or "none"
        if isinstance(value, float):
            return repr(float(value)).removesuffix(".0")
        return "" if value is None else str(value)


def define_setting(default: Any, group: SettingGroup, help: str, **attributes: Any) -> Any:
    """Return a dataclass field that carries a `Setting` with these attributes."""
    return field(default=default, metadata={Setting: Setting(default, group, help, **attributes)})


def get_settings(config_class: type) -> dict[str, Setting]:
    """Return the settings of a dataclass whose fields come from `define_setting`, by name and in order."""
    return {item.name: replace(item.metadata[Setting], name=item.name) for item in fields(config_class)}


def create_config[T](config_class: type[T], options: Options) -> T:
    """Return a `config_class` with those of `options` that are its settings."""
    return config_class(**{name: options[name] for name in get_settings(config_class) if name in options})


def parse_options(values: Mapping[str, object], settings: Mapping[str, Setting]) -> dict[str, Any]:
    """Parse Python or TOML `values`, keyed by setting name. None means that an option is not given."""
    for name in values.keys() - settings.keys():
        raise UserError(f"unknown option {sanitize_text(name, 40)}; the options are {', '.join(settings)}")
    return {name: settings[name].parse_value(value) for name, value in values.items() if value is not None}


def list_items(value: object) -> list[object]:
    if isinstance(value, np.ndarray):
        return list(value.ravel().tolist())
    is_sequence = isinstance(value, Iterable) and hasattr(value, "__len__")
    return list(value) if is_sequence and not isinstance(value, str | bytes | Mapping) else [value]  # type: ignore[call-overload]
