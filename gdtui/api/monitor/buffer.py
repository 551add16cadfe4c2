"""Keeps a bounded subset of a loop's records."""

from collections import deque
from typing import Any, NamedTuple

from gdtui.api.monitor.values import OBJECT_BYTES, estimate_byte_count

MIN_WINDOW_LENGTH, MAX_WINDOW_LENGTH = 4, 500
MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT = 4, 4_000
WINDOW_BYTES = SAMPLE_BYTES = 16_000_000
MIDDLE_WINDOW_COUNT = 2  # the latest may overlap the last records


class Record(NamedTuple):
    """The copied arguments of one call of `Monitor.record`."""

    step: int
    args: list[Any]
    kwargs: dict[str, Any]
    loss: float | None
    batch: Any


class RecordBuffer:
    """Windows of consecutive records from the start, the middle and the end, and an evenly spaced sample."""

    def __init__(self) -> None:
        self.record_count = 0
        self._window_length, self._max_sample_count = MAX_WINDOW_LENGTH, MAX_SAMPLE_COUNT
        self._first: list[Record] = []
        self._middle: deque[list[Record]] = deque(maxlen=MIDDLE_WINDOW_COUNT)
        self._last: deque[Record] = deque(maxlen=MAX_WINDOW_LENGTH)
        self._sample: list[Record] = []
        self._sample_stride = 1

    def append(self, record: Record) -> None:
        step = self.record_count
        self.record_count = step + 1
        is_power_of_two = not step & (step - 1)
        if is_power_of_two:
            self._limit_capacity(record)
        self._last.append(record)
        if step < self._window_length:
            self._first.append(record)
        elif is_power_of_two:  # so that a window ends between a quarter and a half of any number of records
            self._middle.append(list(self._last))
        if not step % self._sample_stride:
            self._sample.append(record if record.batch is None else record._replace(batch=None))
            if len(self._sample) > self._max_sample_count:
                del self._sample[1::2]
                self._sample_stride *= 2

    def _limit_capacity(self, record: Record) -> None:
        argument_bytes = OBJECT_BYTES + estimate_byte_count([record.args, record.kwargs])
        window_length = WINDOW_BYTES // (argument_bytes + estimate_byte_count(record.batch))
        self._window_length = max(MIN_WINDOW_LENGTH, min(self._window_length, window_length))
        self._max_sample_count = max(MIN_SAMPLE_COUNT, min(self._max_sample_count, SAMPLE_BYTES // argument_bytes))
        self._last = deque(self._last, self._window_length)

    def get_windows(self) -> list[Record]:
        """Return the records of the windows, by step."""
        return _merge_records(self._first, *self._middle, list(self._last))

    def get_sample(self) -> list[Record]:
        """Return the evenly spaced records, which have no batch, and the last record."""
        return _merge_records(self._sample, list(self._last)[-1:])


def _merge_records(*groups: list[Record]) -> list[Record]:
    records_by_step = {record.step: record for group in groups for record in group}
    return [records_by_step[step] for step in sorted(records_by_step)]
