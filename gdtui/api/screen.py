"""Runs the app inside a caller's process, and restores the process state that the app changes."""

import gc
import os
import random
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gdtui.tui.terminal.capabilities import UNSUPPORTED_TERMINALS
lazy from gdtui.tui.launch import launch_app
lazy from gdtui.tui.session import Session

SIGNAL_EXIT_OFFSET = 128  # the app's exit code after signal N is 128 + N


def validate_terminal() -> None:
    """Raise RuntimeError if the app cannot run here."""
    alternative = "gdtui.fit and gdtui.minimize run without one"
    if not (os.isatty(0) and os.isatty(1)):
        raise RuntimeError(f"gdtui.show needs a terminal on stdin and stdout; {alternative}")
    if (name := os.environ.get("TERM")) in UNSUPPORTED_TERMINALS:
        raise RuntimeError(f"gdtui.show needs a terminal with cursor movement, not TERM={name}; {alternative}")
    if threading.current_thread() is not threading.main_thread():
        raise RuntimeError("gdtui.show must be called from the main thread, since it handles signals")


def run_app(session: Session) -> None:
    run_screen(lambda: launch_app(session))


def run_screen(launch: Callable[[], int]) -> None:
    """Call `launch` for an exit code. A signal that ended it is raised again, for the caller's own handler."""
    with _restore_signal_handlers(), _restore_garbage_collector(), _restore_random_state():
        try:
            exit_code = launch()
        except SystemExit as error:  # a signal while the app waits for a save
            exit_code = int(error.code or 0)
        if exit_code > SIGNAL_EXIT_OFFSET and hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_REAL, 0)  # the app's shutdown timeout would kill the process
    if exit_code > SIGNAL_EXIT_OFFSET:
        signal.raise_signal(exit_code - SIGNAL_EXIT_OFFSET)
    elif exit_code:
        raise RuntimeError(f"the app exited with code {exit_code}; the cause is on stderr")


@contextmanager
def _restore_signal_handlers() -> Iterator[None]:
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    wakeup_descriptor = signal.set_wakeup_fd(-1)
    try:
        yield
    finally:
        signal.set_wakeup_fd(wakeup_descriptor)
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) is not handler:  # None was not set from Python
                signal.signal(number, handler)


@contextmanager
def _restore_garbage_collector() -> Iterator[None]:
    was_enabled, had_frozen_objects = gc.isenabled(), gc.get_freeze_count() > 0
    try:
        yield
    finally:
        if not had_frozen_objects:
            gc.unfreeze()
        if not was_enabled:
            gc.disable()


@contextmanager
def _restore_random_state() -> Iterator[None]:
    """The UI libraries draw identifiers from the global generator."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
