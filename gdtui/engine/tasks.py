"""Long computations that run in chunks, so that input can be handled between them.

A computation is a generator: it yields each chunk's cost in nominal microseconds, and returns its result. Budgets
count nominal costs and never wall-clock time, so every machine gives the same result.
"""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import cast

type Computation[T] = Generator[float, None, T]

CHUNK_BUDGET_US = 4_000


class ResumableTask[T]:
    """Runs a computation one chunk at a time."""

    def __init__(self, computation: Computation[T]) -> None:
        self._computation = computation
        self.is_done = False
        self.result: T | None = None

    def run_chunk(self) -> float:
        """Run the next chunk and return its cost; the last chunk sets `result` and costs nothing."""
        try:
            return next(self._computation)
        except StopIteration as stop:
            self.is_done, self.result = True, stop.value
            return 0.0


def run_to_completion[T](computation: Computation[T]) -> T:
    task = ResumableTask(computation)
    while not task.is_done:
        task.run_chunk()
    return cast(T, task.result)


class ComputeBudget:
    """Nominal microseconds left for a search. Callers check `remaining_us` before they start a computation."""

    def __init__(self, microseconds: float) -> None:
        self.remaining_us = microseconds

    def charge[T](self, computation: Computation[T]) -> Computation[T]:
        """Run `computation` to its end, and subtract its cost from the budget."""
        task = ResumableTask(computation)
        while not task.is_done:
            cost_us = task.run_chunk()
            self.remaining_us -= cost_us
            yield cost_us
        return cast(T, task.result)


class Timeout:
    """Wall-clock time left for running tasks. Infinite until `reset_timeout` is called."""

    def __init__(self) -> None:
        self._remaining_seconds = math.inf
        self.has_expired = False  # a task is unfinished, and should be resumed

    def reset_timeout(self, seconds: float) -> None:
        self._remaining_seconds = seconds

    def run_task[T](self, task: ResumableTask[T]) -> T | None:
        """Run `task` until it finishes; return None if the timeout expires first."""
        while not task.is_done and self._remaining_seconds > 0:
            start_time = time.perf_counter()
            task.run_chunk()
            self._remaining_seconds -= time.perf_counter() - start_time
        if not task.is_done:
            self.has_expired = True
        return task.result

    @contextmanager
    def disable_timeout(self) -> Iterator[None]:
        previous_seconds, self._remaining_seconds = self._remaining_seconds, math.inf
        try:
            yield
        finally:
            self._remaining_seconds = previous_seconds
