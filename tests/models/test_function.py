"""Python functions as objectives."""

import math
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory
from gdtui.errors import UserError
from gdtui.models import function as function_module
from gdtui.models.function import FunctionObjective

START = (0.5, -2.0, 3.0)


def compute_loss(w):
    return w[0] ** 2 * w[1] + np.sin(w[2]) * w[0]


def compute_gradient(w):
    return [2 * w[0] * w[1] + np.sin(w[2]), w[0] ** 2, np.cos(w[2]) * w[0]]


@pytest.mark.parametrize("gradient", [None, compute_gradient])
def test_derivatives_match_the_analytic_ones(gradient):
    objective = FunctionObjective(compute_loss, START, gradient)
    points = np.random.default_rng(0).normal(size=(2, 4, 3))
    assert objective.compute_loss(points) == pytest.approx(np.apply_along_axis(compute_loss, -1, points))
    expected_gradients = np.apply_along_axis(compute_gradient, -1, points)
    assert objective.compute_gradients(points) == pytest.approx(expected_gradients, abs=1e-9)
    a, b, c = START
    expected_hessian = np.array([[2 * b, 2 * a, np.cos(c)], [2 * a, 0, 0], [np.cos(c), 0, -np.sin(c) * a]])
    assert objective.compute_hessian(START) == pytest.approx(expected_hessian, abs=1e-6)


def test_functions_may_modify_their_argument_and_reuse_their_result():
    buffer = np.zeros(2)

    def square_in_place(w):
        w **= 2
        return w.sum()

    objective = FunctionObjective(square_in_place, (1.0, 2.0), lambda w: np.multiply(w, 2, out=buffer))
    points = np.array([[1.0, 2.0], [3.0, 4.0]])
    assert objective.compute_loss(points).tolist() == [5, 25]
    assert objective.compute_gradients(points).tolist() == [[2, 4], [6, 8]]


def test_nonfinite_parameters_are_never_passed():
    objective = FunctionObjective(lambda w: int(w[0]), (1.0,), lambda w: int(w[0]))
    points = [[np.inf], [2.0], [np.nan]]
    np.testing.assert_equal(objective.compute_loss(points), [np.nan, 2, np.nan])
    np.testing.assert_equal(objective.compute_gradients(points), [[np.nan], [2], [np.nan]])


def test_trajectory_computes_each_gradient_once():
    arguments = []
    objective = FunctionObjective(compute_loss, START, lambda w: arguments.append(tuple(w)) or compute_gradient(w))
    arguments.clear()
    trainer = Trainer(objective, 1e-3)
    Trajectory(trainer, trainer.create_initial_state(START)).extend_to(100)
    assert len(arguments) == len(set(arguments)) > 100


@pytest.mark.parametrize(("call_seconds", "expected_us"), [(1e-7, 3), (8e-6, 3), (5e-3, 3_000), (1, 3_000_000)])
def test_step_cost_follows_the_measured_duration(monkeypatch, call_seconds, expected_us):
    monkeypatch.setattr(function_module, "time", SimpleNamespace(perf_counter=count(0, call_seconds).__next__))
    assert FunctionObjective(compute_loss, START).step_microseconds == 6 * expected_us
    assert FunctionObjective(compute_loss, START, compute_gradient).step_microseconds == 2 * expected_us


@pytest.mark.parametrize("value", [None, "1", 1j, [1, 2], [[1], [1, 2]], np.zeros((3, 1))])
def test_invalid_return_value_is_refused(value):
    with pytest.raises(UserError, match="must return one real number"):
        FunctionObjective(lambda w: value, START)
    with pytest.raises(UserError, match=r"in the shape of start, \(3,\)"):
        FunctionObjective(compute_loss, START, lambda w: value).compute_gradients(START)


def test_exception_propagates_with_the_parameters_in_a_note():
    with pytest.raises(ZeroDivisionError, match=r"called it with \[0\.0\]"):
        FunctionObjective(lambda w: 1 / float(w[0]), (0.0,))


def test_domain_error_away_from_the_start_is_nan():
    objective = FunctionObjective(lambda w: math.log(w[0]), (1.0,), lambda w: 1 / float(w[0]))
    assert np.isnan([objective.compute_loss([-1.0]), *objective.compute_gradients([0.0])]).all()
