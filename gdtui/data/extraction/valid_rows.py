"""Selects the rows of a table body that can be fitted, and reports the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdtui.data.cells.parsers import FloatArray
from gdtui.data.detection.layout import Layout
from gdtui.data.detection.summary_rows import find_summary_rows
from gdtui.data.extraction.body import LineNumbers, TableBody
from gdtui.data.options import AmbiguousTableError, ReadOptions, Resolution
from gdtui.errors import sanitize_text

MAX_LISTED_ROW_COUNT = 4


class ValidRows(NamedTuple):
    values: FloatArray  # shape (selected column count, row count)
    skipped_lines: LineNumbers
    missing_counts: list[int]  # for each column, the number of skipped rows in which it has no value
    notes: list[str]


def select_valid_rows(body: TableBody, layout: Layout, options: ReadOptions) -> ValidRows:
    """Return the complete data rows of `body`. With `options.rows` every row is data, and no detection runs."""
    is_data = np.ones(len(body.lines), bool)
    if not options.rows and len(body.lines):
        _truncate_at_second_table(body, layout, options)
        is_data = ~_exclude_footer(body)
        is_data[_exclude_summary_rows(body)] = False
        if error_lines := body.lines[is_data & np.isin(body.lines, list(body.error_messages))][:1].tolist():
            cause = f"line {error_lines[0]} {body.error_messages[error_lines[0]]}"
            raise AmbiguousTableError(cause, Resolution("rows", f"{layout.first_line}-", "to skip such rows"))
    is_complete = np.isfinite(body.values).all(axis=0)
    is_valid, is_skipped = is_data & is_complete, is_data & ~is_complete
    values = body.values if is_valid.all() else body.values[:, is_valid]
    missing_counts = np.count_nonzero(~np.isfinite(body.values[:, is_skipped]), axis=1)
    return ValidRows(values, body.lines[is_skipped], missing_counts.tolist(), list(body.notes))


def _truncate_at_second_table(body: TableBody, layout: Layout, options: ReadOptions) -> None:
    """Remove a second table from `body` if `options` gives the header line. Otherwise a second table is an error."""
    if not body.header_lines or options.header == "none":
        return
    complete_lines = body.lines[np.isfinite(body.values).all(axis=0)].tolist()
    data_lines = {*complete_lines, *body.error_messages} - body.summary_labels.keys()
    first_line, last_line = min(data_lines, default=0), max(data_lines, default=0)
    second_header_line = next((line for line in body.header_lines if first_line < line < last_line), None)
    if second_header_line is None:
        return
    if not options.header_line:
        first_table_option = (
            ("header", str(layout.header_line)) if layout.header_line else ("rows", f"1-{second_header_line - 1}")
        )
        raise AmbiguousTableError(
            f"line {second_header_line} starts a second table",
            Resolution(*first_table_option, "for the first"),
            Resolution("header", str(second_header_line), "for the second"),
            Resolution("rows", f"{layout.first_line}-", "for both as one"),
        )
    body.notes[f"The second table, from line {second_header_line}, is left out."] = None
    is_in_first_table = body.lines < second_header_line
    body.lines, body.values = body.lines[is_in_first_table], body.values[:, is_in_first_table]


def _exclude_footer(body: TableBody) -> NDArray[np.bool]:
    """Return a mask of the annotations below the last row of `body`, and add a note on them."""
    is_footer = np.isin(body.lines, body.annotation_lines)
    if body.annotation_lines:  # an annotation between data rows counts as a skipped row
        is_footer &= body.lines > body.lines[~is_footer].max(initial=0)
    if is_footer.any():
        body.notes[f"The text below the table, from line {body.lines[is_footer][0]}, is left out."] = None
    return is_footer


def _exclude_summary_rows(body: TableBody) -> list[int]:
    """Return the indices of the summary rows of `body`, and add a note on them."""
    labeled_rows = np.flatnonzero(np.isin(body.lines, list(body.summary_labels))).tolist()
    labels = {row: body.summary_labels[int(body.lines[row])].strip() for row in labeled_rows}
    category_rows = {row for row in labeled_rows if int(body.lines[row]) in body.category_lines}
    is_all_numeric = len(body.numeric_indices) == len(body.values)
    numeric_values = body.values if is_all_numeric else body.values[body.numeric_indices]
    summary_rows = find_summary_rows(numeric_values, labels, category_rows)
    if summary_rows:
        descriptions = [
            f"{body.lines[row]} ({sanitize_text(labels.get(row, 'a sum'), 20)})"
            for row in summary_rows[:MAX_LISTED_ROW_COUNT]
        ]
        unlisted_count = len(summary_rows) - len(descriptions)
        suffix = f" and {unlisted_count:,} more" if unlisted_count else ""
        body.notes[f"Summary rows are left out: line {', '.join(descriptions)}{suffix}."] = None
    return summary_rows
