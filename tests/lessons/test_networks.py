"""Lessons on networks: the selected weight, and the metrics of layers."""

import re

import numpy as np
import pytest

from gdtui.errors import UserError
from gdtui.lessons.loader import load_lesson
from gdtui.lessons.metrics import compute_metrics
from gdtui.tui.actions import lessons
from tests.harness import AppDriver, create_simulation

# On x = 1, 2 the first unit computes 2x + 1, and the other two are 0.
RELU_SETUP = "file = 'data.csv', hidden = [3], activation = 'relu', lr = 0.01, start = [2,1, -1,0, 0,-1, 3,0,5,4]"


def test_metrics_follow_the_selected_weight(write_lesson):
    text = "{w} {b} {slope_w} {slope_b} {dead_units} {zero_weights}"
    challenge = "weight = 'w2_1_1'\npanes = ['network']\nnumber = 'w'\nsteps = 1"
    lesson = load_lesson(write_lesson(RELU_SETUP, text=text, challenge=challenge, csv_text="x,y\n1,12\n2,17\n"))
    driver = AppDriver()
    driver.call_in_app(lambda: lessons.start_lesson(driver.session, lesson))
    # The errors are 13 − 12 and 19 − 17, and the unit's values are 3 and 5.
    assert "3 4 13 3 2 2" in driver.get_text() and "6 Network" in driver.get_text()
    assert lesson.pages[0].challenge.expected_value == pytest.approx(3 - 0.01 * 13)
    assert driver.simulation.objective.parameter_names[driver.session.view.slice_index] == "w2_1_1"


def test_holdout_metrics_of_softmax_at_zero():
    metrics = compute_metrics(create_simulation("--preset three-classes --holdout 0.25 --split last"))
    assert (metrics["holdout_loss"], metrics["holdout_accuracy"]) == pytest.approx((np.log(3), 100 / 3))
    assert np.isnan(metrics["dead_units"])


@pytest.mark.parametrize(
    ("setup", "challenge", "expected_error"),
    [
        ("preset = 'xor'", "goal.loss_ratio.max = 2", "this run has no loss_ratio"),
        ("preset = 'line'", "goal.dead_units.min = 1", "this run has no dead_units"),
        ("preset = 'xor'", "weight = 'w9'\ngoal.step.min = 1", "from w1_1_1 to w2_1_4"),
    ],
)
def test_missing_metric_or_weight_is_refused(write_lesson, setup, challenge, expected_error):
    with pytest.raises(UserError, match=re.escape(expected_error)):
        load_lesson(write_lesson(setup, challenge=challenge))
