"""Cell types, sheets, formulas, merges and size limits of workbooks."""

import io
import zipfile
from datetime import date

import openpyxl
import pytest

from gdtui.data.readers.workbooks import worksheet
from gdtui.errors import UserError
from tests.data.readers.workbook_builders import (
    create_archive,
    create_covered_cells,
    create_ods,
    create_ods_cell,
    create_small_ods,
    create_xls,
    create_xlsb,
    create_xlsx,
    replace_in_archive,
)


def test_a_workbook_reads_like_a_text_file(load_dataset):
    rows = [[], [None, "Prices"], [None, "Day", "Price\nin €"], [None, date(2024, 1, 2), 1.234]]
    rows += [[None, date(2024, 1, 3), "#N/A"], [None, date(2024, 1, 5), 0.1], [None, "Total", 1.334]]
    for decimal in (None, "comma"):
        dataset = load_dataset(create_xlsx(Only=rows), decimal=decimal)
        assert (dataset.x.tolist(), dataset.y.tolist()) == ([0, 3], [1.234, 0.1])
        assert (dataset.y_name, dataset.first_skipped_line) == ("Price in €", 5)


def test_a_sheet_is_selected_by_default_by_name_or_by_number(load_dataset, open_table):
    content = create_xlsx(Cover=[["Read me"]], First=[[1, 2], [3, 4]], Second=[[5, 6], [7, 8]])
    assert open_table(content).sheet_note == 'Sheet "First" of 3'
    assert [load_dataset(content, sheet=sheet).x[0] for sheet in (None, "second", "3")] == [1, 5, 5]
    with pytest.raises(UserError, match='"Cover", "First", "Second"'):
        load_dataset(content, sheet="4")
    with pytest.raises(UserError, match="--sheet is for workbooks"):
        load_dataset("1,2\n3,4\n", sheet="1")


def test_decimal_commas_in_text_do_not_affect_numeric_cells(load_dataset):
    rows = [["x", "y", "note"], [1, 1.125, "0,5"], [2, 2.125, "0,7"], [3, "3,5", "1,5"], [4, 4.375, "2,5"]]
    assert load_dataset(create_xlsx(Only=rows), y="y").y.tolist() == [1.125, 2.125, 3.5, 4.375]


def test_a_row_of_errors_is_counted(load_dataset):
    dataset = load_dataset(create_xlsx(Only=[["x", "y"], [1, 3], ["#N/A", "#N/A"], [9, "#DIV/0!"], [2, 5]]))
    assert (dataset.y.tolist(), dataset.skipped_row_count) == ([3, 5], 2)


FORMULA_ROWS = [[None, "x", "rooms", "price"], *([None, x, x + 2, f"=B{x + 1}*2"] for x in (1, 2, 3))]


@pytest.mark.parametrize("cached_value_xml", [b"<v/>", b"<v>0</v>", b""])
def test_uncalculated_formulas_are_rejected(load_dataset, cached_value_xml):
    content = replace_in_archive(create_xlsx(Only=FORMULA_ROWS), rb"<v ?/>|<v></v>", cached_value_xml)
    with pytest.raises(UserError, match=r"line 2 has a formula with no value: open .* save it"):
        load_dataset(content)
    assert load_dataset(content, y="rooms").y.tolist() == [3, 4, 5]


def test_calculated_formulas_are_read(load_dataset):
    assert load_dataset(
        replace_in_archive(create_xlsx(Only=FORMULA_ROWS), rb"<v ?/>|<v></v>", b"<v>7</v>")
    ).y.tolist() == [7, 7, 7]


def test_an_uncalculated_total_is_ignored(load_dataset):
    assert len(load_dataset(create_xlsx(Only=[["x", "y"], [1, 3], [2, 5], ["Total", "=SUM(B2:B3)"]])).x) == 2


@pytest.mark.parametrize("reference", ["XFD1048576", "CA1000000", "J1000000"])
def test_an_outlying_cell_is_rejected(load_dataset, reference):
    with pytest.raises(UserError, match=r"too large.*outlying cell"):
        load_dataset(create_xlsx({reference: "note"}, Only=[["x", "y"], [1, 3], [2, 5]]))


def test_side_notes_are_not_the_default_y(load_dataset):
    dataset = load_dataset(
        create_xlsx({"D2": "slope", "E2": 2, "D3": "intercept", "E3": 1}, Only=[["x", "y"], [1, 3], [2, 5], [3, 7]])
    )
    assert dataset.y.tolist() == [3, 5, 7]


def test_ods_is_read_unless_it_has_an_outlying_cell(load_dataset):
    empty_rows = '<table:table-row table:number-rows-repeated="999000"><table:table-cell/></table:table-row>'
    assert load_dataset(create_small_ods(empty_rows)).y.tolist() == [1.125, 2.125, 3.125]
    outlying_row = '<table:table-row><table:table-cell table:number-columns-repeated="78"/>{}</table:table-row>'
    with pytest.raises(UserError, match="row 999,004 and column 79"):
        load_dataset(create_small_ods(empty_rows + outlying_row))


def test_a_merged_cell_counts_in_each_of_its_rows(load_dataset):
    workbook = openpyxl.Workbook()
    for row in (["dose", "response"], [1, 12], [None, 13], [2, 15]):
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    workbook.save(buffer := io.BytesIO())
    assert load_dataset(buffer.getvalue()).x.tolist() == [1, 1, 2]


