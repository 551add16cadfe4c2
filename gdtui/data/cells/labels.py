"""Normalizes, encodes and ranks the labels of a text column."""

import math
import re
import unicodedata
from collections.abc import Collection

import numpy as np

from gdtui.data.cells.parsers import Candidates, ColumnParser, FloatArray
from gdtui.data.cells.predicates import is_missing
from gdtui.data.column_names import format_name
from gdtui.data.dataset import MAX_LABEL_COUNT
from gdtui.errors import UserError

MAX_PARSED_LABEL_COUNT = 10_000  # before summary rows and annotations are excluded
_BOOLEAN_PAIRS = (
    *({"true", "false"}, {"wahr", "falsch"}, {"vrai", "faux"}, {"verdadero", "falso"}),
    *({"verdadeiro", "falso"}, {"vero", "falso"}, {"waar", "onwaar"}),
)
_POSITIVE_LABEL_PATTERN = re.compile(
    r"\+|yes|y|true|t|pos(?:iti(?:ve?|f|vo))?|pass(?:ed)?|success|on|present|accept(?:ed)?|approved|admitted"
    r"|ja|j|oui|s[iíì]|sim|tak|да|是|wahr|vrai|verdade(?:i?ro)|vero|waar|bestanden"
)
_NEGATIVE_LABEL_PATTERN = re.compile(
    r"[-–—−]|n|no|none|false|neg(?:ati(?:ve?|f|vo))?|fail(?:ed|ure)?|absent|rejected|denied|n/?a"
    r"|nein|non|nee|não|nie|нет|否|(?:not?|non|nicht)[ _-].+"
)
# The markers that never name a category. `None`, `NA` and `-` often do.
_MISSING_CATEGORY_PATTERN = re.compile(r"[?.…]*|nan|null|<na>|#.*")


def normalize_label(cell: str) -> str:
    """Normalize the case, spacing, Unicode form and trailing period of `cell`, so that `Pass.` equals `pass`."""
    label = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    return label[:-1] if label.endswith(".") and label[:-1].isalpha() else label


def is_boolean_pair(labels: Collection[str]) -> bool:
    return set(labels) in _BOOLEAN_PAIRS


def find_feature_labels(cells: Collection[str]) -> set[str]:
    """Return the normalized `cells` that are categories of a feature."""
    return {cell for cell in cells if not (is_missing(cell) and _MISSING_CATEGORY_PATTERN.fullmatch(cell))}


def find_class_labels(cells: Collection[str]) -> set[str]:
    """Return the normalized `cells` that are classes of y.

    A missing-value marker is a class beside a single other label, and `none` also beside three or more.
    """
    labels = {cell for cell in cells if not is_missing(cell)}
    markers = find_feature_labels(cells) - labels
    if len(labels) == 1 and markers:
        labels.add(min(markers, key=lambda marker: (marker in ("na", "n/a"), marker)))  # of +, - and NA, NA is missing
    elif len(labels) > 2:
        labels |= markers & {"none"}
    return labels


class LabelParser(ColumnParser):
    """Encodes each normalized label as an integer code, in order of first occurrence."""

    flag, conventions, ambiguity_description = "", ("", ""), ""

    def __init__(self, name: str, class_labels: Collection[str] | None = None) -> None:
        """With `class_labels`, every missing-value marker that is not among them parses as NaN."""
        super().__init__()
        self._name = name
        self._class_labels = class_labels
        self._codes: dict[str, int] = {}
        self._display_names: list[str] = []

    def parse_candidates(self, cell: str) -> Candidates:
        return None, None

    def parse_cell(self, cell: str) -> float:
        label = normalize_label(cell)
        if is_missing(label) and label not in (self._class_labels or find_feature_labels([label])):
            return math.nan
        code = self._codes.setdefault(label, len(self._codes))
        if code == len(self._display_names):
            self._display_names.append(format_name(cell))
        if code > MAX_PARSED_LABEL_COUNT:
            raise self._create_label_count_error(f"over {MAX_PARSED_LABEL_COUNT:,}")
        return code

    def rank_labels(self, codes: FloatArray, is_target: bool) -> tuple[tuple[str, ...], FloatArray]:
        """Return the sorted labels that occur in `codes`, and each code's rank. Of two, the positive one is last."""
        labels = list(self._codes)
        used_codes = np.unique(codes).astype(int).tolist()
        if is_boolean_pair(labels) and not is_target:  # a 0/1 feature may be constant on the rows that are left
            used_codes = [0, 1]
        if len(used_codes) > MAX_LABEL_COUNT:
            raise self._create_label_count_error(f"{len(used_codes):,}")
        if len(used_codes) < 2:
            raise UserError(f'"{self._name}" has the same label in every row')
        is_binary = len(used_codes) == 2
        sorted_codes = sorted(used_codes, key=lambda code: (is_binary and _get_polarity(labels[code]), labels[code]))
        ranks = np.zeros(len(labels))
        ranks[sorted_codes] = range(len(sorted_codes))
        return tuple(self._display_names[code] for code in sorted_codes), ranks[codes.astype(int)]

    def _create_label_count_error(self, label_count: str) -> UserError:
        return UserError(
            f'"{self._name}" contains text with {label_count} different values; the maximum is {MAX_LABEL_COUNT}'
        )


def _get_polarity(label: str) -> int:
    """Return 1 for a label such as `yes`, -1 for one such as `no` or `not spam`, and 0 for any other."""
    return bool(_POSITIVE_LABEL_PATTERN.fullmatch(label)) - bool(_NEGATIVE_LABEL_PATTERN.fullmatch(label))
