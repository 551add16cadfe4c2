"""A driver that does not stop its pipeline while that is a background job."""

import os
import time
from contextlib import suppress
from typing import Any

from textual.app import App

from gdtui.tui.terminal.driver import STDIN_FD, PosixDriver
from gdtui.tui.watch.live_session import WatchSession

FOREGROUND_POLL_SECONDS = 0.1


class PipelineDriver(PosixDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._session: WatchSession = vars(app)["session"]
        self._is_terminating = False

    def start_application_mode(self) -> None:
        """Keep parsing until `fg`. Using the terminal earlier would send SIGTTOU to the trainer too."""
        with suppress(OSError):  # it is not the controlling terminal, so there is no job control
            while os.tcgetpgrp(STDIN_FD) != os.getpgrp() and not self._is_terminating:
                if not self._session.read_input(FOREGROUND_POLL_SECONDS):
                    time.sleep(FOREGROUND_POLL_SECONDS)
        if not self._is_terminating:
            super().start_application_mode()

    def _handle_termination(self, signal_number: int, _frame: object = None) -> None:
        self._is_terminating = True
        super()._handle_termination(signal_number)
