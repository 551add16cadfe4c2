"""Reference training loops with real broadcasting and real float32. They share no code with gdtui."""

import random
from dataclasses import dataclass, field

import numpy as np

MISTAKES = [
    *("flipped-sign", "not-simultaneous", "broadcast", "gradient-not-reset", "missing-x", "b-not-updated"),
    *("assigns-step", "row-by-row", "wrong-count", "penalised-b", "whole-numbers", "log-of-zero"),
    *("stale-gradient", "loss-scale", "mixed-reduction"),
]
UNCATALOGED_BUGS = ["squares-x", "sign-of-error", "swapped-slopes", "skips-a-row", "stale-error", "b-twice"]
LINE_TEMPLATES = [
    "epoch {i}: loss = {loss}, w = {w}, b = {b}",
    "Iteration {i:4}: Cost {loss}  dj_dw: 1.5e+00, dj_db: -2.0e-01  w: {w}, b: {b}",
    "i = {i}, cost = {loss}",
    "Epoch [{i}/500], Loss: {loss}",
    "Cost after iteration {i}: {loss}",
    "step {i} w {w} b {b}",
    "{loss}",
    "Loss : {loss}",
    "{i} {loss}",
    "epoch {i}\nloss: tensor({loss}, grad_fn=<MeanBackward0>)\nweights: {w}\nbias: {b}",
]


@dataclass
class TrainingScript:
    x: np.ndarray
    y: np.ndarray
    learning_rate: float
    bugs: tuple = ()
    loss_name: str = "mse"
    logged_loss_name: str = ""  # if it differs from `loss_name`
    is_summed: bool = False
    l2: float = 0.0
    ddof: int | None = None
    optimizer: str = "gd"
    dtype: type = np.float64
    start: list | None = None
    first_step: int = 0
    logs_loss_before_update: bool = False
    stride: int = 1
    log_row_count: int = 11
    format_spec: str = ""
    line_template: str = LINE_TEMPLATES[0]
    flags: list = field(default_factory=list)

    def compute_errors(self, x, y, w, b):
        z = x @ w + b
        predictions = 1 / (1 + np.exp(-z)) if self.loss_name == "log" else z
        return predictions[:, None] - y if "broadcast" in self.bugs else predictions - y

    def compute_logged_loss(self, x, y, w, b):
        z = (x @ w + b)[:, None] if "broadcast" in self.bugs else x @ w + b
        loss_name = self.logged_loss_name or self.loss_name
        divisor = 1 if loss_name == "mse" else 2
        if "log-of-zero" in self.bugs:
            probabilities = 1 / (1 + np.exp(-z))
            row_losses = -(y * np.log(probabilities) + (1 - y) * np.log(1 - probabilities))
        else:
            row_losses = np.logaddexp(0, z) - y * z if loss_name == "log" else (z - y) ** 2 / divisor
        mean_loss = row_losses.mean() + self.l2 * (w @ w) / len(y) / divisor
        mean_loss = mean_loss * len(y) ** 2 if "loss-scale" in self.bugs else mean_loss
        return mean_loss * len(y) if self.is_summed else mean_loss

    def compute_gradient(self, x, y, w, b):
        errors, bugs = self.compute_errors(x, y, w, b), self.bugs
        errors = np.sign(errors) if "sign-of-error" in bugs else errors
        columns = np.ones_like(x) if "missing-x" in bugs else x**2 if "squares-x" in bugs else x
        if "skips-a-row" in bugs:
            errors[0] = 0
        dw = np.array([np.mean(errors * (column[:, None] if errors.ndim == 2 else column)) for column in columns.T])
        dw, db = dw + self.l2 * w / len(self.y), np.mean(errors)
        db = db + self.l2 * b / len(self.y) if "penalised-b" in bugs else 2 * db if "b-twice" in bugs else db
        db = db * len(y) if "mixed-reduction" in bugs else db
        if "swapped-slopes" in bugs:
            dw[0], db = db, dw[0]
        factor = (2 if self.loss_name == "mse" else 1) * (len(y) if self.is_summed else 1)
        factor = factor * len(y) / x.shape[1] if "wrong-count" in bugs else factor
        return np.append(dw, db).astype(self.dtype) * factor

    @np.errstate(all="ignore")
    def generate_log(self):
        x = self.x if self.ddof is None else (self.x - self.x.mean(axis=0)) / self.x.std(axis=0, ddof=self.ddof)
        x, y, bugs = x.astype(self.dtype), self.y.astype(self.dtype), self.bugs
        theta = np.array(self.start or [0] * (x.shape[1] + 1), int if "whole-numbers" in bugs else self.dtype)
        accumulator, first_moment, second_moment = np.zeros((3, len(theta)), self.dtype)
        groups = [slice(-1), slice(-1, None)] if "not-simultaneous" in bugs else [slice(None)]
        batches = [slice(row, row + 1) for row in range(len(y))] if "row-by-row" in bugs else [slice(None)]
        initial_theta = theta.copy()
        lines, previous_theta, update_count = ["Training..."], theta.copy(), 0
        for step in range(self.first_step, self.first_step + self.log_row_count * self.stride):
            theta_before_step = theta.copy()
            for batch in batches:
                update_count += 1
                for group in groups:
                    point, previous_theta = previous_theta if "stale-error" in bugs else theta, theta.copy()
                    point = initial_theta if "stale-gradient" in bugs else point
                    direction = self.compute_gradient(x[batch], y[batch], point[:-1], point[-1])[group]
                    if "gradient-not-reset" in bugs:
                        accumulator[group] += direction
                        direction = accumulator[group]
                    if self.optimizer == "momentum":
                        direction = first_moment[group] = 0.9 * first_moment[group] + direction
                    elif self.optimizer == "adam":
                        first_moment[group] = 0.9 * first_moment[group] + 0.1 * direction
                        second_moment[group] = 0.999 * second_moment[group] + 0.001 * direction * direction
                        denominator = np.sqrt(second_moment[group] / (1 - 0.999**update_count)) + 1e-8
                        direction = first_moment[group] / (1 - 0.9**update_count) / denominator
                    previous_bias = theta[-1]
                    delta = (self.learning_rate if "flipped-sign" in bugs else -self.learning_rate) * direction
                    theta[group] = delta if "assigns-step" in bugs else theta[group] + delta
                    theta[-1] = previous_bias if "b-not-updated" in bugs else theta[-1]
            if step % self.stride == 0:
                point = theta_before_step if self.logs_loss_before_update else theta
                lines.append(self.format_line(step, theta, self.compute_logged_loss(x, y, point[:-1], point[-1])))
        return "\n".join(lines) + "\n"

    def format_line(self, step, theta, loss):
        *w, b, loss = (format(value, self.format_spec) if self.format_spec else str(value) for value in (*theta, loss))
        return self.line_template.format(i=step, loss=loss, w=w[0] if len(w) == 1 else f"[{' '.join(w)}]", b=b)


