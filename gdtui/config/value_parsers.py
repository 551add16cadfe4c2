"""Parsers for the text of flags and input fields. Each raises UserError for invalid input."""

import math
import re
import unicodedata
from collections.abc import Collection
from itertools import pairwise

from gdtui.data.options import MAX_LINES
from gdtui.diagnosis.round_rates import MAX_RATE, MIN_RATE
from gdtui.engine.optimizers import OPTIMIZERS
from gdtui.engine.vectors import Parameters
from gdtui.errors import UserError, sanitize_text
from gdtui.models.network.architecture import INIT_NAMES, MAX_HIDDEN_LAYERS, MAX_PARAMETERS, Init
from gdtui.number_grammar import build_number_pattern

NUMBER_PATTERN = re.compile(f"[-+]?{build_number_pattern(decimal_marks='.,')}", re.IGNORECASE | re.ASCII)
GROUPED_DIGITS_PATTERN = re.compile(r"[1-9]\d{0,2}([,. '_])\d{3}(\1\d{3})*", re.ASCII)
# Splitting these at the comma gives an item with a leading zero, which no list has: 1,05 and 1,000.
LEADING_ZERO_PATTERN = re.compile(r"(?<![\w.])\d+,0\d", re.ASCII)
SEPARATOR_PATTERN = re.compile(r"\s*[,;]\s*|\s+")
UNICODE_FRACTIONS = {"½": "1/2", "⅓": "1/3", "¼": "1/4", "¾": "3/4"}
MAX_NUMBER_LENGTH = 400


def _normalize_text(text: str, max_length: int = MAX_NUMBER_LENGTH) -> str:
    if len(text) > max_length:
        raise UserError(f"{quote_input(text)} is too long for a number")
    # Superscripts are not normalized: 10² must not become 102.
    characters = (c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in text)
    return re.sub("^- +", "-", re.sub("[−–]", "-", "".join(characters)).strip())


def quote_input(text: str) -> str:
    return f"'{sanitize_text(text.strip(), 24)}'"


def create_ambiguity_error(text: str, *interpretations: tuple[str, str]) -> UserError:
    """Each of `interpretations` is a meaning of `text`, and the input that has only that meaning."""
    alternatives = (f"{meaning} (type {spelling})" for meaning, spelling in interpretations)
    return UserError(f"{quote_input(text)} is ambiguous: it could be {sanitize_text(' or '.join(alternatives), 400)}")


def parse_float(text: str) -> float:
    """Parse a finite number with a decimal point or a decimal comma, or a fraction such as 1/2."""
    normalized, quoted = _normalize_text(text), quote_input(text)
    numerator, _, denominator = (part.strip() for part in UNICODE_FRACTIONS.get(normalized, normalized).partition("/"))
    if NUMBER_PATTERN.fullmatch(numerator) and NUMBER_PATTERN.fullmatch(denominator):
        if not parse_float(denominator):
            raise UserError(f"{quoted} divides by 0")
        value = parse_float(numerator) / parse_float(denominator)
    elif normalized.endswith("%") and NUMBER_PATTERN.fullmatch(normalized[:-1].strip()):
        percentage = parse_float(normalized[:-1])
        raise UserError(f"{quoted} could be {percentage:.15g} or {percentage / 100:.15g}: type one")
    elif not NUMBER_PATTERN.fullmatch(normalized):
        raise UserError(f"{quoted} is not a number: write it like 0.01 or 1e-2" if normalized else "type a number")
    elif "," in normalized and GROUPED_DIGITS_PATTERN.fullmatch(normalized.lstrip("+-")):
        raise UserError(f"{quoted} could be {normalized.replace(',', '')} or {normalized.replace(',', '.')}: type one")
    else:
        value = float(normalized.replace(",", "."))
    if not math.isfinite(value):
        raise UserError(f"{quoted} is too large")
    return value


def parse_single_item(text: str) -> float:
    """Parse a comma-separated list that must have one number, where 0,2 is either a decimal or two items."""
    value, normalized = parse_float(text), _normalize_text(text)
    if _is_decimal_or_pair(normalized):
        first, second = normalized.split(",")
        decimal = normalized.replace(",", ".")
        raise create_ambiguity_error(
            text, (f"the number {decimal}", decimal), (f"the two values {first} and {second}", "one at a time")
        )
    return value


