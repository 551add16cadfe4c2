"""The line reader of `gdtui check` and `gdtui watch`: it turns lines into records of labeled numbers."""

import re
from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

from gdtui.check.log_parser.labels import NUMBER_PATTERN, LabelClassifier
from gdtui.check.log_parser.normalization import detect_decimal_comma, normalize_line, strip_terminal_codes
from gdtui.check.log_parser.progress_bars import KERAS_PATTERN, ProgressBarReader
from gdtui.check.log_parser.table_header import TableHeader
from gdtui.check.log_parser.tensors import TensorLabeler
from gdtui.errors import UserError

MAX_LINE_COUNT = 1_000_000
LINE_COUNT_MARGIN = 1_000  # for a header and a few messages around a million rows
MAX_RECORD_LENGTH = 2_000_000
SAMPLE_LENGTH = 100_000  # the characters from which the number format is inferred

LABEL_ENDINGS = (":", "=", " *")  # after which the value is on the next line
CONTINUATION_PATTERN = re.compile(
    rf" *(?:[\[\]]|\.\.\.|tensor\(|array\(|parameter containing|{NUMBER_PATTERN.pattern})"
)
JSON_CONTINUATION_PATTERN = re.compile(r" +\S|[}\]]")
VECTOR_ROW_PATTERN = re.compile(rf"(?: *{NUMBER_PATTERN.pattern}(?![^ ]))++ *")
R_VECTOR_PATTERN = re.compile(r" *\[(\d+)\] +[-\dNI]\S* *(\S?)")  # an index, an element, and the start of another
SERIES_ELEMENT_PATTERN = re.compile(r"(?<!\S)[a-z\d_]{1,40} {3,40}(?=-?[\dn][\d.e+\-an]{0,30} *$)")
SERIES_FOOTER_PATTERN = re.compile(r"(?:name: [^,]{0,80}, )?dtype: \w+")


class Record(NamedTuple):
    """The output of one print statement, which may have several lines."""

    line_number: int  # of its first line
    text: str  # normalized, on one line
    source: str  # as printed


class RecordReader:
    """Joins multi-line values, and labels the numbers of progress bars and tables."""

    def __init__(self, classifier: LabelClassifier, max_record_length: int, reads_keras_batches: bool) -> None:
        self.has_decimal_comma = False
        self.bar_reader = ProgressBarReader(reads_keras_batches)
        self._classifier, self._max_record_length = classifier, max_record_length
        self._header: TableHeader | None = None
        self._pending: list[Record] = []
        self._pending_length = self._bracket_depth = 0
        self._is_vector = False
        self._tensor_labeler = TensorLabeler()

    def read_line(self, line_number: int, source: str) -> list[Record]:
        """Return the records that `source`, a line with no terminal codes, completes."""
        if len(source) > self._max_record_length:
            return [*self.flush(), Record(line_number, "", source[: self._max_record_length])]
        line = normalize_line(source, self.has_decimal_comma).rstrip()
        if (bar_text := self.bar_reader.convert_line(line)) is not None:
            return [*self.flush(), Record(line_number, bar_text, source)]
        records = self.flush() if self._pending and not self._is_continuation(line, source) else []
        if not self._pending and _is_complete(line, source):
            records.append(Record(line_number, self._label_table_row(line), source))
            return records
        self._pending.append(Record(line_number, line, source))
        self._pending_length += len(source) + 1
        if self._is_closed_by(line) or self._pending_length > self._max_record_length:
            records += self.flush()
        return records

    def flush(self) -> list[Record]:
        """Return the incomplete record, if there is one."""
        if not self._pending:
            return []
        line_numbers, lines, sources = zip(*self._pending, strict=True)
        self._pending, self._pending_length, self._bracket_depth, self._is_vector = [], 0, 0, False
        text = self._tensor_labeler.label_text(_join_lines(lines))
        return [Record(line_numbers[0], self._label_table_row(text), "\n".join(sources))]

    def preview_records(self) -> list[Record]:
        """Return the result of `flush`, without changing the state."""
        reader = copy(self)
        reader._tensor_labeler = copy(self._tensor_labeler)
        return reader.flush()

    def _is_continuation(self, line: str, source: str) -> bool:
        first_line = self._pending[0].text
        if first_line.endswith("{"):
            return JSON_CONTINUATION_PATTERN.match(line) is not None
        if self._bracket_depth <= 0 and _starts_series(first_line):
            return bool(SERIES_ELEMENT_PATTERN.match(line) or SERIES_FOOTER_PATTERN.match(line))
        if self._is_vector:
            return _is_vector_row(line, source) and not source.lstrip().startswith(("[1] ", "[1,] "))
        if first_line.startswith(("test", "val")) and len(self._pending) == 1 and line.startswith(" "):
            return True  # the metrics below a heading
        return not line or CONTINUATION_PATTERN.match(line) is not None

    def _is_closed_by(self, line: str) -> bool:
        first_line = self._pending[0].text
        if first_line.endswith("{"):
            return line.startswith("}")
        self._bracket_depth += line.count("[") - line.count("]")
        if self._bracket_depth > 0 or not line or line.endswith(LABEL_ENDINGS):
            return False
        if _starts_series(first_line):
            return SERIES_FOOTER_PATTERN.match(line) is not None
        self._is_vector = _is_vector_row(line, self._pending[-1].source)
        return not self._is_vector

    def _label_table_row(self, line: str) -> str:
        if self._header and (labeled_line := self._header.label_row(line)):
            return labeled_line
        if NUMBER_PATTERN.search(line):
            return line
        self._header = (line and TableHeader.from_line(line, self._classifier)) or self._header
        return ""


