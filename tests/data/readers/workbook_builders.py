"""Builders of minimal xlsx, ods, xls and xlsb workbooks."""

import io
import re
import struct
import zipfile

import openpyxl


def create_xlsx(cells=None, **sheets):
    """Each of `sheets` is a list of rows. `cells` maps references in the last sheet to additional values."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for reference, value in (cells or {}).items():
        sheet[reference] = value
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def replace_in_archive(content, pattern, replacement):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source_archive,
        zipfile.ZipFile(buffer := io.BytesIO(), "w") as target_archive,
    ):
        for name in source_archive.namelist():
            target_archive.writestr(name, re.sub(pattern, replacement, source_archive.read(name)))
    return buffer.getvalue()


def create_small_ods(extra_rows=""):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{cell.format(x)}{cell.format(x + 0.125)}</table:table-row>" for x in (1, 2, 3))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<table:table table:name="a">{rows}{extra_rows.format(cell.format(1))}</table:table>'
        )
    return buffer.getvalue()


def create_archive(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_ods(**sheets):
    """Each sheet is a list of rows, and each row is the XML of its cells."""
    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    return create_archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": tables,
        }
    )


def create_ods_cell(value, row_span=1, repeat_count=1):
    return (
        f'<table:table-cell table:formula="of:=IF(1>0;{value})" table:number-columns-repeated="{repeat_count}" '
        f'table:number-rows-spanned="{row_span}" office:value-type="float" office:value="{value}"/>'
    )


def create_covered_cells(count):
    return f'<table:covered-table-cell table:number-columns-repeated="{count}"/>'


def create_xls(*sheets, cell_type=0x0203):
    """Write BIFF8 records in a compound file. Each sheet maps (row, column) to a number."""

    def pack_record(record_type, payload=b""):
        return struct.pack("<HH", record_type, len(payload)) + payload

    def pack_substream(type_code, records):
        return pack_record(0x0809, struct.pack("<HH12x", 0x0600, type_code)) + b"".join(records) + pack_record(0x000A)

    def pack_cell(row, column, value):
        if cell_type == 0x00BD:  # a run of one integer
            return pack_record(cell_type, struct.pack("<HHHIH", row, column, 0, int(value) << 2 | 2, column))
        return pack_record(cell_type, struct.pack("<HHHd", row, column, 0, value))

    sheet_size, sector_count = 1024, 8
    sheet_entries = [
        pack_record(0x0085, struct.pack("<IHBB2s", number * sheet_size, 0, 2, 0, b"S%d" % number))
        for number in range(1, len(sheets) + 1)
    ]
    substreams = [pack_substream(0x05, sheet_entries)]
    substreams += [pack_substream(0x10, [pack_cell(*key, value) for key, value in cells.items()]) for cells in sheets]
    stream = b"".join(substream.ljust(sheet_size, b"\0") for substream in substreams).ljust(512 * sector_count, b"\0")

    free, end_of_chain, fat_sector = -1, -2, -3

    def pack_entry(name, type_code, child, first_sector, size):
        encoded = (name + "\0").encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", encoded, len(encoded), type_code, 1, free, free, child, first_sector, size)

    header = struct.pack("<8s16x5H6x", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10i", 0, 1, 1, 0, 4096, end_of_chain, 0, end_of_chain, 0, 0)
    fat = struct.pack(f"<{sector_count + 2}i", fat_sector, end_of_chain, *range(3, sector_count + 2), end_of_chain)
    directory = pack_entry("Root Entry", 5, 1, end_of_chain, 0) + pack_entry("Workbook", 2, free, 2, len(stream))
    return header.ljust(512, b"\xff") + fat.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream


def create_xlsb(*sheets):
    """Each sheet maps (row, column) to a number."""

    def pack_record(record_type, payload=b""):
        type_bytes = [record_type] if record_type < 0x80 else [record_type & 0x7F | 0x80, record_type >> 7]
        return bytes([*type_bytes, len(payload)]) + payload

    def pack_string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    parts, sheet_entries, relationships = {}, b"", ""
    for number, cells in enumerate(sheets, 1):
        sheet_entries += pack_record(0x9C, bytes(8) + pack_string(f"rId{number}") + pack_string(f"S{number}"))
        relationships += f'<Relationship Id="rId{number}" Type="worksheet" Target="worksheets/sheet{number}.bin"/>'
        records = [pack_record(0x81), pack_record(0x94, bytes(16)), pack_record(0x91)]
        for (row, column), value in cells.items():
            records += [
                pack_record(0, struct.pack("<I13x", row)),
                pack_record(5, struct.pack("<IId", column, 0, value)),
            ]
        parts[f"xl/worksheets/sheet{number}.bin"] = b"".join([*records, pack_record(0x92), pack_record(0x82)])
    parts["xl/workbook.bin"] = sheet_entries + pack_record(0x90) + pack_record(0x9D) + pack_record(0x84)
    parts["xl/_rels/workbook.bin.rels"] = f"<Relationships>{relationships}</Relationships>"
    return create_archive(parts)
