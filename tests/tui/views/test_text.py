"""The text around the panes, and the space that it leaves to them."""

import re

import pytest

from gdtui.config.presets import PRESETS
from gdtui.lessons.loader import load_lesson
from gdtui.plots.panes.base import ViewOptions
from gdtui.tui.session import Session
from gdtui.tui.views.screen import ScreenRenderer
from tests.harness import AppDriver, create_experiment
from tests.lessons.helpers import start_lesson

RACES = ("--optimizer gd,momentum,adam", "--preset rates", "--preset ravine --lr 0.1,0.2", "--cost w^2 --lr 0.1,0.2")


class Screen:
    """Draws without the app and without the panes' contents, and records their sizes."""

    def __init__(self, arguments, size, monkeypatch):
        self.session, self.size = Session(create_experiment(arguments), ViewOptions()), size
        self.renderer, self.pane_sizes = ScreenRenderer(self.session), {}
        monkeypatch.setattr("gdtui.plots.layout.render_panes", self._record_sizes)

    def _record_sizes(self, run_set, options, sizes):
        layout = self.renderer._panes
        self.pane_sizes = {name: sizes[view] for name, view in layout.panes_by_name.items() if view in sizes}
        for view, size in sizes.items():
            view.buffer = view.buffer.create_blank(*size, options.glyphs)

    def draw_step(self, step):
        """Return the rows at `step`, without the footer's."""
        self.session.simulation.seek(step)
        rows = self.renderer.draw(*self.size).to_text().split("\n")[:-1]
        self.session.is_introduction_unread = False
        return [row.strip() for row in rows]


@pytest.fixture
def create_screen(monkeypatch):
    return lambda arguments, size=(80, 24): Screen(arguments, size, monkeypatch)


@pytest.mark.parametrize("arguments", ["", "--lr 0.05", "--preset years", "--preset classes", "--optimizer adam"])
def test_fit_and_loss_have_eight_plot_rows_at_80_by_24(create_screen, arguments):
    screen = create_screen(arguments)
    for step in (0, 3, 300, 3000):
        rows = screen.draw_step(step)
        assert screen.pane_sizes["fit"] == screen.pane_sizes["loss"] == (40, 10)
        assert re.match(r"(Descending|Diverging|Crawling|Converged): ", rows[21])


@pytest.mark.parametrize("size", [(60, 16), (80, 24), (120, 40)])
@pytest.mark.parametrize("arguments", ["", "--lr 0.05", "--preset parabola", "--optimizer momentum", *RACES[:2]])
def test_panes_keep_their_size_during_playback(create_screen, arguments, size):
    screen = create_screen(arguments, size)
    screen.draw_step(0)
    initial_sizes = screen.pane_sizes
    for step in (1, 30, 100, 300):
        screen.draw_step(step)
        assert screen.pane_sizes == initial_sizes


@pytest.mark.parametrize("size", [(60, 16), (80, 24), (120, 40)])
@pytest.mark.parametrize("arguments", RACES)
def test_loss_pane_is_the_largest_in_a_race(create_screen, arguments, size):
    screen = create_screen(arguments, size)
    screen.draw_step(30)
    areas = {name: width * height for name, (width, height) in screen.pane_sizes.items()}
    assert screen.pane_sizes["loss"][1] >= {16: 6, 24: 16, 40: 15}[size[1]]
    assert areas.pop("loss") > max(areas.values(), default=0)


def test_update_that_outgrows_a_short_window_is_cut(create_screen):
    screen = create_screen("--preset hills --optimizer adam", (72, 20))
    assert "Enter More" not in " ".join(screen.draw_step(0))
    initial_sizes = screen.pane_sizes
    assert "Enter More" in " ".join(screen.draw_step(300))
    assert screen.pane_sizes == initial_sizes


def test_first_update_is_visible_with_the_introduction(create_screen):
    rows = create_screen("--preset houses").draw_step(0)
    assert rows[19] == "w = 0 − 0.01 × (-650) = 6.5"
    assert rows[21].startswith("Descending: ") and "press space" in rows[22]


def test_update_is_under_the_slope_pane_at_80_by_24(create_screen):
    screen = create_screen("--preset houses")
    assert screen.draw_step(1)[18:21] == [
        "next  new = old − rate × slope",
        "w = 6.5 − 0.01 × (-627.8) = 12.78",
        "b = 4 − 0.01 × (-386.2) = 7.863",
    ]
    assert screen.pane_sizes["slope"] == (40, 17)


@pytest.mark.parametrize("arguments", ["--lr 0.05", "--preset years --lr 0.01", "--preset features", "--batch-size 10"])
def test_abridged_verdict_keeps_the_fix_and_names_the_key(create_screen, arguments):
    screen = create_screen(arguments)
    verdict = " ".join(screen.draw_step(10_000)[21:])
    assert f"use rate {screen.session.simulation.run.fix.trainer.learning_rate:g}" in verdict
    assert verdict.endswith("Enter More")


