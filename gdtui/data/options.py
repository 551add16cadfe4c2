"""The options for reading a table, and the error for an ambiguity that an option resolves."""

from dataclasses import dataclass
from typing import NamedTuple

from gdtui.errors import UserError

MAX_LINES = 10_000_000


@dataclass(frozen=True)
class ReadOptions:
    """A table's path, and the validated text of each flag that controls its parsing."""

    path: str
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: str | None = None  # "7" or "none"
    rows: str | None = None  # "8-20" or "8-"

    def __post_init__(self) -> None:
        if self.header_line and self.header_line >= self.first_line:
            raise UserError(f"--header {self.header} must be a line above the first line of --rows {self.rows}")

    @property
    def header_line(self) -> int | None:
        return int(self.header) if self.header and self.header != "none" else None

    @property
    def first_line(self) -> int:
        """The first line that may contain data."""
        return int((self.rows or "").partition("-")[0] or (self.header_line or 0) + 1)

    @property
    def last_line(self) -> int:
        """The last line that may contain data."""
        return int((self.rows or "").partition("-")[2] or MAX_LINES)


class Resolution(NamedTuple):
    """A flag and a value that resolve an ambiguity."""

    flag: str
    value: str
    description: str = ""

    def __str__(self) -> str:
        return f"--{self.flag} {self.value} {self.description}".strip()


class AmbiguousTableError(UserError):
    """The table has several interpretations. Each of `resolutions` selects one."""

    def __init__(self, cause: str, *resolutions: Resolution) -> None:
        separator = ", or " if len(resolutions) > 2 else " or "
        advice = separator.join(map(str, resolutions)) or "--header LINE or --rows FIRST-LAST"
        super().__init__(f"{cause}. Add {advice}")
        self.cause, self.resolutions = cause, resolutions
