"""Column names, and the selection of x and y."""

import pytest

from gdtui.errors import UserError
from tests.data.builders import build_csv

IDENTIFIER_NAMES = (
    "OrderId",
    "User ID",
    "ORDERID",
    "person_id",
    "ID_person",
    "S.No",
    "Order #",
    "Unnamed: 0",
    "caseid",
)


@pytest.mark.parametrize(("x", "expected"), [("c,all", "cab"), ("all,a", "bca"), ("c,all,a", "cba"), ("b,a", "ba")])
def test_features_keep_the_requested_order(load_dataset, x, expected):
    dataset = load_dataset(build_csv(9, a=[1, 5], b=[2, 7, 3], c=[4, 0, 9, 8], y=[3, 9, 4, 1, 7]), x=x)
    assert dataset.input_names == tuple(expected)
    assert dataset.inputs[:, 0].tolist() == [{"a": 1, "b": 2, "c": 4}[name] for name in expected]


@pytest.mark.parametrize(
    ("content", "expected_indices"),
    [
        ("x,y\n1,5\n2,6\n3,8\n", (0, 1)),
        *((f"{name},a,b\n1,5,1\n2,6,7\n3,8,2\n", (1, 2)) for name in IDENTIFIER_NAMES),
        *((f"{name},a,b\n4,5,1\n2,6,7\n9,8,2\n", (0, 1, 2)) for name in ("paid", "price index", "no of rooms")),
        ("index,a,b\n1.5,5,1\n2.5,6,7\n3,8,2\n", (0, 1, 2)),
        ("day,a,b\n1,5,1\n2,6,7\n3,8,2\n", (0, 1, 2)),
        ("1,5,1\n2,6,7\n3,8,2\n", (1, 2)),
        ("a,b,\n5,1,1\n6,7,2\n8,2,3\n", (0, 1, 2)),
        ("a,name,b,empty\n5,Ann,1,\n6,Bo,7,\n", (0, 2)),
    ],
)
def test_identifiers_and_text_columns_are_not_usable(open_table, content, expected_indices):
    assert open_table(content).usable_indices == expected_indices


def test_columns_are_selected_by_name_or_number(open_table):
    table = open_table("Alpha, Beta ,1\n4,5,6\n7,8,9\n")
    assert table.select_columns(None, None) == ((0,), 2)
    assert table.select_columns(" beta", "ALPHA") == ((1,), 0)
    assert table.select_columns("1", "2") == ((2,), 1)
    assert table.select_columns(None, "alpha") == ((1,), 0)
    with pytest.raises(UserError, match=r'no column "4"\. The columns are "Alpha", "Beta", "1"'):
        table.select_columns("4", None)


def test_a_column_selector_selects_exactly_its_column(open_table):
    table = open_table(f"a,a,A,2,,-z,\x1b[31m,{'long' * 40}\n" + "1,2,3,4,5,6,7,8\n" * 3)
    selectors = [table.get_column_selector(index) for index in range(8)]
    assert [table.select_columns(selector, "1").x[0] for selector in selectors] == list(range(8))
    assert table.get_column_selector(2) == "A"


def test_names_are_sanitized_and_truncated(open_table):
    table = open_table(f"[red]a,\x1b[2J=1+1,,{'n' * 500}\n" + "1,2,3,b\x1bell\n" * 30)
    assert table.names[:3] == ("[red]a", "?[2J=1+1", "column 3")
    assert len(table.names[3]) <= 60


def test_an_identifier_is_used_only_when_named(load_dataset):
    with pytest.raises(UserError, match=r'"id" only numbers the rows. Add --x id'):
        load_dataset("id,y\n1,5\n2,6\n3,8\n")
    assert load_dataset("id,y\n1,5\n2,6\n3,8\n", x="id").x.tolist() == [1, 2, 3]


def test_duplicate_names_are_disambiguated(load_dataset):
    content = "x,y,y\n1,3,10\n2,5,30\n"
    assert load_dataset(content).y_name == "y (column 3)"
    with pytest.raises(UserError, match="--y 2 or --y 3"):
        load_dataset(content, y="y")


def test_text_that_never_repeats_is_not_the_default_target(load_dataset):
    with pytest.raises(UserError, match='"town" contains text, such as "Oslo" on line 2'):
        load_dataset("x,town\n1,Oslo\n2,Lima\n3,Rome\n")
