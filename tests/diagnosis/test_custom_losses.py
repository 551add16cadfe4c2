"""A new `Loss` class is diagnosed by its geometry, with no edit to the diagnosis."""

import re

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

from gdtui.diagnosis import forecast, local_search
from gdtui.diagnosis.fixes import validation
from gdtui.engine.objective import Geometry
from gdtui.engine.tasks import run_to_completion
from gdtui.messages.cause import describe_cause
from gdtui.messages.verdict import format_verdict
from gdtui.models import newton
from gdtui.models.losses import LOSSES, Loss
from gdtui.simulation.simulation import Simulation
from tests.harness import create_experiment


class PseudoHuberLoss(Loss):
    display_name = "pseudo-Huber"
    geometry = Geometry.CONVEX

    def compute_values(self, z, targets):
        return np.hypot(1, z - targets) - 1

    def compute_errors(self, z, targets):
        return (z - targets) / np.hypot(1, z - targets)


class ExpectileLoss(Loss):
    """Its gradient is unbounded, so it can diverge."""

    display_name = "expectile loss"
    geometry = Geometry.CONVEX

    def compute_values(self, z, targets):
        return self.compute_errors(z, targets) * (z - targets) / 2

    def compute_errors(self, z, targets):
        return np.where(z > targets, 1.0, 0.9) * (z - targets)


class MeanAbsoluteError(Loss):
    display_name = "MAE"
    geometry = Geometry.NONSMOOTH

    def compute_values(self, z, targets):
        return np.abs(z - targets)

    def compute_errors(self, z, targets):
        return np.sign(z - targets)


RNG = np.random.default_rng(3)
X = RNG.normal(0.5, 1, (30, 3))
Y = X @ [2, -1, 0.5] + 3 + RNG.standard_t(2, 30)
DESIGN = np.column_stack((X, np.ones(30)))


@pytest.fixture
def simulate_loss(monkeypatch, write_table):
    def simulate(loss_class, arguments="", targets=Y):
        monkeypatch.setattr(loss_class, "name", "custom", raising=False)
        monkeypatch.setitem(LOSSES, "custom", loss_class)
        monkeypatch.setattr(forecast, "FORECAST_BUDGET_US", 50_000)  # about 2,300 steps, for speed
        path = write_table(*X.T, targets, header="p,q,r,y")
        return Simulation(create_experiment(f"{path} --x all {arguments}").with_options(loss="custom"))

    return simulate


def get_advice(simulation):
    advice = format_verdict(simulation.run, simulation.initial_experiment)
    assert not re.search("separable|log loss|half-MSE|saddle|no minimum", advice)
    return advice


def compute_min_loss(loss_class, design=DESIGN):
    row_count, parameter_count = design.shape
    if loss_class is MeanAbsoluteError:  # the dual linear program
        return -linprog(-Y / row_count, A_eq=design.T, b_eq=np.zeros(parameter_count), bounds=(-1, 1)).fun
    compute_values = loss_class().compute_values
    return minimize(lambda weights: compute_values(design @ weights, Y).mean(), np.zeros(parameter_count)).fun


@pytest.mark.parametrize(
    ("loss_class", "learning_rate", "verdict", "cause_text"),
    [
        (PseudoHuberLoss, 8, "stuck", "pseudo-Huber does not overflow"),
        (ExpectileLoss, 1.1, "diverging", "blows up"),
        (MeanAbsoluteError, 0.3, "stuck", "only bounces, and the loss averages"),
    ],
)
def test_high_rate_is_diagnosed_and_its_fix_converges(
    simulate_loss, monkeypatch, loss_class, learning_rate, verdict, cause_text
):
    monkeypatch.setattr(validation, "HORIZON_STEPS", 1_000)  # within the shortened forecast
    simulation = simulate_loss(loss_class, f"--lr {learning_rate}")
    simulation.seek(300)
    assert simulation.run.diagnosis.verdict == verdict
    assert cause_text in get_advice(simulation)
    assert (simulation.run.diagnosis.stability_limit is None) == (loss_class is MeanAbsoluteError)
    fix = simulation.run.fix
    parameters = fix.trainer.run_steps(fix.trainer.create_initial_state(fix.start), fix.steps)[-1, :4]
    assert fix.trainer.objective.compute_loss(parameters) == pytest.approx(compute_min_loss(loss_class), rel=1e-3)


@pytest.mark.parametrize(("arguments", "design"), [("", DESIGN), ("--hold-b", X)])
def test_nonsmooth_limit_point_is_the_global_minimum(simulate_loss, arguments, design):
    trainer = simulate_loss(MeanAbsoluteError, f"--lr 0.1 {arguments}").run.trainer
    limit_point = run_to_completion(local_search.find_limit_point(trainer, np.zeros(4)))
    assert limit_point.loss == pytest.approx(compute_min_loss(MeanAbsoluteError, design), rel=1e-8)


def test_newton_failure_is_not_reported_as_separable_classes(simulate_loss, monkeypatch):
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 0)
    simulation = simulate_loss(PseudoHuberLoss, "--lr 0.5")
    simulation.seek(300)
    assert get_advice(simulation).startswith("Converged")
    assert simulation.run.loss == pytest.approx(compute_min_loss(PseudoHuberLoss))


def test_unlocated_minimum_is_reported_as_unknown(simulate_loss, monkeypatch):
    monkeypatch.setattr(local_search, "ELLIPSOID_BUDGET_US", 0)
    run = simulate_loss(MeanAbsoluteError, "--lr 0.3").run
    assert (run.diagnosis.verdict, run.diagnosis.steps) == ("descending", None)
    run.seek(300)
    assert "only swings between" in describe_cause(run)
    assert "the best loss is unknown" in describe_cause(run)


def test_steps_are_not_extrapolated_far_from_the_optimum(simulate_loss):
    run = simulate_loss(PseudoHuberLoss, "--lr 0.5", targets=Y + 1e6).run
    assert run.diagnosis.steps is None
    assert "too much work to forecast" in describe_cause(run)
