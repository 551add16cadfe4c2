"""The character sets that terminals support. Each maps braille dot patterns to its own characters."""

import codecs
import locale
import os
import sys
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

DOT_ROW_MASKS = (0x09, 0x12, 0x24, 0xC0)  # the bits of a braille character, top row first
LEFT_MASK, RIGHT_MASK, TOP_MASK, BOTTOM_MASK = 0x47, 0xB8, 0x1B, 0xE4


QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"  # by bit: upper left, upper right, lower left, lower right


class LineStyle(Enum):
    FINE = auto()
    FAINT = auto()
    HEAVY = auto()
    POINTS = auto()
    DASHED = auto()


def _to_braille(dots: int) -> str:
    return chr(0x2800 + dots)


def _to_sparse_braille(dots: int) -> str:
    return _to_braille(dots & -dots)


def _to_thick_braille(dots: int) -> str:
    """Add the dot below each of `dots`, or the dot above for the bottom row."""
    below = (dots & 0x1B) << 1 | (dots & 0x04) << 4 | (dots & 0x20) << 2
    return _to_braille(dots | below | (dots & 0x40) >> 4 | (dots & 0x80) >> 2)


def _to_quadrant(dots: int) -> str:
    corners = (TOP_MASK & LEFT_MASK, TOP_MASK & RIGHT_MASK, BOTTOM_MASK & LEFT_MASK, BOTTOM_MASK & RIGHT_MASK)
    return QUADRANTS[sum(1 << bit for bit, corner in enumerate(corners) if dots & corner)]


def _to_ascii_line(dots: int) -> str:
    rows = [row for row, bits in enumerate(DOT_ROW_MASKS) if dots & bits]
    if len(rows) > 2 and dots & LEFT_MASK and dots & RIGHT_MASK:
        return "/" if dots & DOT_ROW_MASKS[rows[0]] & RIGHT_MASK else "\\"
    return "|" if len(rows) > 2 else "'--_"[round(sum(rows) / len(rows))] if rows else " "


def _to_ascii_point(dots: int) -> str:
    if dots.bit_count() > 4:
        return "#"
    return "*" if dots & TOP_MASK else "." if dots == dots & DOT_ROW_MASKS[-1] else "o"


_CONSOLE_SUBSTITUTIONS = dict(zip("╭╮╰╯●○◆□┊╌α↗↖↙↘", "┌┐└┘♦o■·│-a/\\/\\", strict=True)) | {"√": "sqrt "}
_COMMON_SUBSTITUTIONS = {"δ": "d", "−": "-", "×": "*", "…": "..."}
_ASCII_SUBSTITUTIONS = dict(zip("╭╮╰╯─│┊╌●○◆•·■□▲▼▶◀↗↖↙↘÷", "++++-|:-@O#o.#.^v></\\/\\/", strict=True))
_ASCII_SUBSTITUTIONS |= {"→": "->", "←": "<-", "↑": "up", "↓": "down", "²": "^2", "√": "sqrt ", "α": "alpha"}


@dataclass(frozen=True, eq=False)
class GlyphSet:
    """An encoder from dot pattern to character for each `LineStyle`, and substitutions for unsupported text."""

    name: str
    encode_fine: Callable[[int], str]
    encode_faint: Callable[[int], str]
    encode_heavy: Callable[[int], str]
    encode_points: Callable[[int], str]
    substitutions: dict[str, str] = field(default_factory=dict)
    narrow: bool = False  # avoid ambiguous-width characters, for terminals that draw them two cells wide

    @property
    def has_blocks(self) -> bool:
        return not self.substitutions

    @cached_property
    def code_point_tables(self) -> dict[LineStyle, NDArray[np.uint32]]:
        """For each line style, the code point of each of the 256 dot patterns."""
        encoders = {
            LineStyle.FINE: self.encode_fine,
            LineStyle.FAINT: self.encode_faint,
            LineStyle.HEAVY: self.encode_heavy,
            LineStyle.POINTS: self.encode_points,
            LineStyle.DASHED: self._encode_dashed,
        }
        return {
            line_style: np.array([ord(encode(dots)) for dots in range(256)], np.uint32)
            for line_style, encode in encoders.items()
        }

    def _encode_dashed(self, dots: int) -> str:
        """Encode `dots` so that a dashed line differs from a fine line and from points, in color or in shape."""
        has_braille_with_color = self.encode_heavy is _to_thick_braille
        return _to_braille(dots) if has_braille_with_color else "~"

    @cached_property
    def _translation_table(self) -> dict[int, str]:
        return {ord(character): substitute for character, substitute in self.substitutions.items()}

    def transliterate(self, text: str) -> str:
        text = text.translate(self._translation_table)
        if text.isascii() or not (self.narrow or self.name == "ascii"):
            return text
        return "".join(
            char if self.narrow and unicodedata.east_asian_width(char) != "A" else _to_ascii(char) for char in text
        )