TABLE_CELLS = {(row, column): row + 1 + column / 8 for row in range(3) for column in range(2)}


@pytest.mark.parametrize("rename", [str.upper, str.title, lambda name: name.replace("/", "\\")])
def test_part_names_are_normalized(load_dataset, rename):
    with zipfile.ZipFile(io.BytesIO(create_xlsx(Only=FORMULA_ROWS))) as archive:
        content = create_archive({rename(name): archive.read(name) for name in archive.namelist()})
    assert load_dataset(content, y="rooms").y.tolist() == [3, 4, 5]
    with pytest.raises(UserError, match="formula with no value"):
        load_dataset(content)


def test_cells_without_references_are_measured(load_dataset):
    def create_unreferenced_xlsx(cells):
        return replace_in_archive(create_xlsx(cells, Only=[[1] * 5, [2] * 5]), rb'<c r="\w+"', b"<c")

    assert load_dataset(create_unreferenced_xlsx({})).x.tolist() == [1, 2]
    with pytest.raises(UserError, match="row 1,000,000 and column 5"):
        load_dataset(create_unreferenced_xlsx({"A1000000": "note"}))


def test_rows_after_a_long_gap_keep_their_line_numbers(load_dataset):
    cells = {"A20000": 3, "B20000": 7, "A20001": 4, "B20001": "#N/A", "A20002": 5, "B20002": 11}
    dataset = load_dataset(create_xlsx(cells, Only=[["x", "y"], [1, 3], [2, 5]]))
    assert (dataset.y.tolist(), dataset.first_skipped_line) == ([3, 5, 7, 11], 20001)


def test_a_merge_into_an_empty_row_changes_no_other_empty_row(load_dataset):
    rows = [
        create_ods_cell(1, row_span=2, repeat_count=2),
        create_covered_cells(2),
        "",
        create_ods_cell(2, repeat_count=2),
    ]
    assert load_dataset(create_ods(Only=rows)).y.tolist() == [1, 1, 2]


def test_ods_merges_apply_to_their_own_sheet_and_columns(load_dataset):
    empty_cell = "<table:table-cell/>"
    merged_rows = [
        empty_cell,
        empty_cell + create_ods_cell(1, row_span=3, repeat_count=2) + create_ods_cell(10),
        empty_cell + create_covered_cells(2) + create_ods_cell(20, row_span=2),
        empty_cell + create_covered_cells(3),
        empty_cell + create_ods_cell(2, repeat_count=2) + create_ods_cell(35),
    ]
    unmerged_rows = [empty_cell + create_ods_cell(x) + create_ods_cell(x * x) for x in (1, 2, 3, 4)]
    content = create_ods(**{"Plain": unmerged_rows, "R&amp;D": merged_rows})
    merged_dataset = load_dataset(content, sheet="R&D", x=["2"])
    assert (merged_dataset.x.tolist(), merged_dataset.y.tolist()) == ([1, 1, 1, 2], [10, 20, 20, 35])
    assert load_dataset(content, sheet="Plain").y.tolist() == [1, 4, 9, 16]


def test_uncalculated_ods_formulas_are_rejected(load_dataset):
    formula = '<table:table-cell table:formula="of:=1+1"/>'
    rows = [
        create_ods_cell(1) + create_ods_cell(3),
        create_ods_cell(2) + formula,
        create_ods_cell(3) + create_ods_cell(7),
    ]
    with pytest.raises(UserError, match="line 2 has a formula with no value"):
        load_dataset(create_ods(Only=rows))


@pytest.mark.parametrize("create_workbook", [create_xls, create_xlsb])
def test_binary_workbooks_are_read(load_dataset, create_workbook):
    assert load_dataset(create_workbook(TABLE_CELLS)).y.tolist() == [1.125, 2.125, 3.125]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (create_xls(TABLE_CELLS | {(65535, 255): 1}), '"S1" extend to row 65,536 and column 256'),
        (create_xls(TABLE_CELLS, {(0, 0): 1, (65535, 255): 1}, cell_type=0x00BD), '"S2" .* 65,536 and column 256'),
        (create_xls(*[TABLE_CELLS | {(65535, 29): 1}] * 3), "row 65,536 and column 30"),
        (create_ods(Only=[create_ods_cell(1)] * 300 + [create_covered_cells(15_999) + create_ods_cell(1)]), "16,000"),
    ],
    ids=["xls", "xls-second-sheet", "xls-sum-of-sheets", "ods-covered-cells"],
)
def test_sparse_workbooks_are_rejected_before_calamine_opens_them(load_dataset, monkeypatch, content, message):
    monkeypatch.setattr(worksheet, "CalamineWorkbook", None)
    with pytest.raises(UserError, match=f"too large.*{message}.*outlying cell"):
        load_dataset(content)


def test_a_sparse_xlsb_sheet_is_rejected_and_the_others_are_read(load_dataset):
    content = create_xlsb(TABLE_CELLS, TABLE_CELLS | {(999_999, 4): 1})
    assert load_dataset(content).x.tolist() == [1, 2, 3]
    with pytest.raises(UserError, match=r'"S2" extend to row 1,000,000 and column 5'):
        load_dataset(content, sheet="S2")
