"""An append-only series of losses, whose memory grows with the logarithm of its length."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdtui.engine.vectors import Indices

type Rows = NDArray[Any]  # a structured array; see `LossSeries`

MERGE_FACTOR = 3  # odd, so that the buckets' last points sample both phases of a period-2 oscillation
BUCKET_SIZE_THRESHOLDS = 1_000 * MERGE_FACTOR ** np.arange(1, 30)  # the indices at which buckets grow
RECENT_POINT_COUNT = 4_000  # these are never merged
FIELDS = [
    ("index", np.int64),  # of the bucket's last point, as are the next three fields and "parameters"
    ("step", np.float64),
    ("position", np.float64),  # the 1-based count that replaces "step" on the x axis if steps are not usable
    ("loss", np.float64),
    ("min", np.float64),  # this and the next three are over the bucket's finite losses
    ("max", np.float64),
    ("sum", np.float64),
    ("count", np.int64),
    ("has_nonfinite", np.bool),
]
REDUCERS = {"min": np.fmin, "max": np.fmax, "sum": np.add, "count": np.add, "has_nonfinite": np.logical_or}


def get_bucket_sizes(indices: ArrayLike) -> Indices:
    """Return the size of the bucket into which the point at each of `indices` is merged once it is old."""
    return np.asarray(MERGE_FACTOR ** np.searchsorted(BUCKET_SIZE_THRESHOLDS, indices, "right"))


class LossSeries:
    """`rows` has one row for each bucket of consecutive points. A bucket spans at most 0.1% of the points before it."""

    def __init__(self, parameter_count: int = 0) -> None:
        self.rows: Rows = np.empty(0, [*FIELDS, ("parameters", np.float64, (parameter_count,))])
        self.point_count = 0
        self.revision = 0  # incremented whenever rows are merged
        self.first_nonfinite: Rows | None = None  # the unmerged row of the first NaN or infinite loss
        self._merge_threshold = 2 * RECENT_POINT_COUNT

    def __len__(self) -> int:
        return len(self.rows)

    def append_points(
        self, steps: ArrayLike, positions: ArrayLike, losses: ArrayLike, parameters: ArrayLike = 0.0
    ) -> None:
        losses = np.asarray(losses, np.float64)
        rows, is_finite = np.empty(len(losses), self.rows.dtype), np.isfinite(losses)
        rows["index"] = self.point_count + np.arange(len(rows))
        rows["step"], rows["position"], rows["loss"], rows["parameters"] = steps, positions, losses, parameters
        rows["min"] = rows["max"] = np.where(is_finite, losses, np.nan)
        rows["sum"], rows["count"], rows["has_nonfinite"] = np.where(is_finite, losses, 0.0), is_finite, ~is_finite
        if self.first_nonfinite is None and not is_finite.all():
            self.first_nonfinite = rows[~is_finite][:1]
        self.rows = np.concatenate((self.rows, rows))
        self.point_count += len(rows)
        if len(self.rows) > self._merge_threshold:
            self._merge_old_rows()

    @np.errstate(over="ignore", invalid="ignore")
    def _merge_old_rows(self) -> None:
        old_rows, recent_rows = self.rows[:-RECENT_POINT_COUNT], self.rows[-RECENT_POINT_COUNT:]
        indices = old_rows["index"]
        starts = np.flatnonzero(np.diff(indices - indices % get_bucket_sizes(indices), prepend=-1))
        merged_rows = old_rows[np.append(starts[1:], len(old_rows)) - 1]
        for name, reducer in REDUCERS.items():
            merged_rows[name] = reducer.reduceat(old_rows[name], starts)
        self.rows = np.concatenate((merged_rows, recent_rows))
        self.revision += 1
        self._merge_threshold = len(self.rows) + RECENT_POINT_COUNT

    def get_resolution(self, row_count: int) -> int:
        """Return the size of the largest bucket that the first `row_count` rows can have."""
        last_index = int(self.rows["index"][row_count - 1])
        return 1 if last_index == row_count - 1 else int(get_bucket_sizes(last_index))

    def sample_rows(self, row_count: int) -> Rows:
        """Return the first and last of the first `row_count` rows, and evenly spaced ones between them.

        Their "loss" is an unbiased sample, whereas the buckets' extremes would look like an oscillation.
        """
        rows = self.rows[:row_count]
        is_sampled = (rows["index"] + 1) % self.get_resolution(row_count) == 0
        is_sampled[[0, -1]] = True
        return np.compress(is_sampled, rows)
