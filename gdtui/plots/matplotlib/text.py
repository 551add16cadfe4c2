"""Text properties under which any string is drawn literally, in a font that has its characters."""

from functools import lru_cache
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

from gdtui.plots.matplotlib.palette import TEXT_COLOR

FONT_SIZE, SMALL_FONT_SIZE, TITLE_FONT_SIZE, HEADING_FONT_SIZE = 10.0, 9.0, 11.0, 13.0  # in points
POINTS_PER_INCH = 72
DEFAULT_FAMILY = "DejaVu Sans"
# matplotlib warns for each glyph that it takes from this font, unless the font was requested by name.
PLACEHOLDER_FAMILY = "Last Resort High-Efficiency"


def get_text_properties(text: str, size: float = FONT_SIZE, color: str = TEXT_COLOR) -> dict[str, Any]:
    """Return the keywords of a matplotlib `Text` that shows `text` literally, whatever the user's rcParams."""
    return {"fontproperties": _create_font(text, size), "color": color, "parse_math": False, "usetex": False}


@lru_cache(maxsize=1024)
def measure_text(text: str, size: float) -> float:
    """Return the width of `text` in inches."""
    width, _, _ = text_to_path.get_text_width_height_descent(text, _create_font(text, size), ismath=False)
    return float(width) / POINTS_PER_INCH


def shrink_font_size(text: str, size: float, max_width: float) -> float:
    """Return `size`, or the smaller one at which `text` is `max_width` inches wide."""
    return size * max_width / max(measure_text(text, size), max_width)


def _create_font(text: str, size: float) -> FontProperties:
    fallback_families = {_find_family(character) for character in text if not character.isascii()} - {DEFAULT_FAMILY}
    sorted_families = sorted(fallback_families, key=lambda family: (family == PLACEHOLDER_FAMILY, family))
    return FontProperties(
        family=[DEFAULT_FAMILY, *sorted_families, "sans-serif"], size=size
    )  # generic: for SVG viewers


@lru_cache(maxsize=1024)
def _find_family(character: str) -> str:
    """Return the family of an installed regular font that has `character`; PLACEHOLDER_FAMILY if none does."""
    if get_font(findfont(FontProperties(family=[DEFAULT_FAMILY]))).get_char_index(ord(character)):
        return DEFAULT_FAMILY
    for entry in fontManager.ttflist:
        if (entry.weight, entry.style) == (400, "normal") and entry.name != PLACEHOLDER_FAMILY:
            try:
                if FT2Font(entry.fname, face_index=entry.index).get_char_index(ord(character)):
                    return entry.name
            except OSError, RuntimeError:  # matplotlib's cached list may name a font that has been removed
                continue
    return PLACEHOLDER_FAMILY
