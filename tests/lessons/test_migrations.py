"""Lessons that were written for releases 0.1.0 and 0.2.0 keep their meaning."""

import math

import pytest

from gdtui.config.prediction import parse_prediction_inputs
from gdtui.errors import UserError
from gdtui.lessons.loader import load_lesson
from gdtui.lessons.schema import HideableElement
from tests.lessons.helpers import VERSION_1_PATH, open_lesson, start_lesson

MIXED_CSV = """area,rooms,built,member,city,rent
350,1,2020-01-15,True,Rome,520
480,3,2020-03-20,False,Oslo,640
620,2,2020-02-25,True,Rome,790
750,5,2020-06-13,False,Oslo,905
900,4,2020-04-30,False,Rome,1100
"""
SLOW_SETUP = 'preset = "line", lr = 0.001'  # crawling in 0.2.0, and now descending


def load_experiments(path):
    return [page.experiment for page in load_lesson(path).pages]


def format_verdict_question(*verdicts, step_count):
    choices = ", ".join(f'{{ answer = "{verdict}", text = "{verdict}" }}' for verdict in verdicts)
    return f'predict = "verdict"\nsteps = {step_count}\nchoice = [{choices}]'


def test_version_1_takes_narrow_formula_and_ignores_unused_options(write_lesson):
    path = write_lesson('cost = "e^2x + x^2", start = 1, beta = 0.5, seed = 3', "start = 2", version=1)
    losses = [experiment.objective.compute_loss(experiment.initial_parameters) for experiment in load_experiments(path)]
    assert losses == pytest.approx([math.e**2 + 1, 2 * math.e**2 + 4])


@pytest.mark.parametrize(
    ("csv_text", "expected_x"),
    [("id,y\n1,3\n2,5\n", [1, 2]), ("x,y\n1,3\n2,5\n3,1,000\n", [1, 2]), ("x,y\n1,3\n2,5\na,b\n4,9\n", [1, 2, 4])],
)
def test_version_1_resolves_ambiguous_table(write_lesson, csv_text, expected_x):
    experiments = load_experiments(write_lesson('file = "data.csv"', "lr = 0.01", version=1, csv_text=csv_text))
    assert [experiment.source.dataset.x.tolist() for experiment in experiments] == [expected_x] * 2
    with pytest.raises(UserError, match="page 1, key 'setup'"):
        load_lesson(write_lesson('file = "data.csv"', version=2, csv_text=csv_text))


@pytest.mark.parametrize(("text", "expected"), [("f_{w} {{w}} }", "f_3 {3} }"), ("{accuracy}", "unknown")])
def test_version_1_fills_every_placeholder(write_lesson, text, expected):
    lesson = load_lesson(write_lesson("start = 3", version=1, text=text))
    player = start_lesson(lesson).session.lesson_player
    assert player.fill_template(player.page.text) == expected


def test_version_1_length_limit_excludes_brace_escapes(write_lesson):
    assert load_lesson(write_lesson("", version=1, text="}" * 400)).pages[0].text.format() == "}" * 400


def test_version_1_quiet_page_hides_all_but_optimum(write_lesson):
    (page,) = load_lesson(write_lesson("", version=1, challenge="quiet = true\ngoal.step.min = 1")).pages
    assert page.hidden_until_done == page.hidden_when_done == set(HideableElement) - {HideableElement.OPTIMUM}


def test_version_1_question_shows_optimum():
    driver = open_lesson(str(VERSION_1_PATH))
    assert driver.session.lesson_player.is_awaiting_answer
    assert "(best 178" in driver.get_text()


@pytest.mark.parametrize(
    ("line", "error_pattern"), [('reveal = "limit"', "needs version = 2"), ('show = "limit"', "among")]
)
def test_version_1_refuses_version_2_keys_and_values(write_lesson, line, error_pattern):
    with pytest.raises(UserError, match=error_pattern):
        load_lesson(write_lesson("", version=1, challenge=f"{line}\ngoal.step.min = 1"))


def test_missing_heuristic_verdict_is_added_as_choice(write_lesson):
    challenge = format_verdict_question("stuck", "diverging", step_count=3000)
    driver = start_lesson(load_lesson(write_lesson("batch-size = 50", version=1, challenge=challenge)))
    assert "3 Converged" in driver.get_unwrapped_text()
    assert "Right." in driver.press_keys("3").get_unwrapped_text()


def test_descending_is_added_as_choice_only_beside_crawling(write_lesson):
    challenge = format_verdict_question("crawling", "diverging", step_count=3)
    (page,) = load_lesson(write_lesson(SLOW_SETUP, challenge=challenge)).pages
    assert [choice.outcome for choice in page.choices] == ["crawling", "diverging", "descending"]
    with pytest.raises(UserError, match="right answer, which is 'descending'"):
        load_lesson(write_lesson(SLOW_SETUP, challenge=format_verdict_question("stuck", "diverging", step_count=3)))


def test_met_goal_is_accepted_unless_crawling_also_meets_it(write_lesson):
    (page,) = load_lesson(write_lesson(SLOW_SETUP, challenge='goal.verdict = "descending"')).pages
    assert page.challenge.verdicts == ("descending",)
    with pytest.raises(UserError, match="already met"):
        load_lesson(write_lesson(SLOW_SETUP, challenge='goal.verdict = ["descending", "crawling"]'))


@pytest.mark.parametrize(
    ("setup", "setting_name", "expected"),
    [
        ('start = "0,05"', "start", (0, 5)),
        ('start = "1,000"', "start", (1, 0)),
        ('start = "(1 020)"', "start", (1, 20)),
        ('preset = "features", start = "1,5 2"', "start", (1, 5, 2)),
        ('lr = "1,05"', "lr", (1, 5)),
        ('lr = "0,05"', "lr", (0.05,)),
    ],
)
def test_comma_in_list_separates_values(write_lesson, setup, setting_name, expected):
    (experiment,) = load_experiments(write_lesson(setup))
    assert getattr(experiment.config, setting_name) == expected


@pytest.mark.parametrize(
    ("x", "predict", "expected_inputs"),
    [
        ("area", "0,2", [0.2]),
        ("area", "1.125", [1.125]),
        ("area,rooms", "1,050", [1, 50]),
        ("city,area,rooms", "rome,1,05", [1, 1, 5]),
    ],
)
def test_ambiguous_prediction_inputs_are_resolved(write_lesson, x, predict, expected_inputs):
    path = write_lesson(f'file = "data.csv", x = "{x}", predict = "{predict}"', csv_text=MIXED_CSV)
    (experiment,) = load_experiments(path)
    assert parse_prediction_inputs(experiment.config.predict, experiment.source.dataset).tolist() == expected_inputs


@pytest.mark.parametrize(
    ("x", "expected_names"),
    [('"all"', ("area", "rooms", "built")), ('["city", "rooms", "all"]', ("area", "rooms", "built", "city=Rome"))],
)
def test_all_selects_numbers_and_dates_in_table_order(write_lesson, x, expected_names):
    path = write_lesson(f'file = "data.csv", x = {x}', "lr = 1e-9", csv_text=MIXED_CSV)
    assert [experiment.feature_names for experiment in load_experiments(path)] == [expected_names] * 2


def test_penalty_disables_automatic_scaling(write_lesson):
    path = write_lesson('file = "data.csv"', "l2 = 1", "l2 = 1, precondition = true", csv_text=MIXED_CSV)
    assert [experiment.is_scaled for experiment in load_experiments(path)] == [True, False, True]
