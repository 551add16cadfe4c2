"""`gdtui.Monitor`: the forms of its arguments, its bounded buffer, its result and its errors."""

import json

import numpy as np
import pandas as pd
import pytest

import gdtui
from gdtui.api.monitor import buffer

RNG = np.random.default_rng(0)
X = RNG.normal(1, 1, (12, 2))
Y = X @ [2, -1] + RNG.normal(3, 1, 12)
LABELS = np.arange(12) % 3
ONES = np.ones((12, 1))


class Tensor:
    """Like PyTorch's: `numpy` shares its memory, and fails until the tensor is detached."""

    def __init__(self, values, requires_grad=True):
        self.values, self.requires_grad = np.asarray(values), requires_grad

    def detach(self):
        return Tensor(self.values, False)

    def cpu(self):
        return self

    def numpy(self):
        assert not self.requires_grad
        return self.values


class Network:
    """Like a PyTorch module with one hidden layer."""

    def __init__(self):
        rng = np.random.default_rng(1)
        self.tensors = {"hidden.weight": Tensor(rng.normal(size=(2, 3))), "output.weight": Tensor(rng.normal(size=3))}

    def named_parameters(self):
        return iter(self.tensors.items())

    def cpu(self):
        return self

    double = cpu

    def __call__(self, inputs):
        return np.tanh(inputs @ self.tensors["hidden.weight"].values) @ self.tensors["output.weight"].values


def compute_loss(w, b):
    return np.mean((X @ w + b - Y) ** 2)


def train(monitor, record, rate=0.05, b_factor=1, b=0.5):
    """Update `w` in place, so that a record that is not a copy changes."""
    w = np.array([0.3, -0.2])
    for _ in range(12):
        error = X @ w + b - Y
        record(monitor, w, b, np.mean(error**2))
        w -= rate * 2 * X.T @ error / 12
        b -= rate * 2 * error.mean() * b_factor
    return monitor.check()


def record_arguments(monitor, w, b, loss):
    monitor.record(w, b, loss=loss)


@pytest.mark.parametrize(
    ("data", "arrange"),
    [
        ((X, Y), lambda w, b: (w, b)),
        ((X.T, Y[None]), lambda w, b: (w[:, None], b)),
        ((Tensor(X), Tensor(Y[:, None])), lambda w, b: (Tensor(w[None]), Tensor([b]))),
        ((pd.DataFrame(X), pd.Series(Y)), lambda w, b: (pd.Series(w, copy=False), b)),
        ((X.tolist(), Y.tolist()), lambda w, b: (b, *w.tolist())),
        ((X, Y), lambda w, b: ([*w, b],)),
        ((X, Y), lambda w, b: ({"bias": b, "weight": w},)),
        ((X, Y), lambda w, b: (iter([Tensor(w), Tensor(b)]),)),
        ((np.hstack((ONES, X)), Y), lambda w, b: (np.append(b, w),)),
    ],
)
def test_usual_shapes_are_correct(data, arrange):
    result = train(gdtui.Monitor(*data), lambda monitor, w, b, loss: monitor.record(*arrange(w, b), loss=loss))
    assert (result.result, result.agrees) == ("correct", {"loss": True, "w": True, "b": True})
    assert result.settings.lr == pytest.approx(0.05)


def test_bias_position_is_inferred_without_losses():
    result = train(gdtui.Monitor(X, Y), lambda monitor, w, b, _: monitor.record(np.append(w, b)))
    assert (result.result, result.agrees["loss"]) == ("correct", None)
    assert "b is the last parameter" in str(result)


def test_model_without_bias_is_not_accused():
    assert (
        train(gdtui.Monitor(X, Y), lambda monitor, w, b, loss: monitor.record(w, loss=loss), b_factor=0, b=0).result
        == "correct"
    )
    assert train(gdtui.Monitor(X, Y), record_arguments, b_factor=0, b=0).mistakes == ["b-not-updated"]


