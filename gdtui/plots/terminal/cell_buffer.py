"""A 2D buffer of character cells. Each is one integer, so a whole screen is copied or compared in microseconds."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len, get_character_cell_size

from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.plots.terminal.styles import STYLES, StyleId

type Cells = NDArray[np.uint64]
type Span = tuple[str, int]  # text and style id
type Line = Sequence[Span]

# Bit fields of a cell, from the lowest: code point, style id, and the id of the style whose color is the background.
STYLE_SHIFT, BACKGROUND_SHIFT = 24, 40
CHARACTER_MASK = (1 << STYLE_SHIFT) - 1
BACKGROUND_MASK = 0xFFFF << BACKGROUND_SHIFT
BLANK = ord(" ")
CONTINUATION = 0  # the right half of a wide character


@lru_cache(maxsize=2048)
def encode_text(text: str, style: int, glyphs: GlyphSet) -> Cells:
    """Encode `text` as cells. Control characters become '?', so no text reaches the terminal as a command."""
    text = glyphs.transliterate(text)
    if not (text.isascii() and text.isprintable()):
        text = "".join(map(_sanitize_character, text))
    style_bits = style << STYLE_SHIFT
    # An unstyled space looks the same in any style, so it is never resent.
    space = BLANK | style_bits if STYLES[style].is_visible_on_spaces else BLANK
    return np.array([space if code == BLANK else code | style_bits for code in map(ord, text)], np.uint64)


@lru_cache(maxsize=1024)
def _sanitize_character(character: str) -> str:
    """Return a printable replacement for `character`, with one code point for each cell that it covers."""
    if not character.isprintable():
        return " " if character.isspace() else "?"
    return ("", character, character + chr(CONTINUATION))[get_character_cell_size(character)]


class CellBuffer:
    def __init__(self, cells: Cells, glyphs: GlyphSet, is_light_background: bool = False) -> None:
        self.cells, self.glyphs, self.is_light_background = cells, glyphs, is_light_background
        self.height, self.width = cells.shape

    @classmethod
    def create_blank(cls, width: int, height: int, glyphs: GlyphSet, is_light_background: bool = False) -> CellBuffer:
        return cls(np.full((height, width), BLANK, np.uint64), glyphs, is_light_background)

    def copy(self) -> CellBuffer:
        return CellBuffer(self.cells.copy(), self.glyphs, self.is_light_background)

    def get_region(self, left: int, top: int, width: int, height: int) -> CellBuffer:
        """Return a view that shares its cells with this buffer."""
        return CellBuffer(self.cells[top : top + height, left : left + width], self.glyphs, self.is_light_background)

    def write_line(self, column: int, row: int, line: Line, end: int | None = None) -> int:
        """Write `line` at (`column`, `row`), clipped at column `end`; return the column after it."""
        end = self.width if end is None else min(end, self.width)
        for text, style in line if 0 <= row < self.height and column >= 0 else ():
            cells = encode_text(text, style, self.glyphs)[: max(0, end - column)]
            self.cells[row, column : column + len(cells)] = cells
            column += len(cells)
        return column

    def write_lines(self, column: int, row: int, lines: Iterable[Line]) -> None:
        for offset, line in enumerate(lines):
            self.write_line(column, row + offset, line)

    def measure_line(self, line: Line) -> int:
        return sum([len(text if text.isascii() else encode_text(text, style, self.glyphs)) for text, style in line])

    def wrap_line(self, line: Line, width: int) -> list[Line]:
        """Wrap `line` at spaces, and inside a word only if the word is longer than `width`."""
        if self.measure_line(line) <= width:
            return [line]
        return list(_wrap_spans(tuple(line), max(width, 2), self.glyphs))

    def draw_border(self) -> None:
        edges = encode_text("─│╭╮╰╯", StyleId.FRAME, self.glyphs)
        self.cells[[0, -1]] = edges[0]
        self.cells[:, [0, -1]] = edges[1]
        self.cells[[0, 0, -1, -1], [0, -1, 0, -1]] = edges[2:]

    def repair_wide_characters(self) -> None:
        """Blank the remaining half of each partly overwritten wide character."""
        codes = self.cells & CHARACTER_MASK
        is_candidate = (codes == CONTINUATION) | (codes >= 0x2E80)
        for row, column in np.argwhere(is_candidate).tolist() if is_candidate.any() else ():
            left_column = column - 1 if codes[row, column] == CONTINUATION else column
            is_wide = left_column >= 0 and get_character_cell_size(chr(codes[row, left_column])) == 2
            has_continuation = left_column + 1 < self.width and codes[row, left_column + 1] == CONTINUATION
            if is_wide != has_continuation or left_column < 0:
                self.cells[row, column] = BLANK

    def iterate_runs(self, row: int) -> Iterator[tuple[str, int, int]]:
        """Yield (text, style id, background id) for each run of equally styled cells in `row`."""
        cells = self.cells[row]
        style_bits, text = cells >> STYLE_SHIFT, decode_characters(cells)
        for column in np.flatnonzero(cells[1:] == BLANK).tolist():  # spaces do not split a run
            if style_bits[column] in STYLES and not STYLES[int(style_bits[column])].is_visible_on_spaces:
                style_bits[column + 1] = style_bits[column]
        starts = [0, *(np.flatnonzero(style_bits[1:] != style_bits[:-1]) + 1).tolist(), len(cells)]
        for start, end in pairwise(starts):
            background, style = divmod(int(style_bits[start]), 1 << (BACKGROUND_SHIFT - STYLE_SHIFT))
            yield text[start:end].replace(chr(CONTINUATION), ""), style, background

    def to_text(self) -> str:
        return "\n".join(decode_characters(row).replace(chr(CONTINUATION), "").rstrip() for row in self.cells)


def decode_characters(cells: Cells) -> str:
    return (cells & CHARACTER_MASK).astype("<u4").tobytes().decode("utf-32-le")


@lru_cache(maxsize=256)
def _wrap_spans(line: tuple[Span, ...], width: int, glyphs: GlyphSet) -> list[Line]:
    rows: list[list[Span]] = [[]]
    used_width = 0
    for text, style in line:
        for word in re.findall(r" +|[^ ]+", text):
            for fragment in [word] if cell_len(glyphs.transliterate(word)) <= width else word:
                fragment_width = cell_len(glyphs.transliterate(fragment))
                if used_width + fragment_width > width:
                    rows.append([])
                    used_width = 0
                    if fragment.isspace():
                        continue
                row = rows[-1]
                row.append((row.pop()[0] + fragment if row and row[-1][1] == style else fragment, style))
                used_width += fragment_width
    return [row for row in rows if row]
