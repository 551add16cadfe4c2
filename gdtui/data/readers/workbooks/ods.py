"""Reads the metadata of all worksheets of an ods workbook."""

import html
import re
from collections.abc import Iterator

from gdtui.data.readers.workbooks.metadata import SheetMetadata, VerticalMerge

MAX_COLUMN_COUNT = 16_384

# An attribute value may contain ">" but never "<". Both groups are empty for the end tag of a table.
_TAG_PATTERN = re.compile(rb"<(?:table:(?:covered-)?(table-cell|table-row|table)(?=[\s/>])([^<]*)|/table:table\s*>)")
_NAME_PATTERN = re.compile(rb"""table:name\s*=\s*(["'])(.*?)\1""", re.DOTALL)
_REPEAT_COUNT_PATTERN = re.compile(rb"""-repeated\s*=\s*["'](\d{1,18})""")
_ROW_SPAN_PATTERN = re.compile(rb"""number-rows-spanned\s*=\s*["'](\d{1,18})""")


def read_ods_metadata(content_xml: bytes) -> list[SheetMetadata]:
    tags = (match.groups(b"") for match in _TAG_PATTERN.finditer(content_xml))
    return [_read_sheet_metadata(attributes, tags) for tag, attributes in tags if _is_table_start(tag, attributes)]


def _read_sheet_metadata(table_attributes: bytes, tags: Iterator[tuple[bytes, ...]]) -> SheetMetadata:
    """Consume `tags` to the end of the table. One element represents a run of equal rows or cells."""
    row_count = column_count = nonempty_count = row = next_row = next_column = nesting_depth = 0
    uncalculated_cells: list[tuple[int, int]] = []
    merges: list[VerticalMerge] = []
    for tag, attributes in tags:
        if tag in (b"table", b""):
            nesting_depth += _is_table_start(tag, attributes) if tag else -1
            if nesting_depth < 0:
                break
        elif nesting_depth:
            continue
        elif tag == b"table-row":
            row, next_row, next_column = next_row, next_row + _parse_count(_REPEAT_COUNT_PATTERN, attributes), 0
        else:
            column = next_column
            next_column += _parse_count(_REPEAT_COUNT_PATTERN, attributes) if b"-repeated" in attributes else 1
            has_value = b"value-type" in attributes or b"value=" in attributes
            if not has_value and b"table:formula" not in attributes:
                continue
            row_count, nonempty_count = next_row, nonempty_count + 1
            if next_column > column_count:
                column_count = next_column
            if not has_value:
                uncalculated_cells.append((row, column))
            if b"rows-spanned" in attributes and (row_span := _parse_count(_ROW_SPAN_PATTERN, attributes)) > 1:
                columns = range(column, min(next_column, MAX_COLUMN_COUNT))
                merges += (VerticalMerge(row, row + row_span - 1, index) for index in columns)
    name_match = _NAME_PATTERN.search(table_attributes)
    name = html.unescape(name_match[2].decode(errors="replace")) if name_match else ""
    return SheetMetadata(name, row_count, column_count, nonempty_count, uncalculated_cells, merges)


def _is_table_start(tag: bytes, attributes: bytes) -> bool:
    return tag == b"table" and not attributes.rstrip().endswith(b"/>")


def _parse_count(pattern: re.Pattern[bytes], attributes: bytes) -> int:
    match = pattern.search(attributes)
    return int(match[1]) if match else 1
