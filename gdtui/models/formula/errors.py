"""The errors for an invalid formula. Importing this module does not load sympy."""

from typing import NamedTuple

from gdtui.errors import UserError, sanitize_text


class AmbiguousFormulaError(UserError):
    """Each of `interpretations` is a complete formula. The first is the narrow one, with Python's precedence."""

    def __init__(self, interpretations: tuple[str, str]) -> None:
        narrow, wide = (sanitize_text(formula.strip()) for formula in interpretations)
        super().__init__(f"the formula is ambiguous: write '{narrow}' or '{wide}'")
        self.interpretations = interpretations


class AmbiguousSpan(NamedTuple):
    """The offsets of an exponent, divisor or radicand that runs from `start` to `narrow_end` or to `wide_end`."""

    start: int
    narrow_end: int
    wide_end: int

    def format_interpretations(self, text: str) -> tuple[str, str]:
        # Unlike parentheses, a * cannot make the narrow interpretation exceed the maximum nesting depth.
        narrow = f"{text[: self.narrow_end]}*{text[self.narrow_end :]}"
        wide = f"{text[: self.start]}({text[self.start : self.wide_end]}){text[self.wide_end :]}"
        return narrow, wide


def create_syntax_error(text: str, offset: int, cause: str, hint: str = "") -> UserError:
    """Return an error that reports `cause` at the character of `text` at `offset`."""
    location = f"at character {offset + 1}" if offset < len(text) else "at the end"
    message = f"{cause} {location} of '{sanitize_text(text, 50)}'"
    if hint:
        message += f": {hint}"
    return UserError(sanitize_text(message))