def test_rounded_losses_are_correct():
    result = train(gdtui.Monitor(X, Y), lambda monitor, w, b, loss: monitor.record(w, b, loss=round(loss, 3)))
    assert (result.result, result.agrees["loss"]) == ("correct", True)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_square_softmax_matrix_is_oriented_by_the_evidence(is_transposed):
    inputs, targets, weights = np.hstack((X, X[:, :1] ** 2)), np.eye(3)[LABELS], np.zeros((3, 3))
    monitor = gdtui.Monitor(inputs, targets if is_transposed else LABELS)
    for _ in range(8):
        probabilities = np.exp(inputs @ weights) / np.exp(inputs @ weights).sum(axis=1, keepdims=True)
        monitor.record(weights.T if is_transposed else weights, loss=-np.mean(targets * np.log(probabilities)))
        weights -= 0.1 * inputs.T @ (probabilities - targets) / 12
    assert monitor.check().result == "correct"


@pytest.mark.parametrize("has_derivative", [True, False])
def test_module_with_a_hidden_layer_is_checked_and_unchanged(has_derivative):
    model, monitor = Network(), gdtui.Monitor(X, Y)
    hidden, output = (tensor.values for tensor in model.tensors.values())
    for _ in range(8):
        activations, error = np.tanh(X @ hidden), model(X) - Y
        monitor.record(model, loss=Tensor(np.mean(error**2)))
        hidden -= 0.01 * X.T @ (np.outer(error, output) * (1 - has_derivative * activations**2)) / 6
        output -= 0.01 * error @ activations / 6
    outputs = model(X)
    assert monitor.check().agrees == {"loss": True, "hidden.weight": has_derivative, "output.weight": True}
    assert (model(X) == outputs).all()


def test_function_arguments_name_the_arrays_and_data_are_not_parameters():
    def compute_cost(params, X, y, scale):
        return scale * np.mean((X @ params["w"] + params["b"] - y) ** 2)

    result = train(
        gdtui.Monitor(compute_cost), lambda monitor, w, b, loss: monitor.record({"w": w, "b": b}, X, Y, scale=1.0)
    )
    assert (result.result, result.agrees) == ("correct", {"loss": None, "params['w']": True, "params['b']": True})


@pytest.mark.parametrize("has_function", [False, True])
def test_recorded_batches_are_used(has_function):
    monitor = gdtui.Monitor(lambda w, xb, yb: np.mean((xb @ w - yb) ** 2)) if has_function else gdtui.Monitor(X, Y)
    w = np.zeros(2)
    for row in range(12):
        error = X[row] @ w - Y[row]
        monitor.record(w, loss=error**2, batch=(X[row], Y[row]))
        w -= 0.02 * error * X[row]
    assert monitor.check().result == "correct"


def test_result_has_json_fields_and_a_python_fix():
    result = train(gdtui.Monitor(X, Y), record_arguments, rate=0.9)
    fields = json.loads(json.dumps(result.to_dict()))
    assert fields == {name: getattr(result, name) for name in type(result).__annotations__}
    assert (result.verdict, result.log_rows) == ("diverging", 12)
    assert result.cure.command.startswith("gdtui.fit(X, y, ")
    assert result.cure.command in str(result)
    assert "--" not in str(result)


