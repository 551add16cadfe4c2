"""Conversion of the redraws of a tqdm, Lightning or Keras progress bar into lines of labeled numbers."""

import re

TQDM_PATTERN = re.compile(
    r"(?:\d{1,3}%\|[^|]{0,400}\| *(?P<count>\d{1,12})/(?P<total>\d{1,12})|(?<!\d)(?P<open_count>\d{1,12})it) "
    r"\[[\d:]{5,12}[^,\]]{0,20}, *[^,\]]{1,30}(?P<postfix>.*)"
)
KERAS_PATTERN = re.compile(r" *(?P<count>\d{1,12})/(?P<total>\d{1,12}|unknown) +(?=━|\[[=>.]|- \d+s|\d+s )")
KERAS_METRICS_PATTERN = re.compile(r" - (?!eta)[a-z_][\w/]{0,80}: .*")
BAR_COUNTER_LABEL = "progress batch"


class ProgressBarReader:
    """The state of the current tqdm bar. A shallow copy is independent of the original."""

    def __init__(self, reads_keras_batches: bool) -> None:
        """Unless `reads_keras_batches`, a Keras bar has only its values at the end of an epoch, and no counter."""
        self._reads_keras_batches = reads_keras_batches
        self._description, self._postfix = "", ""
        self._count, self._step = -1, -1

    def convert_line(self, line: str) -> str | None:
        """Return the counter and the values in `line`: empty if they are stale, and None if it is not a bar."""
        if ("%|" in line or "it [" in line) and (bar := TQDM_PATTERN.search(line)):
            return self._convert_tqdm_bar(line[: bar.start()], bar)
        if bar := KERAS_PATTERN.match(line):
            metrics = KERAS_METRICS_PATTERN.search(line)
            if metrics and self._reads_keras_batches:
                return f"{BAR_COUNTER_LABEL} {bar['count']}{metrics[0]}"
            return metrics[0] if metrics and bar["count"] == bar["total"] else ""
        return None

    def _convert_tqdm_bar(self, description: str, bar: re.Match[str]) -> str:
        """tqdm redraws on each `set_postfix` with a stale counter, and on a timer with a stale postfix."""
        count, postfix = int(bar["count"] or bar["open_count"]), bar["postfix"].rstrip("] ")
        description = description.rstrip(": ")
        if not postfix and "loss" not in description and "cost" not in description:
            return ""
        is_restart = count < self._count
        is_repeated = count == self._count and bar["count"] != bar["total"] and description == self._description
        has_new_values = postfix != self._postfix if postfix else description != self._description
        self._description, self._postfix, self._count = description, postfix, count
        if is_restart:
            self._step = -1
        if not (has_new_values or is_repeated):
            return ""
        self._step = max(count, self._step + 1)
        if bar["total"]:
            self._step = min(self._step, int(bar["total"]))
        return f"{description}; {BAR_COUNTER_LABEL} {self._step}{postfix}"
