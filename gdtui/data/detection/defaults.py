"""Detects identifier columns, the columns that `--x all` omits, and the candidates for the default x and y."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence

from gdtui.data.cells.parsers import DateParser
from gdtui.data.dataset import CATEGORICAL, MAX_LABEL_COUNT
from gdtui.data.detection.layout import Layout
from gdtui.data.detection.profile import ColumnProfile
from gdtui.errors import sanitize_text

_ENTITY_PATTERN = (
    "row|s|sl|sr|serial|order|invoice|user|customer|student|patient|product|item|record|case|sample|subject|roll"
)
_IDENTIFIER_NAME_PATTERN = re.compile(
    rf"(?:.* )?(?:id|ids|idx|uid|no|nr|zip|code|#)|id .*|(?:{_ENTITY_PATTERN}) ?(?:id|no|num|number|names?|index)"
    r"|index|row|obs|unnamed 0(?: 1)?|1"
)
_SUFFIXED_LABEL_PATTERN = re.compile(r"\d+(?:[A-JLN-Z]|st|nd|rd|th)")  # 1A or 2nd; but 1K and 1M are quantities


def is_identifier(layout: Layout, index: int, examples: Sequence[str]) -> bool:
    """Return True if column `index` has only integer `examples`, and a name such as `User ID` or, if first, none."""
    cells = [cell.removesuffix(".0") for cell in map(str.strip, examples) if cell.strip(".")]
    integers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 30]
    if not integers or len(integers) < sum(map(layout.schema.parsers[index].accepts_cell, cells)):
        return False
    is_consecutive = len(integers) > 2 and integers[:10] == list(range(integers[0], integers[0] + len(integers[:10])))
    if layout.header_line is None:
        return index == 0 and is_consecutive and integers[0] < 2 and len(layout.schema.parsers) > 2
    name = layout.names[index].strip()
    if not name:
        return index == 0 and not all(1900 <= integer <= 2100 for integer in integers)  # years are data
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    return bool(_IDENTIFIER_NAME_PATTERN.fullmatch(words) and name != "1") or (words.endswith("id") and is_consecutive)


def find_exclusion_reason(profile: ColumnProfile, is_usable: bool) -> str | None:
    """Return why `--x all` omits the column of `profile`, or None if it has only numbers or only booleans."""
    if profile.is_empty:
        return "empty"
    if profile.parser is None and not profile.is_boolean:
        if profile.category_count < 2:
            return "constant text"
        return CATEGORICAL if profile.category_count <= MAX_LABEL_COUNT else f"text with over {MAX_LABEL_COUNT} values"
    if isinstance(profile.parser, DateParser):
        return "dates"
    if profile.parser and not is_usable:
        return "identifier"
    if profile.parser and (example := profile.first_text_example):
        return f'text on line {example.line}: "{sanitize_text(example.cell, 20)}"'
    if _has_label_suffix(profile):
        return f'labels such as "{sanitize_text(profile.value_examples[0], 20)}"'
    return "mostly empty" if profile.is_mostly_empty else None


def _has_label_suffix(profile: ColumnProfile) -> bool:
    return any(map(_SUFFIXED_LABEL_PATTERN.fullmatch, profile.value_examples[:1]))


def select_default_indices(
    layout: Layout, profiles: Sequence[ColumnProfile], usable_indices: tuple[int, ...]
) -> list[int]:
    """Return the preferred `usable_indices`. The first is the default x, and the last is the default y."""
    rows = list(layout.sampled_rows.values())
    # Empty unnamed columns divide the table into blocks. All but the block with the most cells are side notes.
    spacer_indices = [index for index, name in enumerate(layout.names) if not name and profiles[index].is_empty]
    block_sizes = Counter(
        bisect(spacer_indices, index) for index in usable_indices for row in rows if row[index].strip()
    )
    main_block = max(block_sizes, key=block_sizes.__getitem__, default=0)
    predicates: list[Callable[[int], object]] = [
        lambda index: not _has_label_suffix(profiles[index]),
        lambda index: bisect(spacer_indices, index) == main_block,
        lambda index: layout.names[index].strip(),
        lambda index: not profiles[index].is_mostly_empty,
        lambda index: len(rows) < 3 or profiles[index].distinct_value_count > 1 or index == usable_indices[-1],
    ]
    indices = list(usable_indices)
    for is_preferred in predicates:
        if len(preferred_indices := list(filter(is_preferred, indices))) > 1:
            indices = preferred_indices
    indices_by_name = {layout.names[index].strip().lower(): index for index in indices}
    has_y_before_x = "x" in indices_by_name and indices_by_name.get("y") == indices[0]
    return [indices_by_name["x"], indices_by_name["y"]] if has_y_before_x else indices
