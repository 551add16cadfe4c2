"""Parses formatted numbers such as `1,234.5` and `1.234,5`, with a currency sign, a percent sign or a unit."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from gdtui.number_grammar import build_exponent_pattern

MAX_NUMBER_LENGTH = 400  # enough for the largest float without an exponent
SCALE_SUFFIXES = ("%", "k", "K", "m", "M", "mn", "million", "b", "B", "bn", "billion")  # 5 kg is 5, but 5k is not

_CURRENCY_PATTERN = r"(?:[A-Z]{0,2}[$¢£¤¥₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|INR|Rs\.?)"
_UNIT_PATTERN = r"°?[^\W\d_]{1,12}[23]?(?:/[^\W\d_]{1,6}[23]?)?|°"
_FORMATTED_NUMBER_PATTERN = re.compile(
    rf"(?P<parenthesis>\()?(?P<sign>[-+]?) ?(?P<prefix>{_CURRENCY_PATTERN}?) ?(?P<inner_sign>[-+]?)"
    rf"(?P<mantissa>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>{build_exponent_pattern('eE')})?(?P<trailing_sign>-?)"
    rf" ?(?P<suffix>%|{_CURRENCY_PATTERN}|{_UNIT_PATTERN}|)(?(parenthesis)\))"
)
_ACCOUNTING_ZERO_PATTERN = re.compile(rf"^({_CURRENCY_PATTERN}) *-$")  # $ -
_ZERO_CENTS_PATTERN = re.compile(r"(?<=\d)[.,]--?(?= |$)")  # 19,-
_SUPERSCRIPT_PATTERN = re.compile(r"\d[⁰¹²³⁴-⁹₀-₉①-⑳]")  # also subscripts and circled digits
_THOUSANDS_TEMPLATE = r"[1-9]\d{0,2}(?:([%s' ])\d{3})(?:\1\d{3})*"
_INDIAN_GROUPING_PATTERN = r"[1-9]\d?(?:,\d\d)+,\d{3}"
_DECIMAL_POINT_PATTERN = re.compile(rf"(?:\d*|{_THOUSANDS_TEMPLATE % ','}|{_INDIAN_GROUPING_PATTERN})(?:\.\d*)?")
_DECIMAL_COMMA_PATTERN = re.compile(rf"(?:\d*|{_THOUSANDS_TEMPLATE % '.'})(?:,\d+)?")
_TO_ASCII_PUNCTUATION = str.maketrans("−–‐‑’", "----'", "\u200b\u200e\u200f\ufeff")


class NumericCell(str):
    """The text of a workbook cell of numeric type. It is exact, and independent of the decimal convention."""


class ParsedNumber(NamedTuple):
    """A cell's value with a decimal point and with a decimal comma. Each is None if that convention is invalid."""

    point_value: float | None
    comma_value: float | None
    mantissa: str = "0"
    unit: str = ""
    is_parenthesized: bool = False


@lru_cache(maxsize=1 << 14, typed=True)
def parse_number(cell: str) -> ParsedNumber | None:
    if isinstance(cell, NumericCell):
        return ParsedNumber(float(cell), float(cell))
    if len(cell) > MAX_NUMBER_LENGTH:
        return None
    if not cell.isascii():
        if _SUPERSCRIPT_PATTERN.search(cell):  # NFKC would turn 10² into 102
            return None
        cell = unicodedata.normalize("NFKC", cell).translate(_TO_ASCII_PUNCTUATION)
    if cell.startswith('="'):  # exports write ="10" to keep Excel from reformatting a cell
        cell = cell[1:].strip('"')
    cell = _ACCOUNTING_ZERO_PATTERN.sub(r"\g<1>0", cell.strip().strip("'*"))
    if not (match := _FORMATTED_NUMBER_PATTERN.fullmatch(_ZERO_CENTS_PATTERN.sub("", cell))):
        return None
    parenthesis, sign, prefix, inner_sign, mantissa, exponent, trailing_sign, suffix = match.groups("")
    sign += inner_sign + trailing_sign + ("-" if parenthesis else "")
    if len(sign) > 1:
        return None
    point_value = comma_value = None
    compact_mantissa = mantissa.replace(" ", "").replace("'", "")
    if _DECIMAL_POINT_PATTERN.fullmatch(mantissa):
        point_value = float(sign + compact_mantissa.replace(",", "") + exponent)
    if _DECIMAL_COMMA_PATTERN.fullmatch(mantissa):
        comma_value = float(sign + compact_mantissa.replace(".", "").replace(",", ".") + exponent)
    if point_value is None and comma_value is None:
        return None
    if point_value is not None and comma_value is not None:
        if exponent:  # a mantissa before an exponent has no thousands separators
            if "," in mantissa:
                point_value = None
            elif "." in mantissa:
                comma_value = None
        elif prefix in ("$", "£") and point_value != comma_value:
            comma_value = None
    return ParsedNumber(point_value, comma_value, mantissa, prefix + suffix, bool(parenthesis))


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY_PATTERN, unit))
