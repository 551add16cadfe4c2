"""Detection of the header, the preamble, the footer and a second table."""

import pytest

from gdtui.data.options import AmbiguousTableError
from gdtui.errors import UserError

CLEAN_CSV = "size,price\n10,2.5\n20,4\n35,7.25\n"
CLEAN_ROWS = CLEAN_CSV.partition("\n")[2]
EXPECTED_VALUES = ([10, 20, 35], [2.5, 4, 7.25])


def get_xy_values(dataset):
    return dataset.x.tolist(), dataset.y.tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        CLEAN_CSV.rstrip(),
        *(CLEAN_CSV.replace(",", separator) for separator in (";", "\t", "|", " ", "    ", ", ", " ; ")),
        *(CLEAN_CSV.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", "\n  \n")),
        *(CLEAN_CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")),
        "sep=:\n" + CLEAN_CSV.replace(",", ":"),
        "House prices, 2024\n\n" + CLEAN_CSV,
        "Exported,2024-01-31\nBy,Ann\nRows,3\n" + CLEAN_CSV,
        "# a comment, with 1, 2, 3\n" + CLEAN_CSV,
        "# made by a script\n# size price\n" + CLEAN_ROWS.replace(",", "  "),
        "#size,price\n" + CLEAN_ROWS,
        "Houses,\n" + CLEAN_CSV,
        "size\t\tprice\n10\t\t2.5\n20.00000\t4\n35\t\t7.25\n",
        CLEAN_CSV + ",\n,\n\n",
        CLEAN_CSV + ",\n" * 100_000,
        '"size","price"\n"10","2.5"\n"20","4"\n"35","7.25"\n',
        ",size,price\n7,10,2.5\n2,20,4\n5,35,7.25\n",
        "Id,size,price\n1.0,10,2.5\n2.0,20,4\n3.0,35,7.25\n",
        '"size" "price"\n"71" 10 2.5\n"75" 20 4\n"79" 35 7.25\n',
        'size,note,price\n10,"two\nlines",2.5\n20,"a, b",4\n35,5" wide,7.25\n',
        'size,price,note\n10,2.5,"never closed\n20,4\n35,7.25,big, red\n',
        *(f"| size | price |\n|{rule}|{rule}|\n|10|2.5|\n|20|4|\n|35|7.25|\n" for rule in ("---", "--:", ":-:")),
        "+------+-------+\n| size | price |\n+------+-------+\n|10|2.5|\n|20|4|\n|35|7.25|\n+------+-------+\n",
        "size price\na 10 2.5\nb 20 4\nc 35 7.25\n",
        '"size" "price" "wind"\n"71" 10 2.5 "N"\n"75" 20 4 "S"\n"79" 35 7.25 "N"\n',
        "   size  price\n0    10   2.50\n1    20   4.00\n2    35   7.25\n",
        "Data:  size  price\n         10   2.50\n         20   4.00\n         35   7.25\n",
        "            size  price\n2024-01-01    10   2.50\n2024-01-02    20   4.00\n2024-01-03    35   7.25\n",
        ">>> df\n   size  price\n0    10   2.50\n1    20   4.00\n2    35   7.25\n",
        "size,price\n10,2.5\n**20**,4\n35*,7.25\n",
        "account,size,price,fix\n77,10,2.5,\n77,20,4,0.1\n77,35,7.25,\n",
        "rate,0.05,,size,price\nfee,3,,10,2.5\n,,,20,4\n,,,35,7.25\n",
        "name,size,price\nSmith, Jo,10,2.5\nLi,20,4\nBo,35,7.25\n",
        "name size price\nJo Smith 10 2.5\nLi 20 4\nBo 35 7.25\n",
        "name,size,price\nFlat 12 34 Main St,10,2.5\nFlat 13 34 Main St,20,4\nFlat 14 34 Main St,35,7.25\n",
        'size,price\n="10",2.5\n="20",4\n="35",7.25\n',
        "flat,size,price\n1A,10,2.5\n2A,20,4\n3A,35,7.25\n",
        "size,price,User ID\n10,2.5,71\n20,4,3\n35,7.25,71\n",
        "town       size   price\nNew York   10     2.5\nOslo       20     4\nSan Jose   35     7.25\n",
    ],
    ids=lambda content: repr(content[:40]),
)
def test_common_formats_give_the_same_dataset_as_the_clean_file(load_dataset, content):
    dataset = load_dataset(content)
    assert get_xy_values(dataset) == EXPECTED_VALUES
    assert (dataset.x_name, dataset.y_name, dataset.skipped_row_count, dataset.notes) == ("size", "price", 0, ())


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN_CSV + "Total,13.75\n", "line 5 (Total)"),
        (CLEAN_CSV + "\nSource: a survey\n", "from line 6"),
        ("n,size,price\na,10,2.5\nb,20,4\nc,35,7.25\nTotal,65,13.75\nchecked by Ann\n", "line 5 (Total)"),
        ("size,price\n(1),(2)\n" + CLEAN_ROWS, "line 2"),
        ("size,price\n(m²),(€)\n" + CLEAN_ROWS, "line 2"),
        ("size,price\n10,2.5\n# 15,3\n20,4\n35,7.25\n", "Comment lines"),
        ("size,price\n10,2.5\nsize,price\n20,4\n35,7.25\n", "Repeats of the header"),
        ("2020,2024\n" + CLEAN_CSV, "above line 2"),
    ],
)
def test_omitted_lines_are_reported(load_dataset, content, note):
    dataset = load_dataset(content)
    assert (get_xy_values(dataset), dataset.x_name, dataset.skipped_row_count) == (EXPECTED_VALUES, "size", 0)
    assert note in " ".join(dataset.notes)


