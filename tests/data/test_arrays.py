"""In-memory tables, compared with the same table as a CSV."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gdtui.data import arrays
from gdtui.data.options import ReadOptions
from gdtui.data.table import read_table
from gdtui.errors import UserError

COLUMNS = {
    "id": [1, 2, 3, 4, 5, 6, 7, 8],
    "size": [30.5, 50.0, None, 80.0, 65.0, 42.0, 58.0, 71.0],
    "town": ["Rome", "oslo", "Bern", "Oslo ", None, "None", "Rome", "Bern"],
    "is new": [True, False, True, True, False, False, True, False],
    "has lift": [True, None, False, True, False, True, True, False],
    "day": [datetime.date(2024, 1, day) if day else None for day in (3, 9, 1, 0, 20, 14, 28, 30)],
    "rent": ["$1,200", "$950", "n/a", "$1,500", "$800", "$1,050", "$990", "$700"],
    "sold": ["Yes", "no", "yes", "NA", "no", "no", "yes", "no"],
    "price": [100, 150, 170, 260, 200, 130, 180, 220],
}
TABLES = {
    "dict": COLUMNS,
    "pandas": pd.DataFrame(COLUMNS),
    "pandas extension types": pd.DataFrame(COLUMNS)
    .convert_dtypes()
    .astype({"town": "category", "day": "datetime64[ns]"}),
    "polars": pl.DataFrame(COLUMNS).with_columns(pl.col("town").cast(pl.Categorical)),
}


@pytest.fixture(scope="module")
def csv_table(tmp_path_factory):
    path = tmp_path_factory.mktemp("arrays") / "houses.csv"
    pd.DataFrame(COLUMNS).to_csv(path, index=False)
    return read_table(ReadOptions(str(path)))


def create_dataset(data, target):
    columns = [*arrays.split_columns(data, "X"), *arrays.split_columns(target, "y")]
    arrays.validate_row_counts(columns)
    return arrays.create_dataset(columns[:-1], columns[-1])


@pytest.mark.parametrize("table_type", TABLES)
@pytest.mark.parametrize(
    ("x", "y", "is_classification"),
    [
        (None, None, False),
        (["all"], None, False),
        (["TOWN,is new"], "9", False),
        (["day", "rent", "has lift"], "price", False),
        (None, None, True),
        (["town"], "sold", False),
        (["price"], "has lift", False),
        (["price"], "is new", False),
    ],
)
def test_dataset_equals_that_of_the_csv(csv_table, table_type, x, y, is_classification):
    columns = arrays.split_columns(TABLES[table_type], "X")
    selection, _ = arrays.select_table_columns(columns, x, y, is_classification)
    assert selection == csv_table.select_columns(x, y, is_classification)
    actual = vars(arrays.create_dataset([columns[index] for index in selection.x], columns[selection.y]))
    expected = vars(csv_table.create_dataset(*selection))
    np.testing.assert_equal(
        actual | {"notes": sorted(actual["notes"])}, expected | {"notes": sorted(expected["notes"])}
    )


@pytest.mark.parametrize(
    ("data", "expected_names", "expected_inputs"),
    [
        (range(1, 4), ["x"], [[1, 2, 3]]),
        ([[1], [2], [3]], ["x"], [[1, 2, 3]]),
        (np.arange(6, dtype=np.float32).reshape(3, 2), ["x1", "x2"], [[0, 2, 4], [1, 3, 5]]),
        ([[0.1, "a"], [0.2, "b"], [0.3, "a"]], ["x1", "x2=b"], [[0.1, 0.2, 0.3], [0, 1, 0]]),
        (pd.Series([1, 2, 3], index=[2, 0, 1], name=0), ["0"], [[1, 2, 3]]),
        (pl.Series([1, 2, 3]), ["x"], [[1, 2, 3]]),
        (np.array([(1, 2), (3, 4), (5, 6)], [("a", int), ("b", float)]), ["a", "b"], [[1, 3, 5], [2, 4, 6]]),
        ([Decimal("1.5"), None, 2], ["x"], [[1.5, 2]]),
        (["1.500", "2.250", "3"], ["x"], [[1.5, 2.25, 3]]),
        ([1, np.inf, 3], ["x"], [[1, 3]]),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), ["x"], [[1, 3]]),
        ({"a\x1b[31m": [1, 2, 3]}, ["a?[31m"], [[1, 2, 3]]),
    ],
)
def test_containers_give_named_inputs(data, expected_names, expected_inputs):
    dataset = create_dataset(data, [5, 6, 8])
    assert (list(dataset.input_names), dataset.inputs.tolist()) == (expected_names, expected_inputs)
    assert dataset.skipped_row_count == 3 - len(dataset.y)


def test_select_features_takes_names_numbers_and_all():
    columns = arrays.split_columns({"a,b": [1], "a": [2], "c": [3]}, "X")
    for selectors, expected in ((["a,b"], ["a,b"]), (["C,2"], ["c", "a"]), (["c", "all"], ["c", "a,b", "a"])):
        assert [column.name for column in arrays.select_features(columns, selectors)] == expected


@pytest.mark.parametrize(
    ("data", "target", "setting", "message"),
    [
        (3, [1, 2], "X", "of type int"),
        (np.zeros((2, 2, 2)), [1, 2], "X", "3 dimensions"),
        ([[1, 2], [3]], [1, 2], "X", "equal length"),
        ({}, [1, 2], "X", "no columns"),
        ({"a": 1}, [1, 2], "X", "must be 1-dimensional"),
        ([1], [1], "X", "at least 2 rows, not 1"),
        ([1, 2], [1, 2, 3], "y", "has 3 rows"),
        ([1, 2], [1j, 2], "y", "complex128"),
        ([{"a": 1}, {"a": 2}], [1, 2], "X", "of type dict"),
        ([1, 2], [1, None], "y", "no value in 1 of 2 rows"),
        ([1e200, 2], [1, 2], "X", "squares overflow"),
        ([10**400, 2], [1, 2], "X", "overflows a float"),
        (["1,500", "2,500"], [1, 2], "X", "decimal mark"),
    ],
)
def test_invalid_data_is_attributed_to_its_argument(data, target, setting, message):
    with pytest.raises(UserError, match=message) as caught:
        create_dataset(data, target)
    assert caught.value.setting == setting
