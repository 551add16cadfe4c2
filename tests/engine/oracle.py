"""A naive reference implementation of the losses and optimizers. It shares no code with gdtui."""

import numpy as np
from scipy.signal import lfilter

ADAPTIVE_OPTIMIZERS = ("adagrad", "rmsprop", "adam")


def compute_loss(x, y, w, b, factor=2):
    return factor / 2 * np.mean((w * x + b - y) ** 2)


def compute_gradient(x, y, w, b, factor=2):
    residuals = w * x + b - y
    return np.array([factor * np.mean(residuals * x), factor * np.mean(residuals)])


def compute_trajectory(
    compute_step_gradient, start, learning_rate, step_count, optimizer="gd", beta=0.9, beta2=0.999, decay=0.0
):
    """Return every iterate under torch.optim's rules, with gradients from `compute_step_gradient(parameters, step)`."""
    trajectory, first_moment, second_moment = np.full((step_count + 1, len(start)), np.nan), 0.0, 0.0
    parameters = trajectory[0] = np.array(start, float)
    for t in range(1, step_count + 1):
        gradient = direction = compute_step_gradient(parameters, t - 1)
        if optimizer in ("momentum", "nesterov"):
            first_moment = beta * first_moment + gradient
            direction = first_moment if optimizer == "momentum" else gradient + beta * first_moment
        elif optimizer in ("adagrad", "rmsprop"):
            old_weight, new_weight = (1, 1) if optimizer == "adagrad" else (beta, 1 - beta)
            second_moment = old_weight * second_moment + new_weight * gradient**2
            direction = gradient / (np.sqrt(second_moment) + 1e-8)
        elif optimizer == "adam":
            first_moment = first_moment + (1 - beta) * (gradient - first_moment)
            second_moment = second_moment + (1 - beta2) * (gradient**2 - second_moment)
            direction = first_moment / (1 - beta**t) / (np.sqrt(second_moment) / np.sqrt(1 - beta2**t) + 1e-8)
        parameters = trajectory[t] = parameters - learning_rate / (1 + decay * (t - 1)) * direction
        if t % 100 == 0 and not np.isfinite(parameters).all():
            break
    return trajectory


def compute_final_parameters(*arguments, **hyperparameters):
    return compute_trajectory(*arguments, **hyperparameters)[-1]


def compute_updates(gradients, gradient_errors, learning_rate, optimizer, beta, beta2, decay):
    """Return the update that follows each row of `gradients`, and its error bound from `gradient_errors`."""
    t = np.arange(1, len(gradients) + 1)[:, None]

    def compute_decayed_sums(values, decay_factor):
        return lfilter([1], [1, -decay_factor], values, axis=0)

    def compute_numerators(values):
        match optimizer:
            case "momentum":
                return compute_decayed_sums(values, beta)
            case "nesterov":
                return values + beta * compute_decayed_sums(values, beta)
            case "adam":
                return (1 - beta) * compute_decayed_sums(values, beta) / (1 - beta**t)
        return values

    def compute_norms(values):
        match optimizer:
            case "adagrad":
                return np.sqrt(compute_decayed_sums(values**2, 1))
            case "rmsprop":
                return np.sqrt((1 - beta) * compute_decayed_sums(values**2, beta))
        return np.sqrt((1 - beta2) * compute_decayed_sums(values**2, beta2) / (1 - beta2**t))

    directions, bounds = compute_numerators(gradients), compute_numerators(gradient_errors)
    if optimizer in ADAPTIVE_OPTIMIZERS:
        denominators = compute_norms(gradients) + 1e-8
        directions = directions / denominators
        bounds = (bounds + np.abs(directions) * compute_norms(gradient_errors)) / denominators
    learning_rates = learning_rate / (1 + decay * (t - 1))
    return -learning_rates * directions, learning_rates * bounds
