"""Looks up and formats the names of columns and worksheets."""

import unicodedata
from collections.abc import Sequence

from gdtui.errors import sanitize_text

MAX_NAME_LENGTH = 60


def find_name_indices(names: Sequence[str], query: str) -> list[int]:
    """Return the indices in `names` that match `query`: exactly, ignoring case and spacing, or as a 1-based number."""
    for normalize in (str.strip, _normalize_name, lambda name: _normalize_name(format_name(name))):
        if indices := [index for index, name in enumerate(names) if normalize(name) == normalize(query)]:
            return indices
    number = query.strip()
    is_in_range = number.isdecimal() and len(number) < 20 and 1 <= int(number) <= len(names)
    return [int(number) - 1] if is_in_range else []


def format_name(name: str) -> str:
    """Return `name` as one printable line of at max_count MAX_NAME_LENGTH characters."""
    return sanitize_text(" ".join(name.split()), MAX_NAME_LENGTH)


def format_names(names: Sequence[str], max_count: int = 30) -> str:
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(f'"{format_name(name)}"' for name in names[:max_count]) + suffix


def _normalize_name(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
