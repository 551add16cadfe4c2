"""Command-line flags for settings."""

import argparse
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from gdtui.config.setting import Arity, Setting, SettingGroup
from gdtui.errors import UserError, sanitize_text


class ArgumentParser(argparse.ArgumentParser):
    """Raises a one-line UserError, and lets a value begin with a minus sign, as in `--cost -w^2`."""

    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)
        self._groups: dict[SettingGroup, Any] = {}
        self._flags_with_values: set[str] = set()

    def add_settings(self, settings: Mapping[str, Setting]) -> None:
        for setting in settings.values():
            if setting.group not in self._groups:
                self._groups[setting.group] = self.add_argument_group(setting.group.value)
            add_argument = partial(self._groups[setting.group].add_argument, help=setting.help, default=None)
            if setting.arity is Arity.POSITIONAL:
                add_argument(setting.name, nargs="?", metavar=setting.metavar)
            elif setting.is_switch:
                is_negatable = setting.arity is Arity.NEGATABLE_SWITCH
                add_argument(setting.flag, action=argparse.BooleanOptionalAction if is_negatable else "store_true")
            else:
                action = "extend" if setting.arity is Arity.REPEATED else "store"
                add_argument(setting.flag, action=action, type=partial(_parse_flag, setting), metavar=setting.metavar)
                self._flags_with_values.add(setting.flag)

    def parse_options(self, argv: Sequence[str]) -> dict[str, Any]:
        """Return the parsed value of each argument that was given, by name."""
        arguments: list[str] = []
        for argument in argv:
            if arguments and arguments[-1] in self._flags_with_values and not argument.startswith("--"):
                arguments[-1] += f"={argument}"
            else:
                arguments.append(argument)
        values = vars(self.parse_intermixed_args(arguments))
        return {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.items()
            if value is not None
        }

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{sanitize_text(message, 200)} (see {self.prog} --help)")


def _parse_flag(setting: Setting, text: str) -> object:
    try:
        return setting.parse_text(text)
    except UserError as error:
        raise UserError(f"{setting.flag}: {error}", setting=setting.name) from None
