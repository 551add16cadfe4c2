"""Separators and inline comments."""

import pytest

from tests.data.builders import build_csv


@pytest.mark.parametrize("comment", [" # odd", "#odd", " # odd, check 3", "\t# 7"])
@pytest.mark.parametrize("separator", [",", ";", " ", "\t"])
@pytest.mark.parametrize("commented_rows", [[1], [0, 1, 2]])
def test_an_inline_comment_is_ignored(load_dataset, comment, separator, commented_rows):
    rows = [f"{index}{separator}{index}.5{comment * (index in commented_rows)}" for index in range(3)]
    dataset = load_dataset("\n".join([f"x{separator}y", *rows]))
    assert (dataset.y_name, dataset.y.tolist()) == ("y", [0.5, 1.5, 2.5])


@pytest.mark.parametrize("labels", [("C#", "F#"), ("Flat # 1", "Flat # 2"), ('"a # b"', '"a # c"')])
def test_a_hash_in_a_text_cell_is_not_a_comment(load_dataset, labels):
    dataset = load_dataset(build_csv(4, x=[1, 5, 2], y=[3, 9, 4], name=labels), x="name", y="y")
    assert dataset.columns[0].labels == tuple(label.strip('"') for label in labels)


def test_a_hash_before_the_last_cell_is_not_a_comment(load_dataset):
    assert load_dataset(build_csv(3, x=[1, 5, 2], door=["12 #4", "7 #B"], y=[3, 9, 4])).y.tolist() == [3, 9, 4]


def test_decimal_commas_beside_an_empty_column_are_not_separators(open_table):
    assert open_table("x;y\n1,5;\n2,25;\n3,5;\n").usable_indices == (0,)


@pytest.mark.parametrize("header", ["", "when y\n"])
def test_a_space_separated_timestamp_is_one_cell(load_dataset, header):
    assert load_dataset(header + "2024-01-01 00:00:00 12\n2024-01-01 06:00:00 15\n").x.tolist() == [0, 0.25]
