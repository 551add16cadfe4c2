"""The interface that text files and worksheets share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from gdtui.data.cells.predicates import NumberedRows, Row, is_blank


class Sheet(ABC):
    """Rows of cells, read in pages: ranges of 1-based line numbers, short enough not to block the user interface."""

    last_line: int
    separator = ""
    is_space_aligned = False  # if so, an empty cell cannot be detected

    @abstractmethod
    def iterate_pages(self, first_line: int, last_line: int) -> Iterator[range]:
        """Yield the pages from `first_line` to `last_line` inclusive."""

    @abstractmethod
    def read_rows(self, page: range) -> NumberedRows: ...

    def read_records(self, page: range, dtypes: list[str]) -> NDArray[Any] | None:
        """Return `page` as a structured array with fields "0", "1", … of `dtypes`, or None if numpy cannot parse it."""
        return None

    def get_line_text(self, line: int) -> str:
        """Return the unsplit text of `line`. It is empty for a worksheet."""
        return ""

    def iterate_nonblank_rows(self, first_line: int, last_line: int) -> Iterator[tuple[int, Row]]:
        for page in self.iterate_pages(max(first_line, 1), last_line):
            yield from ((line, row) for line, row in zip(*self.read_rows(page), strict=True) if not is_blank(row))
