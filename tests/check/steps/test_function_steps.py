"""The step check on a hand-written ReLU network, through finite differences."""

import numpy as np
import pytest

from gdtui.check.replay.conventions import KnownSettings
from gdtui.check.steps.checker import check_function_steps
from tests.check.steps.loops import X, Y, create_records, get_bug_names

SLICES = {"W1": slice(0, 16), "b1": slice(16, 24), "W2": slice(24, 32), "b2": slice(32, 33)}


def compute_layers(theta):
    hidden = np.maximum(X @ theta[:16].reshape(2, 8) + theta[16:24], 0)
    return hidden, hidden @ theta[24:32] + theta[32] - Y


def compute_loss(_index, theta):
    return float(np.mean(compute_layers(theta)[1] ** 2))


def check_network(bug=None, dtype=float):
    theta, parameters = np.random.default_rng(1).normal(0, 0.5, 33).astype(dtype), []
    for _ in range(12):
        parameters.append(theta)
        hidden, errors = compute_layers(theta)
        deltas = 2 * errors / len(Y)
        unmasked = np.outer(deltas, theta[24:32])
        masked = unmasked * (hidden > 0)
        first_layer = X.T @ (unmasked if bug == "no mask" else masked)
        gradient = np.concatenate((first_layer.ravel(), masked.sum(axis=0), deltas @ hidden, [deltas.sum()]))
        theta = (theta + (0.002 if bug == "ascent" else -0.02) * gradient).astype(dtype)
    records = create_records(parameters, [compute_loss(0, point) for point in parameters], SLICES)
    return check_function_steps(records, compute_loss, KnownSettings())


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_correct_backpropagation_gives_its_rate(dtype):
    finding = check_network(dtype=dtype)
    assert (finding.outcome, finding.settings.lr) == ("correct", 0.02)


def test_wrong_array_is_located():
    finding = check_network("no mask")
    assert finding.agrees == {"loss": True, "W1": False, "b1": True, "W2": True, "b2": True}


def test_flipped_sign_needs_no_knowledge_of_the_model():
    assert get_bug_names(check_network("ascent")) == ["flipped-sign"]


def test_kink_at_a_recorded_point_is_not_accused():
    parameters = [[1 - step / 8, min(step - 3, 0) / 8] for step in range(7)]  # the second one stops at its kink
    records = create_records(parameters, [w + max(-v, 0) for w, v in parameters], {"w": slice(0, 1), "v": slice(1, 2)})
    finding = check_function_steps(records, lambda _, point: point[0] + max(-point[1], 0), KnownSettings())
    assert finding.outcome == "correct"


def test_free_rate_in_one_dimension_is_no_evidence():
    parameters = [[1 / (1 + step + np.sin(step**2) / 3)] for step in range(12)]
    records = create_records(parameters, [w**2 for (w,) in parameters], {"w": slice(0, 1)})
    assert check_function_steps(records, lambda _, point: point[0] ** 2, KnownSettings()).outcome == "ambiguous"
