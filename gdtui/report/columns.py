"""Right-aligned columns of the text report."""

from collections.abc import Iterable

from gdtui.messages.formatting import format_number

SIGNIFICANT_DIGITS = 10
STEP_WIDTH, COLUMN_WIDTH, LABEL_WIDTH, TEXT_WIDTH = 9, 18, 15, 100


def align_cells(cells: Iterable[str], width: int = COLUMN_WIDTH) -> str:
    return "".join(cell.rjust(width) for cell in cells)


def align_numbers(values: Iterable[float], width: int = COLUMN_WIDTH, digits: int = SIGNIFICANT_DIGITS) -> str:
    return align_cells((format_number(value, digits) for value in values), width)
