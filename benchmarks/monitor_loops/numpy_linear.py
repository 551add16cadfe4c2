"""Linear regression in plain Python and numpy."""

import numpy as np

import gdtui
from benchmarks.monitor_loops.common import Family, choose, choose_rate, choose_rate_keyword, create_data


def run_line_fit(rng, bug):
    """Scalars m and c, as in a first tutorial."""
    X, y = create_data(rng, 1, scalings=("none", "min-max"))
    x, n, rate = X[:, 0], len(y), choose_rate(rng, X)
    m, c = choose(rng, (0, 0), (1, 1), tuple(rng.normal(size=2)))
    records_first, has_loss = (
        choose(rng, True, False),
        rng.random() < 0.85 or bug in ("loss-scale", "squared mean error"),
    )
    monitor = gdtui.Monitor(x, y, **choose_rate_keyword(rng, rate))
    initial_error, dm, dc = m * x + c - y, 0, 0
    for _ in range(choose(rng, 20, 100, 1000)):
        error = m * x + c - y
        loss = 1 / 2 * n * np.sum(error**2) if bug == "loss-scale" else np.mean(error**2)
        loss = np.mean(error) ** 2 if bug == "squared mean error" else loss
        if records_first:
            monitor.record(m, c, loss=loss if has_loss else None)
        if bug != "gradient-not-reset":
            dm = dc = 0
        error = initial_error if bug == "stale-gradient" else error
        dm += 2 / n * np.sum(error if bug == "missing-x" else error * (y if bug == "y for x" else x))
        dc += 2 * np.sum(error) / (1 if bug == "mixed-reduction" else n)
        if bug == "flipped-sign":
            m, c = m + rate * dm, c + rate * dc
        elif bug == "assigns-step":
            m, c = -rate * dm, -rate * dc
        elif bug == "not-simultaneous":
            m -= rate * dm
            c -= rate * 2 * np.mean(m * x + c - y)
        elif bug == "row-by-row":
            for x_value, y_value in zip(x, y, strict=True):
                row_error = m * x_value + c - y_value
                m, c = m - rate * 2 / n * row_error * x_value, c - rate * 2 / n * row_error
        elif bug == "loss as gradient":
            m, c = m - rate * loss / 100, c - rate * loss / 100
        elif bug == "swapped gradients":
            m, c = m - rate * dc, c - rate * dm
        elif bug != "no-update":
            m -= rate * dm
            c -= {"b-not-updated": 0, "factor in b": 0.5}.get(bug, 1) * rate * dc
        if not records_first:
            monitor.record(m=m, c=c, loss=loss if has_loss else None)
    return monitor


def run_theta_fit(rng, bug):
    """One vector theta, with a column of ones in X."""
    features, y = create_data(rng, choose(rng, 2, 3, 5))
    ones = np.ones((len(y), 1))
    X = choose(rng, np.hstack((ones, features)), np.hstack((features, ones)))
    m, alpha = len(y), choose_rate(rng, features, 1)
    is_column = bug == "broadcast" or rng.random() < 0.5
    theta = choose(rng, np.zeros, rng.standard_normal)((X.shape[1], 1) if is_column else X.shape[1])
    if bug == "whole-numbers":
        theta, y = np.zeros(theta.shape, int), 100 * y
    y = y[:, None] if is_column and bug != "broadcast" else y
    keywords = {"lr": alpha, "loss": "half-mse"} if bug == "wrong-count" else choose_rate_keyword(rng, alpha)
    monitor = gdtui.Monitor(choose(rng, X, features), y, **keywords)
    for _ in range(choose(rng, 30, 300)):
        error = X @ theta - y
        gradient = X.T @ (np.abs(error) if bug == "absolute error" else error)
        if bug == "broadcast":
            gradient = gradient.mean(axis=1, keepdims=True)
        theta[:] = theta - alpha * gradient / (features.shape[1] if bug == "wrong-count" else m)
        error = X @ theta - y
        cost = np.mean(error**2) / 2
        monitor.record(theta, loss=np.sum(np.abs(error)) ** 2 / (2 * m) if bug == "loss formula" else cost)
    return monitor


