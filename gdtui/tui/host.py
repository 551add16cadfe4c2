"""What a session needs from the app, and the record of a job that the app runs for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


class Host(Protocol):
    """The app's operations that a session calls."""

    def exit(self) -> None: ...
    def redraw_screen(self) -> None: ...
    def suspend_to_shell(self) -> None: ...
    def copy_to_clipboard(self, text: str) -> None: ...
    def export_screenshot(self) -> str: ...
    def schedule_action(self, action: Callable[[], object]) -> None: ...
    def run_in_background(self, function: Callable[[], Callable[[], None]]) -> None: ...


@dataclass
class Job:
    label: str
    progress: float = 0.0  # from 0 to 1

    def set_progress(self, progress: float) -> None:
        self.progress = progress
