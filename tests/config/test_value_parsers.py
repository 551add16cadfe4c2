"""Numbers, lists and prediction inputs in the notations that people type."""

import math
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdtui.config import value_parsers
from gdtui.config.prediction import parse_prediction_inputs
from gdtui.data.cells.dates import parse_date
from gdtui.data.dataset import Dataset, Variable
from gdtui.errors import UserError
from gdtui.messages.formatting import count_distinguishing_digits, format_number


@pytest.mark.parametrize("text", ["0.01", "1e-2", ".01", "0,01", ",01", " 1E−2 ", "+0.010", "0,010", "０.０１"])
def test_learning_rate_accepts_common_notations(text):
    assert value_parsers.parse_learning_rate(text) == 0.01
    assert value_parsers.parse_learning_rates(text) == (0.01,)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("0", "above 0"),
        ("-1", "above 0"),
        ("nan", "not a number"),
        ("1e999", "too large"),
        ("1e-999", "from 1e-300"),
        ("1,000", "1000 or 1.000"),
        ("10²", "not a number"),
        ("", "type a"),
    ],
)
def test_invalid_learning_rate_error_names_the_cause(text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        value_parsers.parse_learning_rate(text)


def test_comma_is_a_separator_in_lists():
    assert value_parsers.parse_learning_rates("1,5") == (1, 5)
    assert value_parsers.parse_learning_rates("0.1, 0.01") == (0.1, 0.01)
    assert value_parsers.parse_parameters("0,5", ("w", "b")) == (0, 5)
    assert value_parsers.parse_parameters("(0, 5)", ("w", "b")) == (0, 5)
    with pytest.raises(UserError, match="comma always separates"):
        value_parsers.parse_parameters("0, 5", ("w",))


@pytest.mark.parametrize("text", ["1000", "1,000", "1 000", "1.000", "1_000", "1e3"])
def test_integer_accepts_digit_grouping(text):
    assert value_parsers.parse_int(text, "the count", 0, 5000) == 1000


@given(st.text("0123456789.,eE+-− _;()²x", max_size=12) | st.text())
def test_any_text_parses_to_finite_numbers_or_raises_user_error(text):
    for parse in (
        value_parsers.parse_learning_rates,
        lambda text: value_parsers.parse_parameters(text, ("w", "b")),
        lambda text: [value_parsers.parse_int(text, "the count", 0, 9)],
    ):
        with suppress(UserError):
            assert all(map(math.isfinite, parse(text)))


@given(st.floats(-1e300, 1e300), st.floats(-1e300, 1e300))
def test_distinct_numbers_are_formatted_distinctly(first, second):
    digits = count_distinguishing_digits(first, second)
    assert (format_number(first, digits) == format_number(second, digits)) == (first == second)
    assert float(format_number(first, digits)) == pytest.approx(first, rel=1e-3)


@pytest.mark.parametrize(("text", "expected"), [("1/2", 0.5), (" 1 / 1000 ", 0.001), ("-3/1,5", -2), ("½", 0.5)])
def test_float_accepts_fractions(text, expected):
    assert value_parsers.parse_float(text) == expected


@pytest.mark.parametrize("text", ["1/0", "1/", "1/2/3", "1e300/1e-300"])
def test_invalid_fraction_is_rejected(text):
    with pytest.raises(UserError):
        value_parsers.parse_float(text)


SIZE, ROOMS = Variable("size"), Variable("rooms")
DAY = Variable("day", first_date=parse_date("2024-01-01")[0])
CITY = Variable("city", ("Lima", "Paris", "Paris, Texas"))
STATE = Variable("state", ("Ohio", "Texas, USA", "USA"))
AGE_BIN = Variable("age", ("(0, 5]", "(5, 10]"))


def parse_inputs(text, *columns, column_values=(0, 1, 10)):
    input_count = sum(len(column.input_names) for column in columns)
    dataset = Dataset(np.array([column_values] * input_count, float), np.zeros(len(column_values)), columns)
    return parse_prediction_inputs(text, dataset).tolist()


def get_suggested_inputs(parse, text):
    with pytest.raises(UserError, match="is ambiguous") as error:
        parse(text)
    return re.findall(r"\(type (.*?)\)", str(error.value))


@pytest.mark.parametrize("text", ["0,2", "-1,25", "2,5e3", " ０，２ "])
def test_decimal_comma_in_a_single_value_list_is_ambiguous(text):
    for parse in (
        lambda text: parse_inputs(text, SIZE),
        lambda text: list(value_parsers.parse_parameters(text, ("w",))),
    ):
        decimal_suggestion, list_suggestion = get_suggested_inputs(parse, text)
        assert parse(decimal_suggestion) == [value_parsers.parse_float(text)]
        assert list_suggestion == "one at a time"


def test_predict_flag_reports_both_interpretations(run_gdtui):
    exit_code, _, stderr = run_gdtui("run --predict 0,2")
    assert exit_code == 2
    assert "the number 0.2 (type 0.2) or the two values 0 and 2" in stderr


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("0,02", [SIZE], [0.02]),
        (",5", [SIZE], [0.5]),
        ("1.500", [SIZE], [1.5]),
        ("0,2", [SIZE, ROOMS], [0, 2]),
        ("(3,100)", [SIZE, ROOMS], [3, 100]),
        ("0.5,0.05", [SIZE, ROOMS], [0.5, 0.05]),
        ("1,2, 3", [SIZE, ROOMS, SIZE], [1, 2, 3]),
        ("1,5; 2,5", [SIZE, ROOMS], [1.5, 2.5]),
        ("paris, texas", [CITY], [0, 1]),
        ("Paris, Texas,3", [CITY, ROOMS], [0, 1, 3]),
        ("Paris,3", [CITY, ROOMS], [1, 0, 3]),
        ("3,(5, 10]", [ROOMS, AGE_BIN], [3, 1]),
        ("Jan 31, 2024,3", [DAY, ROOMS], [30, 3]),
        ("31/01/2024", [DAY], [30]),
        ("1/31/2024", [DAY], [30]),
        ("02/02/2024", [DAY], [32]),
    ],
)
def test_unambiguous_inputs_are_accepted(text, columns, expected):
    assert parse_inputs(text, *columns) == expected


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("01/02/2024", [DAY], [[31], [1]]),
        ("01.02.2024 12:00", [DAY], [[31.5], [1.5]]),
        ("Paris, Texas, USA", [CITY, STATE], [[1, 0, 1, 0], [0, 1, 0, 1]]),
    ],
)
def test_each_suggested_input_parses_to_its_interpretation(text, columns, expected):
    suggestions = get_suggested_inputs(lambda text: parse_inputs(text, *columns), text)
    assert [parse_inputs(suggestion, *columns) for suggestion in suggestions] == expected