def run_optimizer_fit(rng, bug):
    """Hand-written optimizers, schedules, mini-batches and ridge penalties."""
    feature_count, dtype = choose(rng, 1, 3, 6), choose(rng, np.float64, np.float64, np.float32)
    X, y = (values.astype(dtype) for values in create_data(rng, feature_count))
    n, initial_rate = len(y), choose_rate(rng, X, 4)
    optimizer = "gd" if bug else choose(rng, "gd", "gd", "momentum", "average", "adam", "rmsprop", "adagrad")
    schedule = choose(rng, lambda t: 1, lambda t: 1, lambda t: 1 / (1 + 0.01 * t), lambda t: 0.5 ** (t // 20))
    ridge = choose(rng, 1.0, 5.0) if bug == "penalised-b" or rng.random() < 0.2 else 0.0
    batch_size = n if ridge else choose(rng, n, n, 1, 8, 16)
    monitor = gdtui.Monitor(X, y, **({"l2": ridge} if ridge else {}))
    parameters = [rng.normal(size=feature_count).astype(dtype), dtype(rng.normal())]
    means, squares, t, records_first = [0, 0], [0, 0], 0, choose(rng, True, False)
    while t < 80:
        order = rng.permutation(n)
        for start in range(0, n, batch_size):
            xb, yb = X[order[start : start + batch_size]], y[order[start : start + batch_size]]
            batch, (w, b) = (xb, yb) if batch_size < n else None, parameters
            error = xb @ w + b - yb
            loss = np.mean(error**2) + ridge / n * (w @ w)
            if records_first:
                monitor.record(w, b, loss=loss, batch=batch)
            if bug == "bias omitted":
                error = xb @ w - yb
            gradients = [2 * xb.T @ error / len(yb) + 2 * ridge / n * w, 2 * error.mean()]
            if bug == "penalised-b":
                gradients[1] += 2 * ridge / n * b
            if bug == "flipped-sign":
                gradients = [-gradient for gradient in gradients]
            rate, t = initial_rate * schedule(t), t + 1
            for index, gradient in enumerate(gradients):
                step = gradient
                if optimizer == "momentum":
                    step = means[index] = 0.9 * means[index] + gradient
                elif optimizer == "average":
                    step = means[index] = 0.9 * means[index] + 0.1 * gradient
                elif optimizer == "adagrad":
                    squares[index] += gradient**2
                    step = gradient / (np.sqrt(squares[index]) + 1e-8)
                elif optimizer == "rmsprop":
                    squares[index] = 0.9 * squares[index] + 0.1 * gradient**2
                    step = gradient / np.sqrt(squares[index] + 1e-8)
                elif optimizer == "adam":
                    means[index] = 0.9 * means[index] + 0.1 * gradient
                    squares[index] = 0.999 * squares[index] + 0.001 * gradient**2
                    step = means[index] / (1 - 0.9**t) / (np.sqrt(squares[index] / (1 - 0.999**t)) + 1e-8)
                parameters[index] = parameters[index] - rate * step
            if not records_first:
                monitor.record(*parameters, loss=loss, batch=batch)
    return monitor


LINE_FIT_BUGS = {
    "flipped-sign": "w b",
    "not-simultaneous": "b",
    "gradient-not-reset": "w b",
    "missing-x": "w",
    "b-not-updated": "b",
    "assigns-step": "w b",
    "row-by-row": "w b",
    "no-update": "w b",
    "stale-gradient": "w b",
    "loss-scale": "loss",
    "mixed-reduction": "w b",
    "loss as gradient": "w b",
    "swapped gradients": "w b",
    "factor in b": "w b",
    "y for x": "w",
    "squared mean error": "loss",
}
THETA_FIT_BUGS = {
    "broadcast": "loss w b",
    "wrong-count": "w b",
    "whole-numbers": "w b",
    "absolute error": "w b",
    "loss formula": "loss",
}
FAMILIES = [
    Family(run_line_fit, LINE_FIT_BUGS),
    Family(run_theta_fit, THETA_FIT_BUGS),
    Family(run_optimizer_fit, {"penalised-b": "b", "flipped-sign": "w b", "bias omitted": "w b"}),
]
