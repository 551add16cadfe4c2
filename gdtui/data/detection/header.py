"""Detects the header among the lines above a table's data."""

import re
from itertools import chain

from gdtui.data.cells.predicates import Row, count_used_cells, get_nonempty_cells, is_comment, is_value
from gdtui.data.detection.dialect import MULTIPLE_SPACES, SEPARATOR_HINT_PATTERN, SPACES, Dialect
from gdtui.data.detection.schema import TableSchema
from gdtui.data.options import AmbiguousTableError, ReadOptions, Resolution
from gdtui.data.readers.sheet import Sheet

_UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|units?|[-%$€£]|°.?|[kcmµμn]?(?:m|g|s|l|L|Hz|Pa|V|A|W|N|J)[23²³]?(?:/\w+)?"
    r"|h|hours|min|sec|days|years|yr|kWh|ppm|USD|EUR|GBP|lbs?|ft|in|mph|YYYY.*|<\w+>"
)
_YEAR_PATTERN = re.compile(r"(?:19|20)\d\d")
_REPL_PROMPT_PATTERN = re.compile(r">>> |> [a-z]|In \[\d+\]")  # pasted together with the table that it printed
_LINE_PREFIX_PATTERN = re.compile(r"\s*(?:#+|\w+:(?=\s\s))")  # a comment marker, or a label such as "Data:"
_SEARCH_LINE_COUNT = 1000
_MAX_CANDIDATE_COUNT = 100


