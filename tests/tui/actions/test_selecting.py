from gdtui.plots.terminal.cell_buffer import STYLE_SHIFT
from gdtui.plots.terminal.styles import StyleId
from tests.harness import AppDriver


def get_selected_name(driver):
    return driver.simulation.objective.parameter_names[driver.session.view.slice_index]


def test_arrows_select_only_between_v_and_escape():
    driver = AppDriver("--preset circles --lr 0.3", (80, 24)).press_keys("right right left")
    assert (driver.simulation.step, get_selected_name(driver)) == (1, "w1_1_1")
    assert "Slope" not in driver.get_text()
    keys = "v", "down", "down", "right", "right", "right", "left", "up", "up"
    names = [get_selected_name(driver.press_keys(key)) for key in keys]
    assert names == ["w1_1_2", "b1_1", "w1_2_1", "w2_1_2", "w3_1_1", "w3_1_1", "w2_1_1", "b2_2", "w2_2_4"]
    text = driver.press_keys("n").get_text()
    assert "J(w2_2_4)" in text and "next  w2_2_4 =" in text and "layer 2 unit 2" in text and "Esc Done" in text
    assert (driver.simulation.step, driver.simulation.run.trainer.learning_rate) == (2, 0.3)
    driver.press_keys("escape right")
    assert (driver.simulation.step, get_selected_name(driver)) == (3, "w2_2_4")
    assert "is the weight from layer 1 unit 4 to layer 2 unit 2" in driver.press_keys("e").get_text()


def test_click_selects_a_link_or_a_units_bias():
    driver = AppDriver("--preset three-classes --hold-b", (80, 24)).press_keys("n v down down down")
    assert get_selected_name(driver) == "w2_2"
    rows, columns = (driver.get_cell_buffer().cells[:18, :48] >> STYLE_SHIFT == StyleId.TANGENT).nonzero()
    driver.press_keys("right")
    assert get_selected_name(driver) == "w3_2"
    driver.press_keys("escape").click(int(columns.max()), int(rows[columns.argmax()]))
    assert get_selected_name(driver) == "w2_2" and driver.session.is_selecting
    text = driver.click(43, 3).get_text()
    assert "b1 is held at 0" in text and "the bias of output" in text
    assert driver.simulation.step == 1


def test_v_leaves_the_arrows_of_a_linear_model_alone():
    assert AppDriver().press_keys("v right").simulation.step == 1
