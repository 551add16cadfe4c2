"""Classifies a cell or a row by its own text, independently of the table's schema."""

import re
from collections.abc import Sequence
from functools import lru_cache

from gdtui.data.cells.dates import parse_date
from gdtui.data.cells.numbers import parse_number

type Row = list[str]
type NumberedRows = tuple[Sequence[int], list[Row]]  # the line on which each row starts, and the rows

_MISSING_VALUE_PATTERN = re.compile(
    r"[-–—?.*_…]*|#{2,}|[-+]?(?:<?n/?a>?|n\.a\.|nan|nat|null|none|missing|inf|infinity)|#[\w/]+[!?]|#n/a"
)
_RANK_OR_COLOR_PATTERN = re.compile(r"#(?:\d+|[0-9a-fA-F]{6})")
_BLANK_ROW_PATTERN = re.compile(r"[\s+|:]*(?:[-=_─:]{2}[-=_─+|:\s]*)?")  # empty, or a horizontal rule


@lru_cache(maxsize=1 << 12)
def is_missing(cell: str) -> bool:
    return bool(_MISSING_VALUE_PATTERN.fullmatch(cell.strip().lower()))


def is_date(cell: str) -> bool:
    return parse_date(cell) != (None, None)


def is_formula(cell: str) -> bool:
    return cell.startswith("=") and len(cell) > 1 and parse_number(cell) is None


def is_value(cell: str) -> bool:
    """Return True if `cell` is a number, a date or a spreadsheet formula."""
    return parse_number(cell) is not None or is_date(cell) or is_formula(cell)


def count_values(row: Row) -> int:
    return sum(1 for cell in row if is_value(cell))


def is_blank(row: Row) -> bool:
    return bool(_BLANK_ROW_PATTERN.fullmatch("".join(row).strip()[:200]))


def is_comment(row: Row) -> bool:
    """Return True if `row` starts with `#`, unless its first cell is an error such as `#N/A`, a rank or a color."""
    first_cell = row[0].strip() if row else ""
    is_data_cell = len(row) > 1 and (is_missing(first_cell) or _RANK_OR_COLOR_PATTERN.fullmatch(first_cell))
    return first_cell.startswith("#") and not is_data_cell


def get_nonempty_cells(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]


def count_used_cells(row: Row) -> int:
    """Return the length of `row` without its trailing empty cells."""
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return length
