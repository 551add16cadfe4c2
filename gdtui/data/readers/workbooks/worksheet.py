"""One worksheet of a workbook as a `Sheet`. Numeric cells keep their exact values."""

import io
from collections.abc import Callable, Iterator
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from gdtui.data.cells.numbers import NumericCell
from gdtui.data.cells.predicates import NumberedRows, count_values
from gdtui.data.column_names import find_name_indices, format_names
from gdtui.data.readers.sheet import Sheet
from gdtui.data.readers.workbooks.archive import WorkbookArchive
from gdtui.data.readers.workbooks.metadata import SheetMetadata, VerticalMerge, validate_dimensions
from gdtui.data.readers.workbooks.ods import read_ods_metadata
from gdtui.data.readers.workbooks.xlsb import read_xlsb_metadata
from gdtui.data.readers.workbooks.xlsx import read_xlsx_metadata
from gdtui.errors import UserError, sanitize_text
lazy from gdtui.data.readers.workbooks.xls import read_xls_metadata

PAGE_CELL_COUNT = 5000


class Worksheet(Sheet):
    def __init__(self, workbook: CalamineWorkbook, name: str, metadata: SheetMetadata) -> None:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=metadata.merges is None)
        self.name, self._width = name, max(sheet.width, 1)
        validate_dimensions([SheetMetadata(name, sheet.height, sheet.width, sheet.height * sheet.width)])
        self._empty_row = [""] * self._width  # shared, since an outlying cell can add a million of them
        raw_rows = sheet.iter_rows(preserve_errors=True) if sheet.start else ()
        self._rows: list[list[Any]] = [self._empty_row if row == self._empty_row else row for row in raw_rows]
        self.last_line = len(self._rows)
        first_column = sheet.start[1] if sheet.start else 0
        columns = range(first_column, first_column + self._width)
        for row, column in metadata.uncalculated_cells:
            if row < self.last_line and column in columns:
                self._set_cell(row, column - first_column, "=…")
        merges = metadata.merges
        if merges is None:
            merges = [VerticalMerge(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges]
        for first_row, last_row, column in merges:
            if column in columns:
                for row in range(first_row + 1, min(last_row + 1, self.last_line)):
                    self._set_cell(row, column - first_column, self._rows[first_row][column - first_column])

    def _set_cell(self, row: int, column: int, value: object) -> None:
        if self._rows[row] is self._empty_row:
            self._rows[row] = self._empty_row.copy()
        self._rows[row][column] = value

    def iterate_pages(self, first_line: int, last_line: int) -> Iterator[range]:
        end, page_length = min(last_line, self.last_line) + 1, PAGE_CELL_COUNT // self._width + 1
        follows_empty_page = False
        for start in range(first_line, end, page_length):
            page = range(start, min(start + page_length, end))
            is_empty = all(row is self._empty_row for row in self._rows[page.start - 1 : page.stop - 1])
            if not (is_empty and follows_empty_page):  # the first empty page is enough to mark a gap
                yield page
            follows_empty_page = is_empty

    def read_rows(self, page: range) -> NumberedRows:
        return page, [[_format_cell(value) for value in row] for row in self._rows[page.start - 1 : page.stop - 1]]


def _format_cell(value: object) -> str:
    if type(value) in (float, int):
        return NumericCell(repr(value).removesuffix(".0"))
    return value.value if isinstance(value, CellError) else str(value)


def _create_metadata_reader(data: bytes) -> Callable[[str], SheetMetadata]:
    """Return a function from a sheet name to its validated metadata.

    calamine aborts the process if an allocation fails, so dimensions are validated first. It loads one sheet
    of xlsx or xlsb on request, but all sheets of xls or ods on opening.
    """
    if not data.startswith(b"PK"):
        validate_dimensions(read_xls_metadata(data))
        return SheetMetadata
    archive = WorkbookArchive(data)
    if "content.xml" in archive:
        sheets = read_ods_metadata(archive.read_part("content.xml"))
        validate_dimensions(sheets)
        metadata_by_name = {sheet.name: sheet for sheet in sheets}
        return lambda name: metadata_by_name.get(name, SheetMetadata(name, merges=()))
    workbook_part = archive.find_workbook_part()
    read_format_metadata = read_xlsb_metadata if workbook_part.endswith(".bin") else read_xlsx_metadata

    def read_metadata(name: str) -> SheetMetadata:
        metadata = read_format_metadata(archive, workbook_part, name)
        validate_dimensions([metadata])
        return metadata

    return read_metadata


def open_worksheet(data: bytes, requested_sheet: str | None) -> tuple[Worksheet, str]:
    """Return the worksheet `requested_sheet` or the default one, and a note if it was chosen among several."""
    try:
        read_metadata = _create_metadata_reader(data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))

        def load_sheet(name: str) -> Worksheet:
            return Worksheet(workbook, name, read_metadata(name))

        if requested_sheet is None:
            sheet = _load_first_table(workbook, load_sheet)
        else:
            sheet = load_sheet(_find_sheet_name(workbook, requested_sheet))
    except MemoryError as error:
        raise UserError("too large for the available memory: save the table as CSV") from error
    except UserError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a panic in calamine is not an Exception
        if "Cell limit" in str(error):
            raise UserError("too large: delete any outlying cell, or save the table as CSV") from error
        raise UserError("not a readable workbook: it is damaged, has a password, or is another kind of file") from error
    sheet_count = len(workbook.sheet_names)
    note = f'Sheet "{sanitize_text(sheet.name, 24)}" of {sheet_count}'
    return sheet, note if sheet_count > 1 and requested_sheet is None else ""


def _find_sheet_name(workbook: CalamineWorkbook, requested_sheet: str) -> str:
    if indices := find_name_indices(workbook.sheet_names, requested_sheet):
        return workbook.sheet_names[indices[0]]
    raise UserError(
        f'no sheet "{sanitize_text(requested_sheet, 40)}". The sheets are {format_names(workbook.sheet_names)}'
    )


def _load_first_table(workbook: CalamineWorkbook, load_sheet: Callable[[str], Worksheet]) -> Worksheet:
    for entry in workbook.sheets_metadata:
        if entry.visible == SheetVisibleEnum.Visible:
            sheet = load_sheet(entry.name)
            numeric_rows = (row for _, row in sheet.iterate_nonblank_rows(1, 200) if count_values(row) > 1)
            if next(numeric_rows, None) and next(numeric_rows, None):
                return sheet
    return load_sheet(workbook.sheet_names[0])
