"""Parses the inputs of --predict, written as in the table: numbers, labels or dates."""

import re
from contextlib import suppress
from itertools import pairwise

import numpy as np

from gdtui.config import value_parsers
from gdtui.data.cells.dates import FULL_YEAR_PATTERN, SECONDS_PER_DAY, format_date, parse_date
from gdtui.data.dataset import Dataset, Variable
from gdtui.engine.vectors import Array
from gdtui.errors import UserError


def parse_prediction_inputs(text: str, data: Dataset) -> Array:
    """Parse one number, label or date for each column of `data`. Raise UserError unless there is just one reading."""
    inputs: list[float] = []
    for cell, column in zip(_split_cells(text, data), data.columns, strict=True):
        values = _parse_cell(cell, column)
        if _is_numeric(column):
            _validate_decimal_point(cell, column, data.inputs[len(inputs)])
        inputs += values
    return np.array(inputs)


def _is_numeric(column: Variable) -> bool:
    return not column.labels and column.first_date is None


def _split_cells(text: str, data: Dataset) -> list[str]:
    """Split at commas, which a label or a date may also contain, or else at semicolons."""
    if len(data.columns) == 1:
        if _is_numeric(data.columns[0]):
            value_parsers.parse_single_item(text)
        return [text]
    unbracketed = text.strip("()[] ")
    splits = _find_comma_splits(text, data) or _find_comma_splits(unbracketed, data)
    if len(splits) > 1:
        readings = ((" and ".join(map(value_parsers.quote_input, cells)), ";".join(cells)) for cells in splits)
        raise value_parsers.create_ambiguity_error(text, *readings)
    if splits:
        for (left, left_column), (right, right_column) in pairwise(zip(splits[0], data.columns, strict=True)):
            if _is_numeric(left_column) and _is_numeric(right_column):
                value_parsers.validate_separators(f"{left},{right}")
        return splits[0]
    has_labels = any(column.labels for column in data.columns)
    cells = (text if has_labels and ";" in text else unbracketed).split(";" if ";" in text else ",")
    if len(cells) != len(data.columns):
        raise UserError(
            f"{value_parsers.quote_input(text)} has {len(cells)} values, and needs one for each of {data.x_name}"
        )
    return cells


def _find_comma_splits(text: str, data: Dataset) -> list[list[str]]:
    """Return up to two ways to split `text` at commas into a valid cell for each column."""
    parts = text.split(",")
    splits_by_end: dict[int, list[list[str]]] = {0: [[]]}
    for column in data.columns:
        date_comma_count = 0 if column.first_date is None else 2  # Jan 31, 2024, 10:00
        max_comma_count = max((label.count(",") for label in column.labels), default=date_comma_count)
        extended: dict[int, list[list[str]]] = {}
        for start, splits in splits_by_end.items():
            for end in range(start + 1, min(start + 1 + max_comma_count, len(parts)) + 1):
                cell = ",".join(parts[start:end]).strip()
                with suppress(UserError):
                    _parse_cell(cell, column)
                    extended[end] = [*extended.get(end, []), *([*cells, cell] for cells in splits)][:2]
        splits_by_end = extended
    return splits_by_end.get(len(parts), [])


def _parse_cell(cell: str, column: Variable) -> list[float]:
    if column.is_boolean and cell.strip() in ("0", "1"):
        return [float(cell)]
    if column.labels:
        labels, typed_label = [label.casefold() for label in column.labels], cell.strip().casefold()
        if typed_label not in labels:
            raise UserError(f"{value_parsers.quote_input(cell)} is not one of {', '.join(column.labels)}")
        return [float(label == typed_label) for label in labels[1:]]
    if column.first_date is None:
        return [value_parsers.parse_float(cell)]
    day_first, month_first = parse_date(cell)
    timestamps = list(dict.fromkeys(seconds for seconds in (day_first, month_first) if seconds is not None))
    if len(timestamps) > 1:
        dates = map(format_date, timestamps)
        raise value_parsers.create_ambiguity_error(cell, *zip(("day-first", "month-first"), dates, strict=True))
    may_start_with_year = day_first != month_first and not FULL_YEAR_PATTERN.search(cell)  # 24-01-31
    if not timestamps or may_start_with_year:
        raise UserError(f"{column.name} holds dates: write {value_parsers.quote_input(cell)} like 2024-01-31")
    return [(timestamps[0] - column.first_date) / SECONDS_PER_DAY]


def _validate_decimal_point(cell: str, column: Variable, column_values: Array) -> None:
    """Refuse 1.500 if the decimal is outside `column_values` and their magnitude suggests 1500."""
    digits = cell.strip()
    if not re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", digits):
        return
    decimal, grouped = float(digits), float(digits.replace(".", ""))
    is_in_range = column_values.min() <= decimal <= column_values.max()
    geometric_midpoint = np.sqrt(decimal * grouped)
    if not is_in_range and np.median(np.abs(column_values)) > geometric_midpoint:
        raise value_parsers.create_ambiguity_error(
            cell, (f"{column.name} = {grouped:g}", f"{grouped:g}"), (f"{decimal:g}", f"{digits}0")
        )