def test_truncated_verdict_names_both_keys(create_screen):
    assert create_screen("--lr 0.05", (60, 16)).draw_step(0)[-2].endswith("…  a Apply cure  Enter More")


@pytest.mark.parametrize("size", [(60, 16), (80, 24), (120, 40)])
@pytest.mark.parametrize(
    ("arguments", "subject"),
    [
        ("", "a line"),
        ("--preset curve", "a curve"),
        ("--preset features", "a model"),
        ("--preset classes", "two classes"),
        ("--preset parabola", "formula"),
        ("--preset rates", "6 runs race"),
    ],
)
def test_first_screen_says_what_is_shown_and_what_to_press(create_screen, arguments, subject, size):
    screen = create_screen(arguments, size)
    assert re.search(rf"{subject}[\w ]*: press space( to play, n to step)?\.", " ".join(screen.draw_step(0)))
    assert "press space" not in " ".join(screen.draw_step(0))


def test_introduction_ends_with_a_key_and_returns_with_other_data():
    driver = AppDriver(size=(80, 24))
    assert "press space" in driver.get_text()
    assert "press space" not in driver.press_keys("r").get_text()
    assert "two classes: press space" in driver.press_keys("p classes enter").get_text()
    assert "Gradient descent fits" not in driver.press_keys("t enter").get_text()


@pytest.mark.parametrize("preset", [name for name in PRESETS if name not in ("rates", "rosenbrock")])
def test_only_a_converged_run_has_a_suggestion(create_screen, preset):
    screen = create_screen(f"--preset {preset}")
    for step in (1, 3000):
        text = " ".join(screen.draw_step(step))
        assert ("Try " in text) == ("Converged:" in text)


@pytest.mark.parametrize("arguments", ["", "--preset parabola", "--standardize", "--optimizer momentum", "--hold-b"])
def test_suggested_rate_diverges(create_screen, arguments):
    screen = create_screen(arguments)
    simulation = screen.session.simulation
    rate_text = re.search(r"past the limit: press r, then l, and enter (\S+)\.", screen.draw_step(3000)[-1])[1]
    simulation.restart()
    simulation.set_learning_rate(float(rate_text))
    simulation.seek(100)
    assert simulation.run.loss > 100 * simulation.run.get_loss(0)


def test_another_start_is_suggested_where_there_are_several_minima():
    driver = AppDriver("--preset double-well", (80, 24)).press_keys("g100 enter").advance_time()
    start = driver.simulation.run.start
    assert "Try another start: press m, then r." in driver.get_unwrapped_text()
    assert driver.press_keys("m r").simulation.run.start != start


def test_hidden_answers_hide_the_suggestion_and_the_full_verdict():
    driver = AppDriver("--preset parabola", (80, 24)).press_keys("g100 enter").advance_time()
    assert "Try a rate" in driver.get_text()
    for keys in (": Hide enter", "enter"):
        assert not re.search("Try|Converged", driver.press_keys(keys).get_text())
    assert "This step" in driver.get_text()


def test_lessons_have_no_suggestion_and_no_details_page(tmp_path):
    path = tmp_path / "lesson.toml"
    text_page = "[[page]]\nsetup = { preset = 'parabola' }\ntext = 'a'\n"
    path.write_text(f"version = 2\ntitle = 't'\n{text_page}{text_page}task = 'b'\nwhy = 'c'\ngoal.step.min = 500\n")
    driver = start_lesson(load_lesson(str(path))).press_keys("g100 enter").advance_time()
    assert "Converged:" in driver.get_text() and "Try a" not in driver.get_text()
    assert "page 2 of 2" in driver.press_keys("enter enter").get_text()


@pytest.mark.parametrize("arguments", ["", "--lr 0.05", "--preset rates"])
def test_footer_has_the_setup_entry_at_80_columns(arguments):
    driver = AppDriver(arguments, (80, 24)).press_keys("nnn")
    footer = driver.get_text().splitlines()[-1]
    assert footer.endswith("b Setup  ? Help  q Quit") and ("a Apply cure" in footer) == bool(arguments)
    assert "Setup: data, model and optimizer" in driver.click_on("b Setup").get_text()


def test_setup_menu_changes_the_data_the_model_and_the_optimizer():
    driver = AppDriver(size=(80, 24))
    driver.press_keys("b preset enter houses enter b model enter sum enter")
    experiment = driver.press_keys("b optimizer enter adam enter").simulation.initial_experiment
    assert (experiment.source.name, experiment.config.sum, experiment.run_configs[0][0]) == ("houses", True, "adam")
    assert "Model" not in driver.press_keys("p parabola enter b").get_text()
