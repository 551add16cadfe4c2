"""A validating reader for one TOML table. Each error names the table's location and the key."""

import math
import reprlib
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

from gdtui.errors import UserError, sanitize_text
from gdtui.lessons.templates import ParsedText, parse_template

type TomlTable = dict[str, Any]


def normalize_text(text: str) -> str:
    """Collapse the whitespace in `text`, and replace its control characters."""
    return sanitize_text(" ".join(text.split()))


class TomlTableReader:
    """`location` prefixes each error message, as in "page 2, goal, "."""

    def __init__(self, table: object, location: str, allowed_keys: Collection[str]) -> None:
        self.location, key_list = location, ", ".join(allowed_keys)
        if not isinstance(table, dict):
            raise UserError(f"{location.rstrip(', ')}: must be a table in braces, with keys among {key_list}")
        self.table: TomlTable = table
        for key in table:
            if key not in allowed_keys:
                self.raise_error(key, f"unknown key; use {key_list}")

    def raise_error(self, key: str, message: str) -> NoReturn:
        raise UserError(f"{self.location}key '{sanitize_text(key, 40)}': {message}")

    def raise_value_error(self, key: str, expected: str) -> NoReturn:
        """Report that `key` is missing, or that its value is not `expected`."""
        if key not in self.table:
            self.raise_error(key, f"is missing; it must be {expected}")
        self.raise_error(key, f"must be {expected}, not {sanitize_text(reprlib.repr(self.table[key]), 40)}")

    def read_text(self, key: str, max_length: int) -> str:
        value = self.table.get(key)
        if not isinstance(value, str) or not value.strip():
            self.raise_value_error(key, "non-empty text in quotes")
        text = normalize_text(value)
        if len(text) > max_length:
            self.raise_error(key, f"has {len(text):,} characters; the maximum is {max_length}")
        return text

    def read_template(self, key: str, max_length: int, is_optional: bool = False) -> str:
        """Return the text at `key` as a `str.format` template; an optional one defaults to empty."""
        if is_optional and key not in self.table:
            return ""
        text = self.read_text(key, max_length)
        if isinstance(value := self.table[key], ParsedText):
            return value.template
        try:
            return parse_template(text)
        except UserError as error:
            self.raise_error(key, str(error))

    def read_bool(self, key: str) -> bool:
        value = self.table.get(key, False)
        if not isinstance(value, bool):
            self.raise_value_error(key, "true or false")
        return value

    def read_int(self, key: str, default: int, minimum: int, maximum: int) -> int:
        value = self.table.get(key, default)
        if type(value) is not int or not minimum <= value <= maximum:
            self.raise_value_error(key, f"an integer from {minimum} to {maximum:,}")
        return value

    def read_float(self, key: str, default: float) -> float:
        """Accept an infinity, and refuse NaN or an integer that overflows a float."""
        value = self.table.get(key, default)
        if type(value) not in (int, float) or not (abs(value) <= 1e308 or abs(value) == math.inf):
            self.raise_value_error(key, "a number")
        return float(value)

    def read_keywords(self, key: str, allowed_keywords: Collection[str]) -> tuple[str, ...]:
        """Return the keyword or list of keywords at `key`, matched case-insensitively and without duplicates."""
        value = self.table.get(key, [])
        lowercase_items = [str(item).lower() for item in (value if isinstance(value, list) else [value])]
        keywords_by_lowercase = {keyword.lower(): keyword for keyword in allowed_keywords}
        if not all(item in keywords_by_lowercase for item in lowercase_items):
            self.raise_value_error(key, f"among {', '.join(allowed_keywords)}")
        return tuple(dict.fromkeys(keywords_by_lowercase[item] for item in lowercase_items))

    def read_keyword(self, key: str, allowed_keywords: Collection[str]) -> str:
        keywords = self.read_keywords(key, allowed_keywords)
        if len(keywords) != 1:
            self.raise_value_error(key, f"one of {', '.join(allowed_keywords)}")
        return keywords[0]

    def read_table(self, key: str, allowed_keys: Collection[str]) -> TomlTableReader:
        """Return a reader for the table at `key`, which defaults to empty."""
        return TomlTableReader(self.table.get(key, {}), f"{self.location}{key}, ", allowed_keys)

    def read_tables(
        self, key: str, allowed_keys: Collection[str], min_count: int, max_count: int
    ) -> Iterator[TomlTableReader]:
        """Yield a reader for each table of the array at `key`."""
        tables = self.table.get(key)
        if not isinstance(tables, list) or not min_count <= len(tables) <= max_count:
            self.raise_error(key, f"needs from {min_count} to {max_count} tables, each headed with double brackets")
        for number, table in enumerate(tables, 1):
            yield TomlTableReader(table, f"{self.location}{key} {number}, ", allowed_keys)