def test_changed_shape_is_located():
    monitor = gdtui.Monitor(X, Y)
    for b in (0.0, 1.0, np.ones(12)):
        monitor.record(w=X[0], b=b)
    result = monitor.check()
    assert (result.result, result.agrees) == ("unexplained", {"b": False})
    assert "b changed its shape from () to (12,) at step 2" in result.message


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gdtui.Monitor(X), "y is required"),
        (lambda: gdtui.Monitor(X, Y[1:]), r"X has shape \(12, 2\) and y \(11,\)"),
        (lambda: gdtui.Monitor([1, np.nan], [1, 2]), r"X\[1\] is nan"),
        (lambda: gdtui.Monitor(X, ["a"] * 12), "y must be an array"),
        (lambda: gdtui.Monitor(X, Y, lr=-1), "lr=-1: the rate must be above 0"),
        (lambda: gdtui.Monitor(X, Y, standardize=True), "as the loop sees them"),
        (lambda: gdtui.Monitor(compute_loss, l2=1), "the only option is lr"),
        (lambda: gdtui.Monitor(X, Y).record(loss=1), "record needs the parameters"),
        (lambda: gdtui.Monitor(X, Y).record("w"), "argument 1 must hold real numbers"),
        (lambda: gdtui.Monitor(X, Y).record(1, loss=Y), r"one number, not an array of shape \(12,\)"),
        (lambda: gdtui.Monitor(X, Y).record(1, batch=(X[:3], Y[:2])), "equally many rows"),
        (lambda: gdtui.Monitor(compute_loss).record(1), r"compute_loss\(w, b\): missing a required argument: 'b'"),
        (lambda: gdtui.Monitor(X, Y).check(), "has 0 records"),
        (lambda: train(gdtui.Monitor(X, LABELS + 1, loss="log"), record_arguments), "needs a y of 0 and 1"),
        (lambda: train(gdtui.Monitor(X[:, 0], Y), record_arguments), r"gdtui.Monitor\(compute_loss\)"),
        (lambda: train(gdtui.Monitor(lambda w, b: RNG.random()), record_arguments), "make it deterministic"),
    ],
)
def test_invalid_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("has_loss", [True, False])
@pytest.mark.parametrize(("arguments", "pane_names"), [((X, Y), {"loss", "slope", "map"}), ((compute_loss,), {"loss"})])
def test_show_opens_the_recorded_run(monkeypatch, arguments, pane_names, has_loss):
    sessions, monitor = [], gdtui.Monitor(*arguments)
    monkeypatch.setattr("gdtui.api.monitor.monitor.show_recorded_session", sessions.append)
    train(monitor, lambda monitor, w, b, loss: monitor.record(w, b, loss=loss / 2 if has_loss else None))
    monitor.show()
    assert set(sessions[0].get_pane_names()) - {"fit"} == pane_names
    losses = sessions[0].history.training.rows["loss"]
    assert (len(losses), losses[0]) == (12, pytest.approx(compute_loss([0.3, -0.2], 0.5) / (1 + has_loss)))


def fill_buffer(record_count, batch=None):
    records = buffer.RecordBuffer()
    for step in range(record_count):
        records.append(buffer.Record(step, [0.0], {}, 1.0, batch))
    return records


def test_buffer_keeps_three_parts_and_an_even_sample():
    records = fill_buffer(50_000)
    steps = {record.step for record in records.get_windows()}
    assert len(steps) == 4 * buffer.MAX_WINDOW_LENGTH
    assert steps >= {*range(500), *range(32_300, 32_700), *range(49_500, 50_000)}
    assert [record.step for record in records.get_sample()] == [*range(0, 50_000, 16), 49_999]


def test_large_batches_shorten_the_windows():
    batch = np.zeros(buffer.WINDOW_BYTES // 80)
    records = fill_buffer(1_000, (batch, batch[:1]))
    assert len(records.get_windows()) * batch.nbytes <= 4 * buffer.WINDOW_BYTES
    assert all(record.batch is None for record in records.get_sample()[:-1])


def test_softmax_loss_with_an_unstated_penalty_is_correct():
    rng = np.random.default_rng(0)
    inputs, classes = rng.normal(size=(40, 4)), rng.integers(0, 3, 40)
    for seed in range(4):
        weights, biases = np.random.default_rng(seed).normal(size=(4, 3)), np.zeros(3)
        monitor = gdtui.Monitor(inputs, classes)
        for _ in range(20):
            errors = np.exp(inputs @ weights + biases)
            errors /= errors.sum(axis=1, keepdims=True)
            loss = -np.log(errors[np.arange(40), classes]).mean() + 0.005 * np.sum(weights**2)
            errors[np.arange(40), classes] -= 1
            weights, biases = weights - 0.1 * (inputs.T @ errors / 40 + 0.01 * weights), biases - 0.1 * errors.mean(0)
            monitor.record(weights, biases, loss=loss)
        assert monitor.check().agrees == {"loss": True, "w": True, "b": True}


def test_sign_descent_is_not_named_as_a_mistake():
    rng = np.random.default_rng(1)
    x = rng.normal(size=40)
    y, theta = 300 * x + 500 + rng.normal(size=40), rng.normal(size=2).astype(np.float32)
    monitor = gdtui.Monitor(x, y)
    for _ in range(30):
        errors = theta[0] * x + theta[1] - y
        monitor.record(*theta, loss=np.mean(errors**2))
        theta = theta - np.float32(0.05) * np.sign([errors @ x, errors.sum()], dtype=np.float32)
    assert monitor.check().mistakes == []
