"""Opens a table, resolves `--x` and `--y` to its columns, and creates datasets from them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gdtui.data.column_names import find_name_indices, format_names
from gdtui.data.dataset import MAX_LABEL_COUNT, ColumnSelection, Dataset
from gdtui.data.detection.defaults import find_exclusion_reason, is_identifier, select_default_indices
from gdtui.data.detection.scan import scan_table
from gdtui.data.extraction.builder import DatasetBuilder
from gdtui.data.options import AmbiguousTableError, ReadOptions, Resolution
from gdtui.data.readers.files import ProgressCallback, decode_blocks, is_workbook, read_bytes
from gdtui.data.readers.sheet import Sheet
from gdtui.data.readers.text import TextSheet
from gdtui.errors import UserError, sanitize_text
lazy from gdtui.data.readers.workbooks.worksheet import open_worksheet

READ_FRACTION = 0.2  # of the progress in opening a table; the rest is the scan of its rows


def read_table(options: ReadOptions, report_progress: ProgressCallback | None = None) -> Table:
    report_total = report_progress or _ignore_progress
    with _prefix_errors_with_path(options.path):
        sheet, sheet_note = _open_sheet(options, lambda fraction: report_total(READ_FRACTION * fraction))
        return Table(
            options, sheet, sheet_note, lambda fraction: report_total(READ_FRACTION + (1 - READ_FRACTION) * fraction)
        )


def _open_sheet(options: ReadOptions, report_progress: ProgressCallback) -> tuple[Sheet, str]:
    """Return the sheet that `options` selects, and a note if it was chosen among several."""
    blocks = read_bytes(options.path, report_progress)
    if is_workbook(blocks):
        return open_worksheet(b"".join(blocks), options.sheet)
    if options.sheet is not None:
        raise UserError("--sheet is for workbooks, and this is a text file")
    return TextSheet(decode_blocks(blocks), options.first_line, options.last_line), ""


class Table:
    """A table in memory, from which a dataset of any columns can be created."""

    def __init__(self, options: ReadOptions, sheet: Sheet, sheet_note: str, report_progress: ProgressCallback) -> None:
        self._scanned_table = scanned_table = scan_table(sheet, options, report_progress)
        self.options, self.names, self.sheet_note = options, scanned_table.names, sheet_note
        self._full_names, self._profiles = scanned_table.full_names, scanned_table.profiles
        self._layout = layout = scanned_table.layout
        self.usable_indices = tuple(
            index
            for index in layout.schema.parsers
            if not is_identifier(layout, index, scanned_table.get_example_cells(index))
        )
        self.default_indices = select_default_indices(layout, self._profiles, self.usable_indices)
        usable_indices = set(self.usable_indices)
        self.exclusion_reasons = {  # for the columns that --x all omits
            index: reason
            for index, profile in enumerate(self._profiles)
            if (reason := find_exclusion_reason(profile, index in usable_indices))
        }
        self._notes = list(layout.notes)
        if not layout.header_line and len(layout.sampled_rows) == 2 and len(self.usable_indices) > 3:
            self._notes.append("Two long rows: if they are x and y, turn them into columns.")

    def get_sampled_cells(self, index: int) -> list[str]:
        """Return cells from the start and the end of column `index`."""
        return self._scanned_table.get_sampled_cells(index)

    def find_categorical_columns(self) -> list[int]:
        """Return the indices of the text columns that can be features."""
        text_indices = self._find_text_columns()
        return [index for index in text_indices if 2 <= self._profiles[index].category_count <= MAX_LABEL_COUNT]

    def is_padding(self, index: int) -> bool:
        """Return True if column `index` has no name and no value, as after a trailing comma."""
        return self._profiles[index].is_empty and not self._layout.names[index].strip()

    def get_column_selector(self, index: int) -> str:
        """Return a value for `--x` or `--y` that selects exactly column `index`."""
        name, number = self.names[index], str(index + 1)
        is_valid_argument = name == self._layout.names[index].strip() and not name.startswith("-") and "," not in name
        if is_valid_argument and self._match_columns(name) == [index]:
            return name
        while self._match_columns(number) != [index]:  # another column has this number as its name
            number = "0" + number
        return number

    def select_columns(
        self, x: str | Sequence[str] | None, y: str | None, is_classification: bool = False
    ) -> ColumnSelection:
        """Resolve the values `x` and `y` of `--x` and `--y` to indices. None selects the default."""
        with _prefix_errors_with_path(self.options.path):
            x_names = [name for text in ([x] if isinstance(x, str) else x or ()) for name in self._split_names(text)]
            explicit_names = [name for name in (*x_names, y) if name and not name.strip().isdecimal()]
            if self._layout.preceding_table_error and not any(map(self._match_columns, explicit_names)):
                raise self._layout.preceding_table_error
            requested_indices = [None if self._is_wildcard(name) else self._find_column("x", name) for name in x_names]
            named_indices = [index for index in requested_indices if index is not None]
            if y is None:
                y_index = self._select_default_y(named_indices, is_classification, None in requested_indices)
            else:
                y_index = self._find_column("y", y)
            omitted_indices = {*named_indices, y_index, *self.exclusion_reasons}
            wildcard_indices = [index for index in range(len(self.names)) if index not in omitted_indices]
            x_indices = []
            for index in requested_indices:
                x_indices += wildcard_indices if index is None else [index]
            x_indices = x_indices or self._find_available_columns("x", [y_index])[:1]
            return ColumnSelection(tuple(dict.fromkeys(x_indices)), y_index)

    def create_dataset(
        self, x: int | Sequence[int], y: int, report_progress: ProgressCallback | None = None
    ) -> Dataset:
        """Read the input columns with the indices `x` and the target column with the index `y`."""
        with _prefix_errors_with_path(self.options.path):
            builder = DatasetBuilder(self._scanned_table, [x] if isinstance(x, int) else x, y)
            return builder.build_dataset(self._notes, report_progress or _ignore_progress)

    def _find_text_columns(self) -> list[int]:
        return [index for index, profile in enumerate(self._profiles) if not profile.parser and not profile.is_empty]

    def _match_columns(self, name: str) -> list[int]:
        return find_name_indices(self._full_names, name)

    def _split_names(self, text: str) -> list[str]:
        return [text] if "," not in text or self._match_columns(text) else text.split(",")

    def _is_wildcard(self, name: str) -> bool:
        return name.strip().lower() == "all" and not self._match_columns(name)

    def _find_column(self, flag: str, name: str) -> int:
        indices = self._match_columns(name) or find_name_indices(self.names, name)
        if not indices:
            raise UserError(f'no column "{sanitize_text(name, 40)}". The columns are {format_names(self.names)}')
        if len(indices) > 1:
            resolutions = [Resolution(flag, self.get_column_selector(index)) for index in indices[:4]]
            raise AmbiguousTableError(f'{len(indices)} columns are named "{sanitize_text(name, 40)}"', *resolutions)
        return indices[0]

    def _select_default_y(self, x_indices: list[int], is_classification: bool, has_wildcard: bool) -> int:
        """Return the last numeric column, or one of classes if `is_classification` or no numeric one is left."""
        profiles, reserved_indices = self._profiles, x_indices or self.default_indices[:1]
        has_numeric_column = any(index not in reserved_indices for index in self.default_indices)
        binary_indices = [
            index
            for index in self._find_text_columns()
            if len(profiles[index].class_labels) == 2
            and index not in reserved_indices
            and len(self._layout.sampled_rows) > 2
        ]
        last_index = max((index for index, profile in enumerate(profiles) if not profile.is_empty), default=0)
        ends_in_labels = last_index in binary_indices
        if is_classification and not ends_in_labels:  # text further left is more often a feature
            unused_indices = [index for index in self.default_indices if index not in x_indices]
            binary_indices += [index for index in unused_indices if profiles[index].distinct_value_count == 2]
        if binary_indices and ((has_wildcard and ends_in_labels) or is_classification or not has_numeric_column):
            return binary_indices[-1]
        if multiclass_indices := self._find_multiclass_columns(reserved_indices):
            ends_in_classes = last_index in multiclass_indices and (has_wildcard or is_classification)
            is_continuous = (
                has_numeric_column and profiles[self.default_indices[-1]].distinct_value_count > MAX_LABEL_COUNT
            )
            if ends_in_classes or (is_classification and is_continuous) or not has_numeric_column:
                return multiclass_indices[-1]
        return self._find_available_columns("y" if x_indices else "x", reserved_indices)[-1]

    def _find_multiclass_columns(self, reserved_indices: list[int]) -> list[int]:
        """Return the text columns that can be the default y of softmax regression."""
        if len(self._layout.sampled_rows) <= len(self.usable_indices):  # the features would separate any labels
            return []
        indices = [index for index in self._find_text_columns() if index not in reserved_indices]
        return [index for index in indices if self._profiles[index].has_multiple_classes]

    def _find_available_columns(self, flag: str, reserved_indices: list[int]) -> list[int]:
        """Return the default columns, or else the usable ones, outside `reserved_indices`. An error suggests `flag`."""
        for candidates in (self.default_indices, self.usable_indices):
            if available_indices := [index for index in candidates if index not in reserved_indices]:
                return available_indices
        other_indices = [index for index in range(len(self.names)) if index not in reserved_indices]
        for index in other_indices:
            if index in self._layout.schema.parsers:  # numeric but not usable, so an identifier
                cause = f'two columns of numbers are needed, and "{self.names[index]}" only numbers the rows'
                raise AmbiguousTableError(cause, Resolution(flag, self.get_column_selector(index), "to use it anyway"))
        if other_indices:
            cause = self._scanned_table.describe_non_numeric_column(other_indices[0])
        else:
            cause = f"there is only {format_names(self.names)}"
        raise UserError(f"two columns of numbers are needed, and {cause}")


@contextmanager
def _prefix_errors_with_path(path: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        short_path = path if len(path) <= 80 else "…" + path[-79:]
        error.args = (f"{'standard input' if path == '-' else sanitize_text(short_path)}: {error}",)
        raise


def _ignore_progress(fraction: float) -> None:
    pass
