import numpy as np

import gdtui
from gdtui.diagnosis.learning_rate import score_trial
from gdtui.engine.trajectory import Trajectory
from tests.harness import create_simulation


def test_trial_score_has_the_convergence_step_of_the_diagnosis():
    run = create_simulation("--preset parabola").run
    run.seek(500)
    trial = Trajectory(run.trainer, run.trainer.create_initial_state(run.start))
    assert score_trial(trial, 500).convergence_step == run.diagnosis.steps


def test_default_rate_on_log_loss_is_the_inverse_of_the_largest_curvature():
    x, y = np.array([-2.0, -1, 0, 1, 2, 3]), [0, 1, 0, 1, 0, 1]
    design_matrix = np.column_stack((x, np.ones(6)))
    max_curvature = np.linalg.eigvalsh(design_matrix.T @ design_matrix / 6).max() / 4
    assert 0.5 < gdtui.fit(x, y, loss="log", standardize=False, steps=0).lr * max_curvature <= 1
