"""The iterates that `gdtui run` prints, each verified against one oracle step from the iterate before it.

Two correct loops can drift apart where the dynamics amplify rounding. A check of single steps has no such drift, so it
holds for every run, and claims about later steps can be tested on the verified iterates.
"""

import io
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from gdtui.diagnosis.analyzer import RunAnalyzer
from gdtui.diagnosis.verdict import Diagnosis
from tests.diagnosis.reference.objectives import FitObjective, FormulaObjective, compile_formula
from tests.diagnosis.reference.softmax import SoftmaxObjective
from tests.engine import oracle

OVERFLOW_THRESHOLD = 1e140  # the oracle's squares overflow not far above it


@dataclass(frozen=True)
class Trace:
    objective: FitObjective | FormulaObjective
    points: np.ndarray
    losses: np.ndarray  # computed by the oracle
    is_truncated: bool  # by an overflow or a domain error

    def is_at_minimum(self, first_step, step_count):
        points = self.points[first_step:][:step_count]
        return len(points) == step_count and self.objective.is_at_minimum(points, self.points[0])


def create_objective(command):
    if not command.file:
        return compile_formula(command.cost)
    objective = FitObjective(command)
    return SoftmaxObjective(command) if objective.is_logistic and objective.y.max() > 1 else objective


def record_trace(run_gdtui, command, step_count):
    """Run `command`, whose defaults must be resolved, for `step_count` steps, and verify each step."""
    # Only the iterates are read, and a verdict with its fix would cost more than they do.
    with patch.object(RunAnalyzer, "diagnose", return_value=Diagnosis()):
        exit_code, output, errors = run_gdtui(f"run {command} --steps {step_count} --format csv")
    assert exit_code == 0, errors
    header, _, body = output.replace(",,", ",nan,").partition("\n")
    columns = dict(zip(header.split(","), np.loadtxt(io.StringIO(body), delimiter=",", ndmin=2).T, strict=True))
    names = [name for name in columns if name[0] in "wb" and not np.isnan(columns[name][0])]
    original_points = np.column_stack([columns[name] for name in names])
    points = np.column_stack([columns[f"scaled_{name}" if command.is_scaled else name] for name in names])

    objective = create_objective(command)
    trace = Trace(objective, points, objective.compute_losses(points), len(points) <= step_count)
    start = np.array(command.start.split(","), float) if command.start else 0
    np.testing.assert_allclose(original_points[0], start, atol=1e-12, err_msg="start")
    assert_columns_match(original_points, objective.convert_to_original_scale(points), "original scale")
    assert_columns_match(columns["loss"], trace.losses, "loss")
    if command.holdout:
        assert_columns_match(columns["holdout_loss"], objective.compute_holdout_losses(points), "holdout_loss")
    verify_steps(trace, command)
    return trace


def assert_columns_match(actual, expected, name):
    is_comparable = ~(np.abs(expected) > OVERFLOW_THRESHOLD)
    tolerance = 1e-7 * np.abs(expected) + 1e-9 * (1 + np.abs(expected[0]))
    mismatches = np.argwhere(is_comparable & ~(np.abs(actual - expected) <= tolerance))
    assert not len(mismatches), f"{name} differs from the oracle at step {mismatches[0, 0]}"


def verify_steps(trace, command):
    points, objective = trace.points, trace.objective
    gradients, errors = objective.compute_gradients(points)
    settings = command.lr, command.optimizer, command.beta, command.beta2, command.decay
    updates, bounds = oracle.compute_updates(gradients, errors, *settings)
    expected = points + updates
    tolerance = bounds + 1e-10 * np.abs(updates) + 1e-15 * np.abs(points)
    has_overflowed = np.logical_or.accumulate((np.abs(gradients) > OVERFLOW_THRESHOLD).any(axis=1))
    is_correct = (np.abs(points[1:] - expected[:-1]) <= tolerance[:-1]).all(axis=1) | has_overflowed[:-1]
    step = is_correct.argmin() if len(is_correct) else 0
    assert is_correct.all(), f"step {step + 1} is {points[step + 1]}, expected {expected[step]}"
    if trace.is_truncated:
        next_values = np.append(objective.compute_losses(expected[-1:]), objective.compute_gradients(expected[-1:])[0])
        assert not (np.abs(next_values) < OVERFLOW_THRESHOLD).all(), f"the run ended early, at step {len(points) - 1}"
