"""A terminal's capabilities: those in environment variables, and the queries for the others."""

import os
import sys

UNSUPPORTED_TERMINALS = ("dumb", "unknown")  # values of TERM
TRUE_COLOR_COUNT = 1 << 24
TERMS_WITH_256_COLORS = ("256", "alacritty", "foot", "ghostty", "kitty", "wezterm", "contour", "rio")
SYNCHRONIZED_OUTPUT_QUERY = "\x1b[?2026$p"
BACKGROUND_QUERY = "\x1b]11;?\x1b\\"
LIGHT_COLOR_INDICES = {str(index) for index in (7, *range(9, 16))}
SYNCHRONIZED_FRAME_TEMPLATE = "\x1b[?2026h{}\x1b[?2026l"
WIDTH_PROBE = "\x1b[H\x1b[8m●\x1b[m"  # invisible; the next cursor report gives its width


def get_color_count() -> int:
    term = os.environ.get("TERM", "")
    if "NO_COLOR" in os.environ:
        return 0
    if os.environ.get("COLORTERM", "").lower() in ("truecolor", "24bit") or term.endswith("-direct"):
        return TRUE_COLOR_COUNT
    return 256 if sys.platform == "win32" or any(substring in term for substring in TERMS_WITH_256_COLORS) else 16


def has_light_background() -> bool:
    """Return what COLORFGBG says, whose last field is the background's color index. False if it is unset."""
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in LIGHT_COLOR_INDICES


def supports_queries() -> bool:
    """Return False on Windows: Textual's driver stops reading before the last responses, which the shell would get."""
    return sys.platform != "win32"
