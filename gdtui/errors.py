"""The exception for invalid user input, and safe output of error messages and user text."""

import sys
import unicodedata
from contextlib import suppress


class UserError(Exception):
    """Invalid input. The message is one line that names the cause; `setting` is the option at fault, if known."""

    def __init__(self, message: str, *, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting


def print_to_stderr(text: str, end: str = "\n") -> None:
    """Print `text` to stderr. A closed or full stderr is ignored, so that the results on stdout still count."""
    with suppress(OSError):
        print(text, end=end, file=sys.stderr, flush=True)


def sanitize_text(text: str, max_length: int | None = None) -> str:
    """Return `text` as one line with no control characters, truncated to `max_length` characters."""
    if max_length is not None and len(text) > max_length:
        text = text[: max_length - 1] + "…"
    return "".join(map(_sanitize_character, unicodedata.normalize("NFC", text)))


def _sanitize_character(character: str) -> str:
    if character.isprintable():
        return character
    return " " if character.isspace() else "?"
