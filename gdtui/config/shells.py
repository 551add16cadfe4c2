"""Quoting of one command-line argument, for the user's shell."""

import os
import re
import shlex
import sys
from collections.abc import Callable

from gdtui.errors import sanitize_text

WINDOWS_UNQUOTED_PATTERN = re.compile(r"--[a-z\d-]+|[\w.][\w.\\/:+-]*", re.ASCII)


def get_quote_function() -> Callable[[str], str]:
    shell = os.path.basename(os.environ.get("SHELL", ""))
    if sys.platform == "win32" and not shell:
        return _quote_for_cmd if "PROMPT" in os.environ else _quote_for_powershell  # only cmd sets PROMPT
    return {"fish": _quote_for_fish, "pwsh": _quote_for_powershell}.get(shell, _quote_for_posix)


def _escape_bytes(argument: str, prefix: str) -> str:
    """Return `argument` as hexadecimal escapes, so that printing the command sends no control characters."""
    return "".join(f"\\{prefix}{byte:02x}" for byte in argument.encode(errors="surrogateescape"))


def _quote_for_posix(argument: str) -> str:
    return shlex.quote(argument) if argument.isprintable() else f"$'{_escape_bytes(argument, 'x')}'"


def _quote_for_fish(argument: str) -> str:
    return shlex.quote(argument.replace("\\", "\\\\")) if argument.isprintable() else _escape_bytes(argument, "X")


def _quote_for_powershell(argument: str) -> str:
    if WINDOWS_UNQUOTED_PATTERN.fullmatch(argument):
        return argument
    # PowerShell treats curly quotes as straight ones.
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", sanitize_text(argument)) + "'"


def _quote_for_cmd(argument: str) -> str:
    if WINDOWS_UNQUOTED_PATTERN.fullmatch(argument):
        return argument
    argument = re.sub(r'\\+(?=["%]|$)', r"\g<0>\g<0>", sanitize_text(argument))
    # A percent sign is expanded even inside quotes, so it is escaped between two quoted parts.
    return '"' + argument.replace('"', '""').replace("%", '"^%"') + '"'
