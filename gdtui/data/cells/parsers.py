"""Column parsers, which apply one convention to all cells of a column and record what they reinterpret."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gdtui.data.cells.dates import FULL_YEAR_PATTERN, are_dotted_months, parse_date
from gdtui.data.cells.numbers import SCALE_SUFFIXES, NumericCell, is_currency, parse_number
from gdtui.data.cells.predicates import is_date, is_formula, is_missing
from gdtui.errors import sanitize_text

type FloatArray = NDArray[np.float64]
type Candidates = tuple[float | None, float | None]  # a cell's value under each of two conventions

_LEADING_ZERO_PATTERN = re.compile(r"0(?<![\d.,]0)")  # kept in a template, since 0,123 has no thousands separator
_TO_TEMPLATE = str.maketrans("0123456789\0", "11111111110")


class AmbiguousCellError(Exception):
    """`cell` has a different value under each convention, and `parser` has no convention yet."""

    def __init__(self, parser: ColumnParser, cell: str) -> None:
        self.parser, self.cell = parser, cell


class ColumnParser(ABC):
    """Parses cells under one of two conventions, which is inferred from the cells that are valid under only one."""

    flag: ClassVar[str]  # the option that sets the convention
    conventions: ClassVar[tuple[str, str]]
    ambiguity_description: ClassVar[str]
    is_strict = False  # a cell that is valid only under the other convention is skipped
    accepts_float_syntax = False  # a cell that `float` accepts has the value that `float` returns

    def __init__(self, unit: str = "") -> None:
        self.unit = unit
        self.convention: str | None = None
        self.notes: dict[str, None] = {}  # an ordered set

    @abstractmethod
    def parse_candidates(self, cell: str) -> Candidates: ...

    @abstractmethod
    def parse_cell(self, cell: str) -> float:
        """Return the value of `cell`, or NaN if it has none."""

    def parse_cells(self, cells: Sequence[str]) -> FloatArray:
        values_by_cell = {cell: self.parse_cell(cell) for cell in dict.fromkeys(cells)}
        return np.fromiter(map(values_by_cell.__getitem__, cells), np.float64, len(cells))

    def accepts_cell(self, cell: str) -> bool:
        return self.parse_candidates(cell) != (None, None) or is_formula(cell)

    def get_error_message(self, cell: str) -> str | None:
        """Return the error for a `cell` that has no value, or None if its row can be skipped."""
        return "has a formula with no value: open the file in a spreadsheet and save it" if is_formula(cell) else None

    def infer_convention(self, cells: Iterable[str]) -> str | None:
        """Return the convention under which more of `cells` are valid, or None for a tie."""
        candidates = list(map(self.parse_candidates, cells))
        failure_counts = [sum(1 for pair in candidates if pair[index] is None) for index in (0, 1)]
        if failure_counts[0] == failure_counts[1]:
            return None
        return self.conventions[failure_counts.index(min(failure_counts))]

    def _select_candidate(self, cell: str, first: float | None, second: float | None) -> float | None:
        if first == second:
            return first
        if self.convention is None and first is not None and second is not None:
            raise AmbiguousCellError(self, cell)
        preferred, fallback = (second, first) if self.convention == self.conventions[1] else (first, second)
        return preferred if preferred is not None or (self.convention and self.is_strict) else fallback


class DateParser(ColumnParser):
    flag, conventions = "dates", ("day-first", "month-first")
    ambiguity_description = "could have the day or the month first"
    is_strict = True  # a date in the other order means that its neighbors may be misread, so it must be reported

    def parse_candidates(self, cell: str) -> Candidates:
        return parse_date(cell)

    def get_error_message(self, cell: str) -> str | None:
        if re.fullmatch(r"\d{4}[-/]\d\d", cell.strip()) and not self.accepts_cell(cell):
            return (
                f'has "{cell.strip()}", which is not a valid month, so the column may contain seasons: '
                "write each as one year"
            )
        return super().get_error_message(cell)

    def parse_cell(self, cell: str) -> float:
        day_first, month_first = parse_date(cell)
        timestamp = self._select_candidate(cell, day_first, month_first)
        if timestamp is None:
            return math.nan
        if day_first != month_first:
            self.notes["dates read day-first" if timestamp == day_first else "dates read month-first"] = None
        if not FULL_YEAR_PATTERN.search(cell):
            self.notes["two-digit years read as 1969 to 2068"] = None
        return timestamp


class NumberParser(ColumnParser):
    flag, conventions = "decimal", ("point", "comma")
    ambiguity_description = "could contain a decimal mark or a thousands separator"

    def parse_candidates(self, cell: str) -> Candidates:
        number = parse_number(cell)
        is_label = number and number.unit.isalpha() and number.unit != self.unit  # such as 100m or 3D
        return (number.point_value, number.comma_value) if number and not is_label else (None, None)

    def get_error_message(self, cell: str) -> str | None:
        number = parse_number(cell)
        if number is None or self._accept_unit(number.unit, number.point_value):
            return super().get_error_message(cell)
        column_unit = f'the unit "{sanitize_text(self.unit)}"' if self.unit else "no unit"
        return (
            f'has "{sanitize_text(cell.strip(), 30)}", but its column has {column_unit}: use one scale for all values'
        )

    def parse_cells(self, cells: Sequence[str]) -> FloatArray:
        if NumericCell in set(map(type, cells)):
            return np.array([self.parse_cell(cell) for cell in cells])
        text = "\n".join(cells)
        can_use_float = self._can_use_float(text)
        if can_use_float:
            with suppress(ValueError):
                return np.array(cells, np.float64)
        if (self.convention is None and not can_use_float) or text.count("\n") != len(cells) - 1:
            return super().parse_cells(cells)
        return self._parse_by_template(cells, text)

    def _parse_by_template(self, cells: Sequence[str], text: str) -> FloatArray:
        """Parse `cells`, which are the lines of `text`, with one full parse for each template such as `$1,111.11`.

        If removing the formatting gives a template's value, it does so for every cell with that template.
        """
        templates = _LEADING_ZERO_PATTERN.sub("\0", text.replace("\0", "?")).translate(_TO_TEMPLATE).split("\n")
        thousands_separator, decimal_mark = ".," if self.convention == "comma" else ",."
        to_float_syntax = str.maketrans(decimal_mark + "−", ".-", thousands_separator + " '\u00a0\u202f" + self.unit)
        simple_templates = {
            template
            for template in sorted(set(templates))  # sorted, so that the order of `notes` is deterministic
            if _parse_float(template.translate(to_float_syntax)) == self.parse_cell(template)
        }
        unformatted_cells = text.translate(to_float_syntax).split("\n")
        values = [
            _parse_float(unformatted_cell) if template in simple_templates else self.parse_cell(cell)
            for cell, template, unformatted_cell in zip(cells, templates, unformatted_cells, strict=True)
        ]
        return np.array(values)

    def parse_cell(self, cell: str) -> float:
        if self._can_use_float(cell) or (isinstance(cell, NumericCell) and self.unit not in SCALE_SUFFIXES):
            with suppress(ValueError):
                return float(cell)
        number = parse_number(cell)
        if number is None or not self._accept_unit(number.unit, number.point_value):
            return math.nan
        point_value, comma_value, mantissa, unit, is_parenthesized = number
        if self.accepts_float_syntax and "," not in mantissa:
            value = point_value
        else:
            value = self._select_candidate(cell, point_value, comma_value)
        if value is None:
            return math.nan
        decimal_mark = "." if value == point_value else ","
        if decimal_mark == "," and decimal_mark in mantissa:
            self.notes["commas read as decimal marks"] = None
        if not mantissa.replace(decimal_mark, "").isdigit():
            self.notes["thousands separators removed"] = None
        if unit == "%":
            self.notes["percent signs dropped, so 5% is 5"] = None
        elif unit:
            self.notes[f'"{sanitize_text(unit)}" dropped'] = None
        if is_parenthesized:
            self.notes["numbers in brackets read as negative"] = None
        return value

    def _can_use_float(self, text: str) -> bool:
        has_ambiguous_mark = "," in text or "_" in text or ("." in text and not self.accepts_float_syntax)
        return not has_ambiguous_mark and self.unit not in SCALE_SUFFIXES

    def _accept_unit(self, unit: str, value: float | None) -> bool:
        """Return True if `value` in `unit` is on the column's scale. A column with no unit adopts a currency."""
        if not unit:
            return self.unit not in SCALE_SUFFIXES or value == 0
        if not self.unit and is_currency(unit):
            self.unit = unit
        return unit == self.unit


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def infer_parser(cells: Sequence[str]) -> ColumnParser | None:
    """Return a parser for `cells`, or None unless at least half of the non-missing ones are numbers or dates."""
    present_cells = [cell for cell in cells if not is_missing(cell)]
    if not present_cells:
        return None
    if are_dotted_months(present_cells):
        return DateParser()
    half_count = len(present_cells) / 2
    unit_counts = Counter(number.unit for number in map(parse_number, present_cells) if number)
    if unit_counts[""] <= half_count <= sum(map(is_date, present_cells)):
        return DateParser()
    column_unit = max(unit_counts, key=lambda unit: (unit_counts[unit], unit), default="")
    number_count = sum(
        count for unit, count in unit_counts.items() if unit in (column_unit, *SCALE_SUFFIXES) or not unit.isalpha()
    )
    formula_count = sum(map(is_formula, present_cells))
    return NumberParser(column_unit) if number_count + formula_count >= half_count else None
