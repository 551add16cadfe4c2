"""Locates a table among titles, comments and notes: one block of rows with one schema, under at most one header."""

import re
from dataclasses import dataclass, replace

from gdtui.data.cells.predicates import Row, count_used_cells, count_values, get_nonempty_cells, is_comment
from gdtui.data.detection.header import HeaderDetector
from gdtui.data.detection.schema import TableSchema
from gdtui.data.options import AmbiguousTableError, ReadOptions, Resolution
from gdtui.data.readers.sheet import Sheet
from gdtui.errors import UserError

HEAD_LINE_COUNT = 1000
SAMPLE_ROW_COUNT = 200
MIN_SAMPLE_ROW_COUNT = 8
MAX_SAMPLE_CELL_COUNT = 4000

type RowsByLine = dict[int, Row]


@dataclass(frozen=True)
class Layout:
    names: Row  # an empty string for an unnamed column
    header_line: int | None
    first_line: int
    last_line: int
    schema: TableSchema
    sampled_rows: RowsByLine  # from the start and the end, normalized to the schema's width
    notes: list[str]
    preceding_table_error: AmbiguousTableError | None  # set if there is another table above this one


def detect_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    head_rows, tail_rows = _sample_head_and_tail(sheet, options)
    numeric_rows = _select_numeric_rows(head_rows, tail_rows, options)
    schema = TableSchema.from_rows(list(numeric_rows.values()), sheet.is_space_aligned)
    data_rows = {line: row for line, row in head_rows.items() if schema.is_data_row(row)} or numeric_rows

    header_line, names = HeaderDetector(sheet, schema, data_rows).find_header(options, head_rows)
    schema = replace(schema, width=max(schema.width, count_used_cells(names)))
    body_rows = {
        line: row
        for line, row in (head_rows | tail_rows).items()
        if line > (header_line or 0) and not is_comment(row) and not schema.is_annotation(row)
    }
    sampled_rows = {line: cells for line, row in body_rows.items() if (cells := schema.normalize_row(row))}
    if not sampled_rows:
        raise AmbiguousTableError("no rows of numbers were found under the header")
    if options.rows:
        first_line, notes, preceding_table_error = options.first_line, list[str](), None
    else:
        first_line = min(body_rows)
        notes = _describe_preamble(head_rows, header_line, first_line, schema)
        preceding_table_error = _detect_preceding_table(head_rows, header_line or first_line, first_line)
    return Layout(
        names=(names + [""] * schema.width)[: schema.width],
        header_line=header_line,
        first_line=first_line,
        last_line=min(options.last_line, sheet.last_line),
        schema=TableSchema.from_rows(list(sampled_rows.values()), sheet.is_space_aligned),
        sampled_rows=sampled_rows,
        notes=notes,
        preceding_table_error=preceding_table_error,
    )


def _sample_head_and_tail(sheet: Sheet, options: ReadOptions) -> tuple[RowsByLine, RowsByLine]:
    first_line, last_line = options.first_line, min(options.last_line, sheet.last_line)
    head_rows = _sample_rows(sheet, first_line, min(last_line, first_line + HEAD_LINE_COUNT - 1))
    if options.header_line and not options.rows and (block_end := _find_first_block_end(head_rows)):
        return {line: row for line, row in head_rows.items() if line < block_end}, {}
    tail_start = max([first_line, *head_rows, last_line - SAMPLE_ROW_COUNT // 2]) + 1
    return head_rows, _sample_rows(sheet, tail_start, last_line)


def _sample_rows(sheet: Sheet, first_line: int, last_line: int) -> RowsByLine:
    """Return the nonblank rows from `first_line`, up to `last_line` or until enough of them are numeric."""
    rows, numeric_row_count, cell_count = {}, 0, 0
    for line, row in sheet.iterate_nonblank_rows(first_line, last_line):
        rows[line] = row
        if not is_comment(row) and count_values(row) > 1:
            numeric_row_count += 1
            cell_count += len(row)
        has_enough_cells = numeric_row_count >= MIN_SAMPLE_ROW_COUNT and cell_count > MAX_SAMPLE_CELL_COUNT
        if numeric_row_count >= SAMPLE_ROW_COUNT or has_enough_cells:
            break
    return rows


def _find_first_block_end(head_rows: RowsByLine) -> int | None:
    """Return the first line of `head_rows` that has no value and is below two numeric rows."""
    numeric_lines = [line for line, row in head_rows.items() if count_values(row) > 1]
    if len(numeric_lines) < 2:
        return None
    return next((line for line, row in head_rows.items() if line > numeric_lines[1] and not count_values(row)), None)


def _select_numeric_rows(head_rows: RowsByLine, tail_rows: RowsByLine, options: ReadOptions) -> RowsByLine:
    """Return the `head_rows` with at least two values or, if there are none, those with one."""
    value_counts = {line: count_values(row) for line, row in head_rows.items() if not is_comment(row)}
    max_value_count = max(value_counts.values(), default=0)
    has_numeric_tail = any(re.search(r"\d[,;|\s]+[-\d]", " ".join(row)) for row in tail_rows.values())
    if max_value_count < 2 and has_numeric_tail and 2 * sum(value_counts.values()) <= len(value_counts):
        raise AmbiguousTableError(f"the table starts too late, after line {options.first_line + HEAD_LINE_COUNT - 1:,}")
    if max_value_count:
        return {line: head_rows[line] for line, count in value_counts.items() if count >= min(2, max_value_count)}
    if options.rows or options.header_line:
        raise UserError(f"no rows of numbers were found from line {options.first_line} on")
    raise UserError("no rows of numbers were found" if head_rows else "the input is empty")


def _detect_preceding_table(head_rows: RowsByLine, top_line: int, first_line: int) -> AmbiguousTableError | None:
    """Return an error if the numeric rows above `top_line` have their own header, or are comparable in number."""
    numeric_lines = [
        line for line, row in head_rows.items() if line < top_line and not is_comment(row) and count_values(row) > 1
    ]
    if len(numeric_lines) < 2:
        return None
    names, first_row = head_rows.get(numeric_lines[0] - 1, []), head_rows[numeric_lines[0]]
    has_header = len(get_nonempty_cells(names)) == len(get_nonempty_cells(first_row)) and not count_values(names)
    if not has_header and 2 * len(numeric_lines) < sum(1 for line in head_rows if line >= first_line):
        return None
    second_table_option = ("header", str(top_line)) if top_line < first_line else ("rows", f"{top_line}-")
    return AmbiguousTableError(
        f"line {top_line} starts a second table",
        Resolution("rows", f"{numeric_lines[0]}-{numeric_lines[-1]}", "for the first"),
        Resolution(*second_table_option, "for the second"),
    )


def _describe_preamble(
    head_rows: RowsByLine, header_line: int | None, first_line: int, schema: TableSchema
) -> list[str]:
    """Return notes on the lines above `first_line` that are omitted."""
    top_line = header_line or first_line
    preamble = {line: row for line, row in head_rows.items() if line < first_line and not is_comment(row)}
    has_numbers = any(count_values(row) > 1 for line, row in preamble.items() if line < top_line)
    notes = [f"The numbers above line {top_line} are left out."] if has_numbers else []
    if header_line is None and not has_numbers and any(not row[0].startswith("sep=") for row in preamble.values()):
        notes.append(f"No header found; the text above line {top_line} is left out.")
    if header_line in preamble and schema.is_data_row(preamble[top_line]):
        notes.append(f"Line {header_line} is read as the column names.")
    if header_line and max(preamble, default=0) > header_line:
        notes.append(f"The text under the header, down to line {max(preamble)}, is left out.")
    return notes
