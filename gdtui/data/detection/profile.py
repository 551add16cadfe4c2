"""Statistics of one column over all of its rows, and the column type that they imply."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gdtui.data.cells.labels import find_class_labels, find_feature_labels, is_boolean_pair, normalize_label
from gdtui.data.cells.numbers import SCALE_SUFFIXES
from gdtui.data.cells.parsers import ColumnParser, FloatArray, infer_parser
from gdtui.data.cells.predicates import is_missing, is_value
from gdtui.data.dataset import MAX_LABEL_COUNT
from gdtui.data.detection.summary_rows import has_summary_word

MAX_PATTERN_COUNT = 10_000  # numbers and dates have far fewer patterns, so a column with more is text
MAX_DISTINCT_COUNT = 2 * MAX_LABEL_COUNT  # leaves room for missing-value markers
MIN_CODE_COUNT = 2
MIN_CODE_FRACTION = 0.2
_DIGITS_TO_ONE = str.maketrans("0123456789", "1" * 10)
_PREFIXED_CODE_PATTERN = re.compile(r"[A-Z].*\d.*")  # PC 17599
_SUFFIXED_CODE_PATTERN = re.compile(r"\d+([A-Za-f]|st|nd|rd|th)")  # 2A, 2nd
_BIN_LABEL_PATTERN = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|or more|[-–] ?\d+)")


class ExampleCell(NamedTuple):
    line: int
    cell: str


class ColumnProfile:
    """Counts cells by pattern: the cell with each digit replaced by 1. Each pattern is then parsed only once.

    Add every row before reading a property, since the properties are cached.
    """

    def __init__(self, sampled_parser: ColumnParser | None) -> None:
        self._sampled_parser = sampled_parser
        self._row_count = 0
        self._float_count = 0
        self._pattern_counts = Counter[str]()
        self._examples: dict[str, ExampleCell] = {}  # the first cell of each pattern
        self._distinct_cells: set[str] = set()  # incomplete once it exceeds MAX_DISTINCT_COUNT

    def add_floats(self, values: FloatArray) -> None:
        self._row_count += len(values)
        self._float_count += int(np.count_nonzero(np.isfinite(values)))
        for chunk in (values[:1000], values[1000:]):  # the first usually saves sorting the second
            if len(self._distinct_cells) <= MAX_DISTINCT_COUNT:
                distinct_values = np.unique(chunk[np.isfinite(chunk)])
                self._distinct_cells.update(map(repr, distinct_values[: MAX_DISTINCT_COUNT + 1].tolist()))

    def add_cells(self, lines: Sequence[int], cells: Sequence[str]) -> Collection[str]:
        """Count `cells`, which are on `lines`, and return a collection that contains all of their words."""
        self._row_count += len(cells)
        if self._is_free_text or not cells:
            return cells
        if len(self._distinct_cells) <= MAX_DISTINCT_COUNT:
            self._distinct_cells.update(map(normalize_label, set(cells)))
        patterns = "\0".join(cells).translate(_DIGITS_TO_ONE).split("\0")
        if len(patterns) != len(cells):  # a cell contains NUL
            patterns = [cell.translate(_DIGITS_TO_ONE) for cell in cells]
        counts = Counter(patterns)
        if not counts.keys() <= self._examples.keys():
            for pattern, line, cell in zip(patterns, lines, cells, strict=True):
                if pattern not in self._examples:
                    self._examples[pattern] = ExampleCell(line, cell.strip())
        self._pattern_counts.update(counts)
        return counts

    @cached_property
    def parser(self) -> ColumnParser | None:
        """The parser for a column of numbers or dates. None for a text column or an empty one."""
        if self._is_free_text or self.is_empty or 2 * self._value_count < self._present_count:
            return None
        if self._code_count >= max(MIN_CODE_COUNT, MIN_CODE_FRACTION * self._present_count) or self._has_bin_labels:
            return None
        return self._sampled_parser or infer_parser(self.value_examples)

    @property
    def value_examples(self) -> list[str]:
        return [example.cell for example in self._examples.values() if is_value(example.cell)]

    @property
    def is_empty(self) -> bool:
        return self._present_count == 0

    @property
    def is_mostly_empty(self) -> bool:
        return 2 * self._present_count < self._row_count

    @cached_property
    def first_text_example(self) -> ExampleCell | None:
        """The first cell that is neither a value of the column's type nor missing nor the label of a summary row."""
        for example in self._examples.values():
            if is_missing(example.cell):
                continue
            if not self.parser or not (self.parser.accepts_cell(example.cell) or has_summary_word(example.cell)):
                return example
        return None

    @cached_property
    def distinct_value_count(self) -> int:
        """Exact only for small counts: see MAX_DISTINCT_COUNT."""
        return len({_normalize_number(cell) for cell in self._distinct_cells if not is_missing(cell)})

    @property
    def class_labels(self) -> set[str]:
        return find_class_labels(self._distinct_cells)

    @property
    def has_multiple_classes(self) -> bool:
        """True for 3 to MAX_LABEL_COUNT labels that repeat, unlike the names of the rows."""
        return self.parser is None and 2 < len(self.class_labels) <= min(MAX_LABEL_COUNT, self._present_count / 2)

    @property
    def is_boolean(self) -> bool:
        return self.parser is None and is_boolean_pair(self.class_labels)

    @property
    def category_count(self) -> int:
        return len(find_feature_labels(self._distinct_cells))

    @property
    def _is_free_text(self) -> bool:
        return len(self._pattern_counts) > MAX_PATTERN_COUNT

    @cached_property
    def _present_count(self) -> int:
        return self._float_count + self._count_cells(lambda cell: not is_missing(cell))

    @cached_property
    def _value_count(self) -> int:
        # The pattern is tried too, so that one impossible date such as 30/2/2024 does not decide for all the others.
        return self._float_count + self._count_cells(
            lambda cell: is_value(cell) or is_value(cell.translate(_DIGITS_TO_ONE))
        )

    @property
    def _code_count(self) -> int:
        """The number of cells such as `PC 17599` and `2A`. A suffix that most cells share, as in `5V`, is a unit."""
        prefixed_count = self._count_cells(lambda cell: _PREFIXED_CODE_PATTERN.fullmatch(cell) and not is_value(cell))
        suffixed_count = self._count_cells(_SUFFIXED_CODE_PATTERN.fullmatch)
        matches = (_SUFFIXED_CODE_PATTERN.fullmatch(example.cell) for example in self._examples.values())
        suffixes = {match[1] for match in matches if match}
        is_unit = len(suffixes) == 1 and 2 * suffixed_count > self._value_count
        return prefixed_count + (0 if is_unit or suffixes <= set(SCALE_SUFFIXES) else suffixed_count)

    @property
    def _has_bin_labels(self) -> bool:
        """True for a few repeated values of which some are intervals, as in `0`, `1`, `2`, `3+`."""
        has_bins = self._count_cells(_is_bin_label) >= MIN_CODE_COUNT
        return has_bins and self.distinct_value_count <= min(MAX_LABEL_COUNT, self._present_count / 2)

    def _count_cells(self, predicate: Callable[[str], object]) -> int:
        return sum(count for pattern, count in self._pattern_counts.items() if predicate(self._examples[pattern].cell))


def _is_bin_label(cell: str) -> bool:
    return bool(_BIN_LABEL_PATTERN.fullmatch(cell)) and not is_value(cell)


def _normalize_number(cell: str) -> float | str:
    try:
        return float(cell)
    except ValueError:
        return cell