def _is_decimal_or_pair(normalized: str) -> bool:
    has_inner_comma = re.search(r"\d,\d", normalized) and not LEADING_ZERO_PATTERN.search(normalized)
    return bool(has_inner_comma and NUMBER_PATTERN.fullmatch(normalized))


def validate_separators(text: str) -> None:
    """Refuse a list in which an item with a leading zero may be the rest of a number, as in 1,000 or 0,05."""
    joined = re.sub(r"(?<![\w.])([1-9]\d{0,2})[, ](0\d\d)(?!\d)", r"\1\2", text)
    joined = LEADING_ZERO_PATTERN.sub(lambda match: match[0].replace(",", "."), joined)
    if joined != text:
        raise _create_split_error(text, SEPARATOR_PATTERN.split(joined))


def split_items(text: str, max_length: int) -> list[str]:
    """Split a list of numbers at commas, semicolons and spaces, unless a separator may be inside a number."""
    normalized = re.sub(r"\s*/\s*", "/", _normalize_text(text, max_length)).strip("()[] ")
    items = SEPARATOR_PATTERN.split(normalized)
    groups = re.split(r"\s*(?:;|,\s)\s*|\s+", normalized)  # only a comma with no space after it can be a decimal mark
    if 1 < len(groups) < len(items) and all(map(NUMBER_PATTERN.fullmatch, groups)):
        raise _create_split_error(normalized, [group.replace(",", ".") for group in groups])
    validate_separators(normalized)
    return items


def _create_split_error(text: str, joined_items: list[str]) -> UserError:
    separate_items = [re.sub(r"^0+(?=\d)", "", item) for item in SEPARATOR_PATTERN.split(text)]
    return create_ambiguity_error(text, _describe_items(joined_items), _describe_items(separate_items))


def _describe_items(items: list[str]) -> tuple[str, str]:
    return "one value" if len(items) == 1 else f"{len(items)} values", ",".join(items)


def parse_bounded_float(text: str, description: str, minimum: float, maximum: float) -> float:
    value = parse_float(text)
    if not minimum <= value <= maximum:
        raise UserError(f"{description} must be from {minimum:,g} to {maximum:,.7g}, not {quote_input(text)}")
    return value


def parse_int(text: str, description: str, minimum: int, maximum: int) -> int:
    """Parse a count. Thousands may be grouped with any separator, since a count has no decimals."""
    normalized = _normalize_text(text)
    value = parse_float(re.sub(r"\D", "", normalized) if GROUPED_DIGITS_PATTERN.fullmatch(normalized) else normalized)
    if not value.is_integer() or not minimum <= value <= maximum:
        raise UserError(
            f"{description} must be a whole number from {minimum:,} to {maximum:,}, not {quote_input(text)}"
        )
    return int(value)


def parse_batch_size(text: str) -> int | None:
    """Parse a row count, or `all`, which gives None."""
    return None if text.strip().lower() == "all" else parse_int(text, "the batch size", 1, 1_000_000_000)


def parse_fraction(text: str) -> float:
    """Parse a number or a percentage in [0, 1)."""
    stripped = text.strip()
    value = parse_float(stripped.removesuffix("%")) / (100 if stripped.endswith("%") else 1)
    if not 0 <= value < 1:
        raise UserError(f"the fraction must be at least 0 and below 1, such as 0.2 or 20%, not {quote_input(text)}")
    return value


def parse_beta(text: str) -> float:
    value = parse_float(text)
    if not 0 <= value < 1:
        raise UserError(f"beta must be at least 0 and below 1, not {quote_input(text)}")
    return value


def parse_choice(text: str, choices: Collection[str]) -> str:
    if (choice := text.strip().lower()) not in choices:
        raise UserError(f"{quote_input(text)} is not one of {', '.join(choices)}")
    return choice


def parse_optimizers(text: str) -> tuple[str, ...]:
    """Parse a comma list. `sgd` means `gd`, as PyTorch and Keras use that name for any batch size."""
    return tuple(parse_choice("gd" if name.strip().lower() == "sgd" else name, OPTIMIZERS) for name in text.split(","))


