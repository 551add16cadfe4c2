"""Incremental parsing of a training log that is still being written."""

import re
from collections.abc import Sequence
from copy import copy
from functools import lru_cache, partial
from typing import NamedTuple

from gdtui.check.log_parser.labels import NUMBER_PATTERN, LabelClassifier
from gdtui.check.log_parser.loss_history import HistoryReader
from gdtui.check.log_parser.normalization import detect_decimal_comma, normalize_line, strip_terminal_codes
from gdtui.check.log_parser.points import FieldIndices, LogPoint, PointAssembler
from gdtui.check.log_parser.records import Record, RecordReader
from gdtui.check.log_parser.schema import infer_schema

MAX_LINE_LENGTH = 10_000  # a longer line is truncated, and has no values
MAX_REDRAW_LENGTH = 1_000
SCHEMA_CACHE_SIZE = 256
LINE_END_PATTERN = re.compile(r"(\r\n|\n|\r(?!\Z))")  # a final \r may be the first half of \r\n


class StreamUpdate(NamedTuple):
    points: list[LogPoint]  # new and final; their sequence is independent of the chunk boundaries
    other_lines: list[str]  # the lines with no values, without ANSI codes or line ends
    pending_points: list[LogPoint]  # the newest, provisional: draw them after `points`, until the next update


class LogStream:
    """Call `feed` with each chunk of a log, and `close` at its end."""

    def __init__(self, variable_names: Sequence[str] = ()) -> None:
        """Accept a formula's `variable_names` as the labels of parameters."""
        self._classifier = LabelClassifier(variable_names)
        self._reader = RecordReader(self._classifier, MAX_LINE_LENGTH, reads_keras_batches=True)
        self._assembler = PointAssembler()
        get_schema = lru_cache(SCHEMA_CACHE_SIZE)(partial(infer_schema, classifier=self._classifier))
        self._history_reader = HistoryReader(get_schema, MAX_LINE_LENGTH)
        self._get_field_indices = lru_cache(SCHEMA_CACHE_SIZE)(self._infer_field_indices)
        self._partial_line = ""
        self._is_redrawing = False

    def feed(self, text: str) -> StreamUpdate:
        """Parse `text`, which may start or end anywhere in a line."""
        update = StreamUpdate([], [], [])
        *tokens, partial_line = LINE_END_PATTERN.split(self._partial_line + text)
        for line, line_end in zip(tokens[::2], tokens[1::2], strict=True):
            self._is_redrawing = line_end == "\r"
            self._read_line(line, update)
        if len(partial_line) > MAX_LINE_LENGTH + 2:
            partial_line = partial_line[: MAX_LINE_LENGTH + 1] + partial_line[-1]
        self._partial_line = partial_line
        update.pending_points.extend(self._preview_points() or self._preview_history())
        return update

    def discard_partial_line(self) -> None:
        """Forget the unterminated line, after a gap in the log."""
        self._partial_line = ""

    def close(self) -> StreamUpdate:
        """Parse the unterminated last line, and return the pending points as final."""
        update = self.feed("\n" if self._partial_line else "")
        self._read_records(self._reader.flush(), update, is_redraw=False)
        if last_point := self._assembler.open_point:
            update.points.append(last_point)
        else:
            update.points.extend(self._history_reader.points)
        self._history_reader.points = ()
        self._assembler.open_point = None
        update.pending_points.clear()
        return update

    def _read_line(self, line: str, update: StreamUpdate) -> None:
        if len(line) <= MAX_LINE_LENGTH:
            line = strip_terminal_codes(line)
            if self._is_redrawing and not line:
                return
            self._reader.has_decimal_comma = self._reader.has_decimal_comma or detect_decimal_comma(line)
            records = self._reader.read_line(0, line)
        else:
            records = [*self._reader.flush(), Record(0, "", strip_terminal_codes(line[:MAX_LINE_LENGTH]))]
        self._read_records(records, update, self._is_redrawing)

    def _read_records(self, records: list[Record], update: StreamUpdate, is_redraw: bool) -> None:
        for record in records:
            has_values = self._add_text(record.text, self._assembler, update.points)
            if not self._assembler.open_point:
                self._history_reader.add_record(record)
            if not has_values and not (is_redraw and record is records[-1]):
                update.other_lines.extend(record.source.split("\n"))

    def _add_text(self, text: str, assembler: PointAssembler, points: list[LogPoint]) -> bool:
        if not text:
            return False
        tokens = NUMBER_PATTERN.split(text)
        return assembler.add_line(self._get_field_indices(tuple(tokens[::2])), tokens[1::2], points)

    def _infer_field_indices(self, segments: tuple[str, ...]) -> FieldIndices:
        return FieldIndices.from_schema(infer_schema(segments, self._classifier))

    def _preview_points(self) -> list[LogPoint]:
        """Return the open point, and that of an unterminated redraw, without changing the state."""
        points: list[LogPoint] = []
        assembler, line = self._assembler, self._partial_line
        if (self._is_redrawing or line.endswith("\r")) and len(line) <= MAX_REDRAW_LENGTH:
            assembler = copy(assembler)
            line = normalize_line(strip_terminal_codes(line), self._reader.has_decimal_comma).rstrip()
            bar_text = copy(self._reader.bar_reader).convert_line(line)
            self._add_text(line if bar_text is None else bar_text, assembler, points)
        return [*points, assembler.open_point] if assembler.open_point else points

    def _preview_history(self) -> list[LogPoint]:
        """Return the points of a history array, without changing the state. Any other point supersedes them."""
        history_reader = copy(self._history_reader)
        for record in self._reader.preview_records():  # nothing marks the end of an R vector
            history_reader.add_record(record)
        return list(history_reader.points)