@pytest.mark.parametrize("cell", ["?", "NA", "", "-", "nan", "inf", "#N/A", "#DIV/0!", "about 5", "1_0", "1e999"])
@pytest.mark.parametrize("header", ["size,price\n", ""])
def test_rows_without_numbers_are_counted(load_dataset, cell, header):
    dataset = load_dataset(f"{header}5,{cell}\n{CLEAN_ROWS}{cell},9\n")
    assert get_xy_values(dataset) == EXPECTED_VALUES
    assert (dataset.skipped_row_count, dataset.first_skipped_line) == (2, 2 if header else 1)


def test_line_numbers_count_every_line_of_the_file(load_dataset):
    assert load_dataset('Title\n\nx,t,y\n1,"a\nb",2\n\n2,c,?\n3,d,4\n').first_skipped_line == 7


def test_an_aligned_row_with_a_cell_missing_is_skipped(load_dataset):
    dataset = load_dataset("a b c\n10 1 2.5\n20 1 4\n35 1 7.25\n40 9\n")
    assert (get_xy_values(dataset), dataset.first_skipped_line) == (EXPECTED_VALUES, 5)


def test_a_wider_row_is_rejected_without_the_rows_flag(load_dataset):
    with pytest.raises(UserError, match=r"line 5 has more cells.*--rows 2- to skip"):
        load_dataset(CLEAN_CSV + "40,1,500\n")
    dataset = load_dataset(CLEAN_CSV + "40,1,500\n", rows="2-")
    assert (get_xy_values(dataset), dataset.x_name, dataset.first_skipped_line) == (EXPECTED_VALUES, "size", 5)


@pytest.mark.parametrize(
    "content",
    [
        "year,income\n1970,3,399\n1971,3,768\n1972,4,251\n",
        "year,income,note\n1970,3,399,a\n1971,3,768,b\n1972,4,251,c\n",
        "x,y\n1,2,5\n2,4,5\n3,6,5\n",
        "weight\n1,5\n2,25\n3,75\n",
    ],
)
def test_rows_wider_than_their_header_are_rejected(load_dataset, content):
    with pytest.raises(UserError, match=r"line 2 has more cells than the header on line 1.*--header none"):
        load_dataset(content)
    assert load_dataset(content, header="none").x_name.startswith("column ")


@pytest.mark.parametrize("header", ["land,2019,2020", ",0,1"])
def test_numbers_can_be_names(load_dataset, header):
    dataset = load_dataset(f"{header}\na,10,2.5\nb,20,4\nc,35,7.25\n")
    assert (get_xy_values(dataset), dataset.y_name) == (EXPECTED_VALUES, header.split(",")[-1])


def test_labeled_rows_without_values_under_the_header_are_counted(load_dataset):
    dataset = load_dataset("name,x,y\nAl,?,?\nBo,,\nCy,1,2\nDi,3,4\n")
    assert (dataset.skipped_row_count, dataset.first_skipped_line) == (2, 2)


def test_the_default_column_names_of_pandas_are_not_a_data_row(load_dataset):
    assert [len(load_dataset("0,1\n" + row * 6).x) for row in ("0.5,2.0\n", "1,2.5\n")] == [6, 7]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("x,1,2,3,4\ny,2,4,6,9\n", "turn them into columns"),
        ("My data\n" + CLEAN_ROWS, "No header"),
    ],
)
def test_a_transposed_or_headerless_table_is_reported(load_dataset, content, note):
    assert note in load_dataset(content).notes[0]


