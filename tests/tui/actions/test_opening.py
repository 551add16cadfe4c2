"""Opening a table, resolving its ambiguities and selecting its columns."""

import pytest

from tests.harness import AppDriver


def test_wide_table_opens_on_the_picker(write_table):
    driver = AppDriver().press_keys(
        f"o {write_table([3, 1, 4, 9], [1, 2, 3, 5], [2, 4, 6, 10], header='noise,size,price')} enter"
    )
    assert "which is x" in driver.get_text()
    driver.press_keys("right enter space").advance_time()
    assert "x is size and y is price" in driver.get_unwrapped_text()
    assert driver.simulation.run.original_parameters == pytest.approx((2, 0), abs=1e-4)


def test_explicit_learning_rate_applies_to_other_columns(write_table):
    driver = AppDriver(f"{write_table([3, 1, 4], [1990, 1992, 1995], [2, 4, 7], header='a,b,c')} --lr 0.01")
    driver.session.given_option_names = {"lr"}
    driver.press_keys("c right enter")
    assert (driver.simulation.run.trainer.learning_rate, driver.simulation.initial_experiment.is_scaled) == (
        0.01,
        False,
    )


@pytest.mark.parametrize(("keys", "expected_text"), [("o gone.csv enter", "gone.csv"), ("j w^^2 enter", "character 3")])
def test_load_error_keeps_the_run(keys, expected_text):
    driver = AppDriver().press_keys(f"nnn {keys}")
    assert expected_text in driver.get_unwrapped_text()
    assert driver.simulation.step == 3


def test_ambiguous_file_opens_the_resolution_menu(write_table):
    driver = AppDriver().press_keys(f"o {write_table(['01/02/2024', '01/03/2024'], [1, 2])} enter")
    assert "day-first" in driver.get_text()
    driver.press_keys("month enter")
    assert driver.simulation.initial_experiment.source.dataset.x.tolist() == [0, 1]


def test_dragged_path_is_unquoted(write_table):
    write_table([1, 2], [3, 5], name="my data.csv")
    assert "my data.csv" in AppDriver().press_keys("o").send("'my data.csv' ").press_keys("enter").get_text()


@pytest.mark.parametrize(
    ("keys", "x", "flags"),
    [
        ("enter", [1, 2], "--header 1"),
        ("down enter", [7, 8, 9], "--header 5"),
        ("Rows… enter 7-8 enter", [8, 9], "--rows 7-8"),
    ],
)
def test_resolution_menu_sets_the_read_options(tmp_path, keys, x, flags):
    (path := tmp_path / "two.csv").write_text("a,b\n1,3\n2,5\n\nc,d\n7,1\n8,2\n9,4\n")
    driver = AppDriver().press_keys(f"o {path} enter")
    assert "Line 5 starts a second table" in driver.get_unwrapped_text()
    assert driver.press_keys(keys).simulation.initial_experiment.source.dataset.x.tolist() == x
    assert flags in driver.press_keys("x copy enter").clipboard


def test_palette_overrides_the_detected_header(write_table):
    driver = AppDriver(str(write_table([1, 5, 6], [2, 7, 9])))
    assert len(driver.simulation.initial_experiment.source.dataset.x) == 3
    assert len(driver.press_keys(": Header enter 2 enter").simulation.initial_experiment.source.dataset.x) == 2


def test_identifier_column_can_be_selected_as_x(write_table):
    driver = AppDriver().press_keys(f"o {write_table([1, 2, 3], [3, 5, 8], header='id,y')} enter enter")
    assert driver.simulation.initial_experiment.source.dataset.x_name == "id"


def test_picker_measures_only_the_columns_in_view(write_table, monkeypatch):
    path = write_table(
        *([column, column + 1.5] for column in range(500)), header=",".join(f"c{index}" for index in range(500))
    )
    driver, requested_indices = AppDriver(str(path)).press_keys("c left"), set()
    table = driver.simulation.initial_experiment.source.table
    get_cells = table.get_sampled_cells
    monkeypatch.setattr(table, "get_sampled_cells", lambda index: requested_indices.add(index) or get_cells(index))
    assert "c499" in driver.get_text() and "500.5" in driver.get_text()
    assert 0 < len(requested_indices) < 100
