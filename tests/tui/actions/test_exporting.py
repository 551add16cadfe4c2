"""Saving the history and the screen, and copying the command."""

import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from gdtui.errors import UserError
from gdtui.report.atomic_write import AtomicWrite
from tests.harness import AppDriver, create_simulation


def test_history_is_saved_and_overwrites_only_after_confirmation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    driver, saved_path = AppDriver().press_keys("n up n x enter enter"), Path("gdtui-history.csv")
    assert [line.split(",")[-1] for line in saved_path.read_text().splitlines()] == ["lr", "0.01", "0.01", "0.015"]
    driver.press_keys("n x enter enter")
    assert "already exists" in driver.get_text()
    driver.press_keys("enter enter")
    assert saved_path.read_text().count("\n") == 4
    driver.press_keys("down enter")
    assert saved_path.read_text().count("\n") == 5
    assert "no such file" in driver.press_keys("x enter nowhere/a.csv enter").get_text()


@pytest.mark.parametrize("overwrite", [True, False])
def test_failed_write_leaves_the_directory_unchanged(tmp_path, overwrite):
    def generate_chunks():
        yield "half"
        raise OSError(28, "No space left on device")

    (tmp_path / "old.csv").write_text("kept")
    with pytest.raises(UserError, match="no space"):
        AtomicWrite(tmp_path / ("old.csv" if overwrite else "new.csv"), overwrite).write(generate_chunks())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.csv", "kept")]


def test_command_is_shown_and_copied():
    driver = AppDriver("--cost 'w^2 * 3' --start 1").press_keys("l0.2 enter x copy enter")
    assert driver.clipboard == "gdtui --cost 'w^2 * 3' --lr 0.2 --start 1"
    assert driver.clipboard in driver.get_text()


@pytest.mark.parametrize(
    ("arguments", "keys", "settings", "edited_step"),
    [
        ("", "nn", "the current rate, 0.01.", None),
        ("", "l0.02 enter nn", "the current rate, 0.02.", None),
        ("", "nnn l0.02 enter nn", "the current rate, 0.02.", 3),
        ("", "nnn l0.02 enter nn left left left", "the current rate, 0.01.", 3),
        ("", "nnn l0.02 enter nn r n", "the current rate, 0.02.", None),
        ("--start 1,2", "nn h n", "the current rate, 0.01, and with b held at 2.", 2),
        ("--decay 0.5", "nn", "the current rate, 0.01, before decay.", None),
        ("--lr 0.01,0.02", "n B l0.005 enter n A", "the current rates, 0.01 and 0.005.", 1),
    ],
)
def test_command_dialog_states_how_the_command_starts(arguments, keys, settings, edited_step):
    driver = AppDriver(arguments, (200, 40)).press_keys(f"{keys} x copy enter")
    assert f"This command starts from step 0 with {settings}" in driver.get_unwrapped_text()
    assert re.findall(r"first edited at step (\d+)", driver.get_unwrapped_text()) == (
        [str(edited_step)] if edited_step else []
    )
    copied = create_simulation(driver.clipboard.removeprefix("gdtui"))
    assert [(run.trainer.learning_rate, run.trainer.frozen_indices, run.start) for run in copied.runs] == [
        (run.trainer.learning_rate, run.trainer.frozen_indices, run.start) for run in driver.simulation.runs
    ]


def test_output_path_appears_only_after_the_write_completes(tmp_path):
    def generate_chunks():
        yield "half"
        assert not (tmp_path / "new.csv").exists()
        (tmp_path / "new.csv").write_text("someone else's")

    with pytest.raises(UserError, match="has taken that name"):
        AtomicWrite(tmp_path / "new.csv", overwrite=False).write(generate_chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["someone else's"]


def test_svg_contains_the_screen_with_user_text_escaped(write_table):
    driver = AppDriver(write_table([1, 2, 3], [2, 4, 7], header="<script>[red],y")).press_keys("n")
    svg = driver.call_in_app(driver.app.export_screenshot)
    svg_text = "".join(ElementTree.fromstring(svg).itertext()).replace("\xa0", " ")
    assert "step 1" in svg_text
    assert "x is <script>[red]" in svg_text
    assert "https://cdn" not in svg
