"""Detects the separator of a text table, splits its lines into rows, and strips inline comments."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from gdtui.data.cells.predicates import NumberedRows, Row, count_used_cells, count_values, is_missing, is_value

SPACES = " "
MULTIPLE_SPACES = "  "  # two or more, so that a cell may contain single spaces
SPACES_OUTSIDE_TIMESTAMPS = "timestamps"  # any spaces, except the one between a date and its time
MAX_LINES_PER_ROW = 100
SEPARATOR_HINT_PATTERN = re.compile(r' *"?sep=([^\w"])"?[,;\t ]*$', re.IGNORECASE)  # Excel's first line
_SEPARATORS = ("\t", ";", "|", ",", SPACES, MULTIPLE_SPACES)  # the earlier one wins a tie
_TIMESTAMP_PATTERN = r"\d[\d./-]{5,9} \d\d?:\d\d\S*"
_ALIGNED_CELL_PATTERNS = {
    SPACES_OUTSIDE_TIMESTAMPS: re.compile(rf'"([^"]*)"(?!\S)|({_TIMESTAMP_PATTERN}|\S+)'),
    SPACES: re.compile(r'"([^"]*)"(?!\S)|(\S+)'),
    MULTIPLE_SPACES: re.compile(r'"([^"]*)"(?!\S)|(\S+(?:[^\S\t]\S+)*)'),
}
_COMMENT_AFTER_DIGIT_PATTERN = re.compile(r"(?<=\d)\s+#\s.*")
_COMMENT_AFTER_TEXT_PATTERN = re.compile(r"\s#\s+[^\d\s]")  # but not "Flat #3" or "Flat # 3"
_SAMPLE_LINE_COUNT = 40
_MAX_SAMPLE_LINE_LENGTH = 1000


@dataclass(frozen=True)
class Dialect:
    separator: str

    @property
    def is_space_aligned(self) -> bool:
        return self.separator in _ALIGNED_CELL_PATTERNS

    def split_line(self, line: str) -> Row:
        if self.separator == SPACES and '"' not in line:
            return line.split()
        if self.is_space_aligned:
            return [quoted or unquoted for quoted, unquoted in _ALIGNED_CELL_PATTERNS[self.separator].findall(line)]
        try:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        except csv.Error:
            return [line]

    def split_lines(self, lines: list[str], first_line: int) -> NumberedRows:
        """Split `lines`, which are numbered from `first_line`, into rows. A quoted cell may span several lines."""
        line_numbers = range(first_line, first_line + len(lines))
        if self.is_space_aligned:
            return line_numbers, [self.split_line(line) for line in lines]
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
            if len(rows) == len(lines):
                return line_numbers, rows
        start_lines, rows, offset = [], [], 0
        while offset < len(lines):
            row, line_count = self._parse_first_row(lines[offset : offset + MAX_LINES_PER_ROW])
            start_lines.append(first_line + offset)
            rows.append(row)
            offset += line_count
        return start_lines, rows

    def _parse_first_row(self, lines: list[str]) -> tuple[Row, int]:
        """Return the first row of `lines`, and the number of lines that it spans."""
        terminated_lines = (line + "\n" for line in lines)
        reader = csv.reader(terminated_lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:  # an unmatched quote must not consume the following lines
            return self.split_line(lines[0]), 1


def detect_dialect(lines: list[str]) -> Dialect:
    """Return the dialect with the highest score on a sample of `lines`."""
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    stride = len(lines) // _SAMPLE_LINE_COUNT + 1
    sample = [_COMMENT_AFTER_DIGIT_PATTERN.sub("", line) for line in lines[:5] + lines[5::stride]]
    text = "\n".join(sample)
    separators = [separator for separator in _SEPARATORS if separator in text]
    if "\t" in text:  # manually aligned columns have a varying number of tabs between them
        separators = [separator for separator in separators if separator != SPACES] + [MULTIPLE_SPACES]
    elif re.search(_TIMESTAMP_PATTERN, text):
        separators.append(SPACES_OUTSIDE_TIMESTAMPS)
    return max(map(Dialect, separators), key=lambda dialect: _score_dialect(dialect, sample), default=Dialect(","))


def _score_dialect(dialect: Dialect, lines: list[str]) -> tuple[bool, bool, int]:
    """Return whether most `lines` have one width and two values, whether a header fits, and the parsed digit count."""
    rows = [dialect.split_line(line[:_MAX_SAMPLE_LINE_LENGTH]) for line in lines]
    numeric_rows = [row for row in rows if len(row) > 1 and count_values(row)]
    width = max(Counter(map(len, numeric_rows)).most_common(1), default=(0, 0))[0]
    regular_rows = [row for row in numeric_rows if len(row) == width]
    lines_with_digits = [line for line in lines if re.search(r"\d", line)]
    is_table = 2 * sum(1 for row in regular_rows if count_values(row) > 1) > len(lines_with_digits)
    has_header = any(count_used_cells(row) == width and not count_values(row) for row in rows)
    digits = re.findall(r"\d", "".join(cell for row in regular_rows for cell in row if is_value(cell)))
    return is_table, is_table and has_header, len(digits)


class InlineCommentStripper:
    """Removes a trailing `# comment`, as `numpy.loadtxt` does. A `#` before the last cell of a row stays text."""

    def __init__(self, dialect: Dialect, head_lines: list[str]) -> None:
        self._dialect = dialect
        width_counts = Counter(len(dialect.split_line(line)) for line in head_lines[:200] if "#" not in line)
        self._row_width = max((width for width in width_counts if width > 1), key=width_counts.__getitem__, default=2)

    def strip_comment(self, line: str) -> str:
        if "#" not in line or line.lstrip().startswith("#"):
            return line
        for match in list(re.finditer("#", line))[:10]:
            if self._is_comment_start(line, match.start()):
                return line[: match.start()].rstrip(" ")
        return line

    def _is_comment_start(self, line: str, index: int) -> bool:
        data_text = line[:index]
        if data_text.count('"') % 2:
            return False
        row = self._dialect.split_line(data_text.rstrip())
        if len(row) < self._row_width:
            return False
        last_cell = row[-1].strip()
        if not is_value(last_cell) and not _COMMENT_AFTER_TEXT_PATTERN.match(line, index - 1):
            return False
        return count_values(row) > 0 and not (self._dialect.is_space_aligned and is_missing(line[index:]))