def parse_hidden_sizes(text: str) -> tuple[int, ...]:
    """Parse the units of each hidden layer. `none` or 0 is a model with no hidden layer."""
    normalized = _normalize_text(text).lower().strip("[]() ")
    if normalized in ("", "0", "none"):
        return ()
    items = re.split(r"\s*[,;]\s*|\s+|(?<=\d)-", normalized.rstrip(","))
    if len(items) > MAX_HIDDEN_LAYERS:
        raise UserError(f"a network has at most {MAX_HIDDEN_LAYERS} hidden layers, not {len(items):,}")
    sizes = tuple(parse_int(item, "a layer's units", 1, MAX_PARAMETERS) for item in items)
    min_count = sum((input_count + 1) * unit_count for input_count, unit_count in pairwise((1, *sizes, 1)))
    if min_count > MAX_PARAMETERS:  # on any data, so no file need be read
        raise UserError(f"these layers have at least {min_count:,} parameters; the maximum is {MAX_PARAMETERS:,}")
    return sizes


def parse_init(text: str) -> Init:
    name = text.strip().lower()
    if name[:1].isalpha():
        if name not in INIT_NAMES:
            raise UserError(f"{quote_input(text)} is not one of {', '.join(INIT_NAMES)}, or a number")
        return name
    return parse_bounded_float(text, "the standard deviation", 0, 1_000_000)


def parse_header_line(text: str) -> str:
    if _normalize_text(text).lower() == "none":
        return "none"
    return str(parse_int(text, "the line, unless it is none,", 1, MAX_LINES))


def parse_line_range(text: str) -> str:
    """Return the range as `8-20`, or as `8-` for all lines from the eighth."""
    bounds = re.split(r"-|:|\.\.", _normalize_text(text))
    if len(bounds) != 2:
        raise UserError(f"{quote_input(text)} is not a range of lines: write it like 8-20, or 8- to go to the end")
    first_line = parse_int(bounds[0], "the first line", 1, MAX_LINES)
    last_line = parse_int(bounds[1], "the last line", first_line, MAX_LINES) if bounds[1].strip() else ""
    return f"{first_line}-{last_line}"


def parse_learning_rate(text: str) -> float:
    has_nonzero_digit = re.match(r"[0.,]*[1-9]", _normalize_text(text))  # 1e-999 is positive, and only underflows
    if parse_float(text) <= 0 and not has_nonzero_digit:
        raise UserError(f"the rate must be above 0, not {quote_input(text)}")
    return parse_bounded_float(text, "the rate", MIN_RATE, MAX_RATE)


def parse_learning_rates(text: str) -> tuple[float, ...]:
    """Parse a comma list. A lone 0,01 or 1,05 is one decimal, since 0 and 05 are not learning rates."""
    normalized = _normalize_text(text)
    items = [item.strip() for item in normalized.split(",")]
    has_leading_zero = LEADING_ZERO_PATTERN.search(normalized)
    if len(items) == 2 and (has_leading_zero or not items[0].strip("0")):
        return (parse_learning_rate(text),)
    if has_leading_zero or "0" in items[:-1]:
        raise UserError(f"in a list of rates a comma separates: write {quote_input(text)} with decimal points")
    return tuple(map(parse_learning_rate, items))


def parse_parameters(
    text: str, names: tuple[str, ...], defaults: Parameters | None = None, min_count: int = 1
) -> Parameters:
    """Parse a value for each of `names`. Values omitted at the end come from `defaults`, or are 0."""
    if len(names) == 1 and _is_decimal_or_pair(_normalize_text(text)):
        return (parse_single_item(text),)
    values = [parse_float(item) for item in split_items(text, MAX_NUMBER_LENGTH * len(names))]
    if not min_count <= len(values) <= len(names):
        expected = " and ".join(names) if len(names) < 3 else f"{names[0]} to {names[-2]} and {names[-1]}"
        expected = f"the {len(names):,} parameters {expected}" if min_count == len(names) > 2 else expected
        raise UserError(f"{quote_input(text)} has {len(values)} values, for {expected} (a comma always separates)")
    return (*values, *(defaults or (0.0,) * len(names))[len(values) :])
