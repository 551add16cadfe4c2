"""Reads the metadata of one worksheet of an xlsx workbook."""

import re
from xml.etree import ElementTree

from gdtui.data.readers.workbooks.archive import WorkbookArchive
from gdtui.data.readers.workbooks.metadata import SheetMetadata

_CELL_PATTERN = rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3})(\d{1,7})"([^>]*)(?<!/)>'
_FORMULA_PATTERN = rb"\s*<(?:\w+:)?f(?: [^>]*)?(?:/>|>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v>([^<]*))?"


def read_xlsx_metadata(archive: WorkbookArchive, workbook_part: str, sheet_name: str) -> SheetMetadata:
    workbook_xml = archive.read_part(workbook_part)
    sheets = ElementTree.fromstring(workbook_xml).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    sheet_xml = archive.read_related_part(workbook_part, relationship_id)

    cells = re.findall(_CELL_PATTERN, sheet_xml)
    if not cells:
        return _measure_implicit_cells(sheet_xml, sheet_name)
    row_count = max((int(row) for _, row, _ in cells), default=0)
    column_count = max(map(_parse_column_number, {letters for letters, _, _ in cells}), default=0)

    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate them on loading.
    formulas = [
        formula for formula in re.findall(_CELL_PATTERN + _FORMULA_PATTERN, sheet_xml) if b't="str"' not in formula[2]
    ]
    has_only_zeros = b'fullCalcOnLoad="1"' in workbook_xml and all(
        cached_value in (b"", b"0") for *_, cached_value in formulas
    )
    uncalculated_cells = [
        (int(row) - 1, _parse_column_number(letters) - 1)
        for letters, row, _, cached_value in formulas
        if has_only_zeros or not cached_value
    ]
    return SheetMetadata(sheet_name, row_count, column_count, len(cells), uncalculated_cells)


def _measure_implicit_cells(sheet_xml: bytes, sheet_name: str) -> SheetMetadata:
    """Measure a sheet whose cells omit their optional references, so that each follows the previous one."""
    row_count = column_count = nonempty_count = row_number = column_number = 0
    for tag, attributes in re.findall(rb"<(?:\w+:)?(row|c)(?=[\s/>])([^>]*)>", sheet_xml):
        if tag == b"row":
            reference = re.search(rb'\sr="(\d{1,10})"', attributes)
            row_number, column_number = int(reference[1]) if reference else row_number + 1, 0
            continue
        column_number += 1
        if not attributes.endswith(b"/"):
            row_count, column_count = max(row_count, row_number), max(column_count, column_number)
            nonempty_count += 1
    return SheetMetadata(sheet_name, row_count, column_count, nonempty_count)


def _parse_column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(reversed(letters)))
