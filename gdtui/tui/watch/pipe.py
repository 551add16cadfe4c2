"""Drains a pipe in a thread, so that its writer never blocks on the viewer and never gets SIGPIPE.

Draining starts before numpy and Textual are imported, so this module must not import them.
"""

import os
import select
import signal
import stat
import threading
from collections import deque
from collections.abc import Callable
from typing import Self
lazy from traceback import print_exception

from gdtui.errors import UserError, print_to_stderr

STDIN_FD, STDOUT_FD = 0, 1
READ_SIZE = 1 << 16
MAX_BACKLOG_BYTES = 1 << 25  # of input that is not parsed yet; beyond it the oldest is skipped
MAX_PARTIAL_LINE_BYTES = 1 << 12
WAIT_TIMEOUT_SECONDS = 0.2  # on Windows, a signal does not interrupt a wait


def is_pipe(descriptor: int) -> bool:
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


class PipeSource:
    """Owns a duplicate of `descriptor`. `on_input` is called in the reading thread when there is something new."""

    poll_interval_seconds = None
    generation = 0

    def __init__(self, descriptor: int) -> None:
        self._descriptor = os.dup(descriptor)
        self.on_input: Callable[[], object] = lambda: None
        self.skipped_byte_count = 0
        self.is_at_line_start = True  # of the forwarded output
        self._backlog: deque[bytes] = deque()
        self._backlog_byte_count = 0
        self._partial_line = b""  # the bytes that `read_bytes` has returned since the last line break
        self._has_writer, self._is_forwarding = True, False
        self._condition, self._output_lock = threading.Condition(), threading.Lock()
        threading.Thread(target=self._drain_pipe, daemon=True).start()

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    @property
    def has_writer(self) -> bool:
        return self._has_writer

    def read_bytes(self, max_count: int) -> bytes:
        """Remove and return up to `max_count` bytes of the backlog."""
        with self._condition:
            chunks, byte_count = [], 0
            while self._backlog and byte_count < max_count:
                chunk = self._backlog.popleft()
                if remainder := chunk[max_count - byte_count :]:
                    self._backlog.appendleft(remainder)
                chunks.append(chunk[: max_count - byte_count])
                byte_count += len(chunks[-1])
            self._backlog_byte_count -= byte_count
        data = b"".join(chunks)
        self._partial_line = (self._partial_line + data).rpartition(b"\n")[2][-MAX_PARTIAL_LINE_BYTES:]
        return data

    def start_forwarding(self) -> None:
        """Write the unfinished line and the backlog to stdout, and from then on all new input."""
        with self._output_lock:
            if self._is_forwarding:
                return
            self._is_forwarding = True
            with self._condition:
                data = b"".join((self._partial_line, *self._backlog)) if self._has_writer or self._backlog else b""
            self._write_output(data)

    def wait_for_input(self) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self._backlog or not self._has_writer, WAIT_TIMEOUT_SECONDS)

    def forward_until_end(self) -> None:
        """Forward the rest without parsing it. Ctrl+C goes to the writer, whose last output must pass through too."""
        if self._has_writer:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        self.start_forwarding()
        while self._has_writer:
            self.read_bytes(MAX_BACKLOG_BYTES)
            self.wait_for_input()

    def _drain_pipe(self) -> None:
        try:
            while data := self._read_pipe():
                with self._output_lock:
                    if self._is_forwarding:
                        self._write_output(data)
                    was_empty = self._append_to_backlog(data)
                if was_empty:
                    self.on_input()
        finally:
            with self._condition:
                self._has_writer = False
                self._condition.notify()
            self.on_input()

    def _read_pipe(self) -> bytes:
        while True:
            try:
                return os.read(self._descriptor, READ_SIZE)
            except BlockingIOError:
                select.select([self._descriptor], [], [])
            except OSError:  # a reset socket
                return b""

    def _append_to_backlog(self, data: bytes) -> bool:
        """Return True if the backlog was empty."""
        with self._condition:
            backlog, was_empty = self._backlog, not self._backlog
            if backlog and len(backlog[-1]) < MAX_PARTIAL_LINE_BYTES:  # each object has an overhead
                backlog[-1] += data
            else:
                backlog.append(data)
            self._backlog_byte_count += len(data)
            while self._backlog_byte_count > MAX_BACKLOG_BYTES:
                skipped_count = len(backlog.popleft())
                self._backlog_byte_count -= skipped_count
                self.skipped_byte_count += skipped_count
            self._condition.notify()
        return was_empty

    def _write_output(self, data: bytes) -> None:
        """Write `data` to stdout. If that is closed or full, discard it: the pipe must still be drained."""
        if data:
            self.is_at_line_start = data.endswith(b"\n")
        remainder = memoryview(data)
        while remainder:
            try:
                remainder = remainder[os.write(STDOUT_FD, remainder) :]
            except BlockingIOError:
                select.select([], [STDOUT_FD], [])
            except OSError:
                return


class PipeGuard:
    """A context after which the input pipe is forwarded until it ends, whatever went wrong inside it."""

    def __init__(self, is_eager: bool) -> None:
        """If `is_eager`, drain a pipe on stdin at once. Otherwise that waits until it is known to be the log."""
        self.may_read_stdin = is_pipe(STDIN_FD)  # cleared if the log is a file, and stdin belongs to a script
        self.source = PipeSource(STDIN_FD) if is_eager and self.may_read_stdin else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, SystemExit) or not (self.source or self.may_read_stdin):  # --help exits
            return
        # An error is reported now, since the training may take hours.
        if isinstance(error, UserError):
            print_to_stderr(f"gdtui: {error}")
        elif isinstance(error, Exception):
            print_exception(error)
        (self.source or PipeSource(STDIN_FD)).forward_until_end()
        if isinstance(error, Exception):
            raise SystemExit(2 if isinstance(error, UserError) else 1)
