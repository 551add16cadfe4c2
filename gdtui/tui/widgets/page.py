"""The screen of a scrollable text page."""

from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from gdtui.plots.terminal.cell_buffer import CellBuffer, Line
from gdtui.tui.actions.dialogs import KeyHint, TextPage
from gdtui.tui.base_session import BaseSession
from gdtui.tui.widgets.conversion import convert_lines_to_text
from gdtui.tui.widgets.screens import DialogScreen

STEPPING_KEYS = ("n", "right", "left", " ", "v")
MARGINS = (5, 4)  # columns for the border, padding and scrollbar; rows for the header, border and footer


class PageScreen(DialogScreen):
    def __init__(self, session: BaseSession, page: TextPage) -> None:
        super().__init__()
        self.session, self._page, self._text_widget = session, page, Static()
        self._shown_lines: list[Line] = []

    def compose(self) -> ComposeResult:
        container = VerticalScroll(self._text_widget, id="page")
        container.border_title = Content(self._page.title)
        yield container

    def get_hints(self) -> Sequence[KeyHint]:
        hints = [KeyHint("n", "Step"), KeyHint("←", "Back")] if self._page.is_live else [KeyHint("space", "More")]
        return [*hints, KeyHint("↑ ↓", "Scroll", "down"), KeyHint("Esc", "Close")]

    def captures_key(self, key: str) -> bool:
        return key != "q" and not (self._page.is_live and key in STEPPING_KEYS)

    def sync_with_session(self) -> bool:
        width, height = (max(10, size - margin) for size, margin in zip(self.app.size, MARGINS, strict=True))
        buffer = CellBuffer.create_blank(width, height, self.session.view.glyphs)
        paragraphs = *self._page.render_lines(buffer), *self.session.get_status_lines()
        lines = [line for paragraph in paragraphs for line in buffer.wrap_line(paragraph, width)]
        has_changed = lines != self._shown_lines
        if has_changed:
            self._shown_lines = lines
            self._text_widget.update(convert_lines_to_text(lines, buffer.glyphs))
        return has_changed

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter" or event.character == self._page.close_key:
            self.session.dialog = None
        elif event.key == "space":
            self.query_one(VerticalScroll).scroll_page_down(animate=False)