def create_random_script(seed, *bugs):
    """Return a script with `bugs` and random settings, except for those that a bug needs to have any effect."""
    rng, numpy_rng = random.Random(f"{seed}{bugs}"), np.random.default_rng(seed)
    is_classifier = "log-of-zero" in bugs or rng.random() < 0.25
    feature_count = rng.choice([3, 4, 5] if "wrong-count" in bugs else [1, 1, 2, 3])
    z_scores = numpy_rng.normal(size=(rng.choice([12, 30, 60]), feature_count))
    x = (z_scores * numpy_rng.uniform(0.7, 3, feature_count) + numpy_rng.uniform(1, 4, feature_count)).round(3)
    signal = z_scores @ numpy_rng.uniform(1, 3, feature_count) + numpy_rng.normal(size=len(x))
    if is_classifier:
        y = (signal > np.quantile(signal, 0.35)) * 1.0
    else:
        y = (5 * signal + numpy_rng.uniform(5, 40)).round(3)
    script = TrainingScript(x, y, 0, bugs)
    script.loss_name = "log" if is_classifier else rng.choice(["mse", "half-mse"])
    script.logged_loss_name = "" if is_classifier else rng.choice(["", "", "", "mse", "half-mse"])
    script.is_summed = rng.random() < 0.15 and not {"wrong-count", "row-by-row", "loss-scale", "mixed-reduction"} & set(
        bugs
    )
    script.l2 = rng.choice([5.0, 20.0]) if "penalised-b" in bugs or rng.random() < 0.1 else 0.0
    needs_raw_features = {"not-simultaneous", "log-of-zero", "missing-x", "broadcast"} & set(bugs)
    script.ddof = None if needs_raw_features else rng.choice([None, None, None, 0, 1])
    script.optimizer = rng.choice(
        ["gd"] * 6 + ["momentum"] + ([] if {"wrong-count", "mixed-reduction"} & set(bugs) else ["adam"])
    )
    script.dtype = rng.choice([np.float64, np.float64, np.float32])
    script.first_step, script.logs_loss_before_update = rng.choice([0, 1]), rng.random() < 0.5
    script.stride, script.log_row_count = rng.choice([1, 1, 1, 5, 10]), rng.choice([11, 11, 25])
    script.format_spec = rng.choice(["", "", ".4f", ".6f", ".4g", ".2e"])
    script.line_template = rng.choice(LINE_TEMPLATES)

    design_matrix = np.column_stack((x if script.ddof is None else z_scores, np.ones(len(x))))
    factor = {"mse": 2, "half-mse": 1, "log": 0.25}[script.loss_name] * (len(x) if script.is_summed else 1)
    max_eigenvalue = factor * np.linalg.eigvalsh(design_matrix.T @ design_matrix / len(x))[-1]
    normalized_rate = rng.uniform(0.1, 1.5 if bugs else 2.3) / script.stride ** rng.choice([0, 0.5])
    normalized_rate *= feature_count / len(x) if "wrong-count" in bugs else 1
    normalized_rate /= len(x) ** 0.5 if "mixed-reduction" in bugs else 1
    learning_rate = rng.uniform(0.02, 0.3) if script.optimizer == "adam" else normalized_rate / max_eigenvalue
    if "log-of-zero" in bugs:  # add an outlier, whose probability soon rounds to 1
        x[signal.argmax()] = (x[signal.argmax()] * rng.choice([10, 30])).round(3)
    script.learning_rate = float(f"{learning_rate:.{rng.choice([1, 1, 3])}g}")

    flags = script.flags
    flags += ["--x", "all", "--optimizer", script.optimizer, *(["--loss", "log"] if is_classifier else [])]
    flags += ["--l2", str(script.l2)] if script.l2 else []
    flags += ["--lr", str(script.learning_rate)] if "wrong-count" in bugs or rng.random() < 0.7 else []
    if rng.random() < 0.3 and "whole-numbers" not in bugs:
        script.start = numpy_rng.normal(0, 0.5, feature_count + 1).round(4).tolist()
        is_start_inferable = "{w}" in script.line_template and rng.random() < 0.7
        flags += [] if is_start_inferable else ["--start", ",".join(map(str, script.start))]
    return script


X, Y = np.array([[1.0], [2.5], [4.0], [5.5], [8.0]]), np.array([3.1, 5.2, 9.4, 10.9, 17.3])
CORRECT_SCRIPT = TrainingScript(X, Y, 0.01)
