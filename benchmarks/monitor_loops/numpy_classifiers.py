"""Logistic regression, softmax regression and a two-layer network in numpy."""

import numpy as np

import gdtui
from benchmarks.monitor_loops.common import Family, choose, choose_rate, choose_rate_keyword, create_data, sigmoid


def run_logistic_regression(rng, bug):
    feature_count = choose(rng, 1, 2, 4)
    X, y = create_data(rng, feature_count, 2, ("none", "min-max") if bug else ("none", "min-max", "standard"))
    w, b = choose(rng, np.zeros(feature_count), rng.normal(0, 0.1, feature_count)), 0.0
    if bug == "log-of-zero":
        X, w = 50 * X + 50, np.ones(feature_count)
    rate, epsilon = choose_rate(rng, X, 0.25), 0 if bug else choose(rng, 0, 0, 1e-15, 1e-9)
    monitor = gdtui.Monitor(X, choose(rng, y, y.astype(float)), **choose_rate_keyword(rng, rate))
    for _ in range(choose(rng, 25, 200)):
        z = X @ w + b
        p = {"sigmoid sign": sigmoid(-z), "sigmoid parentheses": 1 / 1 + np.exp(-z)}.get(bug, sigmoid(z))
        loss = -np.mean(y * np.log(p + epsilon) + (bug != "one-sided loss") * (1 - y) * np.log(1 - p + epsilon))
        monitor.record(w, b, loss=loss)
        error = {"flipped-sign": y - p, "extra derivative": (p - y) * p * (1 - p), "no sigmoid": (z - y) / 4}.get(
            bug, p - y
        )
        w = w - rate * X.T @ error / len(y)
        if bug != "b-not-updated":
            b = b - rate * (error.sum() if bug == "mixed-reduction" else error.mean())
    return monitor


def run_softmax_regression(rng, bug):
    feature_count, class_count = choose(rng, 2, 3, 4), choose(rng, 3, 4)
    X, labels = create_data(rng, feature_count, class_count)
    Y, rate = np.eye(class_count)[labels], choose_rate(rng, X, 0.5)
    W, b = rng.normal(0, 0.1, (feature_count, class_count)), np.zeros(choose(rng, class_count, (1, class_count)))
    monitor = gdtui.Monitor(X, choose(rng, labels, Y), **choose_rate_keyword(rng, rate))
    for _ in range(choose(rng, 25, 200)):
        exponentials = np.exp(X @ W + b)
        P = exponentials / exponentials.sum(axis=0 if bug == "softmax axis" else 1, keepdims=True)
        monitor.record(W, b, loss=-np.mean(np.log(P[range(len(X)), labels])))
        error = Y - P if bug == "flipped-sign" else P - Y
        W -= rate * X.T @ error / len(X)
        b -= rate * {"b-not-updated": 0, "first row for b": error[0]}.get(bug, error.mean(axis=0))
    return monitor


def run_network(rng, bug):
    feature_count, unit_count = choose(rng, 2, 3), choose(rng, 3, 4, 8)
    X, y = create_data(rng, feature_count, 2, ("min-max", "standard"))
    y, n, rate = y[:, None], len(y), choose(rng, 0.05, 0.1, 0.5)
    activate, differentiate = choose(
        rng,
        (np.tanh, lambda a: 1 - a**2),
        (sigmoid, lambda a: a * (1 - a)),
        *([] if bug else [(lambda z: np.maximum(z, 0), lambda a: a > 0)]),
    )

    def compute_loss(W1, b1, W2, b2):
        p = sigmoid(activate(X @ W1 + b1) @ W2 + b2)
        return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))

    W1, b1 = rng.normal(0, 0.5, (feature_count, unit_count)), np.zeros((1, unit_count))
    W2, b2 = rng.normal(0, 0.5, (unit_count, 1)), np.zeros((1, 1))
    monitor = gdtui.Monitor(compute_loss, **choose_rate_keyword(rng, rate))
    for _ in range(choose(rng, 25, 200)):
        monitor.record(W1, b1, W2, b2, loss=compute_loss(W1, b1, W2, b2))
        A1 = activate(X @ W1 + b1)
        dZ2 = (sigmoid(A1 @ W2 + b2) - y) / n * (-1 if bug == "flipped-sign" else 1)
        dW2 = A1.T @ dZ2
        dA1 = dZ2 @ (W2 - rate * dW2 if bug == "not-simultaneous" else W2).T
        derivative = {"missing derivative": 1, "activated twice": differentiate(activate(A1))}.get(
            bug, differentiate(A1)
        )
        dZ1 = dA1 * derivative
        dW1 = (dZ1.T @ X).reshape(W1.shape) if bug == "transposed gradient" else X.T @ dZ1
        W1, W2 = W1 - rate * dW1, W2 - rate * dW2 * (3 if bug == "factor in W2" else 1)
        b1, b2 = b1 - rate * dZ1.sum(axis=None if bug == "sum over all axes" else 0), b2 - rate * dZ2.sum()
    return monitor


LOGISTIC_BUGS = {
    "flipped-sign": "w b",
    "b-not-updated": "b",
    "mixed-reduction": "w b",
    "log-of-zero": "loss",
    "sigmoid sign": "loss w b",
    "sigmoid parentheses": "loss w b",
    "one-sided loss": "loss",
    "extra derivative": "w b",
    "no sigmoid": "w b",
}
SOFTMAX_BUGS = {"flipped-sign": "w b", "b-not-updated": "b", "softmax axis": "loss w b", "first row for b": "b"}
NETWORK_BUGS = {
    "flipped-sign": "W1 b1 W2 b2",
    "not-simultaneous": "W1 b1",
    "missing derivative": "W1 b1",
    "activated twice": "W1 b1",
    "transposed gradient": "W1",
    "factor in W2": "W2",
    "sum over all axes": "b1",
}
FAMILIES = [
    Family(run_logistic_regression, LOGISTIC_BUGS),
    Family(run_softmax_regression, SOFTMAX_BUGS),
    Family(run_network, NETWORK_BUGS),
]
