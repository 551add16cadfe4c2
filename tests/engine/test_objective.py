"""An objective with five parameters and only the required members works in every layer above the engine."""

import csv
import json
import re

import numpy as np
import pytest

from gdtui.config.experiment import Experiment, RunConfig
from gdtui.config.settings import ExperimentConfig
from gdtui.config.sources import ProblemSource
from gdtui.engine.objective import ConstantCurvature, Geometry, Objective
from gdtui.engine.optimizers import OPTIMIZERS
from gdtui.engine.quadratic import QuadraticModel
from gdtui.messages.verdict import format_verdict
from gdtui.report.history import History
from gdtui.report.json_report import format_json
from gdtui.report.table import format_table
from gdtui.simulation.simulation import Simulation
from gdtui.simulation.stopping import run_until_stop_criterion
from tests.engine import oracle
from tests.harness import AppDriver

PARAMETER_NAMES = ("p", "q", "r", "s", "t")
HESSIAN = 2 * np.eye(5) - np.eye(5, k=1) - np.eye(5, k=-1)
MINIMIZER = np.array([1.0, -2, 3, 0.5, -1])
START = (0.0, 1.0, 0.0, 2.0, 0.0)
STABILITY_LIMIT = 2 / (2 + 3**0.5)  # the largest eigenvalue of HESSIAN is 2 + 2 cos 30°


class MinimalObjective(Objective):
    """A quadratic that declares no structure, and has no optional component."""

    parameter_names = PARAMETER_NAMES
    geometry = Geometry.NONCONVEX

    def compute_loss(self, points):
        offsets = np.subtract(points, MINIMIZER)
        return 1 + (offsets * (offsets @ HESSIAN)).sum(axis=-1) / 2

    def compute_gradients(self, points):
        return np.subtract(points, MINIMIZER) @ HESSIAN


class ClosedFormObjective(MinimalObjective):
    geometry = Geometry.QUADRATIC

    def __init__(self):
        origin = np.zeros(5)
        loss, gradient = float(self.compute_loss(origin)), self.compute_gradients(origin)
        self.curvature = ConstantCurvature(QuadraticModel.from_derivatives(loss, gradient, HESSIAN))


@pytest.fixture(params=[MinimalObjective, ClosedFormObjective])
def create_experiment(request):
    source = ProblemSource("tridiagonal", {}, formula_objective=request.param(), formula="tridiagonal")
    return lambda *run_configs: Experiment(source, ExperimentConfig(start=START)).with_run_configs(run_configs)


def compute_expected_gradient(parameters, _step=None):
    return HESSIAN @ (parameters - MINIMIZER)


def compute_expected_trajectory(optimizer_name, learning_rate, step_count, start=START):
    return oracle.compute_trajectory(compute_expected_gradient, start, learning_rate, step_count, optimizer_name)


def test_simulation_races_rewinds_and_branches(create_experiment):
    simulation = Simulation(create_experiment(*(RunConfig(name, 0.1) for name in OPTIMIZERS)))
    simulation.seek(60)
    simulation.seek(20)
    for run, name in zip(simulation.runs, OPTIMIZERS, strict=True):
        assert run.parameters == pytest.approx(compute_expected_trajectory(name, 0.1, 20)[-1])

    simulation.set_learning_rate(0.3)
    simulation.seek(30)
    branch_start = compute_expected_trajectory("gd", 0.1, 20)[-1]
    assert simulation.run.parameters == pytest.approx(compute_expected_trajectory("gd", 0.3, 10, branch_start)[-1])


@pytest.mark.parametrize(
    ("learning_rate", "expected_verdict"),
    [(0.2, "descending"), (0.53, "zigzagging"), (0.54, "diverging"), (1e-4, "crawling")],
)
def test_run_is_diagnosed_and_converges_after_its_fix(create_experiment, learning_rate, expected_verdict):
    simulation = Simulation(create_experiment(RunConfig("gd", learning_rate)))
    simulation.seek(40)
    assert simulation.run.diagnosis.verdict == expected_verdict
    if expected_verdict != "descending":
        simulation.apply_fix()
    run = simulation.run
    assert run.diagnosis.stability_limit == pytest.approx(STABILITY_LIMIT)

    run_until_stop_criterion(run, lambda _: None)
    assert format_verdict(run, simulation.initial_experiment).startswith("Converged")
    trajectory = compute_expected_trajectory("gd", run.trainer.learning_rate, simulation.step)
    assert trajectory[-1] == pytest.approx(MINIMIZER, abs=1e-4)


def test_reports_include_every_parameter(create_experiment):
    simulation = Simulation(create_experiment(RunConfig("adam", 0.1)))
    simulation.seek(7)
    expected = compute_expected_trajectory("adam", 0.1, 7)

    csv_text = "".join(History(simulation).iterate_csv(lambda _: None))
    rows = list(csv.DictReader(csv_text.splitlines()))
    assert np.array([[float(row[name]) for name in PARAMETER_NAMES] for row in rows]) == pytest.approx(expected)
    final_gradient = [float(rows[-1][f"slope_{name}"]) for name in PARAMETER_NAMES]
    assert final_gradient == pytest.approx(compute_expected_gradient(expected[-1]))

    report = json.loads(format_json(simulation))
    assert [report["runs"][0][name] for name in report["parameters"]] == pytest.approx(expected[-1])
    assert ["step", *PARAMETER_NAMES, "loss"] in [line.split() for line in format_table(simulation, None, str)]


def test_app_shows_the_selected_parameter(create_experiment):
    driver = AppDriver()
    driver.session.load_experiment(create_experiment(RunConfig("gd", 0.2)).with_options(hold_b=True))
    screen_text = driver.press_keys("nn vv").get_unwrapped_text()
    assert "J(r)" in screen_text
    assert re.findall(r"(\w) = \S+ − 0.2 ×", screen_text) == ["r"]
    assert "slope in t" in driver.press_keys("e").get_unwrapped_text()