def _to_ascii(character: str) -> str:
    base_characters = (part for part in unicodedata.normalize("NFKD", character) if not unicodedata.combining(part))
    return "".join(base_characters).encode("ascii", "replace").decode()


BRAILLE = GlyphSet("braille", _to_braille, _to_sparse_braille, _to_thick_braille, _to_braille)
# Without color, the tangent needs a distinct shape.
MONOCHROME = GlyphSet("braille", _to_braille, _to_sparse_braille, _to_quadrant, _to_braille)
BLOCKS = GlyphSet("blocks", _to_quadrant, lambda _: "•", _to_quadrant, _to_quadrant)
# Only the characters that all Linux console fonts have.
CONSOLE = GlyphSet(
    "blocks",
    _to_ascii_line,
    lambda _: "·",
    lambda _: "■",
    lambda _: "•",
    _COMMON_SUBSTITUTIONS | _CONSOLE_SUBSTITUTIONS,
)
ASCII = GlyphSet(
    "ascii", _to_ascii_line, lambda _: ".", lambda _: "#", _to_ascii_point, _COMMON_SUBSTITUTIONS | _ASCII_SUBSTITUTIONS
)


def choose_glyph_set(name: str, use_color: bool = True, narrow: bool = False) -> GlyphSet:
    braille = BRAILLE if use_color and "NO_COLOR" not in os.environ else MONOCHROME
    is_linux_console = os.environ.get("TERM", "").startswith("linux")
    if name == "auto":
        name = "ascii" if not _is_utf8_locale() else "blocks" if is_linux_console else "braille"
    if narrow and name != "ascii":  # braille is never wide, but most blocks are ambiguous
        base_set = BRAILLE if name == "braille" else replace(ASCII, name=name)
        return replace(base_set, substitutions=ASCII.substitutions, narrow=True)
    return {"braille": braille, "blocks": CONSOLE if is_linux_console else BLOCKS, "ascii": ASCII}[name]


def get_next_glyph_set(glyphs: GlyphSet, narrow: bool) -> GlyphSet:
    return choose_glyph_set({"braille": "blocks", "blocks": "ascii", "ascii": "braille"}[glyphs.name], narrow=narrow)


def _is_utf8_locale() -> bool:
    """Return True if stdout and the locale both use UTF-8.

    Python writes UTF-8 in any locale, so stdout alone is no evidence. A locale that is not installed reports ASCII.
    """
    is_coerced = os.environ.get("LC_CTYPE") in ("C.UTF-8", "UTF-8")  # Python coerces the C locale to these
    names = ("LC_ALL", "LANG") if is_coerced else ("LC_ALL", "LC_CTYPE", "LANG")
    locale_name = next((os.environ[name] for name in names if os.environ.get(name)), "")
    encodings = [getattr(sys.__stdout__, "encoding", "utf-8"), *locale_name.split(".")[1:]]
    if sys.platform != "win32" and codecs.lookup(locale.getencoding()).name != "ascii":
        encodings.append(locale.getencoding())
    return locale_name not in ("C", "POSIX") and all("utf8" in name.lower().replace("-", "") for name in encodings)
