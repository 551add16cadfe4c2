"""An error on the screen names a flag only if no menu can replace it."""

import io

import pytest

from gdtui.tui.views.errors import replace_flags
from tests.harness import AppDriver


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--sheet is for workbooks", "Sheet is for workbooks"),
        ("set --batch-size (--loss log) or --l2.", "set Batch size (loss log) or L2."),
        ("'--rows' and w--x are text", "'--rows' and w--x are text"),
        ("no file --rows.csv or --rows-2", "no file --rows.csv or --rows-2"),
        ("--report has no menu", "--report has no menu"),
    ],
)
def test_only_flags_of_settings_are_replaced(message, expected):
    assert replace_flags(message) == expected


@pytest.mark.parametrize(
    ("arguments", "keys", "expected"),
    [
        ("data.csv", ": sheet enter 2 enter", "Sheet"),
        ("--preset features", ": degree enter 50 enter", "weights"),
        ("--preset parabola", "h", "Hold b"),
        ("", "o dates.csv enter", "How should it be read?"),
    ],
)
def test_screen_shows_no_flag(write_table, arguments, keys, expected):
    write_table([1, 2, 4], [3, 5, 8])
    write_table(["01/02/2024", "01/03/2024"], [1, 2], name="dates.csv")
    driver = AppDriver(arguments).press_keys(keys)
    assert driver.session.message or driver.session.dialog.note
    assert expected in driver.get_text()
    assert "--" not in driver.get_text()


def test_flag_is_kept_for_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"1,3\n2,5\n4,9\n")))
    assert "start with --header" in AppDriver("-").press_keys(": header enter").get_text()
