"""Builds a `Dataset` from columns of a scanned table: resolves their conventions, parses and encodes them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gdtui.data.cells.dates import SECONDS_PER_DAY, format_date
from gdtui.data.cells.labels import LabelParser
from gdtui.data.cells.numbers import SCALE_SUFFIXES
from gdtui.data.cells.parsers import AmbiguousCellError, ColumnParser, DateParser, FloatArray, NumberParser
from gdtui.data.column_names import format_names
from gdtui.data.dataset import Dataset, Variable
from gdtui.data.detection.scan import ScannedTable
from gdtui.data.extraction.body import BodyReader
from gdtui.data.extraction.valid_rows import ValidRows, select_valid_rows
from gdtui.data.options import AmbiguousTableError, Resolution
from gdtui.data.readers.files import ProgressCallback
from gdtui.errors import UserError, sanitize_text


class DatasetBuilder:
    def __init__(self, table: ScannedTable, x_indices: Sequence[int], y_index: int) -> None:
        self._table, self._x_indices, self._y_index = table, x_indices, y_index
        self._parsers = {index: self._create_parser(index) for index in (*x_indices, y_index)}

    def build_dataset(self, table_notes: Sequence[str], report_progress: ProgressCallback) -> Dataset:
        """Read the columns. The dataset's notes start with `table_notes`."""
        rows = self._read_valid_rows(report_progress)
        names = [self._table.names[index] for index in self._parsers]
        missing_counts = {name: count for name, count in zip(names, rows.missing_counts, strict=True) if count}
        _validate_row_count(rows.values.shape[1], names, missing_counts)
        columns = dict(zip(self._parsers, rows.values, strict=True))
        variables = {index: self._encode_column(index, values) for index, values in columns.items()}
        target = variables[self._y_index]
        if any(variables[index].labels for index in self._x_indices):
            inputs = np.vstack([_expand_categories(variables[index], columns[index]) for index in self._x_indices])
        else:
            inputs = rows.values[: len(self._x_indices)]
        date_notes = [
            f"{sanitize_text(variable.name, 24)}: dates as days since {format_date(variable.first_date)}."
            for variable in variables.values()
            if variable.first_date is not None
        ]
        return Dataset(
            inputs=inputs,
            y=columns[self._y_index],
            columns=tuple(variables[index] for index in self._x_indices),
            target=target,
            skipped_row_count=len(rows.skipped_lines),
            first_skipped_line=int(rows.skipped_lines[0]) if len(rows.skipped_lines) else None,
            notes=(*table_notes, *rows.notes, *self._iterate_parser_notes(), *date_notes),
            missing_counts=tuple(missing_counts.items()),
        )

    def _create_parser(self, index: int) -> ColumnParser:
        table = self._table
        name, profile = table.names[index], table.profiles[index]
        if profile.is_empty:
            raise UserError(f'"{name}" is empty: no row has a value in it')
        if profile.parser is None:
            has_classes = index == self._y_index or profile.is_boolean
            return LabelParser(name, profile.class_labels if has_classes else None)
        parser = type(profile.parser)(profile.parser.unit)
        requested_convention: str | None = getattr(table.options, parser.flag)
        parser.convention = requested_convention or parser.infer_convention(table.get_example_cells(index))
        parser.is_strict = parser.is_strict or requested_convention is not None
        if isinstance(parser, NumberParser) and parser.unit not in SCALE_SUFFIXES:
            default_convention = "comma" if table.sheet.separator == ";" else "point"
            convention = parser.convention or self._infer_table_convention(type(parser)) or default_convention
            parser.accepts_float_syntax = convention == "point"
        return parser

    def _infer_table_convention(self, parser_type: type[ColumnParser]) -> str | None:
        """Return the convention of the columns of `parser_type`, if they imply exactly one."""
        table = self._table
        indices = [index for index, parser in table.layout.schema.parsers.items() if type(parser) is parser_type]
        conventions = {parser_type().infer_convention(table.get_example_cells(index)) for index in indices[:100]}
        conventions.discard(None)
        return conventions.pop() if len(conventions) == 1 else None

    def _read_valid_rows(self, report_progress: ProgressCallback) -> ValidRows:
        while True:  # at most one retry for each column
            try:
                body = BodyReader(self._table, self._parsers).read_body(report_progress)
                return select_valid_rows(body, self._table.layout, self._table.options)
            except AmbiguousCellError as error:
                index = next(index for index, parser in self._parsers.items() if parser is error.parser)
                error.parser.convention = self._resolve_convention(index, error.cell)

    def _resolve_convention(self, index: int, ambiguous_cell: str) -> str:
        """Infer the convention of column `index` from all its rows, then from other columns, or raise an error."""
        sheet, layout, parser = self._table.sheet, self._table.layout, self._parsers[index]
        ambiguous_line = None
        for page in sheet.iterate_pages(layout.first_line, layout.last_line):
            lines, rows = sheet.read_rows(page)
            cells = [row[index] if row else "" for row in map(layout.schema.normalize_row, rows)]
            if convention := parser.infer_convention(set(cells)):
                return convention
            if ambiguous_line is None and ambiguous_cell in cells:
                ambiguous_line = lines[cells.index(ambiguous_cell)]
        if convention := self._infer_table_convention(type(parser)):
            return convention
        if isinstance(parser, DateParser) and "." in ambiguous_cell[:3]:
            return "day-first"  # as in every locale that writes 01.02.2024
        cause = f'line {ambiguous_line}: "{sanitize_text(ambiguous_cell.strip(), 30)}" {parser.ambiguity_description}'
        raise AmbiguousTableError(cause, *(Resolution(parser.flag, convention) for convention in parser.conventions))

    def _encode_column(self, index: int, values: FloatArray) -> Variable:
        """Convert label codes in `values` to ranks, and timestamps to days, in place."""
        name, parser = self._table.names[index], self._parsers[index]
        if isinstance(parser, LabelParser):
            labels, values[:] = parser.rank_labels(values, is_target=index == self._y_index)
            return Variable(name, labels, is_boolean=self._table.profiles[index].is_boolean)
        first_date = float(values.min()) if isinstance(parser, DateParser) else None
        if first_date is not None:
            values[:] = (values - first_date) / SECONDS_PER_DAY
        with np.errstate(over="ignore"):
            if not math.isfinite(4 * float(values @ values)):
                raise UserError(f'the values in "{name}" are so large that their squares overflow: rescale them')
        return Variable(name, first_date=first_date)

    def _iterate_parser_notes(self) -> Iterator[str]:
        """Yield each distinct note of the parsers, prefixed with the names of the columns that it applies to."""
        for note in dict.fromkeys(note for parser in self._parsers.values() for note in parser.notes):
            names = [self._table.names[index] for index, parser in self._parsers.items() if note in parser.notes]
            yield f"{', '.join(sanitize_text(name, 28 // len(names)) for name in names)}: {note}."


def _validate_row_count(row_count: int, names: Sequence[str], missing_counts: dict[str, int]) -> None:
    if row_count >= 2:
        return
    subject = "only one row has" if row_count else "no row has"
    sparsest_name = max(missing_counts, key=missing_counts.__getitem__, default=None)
    detail = f' ("{sparsest_name}" has the most missing values)' if sparsest_name else ""
    raise UserError(f"{subject} numbers in all of {format_names(names)}{detail}; a fit needs at least two")


def _expand_categories(variable: Variable, values: FloatArray) -> FloatArray:
    """Return the inputs for `variable`: `values` itself, or a 0/1 indicator for each label except the first."""
    if not variable.labels:
        return values[None]
    return np.array([values == rank for rank in range(1, len(variable.labels))], np.float64)
