"""What `gdtui run` prints about the columns that it used, omitted or skipped rows for."""

import pytest

PASSENGERS_CSV = """\
id,name,age,ticket,deck,boarded,member,cabins,fare,
1,Ann,22,113803,A,2024-01-01,True,,7.5,
2,Bo,,lost,B,2024-01-02,False,,71,
3,Cy,26,373450,,2024-01-03,False,,8,
4,Di,35,330877,A,2024-01-05,True,,53,
5,Ed,,17463,B,2024-01-08,False,,8.5,
6,Flo,54,349909,B,2024-01-09,True,,52,
7,Gus,2,347742,A,2024-01-11,False,,21,
"""


@pytest.fixture
def run_on_passengers(run_gdtui, tmp_path):
    def run_with_flags(flags):
        path = tmp_path / "passengers.csv"
        path.write_text(PASSENGERS_CSV)
        return run_gdtui(f"run {path} --steps 1 {flags}")

    return run_with_flags


def test_every_omitted_column_is_named(run_on_passengers):
    lines = run_on_passengers("--x all")[1].splitlines()
    assert [lines[1], *lines[3:5]] == [
        "x is age, member and y is fare.",
        'Text is a feature only when --x names it: "name", "deck".',
        'Left out: "id" (identifier); "ticket" (text on line 3: "lost"); "boarded" (dates); "cabins" (empty).',
    ]


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ("age", 'Skipped 2 rows with no usable value in "age" (first: line 3)'),
        ("deck,age", 'Skipped 3 rows with no usable value (first: line 3; 2 in "age"; 1 in "deck")'),
    ],
)
def test_skipped_rows_name_their_columns(run_on_passengers, x, expected):
    assert expected in run_on_passengers(f"--x {x}")[1]


def test_the_prediction_names_its_inputs(run_on_passengers):
    output = run_on_passengers("--x deck,boarded,all --predict b,2024-01-04,30,false")[1]
    assert "at deck = B, boarded = 2024-01-04, age = 30, member = False: " in output


def test_an_empty_column_is_one_line_with_exit_code_2(run_on_passengers):
    exit_code, _, stderr = run_on_passengers("--x age,cabins")
    assert (exit_code, stderr.count("\n")) == (2, 1)
    assert '"cabins" is empty' in stderr
