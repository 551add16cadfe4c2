"""Converts between the cell buffer's styles and cells, and Rich's styles and Textual's strips."""

from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np
from rich.color import ANSI_COLOR_NAMES, Color, ColorSystem
from rich.style import Style as RichStyle
from rich.text import Text
from textual.strip import Strip

from gdtui.plots.terminal.cell_buffer import BACKGROUND_SHIFT, BLANK, Cells, Line, encode_text
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.plots.terminal.styles import STYLES, Style, StyleId, get_style_id
from gdtui.tui.terminal.capabilities import TRUE_COLOR_COUNT
from gdtui.tui.terminal.diff_renderer import ATTRIBUTE_CODES, get_color

BASIC_COLOR_NAMES = {number: name for name, number in ANSI_COLOR_NAMES.items() if number < 16}
STYLES_BY_RGB = {Color.from_ansi(style.color).get_truecolor(): style for style in STYLES.values() if style.color}


def get_style_variables() -> dict[str, str]:
    """Return CSS variables such as `$style-key`, so that the stylesheet uses the panes' colors."""
    return {
        f"style-{style_id.name.lower()}": get_color(STYLES[style_id], 256).get_truecolor().hex
        for style_id in StyleId
        if STYLES[style_id].color
    }


@cache
def get_rich_style(style_id: int, background_id: int = 0) -> RichStyle:
    background_color = get_color(STYLES[background_id], TRUE_COLOR_COUNT) if background_id else None
    colors = RichStyle(color=get_color(STYLES[style_id], TRUE_COLOR_COUNT), bgcolor=background_color)
    return RichStyle.parse(STYLES[style_id].attribute or "none") + colors


def convert_lines_to_text(lines: Iterable[Line], glyphs: GlyphSet) -> Text:
    """Return `lines` as Rich text. Their content is never parsed as markup."""
    return Text("\n").join(
        Text.assemble(*((glyphs.transliterate(text), get_rich_style(style_id)) for text, style_id in line))
        for line in lines
    )


def convert_strips_to_cells(strips: list[Strip], width: int, glyphs: GlyphSet) -> Cells:
    cells = np.full((len(strips), width), BLANK, np.uint64)
    for row, strip in zip(cells, strips, strict=True):
        column = 0
        for segment in strip:
            style_id, background_id = _get_style_ids(segment.style)
            segment_width = min(segment.cell_length, width - column)
            segment_cells = encode_text(segment.text, style_id, glyphs)[:segment_width]
            row[column : column + len(segment_cells)] = segment_cells | np.uint64(background_id << BACKGROUND_SHIFT)
            column += segment_width
    return cells


@lru_cache(maxsize=512)
def _get_style_ids(rich_style: RichStyle | None) -> tuple[int, int]:
    """Return the ids of the foreground and the background style of `rich_style`."""
    if rich_style is None:
        return StyleId.PLAIN, StyleId.PLAIN
    rich_style += RichStyle(reverse=True) if rich_style.strike else None
    attributes = " ".join(name for name in ATTRIBUTE_CODES if getattr(rich_style, name))
    foreground = _convert_color(rich_style.color)._replace(attribute=attributes)
    return get_style_id(foreground), get_style_id(_convert_color(rich_style.bgcolor))


def _convert_color(color: Color | None) -> Style:
    if color is None or color.is_default:
        return Style()
    if style := STYLES_BY_RGB.get(color.get_truecolor()):
        return Style(style.color, style.basic_color)
    basic_number = color.downgrade(ColorSystem.STANDARD).number or 0
    return Style(color.downgrade(ColorSystem.EIGHT_BIT).number, BASIC_COLOR_NAMES[basic_number])
