"""Any text gives a dataset or a UserError, and the fast paths do not change the result."""

from unittest import mock

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gdtui.data.cells.parsers import NumberParser
from gdtui.data.readers import text as text_reader
from gdtui.errors import UserError

deterministic_settings = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
CELL_FRAGMENTS = [
    *"0179,.;|-+#\"'\t\n\r e%$(_é²−\0\x1c\xa0",
    "234",
    "Total",
    "nan",
    "1e308",
    "2024-01-31",
    "1/2/24",
    " 9:30",
]
malformed_cells = st.lists(st.sampled_from(CELL_FRAGMENTS), max_size=5).map("".join)
cells = st.one_of(st.integers(-9, 2030).map(str), st.floats(-1e4, 1e4).map(str), malformed_cells)
separators = st.sampled_from([",", ";", "\t", " ", "  "])
finite_floats = st.floats(-1e100, 1e100)


@deterministic_settings
@given(st.lists(st.lists(cells, max_size=4), max_size=8), separators)
def test_any_text_gives_a_dataset_or_a_user_error(load_dataset, rows, separator):
    try:
        dataset = load_dataset("\n".join(map(separator.join, rows)))
    except UserError as error:
        assert str(error).isprintable()
    else:
        assert len(dataset.x) == len(dataset.y) >= 2
        assert np.isfinite([dataset.x, dataset.y]).all()
        assert "".join([dataset.x_name, dataset.y_name, *dataset.notes]).isprintable()


@deterministic_settings
@given(
    st.lists(st.tuples(finite_floats, finite_floats), min_size=2, max_size=4),
    separators,
    st.sampled_from(["point", "comma"]),
)
def test_numbers_round_trip_exactly(load_dataset, pairs, separator, decimal):
    decimal_mark, quote = (".", "") if decimal == "point" else (",", '"' * (separator == ","))
    lines = [separator.join(quote + repr(value).replace(".", decimal_mark) + quote for value in pair) for pair in pairs]
    dataset = load_dataset("\n".join([f"x{separator}y", *lines]), decimal=decimal)
    assert list(zip(dataset.x, dataset.y, strict=True)) == pairs


@deterministic_settings
@given(st.lists(cells, max_size=6), st.sampled_from(NumberParser.conventions), st.sampled_from(["", "$", "%", "eV"]))
def test_parse_cells_agrees_with_parse_cell(column_cells, convention, unit):
    batch_parser, single_cell_parser = NumberParser(unit or "€"), NumberParser(unit or "€")
    batch_parser.convention = single_cell_parser.convention = convention
    np.testing.assert_array_equal(
        batch_parser.parse_cells(column_cells), [single_cell_parser.parse_cell(cell) for cell in column_cells]
    )
    assert batch_parser.notes == single_cell_parser.notes


@deterministic_settings
@given(st.lists(st.lists(cells, min_size=2, max_size=3), max_size=4), separators)
def test_the_dataset_does_not_depend_on_the_numpy_fast_path(load_dataset, rows, separator):
    padding = [["1.5", "2.5"]] * 12
    content = "\n".join(map(separator.join, [["x", "y"], *padding, *rows, *padding]))

    def get_result():
        try:
            dataset = load_dataset(content)
        except UserError as error:
            return str(error)
        return (
            dataset.x.tolist(),
            dataset.y.tolist(),
            dataset.skipped_row_count,
            dataset.first_skipped_line,
            dataset.notes,
        )

    with mock.patch.object(text_reader, "PAGE_CHARACTER_COUNT", 16):
        fast_path_result = get_result()
        with mock.patch.object(text_reader.TextSheet, "read_records", return_value=None):
            assert get_result() == fast_path_result


@deterministic_settings
@given(st.lists(st.lists(cells, min_size=3, max_size=3), max_size=3), st.integers(0, 300))
def test_column_types_do_not_depend_on_the_numpy_fast_path(open_table, rows, insert_index):
    padding = [["1.5", str(index % 2), str(index)] for index in range(300)]
    content = "\n".join(map(",".join, [["a", "b", "c"], *padding[:insert_index], *rows, *padding[insert_index:]]))

    def get_column_types():
        try:
            table = open_table(content)
            return (
                table.usable_indices,
                table.exclusion_reasons,
                table.select_columns("all", None, is_classification=True),
            )
        except UserError as error:
            return str(error)

    with mock.patch.object(text_reader, "PAGE_CHARACTER_COUNT", 256):
        actual = get_column_types()
        with mock.patch.object(text_reader.TextSheet, "read_records", return_value=None):
            assert actual == get_column_types()
