"""The names, symbols and colors of a classifier's classes, their key, and their points and shading."""

from collections.abc import Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from gdtui.engine.vectors import Array, Indices
from gdtui.errors import sanitize_text
from gdtui.plots.description import Markers
from gdtui.plots.terminal.cell_buffer import Line, Span
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.shading import CLASS_LEVEL_COUNT, CLASS_STYLES
from gdtui.plots.terminal.styles import StyleId

SHAPES, HOLDOUT_SHAPES = "•+■", "○×□"
KEY_NAME_LENGTHS = (12, 8, 5)  # tried in turn, until the key fits
MARGIN_EDGES = (0.3, 0.7)  # between the levels of shading, in the probability gap of the two likeliest classes
PLOT_ROWS_PER_KEY_ROW = 4
MAX_UNABRIDGED_CLASSES, ABRIDGED_NAME_LENGTH = 8, 7  # so that the legend of an exported figure fits
TITLE_WIDTH = 24  # cells for the corners, the pane's name and "100.0% right"


class ClassKey(NamedTuple):
    """For each class, its name, the symbol of its training rows, and the symbol of its held-out rows."""

    names: tuple[str, ...]
    symbols: str
    holdout_symbols: str  # empty if no rows are held out

    def create_markers(self, index: int, x: Array, y: Array, is_held_out: bool = False) -> Markers:
        max_length = None if len(self.names) <= MAX_UNABRIDGED_CLASSES else ABRIDGED_NAME_LENGTH
        symbol, label = self.symbols[index], sanitize_text(self.names[index], max_length)
        if is_held_out:  # one legend entry shows the convention, if there are many classes
            is_labelled = index == 0 or len(self.names) <= len(SHAPES)
            symbol, label = self.holdout_symbols[index], f"{label}, held out" if is_labelled else ""
        return Markers(x.tolist(), y.tolist(), symbol, get_class_style(index), label=label, is_class_symbol=True)


@lru_cache(maxsize=4)
def create_class_key(names: tuple[str, ...], has_holdout: bool) -> ClassKey:
    """Use shapes for a few classes. Otherwise use initials if they differ, and capitals for held-out rows."""
    names = tuple(sanitize_text(name, 40) for name in names)
    if len(names) <= len(SHAPES):
        return ClassKey(names, SHAPES[: len(names)], HOLDOUT_SHAPES[: len(names)] if has_holdout else "")
    initials = "".join(name[:1].lower() for name in names)
    are_usable = initials.isascii() and (initials.isalpha() if has_holdout else initials.isalnum())
    symbols = initials if are_usable and len(set(initials)) == len(names) else ascii_lowercase[: len(names)]
    return ClassKey(names, symbols, symbols.upper() if has_holdout else "")


def get_class_style(index: int) -> StyleId:
    return CLASS_STYLES[index % len(CLASS_STYLES)]


@lru_cache(maxsize=4)
def layout_key(
    key: ClassKey, extra_entries: tuple[Span, ...], width: int, height: int, has_long_title: bool
) -> tuple[list[Line], list[Line]]:
    """Return the figure's (legends, captions): the key is in the top border if it fits beside the accuracy."""
    rows = _format_key_rows(key, extra_entries, width, height)
    fits_in_title = len(rows) == 1 and sum(cell_len(text) for text, _ in rows[0]) + TITLE_WIDTH <= width
    return (rows, []) if fits_in_title and not has_long_title else ([], rows)


def _format_key_rows(key: ClassKey, extra_entries: tuple[Span, ...], width: int, height: int) -> list[Line]:
    """Wrap the key into the caption rows of a pane of this size. The last entry counts any that do not fit."""
    max_row_count = max(1, (height - 2) // PLOT_ROWS_PER_KEY_ROW)
    if key.holdout_symbols:
        sample = "capitals:" if key.holdout_symbols.isalpha() else key.holdout_symbols
        extra_entries = (f"{sample} held out", StyleId.PLAIN), *extra_entries
    for name_length in KEY_NAME_LENGTHS:
        entries: list[Span] = [
            (symbol if symbol == name else f"{symbol} {sanitize_text(name, name_length)}", get_class_style(index))
            for index, (symbol, name) in enumerate(zip(key.symbols, key.names, strict=True))
        ]
        entries += extra_entries
        if len(rows := _wrap_entries(entries, width - 2)) <= max_row_count:
            return rows
    for count in reversed(range(len(entries))):
        rows = _wrap_entries([*entries[:count], (f"{len(entries) - count} more", StyleId.MUTED)], width - 2)
        if len(rows) <= max_row_count:
            break
    return rows


def _wrap_entries(entries: Sequence[Span], width: int) -> list[Line]:
    rows: list[list[Span]] = []
    used_width = width
    for text, style in entries:
        used_width += 2 + cell_len(text)
        if used_width > width:
            rows.append([(text, style)])
            used_width = cell_len(text)
        else:
            rows[-1].append((f"  {text}", style))
    return list(rows)


def select_cell_representatives(area: PlotArea, x: Array, y: Array, classes: Indices) -> Indices:
    """Return the index of one point in each occupied cell of `area`, from that cell's most frequent class."""
    dot_x, dot_y = area.to_dots(x, y)
    cell_ids = (dot_y // 4 * area.width + dot_x // 2).astype(np.intp)
    _, indices, counts = np.unique(cell_ids * (classes.max() + 1) + classes, return_index=True, return_counts=True)
    indices = indices[np.argsort(-counts, kind="stable")]
    return np.asarray(indices[np.unique(cell_ids[indices], return_index=True)[1]])


def to_class_scores(outputs: Array, output_count: int) -> Array:
    """Return a logit for each class, on the first axis. A single output is that of class 1, against 0."""
    return outputs if output_count > 1 else np.stack((np.zeros_like(outputs), outputs))


@np.errstate(all="ignore")
def compute_class_shading(scores: Array) -> Array:
    """Return the values of Ramp.CLASSES for `scores`: the likeliest class, and its lead. A tie has no color."""
    if len(scores) == 2:
        differences = scores[1] - scores[0]
        classes, margins = (differences > 0).astype(np.intp), np.tanh(np.abs(differences) / 2)
    else:
        classes, weights = scores.argmax(axis=0), np.exp(scores - scores.max(axis=0))
        totals = weights.sum(axis=0)
        np.put_along_axis(weights, classes[None], 0, axis=0)
        margins = (1 - weights.max(axis=0)) / totals
    return encode_class_shading(np.where(margins > 0, classes, np.nan), np.searchsorted(MARGIN_EDGES, margins))


def encode_class_shading(classes: Array, levels: Indices) -> Array:
    """Return the values of Ramp.CLASSES for the indices `classes`, which are NaN for no color."""
    hues = classes - len(CLASS_STYLES) * np.floor(classes / len(CLASS_STYLES))
    return np.array([hues / (len(CLASS_STYLES) - 1), levels / (CLASS_LEVEL_COUNT - 1)])
