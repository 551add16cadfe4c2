"""Plain descriptions of the dialogs that an action can open. `widgets/` has a Textual screen for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gdtui.plots.terminal.cell_buffer import CellBuffer, Line

MAX_INPUT_LENGTH = 1_000


class KeyHint(NamedTuple):
    """An entry in the footer."""

    key_label: str
    description: str
    click_key: str = ""  # the key that a click sends, if it differs from `key_label`


@dataclass(eq=False)
class Prompt:
    """A single-line input field. It stays open if `on_submit` raises UserError."""

    label: str
    text: str
    on_submit: Callable[[str], object]
    note: str = ""
    cursor_position: int | None = None  # None selects the text, so that typing replaces it
    has_path_completion: bool = False


class RatePrompt(Prompt):
    """A prompt whose field replaces the learning rate in the header."""


class MenuItem(NamedTuple):
    name: str
    description: str
    action: Callable[[], object]
    key_label: str = ""


@dataclass(eq=False)
class Menu:
    title: str
    items: Sequence[MenuItem]
    highlighted_index: int = 0
    note: str = ""


@dataclass(eq=False)
class Palette:
    items: Sequence[MenuItem]


@dataclass(eq=False)
class TextPage:
    """Scrollable text. `render_lines` receives a blank buffer of the page's size, and `close_key` closes the page."""

    title: str
    render_lines: Callable[[CellBuffer], Sequence[Line]]
    close_key: str
    is_live: bool = False  # the stepping keys still work, and the text is updated


type Dialog = Prompt | Menu | Palette | TextPage