def _is_complete(line: str, source: str) -> bool:
    if line.endswith((*LABEL_ENDINGS, "{")) or line.count("[") > line.count("]"):
        return False
    if "[1] " in source and (r_vector := R_VECTOR_PATTERN.match(source)) and r_vector[2]:
        return False
    return "   " not in line or not _starts_series(line)


def _is_vector_row(line: str, source: str) -> bool:
    """Octave indents the rows of a matrix, and R starts them with an index, which normalization removes."""
    return source.startswith((" ", "[")) and VECTOR_ROW_PATTERN.fullmatch(line) is not None


def _starts_series(line: str) -> bool:
    """Return True if `line` ends with a label, and then an index and a value as pandas prints a Series."""
    element = SERIES_ELEMENT_PATTERN.search(line, max(0, len(line) - 120))
    return element is not None and line[: element.start()].rstrip().endswith((":", "="))


def _join_lines(lines: tuple[str, ...]) -> str:
    if footer := SERIES_FOOTER_PATTERN.match(lines[-1]):
        elements = [SERIES_ELEMENT_PATTERN.sub("", line) for line in lines[:-1]]
        return " ".join([*elements, lines[-1][footer.end() :]])
    return " ".join(lines)


def iterate_records(text: str, classifier: LabelClassifier) -> Iterator[Record]:
    """Yield the records of a complete log."""
    lines = text.replace("\r\n", "\n").split("\n")
    if len(lines) > MAX_LINE_COUNT + LINE_COUNT_MARGIN:
        raise UserError(f"the log has over {MAX_LINE_COUNT:,} lines: print less often, or keep only the first lines")
    reader = RecordReader(classifier, MAX_RECORD_LENGTH, reads_keras_batches=False)
    reader.has_decimal_comma = detect_decimal_comma(text[:SAMPLE_LENGTH])
    for line_number, line in enumerate(lines, 1):
        redraws = strip_terminal_codes(line).split("\r")
        if len(redraws) > 1 and KERAS_PATTERN.match(redraws[-1]):  # which supersedes the others
            del redraws[:-1]
        for redraw in redraws:
            yield from reader.read_line(line_number, redraw)
    yield from reader.flush()
