"""The footer widget, which shows clickable key hints."""

from collections.abc import Sequence
from typing import Any

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Footer

from gdtui.tui.actions.dialogs import KeyHint
from gdtui.tui.terminal.internals import FooterKey
from gdtui.tui.views.hints import MAX_HINT_COUNT


class HintFooter(Footer):
    """Reuses its key widgets. Recreating them, as Textual does, would add 35 ms to every pause."""

    def __init__(self) -> None:
        super().__init__()
        # Each key would otherwise add this class when it is mounted, which applies the stylesheet a second time.
        self._key_widgets = [FooterKey("", "", "", "", classes="-compact") for _ in range(MAX_HINT_COUNT)]
        self._hints: Sequence[KeyHint] = ()

    def compose(self) -> ComposeResult:
        yield from self._key_widgets

    def bindings_changed(self, screen: Screen[Any]) -> None:
        """Ignore Textual's bindings: the keys are in `commands`, which dispatches them synchronously."""

    def set_hints(self, hints: Sequence[KeyHint]) -> bool:
        """Show `hints`. Return True if they differ from the previous ones."""
        if hints == self._hints:
            return False
        for widget, previous_hint, hint in zip(
            self._key_widgets, _pad_hints(self._hints), _pad_hints(hints), strict=True
        ):
            if hint != previous_hint:
                widget.key_display, widget.description, widget.key = hint
                widget.styles.width = len(f"{hint.key_label} {hint.description}  ") if hint.key_label else 0
                widget.refresh()
        self._hints = hints
        return True

    def get_key_at(self, column: int) -> str | None:
        """Return the key whose hint is at `column`. Unlike Textual's click events, this works under a modal screen."""
        hits = (widget.key for widget in self._key_widgets if widget.region.x <= column < widget.region.right - 1)
        return next(hits, None)


def _pad_hints(hints: Sequence[KeyHint]) -> list[KeyHint]:
    return [*hints, *[KeyHint("", "")] * MAX_HINT_COUNT][:MAX_HINT_COUNT]
