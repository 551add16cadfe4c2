"""The prompts and menus derive from the settings table and from the loss and optimizer registries."""

from dataclasses import dataclass

import pytest

from gdtui.config import experiment
from gdtui.config.setting import Arity, PromptText, SettingGroup, define_setting, get_settings
from gdtui.config.settings import SETTINGS, ExperimentConfig, get_prompt_settings
from gdtui.engine.objective import Geometry
from gdtui.engine.optimizers import OPTIMIZERS
from gdtui.models.losses import LOSSES, SquaredError
from tests.harness import AppDriver

MENU_KEYS = {SettingGroup.MODEL: ": model enter", SettingGroup.TRAINING: "u", SettingGroup.TABLE: "o two.csv enter"}


@pytest.fixture
def add_setting(monkeypatch):
    """Return a function that adds the row `zeta` to the settings table."""

    def add_row(default, group, **attributes):
        @dataclass(frozen=True, kw_only=True)
        class ExtendedConfig(ExperimentConfig):
            zeta: object = define_setting(default, group, "", prompt=PromptText("Zeta", "a new row"), **attributes)

        monkeypatch.setattr(experiment, "ExperimentConfig", ExtendedConfig)
        monkeypatch.setitem(SETTINGS, "zeta", get_settings(ExtendedConfig)["zeta"])

    return add_row


def get_item_names(driver):
    return [item.name for item in driver.session.dialog.items]


@pytest.mark.parametrize("group", MENU_KEYS)
def test_menu_and_palette_list_every_prompt_of_the_group(tmp_path, monkeypatch, add_setting, group):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.csv").write_text("a,b\n1,3\n2,5\n\nc,d\n7,1\n8,2\n9,4\n")
    add_setting(None, group)
    labels = [prompt.label for prompt in get_prompt_settings(group).values()]
    driver = AppDriver("--hidden 2 --loss huber --holdout 0.2").press_keys(MENU_KEYS[group])  # all of them apply
    assert "Zeta" in labels
    assert [name.removesuffix("…") for name in get_item_names(driver) if name.endswith("…")] == labels
    assert set(labels) <= set(get_item_names(driver.press_keys("escape :")))


@pytest.mark.parametrize(
    ("group", "keys"), [(SettingGroup.MODEL, ": model enter"), (SettingGroup.TRAINING, "u"), (SettingGroup.SOURCE, ":")]
)
def test_new_setting_is_edited_in_its_prompt(add_setting, group, keys):
    add_setting(1.5, group, parse=float)
    driver = AppDriver().press_keys(f"nn {keys} zeta enter")
    assert (driver.session.dialog.label, driver.session.dialog.text) == ("Zeta", "1.5")
    driver.press_keys("2.5 enter")
    assert (driver.simulation.initial_experiment.config.zeta, driver.simulation.step) == (2.5, 0)


def test_new_switch_is_toggled(add_setting):
    add_setting(False, SettingGroup.TRAINING, arity=Arity.SWITCH)
    driver = AppDriver()
    assert [driver.press_keys("u zeta enter").simulation.experiment.config.zeta for _ in range(2)] == [True, False]


def test_setting_that_requires_data_is_rejected_for_a_formula(add_setting):
    add_setting(1.5, SettingGroup.TRAINING, requires_data=True)
    driver = AppDriver("--preset parabola").press_keys("u zeta enter")
    assert "Zeta needs data" in driver.get_text()
    assert driver.session.dialog is None


def test_new_loss_is_in_the_model_menu(monkeypatch):
    monkeypatch.setitem(LOSSES, "zeta", None)  # so that the registration is undone

    class ZetaLoss(SquaredError):
        name, display_name, geometry = "zeta", "Zeta loss", Geometry.QUADRATIC
        value_factor = 0.5

    driver = AppDriver().press_keys(": model enter zeta enter n")
    assert isinstance(driver.simulation.initial_experiment.loss, ZetaLoss)
    assert "step 1 " in driver.get_text()


@pytest.mark.parametrize("menu_key", ["u", "k"])
def test_new_optimizer_is_in_the_menus(monkeypatch, menu_key):
    monkeypatch.setitem(OPTIMIZERS, "zeta", None)  # so that the registration is undone

    class ZetaOptimizer(OPTIMIZERS["gd"]):
        name = "zeta"

    driver = AppDriver().press_keys(f"{menu_key} zeta enter n")
    assert isinstance(driver.simulation.run.trainer.optimizer, ZetaOptimizer)
    assert "zeta" in driver.get_text().splitlines()[0]
