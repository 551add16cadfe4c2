"""The screen of a menu: a list that typed text filters."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.styles import StyleId
from gdtui.tui.actions.dialogs import KeyHint, Menu, MenuItem
from gdtui.tui.base_session import BaseSession
from gdtui.tui.widgets.prompt import InputField
from gdtui.tui.widgets.screens import DialogScreen

LIST_HINTS = (KeyHint("↑ ↓", "Move", "down"), KeyHint("Enter", "Choose"), KeyHint("Esc", "Close"))
MAX_MENU_WIDTH, MENU_MARGIN_ROWS = 84, 3  # as in the stylesheet


def filter_items(items: Sequence[MenuItem], query: str) -> list[MenuItem]:
    """Return the `items` that contain every word of `query`: name prefixes first, then other matches in the name."""
    query = query.lower().strip()
    words = query.split()
    matches = [item for item in items if all(word in f"{item.name} {item.description}".lower() for word in words)]
    return sorted(matches, key=lambda item: (not item.name.lower().startswith(query), query not in item.name.lower()))


class MenuScreen(DialogScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,shift+tab", "move_highlight(-1)", priority=True),
        Binding("down,tab", "move_highlight(1)", priority=True),
        Binding("pageup", "move_highlight(-10)", priority=True),
        Binding("pagedown", "move_highlight(10)", priority=True),
    ]

    def __init__(self, session: BaseSession, menu: Menu) -> None:
        super().__init__()
        self.session, self._menu, self._matching_items = session, menu, list(menu.items)
        self._search_field = InputField(placeholder="type to search")
        self._option_list = OptionList(*self._create_options(), compact=True)
        self._option_list.can_focus = False
        self._option_list.highlighted = menu.highlighted_index

    def compose(self) -> ComposeResult:
        transliterate = self.session.view.glyphs.transliterate
        with Vertical(id="menu") as container:
            container.border_title = Content(transliterate(self._menu.title))
            height = len(self._menu.items) + 3 + self._count_note_lines()
            container.styles.max_height = height
            self.set_class(height > self.app.size.height - MENU_MARGIN_ROWS, "tall")
            if self._menu.note:
                yield Static(Content(transliterate(self._menu.note)))
            yield self._search_field
            yield self._option_list

    def _count_note_lines(self) -> int:
        if not self._menu.note:
            return 0
        buffer = CellBuffer.create_blank(1, 1, self.session.view.glyphs)
        return len(buffer.wrap_line([(self._menu.note, StyleId.PLAIN)], min(self.app.size.width, MAX_MENU_WIDTH) - 4))

    def get_hints(self) -> Sequence[KeyHint]:
        return LIST_HINTS

    def captures_key(self, key: str) -> bool:
        """Return False only for a `q` that cannot be part of a search, so that it quits."""
        has_q_item = any(item.name.lower().startswith("q") for item in self._menu.items)
        return key != "q" or bool(self._search_field.value) or has_q_item

    def action_move_highlight(self, offset: int) -> None:
        if self._matching_items:
            index = (self._option_list.highlighted or 0) + offset
            self._option_list.highlighted = min(max(index, 0), len(self._matching_items) - 1)

    def on_input_changed(self) -> None:
        self._matching_items = filter_items(self._menu.items, self._search_field.value)
        self._option_list.set_options(self._create_options() or [Content("no match")])
        self._option_list.highlighted = 0 if self._matching_items else None

    def on_input_submitted(self) -> None:
        self._option_list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self._matching_items:
            self.session.select_menu_item(self._matching_items[event.option_index])

    def _create_options(self) -> list[Content]:
        transliterate = self.session.view.glyphs.transliterate
        name_width = max(len(transliterate(item.name)) for item in self._menu.items) + 2
        return [
            Content.assemble((transliterate(item.name).ljust(name_width), "bold"), transliterate(item.description))
            for item in self._matching_items
        ]
