"""The numeric rows to fit, and the description of their columns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_LABEL_COUNT = 20  # per text column
CATEGORICAL = "categorical"  # the reason that --x all gives for omitting a text column that could be a feature


class ColumnSelection(NamedTuple):
    """The indices of a table's input columns and of its target column."""

    x: tuple[int, ...]
    y: int


class Variable(NamedTuple):
    """A selected column, and how its cells are encoded as numbers."""

    name: str
    labels: tuple[str, ...] = ()  # of a text column; all but the first get a 0/1 input
    first_date: float | None = None  # Unix timestamp; a date column is encoded as days since then
    is_boolean: bool = False  # `labels` are False and True

    @property
    def input_names(self) -> tuple[str, ...]:
        if self.is_boolean or not self.labels:
            return (self.name,)
        return tuple(f"{self.name}={label}" for label in self.labels[1:])


UNNAMED_X, UNNAMED_Y = Variable("x"), Variable("y")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Two or more rows of finite numbers, with notes on the rows and cells that were skipped or reinterpreted."""

    inputs: NDArray[np.float64]  # shape (input count, row count), so that each input is contiguous in memory
    y: NDArray[np.float64]
    columns: tuple[Variable, ...] = (UNNAMED_X,)
    target: Variable = UNNAMED_Y
    skipped_row_count: int = 0
    first_skipped_line: int | None = None
    notes: tuple[str, ...] = ()
    missing_counts: tuple[tuple[str, int], ...] = ()  # (column name, missing value count) for the skipped rows

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(name for column in self.columns for name in column.input_names)

    @property
    def x(self) -> NDArray[np.float64]:
        """The values of the first input."""
        return np.asarray(self.inputs[0])

    @property
    def x_name(self) -> str:
        return ", ".join(column.name for column in self.columns)

    @property
    def y_name(self) -> str:
        return self.target.name