def test_a_printed_dataframe_keeps_its_spaced_names(load_dataset):
    dataset = load_dataset("   floor area  rent\n0        10.0  21.0\n1        11.5  24.0\n2        13.0  27.0\n")
    assert (dataset.x_name, get_xy_values(dataset)) == ("floor area", ([10, 11.5, 13], [21, 24, 27]))


def test_a_truncated_dataframe_gives_its_visible_rows(load_dataset):
    rows = "        x      y\n0    10.0   21.0\n1    11.5   24.0\n..    ...    ...\n99  158.5  318.0\n"
    assert get_xy_values(load_dataset(rows + "\n[100 rows x 2 columns]\n")) == ([10, 11.5, 158.5], [21, 24, 318])


def test_an_early_bad_row_is_not_the_header(load_dataset):
    dataset = load_dataset("1,3\n2,5\nerr,err\n3,7\n4,9\n5,11\n6,13\n7,15\n")
    assert (len(dataset.x), dataset.skipped_row_count, dataset.x_name) == (7, 1, "column 1")


def test_numbers_in_a_preamble_do_not_hide_the_header(load_dataset):
    preamble = "Gauge\n\nParameter  Estimate  Deviation\nB0  1.0  0.25\nB1  2.0  0.01\n\nR-Squared  0.99\n\n"
    content = preamble + "Data:     y      x\n" + "".join(f"{2.0 * x + 1:11}{x:7.1f}\n" for x in range(8))
    with pytest.raises(AmbiguousTableError, match="--header 9"):
        load_dataset(content)
    assert load_dataset(content, header="9").x_name == "x"
    dataset = load_dataset(content, x="x", y="y")
    assert (dataset.x.tolist(), dataset.y_name, dataset.skipped_row_count) == (list(range(8)), "y", 0)


@pytest.mark.parametrize("table_separator", ["", "\n", "\nAnother table\n"])
@pytest.mark.parametrize("repeat_count", [2, 9, 30_000])
@pytest.mark.parametrize("extra_cell", ["", ",1"])
def test_two_tables_are_rejected_and_each_resolution_reads_one(load_dataset, table_separator, repeat_count, extra_cell):
    second_table = (
        f"year,sales{extra_cell and ',staff'}\n" + f"2020,100{extra_cell}\n2021,130{extra_cell}\n" * repeat_count
    )
    content = CLEAN_CSV + table_separator + second_table
    with pytest.raises(AmbiguousTableError, match="starts a second table") as error_info:
        load_dataset(content)
    first_dataset, second_dataset = (
        load_dataset(content, **{resolution.flag: resolution.value}) for resolution in error_info.value.resolutions[:2]
    )
    assert (get_xy_values(first_dataset), first_dataset.x_name) == (EXPECTED_VALUES, "size")
    assert (len(second_dataset.x), second_dataset.x_name) == (2 * repeat_count, "year")


def test_the_header_flag_overrides_detection(load_dataset):
    assert get_xy_values(load_dataset("1,2\n" + CLEAN_ROWS, header="1")) == EXPECTED_VALUES
    assert load_dataset("a,b\n" + CLEAN_CSV, header="1").x_name == "a"
    assert len(load_dataset("land,2019,2020\na,10,2.5\nb,20,4\nc,35,7.25\n", header="none").x) == 4
    assert get_xy_values(load_dataset("a note\n" * 1200 + CLEAN_CSV, header="1201")) == EXPECTED_VALUES


def test_every_row_in_a_given_range_is_data(load_dataset):
    content = "n,x,y\n" + "".join(f"a,{x},1\n" for x in range(5000)) + "Total,7,8\n"
    dataset = load_dataset(content, rows="5000-5002")
    assert (dataset.x.tolist(), dataset.x_name, dataset.notes) == ([4998, 4999, 7], "x", ())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rows": "9-"}, "from line 9"),
        ({"header": "9"}, "from line 10"),
        ({"header": "3", "rows": "2-"}, "--header 3 .* above .* --rows 2-"),
    ],
)
def test_line_flags_outside_the_table_are_rejected(load_dataset, options, cause):
    with pytest.raises(UserError, match=cause):
        load_dataset(CLEAN_CSV, **options)


def test_the_same_header_after_a_blank_line_starts_a_second_table(load_dataset):
    content = CLEAN_CSV + "\nRun 2\n" + CLEAN_CSV
    with pytest.raises(AmbiguousTableError, match="line 7 starts a second table"):
        load_dataset(content)
    assert [len(load_dataset(content, **options).x) for options in ({"header": "1"}, {"rows": "2-"})] == [3, 6]


def test_years_in_an_unnamed_first_column_are_data(load_dataset):
    assert load_dataset("      sales\nyear       \n2020     12\n2021     15\n").x.tolist() == [2020, 2021]
