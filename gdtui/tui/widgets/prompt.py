"""The screens of a prompt: above the footer, or in the header for the learning rate."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input, Static
from textual.widgets.input import Selection

from gdtui.errors import sanitize_text
from gdtui.plots.terminal.cell_buffer import Line
from gdtui.tui.actions.dialogs import MAX_INPUT_LENGTH, KeyHint, Prompt
from gdtui.tui.actions.paths import complete_path, find_completions
from gdtui.tui.base_session import BaseSession
from gdtui.tui.widgets.conversion import convert_lines_to_text
from gdtui.tui.widgets.screens import DialogScreen

MAX_RESELECTED_LENGTH = 11  # after an error, a number is usually retyped, and a formula or a path edited
MAX_SHOWN_COMPLETIONS = 40


class InputField(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+delete", "delete_right_word"),
        Binding("ctrl+backspace,alt+backspace", "delete_left_word"),
    ]

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(text, placeholder, max_length=MAX_INPUT_LENGTH, select_on_focus=False, compact=True)
        self.cursor_blink = False  # so that an idle app writes nothing

    def action_cursor_left(self, select: bool = False) -> None:
        """Move the cursor one character left, even if the text is selected."""
        if not select:
            self.selection = Selection.cursor(self.cursor_position)
        super().action_cursor_left(select)


class PromptScreen(DialogScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete_path", priority=True)]

    def __init__(self, session: BaseSession, prompt: Prompt) -> None:
        super().__init__()
        self.session, self.prompt, self.field = session, prompt, InputField(prompt.text)
        self._status_widget = Static(classes="status")
        self._shown_status_lines: list[Line] = []

    def compose(self) -> ComposeResult:
        with Vertical(id="prompt") as container:
            container.border_title = Content(self.session.view.glyphs.transliterate(self.prompt.label))
            container.border_subtitle = self._create_subtitle(self.prompt.note)
            yield self._status_widget
            with Horizontal():
                yield Static(">", id="arrow")
                yield self.field

    def get_hints(self) -> Sequence[KeyHint]:
        completion_hints = [KeyHint("Tab", "Complete")] if self.prompt.has_path_completion else []
        return [*completion_hints, KeyHint("Enter", "Apply"), KeyHint("Esc", "Cancel")]

    def sync_with_session(self) -> bool:
        status_lines = self.session.get_status_lines()
        if status_lines == self._shown_status_lines:
            return False
        self._shown_status_lines = status_lines
        self._status_widget.update(convert_lines_to_text(status_lines, self.session.view.glyphs))
        self._status_widget.display = bool(status_lines)
        return True

    def on_mount(self) -> None:
        position = self.prompt.cursor_position
        self.field.selection = Selection(0, len(self.prompt.text)) if position is None else Selection.cursor(position)

    def on_screen_suspend(self) -> None:
        """Store the field's state: the prompt reopens if the Escape was the first byte of an arrow key."""
        self.prompt.text = self.field.value
        self.prompt.cursor_position = self.field.cursor_position if self.field.selection.is_empty else None

    def on_input_changed(self) -> None:
        if self.prompt.has_path_completion:
            completions = find_completions(self.field.value)[:MAX_SHOWN_COMPLETIONS] if self.field.value else []
            subtitle = sanitize_text("  ".join(completions)) or self.prompt.note
            self.query_one(Vertical).border_subtitle = self._create_subtitle(subtitle)

    def on_input_submitted(self) -> None:
        self.session.submit_prompt(self.prompt, self.field.value)
        if self.session.dialog is self.prompt and len(self.field.value) <= MAX_RESELECTED_LENGTH:
            self.field.select_all()

    def _create_subtitle(self, text: str) -> Content:
        return Content(self.session.view.glyphs.transliterate(text)[: self.app.size.width - 7])

    def action_complete_path(self) -> None:
        if self.prompt.has_path_completion:
            self.field.value = complete_path(self.field.value)[:MAX_INPUT_LENGTH]
            self.field.action_end()


class RateScreen(PromptScreen):
    def compose(self) -> ComposeResult:
        yield self.field

    def get_hints(self) -> Sequence[KeyHint]:
        return [KeyHint("Enter", "Apply from the next step"), KeyHint("Esc", "Cancel")]

    def sync_with_session(self) -> bool:
        has_moved = self.field.styles.offset.x.value != self.session.rate_column
        if has_moved:
            self.field.styles.offset = (self.session.rate_column, 0)
        return has_moved