@pytest.mark.parametrize(
    ("text", "columns", "expected_message"),
    [
        ("1,234", [SIZE], "1234 or 1.234"),
        ("5%", [SIZE], "5 or 0.05"),
        ("1,000", [SIZE, ROOMS], r"type 1000\) or 2 values \(type 1,0"),
        ("1,05,Lima", [SIZE, ROOMS, CITY], r"type 1.05\) or 2 values \(type 1,5"),
        ("1,5,2", [SIZE, ROOMS], "has 3 values"),
        ("3,01/02/2024", [ROOMS, DAY], "2024-02-01.*2024-01-02"),
        ("24-01-31", [DAY], "like 2024-01-31"),
        ("Oslo,3", [CITY, ROOMS], "'Oslo' is not one of"),
    ],
)
def test_invalid_input_error_names_the_cause(text, columns, expected_message):
    with pytest.raises(UserError, match=expected_message):
        parse_inputs(text, *columns)


def test_period_is_ambiguous_in_a_column_of_thousands():
    def parse(text):
        return parse_inputs(text, SIZE, column_values=(800, 1200, 3000))

    assert [parse(text) for text in get_suggested_inputs(parse, "1.500")] == [[1500], [1.5]]
    assert parse("900.125") == [900.125]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,05", [(0.05, 0, 0, 0), (0, 5, 0, 0)]),
        ("1,000", [(1000, 0, 0, 0), (1, 0, 0, 0)]),
        ("2 050, 3", [(2050, 3, 0, 0), (2, 50, 3, 0)]),
        ("0,5; 1,5", [(0.5, 1.5, 0, 0), (0, 5, 1, 5)]),
        ("0,5 -2", [(0.5, -2, 0, 0), (0, 5, -2, 0)]),
    ],
)
def test_separator_that_could_be_part_of_a_number_is_ambiguous(text, expected):
    def parse(text):
        return value_parsers.parse_parameters(text, ("w1", "w2", "w3", "b"))

    assert [parse(suggestion) for suggestion in get_suggested_inputs(parse, text)] == expected


@given(
    st.lists(st.floats(-1e300, 1e300) | st.integers(-2000, 2000), min_size=1, max_size=4), st.sampled_from([",", ", "])
)
def test_formatted_parameters_round_trip(values, separator):
    assert value_parsers.parse_parameters(separator.join(map(repr, values)), ("w",) * len(values)) == tuple(values)


def test_learning_rate_list_is_never_split_before_a_leading_zero():
    assert value_parsers.parse_learning_rates("1,05") == (1.05,)
    assert value_parsers.parse_learning_rates("1e-05,0.05") == (1e-5, 0.05)
    with pytest.raises(UserError, match=r"1000 or 1\.000"):
        value_parsers.parse_learning_rates("1,000")
    with pytest.raises(UserError, match="with decimal points"):
        value_parsers.parse_learning_rates("1,05,2")
