"""Date formats, and the inference of the order of day and month."""

from datetime import datetime

import pytest

from gdtui.data.options import AmbiguousTableError
from tests.data.builders import build_column_csv


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-01-31"),
        ("2024/2/1", "2024/1/31"),
        ("1/2/2024", "31/1/2024"),
        ("2/1/24", "1/31/24"),
        ("01.02.2024", "31.01.2024"),
        ("1 Feb 2024", "31-JAN-24"),
        ("Feb 1, 2024", "January 31st, 2024"),
        ("2024-02", "2024-01-31"),
        ("2024-02-01T01:00:00+01:00", "2024-01-31T00:00:00Z"),
        ("2/1/2024 12:00 AM", "1/31/2024 0:00:00"),
    ],
)
def test_dates_are_days_since_the_earliest(load_dataset, cells):
    dataset = load_dataset(build_column_csv(*cells), x="y", y="x")
    assert dataset.x.tolist() == [1, 0]
    assert "y: dates as days since 2024-01-31." in dataset.notes


def test_two_digit_years_follow_strptime(load_dataset):
    cells = [f"31/1/{year}" for year in ("69", "68", "00", "99")]
    days = [datetime.strptime(cell, "%d/%m/%y").toordinal() for cell in cells]
    dataset = load_dataset(build_column_csv(*cells), x="y", y="x")
    assert dataset.x.tolist() == [day - min(days) for day in days]


def test_times_are_fractions_of_a_day(load_dataset):
    assert load_dataset("t,y\n1/31/2024 6:00 AM,1\n1/31/2024 6:00 PM,2\n").x.tolist() == [0, 0.5]


def test_an_ambiguous_date_requires_the_dates_flag(load_dataset):
    content = "d,y\n1/1/2024,5\n1/2/2024,6\n"
    with pytest.raises(AmbiguousTableError, match=r'line 3: "1/2/2024" .*--dates day-first') as error_info:
        load_dataset(content)
    assert [load_dataset(content, dates=resolution.value).x[1] for resolution in error_info.value.resolutions] == [
        31,
        1,
    ]


@pytest.mark.parametrize("irregular_cell", ["30/2/2024", "1/31/2024"])
def test_an_impossible_or_reversed_date_is_skipped(load_dataset, irregular_cell):
    assert load_dataset(f"d,y\n13/1/2024,5\n{irregular_cell},7\n14/1/2024,6\n").first_skipped_line == 3


@pytest.mark.parametrize(("order", "expected_days"), [(None, 29), ("day-first", 29), ("month-first", 1)])
def test_dotted_dates_follow_the_flag(load_dataset, order, expected_days):
    assert load_dataset("day,y\n01.02.2024,1\n01.03.2024,2\n", dates=order).x.tolist() == [0, expected_days]


def test_dotted_months_are_dates_and_seasons_are_rejected(load_dataset):
    assert load_dataset("m;y\n12.2023;1,5\n01.2024;2,5\n02.2024;4\n").x.tolist() == [0, 31, 62]
    with pytest.raises(AmbiguousTableError, match=r'line 5 has "2012-13".*seasons'):
        load_dataset("season,goals\n2009-10,12\n2010-11,15\n2011-12,19\n2012-13,26\n")