class HeaderDetector:
    def __init__(self, sheet: Sheet, schema: TableSchema, data_rows: dict[int, Row]) -> None:
        """`data_rows` are the first rows of `sheet` that match `schema`, by line number."""
        self._sheet, self._schema = sheet, schema
        self._data_lines = list(data_rows)
        self._data_rows = [schema.normalize_row(row) or row for row in data_rows.values()]
        self._width = max(map(count_used_cells, self._data_rows))

    def find_header(self, options: ReadOptions, head_rows: dict[int, Row]) -> tuple[int | None, Row]:
        """Return the header's line number and the column names, which may be empty strings; or (None, [])."""
        if options.header == "none":
            return None, []
        iterate_rows = self._sheet.iterate_nonblank_rows
        if line := options.header_line:
            return line, self._get_column_names(line, dict(iterate_rows(line, line + 20)).get(line, [""]))
        data_start = options.first_line if options.rows else self._data_lines[0]
        preceding_rows = dict(iterate_rows(1, min(data_start - 1, _SEARCH_LINE_COUNT)))
        preceding_rows |= dict(iterate_rows(data_start - _SEARCH_LINE_COUNT, data_start - 1))
        line = self._infer_header_line(preceding_rows, {} if options.rows else head_rows)
        return (line, self._get_column_names(line, (preceding_rows | head_rows)[line])) if line else (None, [])

    def _infer_header_line(self, preceding_rows: dict[int, Row], head_rows: dict[int, Row]) -> int | None:
        schema = self._schema
        candidates = {line: row for line, row in preceding_rows.items() if not self._is_possible_data_row(row)}
        best_line = self._select_best_candidate(candidates)
        first_data_line, second_data_line = (self._data_lines * 2)[:2]
        if not best_line:  # a single row of export metadata, such as "2020,2024", is not a table
            for line, row in head_rows.items():
                if first_data_line < line < second_data_line and schema.is_header_row(row, follows_blank_line=False):
                    return line
        sampled_rows = preceding_rows | head_rows
        top_line = next((line for line, row in sampled_rows.items() if schema.is_data_row(row)), None)
        names_all_columns = best_line and len(schema.get_text_cells(preceding_rows[best_line])) >= len(schema.parsers)
        if top_line and not names_all_columns and self._is_numeric_header(sampled_rows[top_line]):
            return top_line
        if best_line:
            return best_line
        # One name above rows such as 1,5 is the header of a single column with decimal commas.
        title_row = preceding_rows.get(first_data_line - 1, [])
        may_have_decimal_commas = self._sheet.separator == "," and all(map(str.isdecimal, chain(*self._data_rows)))
        is_single_name = len(title_row) == 1 and not is_comment(title_row)
        return first_data_line - 1 if may_have_decimal_commas and is_single_name else None

    def _is_possible_data_row(self, row: Row) -> bool:
        """Accept a `row` with missing values too: hundreds of them may precede the first value of a column."""
        schema = self._schema
        has_only_values = len(row) == schema.width and schema.get_value_cells(row) and not schema.get_text_cells(row)
        is_partial_row = has_only_values and not is_comment(row) and not self._sheet.is_space_aligned
        return schema.is_data_row(row) or bool(is_partial_row)

    def _select_best_candidate(self, candidates: dict[int, Row]) -> int | None:
        """Return the line in `candidates` with distinct names for the most value columns; in a tie, the last."""
        schema, scores = self._schema, []
        for line, row in list(candidates.items())[-_MAX_CANDIDATE_COUNT:]:
            names = self._split_header(line, row)
            name_count = len(set(schema.get_text_cells(names)))
            if len(names) == self._width - 1:  # the first column may contain row names
                name_count = max(name_count, len(set(schema.get_text_cells(["row", *names]))))
            number_count = sum(1 for cell in schema.get_value_cells(names) if not _YEAR_PATTERN.match(cell.strip()))
            may_be_free_text = self._sheet.is_space_aligned or is_comment(row)
            has_valid_width = len(names) in (self._width - 1, self._width) or not may_be_free_text
            if has_valid_width and name_count > number_count and count_used_cells(names) >= min(2, self._width):
                is_unit_row = all(map(_UNIT_PATTERN.fullmatch, get_nonempty_cells(names)))
                scores.append((name_count, not is_unit_row, line))
        return max(scores)[-1] if scores else None

    def _is_numeric_header(self, row: Row) -> bool:
        """Return True if `row` has years as names (`country,2019,2020`), or the default names of pandas (`,0,1`)."""
        other_rows = [data_row for data_row in self._data_rows if data_row != row]
        if len(row) > 2 and row == ["", *map(str, range(len(row) - 1))]:
            return True
        if row == [*map(str, range(len(row)))] and len(other_rows) > 4:
            return all("." in cell for cell in chain(*other_rows) if cell)
        return self._is_year_row(row) and len(other_rows) > 1 and not any(map(self._is_year_row, other_rows))

    def _is_year_row(self, row: Row) -> bool:
        cells = [cell.strip() for cell in self._schema.get_value_cells(row)]
        return len(cells) > 1 and all(map(_YEAR_PATTERN.fullmatch, cells)) and cells == sorted(set(cells))

    def _get_column_names(self, line: int, row: Row) -> Row:
        names = self._split_header(line, row)
        wider_row_count = sum(1 for data_row in self._data_rows if count_used_cells(data_row) > len(names))
        if 2 * wider_row_count <= len(self._data_rows):
            return names
        if len(names) == self._width - 1 and self._has_row_names():
            return ["", *names]
        cause = f"line {self._data_lines[0]} has more cells than the header on line {line} has names"
        advice = "quote numbers that contain commas" if self._sheet.separator == "," else "name every column"
        raise AmbiguousTableError(f"{cause}: {advice}", Resolution("header", "none", "to read each cell as a column"))

    def _has_row_names(self) -> bool:
        """Return True if the first column contains row names, for which R writes no header cell.

        With a comma as the separator, only quotes or decimal points rule out a number that was split at its comma.
        """
        labels = [row[0].strip() for row in self._data_rows]
        is_quoted = self._sheet.get_line_text(self._data_lines[0]).startswith('"')
        is_index = all(map(str.isdecimal, labels)) and (self._sheet.is_space_aligned or labels[0] in ("0", "1"))
        if self._sheet.separator == ",":
            has_decimal_points = any("." in cell for cell in chain(*self._data_rows))
            are_row_names = is_quoted or (is_index and has_decimal_points)
        else:
            is_text_before_values = not any(map(is_value, labels)) and is_value(self._data_rows[0][-1])
            are_row_names = is_quoted or is_index or is_text_before_values
        return are_row_names and len(set(labels)) == len(labels)

    def _split_header(self, line: int, row: Row) -> Row:
        """Return the names on `line`. `row` is that line as the table's dialect splits it."""
        sheet, text = self._sheet, self._sheet.get_line_text(line)
        if SEPARATOR_HINT_PATTERN.match(text) or _REPL_PROMPT_PATTERN.match(text):
            return []
        has_hash_column = not sheet.is_space_aligned and row[0].strip() == "#" and count_used_cells(row) <= self._width
        if not text or has_hash_column or not (sheet.is_space_aligned or is_comment(row)):
            return row
        # Names may contain single spaces, and a comment need not use the table's separator.
        separators = (sheet.separator, MULTIPLE_SPACES, SPACES, ",")
        splits = [Dialect(separator).split_line(text.lstrip("# \t")) for separator in separators]
        if prefix_match := _LINE_PREFIX_PATTERN.match(text):
            text = " " * prefix_match.end() + text[prefix_match.end() :]
        splits.insert(0, self._split_at_column_ends(text))
        return min(splits, key=lambda names: (len(names) != self._width, len(names) != self._width - 1))

    def _split_at_column_ends(self, text: str) -> Row:
        """Split `text` where the cells of the first data row end, if it is right-aligned as pandas prints it."""
        ends = [match.end() for match in re.finditer(r"\S+", self._sheet.get_line_text(self._data_lines[0]))]
        names = [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        is_right_aligned = all(name[:1].isspace() and name[-1:].strip() for name in names[1:])
        return [name.strip() for name in names] if is_right_aligned and ends[-1:] == [len(text.rstrip())] else []
