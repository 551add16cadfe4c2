"""Textual's command palette, over gdtui's commands."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.command import CommandPalette, Hit, Hits, Provider
from textual.content import Content
from textual.widgets import Input, OptionList

from gdtui.tui.actions.dialogs import KeyHint, MenuItem, Palette
from gdtui.tui.base_session import BaseSession
from gdtui.tui.widgets.menu import LIST_HINTS, filter_items
from gdtui.tui.widgets.screens import DialogScreen

NAME_WIDTH, KEY_LABEL_WIDTH = 15, 9
MAX_QUERY_LENGTH = 40
WORD_MATCH_SCORE, PREFIX_MATCH_SCORE = 0.01, 1000.0  # below and above every fuzzy score


class CommandProvider(Provider):
    def discover(self) -> Hits:
        return self.search("")

    async def search(self, query: str) -> Hits:
        screen = self.app.screen
        if not isinstance(screen, PaletteScreen):
            return
        query = query[:MAX_QUERY_LENGTH]
        matcher, word_matches = self.matcher(query), filter_items(screen.items, query)
        hits = []
        for item in screen.items:
            score = matcher.match(item.name) if query else 0
            if item.name.lower().startswith(query.lower()):
                score = PREFIX_MATCH_SCORE
            elif not score and item in word_matches:
                score = WORD_MATCH_SCORE
            if score:
                entry = screen.render_entry(matcher.highlight(item.name) if query else Content(item.name), item)
                hits.append(Hit(score, entry, partial(screen.session.select_menu_item, item), item.name))
        # With no hit, Textual would wait 0.1 s after each key.
        for hit in hits or [Hit(WORD_MATCH_SCORE, "no match", screen.session.handle_escape, "")]:
            yield hit


class PaletteScreen(CommandPalette, DialogScreen):
    # Textual's own paging raises an exception if the list has a height of 0, as in a tiny window.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "move_highlight(-10)", priority=True),
        Binding("pagedown", "move_highlight(10)", priority=True),
    ]

    def __init__(self, session: BaseSession, palette: Palette) -> None:
        super().__init__([CommandProvider])
        self.session, self.items = session, palette.items

    def get_hints(self) -> Sequence[KeyHint]:
        return LIST_HINTS

    def on_mount(self) -> None:
        self.query_one("#--container").border_title = "Commands"
        search_field = self.query_one(Input)
        search_field.cursor_blink, search_field.placeholder = False, "type to search"

    def action_move_highlight(self, offset: int) -> None:
        option_list = self.query_one(OptionList)
        option_list.highlighted = max((option_list.highlighted or 0) + offset, 0)

    def render_entry(self, name: Content, item: MenuItem) -> Content:
        transliterate = self.session.view.glyphs.transliterate
        key_label = (transliterate(item.key_label).ljust(KEY_LABEL_WIDTH), "bold")
        return Content.assemble(name.pad_right(NAME_WIDTH - len(name)), key_label, transliterate(item.description))
