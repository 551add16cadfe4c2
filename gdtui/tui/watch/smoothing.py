"""A centered moving average of a loss series. Unlike a trailing one, it does not lag above a falling loss."""

import numpy as np

from gdtui.engine.vectors import Array, Indices
from gdtui.tui.watch.series import LossSeries

WINDOWS = (1, *(mantissa * 10**exponent for exponent in range(9) for mantissa in (5, 10, 20)))  # in points
MIN_AUTOMATIC_POINTS = 50
AUTOMATIC_WINDOW_FRACTION = 1 / 20  # of the points
MIN_NOISY_REVERSAL_FRACTION = 0.4  # of the points, at which the direction reverses; independent noise has 2/3


@np.errstate(all="ignore")
def choose_window(series: LossSeries) -> int:
    """Return the default window for `series`: 1, which is no smoothing, unless it is noisy."""
    if series.point_count < MIN_AUTOMATIC_POINTS:
        return 1
    directions = np.sign(np.diff(series.rows["loss"]))
    if np.mean(directions[1:] * directions[:-1] < 0) < MIN_NOISY_REVERSAL_FRACTION:
        return 1
    return max(window for window in WINDOWS if window <= max(series.point_count * AUTOMATIC_WINDOW_FRACTION, 5))


def get_adjacent_window(series: LossSeries, window: int, direction: int) -> int:
    """Return the next window after `window` in `direction` (1 or -1) that `series` can show; else `window`."""
    resolution = series.get_resolution(len(series))
    windows = [size for size in WINDOWS if size == 1 or resolution <= size <= series.point_count]
    return next((size for size in windows[::direction] if (size - window) * direction > 0), window)


@np.errstate(all="ignore")
def compute_moving_average(series: LossSeries, row_indices: Indices, window: int) -> Array:
    """Return the mean of the finite losses among the `window` points around each of `row_indices`.

    The window shrinks on both sides near the first point, and is cut off at the last. A non-finite loss gives NaN.
    """
    rows = series.rows
    indices = np.ascontiguousarray(rows["index"])
    centers = indices[row_indices]
    starts = np.searchsorted(indices, centers - np.minimum(window // 2, centers))
    ends = np.searchsorted(indices, centers + np.minimum((window - 1) // 2, centers), "right")
    # Differences of a cumulative sum would lose every loss after a huge one.
    bounds = np.column_stack((starts, ends)).ravel()
    sums, counts = (np.add.reduceat(np.append(rows[name], 0), bounds)[::2] for name in ("sum", "count"))
    return np.asarray(np.where(np.isfinite(rows["loss"][row_indices]), sums / counts, np.nan))
