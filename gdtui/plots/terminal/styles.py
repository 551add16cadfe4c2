"""One color for each meaning. All are mid-tones, which are legible on dark and on light backgrounds."""

import threading
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple


class StyleId(IntEnum):
    PLAIN = 0
    STRONG = auto()
    MUTED = auto()
    FRAME = auto()
    SELECTED = auto()
    KEY = auto()
    DATA = auto()
    BEST = auto()
    TANGENT = auto()
    GOOD = auto()
    WARNING = auto()
    BAD = auto()
    HOLDOUT = auto()
    OTHER_CLASS = auto()
    RUN_A = auto()
    RUN_B = auto()
    RUN_C = auto()
    RUN_D = auto()
    RUN_E = auto()
    RUN_F = auto()


class Style(NamedTuple):
    """A foreground color for each terminal color depth, and text attributes."""

    color: int | None = None  # an index into the 256-color palette
    basic_color: str | None = None  # the name of the 16-color fallback
    attribute: str = ""  # also applied without color
    rgb: tuple[int, int, int] | None = None

    @property
    def is_visible_on_spaces(self) -> bool:
        return "reverse" in self.attribute or "underline" in self.attribute


STYLES: dict[int, Style] = {
    StyleId.PLAIN: Style(),
    StyleId.STRONG: Style(attribute="bold"),
    StyleId.MUTED: Style(244),
    StyleId.FRAME: Style(243, "bright_black"),
    StyleId.SELECTED: Style(attribute="reverse"),
    StyleId.KEY: Style(32, "bright_blue", "bold"),
    StyleId.DATA: Style(33, "bright_blue", "bold"),
    StyleId.BEST: Style(36, "cyan"),
    StyleId.TANGENT: Style(135, "magenta"),
    StyleId.GOOD: Style(29, "green", "bold"),
    StyleId.WARNING: Style(136, "yellow", "bold"),
    StyleId.BAD: Style(197, "red", "bold"),
    StyleId.HOLDOUT: Style(169, "bright_magenta"),
    StyleId.OTHER_CLASS: Style(136, "yellow", "bold"),
    StyleId.RUN_A: Style(166, "red"),
    StyleId.RUN_B: Style(33, "bright_blue"),
    StyleId.RUN_C: Style(169, "bright_magenta"),
    StyleId.RUN_D: Style(136, "yellow"),
    StyleId.RUN_E: Style(63, "blue"),
    StyleId.RUN_F: Style(),
}
RUN_STYLES = (StyleId.RUN_A, StyleId.RUN_B, StyleId.RUN_C, StyleId.RUN_D, StyleId.RUN_E, StyleId.RUN_F)
_registry_lock = threading.Lock()  # the panes of an exported figure are described in another thread


@cache
def get_style_id(style: Style) -> int:
    """Return the id of `style`, and register it in STYLES if it is new."""
    with _registry_lock:
        style_id = next((style_id for style_id, registered in STYLES.items() if registered == style), len(STYLES))
        STYLES[style_id] = style
    return style_id
