"""Downsampling of long histories, at a cost that does not grow with their length."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from gdtui.engine.vectors import Array, Indices


def _generate_sampled_steps(last_step: int) -> list[int]:
    steps = [0]
    while steps[-1] < last_step:
        stride = steps[-1] // 48
        if stride % 2 == 0:
            stride += 1  # odd strides sample both phases of a period-2 oscillation
        steps.append(steps[-1] + stride)
    return steps


_SAMPLED_STEPS = _generate_sampled_steps(1_000_000)
_SAMPLED_STEP_ARRAY = np.array(_SAMPLED_STEPS)


def get_sampled_steps(last_step: int) -> Indices:
    """Return log-spaced steps that end at `last_step`.

    The samples of a longer run include those of a shorter one, so a drawn path does not shift as it grows.
    """
    steps = _SAMPLED_STEP_ARRAY[: bisect_left(_SAMPLED_STEPS, last_step) + 1].copy()
    steps[-1] = last_step
    return steps


class MinMaxDownsampler:
    """Keeps the minimum and maximum of each bucket of an append-only series, and reads each value once."""

    def __init__(self, bucket_starts: Sequence[int]) -> None:
        """`bucket_starts` are ascending steps. The last bucket has no end."""
        self.bucket_starts = bucket_starts
        self.next_step = 0
        self._points: list[tuple[int, float]] = []  # (step, value), by step

    def append_values(self, values: Array) -> None:
        """Add `values`, the first of which is at `next_step`."""
        while len(values):
            next_index = bisect_right(self.bucket_starts, self.next_step)
            bucket_start = self.bucket_starts[next_index - 1]
            is_last_bucket = next_index == len(self.bucket_starts)
            count = len(values) if is_last_bucket else min(len(values), self.bucket_starts[next_index] - self.next_step)
            new_values, values = values[:count], values[count:]
            extreme_indices = int(new_values.argmin()), int(new_values.argmax())
            first_index = bisect_left(self._points, (bucket_start,))
            candidates = self._points[first_index:]
            candidates += [(self.next_step + index, float(new_values[index])) for index in extreme_indices]
            extremes = {min(candidates, key=itemgetter(1)), max(candidates, key=itemgetter(1))}
            self._points[first_index:] = sorted(dict(extremes).items())
            self.next_step += count

    def get_points(self, last_step: int, last_value: float) -> tuple[Array, Array]:
        """Return (steps, values) of the extremes before `last_step`, and then of (`last_step`, `last_value`)."""
        points = [*self._points[: bisect_left(self._points, (last_step,))], (last_step, last_value)]
        steps, values = zip(*points, strict=True)
        return np.array(steps, np.float64), np.array(values)
