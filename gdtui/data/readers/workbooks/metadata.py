"""Worksheet metadata that calamine does not report before allocating: dimensions, merges and uncalculated cells."""

from collections.abc import Sequence
from typing import NamedTuple

from gdtui.errors import UserError, sanitize_text

MAX_CELL_COUNT = 20_000_000
MAX_EMPTY_CELL_COUNT = (
    4_000_000  # calamine allocates 32 bytes for each, so these must not far outnumber the filled cells
)


class VerticalMerge(NamedTuple):
    """The first column of a merged range. Indices are zero-based and inclusive."""

    first_row: int
    last_row: int
    column: int


class SheetMetadata(NamedTuple):
    """`row_count` and `column_count` run from A1 to the last filled cell."""

    name: str
    row_count: int = 0
    column_count: int = 0
    nonempty_count: int = 0
    uncalculated_cells: Sequence[tuple[int, int]] = ()  # zero-based (row, column)
    merges: Sequence[VerticalMerge] | None = None  # None if calamine reports them

    @property
    def cell_count(self) -> int:
        return self.row_count * self.column_count


def validate_dimensions(sheets: Sequence[SheetMetadata]) -> None:
    """Raise UserError if the worksheets in `sheets`, loaded together, exceed the cell limits."""
    nonempty_count = sum(sheet.nonempty_count for sheet in sheets)
    largest_sheet = max(sheets, key=lambda sheet: sheet.cell_count, default=SheetMetadata(""))
    is_too_sparse = sum(sheet.cell_count for sheet in sheets) > MAX_EMPTY_CELL_COUNT + 10 * nonempty_count
    if is_too_sparse or largest_sheet.cell_count > MAX_CELL_COUNT:
        raise UserError(
            f'too large: the cells of sheet "{sanitize_text(largest_sheet.name, 24)}" extend to '
            f"row {largest_sheet.row_count:,} and column {largest_sheet.column_count:,}, including empty cells. "
            "Delete any outlying cell, or save the table as CSV"
        )
