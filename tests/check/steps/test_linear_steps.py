"""The step check on linear models."""

from dataclasses import replace

import numpy as np
import pytest

from tests.check.steps.loops import (
    IS_WEIGHT,
    START,
    X,
    Y,
    check_records,
    compute_gradient,
    compute_mse,
    create_records,
    descend,
    get_bug_names,
    record_loop,
)


def accumulate(state, name, value, beta):
    state[name] = beta * state.get(name, 0) + value
    return state[name]


def update_with_adam(theta, gradient, state, step):
    mean = accumulate(state, "m", 0.1 * gradient, 0.9) / (1 - 0.9 ** (step + 1))
    variance = accumulate(state, "v", 0.001 * gradient**2, 0.999) / (1 - 0.999 ** (step + 1))
    return theta - 0.05 * mean / (np.sqrt(variance) + 1e-8)


OPTIMIZER_UPDATES = {
    "gd": descend,
    "momentum": lambda theta, g, state, _: theta - 0.03 * accumulate(state, "v", g, 0.8),
    "nesterov": lambda theta, g, state, _: theta - 0.03 * (g + 0.7 * accumulate(state, "v", g, 0.7)),
    "adagrad": lambda theta, g, state, _: theta - 0.2 * g / np.sqrt(accumulate(state, "s", g**2, 1)),
    "rmsprop": lambda theta, g, state, _: theta - 0.02 * g / np.sqrt(accumulate(state, "s", 0.01 * g**2, 0.99)),
    "adam": update_with_adam,
}
SCHEDULES = {
    "step": lambda step: 0.5 ** (step // 6),
    "exponential": lambda step: 0.95**step,
    "inverse-time": lambda step: 1 / (1 + 0.1 * step),
    "cosine": lambda step: (1 + np.cos(np.pi * step / 24)) / 2,
    "varying": lambda step: 1 + np.sin(step**2) / 2,
}


def update_weights_first(theta, gradient, state, step):
    theta = theta - 0.03 * gradient * IS_WEIGHT
    return theta - 0.03 * compute_gradient(theta) * (1 - IS_WEIGHT)


def update_row_by_row(theta, gradient, state, step):
    for row in range(len(Y)):
        theta = theta - 0.01 * compute_gradient(theta, [row])
    return theta


def update_with_broadcast(theta, gradient, state, step):
    errors = ((X @ theta[:2] + theta[2])[:, None] - Y).mean(axis=1)
    return theta - 0.03 * np.append(errors @ X, errors.sum()) / len(Y)


INCORRECT_UPDATES = [
    ("flipped-sign", "wb", lambda theta, g, *_: theta + 0.03 * g),
    ("flipped-sign", "w", lambda theta, g, *_: theta + 0.03 * g * [1, 1, -1]),
    ("not-simultaneous", "b", update_weights_first),
    ("broadcast", "w", update_with_broadcast),
    ("gradient-not-reset", "wb", lambda theta, g, state, _: theta - 0.03 * accumulate(state, "g", g, 1)),
    ("gradient-not-reset", "b", lambda theta, g, state, _: theta - 0.03 * accumulate(state, "g", g, 1 - IS_WEIGHT)),
    ("missing-x", "w", lambda theta, g, *_: theta - 0.03 * g[2]),
    ("b-not-updated", "b", lambda theta, g, *_: theta - 0.03 * g * IS_WEIGHT),
    ("assigns-step", "wb", lambda theta, g, *_: -0.1 * g),
    ("row-by-row", "wb", update_row_by_row),
    ("no-update", "wb", lambda theta, *_: theta),
    ("stale-gradient", "wb", lambda theta, *_: theta - 0.03 * compute_gradient(START)),
    ("mixed-reduction", "b", lambda theta, g, *_: theta - 0.003 * g * [1, 1, len(Y)]),
]


@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize("optimizer", OPTIMIZER_UPDATES)
def test_optimizer_is_recognized_with_or_without_the_first_update(optimizer, is_after):
    finding = check_records(record_loop(OPTIMIZER_UPDATES[optimizer], is_after=is_after, batch_size=5))
    assert finding.outcome == "correct"
    assert finding.agrees == {"loss": True, "w": True, "b": True}
    assert (finding.settings.optimizer, finding.settings.schedule) == (optimizer, "constant")


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedule_is_named_and_gives_no_simulation(schedule):
    finding = check_records(record_loop(lambda theta, g, _, step: theta - 0.03 * SCHEDULES[schedule](step) * g))
    assert (finding.outcome, finding.settings.schedule, finding.settings.lr) == ("correct", schedule, 0.03)
    assert finding.corrected_simulation is None


@pytest.mark.parametrize("optimizer", ["nesterov", "adam"])
def test_scheduled_optimizer_needs_no_first_update(optimizer):
    def update(theta, gradient, state, step):
        return theta + 0.95**step * (OPTIMIZER_UPDATES[optimizer](theta, gradient, state, step) - theta)

    settings = check_records(record_loop(update, is_after=True)).settings
    assert (settings.optimizer, settings.schedule) == (optimizer, "exponential")


@pytest.mark.parametrize(("name", "wrong_arrays", "update"), INCORRECT_UPDATES)
def test_mistake_is_named_and_located(name, wrong_arrays, update):
    finding = check_records(record_loop(update, is_after=True))
    assert (finding.outcome, get_bug_names(finding)) == ("mistake", [name])
    assert finding.agrees == {"loss": True, "w": "w" not in wrong_arrays, "b": "b" not in wrong_arrays}


def test_unlisted_bug_is_located_with_the_right_value():
    finding = check_records(record_loop(lambda theta, g, *_: theta - 0.03 * np.append(g[:2], np.tanh(g[2]))))
    assert finding.paragraphs[0] == "Unexplained: the loss and w are right; b's update is not its gradient."
    assert finding.first_difference.right == pytest.approx(START[2] - 0.03 * compute_gradient(START)[2])
    assert (finding.settings, finding.corrected_simulation) == (None, None)


def test_weight_decay_is_a_mistake_only_beside_a_declared_penalty():
    records = record_loop(lambda theta, g, *_: theta - 0.03 * (g + 0.1 * theta))
    assert check_records(records).outcome == "correct"
    assert get_bug_names(check_records(records, l2=0.7)) == ["penalised-b"]


def test_known_rate_allows_a_doubled_gradient_and_reveals_a_wrong_count():
    assert check_records(record_loop(), learning_rate=0.06).settings.loss == "half-mse"
    assert get_bug_names(check_records(record_loop(), learning_rate=0.03 * 3 / 14)) == ["wrong-count"]
    assert check_records(record_loop(), learning_rate=0.011).outcome == "unexplained"


def test_loss_is_checked_apart_from_the_updates():
    assert check_records(record_loop(loss=lambda *args: compute_mse(*args) ** 0.5)).outcome == "correct"
    assert get_bug_names(check_records(record_loop(loss=lambda *args: compute_mse(*args) * 98))) == ["loss-scale"]
    finding = check_records(record_loop(loss=lambda *args: compute_mse(*args) + 1))
    assert (finding.outcome, finding.agrees) == ("unexplained", {"loss": False, "w": True, "b": True})


def test_unrecorded_batches_are_not_accused():
    finding = check_records(record_loop(batch_size=5, has_batches=False))
    assert (finding.outcome, set(finding.agrees.values())) == ("ambiguous", {None})
    assert "batch=" in finding.paragraphs[1]


@pytest.mark.parametrize("rate", [0.2, 30.0], ids=["converges", "overflows"])
def test_float32_stretch_without_evidence_spoils_nothing(rate):
    finding = check_records(record_loop(lambda theta, g, *_: theta - rate * g, count=700, dtype=np.float32))
    assert (finding.outcome, finding.settings.lr) == ("correct", rate)


def test_late_bug_is_not_called_correct():
    update = lambda theta, g, _, step: theta - 0.03 * g + (step == 40) * 0.01 * (1 - IS_WEIGHT)  # noqa: E731
    assert check_records(record_loop(update, count=50)).agrees == {"loss": True, "w": True, "b": False}


@pytest.mark.parametrize("has_steps", [True, False])
def test_every_tenth_record_is_checked_as_an_interval(has_steps):
    records = record_loop(count=80, is_after=True)
    sparse = create_records(records.parameters[::10], records.losses[::10], records.array_slices)
    finding = check_records(replace(sparse, steps=records.steps[::10]) if has_steps else sparse)
    assert (finding.outcome, finding.settings.lr, finding.agrees["loss"]) == ("correct", 0.03, True)


def test_log_with_min_max_features_and_a_schedule_is_correct(check_log, write_table):
    x = X[:, 0]
    write_table(x, Y)
    scaled, w, b, lines = (x - x.min()) / np.ptp(x), 0.37, -0.81, []
    for step in range(15):
        errors = w * scaled + b - Y
        lines.append(f"step {step}: loss {np.mean(errors**2):.6f}, w {w:.6f}, b {b:.6f}")
        w, b = w - 0.2 * 0.9**step * np.mean(errors * scaled), b - 0.2 * 0.9**step * np.mean(errors)
    exit_code, report = check_log("\n".join(lines), "--format json")
    assert (exit_code, report["settings"]["schedule"]) == (0, "exponential")
