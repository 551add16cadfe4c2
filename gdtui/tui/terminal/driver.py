"""A Textual driver for POSIX terminals that always restores the terminal's modes, and exits on a hang-up."""

import os
import select
import signal
import termios
import time
import tty
from asyncio import TimerHandle, get_running_loop
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size
from textual.message import Message

from gdtui.tui.terminal.flow_control import ACK_TIMEOUT_SECONDS, CURSOR_QUERY
from gdtui.tui.terminal.input import ESCAPE_TIMEOUT_SECONDS, InputDecoder

STDIN_FD, STDOUT_FD = 0, 1
# Alternate screen, hidden cursor, no line wrap, clicks and drags as SGR reports, bracketed paste.
ENTER_APPLICATION_MODE = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1002h\x1b[?1006h\x1b[?2004h"
DISABLE_INPUT_REPORTS = "\x1b[?2004l\x1b[?1006l\x1b[?1002l\x1b[?1000l"
RESTORE_SCREEN = "\x1b[m\x1b[2J\x1b[H\x1b[?7h\x1b[?1049l\x1b[?25h"
FIRST_RESPONSE_TIMEOUT_SECONDS = 1.0


class PosixDriver(Driver):
    """Reads input on the event loop, so that a key needs no thread switch and an idle app never polls."""

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._target_app, self._event_loop, self._decoder = app, get_running_loop(), InputDecoder()
        self.on_termination: Callable[[], object] = lambda: None  # cleanup that cannot wait for the app to exit
        self.on_message: Callable[[Message], object] = app.post_message
        self._output_buffer: list[str] = []
        self._saved_attributes: list[Any] | None = None
        self._escape_timer: TimerHandle | None = None
        self._pending_query_count = 0
        self._response_timeout, self._response_deadline = FIRST_RESPONSE_TIMEOUT_SECONDS, 0.0
        self._event_loop.add_signal_handler(signal.SIGWINCH, self._report_size)
        self._event_loop.add_signal_handler(signal.SIGTSTP, self.suspend_process, os.getpid())
        for signal_number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(signal_number, self._handle_termination)

    def write(self, data: str) -> None:
        self._output_buffer.append(data)

    def flush(self) -> None:
        text, self._output_buffer = "".join(self._output_buffer), []
        if CURSOR_QUERY in text:
            self._pending_query_count += text.count(CURSOR_QUERY)
            self._response_deadline = time.monotonic() + self._response_timeout
        data = text.encode()
        with suppress(OSError):  # a hang-up, which the reader detects
            while data:
                select.select([], [STDOUT_FD], [])
                data = data[os.write(STDOUT_FD, data) :]

    def start_application_mode(self) -> None:
        termios.tcdrain(STDIN_FD)  # in the background this stops the process until `fg`
        self._saved_attributes = termios.tcgetattr(STDIN_FD)
        tty.setraw(STDIN_FD, termios.TCSANOW)
        self.write(ENTER_APPLICATION_MODE)
        self.flush()
        self._event_loop.add_reader(STDIN_FD, self._handle_input)
        self._report_size()

    def disable_input(self) -> None:
        self._event_loop.remove_reader(STDIN_FD)

    def stop_application_mode(self) -> None:
        if self._saved_attributes is None:
            return
        self.disable_input()
        self.write(DISABLE_INPUT_REPORTS + RESTORE_SCREEN)
        self.flush()
        # The shell would read a later response as typed input.
        while self._pending_query_count > 0 and (timeout := self._response_deadline - time.monotonic()) > 0:
            if select.select([STDIN_FD], [], [], timeout)[0] and self._read_messages() is None:
                break
        with suppress(termios.error):
            termios.tcsetattr(STDIN_FD, termios.TCSANOW, self._saved_attributes)
        self._saved_attributes = None

    def suspend_process(self, pid: int = 0) -> None:
        """Send SIGTSTP to `pid`, by default the process group, and re-enter application mode after `fg`."""
        self.stop_application_mode()
        self._event_loop.remove_signal_handler(signal.SIGTSTP)
        os.kill(pid, signal.SIGTSTP)
        self._event_loop.add_signal_handler(signal.SIGTSTP, self.suspend_process, os.getpid())
        self.start_application_mode()

    def _read_messages(self) -> list[Message] | None:
        """Read and decode the available input. Return None after a hang-up."""
        try:
            data = os.read(STDIN_FD, 1 << 16)
        except BlockingIOError:
            return []
        except OSError:
            return None
        messages = self._decoder.decode_bytes(data, time.monotonic())
        if response_count := sum(isinstance(message, events.CursorPosition) for message in messages):
            self._pending_query_count = max(0, self._pending_query_count - response_count)
            self._response_timeout = ACK_TIMEOUT_SECONDS
            self._response_deadline = time.monotonic() + self._response_timeout
        return messages if data else None

    def _handle_input(self) -> None:
        if self._escape_timer:
            self._escape_timer.cancel()
        messages = self._read_messages()
        if messages is None:
            self.disable_input()
            self._handle_termination(signal.SIGHUP)
            return
        self._post_messages(messages)
        if self._decoder.has_pending_escape:
            self._escape_timer = self._event_loop.call_later(
                ESCAPE_TIMEOUT_SECONDS, lambda: self._post_messages(self._decoder.flush_escape(time.monotonic()))
            )

    def _post_messages(self, messages: list[Message]) -> None:
        for message in messages:
            self.on_message(message)

    def _report_size(self) -> None:
        with suppress(OSError):
            width, height = os.get_terminal_size(STDOUT_FD)
            size = Size(width or 80, height or 24)
            self._post_messages([events.Resize(size, size)])

    def _handle_termination(self, signal_number: int, _frame: object = None) -> None:
        self.on_termination()
        # If a write is blocked on a broken connection, SIGALRM still ends the process.
        signal.setitimer(signal.ITIMER_REAL, 1.5)
        self._response_deadline = min(self._response_deadline, time.monotonic() + 1.0)
        if not self._event_loop.is_closed():
            self._event_loop.call_soon_threadsafe(self._target_app.exit, None, 128 + signal_number)
