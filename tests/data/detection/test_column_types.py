"""Column types are inferred from all rows, and determine `--x all` and the default y."""

from unittest import mock

import pytest

from gdtui.data.readers import text as text_reader
from gdtui.errors import UserError
from tests.data.builders import ROW_COUNT, build_csv, build_feature_csv

MIDDLE_ROWS = range(220, 790)  # outside the rows that the layout samples


@pytest.mark.parametrize("page_character_count", [256, text_reader.PAGE_CHARACTER_COUNT])
@pytest.mark.parametrize(("common", "rare"), [(0, 1), ("no", "yes")])
def test_a_rare_class_in_the_middle_is_the_target(open_table, common, rare, page_character_count):
    content = build_csv(sex=[0, 1], amount=[5, 8, 2], fraud=lambda index: rare if index == 450 else common)
    with mock.patch.object(text_reader, "PAGE_CHARACTER_COUNT", page_character_count):
        assert open_table(content).select_columns("all", None, is_classification=True) == ((0, 1), 2)


@pytest.mark.parametrize(("common", "third"), [((0, 1), 2), (("no", "yes"), "maybe")])
def test_a_third_value_in_the_middle_rules_out_a_target(open_table, common, third):
    content = build_csv(
        amount=[5, 8, 2], sold=[0, 0, 1], kind=lambda index: third if index == 450 else common[index % 2]
    )
    assert open_table(content).select_columns("amount", None, is_classification=True).y == 1


@pytest.mark.parametrize(("template", "offset"), [("{}", 0), ("{} kg", 0), ('"{},5"', 0.5)])
def test_a_column_that_starts_late_is_read(load_dataset, template, offset):
    dataset = load_dataset(
        build_feature_csv(lambda index: template.format(index) if index in MIDDLE_ROWS else ""), x="all"
    )
    assert dataset.inputs[1].tolist() == [index + offset for index in MIDDLE_ROWS]
    assert dataset.missing_counts == (("feature", ROW_COUNT - len(MIDDLE_ROWS)),)


def test_a_target_that_starts_late_keeps_the_header(load_dataset):
    dataset = load_dataset(
        build_csv(day=lambda index: index, sales=lambda index: index % 11 if index in MIDDLE_ROWS else "")
    )
    assert (dataset.x_name, dataset.y_name, len(dataset.y)) == ("day", "sales", len(MIDDLE_ROWS))


def test_a_column_that_is_text_in_most_rows_is_categorical(load_dataset):
    dataset = load_dataset(build_feature_csv(lambda index: "many" if index in MIDDLE_ROWS else 1), x="feature")
    assert (dataset.input_names, len(dataset.y)) == (("feature=many",), ROW_COUNT)


@pytest.mark.parametrize(
    ("feature", "reason"),
    [
        (lambda index: f"PC {index}" if index % 4 == 0 else 113_803 + index, "text with over 20 values"),
        (lambda index: "broken" if index == 500 else index, 'text on line 502: "broken"'),
        (lambda index: index if 400 < index < 500 else "NA", "mostly empty"),
        (["2024-01-31", "2024-02-05"], "dates"),
        (["1A", "2A"], 'labels such as "1A"'),
        (["2A", "2B", "3A"], "categorical"),
        (["yes", "no"], "categorical"),
        (["Oslo"], "constant text"),
        ([""], "empty"),
    ],
)
def test_all_omits_a_column_that_is_not_numbers(open_table, feature, reason):
    table = open_table(build_feature_csv(feature))
    assert table.select_columns("all", None) == ((0,), 2)
    assert table.exclusion_reasons == {1: reason}


@pytest.mark.parametrize("footer", ["Total,450,99", "\nSource: a survey, 2020", "# 1,2,3", "size,feature,price"])
def test_lines_that_are_not_rows_do_not_make_a_column_text(load_dataset, footer):
    dataset = load_dataset(build_feature_csv([1, 2, 6], 12) + footer, x="all")
    assert (dataset.input_names, len(dataset.y), dataset.skipped_row_count) == (("size", "feature"), 12, 0)


def test_a_second_table_does_not_change_the_types_of_the_first(load_dataset):
    content = build_feature_csv([1, 2, 6], 12) + "\n" + build_csv(year=[2020, 2021], town=["Oslo"], rent=[5, 6, 8])
    assert load_dataset(content, x="all", header="1").input_names == ("size", "feature")


@pytest.mark.parametrize("cells", [["True", "False", "NA"], ["TRUE", "FALSE", ""], ["WAHR", "FALSCH", "-"]])
def test_all_reads_booleans_as_0_and_1(load_dataset, cells):
    dataset = load_dataset(build_feature_csv(cells, 6), x="all")
    assert (dataset.input_names, dataset.inputs[1].tolist()) == (("size", "feature"), [1, 0, 1, 0])


def test_subtotal_labels_do_not_make_a_column_text(load_dataset):
    content = "day,a,y\n1,2,3\n2,5,4\nSubtotal,7,7\n3,1,9\n4,8,2\nSubtotal,9,11\n"
    assert load_dataset(content, x="all").inputs.tolist() == [[1, 2, 3, 4], [2, 5, 1, 8]]


def test_a_total_is_not_a_third_class(open_table):
    content = "name,sex,amount,sold\na,0,5,1\nb,0,8,0\nc,1,2,1\nd,0,4,1\nTotal,1,19,3\n"
    assert open_table(content).select_columns("all", None, is_classification=True).y == 3


@pytest.mark.parametrize("cells", [["5V", "12V", "9V"], ["5 kg", "12 kg", "9 kg"]])
def test_a_shared_suffix_is_a_unit(load_dataset, cells):
    assert load_dataset(build_feature_csv(cells, 3), x="feature").x.tolist() == [5, 12, 9]


@pytest.mark.parametrize("header_end", [",", ",notes"])
def test_an_empty_last_column_does_not_hide_the_labels(load_dataset, header_end):
    dataset = load_dataset(f"hours,sleep,result{header_end}\n1,5,fail,\n2,8,pass,\n3,6,fail,\n", x="all")
    assert (dataset.input_names, dataset.y_name) == (("hours", "sleep"), "result")


@pytest.mark.parametrize("options", [{"x": "size,feature"}, {"y": "feature"}])
def test_an_empty_column_is_rejected(load_dataset, options):
    with pytest.raises(UserError, match='"feature" is empty'):
        load_dataset(build_feature_csv([""], 4), **options)


def test_a_clean_table_is_parsed_once(load_dataset):
    with mock.patch.object(text_reader.np, "loadtxt", wraps=text_reader.np.loadtxt) as loadtxt:
        load_dataset(build_feature_csv(["Oslo", "Rome"]))
    assert loadtxt.call_count == 1
