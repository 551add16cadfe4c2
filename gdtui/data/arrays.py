"""Converts lists, arrays, data frames and dicts of columns into the Dataset that the same table gives as a CSV."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdtui.data.cells.dates import SECONDS_PER_DAY, format_date
from gdtui.data.column_names import find_name_indices, format_name, format_names
from gdtui.data.dataset import ColumnSelection, Dataset, Variable
from gdtui.data.options import ReadOptions
from gdtui.errors import UserError, sanitize_text
lazy from gdtui.data.cells.labels import LabelParser
lazy from gdtui.data.cells.parsers import AmbiguousCellError, DateParser
lazy from gdtui.data.detection.profile import ColumnProfile
lazy from gdtui.data.readers.text import TextSheet
lazy from gdtui.data.table import Table

FIRST_DATA_LINE = 2  # rows are numbered like the lines of a CSV with a header
HEAD_ROW_COUNT, SPREAD_ROW_COUNT = 100, 400  # the rows from which default columns are selected
MISSING_OBJECT_TEXTS = frozenset({"None", "nan", "NaN", "<NA>", "NaT"})
BOOLEAN_LABELS = ("False", "True")


class ArrayColumn(NamedTuple):
    name: str
    values: NDArray[Any]  # 1-D, and possibly a view of the caller's data
    parameter: str  # the argument that holds it, for error messages

    def create_error(self, predicate: str) -> UserError:
        return UserError(f'column "{format_name(self.name)}" {predicate}', setting=self.parameter)


class ParsedColumn(NamedTuple):
    """`values` holds numbers, seconds since 1970 or label codes, and is not finite where a value is missing."""

    values: NDArray[Any]
    is_date: bool = False
    is_boolean: bool = False
    label_parser: LabelParser | None = None
    notes: tuple[str, ...] = ()


def split_columns(data: object, parameter: str) -> list[ArrayColumn]:
    """Return the columns of `data`. Those with no name are named after `parameter`: x, or x1, x2 and so on."""
    named_columns = _get_named_columns(data)
    if named_columns is None:
        named_columns = _split_array(data, parameter)
    columns = [ArrayColumn(str(name), _to_array(values, parameter), parameter) for name, values in named_columns]
    if not columns:
        raise UserError("has no columns", setting=parameter)
    for column in columns:
        if column.values.ndim != 1:
            raise column.create_error(f"must be 1-dimensional, and has shape {column.values.shape}")
    return columns


def has_column_names(data: object) -> bool:
    return _get_named_columns(data) is not None


def _get_named_columns(data: Any) -> list[tuple[object, object]] | None:
    """Return the columns of a dict, a pandas or polars frame, or a structured array; None for anything else."""
    if isinstance(data, Mapping) or (hasattr(data, "items") and getattr(data, "ndim", 0) == 2):
        return list(data.items())
    if hasattr(data, "iter_columns"):
        return [(series.name, series) for series in data.iter_columns()]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    return None


def _split_array(data: object, parameter: str) -> list[tuple[object, object]]:
    array, default_name = _to_array(data, parameter), parameter.lower()
    if array.ndim == 1:
        series_name = getattr(data, "name", None)
        return [(default_name if series_name in (None, "") else series_name, array)]
    if array.ndim != 2:
        cause = f"has {array.ndim} dimensions" if array.ndim else f"is of type {type(data).__name__}"
        raise UserError(f"must be a 1-D or 2-D list or array, or a data frame, and {cause}", setting=parameter)
    if array.shape[1] == 1:
        return [(default_name, array[:, 0])]
    return [(f"{default_name}{number}", values) for number, values in enumerate(array.T, 1)]


def _to_array(data: object, parameter: str) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        is_numeric = data.dtype.kind in "iuf"
        return np.where(np.ma.getmaskarray(data), math.nan, np.asarray(data, np.float64 if is_numeric else object))
    try:
        array = np.asarray(data)
    except ValueError:
        raise UserError("must have rows of equal length", setting=parameter) from None
    # In a list with some text, numpy converts the numbers to text too.
    return np.asarray(data, object) if array.dtype.kind == "U" else array


def validate_row_counts(columns: Sequence[ArrayColumn]) -> None:
    first, expected_count = columns[0], len(columns[0].values)
    for column in columns:
        if len(column.values) != expected_count:
            other = f'"{format_name(first.name)}" in {first.parameter}'
            raise column.create_error(f"has {len(column.values):,} rows, and {other} has {expected_count:,}")
    if expected_count < 2:
        raise UserError(f"a fit needs at least 2 rows, not {expected_count}", setting=first.parameter)


def select_features(columns: Sequence[ArrayColumn], selectors: Sequence[str]) -> list[ArrayColumn]:
    """Return those of `columns` that `selectors` give by name, by number from 1, or as `all`."""
    names = [column.name for column in columns]
    indices: list[int] = []
    for selector in selectors:
        for name in [selector] if find_name_indices(names, selector) else selector.split(","):
            matches = find_name_indices(names, name)
            if not matches and name.strip().lower() != "all":
                message = f'no column "{sanitize_text(name, 40)}". The columns are {format_names(names)}'
                raise UserError(message, setting="x")
            indices += matches or range(len(columns))
    return [columns[index] for index in dict.fromkeys(indices)]


def select_table_columns(
    columns: Sequence[ArrayColumn], x: Sequence[str] | None, y: str | None, is_classification: bool
) -> tuple[ColumnSelection, list[str]]:
    """Select `x` and `y` by the rules for a file, applied to the first rows and to evenly spaced later ones.

    Also return the text that selects each of those columns, with y last.
    """
    row_count = len(columns[0].values)
    spread_indices = np.linspace(0, row_count - 1, SPREAD_ROW_COUNT).astype(np.intp)
    row_indices = np.union1d(np.arange(min(HEAD_ROW_COUNT, row_count)), spread_indices)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(" ".join(column.name.split()) for column in columns)
    writer.writerows(zip(*(_format_cells(column.values[row_indices]) for column in columns), strict=True))
    options = ReadOptions(columns[0].parameter, decimal="point", header="1", rows=f"{FIRST_DATA_LINE}-")
    table = Table(
        options, TextSheet([text.getvalue()], options.first_line, options.last_line), "", lambda fraction: None
    )
    selection = table.select_columns(x, y, is_classification)
    return selection, [table.get_column_selector(index) for index in (*selection.x, selection.y)]


def create_dataset(features: Sequence[ArrayColumn], target: ArrayColumn) -> Dataset:
    """Copy the columns into a Dataset, without the rows in which one of them has no finite value."""
    columns = [*features, target]
    parsed_columns = [*(_parse_column(column, is_target=False) for column in features), _parse_column(target, True)]
    matrix = np.array([parsed.values for parsed in parsed_columns], np.float64)
    is_finite = np.isfinite(matrix)
    skipped_indices = np.flatnonzero(~is_finite.all(axis=0))
    missing_counts = np.count_nonzero(~is_finite[:, skipped_indices], axis=1).tolist()
    if matrix.shape[1] - len(skipped_indices) < 2:
        predicate = f"has no value in {max(missing_counts):,} of {matrix.shape[1]:,} rows; a fit needs 2 complete rows"
        raise columns[missing_counts.index(max(missing_counts))].create_error(predicate)
    if len(skipped_indices):
        matrix = matrix.compress(is_finite.all(axis=0), axis=1)
    variables = [
        _convert_values(column, parsed, values, is_target=index == len(features))
        for index, (column, parsed, values) in enumerate(zip(columns, parsed_columns, matrix, strict=True))
    ]
    return Dataset(
        _encode_features(variables[:-1], matrix[:-1]),
        matrix[-1],
        tuple(variables[:-1]),
        variables[-1],
        len(skipped_indices),
        int(skipped_indices[0]) + FIRST_DATA_LINE if len(skipped_indices) else None,
        tuple(_list_notes(variables, parsed_columns)),
        tuple((variable.name, count) for variable, count in zip(variables, missing_counts, strict=True) if count),
    )


def _parse_column(column: ArrayColumn, is_target: bool) -> ParsedColumn:
    values = column.values
    if values.dtype.kind in "biuf":
        return ParsedColumn(values, is_boolean=values.dtype.kind == "b")
    if values.dtype.kind == "M":
        seconds = (values.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        return ParsedColumn(seconds, is_date=True)
    if values.dtype.kind not in "OT":
        raise column.create_error(f"has dtype {values.dtype}: convert it to real numbers or text")
    value_types = set(map(type, values.tolist())) - {NoneType}
    for value_type in value_types:
        if issubclass(value_type, (Mapping, list, tuple, set, np.ndarray, complex, bytes)):
            raise column.create_error(f"has a value of type {value_type.__name__}: convert it to a real number or text")
    if bool not in value_types and all(issubclass(value_type, (Real, Decimal)) for value_type in value_types):
        try:
            return ParsedColumn(values.astype(np.float64))
        except OverflowError:
            raise column.create_error("has an integer that overflows a float: rescale it") from None
    return _parse_text_column(column, is_target)


def _parse_text_column(column: ArrayColumn, is_target: bool) -> ParsedColumn:
    """Parse the cells as labels, unless they are numbers or dates by the rules for a file."""
    cells = _format_cells(column.values)
    profile = ColumnProfile(None)
    profile.add_cells(range(len(cells)), cells)
    if profile.parser is None:
        class_labels = profile.class_labels if is_target or profile.is_boolean else None
        label_parser = LabelParser(format_name(column.name), class_labels)
        return ParsedColumn(label_parser.parse_cells(cells), is_boolean=profile.is_boolean, label_parser=label_parser)
    parser = profile.parser
    parser.convention = parser.infer_convention(set(cells))
    is_date = isinstance(parser, DateParser)
    parser.accepts_float_syntax = not is_date and parser.convention != "comma"
    try:
        values = parser.parse_cells(cells)
    except AmbiguousCellError as error:
        cell = sanitize_text(error.cell, 30)
        raise column.create_error(f'has "{cell}", which {parser.ambiguity_description}: convert it from text') from None
    return ParsedColumn(values, is_date, notes=tuple(parser.notes))


def _format_cells(values: NDArray[Any]) -> list[str]:
    """Return each of `values` as the text of a CSV cell, which is empty for a missing value."""
    if values.dtype.kind == "M":
        values = values.astype("datetime64[s]")  # a finer unit would become an integer
    return [value if type(value) is str else _format_object(value) for value in values.tolist()]


def _format_object(value: object) -> str:
    text = str(value)
    return "" if text in MISSING_OBJECT_TEXTS and not isinstance(value, str) else text


def _convert_values(
    column: ArrayColumn, parsed: ParsedColumn, values: NDArray[np.float64], is_target: bool
) -> Variable:
    """Convert label codes to indices and seconds to days, in place in `values`, and describe the conversion."""
    name = format_name(column.name)
    if parsed.label_parser:
        labels, values[:] = parsed.label_parser.rank_labels(values, is_target)
        return Variable(name, labels, is_boolean=parsed.is_boolean)
    if parsed.is_boolean:
        return Variable(name, BOOLEAN_LABELS, is_boolean=True)
    if parsed.is_date:
        first_date = float(values.min())
        values[:] = (values - first_date) / SECONDS_PER_DAY
        return Variable(name, first_date=first_date)
    with np.errstate(over="ignore"):
        if not math.isfinite(4 * float(values @ values)):
            raise column.create_error("has values so large that their squares overflow: rescale them")
    return Variable(name)


def _encode_features(variables: Sequence[Variable], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Replace each row of label indices in `matrix` by a 0/1 row for each label but the first."""
    if all(len(variable.labels) <= 2 for variable in variables):
        return matrix
    blocks = [
        values == np.arange(1, len(variable.labels))[:, None] if variable.labels else values
        for variable, values in zip(variables, matrix, strict=True)
    ]
    return np.vstack(blocks, dtype=np.float64)


def _list_notes(variables: Sequence[Variable], parsed_columns: Sequence[ParsedColumn]) -> list[str]:
    notes = []
    for variable, parsed in zip(variables, parsed_columns, strict=True):
        name = sanitize_text(variable.name, 24)
        notes += [f"{name}: {note}." for note in parsed.notes]
        if variable.first_date is not None:
            notes.append(f"{name}: dates as days since {format_date(variable.first_date)}.")
    return notes
