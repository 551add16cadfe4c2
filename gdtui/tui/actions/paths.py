"""Parses typed or dragged file paths, and completes them."""

import os
import shlex
from contextlib import suppress
from itertools import islice, takewhile

from gdtui.errors import UserError

MAX_DIRECTORY_ENTRIES = 20_000


def parse_path(text: str) -> str:
    """Return the path in `text`, without the shell quoting that a terminal adds to a dragged file."""
    text = text.strip()
    if not text or text == "-":
        raise UserError("type the name of a file")
    if (text[0] in "'\"" or "\\ " in text) and not os.path.exists(text):
        with suppress(ValueError):
            (text,) = shlex.split(text)
    return text


def find_completions(path: str) -> list[str]:
    """Return the names that start with the last component of `path`. A directory's name ends with a separator."""
    directory, prefix = os.path.split(path)
    try:
        with os.scandir(os.path.expanduser(directory) or ".") as entries:
            matches = [entry for entry in islice(entries, MAX_DIRECTORY_ENTRIES) if entry.name.startswith(prefix)]
            visible = [entry for entry in matches if entry.name.isprintable() and (prefix or entry.name[0] != ".")]
            return sorted(entry.name + os.sep if entry.is_dir() else entry.name for entry in visible)
    except OSError, ValueError:
        return []


def complete_path(path: str) -> str:
    """Extend `path` to the longest common prefix of its completions."""
    columns = zip(*find_completions(path), strict=False)
    common_columns = takewhile(lambda characters: len(set(characters)) == 1, columns)
    common_prefix = "".join(characters[0] for characters in common_columns)
    return path + common_prefix[len(os.path.basename(path)) :]
