"""Reads the metadata of all worksheets of an xls workbook. Record types and layouts are those of [MS-XLS]."""

import io
import struct
from collections.abc import Iterator

from olefile import OleFileIO

from gdtui.data.readers.workbooks.metadata import SheetMetadata

_BEGIN_SUBSTREAM, _END_SUBSTREAM, _BOUND_SHEET, _NUMBER_RUN = 0x0809, 0x000A, 0x0085, 0x00BD
# Number, RK, LabelSst, Label, RString, BoolErr and three versions of Formula. Each starts with its row and column.
_CELL_RECORD_TYPES = frozenset({0x0203, 0x027E, 0x00FD, 0x0204, 0x00D6, 0x0205, 0x0006, 0x0206, 0x0406})
_BIFF5_VERSION = b"\x00\x05"
_UINT16_PAIR = struct.Struct("<HH")


def read_xls_metadata(data: bytes) -> list[SheetMetadata]:
    with OleFileIO(io.BytesIO(data)) as container:
        stream: bytes = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    is_biff5 = stream[4:6] == _BIFF5_VERSION
    sheets = []
    for record_type, offset, size in _iterate_substream(stream, 0):
        if record_type == _BOUND_SHEET:
            (sheet_offset,) = struct.unpack_from("<I", stream, offset)
            name = _decode_sheet_name(stream[offset + 7 : offset + size], is_biff5)
            sheets.append(_read_sheet_metadata(stream, sheet_offset, name))
    return sheets


def _decode_sheet_name(encoded: bytes, is_biff5: bool) -> str:
    if is_biff5:
        return encoded.decode("latin-1")
    is_wide = encoded.startswith(b"\x01")
    return encoded[1:].decode("utf-16-le" if is_wide else "latin-1", "replace")


def _read_sheet_metadata(stream: bytes, sheet_offset: int, name: str) -> SheetMetadata:
    """Measure the cell records: the Dimensions record also counts cells that are only formatted."""
    row_count = column_count = nonempty_count = 0
    for record_type, offset, size in _iterate_substream(stream, sheet_offset):
        if record_type in _CELL_RECORD_TYPES or record_type == _NUMBER_RUN:
            row, column = _UINT16_PAIR.unpack_from(stream, offset)
            run_length = (size - 6) // 6 if record_type == _NUMBER_RUN else 1
            nonempty_count += run_length
            if row >= row_count:
                row_count = row + 1
            if column + run_length > column_count:
                column_count = column + run_length
    return SheetMetadata(name, row_count, column_count, nonempty_count)


def _iterate_substream(stream: bytes, offset: int) -> Iterator[tuple[int, int, int]]:
    """Yield the type, payload offset and size of each record from `offset`, except those of embedded charts."""
    depth, last_header_offset = 0, len(stream) - 4
    while offset <= last_header_offset:
        record_type, size = _UINT16_PAIR.unpack_from(stream, offset)
        if record_type == _BEGIN_SUBSTREAM:
            depth += 1
        elif record_type == _END_SUBSTREAM:
            depth -= 1
            if depth <= 0:
                return
        elif depth <= 1:
            yield record_type, offset + 4, size
        offset += 4 + size
