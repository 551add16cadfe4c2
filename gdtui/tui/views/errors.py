"""Error messages for the screen, which name a setting as its menu does and not by its flag."""

import re

from gdtui.config.settings import SETTINGS
from gdtui.errors import UserError
from gdtui.messages.formatting import format_sentence

# Inside quotation marks, a path or a file name, the same characters are the user's text.
FLAG_PATTERN = re.compile(r"(?<![^\s(])--([a-z][a-z0-9-]*)(?![\w-]|\.\w)")


class FlagRequiredError(UserError):
    """Only a restart with a flag resolves this error, so its message keeps the flags."""


def format_error(error: UserError) -> str:
    message = str(error)
    return format_sentence(message if isinstance(error, FlagRequiredError) else replace_flags(message))


def replace_flags(text: str) -> str:
    """Replace each setting's flag in `text` with the label of its prompt, or else with its name."""
    return FLAG_PATTERN.sub(_get_setting_label, text)


def _get_setting_label(flag_match: re.Match[str]) -> str:
    setting = SETTINGS.get(flag_match[1].replace("-", "_"))
    if setting is None:
        return flag_match[0]
    return setting.prompt.label if setting.prompt else setting.name.replace("_", " ")
