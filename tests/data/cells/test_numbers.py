"""Formatted numbers, and the inference of the decimal convention."""

import pytest

from gdtui.data.options import AmbiguousTableError
from tests.data.builders import build_column_csv


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        (["1,5", "2,125"], [1.5, 2.125], "decimal marks"),
        (["0,125", "2,125"], [0.125, 2.125], "decimal marks"),
        (["1.5", "2.25", "3,5"], [1.5, 2.25, 3.5], "decimal marks"),
        (["1,234.5", "2,000"], [1234.5, 2000], "thousands"),
        (["1.234,5", "2.000"], [1234.5, 2000], "thousands"),
        (["1\u202f234,5", "2\xa0000"], [1234.5, 2000], "thousands"),
        (["1'234.5", "12,34,567"], [1234.5, 1234567], "thousands"),
        (["$1,234", "-$5", "$-6"], [1234, -5, -6], '"$" dropped'),
        (["3,5 €", "4 €"], [3.5, 4], '"€" dropped'),
        (["5%", "12.5 %"], [5, 12.5], "5% is 5"),
        (["5 kg", "6kg"], [5, 6], '"kg" dropped'),
        (["(5.5)", "6"], [-5.5, 6], "negative"),
        (["−5", "5-", "１２", "1E3", "+.5"], [-5, -5, 12, 1000, 0.5], ""),
    ],
)
def test_formatted_numbers_are_parsed(load_dataset, cells, expected, note):
    dataset = load_dataset(build_column_csv(*cells))
    assert dataset.y.tolist() == expected
    assert note in " ".join(dataset.notes) if note else not dataset.notes
    assert all(len(sentence) <= 70 for sentence in dataset.notes)


@pytest.mark.parametrize("irregular_cell", ["10²", "1,2,3", "12 34", "3-4", "--5", "<5"])
def test_a_malformed_number_is_skipped(load_dataset, irregular_cell):
    dataset = load_dataset(build_column_csv("$1.5", irregular_cell, "$2", "$3"))
    assert (dataset.y.tolist(), dataset.first_skipped_line) == ([1.5, 2, 3], 3)


@pytest.mark.parametrize(
    ("content", "point_value", "comma_value"),
    [(build_column_csv("12", "1,234"), 1234, 1.234), (build_column_csv("12", "1.234", separator=";"), 1.234, 1234)],
)
def test_an_ambiguous_number_requires_the_decimal_flag(load_dataset, content, point_value, comma_value):
    with pytest.raises(
        AmbiguousTableError, match=r'line 3: "1.234" .*--decimal point or --decimal comma'
    ) as error_info:
        load_dataset(content)
    assert [resolution[:2] for resolution in error_info.value.resolutions] == [
        ("decimal", "point"),
        ("decimal", "comma"),
    ]
    assert [load_dataset(content, decimal=convention).y[1] for convention in ("point", "comma")] == [
        point_value,
        comma_value,
    ]


def test_the_convention_is_inferred_from_another_column(load_dataset):
    assert load_dataset('x,y\n1.5,"1,234"\n2.5,"2,000"\n').y.tolist() == [1234, 2000]
    assert load_dataset("x\ty\n1,5\t1.234\n2,5\t2.000\n").y.tolist() == [1234, 2000]


def test_the_convention_is_inferred_from_an_unsampled_row(load_dataset):
    assert load_dataset(build_column_csv(*["1,234"] * 1500, "1,5", *["1,234"] * 1500)).y[0] == 1.234


def test_three_decimals_are_decimals_in_an_ordinary_csv(load_dataset):
    assert load_dataset("x,y\n1.234,2.345\n3.456,4.567\n").x.tolist() == [1.234, 3.456]


def test_ambiguity_in_an_unselected_column_is_ignored(load_dataset):
    assert load_dataset('x,n,d,y\n1,"1,234",1/2/2024,5\n2,"2,000",3/4/2024,6\n').y.tolist() == [5, 6]


@pytest.mark.parametrize(
    ("regular_cell", "irregular_cell"),
    [("2k", "500"), ("900", "5k"), ("0.05", "15%"), ("5%", "0.15"), ("2 kg", "500 g"), ("$5", "€7")],
)
def test_mixed_scales_are_rejected(load_dataset, regular_cell, irregular_cell):
    content = build_column_csv(*[regular_cell] * 20_000, irregular_cell, *[regular_cell] * 500)
    with pytest.raises(AmbiguousTableError, match=f'line 20002 has "{irregular_cell}".*one scale'):
        load_dataset(content)
    assert load_dataset(content, rows="2-").first_skipped_line == 20_002


def test_zero_needs_no_scale(load_dataset):
    assert load_dataset(build_column_csv("5%", "0", "7%")).y.tolist() == [5, 0, 7]


@pytest.mark.parametrize(("cells", "expected"), [(("$12.00 ", " $-   "), [12, 0]), (("19,- €", "2,5 €"), [19, 2.5])])
def test_accounting_formats_are_parsed(load_dataset, cells, expected):
    assert load_dataset(build_column_csv(*cells)).y.tolist() == expected
