"""Reads the metadata of one worksheet of an xlsb workbook. Record types and layouts are those of [MS-XLSB]."""

import struct
from collections.abc import Iterator

from gdtui.data.readers.workbooks.archive import WorkbookArchive
from gdtui.data.readers.workbooks.metadata import SheetMetadata

_ROW_HEADER, _END_SHEET_DATA, _BUNDLE_SHEET = 0x00, 0x92, 0x9C
_CELLS_WITH_COLUMN = range(0x01, 0x0C)
_CELLS_IN_NEXT_COLUMN = range(0x0C, 0x13)
_BLANK_CELLS = (0x01, 0x0C)
_UINT32 = struct.Struct("<I")


def read_xlsb_metadata(archive: WorkbookArchive, workbook_part: str, sheet_name: str) -> SheetMetadata:
    relationship_id = _find_relationship_id(archive.read_part(workbook_part), sheet_name)
    stream = archive.read_related_part(workbook_part, relationship_id)
    row_count = column_count = nonempty_count = row = 0
    column = -1
    for record_type, offset in _iterate_records(stream):
        if record_type in _CELLS_WITH_COLUMN:
            (column,) = _UINT32.unpack_from(stream, offset)
        elif record_type in _CELLS_IN_NEXT_COLUMN:
            column += 1
        elif record_type == _ROW_HEADER:
            (row,), column = _UINT32.unpack_from(stream, offset), -1
            continue
        elif record_type == _END_SHEET_DATA:
            break
        else:
            continue
        if record_type not in _BLANK_CELLS:
            nonempty_count += 1
            if row >= row_count:
                row_count = row + 1
            if column >= column_count:
                column_count = column + 1
    return SheetMetadata(sheet_name, row_count, column_count, nonempty_count)


def _find_relationship_id(stream: bytes, sheet_name: str) -> str:
    for record_type, offset in _iterate_records(stream):
        if record_type == _BUNDLE_SHEET:
            relationship_id, name_offset = _read_string(stream, offset + 8)
            if _read_string(stream, name_offset)[0] == sheet_name:
                return relationship_id
    raise KeyError(sheet_name)


def _read_string(stream: bytes, offset: int) -> tuple[str, int]:
    """Return the length-prefixed UTF-16 string at `offset`, and the offset after it."""
    (length,) = struct.unpack_from("<i", stream, offset)  # -1 is a null string
    end = offset + 4 + 2 * max(length, 0)
    return stream[offset + 4 : end].decode("utf-16-le", "replace"), end


def _iterate_records(stream: bytes) -> Iterator[tuple[int, int]]:
    """Yield each record's type and the offset of its payload."""
    offset = 0
    while offset < len(stream):
        record_type, size = stream[offset], stream[offset + 1]
        if record_type < 0x80 > size:  # the common case: one byte each
            offset += 2
        else:
            record_type, offset = _read_varint(stream, offset, 2)
            size, offset = _read_varint(stream, offset, 4)
        yield record_type, offset
        offset += size


def _read_varint(stream: bytes, offset: int, max_length: int) -> tuple[int, int]:
    """Return the base-128 integer at `offset`, and the offset after it."""
    value = 0
    for index, byte in enumerate(stream[offset : offset + max_length]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, offset + index + 1
    return value, offset + max_length
