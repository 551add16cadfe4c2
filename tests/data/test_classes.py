"""A y with 3 to 20 classes: its order, and when it is the default column."""

import numpy as np
import pytest

import gdtui
from gdtui.errors import UserError
from gdtui.messages.notices import get_notices
from tests.harness import AppDriver, create_experiment


@pytest.mark.parametrize(
    ("cells", "flags", "expected_names"),
    [
        (["c2", "Bean", "c10", "apple", "BEAN "], "", ("apple", "Bean", "c10", "c2")),
        (["yes", "no", "maybe", "NA"], "", ("maybe", "no", "yes")),
        (["mild", "None", "severe", "fatal"], "", ("fatal", "mild", "None", "severe")),
        ([10, 2, -1.5], "--loss log", ("-1.5", "2", "10")),
        ([10, 2, -1.5], "", None),
    ],
)
def test_classes_are_sorted_and_named_in_a_notice(write_table, cells, flags, expected_names):
    experiment = create_experiment(f"{write_table(range(3 * len(cells)), 3 * cells)} --lr 1 {flags}")
    assert experiment.class_names == expected_names
    if expected_names:
        assert expected_names[int(experiment.model.training_data.targets[0])] == str(cells[0])
        assert ", ".join(expected_names) in " ".join(get_notices(experiment)).replace('"', "")


def test_array_labels_choose_softmax():
    labels = np.resize(["pear", "fig", "kiwi"], 9)
    result = gdtui.fit(np.arange(9), labels, steps=0, l2=1, predict=1)
    assert list(result.classes) == np.unique(labels).tolist()
    assert result.runs[0].prediction == pytest.approx([1 / 3] * 3)
    assert '"fig", "kiwi", "pear"' in repr(result)


@pytest.mark.parametrize("cells", [[f"kind {letter}" for letter in "abcdefghijklmnopqrstu"], list(range(21))])
def test_more_than_20_classes_are_rejected(write_table, cells):
    with pytest.raises(UserError, match=r"21 different values; the maximum is 20|2 to 20 values, and .* has 21"):
        create_experiment(f"{write_table(range(42), 2 * cells)} --y y --loss log")


@pytest.mark.parametrize(
    ("header", "flags", "expected_name"),
    [
        ("u,v,kind", "", "v"),
        ("u,v,kind", "--x all", "kind"),
        ("u,v,kind", "--x u,v", "kind"),
        ("u,v,kind", "--loss log", "kind"),
        ("u,kind,v", "--x all", "v"),
        ("u,kind,v", "--x all --loss log", "kind"),
        ("u,won,kind", "--x all --loss log", "won"),
    ],
)
def test_default_target(write_table, header, flags, expected_name):
    columns = {"u": np.sin(range(24)), "v": np.cos(range(24)), "kind": "abc" * 8, "won": [0, 1] * 12}
    filename = write_table(*map(columns.get, header.split(",")), header=header)
    assert create_experiment(f"{filename} --lr 1 {flags}").source.dataset.y_name == expected_name


def test_labels_of_a_table_with_more_columns_than_rows_are_not_the_default_target(write_table):
    filename = write_table(*np.random.default_rng(0).random((6, 6)), "aabbcc", header="p,q,r,s,t,u,kind")
    assert create_experiment(f"{filename} --x all").source.dataset.y_name == "u"


def test_column_picker_selects_classes_as_the_target(write_table):
    app = AppDriver(write_table(np.sin(range(12)), np.cos(range(12)), "abc" * 4, header="u,v,kind"))
    app.press_keys("c y right enter")
    assert app.simulation.initial_experiment.class_names == ("a", "b", "c")
