"""The width and column types that a table's rows share, and the classification of a row against them."""

from collections import Counter
from dataclasses import dataclass

from gdtui.data.cells.parsers import ColumnParser, infer_parser
from gdtui.data.cells.predicates import Row, count_used_cells, get_nonempty_cells, is_comment, is_missing, is_value


@dataclass(frozen=True)
class TableSchema:
    width: int
    parsers: dict[int, ColumnParser]  # by index, for the value columns: those that contain numbers or dates
    is_space_aligned: bool

    @classmethod
    def from_rows(cls, rows: list[Row], is_space_aligned: bool) -> TableSchema:
        width = Counter(map(len, rows)).most_common(1)[0][0]
        parsers = map(infer_parser, zip(*(row for row in rows if len(row) == width), strict=True))
        return cls(width, {index: parser for index, parser in enumerate(parsers) if parser}, is_space_aligned)

    def get_value_cells(self, row: Row) -> list[str]:
        """Return the cells of `row` that their column's parser accepts."""
        parsers = self.parsers.items()
        return [row[index] for index, parser in parsers if index < len(row) and parser.accepts_cell(row[index])]

    def get_text_cells(self, row: Row) -> list[str]:
        """Return the cells of `row` that are in a value column, but are neither values nor missing."""
        cells = ((parser, row[index]) for index, parser in self.parsers.items() if index < len(row))
        return [cell for parser, cell in cells if not is_missing(cell) and not parser.accepts_cell(cell)]

    def is_data_row(self, row: Row) -> bool:
        if len(row) < self.width or _is_column_number_row(row):
            return False
        row = self.normalize_row(row) or []
        min_value_count = 2 if len(self.parsers) > 1 else 1
        return not self.get_text_cells(row) and len(self.get_value_cells(row)) >= min_value_count

    def is_annotation(self, row: Row) -> bool:
        """Return True if `row` is a title or a note, rather than a data row with missing values."""
        if _is_column_number_row(row):
            return True
        if self.get_text_cells(row) and not self.is_data_row(row):
            return not self.get_value_cells(row) or len(row) != self.width
        return count_used_cells(row) == 1 and not is_missing(row[0]) and not self.get_value_cells(row)

    def is_header_row(self, row: Row, follows_blank_line: bool) -> bool:
        """Return True if `row` can start another table: distinct names, in all value columns or after a blank line."""
        names = get_nonempty_cells(row)
        if len(names) < 2 or len(set(names)) < len(names) or any(is_missing(name) or is_value(name) for name in names):
            return False
        return follows_blank_line or len(self.get_text_cells(row)) == len(self.parsers)

    def normalize_row(self, row: Row) -> Row | None:
        """Return `row` with `width` cells, or None if it is a comment or its values may be in the wrong columns."""
        value_columns_end = max(self.parsers, default=0) + 1
        if is_comment(row) or (self.is_space_aligned and len(row) < value_columns_end):
            return None
        extra_count = count_used_cells(row) - self.width
        if extra_count <= 0:
            return (row + [""] * self.width)[: self.width]
        # An unquoted text cell may contain the separator, as in Smith, John.
        for start in (index for index in range(self.width + 1) if index not in self.parsers):
            end = start + extra_count + 1
            fragments = row[start:end]
            merged_row = [*row[:start], " ".join(fragments), *row[end:]][: self.width]
            ends_in_text = start >= value_columns_end or not is_value(fragments[-1])
            if not is_value(fragments[0]) and ends_in_text and not self.get_text_cells(merged_row):
                return merged_row
        return None


def _is_column_number_row(row: Row) -> bool:
    """Return True if `row` is `(1), (2), (3)`, which statistical tables print under their header."""
    cells = get_nonempty_cells(row) if "(1)" in row[:2] else []
    return len(cells) > 1 and cells == [f"({number})" for number in range(1, len(cells) + 1)]
