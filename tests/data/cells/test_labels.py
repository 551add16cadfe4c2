"""The categories of a text feature, and the classes of a text target."""

import pytest

from tests.data.builders import build_csv, build_feature_csv


@pytest.mark.parametrize(
    "categories",
    [
        *(["Attached", "Detached", marker] for marker in ("None", "NA", "-", "Total", "Average")),
        ["2A", "2B", "3A"],
        ["1st", "2nd", "3rd"],
        ["1", "2", "3+"],
    ],
    ids=str,
)
def test_a_text_feature_keeps_all_its_categories(load_dataset, categories):
    dataset = load_dataset(build_feature_csv(categories, 12), x="size,feature")
    assert (set(dataset.columns[1].labels), len(dataset.y), dataset.notes) == (set(categories), 12, ())


@pytest.mark.parametrize("missing_marker", ["", "?", "...", "NaN", "null", "<NA>", "#N/A"])
def test_missing_values_in_a_text_feature_are_counted(load_dataset, missing_marker):
    dataset = load_dataset(build_feature_csv(["a", "b", missing_marker], 9), x="size,feature")
    assert dataset.missing_counts == (("feature", 3),)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("nein", "ja"), ("-", "+"), ("withdrew", "pass"), ("not guilty", "guilty"), ("None", "Mild"), ("cat", "dog")],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_positive_class_is_ranked_last(load_dataset, negative, positive, is_reversed):
    cells = [positive, negative] if is_reversed else [negative, positive]
    dataset = load_dataset(build_csv(4, hours=[1, 5, 2, 7], result=cells))
    assert dataset.target.labels == (negative, positive)
    assert dataset.y.tolist() == [cell == positive for cell in cells * 2]


@pytest.mark.parametrize("labels", [("no", "yes"), ("-", "+")])
def test_na_with_two_other_labels_is_a_missing_value(load_dataset, labels):
    dataset = load_dataset(build_csv(9, hours=[1, 5, 2, 7], result=[*labels, "NA"]))
    assert (dataset.target.labels, dataset.missing_counts) == (labels, (("result", 3),))


def test_spellings_of_one_label_are_one_class(load_dataset):
    dataset = load_dataset(build_csv(5, hours=[1, 5, 2, 7], result=["raté", "rate\u0301", "pass", "Pass.", "ｐａｓｓ"]))
    assert dataset.y.tolist() == [0, 0, 1, 1, 1]
