"""The state that every screen has: the view options, the open dialog and the status message."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from gdtui.errors import UserError
from gdtui.plots.panes.base import ViewOptions
from gdtui.plots.terminal import glyphs
from gdtui.plots.terminal.cell_buffer import Line
from gdtui.plots.terminal.styles import StyleId
from gdtui.tui.actions.dialogs import Dialog, Menu, MenuItem, Prompt
from gdtui.tui.host import Host
from gdtui.tui.views.errors import format_error


class BaseSession(ABC):
    host: Host

    def __init__(self, view: ViewOptions) -> None:
        self.view = view
        self.dialog: Dialog | None = None
        self.rate_column = 0  # the screen column of the learning rate in the header
        self.is_ambiguous_width_wide = False  # the terminal draws characters such as ● and ─ two cells wide
        self.message: tuple[str, StyleId] | None = None  # cleared by the next key
        self.undo_escape: Callable[[], None] = lambda: None

    @abstractmethod
    def handle_escape(self) -> None:
        """End the innermost state, such as a dialog, and set `undo_escape` to revert that."""

    @abstractmethod
    def start_frame(self, timeout_seconds: float) -> None:
        """Limit the computations of the next frame to `timeout_seconds`."""

    @abstractmethod
    def run_due_work(self, now: float) -> bool:
        """Run the computations that are due at `now`. Return True if the screen may have changed."""

    @abstractmethod
    def get_wait_seconds(self, now: float) -> float | None:
        """Return the seconds from `now` until `run_due_work` has work; None while idle."""

    def show_message(self, text: str) -> None:
        self.message = text, StyleId.STRONG

    def get_status_lines(self) -> list[Line]:
        return [[self.message]] if self.message else []

    def run_action(self, action: Callable[[], object]) -> None:
        """Call `action`, and show a UserError as a message. Every user action runs through this method."""
        with self._show_user_errors():
            action()

    @contextmanager
    def _show_user_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.message = format_error(error), StyleId.BAD

    def open_prompt(self, label: str, text: str, on_submit: Callable[[str], object], note: str = "") -> None:
        self.dialog = Prompt(label, text, on_submit, note)

    def submit_prompt(self, prompt: Prompt, text: str) -> None:
        def submit_and_close() -> None:
            prompt.on_submit(text)
            if self.dialog is prompt:
                self.dialog = None

        self.run_action(submit_and_close)

    def open_menu(self, title: str, items: Sequence[MenuItem], highlighted_index: int = 0, note: str = "") -> None:
        self.dialog = Menu(title, items, highlighted_index, note)

    def select_menu_item(self, item: MenuItem) -> None:
        self.dialog = None
        self.run_action(item.action)

    def avoid_ambiguous_widths(self) -> None:
        self.is_ambiguous_width_wide = True
        self.update_view(glyphs=glyphs.choose_glyph_set(self.view.glyphs.name, narrow=True))

    def update_view(self, **changes: Any) -> None:
        self.view = replace(self.view, **changes)
